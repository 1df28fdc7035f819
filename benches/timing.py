"""Times Onefold beside its peers as whole processes. Needs GNU time."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path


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


def measure(entrant: Entrant, folder: Path) -> Cost:
    """The wall time of one checked run, and the peak memory of its largest process."""
    entrant.reset()
    # A child of this process would inherit its peak memory, so a small one goes between.
    command = ["time", "-f", "%M", *entrant.command]
    start = time.perf_counter()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    seconds = time.perf_counter() - start
    if done.returncode:
        sys.exit(f"{done.stderr[-2000:]}\n{entrant.name} failed")
    try:
        entrant.check()
    except AssertionError as difference:
        sys.exit(f"{difference}\n{entrant.name} gave a wrong result")
    return Cost(seconds, int(done.stderr.split()[-1]) / 1024)


def show(label: str, cost: Cost) -> None:
    print(f"  {label:48} {cost.seconds:8.2f} s {cost.mebibytes:8.0f} MiB", flush=True)


def fastest(peers: Sequence[Entrant], folder: Path) -> Entrant:
    """Runs each once, since which settings are best depends on the size and the machine."""
    if len(peers) == 1:
        return peers[0]
    seconds = []
    for peer in peers:
        cost = measure(peer, folder)
        show(f"trial: {peer.name}", cost)
        seconds.append(cost.seconds)
    return peers[seconds.index(min(seconds))]


def race(ours: Entrant, peers: Sequence[Entrant], folder: Path, runs: int) -> float:
    """Prints median times and peak memory, and returns the fastest peer's time over ours."""
    entrants = [fastest(peers, folder), ours]
    # Taking turns spreads a busy spell of the machine over both.
    rounds = [[measure(entrant, folder) for entrant in entrants] for _ in range(runs)]
    medians: list[float] = []
    for entrant, costs in zip(entrants, zip(*rounds, strict=True), strict=True):
        medians.append(statistics.median(cost.seconds for cost in costs))
        show(entrant.name, Cost(medians[-1], max(cost.mebibytes for cost in costs)))
    return medians[0] / medians[1]
