"""The orders from Parquet to each format.

DuckDB sits out Arrow, workbooks and SQLite, for which it would download an extension.
"""

from dataclasses import replace

import polars as pl

from answers import SameRows

from .files import SHEET_SIZE, FileRace, duckdb, job, polars

SOURCE = "orders.parquet"


def respelled(table: pl.LazyFrame) -> pl.LazyFrame:
    """Each tool has its own way to spell a time, and Polars puts a decimal in quotes in JSON."""
    placed = pl.col("placed").cast(pl.String).str.replace("T", " ").str.to_datetime("%F %T%.f", time_unit="us")
    return table.with_columns(placed, pl.col("amount").cast(pl.Float64))


def whole_seconds(table: pl.LazyFrame) -> pl.LazyFrame:
    """rustpy-xlsxwriter keeps no more."""
    return table.with_columns(pl.col("placed").dt.truncate("1s"))


def sink(output: str, write: object = None, *, peer: str = "Polars", with_duckdb: bool = True) -> FileRace:
    peers = polars(SOURCE, output=output, name=peer) | (duckdb(f"FROM '{SOURCE}'", output) if with_duckdb else {})
    return FileRace([SOURCE], job(SOURCE, write=write or output), peers, SameRows(output, respelled))


RACES = {
    "write-csv": sink("out.csv"),
    "write-csv-gzip": sink("out.csv.gz"),
    # With Snappy, since `read-parquet` is the same work with Zstandard.
    "write-parquet": sink("out.snappy.parquet", {"path": "out.snappy.parquet", "compression": "snappy"}),
    "write-partitions": sink("out", {"path": "out", "format": "parquet", "partition_by": "city"}),
    "write-arrow": sink("out.arrow", with_duckdb=False),
    "write-jsonl": sink("out.jsonl"),
    "write-xlsx": replace(
        sink("out.xlsx", peer="rustpy-xlsxwriter", with_duckdb=False),
        check=SameRows("out.xlsx", whole_seconds),
        rows=SHEET_SIZE,
    ),
    "write-sqlite": sink(
        "out.db", {"database": "sqlite://out.db", "table": "orders"}, peer="Polars with ADBC", with_duckdb=False
    ),
}
