"""A race from files to files, and short ways to define one."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import inputs
from answers import Check, SameRows
from bench import Bench, Entrants, Tables, peer
from timing import Entrant

FULL_SIZE = 10_000_000
# The peer compares all pairs.
MATCH_SIZE = 100_000
# A sheet holds little more.
SHEET_SIZE = 1_000_000

Peers = dict[str, list[str]]


@dataclass(frozen=True)
class FileRace:
    """The name of whatever an entrant writes starts with `out`."""

    inputs: Sequence[str]
    tables: Tables
    peers: Peers
    check: Check = field(default_factory=SameRows)
    rows: int = FULL_SIZE
    shortcut: str = ""

    def entrants(self, bench: Bench) -> Entrants:
        for name in self.inputs:
            inputs.provide(name, bench.rows, bench.folder)
        answers: dict[str, object] = {}

        def reset() -> None:
            for path in bench.folder.glob("out*"):
                shutil.rmtree(path) if path.is_dir() else path.unlink()

        def record(name: str) -> None:
            answers[name] = self.check.answer(bench.folder)

        def compare() -> None:
            ours = self.check.answer(bench.folder)
            for name, theirs in answers.items():
                difference = self.check.compare(ours, theirs)
                assert not difference, f"against {name}: {difference}"

        peers = [Entrant(name, command, reset, partial(record, name)) for name, command in self.peers.items()]
        return Entrant("onefold", bench.onefold(self.tables, self.shortcut), reset, compare), peers


def job(read: object, *steps: object, write: object = "out.parquet", others: Sequence[str] = ()) -> Tables:
    """A job of one table, whose steps may use other Parquet files by their stems."""
    return {"result": {"read": read, "steps": steps, "write": write}, **reads(*others)}


def reads(*stems: str) -> Mapping[str, object]:
    return {stem: {"read": f"{stem}.parquet"} for stem in stems}


def single_spaced(column: str) -> str:
    """In DuckDB. Leaves lone spaces alone, which is much faster than replacing every run."""
    return rf"trim(regexp_replace(nfc_normalize({column}), '\s{{2,}}|[^\S ]', ' ', 'g'))"


def polars(source: str, work: str = "copy", output: str = "out.parquet", *, name: str = "Polars") -> Peers:
    """`work` is a key of WORK in peers/with_polars.py."""
    return {name: peer("polars", source, work, output)}


def duckdb(query: str, output: str = "out.parquet") -> Peers:
    return {"DuckDB": peer("duckdb", query, output)}


def step(
    definition: object,
    source: str,
    work: str,
    query: str,
    *,
    others: Sequence[str] = (),
    check: Check | None = None,
    rows: int = FULL_SIZE,
) -> FileRace:
    """One step on a file, against Polars' `work` and DuckDB's `query`, in which the file is `t`."""
    return FileRace(
        [source, *(f"{stem}.parquet" for stem in others)],
        job(source, definition, others=others),
        polars(source, work) | duckdb(f"WITH t AS NOT MATERIALIZED (FROM '{source}') {query}"),
        check or SameRows(),
        rows,
    )


def match(lists: str, metric: str, threshold: float, *, keep: str = "all", normalize: bool = False) -> FileRace:
    """Two lists of names. Onefold always normalises them, and the peer only where that changes the answer."""
    options = {"key": "name", "metric": metric, "threshold": threshold, "keep": keep, "how": "inner"}
    flags = " ".join(f"--{name} {value}" for name, value in options.items())
    return FileRace(
        [lists],
        {**job("left.csv", {"fuzzy_join": {"table": "right", **options}}), "right": {"read": "right.csv"}},
        {"RapidFuzz": peer("rapidfuzz", metric, str(threshold), keep, "nfc" if normalize else "none")},
        SameRows(view=lambda table: table.select("left_id", "right_id")),
        MATCH_SIZE,
        f"match left.csv right.csv {flags} -o out.parquet",
    )
