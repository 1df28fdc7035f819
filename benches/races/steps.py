"""Each step but `llm`, and a query, from Parquet to Parquet."""

import polars as pl
import polars.selectors as cs

from answers import SameRows

from .files import FileRace, duckdb, job, match, polars, reads, single_spaced, step

ORDERS, PURCHASES, RAW, LEDGER = "orders.parquet", "purchases.parquet", "raw.parquet", "ledger.parquet"

QUERY = """
    SELECT c.city, p.channel, count(*) AS purchases, sum(p.amount) AS revenue
    FROM {purchases} p JOIN {customers} c ON c.customer_id = p.customer_id
    WHERE p.amount > 10 GROUP BY c.city, p.channel ORDER BY revenue DESC, city, channel LIMIT 100
"""

REMAP = {
    **job(PURCHASES, {"remap": {"column": "customer_id", "to": "people", "source": "customers"}}, others=["customers"]),
    "people": {"consolidate": {"sources": "customers", "id": "customer_id", "match": {"exact": "email"}}},
}
REMAP_QUERY = f"""
    SELECT p.* REPLACE (c.entity AS customer_id) FROM '{PURCHASES}' p
    JOIN (SELECT customer_id, min(customer_id) OVER (PARTITION BY email) AS entity FROM 'customers.parquet') c
    USING (customer_id)
"""

BALANCE_QUERY = """
    SELECT *, closing_balance - balance AS opening_balance FROM (
        SELECT *, debit_amount - credit_amount AS balance,
            sum(balance) OVER (PARTITION BY company, account_code ORDER BY year, month) AS closing_balance
        FROM (
            SELECT company, year(date) AS year, month(date) AS month, account_code, account_name,
                sum(debit_amount) AS debit_amount, sum(credit_amount) AS credit_amount
            FROM t GROUP BY ALL
        )
    ) ORDER BY company, account_code, year, month
"""
SUMMARY_QUERY = """
    SELECT company, year(date) AS year, month(date) AS month, type, count(DISTINCT voucher_id) AS vouchers,
        count(*) AS lines, sum(debit_amount) AS debit_amount, sum(credit_amount) AS credit_amount
    FROM t GROUP BY ALL ORDER BY ALL
"""
JOURNAL_QUERY = """FROM (
    WITH lines AS NOT MATERIALIZED (SELECT *, debit_amount - credit_amount AS amount FROM t)
    SELECT 'unbalanced' AS test, * FROM lines
        SEMI JOIN (SELECT voucher_id FROM lines GROUP BY ALL HAVING sum(amount) <> 0) USING (voucher_id)
    UNION ALL SELECT 'duplicate', * FROM lines
        SEMI JOIN (SELECT company, account_code, date, amount FROM lines GROUP BY ALL HAVING count(*) > 1)
        USING (company, account_code, date, amount)
    UNION ALL SELECT 'round', * FROM lines WHERE amount % 1000 = 0
    UNION ALL SELECT 'weekend', * FROM lines WHERE isodow(date) > 5
)"""
FINDING_COLUMNS = ["test", "company", "date", "account_code", "description", "debit_amount", "credit_amount"]


def join(source: str) -> FileRace:
    query = "FROM t LEFT JOIN 'customers.parquet' USING (customer_id)"
    return step({"join": {"table": "customers", "key": "customer_id"}}, source, "join", query, others=["customers"])


def aggregate(source: str) -> FileRace:
    columns = {"purchases": "count(*)", "total": "sum(amount)", "latest": "max(placed)"}
    query = f"SELECT customer_id, {', '.join(f'{sql} AS {name}' for name, sql in columns.items())} FROM t GROUP BY ALL"
    return step({"aggregate": {"by": "customer_id", **columns}}, source, "aggregate", query)


def dedupe(source: str) -> FileRace:
    query = "FROM t WHERE id IN (SELECT min(id) FROM t GROUP BY customer_id)"
    return step({"dedupe": "customer_id"}, source, "dedupe", query)


