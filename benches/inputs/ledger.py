"""A year of balanced two-line vouchers, for four companies and 200 accounts."""

from pathlib import Path

import numpy as np
import polars as pl

from .draws import pick
from .formats import FLOATS
from .orders import MONEY, NAMES

ACCOUNTS = 200


def make(rows: int, seed: int) -> pl.DataFrame:
    random = np.random.default_rng(seed)
    count = max(rows // 2, 1)
    codes = [f"{code:05}" for code in random.choice(np.arange(100, 9999), ACCOUNTS, replace=False)]
    accounts = pl.DataFrame({"account_code": codes, "account_name": pick(random, NAMES, ACCOUNTS) + " 科目"})
    month = pl.int_range(count) * 12 // count + 1
    vouchers = pl.select(
        company=pick(random, ["North", "South", "East", "West"], count),
        date=pl.date(2024, month, pl.lit(pl.Series(random.integers(1, 29, count)))),
        voucher_id=pl.format("V{}", (month * 10**7 + pl.int_range(count)).cast(pl.String).str.zfill(9)),
        type=pick(random, ["receipt", "payment", "transfer"], count),
        description=pick(random, [f"Invoice {number}" for number in range(5000)], count),
    )
    debited = random.integers(ACCOUNTS, size=count)
    credited = (debited + random.integers(1, ACCOUNTS, count)) % ACCOUNTS
    amounts, zeros = random.integers(1, 10_000_001, count) / 100, np.zeros(count)
    # Each pair of columns becomes a voucher's two lines.
    lines = vouchers[np.arange(count).repeat(2)].hstack(accounts[np.column_stack([debited, credited]).ravel()])
    return lines.with_columns(
        debit_amount=pl.Series(np.column_stack([amounts, zeros]).ravel()).cast(MONEY),
        credit_amount=pl.Series(np.column_stack([zeros, amounts]).ravel()).cast(MONEY),
    )


def with_lost_lines(rows: int, seed: int) -> pl.DataFrame:
    """One line in a thousand is missing, so that an audit has something to find."""
    return make(rows, seed).filter(pl.int_range(pl.len()) % 1000 != 501)


def write_months(folder: Path, rows: int, seed: int) -> None:
    for (month,), lines in make(rows, seed).with_columns(FLOATS).group_by(pl.col("date").dt.month().alias("month")):
        lines.write_excel(folder / f"vouchers_{month:02}.xlsx", worksheet="Vouchers")
