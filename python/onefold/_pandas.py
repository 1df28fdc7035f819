"""pandas frames to Arrow and back, without the changes that pyarrow's defaults would make in silence."""

from __future__ import annotations

import datetime
from collections import Counter
from collections.abc import Hashable
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from ._errors import JobError
from ._summary import logger

try:
    import pyarrow as pa
except ImportError as cause:
    raise ImportError("pandas frames need pyarrow: pip install pyarrow") from cause

# Python types that can share an Arrow column. Of other mixtures pyarrow keeps the first value's type, and so
# would cut the time off a datetime that follows a date.
_COMPATIBLE_TYPES: list[set[type]] = [
    {str, np.str_},
    {bool, np.bool_},
    {int, float, np.int64, np.float64},
    {int, Decimal},
    {datetime.date},
    {datetime.datetime, pd.Timestamp},
    {datetime.time},
    {datetime.timedelta, pd.Timedelta},
    {bytes},
    {list, np.ndarray},
    {dict},
]
_NULL_TYPES: set[type] = {type(pd.NA), type(pd.NaT)}


def save(frame: pd.DataFrame, path: Path, name: str) -> None:
    columns = [*_index_columns(frame), *((_heading(label), column) for label, column in frame.items())]
    if repeated := [heading for heading, count in Counter(heading for heading, _ in columns).items() if count > 1]:
        raise JobError(f"the frame `{name}` has two columns named `{repeated[0]}`\nhelp: rename or drop one")
    arrays = {}
    for heading, column in columns:
        arrays[heading] = _typed(column)
        if arrays[heading] is None:
            logger.warning("the frame `%s`, column `%s`: its values fit no one type, and became text", name, heading)
            texts = [str(value) for value in column]
            arrays[heading] = pa.array(texts, pa.large_string(), mask=column.isna().to_numpy(bool))
    table = pa.table(arrays)
    with pa.ipc.new_file(str(path), table.schema) as writer:
        writer.write_table(table)


def _heading(label: Hashable) -> str:
    return " ".join(str(part) for part in label if part != "") if isinstance(label, tuple) else str(label)


def _index_columns(frame: pd.DataFrame) -> list[tuple[str, pd.Series[Any]]]:
    """The levels that hold data: not mere row numbers, and not copies of a column."""
    columns = []
    for at, label in enumerate(frame.index.names):
        level = frame.index.get_level_values(at)
        if label is None:
            if pd.api.types.is_integer_dtype(level) or level.empty:
                continue
            label = "index" if frame.index.nlevels == 1 else f"level_{at}"
        column = level.to_series(index=frame.index)
        if label not in frame.columns or not column.equals(frame[label]):
            columns.append((_heading(label), column))
    return columns


def _typed(column: pd.Series[Any]) -> pa.Array | None:
    """`None` if no Arrow type that the command knows holds the values."""
    if isinstance(column.dtype, pd.SparseDtype):
        column = pd.Series(column.to_numpy())
    if isinstance(column.dtype, pd.CategoricalDtype):
        categories, codes = _typed(column.cat.categories.to_series()), column.cat.codes.to_numpy()
        return None if categories is None else categories.take(pa.array(codes, mask=codes < 0))
    if isinstance(column.dtype, pd.PeriodDtype | pd.IntervalDtype):
        return None
    if column.dtype == object:
        types = _value_types(column)
        if _is_mixed(column, types):
            return None
        # pyarrow refuses some mixtures of the two.
        if types == {int, Decimal}:
            column = column.map(Decimal, na_action="ignore")
        if types == {Decimal} and (decimals := _with_places_of_first(column)) is not None:
            return decimals
    try:
        array = pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        return None
    return None if pa.types.is_decimal256(array.type) else array


def _with_places_of_first(column: pd.Series[Any]) -> pa.Array | None:
    """Several times as fast as pyarrow's search for the most places. `None` if a value would lose a digit."""
    first = next(value for value in column if isinstance(value, Decimal))
    try:
        return pa.array(column, pa.decimal128(38, len(f"{first:f}".partition(".")[2])), from_pandas=True)
    except (pa.ArrowException, TypeError):
        return None


def _value_types(column: pd.Series[Any]) -> set[type]:
    types = set(map(type, column.to_numpy())) - {type(None)}
    # Looking for the other kinds of null is slow, and needless in a column of one type.
    return set(map(type, column.dropna().to_numpy())) if len(types) > 1 or types <= _NULL_TYPES else types


def _is_mixed(column: pd.Series[Any], types: set[type]) -> bool:
    if types and types <= {datetime.datetime, pd.Timestamp}:
        return len({value.tzinfo is None for value in column.dropna()}) > 1
    return not any(types <= compatible for compatible in _COMPATIBLE_TYPES)


def from_polars(frame: pl.DataFrame) -> pd.DataFrame:
    """Decimals become `Decimal` objects: Arrow's own cannot be added once they have 38 digits of precision."""
    table = frame.to_arrow()
    columns = {name: _to_series(column) for name, column in zip(table.column_names, table.columns, strict=True)}
    return pd.DataFrame(columns, copy=False)


def _to_series(column: pa.ChunkedArray) -> Any:
    # A null would turn integers into floats, and booleans into objects.
    if column.null_count and (pa.types.is_integer(column.type) or pa.types.is_boolean(column.type)):
        nullable = pd.array(np.empty(0, column.type.to_pandas_dtype())).dtype
        return column.to_pandas(types_mapper=lambda _: nullable)
    series = column.to_pandas()
    # A view of Arrow's memory is read-only.
    return series.copy() if isinstance(series.dtype, np.dtype) and not series.dtype.hasobject else series
