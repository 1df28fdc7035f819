"""Reads what an entrant wrote, and holds Onefold's answer against a peer's."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import polars as pl
import polars.selectors as cs


class Check(Protocol):
    def answer(self, folder: Path) -> Any:
        """Something small that stands for the output, and outlasts it."""

    def compare(self, ours: Any, theirs: Any) -> str | None:
        """What is wrong with ours, if anything."""


def scan(path: Path) -> pl.LazyFrame:
    match path.suffix:
        case ".csv" | ".gz":
            return pl.scan_csv(path, infer_schema_length=10_000)
        case ".jsonl":
            return pl.scan_ndjson(path, infer_schema_length=10_000)
        case ".arrow":
            return pl.scan_ipc(path)
        case ".xlsx":
            return pl.concat(pl.read_excel(path, sheet_id=0).values(), how="vertical_relaxed").lazy()
        case ".db":
            return pl.read_database_uri("SELECT * FROM orders", f"sqlite:///{path}", engine="adbc").lazy()
        case _:
            return pl.scan_parquet(path)


def plain(table: pl.LazyFrame) -> pl.LazyFrame:
    """Evens out each tool's choice of types, and the last digits of floats."""
    # Adding zero makes -0.0 into 0.0.
    numbers = (cs.numeric() | cs.boolean()).cast(pl.Float64).round(4) + 0.0
    return table.with_columns(numbers, cs.temporal().cast(pl.Datetime("us")))


@dataclass(frozen=True)
class SameRows:
    """The same values in the same rows. A peer need not keep their order, unless that is the work."""

    output: str = "out.parquet"
    view: Callable[[pl.LazyFrame], pl.LazyFrame] = lambda table: table
    """What is compared."""

    def answer(self, folder: Path) -> dict[str, int]:
        table = plain(self.view(scan(folder / self.output)))
        whole = pl.struct(sorted(table.collect_schema())).alias("whole rows")
        # Sums of hashes ignore the order of rows, and need no table to be held.
        sums = table.with_columns(whole).select((pl.all().hash() % 2**32).sum(), pl.len().alias("row count"))
        return sums.collect(engine="streaming").row(0, named=True)

    def compare(self, ours: dict[str, int], theirs: dict[str, int]) -> str | None:
        if ours["row count"] != theirs["row count"]:
            return f"{ours['row count']:,} rows against {theirs['row count']:,}"
        if not ours["row count"]:
            return "no rows to compare"
        different = [name for name in ours | theirs if ours.get(name) != theirs.get(name)]
        return f"a difference in {', '.join(different)}" if different else None


def pairs(records: pl.DataFrame, *keys: str) -> int:
    sizes = records.group_by(keys).len()["len"].cast(pl.Int64)
    return int((sizes * (sizes - 1) // 2).sum())


class NoLessAccurate:
    """By the pairwise F1 of out.csv, which links each record to an entity, against truth.csv."""

    def answer(self, folder: Path) -> float:
        truth, links = (pl.read_csv(folder / name, infer_schema=False) for name in ("truth.csv", "out.csv"))
        links = links.select("source", "id", "entity_id").drop_nulls()
        records = truth.join(links, on=["source", "id"], validate="1:1")
        assert len(truth) == len(links) == len(records), "the links must list each record once"
        return 2 * pairs(records, "entity", "entity_id") / (pairs(records, "entity_id") + pairs(records, "entity"))

    def compare(self, ours: float, theirs: float) -> str | None:
        print(f"  F1 {ours:.4f}, and the peer's {theirs:.4f}", file=sys.stderr)
        return f"F1 {ours:.4f} is below {theirs:.4f}" if ours < theirs else None
