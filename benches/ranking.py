"""The races' outcomes as a table, with failures first and then the worst ratio."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass

from timing import Result

HEADING = """\
| Race | Rows | Fastest peer | Peer | Onefold | Ratio | Peer's memory | Onefold's memory |
|---|--:|---|--:|--:|--:|--:|--:|"""


@dataclass(frozen=True)
class Outcome:
    race: str
    rows: int
    result: Result | str
    """Or why there is none."""


def ranked(outcomes: Iterable[Outcome]) -> list[Outcome]:
    return sorted(outcomes, key=lambda outcome: 0 if isinstance(outcome.result, str) else outcome.result.ratio)


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.2f} s"


def cells(result: Result | str) -> list[str]:
    if isinstance(result, str):
        return [f"**{result.splitlines()[0].replace('|', '/')}**", *[""] * 5]
    costs = result.theirs, result.ours
    times = [duration(cost.seconds) for cost in costs]
    return [result.peer, *times, f"{result.ratio:.2f}", *(f"{cost.mebibytes:,.0f} MiB" for cost in costs)]


def as_markdown(outcomes: Iterable[Outcome]) -> str:
    rows = [[f"`{outcome.race}`", f"{outcome.rows:,}", *cells(outcome.result)] for outcome in ranked(outcomes)]
    return "\n".join([HEADING, *(f"| {' | '.join(row)} |" for row in rows)])


def as_json(outcomes: Iterable[Outcome], via: str) -> str:
    def record(outcome: Outcome) -> dict[str, object]:
        result = outcome.result
        figures = {"error": result} if isinstance(result, str) else {**asdict(result), "ratio": result.ratio}
        return {"race": outcome.race, "rows": outcome.rows, "via": via, **figures}

    return json.dumps([record(outcome) for outcome in ranked(outcomes)], indent=2) + "\n"
