"""The orders from each format to Parquet.

DuckDB sits out Arrow, workbooks and SQLite, for which it would download an extension.
"""

from bench import peer

from .files import SHEET_SIZE, FileRace, duckdb, job, polars


def source(path: str, columns: str = "*") -> FileRace:
    return FileRace([path], job(path), polars(path) | duckdb(f"SELECT {columns} FROM '{path}'"))


RACES = {
    "read-csv": source("orders.csv"),
    "read-csv-gzip": source("orders.csv.gz"),
    "read-parquet": source("orders.parquet"),
    "read-arrow": FileRace(["orders.arrow"], job("orders.arrow"), polars("orders.arrow")),
    "read-jsonl": source("orders.jsonl", "* REPLACE (placed::TIMESTAMP AS placed)"),
    "read-xlsx": FileRace(
        ["orders.xlsx"], job("orders.xlsx"), polars("orders.xlsx", name="Polars with fastexcel"), rows=SHEET_SIZE
    ),
    "read-sqlite": FileRace(
        ["orders.db"],
        job({"database": "sqlite://orders.db", "table": "orders"}),
        polars("orders.db", name="Polars with ADBC")
        | {"connectorx": peer("databases", "connectorx", "sqlite://orders.db")},
    ),
}
