"""Sales with dollar prices, missing ages, 3% repeated rows and a few extreme quantities."""

import numpy as np
import polars as pl


def dollars(cents: pl.Expr) -> pl.Expr:
    """Such as `$1,200.50`, for less than a million."""
    whole = cents // 100
    thousands = pl.format("{},{}", whole // 1000, (whole % 1000).cast(pl.String).str.zfill(3))
    grouped = pl.when(whole >= 1000).then(thousands).otherwise(whole.cast(pl.String))
    return pl.format("${}.{}", grouped, (cents % 100).cast(pl.String).str.zfill(2))


def make(rows: int, seed: int) -> pl.DataFrame:
    random = np.random.default_rng(seed)
    distinct = max(rows * 97 // 100, 1)
    drawn = {
        "order_id": np.arange(distinct) + 1_000_000,
        "day": random.integers(19_000, 19_700, distinct, dtype=np.int32),
        "store": random.integers(0, 300, distinct),
        "age": random.integers(10, 90, distinct),
        "quantity": random.integers(1, 10, distinct) * np.where(random.random(distinct) < 0.002, 100, 1),
        "cents": random.lognormal(8.5, 1.5, distinct).astype(np.int64) % 100_000_000,
    }
    sales = pl.DataFrame(drawn).select(
        "order_id",
        pl.col("day").cast(pl.Date),
        pl.format("Store {}", "store").alias("store"),
        pl.when(pl.col("age") >= 16).then("age").alias("age"),
        "quantity",
        dollars(pl.col("cents")).alias("unit_price"),
    )
    repeated = pl.concat([sales, sales.sample(rows - distinct, seed=seed)])
    return repeated.sample(fraction=1, shuffle=True, seed=seed)
