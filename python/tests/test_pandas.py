import datetime
import subprocess
import sys
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

import onefold

DAY = datetime.date(2024, 1, 31)
NOON = datetime.datetime(2024, 1, 31, 12)


def as_seen(frame):
    return onefold.read(frame, into=pl.DataFrame).to_dict(as_series=False)


def test_a_frame_comes_back_as_it_went_and_can_be_changed():
    frame = pd.DataFrame(
        {
            "count": [1, 2],
            "id": pd.array([2**53 + 1, None], "Int64"),
            "flag": pd.array([True, None], "boolean"),
            "share": [0.1, 0.2],
            "name": ["Ana", None],
            "money": [Decimal("12345678901234567890.12"), None],
            "day": [DAY, None],
            "time": pd.to_datetime([NOON, None], utc=True).tz_convert("Asia/Bangkok"),
        }
    )
    result = onefold.read(frame)
    pd.testing.assert_frame_equal(result, frame, check_exact=True)
    result.loc[0] = result.loc[1]
    assert list(result["count"]) == [2, 2]


@pytest.mark.parametrize(
    ("index", "columns"),
    [
        (pd.Index([7, 3]), {}),
        (pd.RangeIndex(2, name="id"), {"id": [0, 1]}),
        (pd.Index(["a", "a"]), {"index": ["a", "a"]}),
        (pd.Index([1, 2], name="n"), {}),
        (
            pd.MultiIndex.from_tuples([("a", "x"), ("b", "y")], names=["k", None]),
            {"k": ["a", "b"], "level_1": ["x", "y"]},
        ),
    ],
)
def test_an_index_becomes_columns_if_it_holds_data(index, columns):
    assert as_seen(pd.DataFrame({"n": [1, 2]}, index=index)) == {**columns, "n": [1, 2]}


def test_labels_become_text():
    numbered = pd.DataFrame([["Ana", 1]])
    assert list(onefold.fuzzy_join(numbered, numbered, 0).columns) == ["0", "1", "0_right", "1_right", "score"]
    nested = pd.DataFrame([[1, 2]], columns=pd.MultiIndex.from_tuples([("id", ""), ("amount", "sum")]))
    assert as_seen(nested) == {"id": [1], "amount sum": [2]}


@pytest.mark.parametrize("frame", [pd.DataFrame([[1, 2]], columns=[1, "1"]), pd.DataFrame({"1": [5]}).rename_axis("1")])
def test_a_repeated_label_is_refused(frame):
    with pytest.raises(onefold.JobError, match="the frame `data` has two columns named `1`"):
        onefold.read(frame)


@pytest.mark.parametrize(
    ("column", "values"),
    [
        (pd.Series([1.5, np.nan]), [1.5, None]),
        (pd.Series(["a", np.nan, pd.NA, pd.NaT], dtype=object), ["a", None, None, None]),
        (pd.Series([None, np.nan], dtype=object), [None, None]),
        (pd.Series([Decimal("0.1"), 20, np.nan, Decimal("NaN")]), [Decimal("0.1"), Decimal(20), None, None]),
        (pd.Series([Decimal("1.5"), Decimal("0.125")]), [Decimal("1.5"), Decimal("0.125")]),
        (pd.Series([Decimal("NaN"), Decimal("0.5")]), [None, Decimal("0.5")]),
        (pd.Series([Decimal("1.5"), Decimal("1E-30")]), [Decimal("1.5"), Decimal("1E-30")]),
        (pd.Series(["b", None, "a"], dtype="category"), ["b", None, "a"]),
        (pd.Series([10, None, 20], dtype="category"), [10, None, 20]),
        (pd.Series([0, 3], dtype="Sparse[int]"), [0, 3]),
        (pd.Series([NOON], dtype="datetime64[s]"), [NOON]),
        (pd.Series([1, None], dtype="int64[pyarrow]"), [1, None]),
    ],
)
def test_values_keep_their_meaning(column, values, caplog):
    assert as_seen(column.to_frame("x")) == {"x": values}
    assert caplog.messages == []


@pytest.mark.parametrize(
    ("column", "texts"),
    [
        (pd.Series([7, "007", None]), ["7", "007", None]),
        (pd.Series([7, "007"], dtype="category"), ["7", "007"]),
        (pd.Series([DAY, NOON]), ["2024-01-31", "2024-01-31 12:00:00"]),
        (pd.Series([NOON, pd.Timestamp(NOON, tz="UTC")]), ["2024-01-31 12:00:00", "2024-01-31 12:00:00+00:00"]),
        (pd.Series([Decimal("0.10"), 0.2]), ["0.10", "0.2"]),
        (pd.Series([2**53 + 1, 0.5], dtype=object), ["9007199254740993", "0.5"]),
        (pd.Series([10**30]), [str(10**30)]),
        (pd.Series([Decimal(10**40)]), [str(10**40)]),
        (pd.Series([Decimal("0.01"), Decimal(10**37)]), ["0.01", str(10**37)]),
        (pd.Series([Decimal(1), Decimal("1E-60")]), ["1", "1E-60"]),
        (pd.Series([Decimal(1), Decimal("Infinity")]), ["1", "Infinity"]),
        (pd.Series([uuid.UUID(int=1)]), ["00000000-0000-0000-0000-000000000001"]),
        (pd.Series(["2024-01", None], dtype="period[M]"), ["2024-01", None]),
        (pd.cut(pd.Series([1]), [0, 5]), ["(0, 5]"]),
    ],
)
def test_values_of_no_one_type_become_text_with_a_note(column, texts, caplog):
    assert as_seen(column.to_frame("x")) == {"x": texts}
    assert caplog.messages == ["the frame `data`, column `x`: its values fit no one type, and became text"]


def test_polars_alone_is_enough():
    code = (
        "import sys; sys.modules['pyarrow'] = sys.modules['numpy'] = None\n"
        "import onefold, polars\n"
        "print(onefold.read(polars.DataFrame({'n': [1, 1]}), steps='dedupe').height, 'pandas' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "1 False\n"
