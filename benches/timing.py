"""Times Onefold beside its peers as whole processes. Needs GNU time."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path


class RaceError(Exception):
    """An entrant failed, or its result did. The first line is the summary."""


@dataclass(frozen=True)
class Entrant:
    """A command, with what to do before and after each run, outside the timing."""

    name: str
    command: Sequence[str]
    reset: Callable[[], None]
    check: Callable[[], None]


@dataclass(frozen=True)
class Cost:
    seconds: float
    mebibytes: float


@dataclass(frozen=True)
class Result:
    """Median times and peak memory, of the fastest peer and of Onefold."""

    peer: str
    theirs: Cost
    ours: Cost

    @property
    def ratio(self) -> float:
        return self.theirs.seconds / self.ours.seconds


def measure(entrant: Entrant, folder: Path) -> Cost:
    """The wall time of one checked run, and the peak memory of its largest process."""
    entrant.reset()
    # A child of this process would inherit its peak memory, so a small one goes between.
    command = ["time", "-f", "%M", *entrant.command]
    start = time.perf_counter()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    seconds = time.perf_counter() - start
    if done.returncode:
        raise RaceError(f"{entrant.name} failed\n{done.stderr[-2000:]}")
    try:
        entrant.check()
    except AssertionError as difference:
        raise RaceError(f"{entrant.name} failed the check: {difference}") from None
    return Cost(seconds, int(done.stderr.split()[-1]) / 1024)


def show(label: str, cost: Cost) -> None:
    print(f"  {label:48} {cost.seconds:8.3f} s {cost.mebibytes:8.0f} MiB", file=sys.stderr)


def fastest(peers: Sequence[Entrant], folder: Path) -> Entrant:
    """Runs each once, since which is best depends on the size and the machine."""
    if len(peers) == 1:
        return peers[0]
    seconds = []
    for peer in peers:
        cost = measure(peer, folder)
        show(f"trial: {peer.name}", cost)
        seconds.append(cost.seconds)
    return peers[seconds.index(min(seconds))]


def race(ours: Entrant, peers: Sequence[Entrant], folder: Path, runs: int) -> Result:
    """Every peer has run before Onefold first does."""
    entrants = [fastest(peers, folder), ours]
    # Taking turns spreads a busy spell of the machine over both.
    rounds = [[measure(entrant, folder) for entrant in entrants] for _ in range(runs)]
    totals: list[Cost] = []
    for entrant, costs in zip(entrants, zip(*rounds, strict=True), strict=True):
        totals.append(Cost(statistics.median(cost.seconds for cost in costs), max(cost.mebibytes for cost in costs)))
        show(entrant.name, totals[-1])
    return Result(entrants[0].name, *totals)
