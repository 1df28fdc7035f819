"""Reads a file, works on it and writes it: `with_polars.py SOURCE WORK OUTPUT`.

Other libraries are imported where they are used, so that no race pays for another's.
"""

import sys

import polars as pl
from polars_work import WORK

LEDGER_COLUMNS = ["company", "date", "account_code", "account_name", "debit_amount", "credit_amount"]
TIMES = [pl.col("due").str.to_date("%F"), pl.col("placed").str.to_datetime("%F %T%.f")]
# Neither a cell nor ADBC takes a decimal.
FLOATS = pl.col(pl.Decimal).cast(pl.Float64)


def read_workbooks(pattern: str) -> pl.DataFrame:
    """Each sheet of each workbook, side by side."""
    from concurrent.futures import ThreadPoolExecutor
    from glob import glob

    import fastexcel

    def read_sheet(path: str, sheet: str | None = None) -> pl.DataFrame:
        return pl.read_excel(path, sheet_name=sheet, columns=LEDGER_COLUMNS if "vouchers" in path else None)

    paths = sorted(glob(pattern))
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        if len(paths) > 1:
            return pl.concat(pool.map(read_sheet, paths), how="vertical_relaxed")
        book = fastexcel.read_excel(pattern)
        if len(book.sheet_names) == 1:
            return pl.DataFrame(book.load_sheet(0, eager=True))
        return pl.concat(pool.map(lambda sheet: read_sheet(pattern, sheet), book.sheet_names), how="vertical_relaxed")


def read(source: str) -> pl.LazyFrame:
    match source.rpartition(".")[2]:
        case "csv" | "gz":
            # One of many short files may have no date to infer from.
            types = {"due": pl.Date} if "*" in source else None
            return pl.scan_csv(source, try_parse_dates=True, schema_overrides=types)
        case "jsonl":
            return pl.scan_ndjson(source).with_columns(TIMES)
        case "arrow":
            return pl.scan_ipc(source)
        case "xlsx":
            return read_workbooks(source).lazy()
        case "db":
            table = pl.read_database_uri("SELECT * FROM orders", f"sqlite:///{source}", engine="adbc")
            return table.lazy().with_columns(*TIMES, pl.col("paid").cast(pl.Boolean))
        case _:
            return pl.scan_parquet(source)


def write(table: pl.LazyFrame, output: str) -> None:
    """The codecs and levels are Onefold's."""
    match output:
        case "out.csv":
            table.sink_csv(output)
        case "out.csv.gz":
            table.sink_csv(output, compression="gzip", compression_level=4)
        case "out.jsonl":
            table.sink_ndjson(output)
        case "out.arrow":
            table.sink_ipc(output)
        case "out.xlsx":
            from rustpy_xlsxwriter import FastExcel

            FastExcel(output).sheet("Sheet1", table.with_columns(FLOATS).collect()).save()
        case "out.db":
            table.with_columns(FLOATS).collect().write_database("orders", f"sqlite:///{output}", engine="adbc")
        case "out.snappy.parquet":
            table.sink_parquet(output, compression="snappy")
        case "out":
            table.sink_parquet(pl.PartitionBy(output, key="city", include_key=False), compression_level=1, mkdir=True)
        case _:
            table.sink_parquet(output, compression_level=1)


if __name__ == "__main__":
    source, work, output = sys.argv[1:]
    write(WORK[work](read(source)), output)
