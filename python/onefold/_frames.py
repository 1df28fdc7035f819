"""Frames of either library, to and from Arrow IPC files. Each is slow to import, so that waits for a frame."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeGuard, TypeVar

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

Frame: TypeAlias = "pl.DataFrame | pd.DataFrame"
FrameT = TypeVar("FrameT", "pl.DataFrame", "pd.DataFrame")


def _is_frame_of(library: str, kind: type) -> bool:
    # Another thread may be halfway through importing the library.
    return issubclass(kind, getattr(sys.modules.get(library), "DataFrame", ()))


def is_frame(value: object) -> TypeGuard[Frame]:
    return _is_frame_of("polars", type(value)) or _is_frame_of("pandas", type(value))


def result_kind(into: type | None, sources: Iterable[object]) -> type[Any]:
    """What was asked for, else the kind of the first frame, else Polars."""
    import polars as pl

    if into is None:
        return next((type(source) for source in sources if is_frame(source)), pl.DataFrame)
    if into is pl.DataFrame or (isinstance(into, type) and _is_frame_of("pandas", into)):
        return into
    raise TypeError(f"`into` must be polars.DataFrame or pandas.DataFrame, not {into!r}")


def save(frame: Frame, path: Path, name: str) -> None:
    import polars as pl

    if isinstance(frame, pl.DataFrame):
        # Polars would write the objects' addresses.
        if objects := [column for column, dtype in frame.schema.items() if dtype == pl.Object]:
            raise TypeError(f"the column `{objects[0]}` of the frame `{name}` holds Python objects; convert or drop it")
        frame.write_ipc(path, compression="uncompressed")
    else:
        from . import _pandas

        _pandas.save(frame, path, name)


def load(path: Path) -> pl.DataFrame:
    import polars as pl

    # Polars would take a path with brackets for a glob.
    with path.open("rb") as file:
        return pl.read_ipc(file)


def convert(frame: pl.DataFrame, kind: type[Any]) -> Any:
    if not _is_frame_of("pandas", kind):
        return frame
    from . import _pandas

    return _pandas.from_polars(frame)
