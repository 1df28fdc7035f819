"""Runs four jobs on a ledger far larger than their memory budget, checks their totals, and prints their peaks."""

import argparse
import json
import sys
import tempfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import polars as pl

import timing
from inputs import SEED, ledger, purchases
from race import program

PART_ROWS = 4_000_000

JOBS: dict[str, list[object]] = {
    "cleanse": [
        {"dedupe": {"key": ["voucher_id", "account_code"]}},
        {"clean_text": {"columns": "description", "case": "lower"}},
        {"outliers": {"columns": "credit_amount", "action": "flag"}},
        {"derive": {"amount": "debit_amount - credit_amount"}},
    ],
    "join": [{"join": {"table": "customers", "key": "customer_id"}}],
    "aggregate": [{"aggregate": {"by": "customer_id", "lines": "count(*)", "debit_amount": "sum(debit_amount)"}}],
    "balance": ["account_balance"],
}


def write_ledger(folder: Path, gigabytes: float) -> tuple[int, Decimal]:
    """Gives the number of lines and the sum of their debits. There is a customer for about every ten lines."""
    random, rows, debits = np.random.default_rng(SEED), 0, Decimal(0)
    customers = purchases.customers(int(gigabytes * 1e7), SEED)
    customers.write_parquet(folder / "customers.parquet")
    lines = ledger.make(PART_ROWS, SEED)
    with (folder / "ledger.csv").open("wb") as file:
        while file.tell() < gigabytes * 1e9:
            buyers = pl.Series(random.integers(customers.height, size=lines.height))
            part = lines.with_columns(pl.col("voucher_id") + f"-{rows // PART_ROWS}", customer_id=buyers)
            part.write_csv(file, include_header=rows == 0)
            rows, debits = rows + part.height, debits + Decimal(part["debit_amount"].sum())
    return rows, debits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--onefold", type=program, metavar="BINARY", required=True)
    parser.add_argument("--gigabytes", type=float, default=10, help="the size of the ledger, by default 10")
    parser.add_argument("--memory", default="1GiB", help="the budget, by default 1GiB")
    parser.add_argument("--job", choices=JOBS, action="append", help="by default, all")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="onefold-memory-") as name:
        folder = Path(name)
        rows, debits = write_ledger(folder, args.gigabytes)
        print(f"{rows:,} lines", file=sys.stderr)

        def check() -> None:
            found = pl.scan_parquet(folder / "out.parquet").select(pl.sum("debit_amount")).collect().item()
            assert found == debits, f"debits of {found} against {debits}"

        for job in args.job or JOBS:
            result = {"read": "ledger.csv", "steps": JOBS[job], "write": "out.parquet"}
            others = {"customers": {"read": "customers.parquet"}} if job == "join" else {}
            (folder / "job.yaml").write_text(json.dumps({"tables": {"result": result, **others}}))
            command = [str(args.onefold), "run", "job.yaml", "--memory", args.memory]
            timing.show(job, timing.measure(timing.Entrant(job, command, lambda: None, check), folder))


if __name__ == "__main__":
    main()
