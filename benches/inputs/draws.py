"""Random columns."""

from collections.abc import Sequence

import numpy as np
import polars as pl


def pick(random: np.random.Generator, words: Sequence[str], rows: int) -> pl.Series:
    return pl.Series(words).gather(random.integers(len(words), size=rows))


def pick_by_rank(random: np.random.Generator, words: Sequence[str], rows: int) -> pl.Series:
    """The first words are the commonest, as in a language."""
    weights = 1 / np.arange(5, len(words) + 5)
    return pl.Series(words).gather(random.choice(len(words), size=rows, p=weights / weights.sum()))


def blank(random: np.random.Generator, column: pl.Series, share: float) -> pl.Series:
    kept = pl.lit(pl.Series(random.random(len(column)) >= share))
    return pl.select(pl.when(kept).then(pl.lit(column))).to_series()
