"""Matches left.csv to right.csv: `with_rapidfuzz.py METRIC THRESHOLD all|best nfc|none`."""

import sys

import numpy as np
import polars as pl
from rapidfuzz import distance, process

METRICS = {"indel": distance.Indel, "levenshtein": distance.Levenshtein, "jaro_winkler": distance.JaroWinkler}


def match(metric: str, threshold: str, keep: str, form: str) -> None:
    def names(path: str) -> list[str]:
        column = pl.read_csv(path)["name"]
        return (column.str.normalize("NFC") if form == "nfc" else column).to_list()

    left = names("left.csv")
    matcher = process.Matcher(names("right.csv"), scorer=METRICS[metric].normalized_similarity)
    search = matcher.best if keep == "best" else matcher.within
    # The margin keeps pairs that sit exactly on the threshold.
    starts, indices, scores = search(left, score_cutoff=float(threshold) - 1e-6, workers=-1)
    left_ids = np.repeat(np.arange(len(left)), np.diff(starts))
    pairs = pl.DataFrame({"left_id": left_ids, "right_id": indices, "score": scores})
    if keep == "best":
        pairs = pairs.group_by("left_id").min()
    pairs.write_parquet("out.parquet")


if __name__ == "__main__":
    match(*sys.argv[1:])
