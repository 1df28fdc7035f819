import sqlite3
import zipfile
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

import onefold

LEDGER = {
    "date": ["2024-01-05", "2024-01-05", "2024-02-01", "2024-02-01"],
    "account": ["1010", "4000", "1010", "4000"],
    "debit": [Decimal("12345678901234567.10"), None, Decimal("0.20"), None],
    "credit": [None, Decimal("12345678901234567.10"), None, Decimal("0.20")],
}


def test_read_types_a_messy_file_and_logs_what_it_skipped(kind, caplog):
    Path("sales.csv").write_text("zip;amount\n007;1.200,50\n008;0,25\nTotal;1.200,75\n")
    sales = onefold.read("sales.csv", into=kind)
    assert type(sales) is kind
    assert list(sales["zip"]) == ["007", "008"]
    assert list(sales["amount"]) == [Decimal("1200.50"), Decimal("0.25")]
    [note] = [record for record in caplog.records if "totals" in record.message]
    assert note.levelname == "WARNING"
    assert note.message.startswith("data, read: sales.csv line 4")


def test_read_applies_steps_to_a_frame_and_writes_it(kind):
    prices = kind({"price": ["$1.10", "$1.10", "(2.00)"]})
    cleaned = onefold.read(prices, steps=["dedupe", {"parse_money": "price"}], write="out/prices.csv")
    assert type(cleaned) is kind
    assert list(cleaned["price"]) == [Decimal("1.10"), Decimal("-2.00")]
    assert Path("out/prices.csv").read_text() == "price\n1.10\n-2.00\n"


def test_paths_start_from_a_working_directory_that_looks_like_a_glob(monkeypatch):
    folder = Path("[draft] ${HOME}").absolute()
    folder.mkdir()
    monkeypatch.chdir(folder)
    for number in (1, 2):
        Path(f"part{number}.csv").write_text(f"n\n{number}\n")
    assert onefold.read("part*.csv")["n"].to_list() == [1, 2]
    assert onefold.read([Path("part2.csv"), "part1.csv"])["n"].to_list() == [2, 1]


def test_a_database_is_written_and_read():
    onefold.read(pl.DataFrame({"id": [1, 2]}), write={"database": "sqlite://shop.db", "table": "orders"})
    with closing(sqlite3.connect("shop.db")) as database:
        assert database.execute("select id from orders").fetchall() == [(1,), (2,)]
    assert onefold.read(database="sqlite://shop.db", query="select max(id) as id from orders").rows() == [(2,)]


@pytest.mark.parametrize("text", ["${HOME}", "$${HOME}", "${", "'; $(exit 1) #", "😀\x7f\ufffe", "null", "a\nb: c"])
def test_text_in_data_and_options_stays_text(text):
    frame = pl.DataFrame({text: [text, None]})
    filled = onefold.read(frame, steps={"fill_nulls": {"columns": text, "value": text}})
    assert filled.to_series().to_list() == [text, text]


def test_options_may_be_decimals_and_numpy_values():
    frame = pd.DataFrame({"price": [Decimal("1.00"), None]})
    steps = {"fill_nulls": {"columns": frame.columns, "value": Decimal("1E+1")}}
    assert list(onefold.read(frame, steps=steps)["price"]) == [Decimal(1), Decimal(10)]


def test_fuzzy_join_gives_the_kind_of_its_first_frame(kind):
    Path("crm.csv").write_text("name\nAna Duarte\nBen Okafor\n")
    billing = kind({"client": ["BEN OKAFR", "Zoe Ito"], "credit": [300, 5]})
    joined = onefold.fuzzy_join("crm.csv", billing, {"name": "client"}, how="inner", threshold=0.9, by=None)
    assert type(joined) is kind
    assert (list(joined["name"]), list(joined["credit"])) == (["Ben Okafor"], [300])
    assert joined["score"][0] == pytest.approx(18 / 19)


def test_balances_are_exact_past_the_digits_of_a_float(kind):
    opening = kind({"account": ["1010", "3000"], "balance": ["5.00", "-5.00"]})
    balances = onefold.account_balance(kind(LEDGER), opening=opening)
    assert type(balances) is kind
    closing = dict(zip(balances["account_code"], balances["closing_balance"], strict=True))
    assert closing["1010"] == Decimal("12345678901234572.30")
    assert closing["4000"] == Decimal("-12345678901234567.30")


def test_balances_of_workbooks_are_written_as_a_report(root):
    example = root / "examples/monthly-vouchers"
    fill = {"fill_nulls": {"columns": ["Company", "Date", "Voucher No", "Type"], "with": "forward"}}
    balances = onefold.account_balance(
        example / "vouchers_*.xlsx", steps=fill, chart=example / "chart.csv", write="balance.xlsx"
    )
    assert balances.filter(level=1)["balance"].sum() == 0 < balances["debit_amount"].sum()
    with zipfile.ZipFile("balance.xlsx") as workbook:
        assert b"Trial balance" in workbook.read("xl/workbook.xml")


def test_a_job_error_has_the_remedy_and_no_line_of_the_hidden_job(kind):
    names = kind({"name": ["Ana"]})
    with pytest.raises(onefold.JobError) as caught:
        onefold.fuzzy_join(names, names, "name", treshold=0.9)
    assert str(caught.value) == "there is no option `treshold`\nhelp: did you mean `threshold`?"


def test_a_data_error_names_the_frame(kind):
    with pytest.raises(onefold.DataError, match="the frame `ledger` row 3, column `debit`: `lots`") as caught:
        onefold.account_balance(kind(LEDGER | {"debit": ["1", None, "lots", None]}))
    assert "onefold-" not in str(caught.value)
    assert ".arrow" not in str(caught.value)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: onefold.read(pl.LazyFrame({"a": [1]})), "DataFrame or a path, not LazyFrame"),
        (lambda: onefold.read(pd.Series([1])), "DataFrame or a path, not Series"),
        (lambda: onefold.read("a.csv", into="pandas"), "`into` must be"),
        (lambda: onefold.read("a.csv", nulls=object()), "cannot hold values of type object"),
        (lambda: onefold.read(pl.DataFrame({"a": [object()]})), "`a` of the frame `data` holds Python objects"),
        (lambda: onefold.consolidate(["a.csv"]), "must name each"),
        (lambda: onefold.run("job.yaml", {"DAY": None}), "DAY cannot hold values of type NoneType"),
    ],
)
def test_arguments_of_the_wrong_type_are_refused(call, message):
    with pytest.raises(TypeError, match=message):
        call()
