"""The calls that give one table. Their options are those of a job, and the command checks them."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, overload

from . import _frames
from ._draft import Draft, Files, Source, as_list
from ._frames import FrameT
from ._summary import log_notes
from ._workspace import open_workspace

if TYPE_CHECKING:
    import polars as pl

Columns: TypeAlias = str | Sequence[str] | Mapping[str, str]


@overload
def read(source: FrameT, *, into: None = None, **options: Any) -> FrameT: ...
@overload
def read(source: Files | None = None, *, into: None = None, **options: Any) -> pl.DataFrame: ...
@overload
def read(source: Source | None = None, *, into: type[FrameT], **options: Any) -> FrameT: ...
def read(source: Source | None = None, *, into: type | None = None, **options: Any) -> Any:
    """Reads files, a frame or a `database`, and applies any `steps`.

    Takes the options of a job's `read`, such as `sheet`, `dates`, `decimal`, `types`, `table` and `query`.

        read("billing.csv", dates="dmy", steps=[{"parse_money": "credit"}, "dedupe"])
    """
    kind = _frames.result_kind(into, [source])
    with open_workspace() as workspace:
        draft = Draft(workspace, options)
        steps = as_list(draft.options.pop("steps", []))
        origin = {} if source is None else draft.source(source, "data")
        return _result(draft, "data", {"read": origin | draft.source(draft.options, "data"), "steps": steps}, kind)


@overload
def fuzzy_join(left: FrameT, right: Source, key: Columns, *, into: None = None, **options: Any) -> FrameT: ...
@overload
def fuzzy_join(left: Files, right: FrameT, key: Columns, *, into: None = None, **options: Any) -> FrameT: ...
@overload
def fuzzy_join(left: Files, right: Files, key: Columns, *, into: None = None, **options: Any) -> pl.DataFrame: ...
@overload
def fuzzy_join(left: Source, right: Source, key: Columns, *, into: type[FrameT], **options: Any) -> FrameT: ...
def fuzzy_join(left: Source, right: Source, key: Columns, *, into: type | None = None, **options: Any) -> Any:
    """Joins the rows whose keys are alike, and adds their `score`.

    Takes `threshold` (0.8), `metric` ("indel"), `keep` ("best"), `how` ("full"), `by` and `normalize` ("basic").

        fuzzy_join(crm, billing, key={"name": "client"}, threshold=0.85, how="left")
    """
    kind = _frames.result_kind(into, [left, right])
    with open_workspace() as workspace:
        draft = Draft(workspace, options)
        origin = draft.source(left, "left")
        draft.tables["right"] = {"read": draft.source(right, "right")}
        step = {"fuzzy_join": {**draft.options, "table": "right", "key": key}}
        return _result(draft, "left", {"read": origin, "steps": [step]}, kind)


@overload
def account_balance(ledger: FrameT, *, into: None = None, **options: Any) -> FrameT: ...
@overload
def account_balance(ledger: Files, *, into: None = None, **options: Any) -> pl.DataFrame: ...
@overload
def account_balance(ledger: Source, *, into: type[FrameT], **options: Any) -> FrameT: ...
def account_balance(ledger: Source, *, into: type | None = None, **options: Any) -> Any:
    """Turns voucher lines into a balance for each company, account and month.

    `opening` and `chart` are frames or files. `steps` clean the ledger first, and `write="balance.xlsx"` saves
    the whole report. Also takes `by`, `idle_months`, `fiscal_year_start`, `prefixes` and the ledger's columns.

        account_balance("vouchers_*.xlsx", opening="opening.csv", write="balance.xlsx")
    """
    kind = _frames.result_kind(into, [ledger])
    with open_workspace() as workspace:
        draft = Draft(workspace, options)
        for name in ("opening", "chart"):
            if name in draft.options:
                draft.tables[name] = {"read": draft.source(draft.options[name], name)}
                draft.options[name] = name
        steps = [*as_list(draft.options.pop("steps", [])), {"account_balance": draft.options}]
        return _result(draft, "ledger", {"read": draft.source(ledger, "ledger"), "steps": steps}, kind)


def _result(draft: Draft, name: str, table: dict[str, Any], kind: type) -> Any:
    draft.add_result(name, table)
    frames, summary = draft.run()
    # A plain frame has no place for them, and a warning shows without any set-up.
    log_notes(summary.notes, logging.WARNING)
    return _frames.convert(frames[name], kind)
