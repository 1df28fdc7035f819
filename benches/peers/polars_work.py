"""Each race's work in Polars, between reading and writing."""

from collections.abc import Callable

import polars as pl
from polars import col

MONEY = pl.Decimal(18, 2)
SIDES = col("debit_amount", "credit_amount")
SIGNED = col("debit_amount") - col("credit_amount")
PERIOD = [col("date").dt.year().alias("year"), col("date").dt.month().alias("month")]
BALANCE_KEYS = ["company", "year", "month", "account_code", "account_name"]


def customers() -> pl.LazyFrame:
    return pl.scan_parquet("customers.parquet")


def dollars(name: str) -> pl.Expr:
    return col(name).str.strip_prefix("$").str.replace_all(",", "", literal=True).cast(MONEY)


def single_spaced(text: pl.Expr) -> pl.Expr:
    """Leaves lone spaces alone, which is much faster than replacing every run."""
    return text.str.replace_all(r"\s{2,}|[^\S ]", " ").str.strip_chars()


def within_fences(values: pl.Expr) -> pl.Expr:
    low, high = values.quantile(0.25, "linear"), values.quantile(0.75, "linear")
    return values.is_between(low - 1.5 * (high - low), high + 1.5 * (high - low))


def cleanse(sales: pl.LazyFrame) -> pl.LazyFrame:
    return (
        sales.unique("order_id", keep="first", maintain_order=True)
        .with_columns(col("age").fill_null(col("age").mean().round(1)), dollars("unit_price"))
        .filter(within_fences(col("quantity")))
        .with_columns(total_amount=col("quantity") * col("unit_price"))
    )


def balance(lines: pl.LazyFrame) -> pl.LazyFrame:
    totals = lines.with_columns(PERIOD).group_by(BALANCE_KEYS).agg(SIDES.sum())
    return totals.sort(BALANCE_KEYS).with_columns(balance=SIGNED)


def account_balance(lines: pl.LazyFrame) -> pl.LazyFrame:
    closed = balance(lines).with_columns(closing_balance=col("balance").cum_sum().over("company", "account_code"))
    return closed.with_columns(opening_balance=col("closing_balance") - col("balance"))


def voucher_summary(lines: pl.LazyFrame) -> pl.LazyFrame:
    groups = lines.group_by("company", *PERIOD, "type")
    totals = groups.agg(SIDES.sum(), vouchers=col("voucher_id").n_unique(), lines=pl.len())
    return totals.sort("company", "year", "month", "type")


def journal_tests(lines: pl.LazyFrame) -> pl.LazyFrame:
    lines = lines.with_columns(amount=SIGNED)
    tests = {
        "unbalanced": col("amount").sum().over("voucher_id") != 0,
        "duplicate": pl.len().over("company", "account_code", "date", "amount") > 1,
        "round": (col("amount") * 100).cast(pl.Int64) % 100_000 == 0,
        "weekend": col("date").dt.weekday() > 5,
    }
    return pl.concat(lines.filter(flagged).with_columns(test=pl.lit(name)) for name, flagged in tests.items())


def check(orders: pl.LazyFrame) -> pl.LazyFrame:
    passed = orders.select(
        (col("id").is_not_null() & (col("amount") >= 0)).all()
        & (col("id").n_unique() == pl.len())
        & col("quantity").is_between(1, 999).all()
        & col("customer").str.contains(r"^\S+ \S+$").all()
    )
    return orders if passed.collect().item() else orders.clear()


def pivot(purchases: pl.LazyFrame) -> pl.LazyFrame:
    channels = purchases.select(col("channel").unique().sort()).collect()
    return purchases.pivot("channel", channels, index="customer_id", values="amount", aggregate_function="sum")


def resample(purchases: pl.LazyFrame) -> pl.LazyFrame:
    """Counts on the rows being in order of time, as they are."""
    amount = col("amount")
    hours = purchases.group_by("channel", col("placed").dt.truncate("1h"))
    return hours.agg(open=amount.first(), high=amount.max(), close=amount.last(), total=amount.sum())


def remap(purchases: pl.LazyFrame) -> pl.LazyFrame:
    entities = customers().select("customer_id", entity=col("customer_id").min().over("email"))
    return purchases.join(entities, on="customer_id").with_columns(customer_id="entity").drop("entity")


def sql(purchases: pl.LazyFrame) -> pl.LazyFrame:
    return (
        purchases.filter(col("amount") > 10)
        .join(customers(), on="customer_id")
        .group_by("city", "channel")
        .agg(purchases=pl.len(), revenue=col("amount").sum())
        .sort("revenue", "city", "channel", descending=[True, False, False])
        .head(100)
    )


WORK: dict[str, Callable[[pl.LazyFrame], pl.LazyFrame]] = {
    "copy": lambda t: t,
    "select": lambda t: t.select("amount", "id", "customer"),
    "drop": lambda t: t.drop("note"),
    "rename": lambda t: t.rename({"note": "remark"}),
    "filter": lambda t: t.filter(col("amount") > 50, col("note").str.contains("door", literal=True)),
    "derive": lambda t: t.with_columns(
        total=col("amount") * col("quantity"), label=col("customer").str.to_uppercase(), year=col("placed").dt.year()
    ),
    "window": lambda t: t.with_columns(running=col("amount").cum_sum().over("customer_id", order_by="placed")),
    "sort": lambda t: t.sort("city", "amount", descending=[False, True], nulls_last=True, maintain_order=True),
    "aggregate": lambda t: t.group_by("customer_id").agg(
        purchases=pl.len(), total=col("amount").sum(), latest=col("placed").max()
    ),
    "join": lambda t: t.join(customers(), on="customer_id", how="left"),
    "dedupe": lambda t: t.unique("customer_id", keep="first"),
    "dedupe_rows": lambda t: t.unique(),
    "cast": lambda t: t.with_columns(
        col("quantity").cast(pl.Int64), col("amount").cast(MONEY), col("due").str.to_date("%F")
    ),
    "clean_text": lambda t: t.with_columns(single_spaced(col("customer").str.normalize("NFC")).str.to_lowercase()),
    "clean_body": lambda t: t.with_columns(single_spaced(col("body").str.normalize("NFC"))),
    "clean_names": lambda t: t.with_columns(
        single_spaced(col("name").str.normalize("NFKC").str.replace_all("\u200b", "", literal=True))
    ),
    "parse_money": lambda t: t.with_columns(dollars("price")),
    "parse_time": lambda t: t.with_columns(col("placed").str.to_datetime("%d/%m/%Y %H:%M:%S")),
    "fill_nulls": lambda t: t.with_columns(col("weight").fill_null(col("weight").median().over("city"))),
    "outliers": lambda t: t.filter(within_fences(col("weight")).over("city").fill_null(True)),
    **{
        work.__name__: work
        for work in (
            cleanse,
            balance,
            account_balance,
            voucher_summary,
            journal_tests,
            check,
            pivot,
            resample,
            remap,
            sql,
        )
    },
}
