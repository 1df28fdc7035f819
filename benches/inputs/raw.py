"""The orders as text that has yet to be typed and tidied."""

import numpy as np
import polars as pl

from . import orders
from .draws import pick
from .sales import dollars


def make(rows: int, seed: int) -> pl.DataFrame:
    random = np.random.default_rng(seed + 1)
    before, after = (pl.lit(pick(random, ["", "", "", " ", "  "], rows)) for _ in range(2))
    between = pl.lit(pick(random, [" ", " ", " ", "  ", "\t"], rows))
    words = pl.col("customer").str.split(" ").list
    return orders.make(rows, seed).select(
        "id",
        pl.col("quantity", "amount", "due").cast(pl.String),
        pl.col("placed").dt.strftime("%d/%m/%Y %H:%M:%S"),
        customer=pl.concat_str(before, words.first(), between, words.last(), after),
        price=dollars((pl.col("amount") * 100).cast(pl.Int64) % 100_000_000),
    )
