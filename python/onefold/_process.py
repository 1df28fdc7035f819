"""Finds the command, and runs it."""

import functools
import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from importlib import metadata
from pathlib import Path

from ._errors import OnefoldError

_GRACE_SECONDS = 2


def find_binary() -> Path:
    """The `onefold` command: `ONEFOLD_BINARY`, else the one installed with this module, else the one on the path."""
    found = os.environ.get("ONEFOLD_BINARY") or _installed_binary() or shutil.which("onefold")
    if not found:
        raise OnefoldError("there is no onefold command\nhelp: install the wheel, or set ONEFOLD_BINARY to its path")
    return Path(found).absolute()


@functools.cache
def _installed_binary() -> Path | None:
    """By the installer's own record, which holds whether or not the environment is activated."""
    packages = Path(__file__).parent.parent
    installed = metadata.distributions(name="onefold", path=[str(packages)])
    recorded = [packages / file for package in installed for file in package.files or [] if file.stem == "onefold"]
    # `pip install --target` moves the command after recording it.
    return next((path.resolve() for path in [*recorded, packages / "bin/onefold"] if path.is_file()), None)


def execute(arguments: Sequence[str], variables: Mapping[str, str]) -> subprocess.CompletedProcess[str]:
    """Variables go by the environment, since any user of the machine can see a command line."""
    binary = find_binary()
    # Colours would end up in the exceptions' messages.
    environment = {**os.environ, **variables, "NO_COLOR": "1"}
    try:
        child = subprocess.Popen(
            [binary, *arguments],
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
        )
    except OSError as cause:
        raise OnefoldError(f"cannot start {binary}: {cause.strerror}") from cause
    with child:
        try:
            stdout, stderr = child.communicate()
        except BaseException:
            _stop(child)
            raise
    return subprocess.CompletedProcess(arguments, child.returncode, stdout, stderr)


def _stop(child: subprocess.Popen[str]) -> None:
    child.terminate()
    try:
        child.wait(_GRACE_SECONDS)
    except subprocess.TimeoutExpired:
        pass
    finally:
        child.kill()
        child.wait()
