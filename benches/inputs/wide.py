"""A table of 500 columns of five kinds, with gaps, in which a row in twenty is repeated."""

import numpy as np
import polars as pl

from .draws import blank, pick
from .orders import CITIES, MONEY


def make(rows: int, seed: int) -> pl.DataFrame:
    random = np.random.default_rng(seed)
    distinct = rows - rows // 20
    columns: dict[str, pl.Series] = {}
    for number in range(100):
        columns |= {
            f"count_{number}": pl.Series(random.integers(10 ** (1 + number % 6), size=distinct)),
            f"amount_{number}": pl.Series(random.lognormal(4, 1.5, distinct)).round(2).cast(MONEY),
            f"place_{number}": pick(random, CITIES, distinct),
            f"day_{number}": pl.Series(random.integers(19_000, 20_000, distinct, dtype=np.int32)).cast(pl.Date),
            f"flag_{number}": pl.Series(random.random(distinct) < 0.5),
        }
    table = pl.DataFrame({name: blank(random, column, 0.05) for name, column in columns.items()})
    return table[random.permutation(rows) % distinct]
