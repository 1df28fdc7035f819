"""Folds messy tables into a single source of truth. The `onefold` command does the work; this module drives it."""

from ._consolidate import Consolidation, consolidate
from ._errors import DataError, JobError, OnefoldError
from ._jobs import preview, run
from ._process import find_binary
from ._summary import Output, Step, Summary
from ._tables import account_balance, fuzzy_join, read

__all__ = [
    "Consolidation",
    "DataError",
    "JobError",
    "OnefoldError",
    "Output",
    "Step",
    "Summary",
    "account_balance",
    "consolidate",
    "find_binary",
    "fuzzy_join",
    "preview",
    "read",
    "run",
]
