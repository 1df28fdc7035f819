"""Many records of the same things to one golden row for each."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, cast, overload

from . import _frames
from ._display import Row, counted, html_block, html_grid, text_grid
from ._draft import Draft, Files, Source, as_list
from ._frames import FrameT
from ._summary import Summary, log_notes
from ._workspace import open_workspace

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

_ROW_MEANINGS = {
    "golden": "entity",
    "links": "input record",
    "conflicts": "column in which an entity's records differ",
    "lineage": "golden value",
    "review": "doubtful pair",
    "history": "merge or split in the registry",
}
_HEADINGS = ["table", "rows", "a row for each"]
_ROWS_SHOWN = 5


class Consolidation(Generic[FrameT]):
    """The golden rows, the side tables that account for them, and the run's `summary`."""

    def __init__(self, tables: dict[str, pl.DataFrame], summary: Summary, kind: type[FrameT]) -> None:
        self.summary = summary
        self._tables = tables
        self._kind: type[FrameT] = kind

    @cached_property
    def golden(self) -> FrameT:
        """A row for each entity."""
        return self._converted("golden")

    @cached_property
    def links(self) -> FrameT:
        """Each input record, with its entity."""
        return self._converted("links")

    @cached_property
    def conflicts(self) -> FrameT:
        """Each column in which an entity's records differ, with the value that won."""
        return self._converted("conflicts")

    @cached_property
    def lineage(self) -> FrameT:
        """Each golden value, with the record that gave it."""
        return self._converted("lineage")

    @cached_property
    def review(self) -> FrameT:
        """The doubtful pairs. Fill in `decision`, and pass the frame as `decisions`."""
        return self._converted("review")

    @cached_property
    def history(self) -> FrameT:
        """Each merge or split in the registry."""
        return self._converted("history")

    def _converted(self, name: str) -> FrameT:
        return cast("FrameT", _frames.convert(self._tables[name], self._kind))

    def _headline(self) -> str:
        records, rows = self._tables["links"].height, self._tables["golden"].height
        return f"{counted(records, 'record')} became {counted(rows, 'golden row')}"

    def _contents(self) -> list[Row]:
        return [[f".{name}", table.height, _ROW_MEANINGS[name]] for name, table in self._tables.items()]

    def _first_rows(self) -> pl.DataFrame:
        # The ids are wide, and tell a reader nothing.
        return self._tables["golden"].head(_ROWS_SHOWN).drop("entity_id")

    def __repr__(self) -> str:
        return f"{self._headline()}\n\n{text_grid(_HEADINGS, self._contents())}\n\n{self.summary}"

    def _repr_html_(self) -> str:
        first = self._first_rows()
        rows: list[Row] = [["" if cell is None else str(cell)[:80] for cell in row] for row in first.iter_rows()]
        return html_block(
            f"<p><strong>{self._headline()}.</strong> The first:</p>",
            html_grid(first.columns, rows),
            html_grid(_HEADINGS, self._contents()),
            f"<details><summary>Steps and {counted(len(self.summary.notes), 'note')}</summary>",
            self.summary._repr_html_(),
            "</details>",
        )


@overload
def consolidate(
    sources: Mapping[str, pl.DataFrame | Files], *, into: None = None, **options: Any
) -> Consolidation[pl.DataFrame]: ...
@overload
def consolidate(
    sources: Mapping[str, pd.DataFrame | Files], *, into: None = None, **options: Any
) -> Consolidation[pd.DataFrame]: ...
@overload
def consolidate(sources: Mapping[str, Source], *, into: type[FrameT], **options: Any) -> Consolidation[FrameT]: ...
def consolidate(sources: Mapping[str, Source], *, into: type | None = None, **options: Any) -> Consolidation[Any]:
    """Finds the records that describe one thing, and merges each set into one row. It needs no rules.

    `sources` names each frame or file, the most trusted first. Takes `id`, `unique`, `columns`, `kinds`, `match`,
    `survive`, `together`, `decisions` (frames or files), `registry` and `model`.

        consolidate({"crm": crm, "billing": "billing.csv"}, id="id", unique="crm").golden
    """
    if not isinstance(sources, Mapping):
        raise TypeError('`sources` must name each frame or file, as in {"crm": crm, "billing": "billing.csv"}')
    kind = _frames.result_kind(into, sources.values())
    with open_workspace() as workspace:
        draft = Draft(workspace, options)
        for name, source in sources.items():
            draft.tables[name] = {"read": draft.source(source, name)}
        options = {**draft.options, "sources": list(sources)}
        options |= {name: draft.path(options[name]) for name in ("registry", "model") if name in options}
        if "decisions" in options:
            options["decisions"] = [draft.source(source, "decisions") for source in as_list(options["decisions"])]
        golden = draft.free_name("golden")
        draft.add_result(golden, {"consolidate": options})
        in_job = {name: golden if name == "golden" else f"{golden}.{name}" for name in _ROW_MEANINGS}
        for side_table in list(in_job.values())[1:]:
            draft.add_side_table(side_table)
        frames, summary = draft.run()
    log_notes(summary.notes, logging.INFO)
    return Consolidation({name: frames[table] for name, table in in_job.items()}, summary, kind)
