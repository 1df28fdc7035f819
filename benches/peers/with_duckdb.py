"""Writes a query's result: `with_duckdb.py QUERY OUTPUT`."""

import sys

import duckdb

# The codecs and levels are Onefold's, but for gzip, whose level DuckDB fixes.
ZSTD = "FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1"
OPTIONS = {
    "out.parquet": ZSTD,
    "out.snappy.parquet": "FORMAT parquet, COMPRESSION snappy",
    "out": f"{ZSTD}, PARTITION_BY city",
    "out.csv": "FORMAT csv",
    "out.csv.gz": "FORMAT csv, COMPRESSION gzip",
    "out.jsonl": "FORMAT json",
}

if __name__ == "__main__":
    query, output = sys.argv[1:]
    duckdb.execute("SET preserve_insertion_order = false")
    duckdb.execute(f"COPY ({query}) TO '{output}' ({OPTIONS[output]})")