RACES = {
    "select": step({"select": ["amount", "id", "customer"]}, ORDERS, "select", "SELECT amount, id, customer FROM t"),
    "drop": step({"drop": "note"}, ORDERS, "drop", "SELECT * EXCLUDE (note) FROM t"),
    "rename": step({"rename": {"note": "remark"}}, ORDERS, "rename", "SELECT * RENAME (note AS remark) FROM t"),
    "filter": step(
        {"filter": "amount > 50 AND note LIKE '%door%'"},
        ORDERS,
        "filter",
        "FROM t WHERE amount > 50 AND note LIKE '%door%'",
    ),
    "derive": step(
        {"derive": {"total": "amount * quantity", "label": "upper(customer)", "year": "year(placed)"}},
        ORDERS,
        "derive",
        "SELECT *, amount * quantity AS total, upper(customer) AS label, year(placed) AS year FROM t",
    ),
    "window": step(
        {"derive": {"running": "sum(amount) OVER (PARTITION BY customer_id ORDER BY placed)"}},
        PURCHASES,
        "window",
        "SELECT *, sum(amount) OVER (PARTITION BY customer_id ORDER BY placed) AS running FROM t",
    ),
    "sort": step(
        {"sort": ["city", "amount desc"]},
        ORDERS,
        "sort",
        "FROM t ORDER BY city, amount DESC, id",
        check=SameRows(view=lambda table: table.with_row_index("place")),
    ),
    "aggregate": aggregate(PURCHASES),
    "pivot": step(
        {"pivot": {"on": "channel", "by": "customer_id", "total": "sum(amount)"}},
        PURCHASES,
        "pivot",
        "PIVOT t ON channel USING sum(amount) GROUP BY customer_id",
        # To Polars, the sum of no rows is 0.
        check=SameRows(view=lambda table: table.with_columns(cs.decimal().fill_null(0))),
    ),
    "resample": step(
        {
            "resample": {"on": "placed", "every": "1h", "by": "channel", "gaps": False}
            | {"open": "first(amount)", "high": "max(amount)", "close": "last(amount)", "total": "sum(amount)"}
        },
        PURCHASES,
        "resample",
        """SELECT channel, date_trunc('hour', placed) AS placed, arg_min(amount, t.placed) AS open,
            max(amount) AS high, arg_max(amount, t.placed) AS close, sum(amount) AS total FROM t GROUP BY 1, 2""",
    ),
    "join": join(PURCHASES),
    "dedupe": dedupe(PURCHASES),
    "fuzzy_join": match("names", "indel", 0.8, keep="best"),
    # With the consolidation that it needs, of a tenth as many customers.
    "remap": FileRace(
        [PURCHASES, "customers.parquet"],
        REMAP,
        polars(PURCHASES, "remap") | duckdb(REMAP_QUERY),
        # Each tool has its own ids for the entities.
        SameRows(view=lambda table: table.with_columns(customer_id=pl.col("id").min().over("customer_id"))),
    ),
    "cast": step(
        {"cast": {"quantity": "integer", "amount": "decimal", "due": "date"}},
        RAW,
        "cast",
        "SELECT * REPLACE (quantity::BIGINT AS quantity, amount::DECIMAL(18, 2) AS amount, due::DATE AS due) FROM t",
    ),
    "clean_text": step(
        {"clean_text": {"columns": "customer", "case": "lower"}},
        RAW,
        "clean_text",
        f"SELECT * REPLACE (lower({single_spaced('customer')}) AS customer) FROM t",
    ),
    "parse_money": step(
        {"parse_money": "price"},
        RAW,
        "parse_money",
        "SELECT * REPLACE (replace(price[2:], ',', '')::DECIMAL(18, 2) AS price) FROM t",
    ),
    "parse_time": step(
        {"parse_time": {"columns": "placed", "dates": "dmy"}},
        RAW,
        "parse_time",
        "SELECT * REPLACE (strptime(placed, '%d/%m/%Y %H:%M:%S') AS placed) FROM t",
    ),
    # Every row passes. A peer would write none if one did not.
    "check": step(
        {
            "check": {"required": "id", "unique": "id", "that": "amount >= 0"}
            | {"range": {"quantity": {"min": 1, "max": 999}}, "pattern": {"customer": r"\S+ \S+"}}
        },
        ORDERS,
        "check",
        r"""FROM t WHERE (SELECT count(DISTINCT id) = count(*) AND bool_and(amount >= 0)
            AND bool_and(quantity BETWEEN 1 AND 999) AND bool_and(regexp_full_match(customer, '\S+ \S+')) FROM t)""",
    ),
    "fill_nulls": step(
        {"fill_nulls": {"columns": "weight", "with": "median", "by": "city"}},
        ORDERS,
        "fill_nulls",
        """SELECT t.* REPLACE (coalesce(weight, middle) AS weight) FROM t
            JOIN (SELECT city, median(weight) AS middle FROM t GROUP BY city) m
            ON t.city IS NOT DISTINCT FROM m.city""",
    ),
    "outliers": step(
        {"outliers": {"columns": "weight", "by": "city", "action": "drop"}},
        ORDERS,
        "outliers",
        """SELECT t.* FROM t JOIN (SELECT city, quantile_cont(weight, [0.25, 0.75]) AS q FROM t GROUP BY city) f
            ON t.city IS NOT DISTINCT FROM f.city
            WHERE weight IS NULL OR weight BETWEEN q[1] - 1.5 * (q[2] - q[1]) AND q[2] + 1.5 * (q[2] - q[1])""",
    ),
    "account_balance": step("account_balance", LEDGER, "account_balance", BALANCE_QUERY),
    "voucher_summary": step("voucher_summary", LEDGER, "voucher_summary", SUMMARY_QUERY),
    # The peers do not word each finding, or say which row it came from.
    "journal_tests": step(
        {"journal_tests": {"tests": ["unbalanced", "duplicate", "round", "weekend"]}},
        LEDGER,
        "journal_tests",
        JOURNAL_QUERY,
        check=SameRows(view=lambda table: table.select(FINDING_COLUMNS)),
    ),
    "sql": FileRace(
        [PURCHASES, "customers.parquet"],
        {
            **reads("purchases", "customers"),
            "result": {"sql": QUERY.format(purchases="purchases", customers="customers"), "write": "out.parquet"},
        },
        polars(PURCHASES, "sql") | duckdb(QUERY.format(purchases=f"'{PURCHASES}'", customers="'customers.parquet'")),
    ),
}
