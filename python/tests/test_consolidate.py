from pathlib import Path

import polars as pl
import pytest

import onefold

CRM = {"id": [1, 2], "name": ["Ana Duarte", "Ben Okafor"], "city": [None, "Lagos"]}
BILLING = {"id": [7, 8], "name": ["Ana Duarte", "B. Okafor"], "city": ["Porto", "Abuja"]}
BY_NAME = {"id": "id", "match": {"exact": "name"}}


def test_golden_rows_come_with_their_side_tables(kind):
    Path("billing.csv").write_text(pl.DataFrame(BILLING).write_csv())
    same = kind({"crm": [2], "billing": [8]})
    result = onefold.consolidate({"crm": kind(CRM), "billing": "billing.csv"}, decisions=same, **BY_NAME)
    tables = [result.golden, result.links, result.conflicts, result.lineage, result.review, result.history]
    assert {type(table) for table in tables} == {kind}
    assert list(result.golden["city"]) == ["Porto", "Lagos"]
    assert list(result.links["entity_id"]) == 2 * list(result.golden["entity_id"])
    assert list(result.conflicts["column"]) == ["name", "city"]
    assert list(result.lineage["source"]) == ["crm", "billing", "crm", "crm"]
    assert [step.table for step in result.summary.steps] == ["crm", "billing", "golden"]
    assert result.summary.outputs == []


def test_a_registry_in_the_working_directory_keeps_ids():
    first = onefold.consolidate({"crm": pl.DataFrame(CRM)}, registry="ids.parquet", **BY_NAME)
    sources = {"billing": pl.DataFrame(BILLING), "crm": pl.DataFrame(CRM)}
    second = onefold.consolidate(sources, registry=Path("ids.parquet"), write="golden.csv", **BY_NAME)
    assert set(first.golden["entity_id"]) < set(second.golden["entity_id"])
    assert sorted(output.path for output in second.summary.outputs) == ["golden.csv", "ids.parquet"]


@pytest.mark.parametrize("names", [("golden", "links"), ("客户", "供应"), ("${HOME}", "a/b")])
def test_sources_may_have_any_names(names):
    result = onefold.consolidate(dict(zip(names, map(pl.DataFrame, [CRM, BILLING]), strict=True)), **BY_NAME)
    assert result.golden.height == 3
    assert tuple(result.links["source"].unique(maintain_order=True)) == names


def test_the_result_is_displayed_with_data_as_text():
    frame = pl.DataFrame({"<u>name": ["<script>alert(1)</script>"] * 2})
    result = onefold.consolidate({"<b>\x1b[31m": frame})
    html, text = result._repr_html_(), repr(result)
    assert "2 records became 1 golden row" in html
    assert "&lt;script&gt;alert(1)" in html
    assert not any(tag in html for tag in ["<script", "<b>", "<u>"])
    assert ".links         2  input record" in text
    assert "\x1b" not in text
