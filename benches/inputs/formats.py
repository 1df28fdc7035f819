"""Writes a table in each format, with tools other than Onefold."""

import sqlite3
from contextlib import closing
from pathlib import Path

import polars as pl
from rustpy_xlsxwriter import FastExcel

from .orders import SQL_COLUMNS

PARTS = 1000
FLOATS = pl.col(pl.Decimal).cast(pl.Float64)
TIMES_AS_TEXT = pl.col(pl.Date, pl.Datetime).cast(pl.String)


def split(table: pl.DataFrame, parts: int) -> list[pl.DataFrame]:
    return list(table.iter_slices(-(-table.height // parts)))


def write_workbook(sheets: dict[str, pl.DataFrame], path: Path) -> None:
    book = FastExcel(path)
    for name, table in sheets.items():
        # With shared strings, as Excel writes them.
        book.sheet(name, table.with_columns(FLOATS), dedupe_strings=True)
    book.save()


def write_sqlite(orders: pl.DataFrame, path: Path) -> None:
    # Only `integer` makes the key the table's own order.
    columns = SQL_COLUMNS.format(timestamp="datetime").replace("bigint", "integer")
    rows = orders.with_columns(FLOATS, TIMES_AS_TEXT).iter_rows()
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(f"CREATE TABLE orders ({columns})")
        connection.executemany(f"INSERT INTO orders VALUES ({', '.join('?' * orders.width)})", rows)


def write_parts(table: pl.DataFrame, folder: Path) -> None:
    for number, part in enumerate(split(table, PARTS)):
        part.write_csv(folder / f"part_{number:03}.csv")


def write(table: pl.DataFrame, path: Path) -> None:
    match path.suffix:
        case ".csv":
            table.write_csv(path)
        case ".gz":
            table.write_csv(path, compression="gzip")
        case ".jsonl":
            table.with_columns(FLOATS).write_ndjson(path)
        case ".arrow":
            table.write_ipc(path)
        case ".xlsx":
            sheets = split(table, 4 if path.stem == "quarters" else 1)
            write_workbook({f"Q{number}": sheet for number, sheet in enumerate(sheets, 1)}, path)
        case ".db":
            write_sqlite(table, path)
        case _:
            table.write_parquet(path)
