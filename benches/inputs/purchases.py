"""Purchases in order of time, and the customers who made them: one for every ten purchases."""

from datetime import datetime

import numpy as np
import numpy.typing as npt
import polars as pl

from .draws import pick
from .orders import CITIES, MONEY, NAMES

CHANNELS = ["app", "catalogue", "kiosk", "market", "partner", "phone", "shop", "web"]


def customer_count(purchases: int) -> int:
    return max(purchases // 10, 1)


def customers(purchases: int, seed: int) -> pl.DataFrame:
    """Some share an email address."""
    random = np.random.default_rng(seed)
    rows = customer_count(purchases)
    return pl.select(
        customer_id=pl.Series(random.permutation(rows)),
        name=pick(random, NAMES, rows) + " " + pick(random, NAMES, rows),
        email=pl.format("user{}@example.com", pl.lit(pl.Series(random.integers(2 * rows, size=rows)))),
        city=pick(random, CITIES, rows),
    )


def made_by(buyers: npt.NDArray[np.int64], random: np.random.Generator) -> pl.DataFrame:
    rows = len(buyers)
    elapsed = pl.Series(random.integers(1, 20_000, rows).cumsum())
    return pl.select(
        id=pl.int_range(rows),
        customer_id=pl.Series(buyers),
        channel=pick(random, CHANNELS, rows),
        amount=pl.Series(random.lognormal(4, 1.5, rows)).round(2).cast(MONEY),
        placed=pl.lit(datetime(2022, 1, 1)) + pl.duration(milliseconds=pl.lit(elapsed), time_unit="us"),
    )


def even(rows: int, seed: int) -> pl.DataFrame:
    random = np.random.default_rng(seed)
    return made_by(random.integers(customer_count(rows), size=rows), random)


def skewed(rows: int, seed: int) -> pl.DataFrame:
    """One customer makes half of them, and the others' shares follow Zipf's law."""
    random = np.random.default_rng(seed)
    ranks = np.where(random.random(rows) < 0.5, 0, random.zipf(1.1, rows) % customer_count(rows))
    return made_by(random.permutation(customer_count(rows))[ranks], random)
