"""Races Onefold against connectorx, pymongoarrow and dlt, and checks every run's result.

    pip install -r benches/requirements.txt
    ONEFOLD_SERVERS_DURABLE=1 ONEFOLD_SERVERS="postgres mysql mongodb" \\
        scripts/with-servers python benches/databases.py --onefold target/release/onefold

A peer with several ways to do the work tries each once, and races its fastest.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import connectorx
import polars as pl
import psycopg2
import pymysql
from bson import Decimal128, Int64
from polars.testing import assert_frame_equal
from pymongo import MongoClient

import orders
from database_peers import DLT_MERGES
from timing import Entrant, race

DATABASE = "onefold_bench"
SEED = 1
PEER = [sys.executable, str(Path(__file__).resolve().with_name("database_peers.py"))]

Entrants = tuple[Entrant, list[Entrant]]


@dataclass(frozen=True)
class Bench:
    onefold: Path
    folder: Path
    table: pl.DataFrame

    def job(self, read: object, write: object) -> list[str]:
        """The command that runs a job of one table."""
        path = self.folder / "job.yaml"
        path.write_text(json.dumps({"tables": {"t": {"read": read, "write": write}}}))
        return [str(self.onefold), "run", str(path)]

    def reader(self, name: str, command: list[str]) -> Entrant:
        output = self.folder / "out.parquet"
        return Entrant(
            name,
            command,
            reset=partial(output.unlink, missing_ok=True),
            check=lambda: assert_same(pl.read_parquet(output), self.table),
        )

    def our_reader(self, url: str) -> Entrant:
        return self.reader("onefold", self.job({"database": url, "table": "orders"}, "out.parquet"))


def assert_same(found: pl.DataFrame, expected: pl.DataFrame) -> None:
    """Compares values and order. Each tool has its own choice of types."""
    found = found.rename({"_id": "id"}, strict=False)
    if found["amount"].dtype == pl.Binary:
        amounts = [raw and Decimal128.from_bid(raw).to_decimal() for raw in found["amount"]]
        found = found.with_columns(amount=pl.Series(amounts, dtype=orders.MONEY))
    found = found.select(pl.col(name).cast(dtype) for name, dtype in expected.schema.items())
    assert_frame_equal(found, expected, check_exact=True)


def server(name: str) -> str:
    variable = f"ONEFOLD_TEST_{name}"
    return os.environ.get(variable) or sys.exit(f"{variable} is not set: run this under scripts/with-servers")


def execute(url: str, *statements: str) -> None:
    """Runs them in PostgreSQL, outside a transaction."""
    with closing(psycopg2.connect(url)) as connection:
        connection.autocommit = True
        for statement in statements:
            connection.cursor().execute(statement)


def fill_postgres(bench: Bench) -> str:
    admin, url = (f"{server('POSTGRES')}/{name}?sslmode=disable" for name in ("postgres", DATABASE))
    execute(admin, f"DROP DATABASE IF EXISTS {DATABASE}", f"CREATE DATABASE {DATABASE}")
    execute(url, f"CREATE TABLE orders ({orders.SQL_COLUMNS.format(timestamp='timestamp')})")
    path = bench.folder / "orders.csv"
    bench.table.write_csv(path, include_header=False)
    with closing(psycopg2.connect(url)) as connection, path.open("rb") as rows:
        connection.cursor().copy_expert("COPY orders FROM STDIN (FORMAT csv)", rows)
        connection.commit()
    execute(url, "VACUUM ANALYZE orders", "CHECKPOINT")
    return url


def fill_mysql(bench: Bench) -> str:
    url = urlsplit(server("MYSQL"))
    path = bench.folder / "orders.tsv"
    bench.table.cast({"paid": pl.Int8}).write_csv(
        path, include_header=False, separator="\t", null_value=r"\N", quote_style="never"
    )
    with pymysql.connect(
        host=url.hostname, port=url.port or 3306, user=url.username, local_infile=True, autocommit=True
    ) as connection:
        cursor = connection.cursor()
        cursor.execute(f"DROP DATABASE IF EXISTS {DATABASE}")
        cursor.execute(f"CREATE DATABASE {DATABASE}")
        cursor.execute(f"USE {DATABASE}")
        cursor.execute(f"CREATE TABLE orders ({orders.SQL_COLUMNS.format(timestamp='datetime(6)')})")
        cursor.execute("LOAD DATA LOCAL INFILE %s INTO TABLE orders CHARACTER SET utf8mb4", [str(path)])
    # Onefold would choose TLS, and connectorx would not.
    return f"{url.geturl()}/{DATABASE}?ssl-mode=DISABLED"


def fill_mongodb(bench: Bench) -> str:
    def document(row: dict[str, Any]) -> dict[str, Any]:
        amount = None if row["amount"] is None else Decimal128(row["amount"])
        return row | {"_id": Int64(row["_id"]), "amount": amount}

    url = f"{server('MONGODB')}/{DATABASE}"
    # BSON has no date without a time.
    table = bench.table.rename({"id": "_id"}).cast({"due": pl.Datetime})
    client: MongoClient[dict[str, Any]] = MongoClient(url)
    with client:
        client.drop_database(DATABASE)
        for part in table.iter_slices(50_000):
            client[DATABASE].orders.insert_many(map(document, part.iter_rows(named=True)))
        client.admin.command("fsync")
    return url


def read_sql(fill: Callable[[Bench], str], bench: Bench) -> Entrants:
    url = fill(bench)
    return bench.our_reader(url), [bench.reader("connectorx", [*PEER, "connectorx", url])]


def read_mongodb(bench: Bench) -> Entrants:
    url = fill_mongodb(bench)
    return bench.our_reader(url), [
        bench.reader(f"pymongoarrow, parallelism {parallelism}", [*PEER, "pymongoarrow", url, parallelism])
        for parallelism in ("off", "threads", "processes")
    ]


def upsert_postgres(bench: Bench) -> Entrants:
    url = fill_postgres(bench)
    incoming = orders.revise(bench.table, SEED)
    incoming.write_parquet(bench.folder / "in.parquet")
    bench.table.head(100).write_parquet(bench.folder / "sample.parquet")
    expected = pl.concat([bench.table.join(incoming, on="id", how="anti"), incoming]).sort("id")
    columns = ", ".join(expected.columns)

    def writer(name: str, command: list[str], target: str, *scratch: str) -> Entrant:
        truncate = f"TRUNCATE {', '.join([target, *scratch])}"

        def reset() -> None:
            refill = f"INSERT INTO {target} ({columns}) SELECT {columns} FROM orders"
            execute(url, truncate, refill, f"VACUUM ANALYZE {target}", "CHECKPOINT")

        def check() -> None:
            found = connectorx.read_sql(url, f"SELECT {columns} FROM {target}", return_type="arrow")
            # Else autovacuum would work through these rows during the next entrant's run.
            execute(url, truncate)
            assert_same(pl.DataFrame(found).sort("id"), expected)

        return Entrant(name, command, reset, check)

    peers = []
    for merge, file_format in product(DLT_MERGES, ("csv", "parquet")):
        dataset = f"{merge}_{file_format}".replace("-", "_")
        command = [*PEER, "dlt", url, dataset, merge, file_format]
        # dlt makes its own tables, which have no index, and that first load is not timed.
        subprocess.run([*command, "sample.parquet"], cwd=bench.folder, check=True)
        tables = f"{dataset}.orders", f"{dataset}_staging.orders"
        peers.append(writer(f"dlt, {merge}, {file_format}", [*command, "in.parquet"], *tables))

    execute(url, "CREATE TABLE merged (LIKE orders INCLUDING ALL)")
    job = bench.job("in.parquet", {"database": url, "table": "merged", "mode": "upsert", "key": "id"})
    return writer("onefold", job, "merged"), peers


RACES: dict[str, Callable[[Bench], Entrants]] = {
    "read-postgres": partial(read_sql, fill_postgres),
    "read-mysql": partial(read_sql, fill_mysql),
    "read-mongodb": read_mongodb,
    "upsert-postgres": upsert_postgres,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("races", nargs="*", metavar="RACE", help=f"any of {', '.join(RACES)}; all by default")
    parser.add_argument("--onefold", type=Path, required=True, metavar="BINARY")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    if unknown := [name for name in args.races if name not in RACES]:
        parser.error(f"no such race: {', '.join(unknown)}")
    if min(args.rows, args.runs) < 1:
        parser.error("--rows and --runs must be at least 1")
    if not args.onefold.is_file():
        parser.error(f"no such file: {args.onefold}")
    if os.environ.get("ONEFOLD_SERVERS_DURABLE") != "1":
        print("The servers are tuned for tests. Set ONEFOLD_SERVERS_DURABLE=1 for their defaults.", file=sys.stderr)

    table = orders.make(args.rows, SEED)
    for name in args.races or RACES:
        print(f"{name}, {args.rows:,} rows", flush=True)
        with tempfile.TemporaryDirectory(prefix="onefold-bench-") as folder:
            bench = Bench(args.onefold.resolve(), Path(folder), table)
            ratio = race(*RACES[name](bench), bench.folder, args.runs)
        print(f"  {'peer / onefold':48} {ratio:8.2f}", flush=True)


if __name__ == "__main__":
    main()
