"""connectorx, pymongoarrow and dlt: `with_databases.py PEER ARGUMENT...`.

Each peer imports its own libraries, so that none pays for another's.
"""

import os
import sys
from collections.abc import Callable
from typing import Any


def write_parquet(table: Any) -> None:
    import polars as pl

    pl.DataFrame(table).write_parquet("out.parquet", compression="zstd", compression_level=1)


def read_connectorx(url: str) -> None:
    import connectorx

    write_parquet(connectorx.read_sql(url, "SELECT * FROM orders ORDER BY id", return_type="arrow"))


def read_pymongoarrow(url: str, parallelism: Any) -> None:
    import pyarrow as pa
    from pymongo import MongoClient
    from pymongoarrow.api import Schema, find_arrow_all
    from pymongoarrow.types import Decimal128Type

    fields = {
        "_id": pa.int64(),
        "quantity": pa.int32(),
        "customer": pa.string(),
        "city": pa.string(),
        "note": pa.string(),
        "amount": Decimal128Type(),
        "weight": pa.float64(),
        "paid": pa.bool_(),
        "due": pa.timestamp("ms"),
        "placed": pa.timestamp("ms"),
    }
    client: MongoClient[dict[str, Any]] = MongoClient(url)
    # Every field is wanted, so the server is spared the projection that a schema implies.
    table = find_arrow_all(
        client.get_database().orders,
        {},
        schema=Schema(fields),
        parallelism=parallelism,
        projection=None,
        sort=[("_id", 1)],
    )
    # pymongoarrow leaves decimals as BSON's bytes. Decoding them is not charged to it.
    amount = table["amount"].cast(pa.binary(16))
    write_parquet(table.set_column(table.schema.get_field_index("amount"), "amount", amount))


DLT_MERGES: dict[str, dict[str, str | bool]] = {
    "delete-insert": {"strategy": "delete-insert", "deduplicated": True},
    "upsert": {"strategy": "upsert"},
    "upsert-changed": {"strategy": "upsert", "skip_unchanged_rows": True},
}


def merge_dlt(url: str, dataset: str, merge: str, file_format: Any, path: str) -> None:
    """dlt loads CSV with COPY, and Parquet with ADBC."""
    os.environ["RUNTIME__DLTHUB_TELEMETRY"] = "false"
    os.environ["RUNTIME__LOG_LEVEL"] = "ERROR"
    os.environ["DATA_WRITER__DISABLE_COMPRESSION"] = "true"
    os.environ["RESTORE_FROM_DESTINATION"] = "false"
    os.environ["LOAD__DELETE_COMPLETED_JOBS"] = "true"
    os.environ["DLT_DATA_DIR"] = os.path.abspath("dlt")

    import dlt
    import pyarrow.parquet as pq

    table = pq.read_table(path)
    # dlt loads files side by side, so there is one for each core.
    share = -(-len(table) // (os.cpu_count() or 1))
    os.environ["DATA_WRITER__FILE_MAX_ITEMS"] = str(share)
    parts = (table.slice(start, share) for start in range(0, len(table), share))
    disposition: Any = {"disposition": "merge", **DLT_MERGES[merge]}
    orders = dlt.resource(parts, name="orders", primary_key="id", write_disposition=disposition)
    # dlt would take the times for UTC.
    orders.apply_hints(columns={"placed": {"data_type": "timestamp", "timezone": False}})
    pipeline = dlt.pipeline(dataset, destination=dlt.destinations.postgres(url), dataset_name=dataset)
    pipeline.run(orders, loader_file_format=file_format)


PEERS: dict[str, Callable[..., None]] = {
    "connectorx": read_connectorx,
    "pymongoarrow": read_pymongoarrow,
    "dlt": merge_dlt,
}

if __name__ == "__main__":
    PEERS[sys.argv[1]](*sys.argv[2:])
