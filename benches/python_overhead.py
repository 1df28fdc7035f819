"""Times the module against the bare command, which does the same work on Arrow files that already exist."""

import json
import logging
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import polars as pl

import onefold

ROUNDS = {1_000: 21, 1_000_000: 5}


def ledger(rows: int) -> pl.DataFrame:
    line = pl.int_range(rows)
    voucher = line // 2
    cents = (voucher * 7919 % 1_000_000 + 1) * (1 - line % 2 * 2)
    return pl.select(
        voucher=voucher,
        date=pl.date(2024, voucher % 12 + 1, voucher % 28 + 1),
        account=(line * 31 % 200 + 1000).cast(pl.String),
        description=pl.format("Invoice number {}", voucher),
        amount=cents.cast(pl.Decimal(38, 2)) / 100,
    )


def median_milliseconds(calls: list[Callable[[], object]], rounds: int) -> list[float]:
    """Round by round, so that a busy moment slows all calls alike."""
    timings: list[list[float]] = [[] for _ in calls]
    for _ in range(rounds):
        for call, seconds in zip(calls, timings, strict=True):
            start = time.perf_counter()
            call()
            seconds.append(time.perf_counter() - start)
    return [1000 * statistics.median(seconds) for seconds in timings]


def compare(folder: Path, rows: int) -> None:
    frame = ledger(rows)
    frame.write_ipc(folder / "in.arrow")
    in_pandas = onefold.read(frame, into=pd.DataFrame)
    cases: list[tuple[str, Callable[..., Any], list[str]]] = [
        ("read", onefold.read, []),
        ("account_balance", onefold.account_balance, ["account_balance"]),
    ]
    for name, function, steps in cases:
        job = folder / "job.json"
        job.write_text(json.dumps({"tables": {"data": {"read": "in.arrow", "steps": steps, "write": "out.arrow"}}}))
        bare = partial(subprocess.run, [onefold.find_binary(), "run", job], check=True, capture_output=True)
        times = median_milliseconds([bare, partial(function, frame), partial(function, in_pandas)], ROUNDS[rows])
        print(f"| `{name}` | {rows:,} |", " | ".join(f"{milliseconds:,.0f} ms" for milliseconds in times), "|")


if __name__ == "__main__":
    logging.getLogger("onefold").setLevel(logging.ERROR)
    print("| Call | Rows | Bare command | Polars | pandas |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        for size in ROUNDS:
            compare(Path(scratch), size)
