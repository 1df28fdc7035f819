"""Where a race is run, and the commands that start its entrants."""

import json
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from timing import Entrant

HERE = Path(__file__).resolve().parent
VIAS = ("cli", "library", "python")

Tables = Mapping[str, object]
Entrants = tuple[Entrant, list[Entrant]]


@dataclass(frozen=True)
class Bench:
    folder: Path
    rows: int
    via: str
    binary: Path

    def onefold(self, tables: Tables, shortcut: str = "") -> list[str]:
        """The command that runs this job. On the command line, a shortcut with the same effect takes its place."""
        (self.folder / "job.yaml").write_text(json.dumps({"tables": tables}))
        if self.via == "library":
            return [str(self.binary), "job.yaml"]
        if self.via == "python":
            variables = [f"PYTHONPATH={HERE.parent / 'python'}", f"ONEFOLD_BINARY={self.binary}"]
            return ["env", *variables, sys.executable, "-c", "import onefold; onefold.run('job.yaml')"]
        return [str(self.binary), *(shortcut or "run job.yaml").split()]


class Race(Protocol):
    @property
    def rows(self) -> int:
        """The default size."""

    def entrants(self, bench: Bench) -> Entrants:
        """Prepares the inputs, and gives Onefold and its peers."""


def peer(library: str, *arguments: str) -> list[str]:
    return [sys.executable, str(HERE / "peers" / f"with_{library}.py"), *arguments]
