"""Running a job file, and looking at its tables."""

from __future__ import annotations

import datetime
import json
import logging
import numbers
import os
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import TYPE_CHECKING, Any, TypeAlias, overload

from . import _frames
from ._frames import Frame, FrameT
from ._summary import Summary, log_notes, parse_step, step_notes
from ._workspace import Location, Workspace, as_flags, open_workspace

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

Value: TypeAlias = Location | int | float | Decimal | datetime.date


def run(
    job: Location,
    variables: Mapping[str, Value | Frame] | None = None,
    *,
    only: str | Sequence[str] = (),
    scratch: Location | None = None,
    report: Location | None = None,
    threads: int | None = None,
    memory: str | None = None,
) -> Summary:
    """Runs a job file. A frame among the `variables` is read by `read: ${NAME}`."""
    flags = as_flags(scratch=scratch, report=report, threads=threads, memory=memory)
    flags += [f"--only={table}" for table in ([only] if isinstance(only, str) else only)]
    with open_workspace() as workspace:
        summary = workspace.run(job, flags, _as_environment(variables or {}, workspace))
    log_notes(summary.notes, logging.INFO)
    return summary


@overload
def preview(
    job: Location,
    table: str,
    variables: Mapping[str, Value | pl.DataFrame] | None = None,
    *,
    rows: int | None = None,
    into: None = None,
    threads: int | None = None,
    memory: str | None = None,
) -> pl.DataFrame: ...
@overload
def preview(
    job: Location,
    table: str,
    variables: Mapping[str, Value | pd.DataFrame] | None = None,
    *,
    rows: int | None = None,
    into: None = None,
    threads: int | None = None,
    memory: str | None = None,
) -> pd.DataFrame: ...
@overload
def preview(
    job: Location,
    table: str,
    variables: Mapping[str, Value | Frame] | None = None,
    *,
    rows: int | None = None,
    into: type[FrameT],
    threads: int | None = None,
    memory: str | None = None,
) -> FrameT: ...
def preview(
    job: Location,
    table: str,
    variables: Mapping[str, Value | Frame] | None = None,
    *,
    rows: int | None = None,
    into: type | None = None,
    threads: int | None = None,
    memory: str | None = None,
) -> Any:
    """One table or side table of a job file, whole or its first `rows`. Writes none of the job's outputs."""
    kind = _frames.result_kind(into, (variables or {}).values())
    with open_workspace() as workspace:
        result, log = workspace.folder / "result.arrow", workspace.folder / "log.jsonl"
        flags = as_flags(output=result, log=log, rows=rows, threads=threads, memory=memory)
        workspace.call(["preview", *flags, "--", os.fspath(job), table], _as_environment(variables or {}, workspace))
        frame = _frames.load(result)
        # A preview prints no summary, so its notes come from the log.
        events = map(json.loads, log.read_bytes().splitlines())
        steps = [parse_step(event["table"], event, workspace.reword) for event in events if "rows_in" in event]
    log_notes(step_notes(steps), logging.WARNING)
    return _frames.convert(frame, kind)


def _as_environment(variables: Mapping[str, Value | Frame], workspace: Workspace) -> dict[str, str]:
    environment = {}
    for name, value in variables.items():
        if _frames.is_frame(value):
            environment[name] = workspace.save(value, name)
        elif isinstance(value, str | os.PathLike):
            environment[name] = os.fspath(value)
        elif isinstance(value, numbers.Number | datetime.date):
            environment[name] = str(value)
        else:
            raise TypeError(f"the variable {name} cannot hold values of type {type(value).__name__}")
    return environment
