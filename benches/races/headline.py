"""The jobs that Onefold is for, from their usual inputs to their usual outputs."""

from answers import NoLessAccurate, SameRows
from bench import peer

from .files import SHEET_SIZE, FileRace, duckdb, job, match, polars

CONSOLIDATE = {
    **{name: {"read": f"{name}.csv"} for name in "abc"},
    "golden": {"consolidate": {"sources": ["a", "b", "c"], "id": "id"}, "write": "out.parquet"},
    "links": {"from": "golden.links", "write": "out.csv"},
}

BALANCE_COLUMNS = ["company", "account_code", "year", "month", "debit_amount", "credit_amount", "balance"]

CLEANSE_STEPS = [
    {"dedupe": {"key": "order_id"}},
    {"fill_nulls": {"columns": "age", "with": "mean", "round": 1}},
    {"parse_money": "unit_price"},
    {"outliers": {"columns": "quantity", "action": "drop"}},
    {"derive": {"total_amount": "quantity * unit_price"}},
]
CLEANSE_QUERY = """
    WITH sales AS MATERIALIZED (
        SELECT DISTINCT ON (order_id) * REPLACE (replace(unit_price[2:], ',', '')::DECIMAL(18, 2) AS unit_price)
        FROM 'sales.csv'
    ), stats AS (SELECT round(avg(age), 1) AS mean, quantile_cont(quantity, [0.25, 0.75]) AS q FROM sales)
    SELECT sales.* REPLACE (coalesce(age, mean) AS age), quantity * unit_price AS total_amount
    FROM sales, stats
    WHERE quantity BETWEEN q[1] - 1.5 * (q[2] - q[1]) AND q[2] + 1.5 * (q[2] - q[1])
"""

RACES = {
    "match": match("names", "indel", 0.8),
    "match-long": match("names-with-addresses", "indel", 0.8),
    "match-levenshtein": match("names", "levenshtein", 0.8),
    "match-jaro-winkler": match("names", "jaro_winkler", 0.93),
    "consolidate": FileRace(
        ["people"],
        CONSOLIDATE,
        {"Splink": peer("splink")},
        NoLessAccurate(),
        rows=1_000_000,
        shortcut="consolidate a.csv b.csv c.csv --id id -o out.parquet --links out.csv",
    ),
    "balance": FileRace(
        ["vouchers"],
        job("vouchers_*.xlsx", "account_balance"),
        polars("vouchers_*.xlsx", "balance", name="Polars with fastexcel"),
        SameRows(view=lambda table: table.select(BALANCE_COLUMNS)),
        rows=1_200_000,
        shortcut="balance vouchers_*.xlsx -o out.parquet",
    ),
    "cleanse": FileRace(
        ["sales.csv"],
        job("sales.csv", *CLEANSE_STEPS),
        polars("sales.csv", "cleanse") | duckdb(CLEANSE_QUERY),
    ),
    "export": FileRace(
        ["sales.csv"],
        job("sales.csv", write="out.xlsx"),
        polars("sales.csv", output="out.xlsx", name="rustpy-xlsxwriter"),
        SameRows("out.xlsx"),
        rows=SHEET_SIZE,
        shortcut="convert sales.csv out.xlsx",
    ),
}
