"""A made-up table of orders, the same for the same seed."""

from datetime import datetime
from itertools import product

import numpy as np
import polars as pl

from .draws import blank, pick

MONEY = pl.Decimal(12, 2)

SQL_COLUMNS = """
    id bigint PRIMARY KEY, quantity int, customer varchar(80), city varchar(40), note text,
    amount decimal(12, 2), weight double precision, paid boolean, due date, placed {timestamp}
"""

NULL_SHARES = {"quantity": 0.01, "city": 0.05, "note": 0.3, "amount": 0.02, "weight": 0.1, "paid": 0.02, "due": 0.05}
SYLLABLES = ["an", "bel", "cor", "da", "el", "fen", "gar", "hal", "is", "jo", "ka", "lin", "mar", "no", "ré", "son"]
NAMES = ["".join(parts).capitalize() for parts in product(SYLLABLES, repeat=3)]
CITIES = NAMES[::13]
REMARKS = [
    "Leave at the door",
    "Call before delivery, twice if need be",
    'Marked "fragile"',
    "Gift wrap; no invoice in the box",
    "Back entrance, 2nd floor",
    "Don't ring after 20:00",
    "请在工作日送货",
]


def make(rows: int, seed: int) -> pl.DataFrame:
    """Orders with the ids 1 to `rows`."""
    random = np.random.default_rng(seed)

    # Whole milliseconds, since MongoDB keeps no more.
    elapsed = pl.Series(np.sort(random.integers(3 * 365 * 86_400_000, size=rows)))
    placed = pl.lit(datetime(2022, 1, 1)) + pl.duration(milliseconds=pl.lit(elapsed), time_unit="us")
    orders = pl.select(
        id=pl.int_range(1, rows + 1),
        quantity=pl.Series(random.geometric(0.2, rows), dtype=pl.Int32),
        customer=pick(random, NAMES, rows) + " " + pick(random, NAMES, rows),
        city=pick(random, CITIES, rows),
        note=pick(random, REMARKS, rows) + ", ref. " + pl.Series(random.integers(10**8, size=rows)).cast(pl.String),
        amount=pl.Series(random.lognormal(4, 1.5, rows)).round(2).cast(MONEY),
        weight=pl.Series(random.gamma(2, 1.5, rows)),
        paid=pl.Series(random.random(rows) < 0.8),
        due=(placed + pl.duration(days=pl.lit(pl.Series(random.integers(7, 90, rows))))).dt.date(),
        placed=placed,
    )
    return orders.with_columns(blank(random, orders[name], share) for name, share in NULL_SHARES.items())


def revise(orders: pl.DataFrame, seed: int) -> pl.DataFrame:
    """As many rows, in order of id: a third as they were, a third changed and a third new."""
    third = orders.height // 3
    shuffled = orders.sample(fraction=1, shuffle=True, seed=seed)
    changed = shuffled.slice(third, third).with_columns(
        quantity=pl.col("quantity").fill_null(0) + 1,
        amount=(pl.col("amount") + 5).cast(MONEY),
        paid=True,
    )
    new = make(orders.height - 2 * third, seed + 1).with_columns(pl.col("id") + orders.height)
    return pl.concat([shuffled.head(third), changed, new]).sort("id")
