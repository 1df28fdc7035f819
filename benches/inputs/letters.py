"""Letters of about 2 kB, a few of them far longer, with commas, quotes and line breaks."""

import numpy as np
import polars as pl

from .draws import pick, pick_by_rank
from .orders import NAMES

SENTENCES, WORDS_IN_A_SENTENCE = 50_000, 12
BREAKS = [" "] * 12 + [", ", ' "sic" ', "  "]


def make(rows: int, seed: int) -> pl.DataFrame:
    random = np.random.default_rng(seed)
    words = [
        pick_by_rank(random, NAMES, SENTENCES) + pick(random, BREAKS, SENTENCES) for _ in range(WORDS_IN_A_SENTENCE)
    ]
    ends = pick(random, ["etc. ", "etc. ", "etc.\n", "etc.\n\n"], SENTENCES)
    sentences = pl.select(pl.concat_str(*map(pl.lit, [*words, ends])).str.to_lowercase()).to_series()
    ids = np.arange(rows).repeat(np.ceil(random.lognormal(2.3, 1, rows)).astype(np.int64))
    lines = pl.DataFrame({"id": ids, "body": sentences.gather(random.integers(SENTENCES, size=len(ids)))})
    return lines.group_by("id", maintain_order=True).agg(pl.col("body").str.join("").str.strip_chars())
