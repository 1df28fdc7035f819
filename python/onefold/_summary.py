"""What a run did."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ._display import Row, counted, html_block, html_grid, html_list, printable, text_grid

logger = logging.getLogger("onefold")

_HEADINGS = ["table", "step", "in", "added", "removed", "rejected", "out"]
_NOTES_SHOWN = 30


@dataclass(frozen=True)
class Step:
    """One step of a table. `rows_in + added == rows_out + removed + rejected`."""

    table: str
    step: str
    rows_in: int
    added: int
    removed: int
    rejected: int
    rows_out: int
    seconds: float
    notes: list[str]


@dataclass(frozen=True)
class Output:
    """A file, or a table of a database, which also has `changes`: rows inserted, updated, unchanged and deleted."""

    path: str
    tables: list[str]
    rows: int
    changes: dict[str, int] | None
    seconds: float
    notes: list[str]

    def __str__(self) -> str:
        changes = "".join(f", {count:,} {change}" for change, count in (self.changes or {}).items() if count)
        return f"Wrote {self.path} ({counted(self.rows, 'row')}{changes})"


@dataclass(frozen=True, repr=False)
class Summary:
    """Each step's rows, what was written, and what was inferred, skipped or changed."""

    steps: list[Step]
    outputs: list[Output]
    seconds: float
    usage: dict[str, Any]

    @property
    def notes(self) -> list[str]:
        """The notes of all steps and outputs, each with its place."""
        of_outputs = [f"{output.path}: {note}" for output in self.outputs for note in output.notes]
        return step_notes(self.steps) + of_outputs

    def __repr__(self) -> str:
        return "\n".join([text_grid(_HEADINGS, self._rows()), "", *map(printable, self._remarks())])

    def _repr_html_(self) -> str:
        return html_block(html_grid(_HEADINGS, self._rows()), html_list(self._remarks()))

    def _rows(self) -> list[Row]:
        rows: list[Row] = []
        for at, step in enumerate(self.steps):
            table = "" if at and self.steps[at - 1].table == step.table else step.table
            rows.append([table, step.step, step.rows_in, step.added, step.removed, step.rejected, step.rows_out])
        return rows

    def _remarks(self) -> list[str]:
        notes = self.notes
        if len(notes) > _NOTES_SHOWN:
            notes[_NOTES_SHOWN:] = [f"{counted(len(notes) - _NOTES_SHOWN, 'more note')} in `notes`"]
        done = f"Done in {self.seconds:.2f} s on {counted(self.usage['threads'], 'thread')}"
        return [*notes, *map(str, self.outputs), done]


def step_notes(steps: list[Step]) -> list[str]:
    return [f"{step.table}, {step.step}: {note}" for step in steps for note in step.notes]


def log_notes(notes: list[str], level: int) -> None:
    for note in notes:
        logger.log(level, "%s", printable(note))


def parse_step(table: str, step: Mapping[str, Any], reword: Callable[[str], str]) -> Step:
    as_given = {name: step[name] for name in ("step", "rows_in", "added", "removed", "rejected", "rows_out", "seconds")}
    return Step(table=table, notes=list(map(reword, step["notes"])), **as_given)


def parse_summary(summary: Mapping[str, Any], reword: Callable[[str], str]) -> Summary:
    steps = [parse_step(table["name"], step, reword) for table in summary["tables"] for step in table["steps"]]
    outputs = [
        Output(
            path=reword(output["path"]),
            tables=output["tables"],
            rows=output["rows"],
            changes=output.get("changes"),
            seconds=output["seconds"],
            notes=list(map(reword, output["notes"])),
        )
        for output in summary["outputs"]
    ]
    return Summary(steps, outputs, summary["seconds"], summary["usage"])
