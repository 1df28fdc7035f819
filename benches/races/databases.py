"""Races on database servers, against connectorx, pymongoarrow and dlt.

    ONEFOLD_SERVERS_DURABLE=1 ONEFOLD_SERVERS="postgres mysql mongodb" \\
        scripts/with-servers python benches/race.py --onefold target/release/onefold databases
"""

import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any
from urllib.parse import urlsplit

import connectorx
import polars as pl
import psycopg2
import pymysql
from bson import Decimal128, Int64
from polars.testing import assert_frame_equal
from pymongo import MongoClient

from bench import Bench, Entrants, peer
from inputs import SEED, orders
from peers.with_databases import DLT_MERGES
from timing import Entrant, RaceError

DATABASE = "onefold_bench"
PEER = peer("databases")


@dataclass(frozen=True)
class ServerRace:
    """Starts from a table of orders, which `prepare` loads into its server."""

    prepare: Callable[[Bench, pl.DataFrame], Entrants]
    rows: int = 1_000_000

    def entrants(self, bench: Bench) -> Entrants:
        return self.prepare(bench, orders.make(bench.rows, SEED))


def reader(bench: Bench, table: pl.DataFrame, name: str, command: list[str]) -> Entrant:
    output = bench.folder / "out.parquet"
    return Entrant(
        name,
        command,
        reset=partial(output.unlink, missing_ok=True),
        check=lambda: assert_same(pl.read_parquet(output), table),
    )


def our_reader(bench: Bench, table: pl.DataFrame, url: str) -> Entrant:
    job = {"t": {"read": {"database": url, "table": "orders"}, "write": "out.parquet"}}
    return reader(bench, table, "onefold", bench.onefold(job))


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
    if not os.environ.get(variable):
        raise RaceError(f"{variable} is not set: run this under scripts/with-servers")
    if os.environ.get("ONEFOLD_SERVERS_DURABLE") != "1":
        print("The server is tuned for tests. Set ONEFOLD_SERVERS_DURABLE=1 for its defaults.", file=sys.stderr)
    return os.environ[variable]


def execute(url: str, *statements: str) -> None:
    """Runs them in PostgreSQL, outside a transaction."""
    with closing(psycopg2.connect(url)) as connection:
        connection.autocommit = True
        for statement in statements:
            connection.cursor().execute(statement)


def fill_postgres(bench: Bench, table: pl.DataFrame) -> str:
    address = server("POSTGRES")
    admin, url = (f"{address}/{name}?sslmode=disable" for name in ("postgres", DATABASE))
    execute(admin, f"DROP DATABASE IF EXISTS {DATABASE}", f"CREATE DATABASE {DATABASE}")
    execute(url, f"CREATE TABLE orders ({orders.SQL_COLUMNS.format(timestamp='timestamp')})")
    path = bench.folder / "orders.csv"
    table.write_csv(path, include_header=False)
    with closing(psycopg2.connect(url)) as connection, path.open("rb") as rows:
        connection.cursor().copy_expert("COPY orders FROM STDIN (FORMAT csv)", rows)
        connection.commit()
    execute(url, "VACUUM ANALYZE orders", "CHECKPOINT")
    return url


def fill_mysql(bench: Bench, table: pl.DataFrame) -> str:
    url = urlsplit(server("MYSQL"))
    path = bench.folder / "orders.tsv"
    table.cast({"paid": pl.Int8}).write_csv(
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


def fill_mongodb(table: pl.DataFrame) -> str:
    def document(row: dict[str, Any]) -> dict[str, Any]:
        amount = None if row["amount"] is None else Decimal128(row["amount"])
        return row | {"_id": Int64(row["_id"]), "amount": amount}

    url = f"{server('MONGODB')}/{DATABASE}"
    # BSON has no date without a time.
    documents = table.rename({"id": "_id"}).cast({"due": pl.Datetime})
    client: MongoClient[dict[str, Any]] = MongoClient(url)
    with client:
        client.drop_database(DATABASE)
        for part in documents.iter_slices(50_000):
            client[DATABASE].orders.insert_many(map(document, part.iter_rows(named=True)))
        client.admin.command("fsync")
    return url


def read_sql(fill: Callable[[Bench, pl.DataFrame], str], bench: Bench, table: pl.DataFrame) -> Entrants:
    url = fill(bench, table)
    return our_reader(bench, table, url), [reader(bench, table, "connectorx", [*PEER, "connectorx", url])]


def read_mongodb(bench: Bench, table: pl.DataFrame) -> Entrants:
    url = fill_mongodb(table)
    return our_reader(bench, table, url), [
        reader(bench, table, f"pymongoarrow, parallelism {parallelism}", [*PEER, "pymongoarrow", url, parallelism])
        for parallelism in ("off", "threads", "processes")
    ]


def upsert_postgres(bench: Bench, table: pl.DataFrame) -> Entrants:
    url = fill_postgres(bench, table)
    incoming = orders.revise(table, SEED)
    incoming.write_parquet(bench.folder / "in.parquet")
    table.head(100).write_parquet(bench.folder / "sample.parquet")
    expected = pl.concat([table.join(incoming, on="id", how="anti"), incoming]).sort("id")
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
    write = {"database": url, "table": "merged", "mode": "upsert", "key": "id"}
    job = bench.onefold({"t": {"read": "in.parquet", "write": write}})
    return writer("onefold", job, "merged"), peers


RACES = {
    "read-postgres": ServerRace(partial(read_sql, fill_postgres)),
    "read-mysql": ServerRace(partial(read_sql, fill_mysql)),
    "read-mongodb": ServerRace(read_mongodb),
    "upsert-postgres": ServerRace(upsert_postgres),
}
