"""The job that stands for a call of `read`, `fuzzy_join`, `account_balance` or `consolidate`."""

from __future__ import annotations

import dataclasses
import datetime
import glob
import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from . import _frames
from ._summary import Summary
from ._workspace import Location, Workspace, as_flags

if TYPE_CHECKING:
    import polars as pl

Files: TypeAlias = Location | Sequence[Location] | Mapping[str, Any]
Source: TypeAlias = "_frames.Frame | Files"

_SQLITE = "sqlite://"
# JSON allows these as they are, but a job is read as YAML.
_NOT_IN_YAML = re.compile(r"[\x7f-\x9f\ufeff\ufffe\uffff]")


class Draft:
    def __init__(self, workspace: Workspace, options: Mapping[str, Any]) -> None:
        """Takes the command's own settings out of the options, which leaves those of the job."""
        self.options = {name: value for name, value in options.items() if value is not None}
        self.tables: dict[str, dict[str, Any]] = {}
        self._flags = as_flags(**{name: self.options.pop(name, None) for name in ("threads", "memory", "report")})
        self._writes = self.options.pop("write", [])
        self._workspace = workspace
        self._results: dict[str, Path] = {}
        self._helpers: set[str] = set()

    def free_name(self, name: str) -> str:
        taken = {table.strip().casefold() for table in self.tables}
        while name in taken:
            name += "_"
        return name

    def source(self, source: Source, name: str) -> dict[str, Any]:
        """What `read` takes in a job."""
        if _frames.is_frame(source):
            return {"path": self._workspace.save(source, name)}
        if isinstance(source, Mapping):
            return self._with_paths(source, is_glob=True)
        paths = as_list(source)
        if strangers := [path for path in paths if not isinstance(path, str | os.PathLike)]:
            raise TypeError(f"`{name}` must be a DataFrame or a path, not {type(strangers[0]).__name__}")
        return self._with_paths({"path": paths}, is_glob=True)

    def path(self, given: Location, *, is_glob: bool = False) -> str:
        """A job's paths start from its folder, and the user's from the working directory."""
        path = os.path.expanduser(given)
        if "://" in path or os.path.isabs(path):
            return path
        here = os.path.join(os.getcwd(), "")
        if is_glob and not os.path.exists(path):
            here = glob.escape(here)
        if here != os.sep:
            self._workspace.show_as(here, "")
        return here + path

    def _with_paths(self, options: Mapping[str, Any], *, is_glob: bool) -> dict[str, Any]:
        options = dict(options)
        if "path" in options:
            paths = [self.path(path, is_glob=is_glob) for path in as_list(options["path"])]
            options["path"] = paths[0] if len(paths) == 1 else paths
        if str(options.get("database")).startswith(_SQLITE):
            options["database"] = _SQLITE + self.path(options["database"].removeprefix(_SQLITE))
        return options

    def add_result(self, name: str, table: dict[str, Any]) -> None:
        """The table that the call is for, which also goes wherever `write` says."""
        writes = [write if isinstance(write, Mapping) else {"path": write} for write in as_list(self._writes)]
        writes = [self._with_paths(write, is_glob=False) for write in writes]
        self.tables[name] = {**table, "write": [self._result_file(name), *writes]}

    def add_side_table(self, side_table: str) -> None:
        helper = self.free_name(side_table.rpartition(".")[2])
        self.tables[helper] = {"from": side_table, "write": self._result_file(side_table)}
        self._helpers.add(helper)

    def _result_file(self, table: str) -> str:
        self._results[table] = self._workspace.folder / f"result-{len(self._results)}.arrow"
        self._workspace.show_as(str(self._results[table]), "the result")
        return str(self._results[table])

    def run(self) -> tuple[dict[str, pl.DataFrame], Summary]:
        job = self._workspace.folder / "job.json"
        job.write_text(_to_json({"tables": self.tables}), encoding="utf-8")
        # What a stopped run has spilled then goes with the folder.
        summary = self._workspace.run(job, self._flags, {"TMPDIR": str(self._workspace.folder)})
        summary = dataclasses.replace(
            summary,
            steps=[step for step in summary.steps if step.table not in self._helpers],
            outputs=[output for output in summary.outputs if output.path != "the result"],
        )
        return {table: _frames.load(path) for table, path in self._results.items()}, summary


def as_list(value: Any) -> list[Any]:
    """One item stands for a list, as in a job."""
    return list(value) if isinstance(value, list | tuple) else [value]


def _to_json(job: Mapping[str, Any]) -> str:
    text = json.dumps(_literal(job), ensure_ascii=False, indent=1)
    return _NOT_IN_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def _literal(value: Any) -> Any:
    """As JSON's types, with nothing that a job would take for a variable. Keys are never taken for one."""
    if isinstance(value, str):
        return value.replace("${", "$${")
    if value is None or isinstance(value, bool | int | float):
        return value
    if isinstance(value, Mapping):
        return {str(key): _literal(item) for key, item in value.items()}
    if isinstance(value, os.PathLike):
        return _literal(os.fspath(value))
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, datetime.date):
        return value.isoformat()
    if not _frames.is_frame(value) and not isinstance(value, bytes):
        if hasattr(value, "tolist"):
            return _literal(value.tolist())
        if isinstance(value, Iterable):
            return [_literal(item) for item in value]
    raise TypeError(f"an option cannot hold values of type {type(value).__name__}")
