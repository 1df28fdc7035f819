"""The private folder through which frames reach the command and come back."""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

from . import _frames
from ._errors import DataError, JobError, OnefoldError
from ._process import execute
from ._summary import Summary, parse_summary

Location: TypeAlias = str | os.PathLike[str]

_ERRORS = {1: DataError, 2: JobError}


class Workspace:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._wordings: dict[str, str] = {}
        self._frame_count = 0

    def save(self, frame: _frames.Frame, name: str) -> str:
        """Returns the file's path. Messages will name the frame in its place."""
        self._frame_count += 1
        path = self.folder / f"frame-{self._frame_count}-{re.sub(r'[^A-Za-z0-9]', '_', name)[:40]}.arrow"
        _frames.save(frame, path, name)
        self._wordings[str(path)] = self._wordings[path.name] = f"the frame `{name}`"
        return str(path)

    def show_as(self, text: str, wording: str) -> None:
        self._wordings[text] = wording

    def reword(self, message: str) -> str:
        if not self._wordings:
            return message
        texts = "|".join(map(re.escape, sorted(self._wordings, key=len, reverse=True)))
        # Only at the start of a path, since one folder's name may end another's.
        return re.sub(rf"(?<![\w.-])(?:{texts})", lambda found: self._wordings[found[0]], message)

    def call(self, arguments: Sequence[str], variables: Mapping[str, str]) -> subprocess.CompletedProcess[str]:
        done = execute(arguments, variables)
        if done.returncode == 0:
            return done
        # A job that this module wrote is not one that the user could look at.
        excerpt = rf"\n *--> {re.escape(str(self.folder))}.*(\n *\d* \|.*)*"
        message = self.reword(re.sub(excerpt, "", done.stderr)).strip().removeprefix("error: ")
        if done.returncode in _ERRORS:
            raise _ERRORS[done.returncode](message)
        ending = f"was killed by signal {-done.returncode}" if done.returncode < 0 else f"ended with {done.returncode}"
        raise OnefoldError(f"the onefold command {ending}\n{message}".strip())

    def run(self, job: Location, flags: Sequence[str], variables: Mapping[str, str]) -> Summary:
        done = self.call(["run", "--json", *flags, "--", os.fspath(job)], variables)
        # The summary moves to standard error when the job writes a table to standard output.
        if moved := re.search(r"^\{$", done.stderr, re.MULTILINE):
            sys.stdout.write(done.stdout)
        summary, _ = json.JSONDecoder().raw_decode(done.stderr[moved.start() :] if moved else done.stdout)
        return parse_summary(summary, self.reword)


@contextmanager
def open_workspace() -> Iterator[Workspace]:
    with tempfile.TemporaryDirectory(prefix="onefold-") as folder:
        yield Workspace(Path(folder).resolve())


def as_flags(**settings: Location | int | None) -> list[str]:
    """Each is joined to its name, so that no value can pass for a flag."""
    given = {name: value for name, value in settings.items() if value is not None}
    return [f"--{name}={value if isinstance(value, int) else os.fspath(value)}" for name, value in given.items()]
