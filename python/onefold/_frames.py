"""Frames of either library, to and from Arrow IPC files. pandas is imported only for those who use it."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeGuard, TypeVar

import polars as pl

if TYPE_CHECKING:
    import pandas as pd

Frame: TypeAlias = "pl.DataFrame | pd.DataFrame"
FrameT = TypeVar("FrameT", pl.DataFrame, "pd.DataFrame")


def _is_pandas(kind: type) -> bool:
    return "pandas" in sys.modules and issubclass(kind, sys.modules["pandas"].DataFrame)


def is_frame(value: object) -> TypeGuard[Frame]:
    return isinstance(value, pl.DataFrame) or _is_pandas(type(value))


def result_kind(into: type | None, sources: Iterable[object]) -> type[Any]:
    """What was asked for, else the kind of the first frame, else Polars."""
    if into is None:
        return next((type(source) for source in sources if is_frame(source)), pl.DataFrame)
    if into is pl.DataFrame or (isinstance(into, type) and _is_pandas(into)):
        return into
    raise TypeError(f"`into` must be polars.DataFrame or pandas.DataFrame, not {into!r}")


def save(frame: Frame, path: Path, name: str) -> None:
    if isinstance(frame, pl.DataFrame):
        # Polars would write the objects' addresses.
        if objects := [column for column, dtype in frame.schema.items() if dtype == pl.Object]:
            raise TypeError(f"the column `{objects[0]}` of the frame `{name}` holds Python objects; convert or drop it")
        frame.write_ipc(path, compression="uncompressed")
    else:
        from . import _pandas

        _pandas.save(frame, path, name)


def load(path: Path) -> pl.DataFrame:
    # Polars would take a path with brackets for a glob.
    with path.open("rb") as file:
        return pl.read_ipc(file)


def convert(frame: pl.DataFrame, kind: type[Any]) -> Any:
    if not _is_pandas(kind):
        return frame
    from . import _pandas

    return _pandas.from_polars(frame)
