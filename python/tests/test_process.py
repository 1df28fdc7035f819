import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl
import pytest

import onefold


def test_variables_stay_off_the_command_line(fake_command):
    fake_command("open('seen', 'w').write(f\"{sys.argv}\\n{os.environ['URL']}\"); sys.exit(1)")
    with pytest.raises(onefold.DataError):
        onefold.run("job.yaml", {"URL": "mysql://shop:hunter2@localhost/shop"})
    arguments, variable = Path("seen").read_text().splitlines()
    assert "hunter2" in variable
    assert "hunter2" not in arguments


def test_frames_travel_through_a_private_folder(fake_command):
    fake_command("sys.exit(oct(os.stat(os.path.dirname(sys.argv[-1])).st_mode))")
    with pytest.raises(onefold.DataError, match=r"^0o40700$"):
        onefold.read(pl.DataFrame({"n": [1]}))


def test_a_killed_command_is_neither_the_jobs_fault_nor_the_datas(fake_command):
    fake_command("os.kill(os.getpid(), signal.SIGKILL)")
    with pytest.raises(onefold.OnefoldError, match="killed by signal 9") as caught:
        onefold.run("job.yaml")
    assert type(caught.value) is onefold.OnefoldError


def test_a_missing_command_is_named(monkeypatch):
    monkeypatch.setenv("ONEFOLD_BINARY", "absent")
    with pytest.raises(onefold.OnefoldError, match=r"cannot start .*absent"):
        onefold.run("job.yaml")


@pytest.mark.parametrize("on_terminate", ["SIG_DFL", "SIG_IGN"])
def test_an_interrupt_stops_the_command_and_removes_the_frames(fake_command, on_terminate):
    fake_command(
        f"signal.signal(signal.SIGTERM, signal.{on_terminate}); os.mkdir(f'pid-{{os.getpid()}}'); time.sleep(60)"
    )
    # A shell starts background commands with interrupts ignored.
    code = (
        "import onefold, polars, signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "onefold.read(polars.DataFrame({'n': [1]}))"
    )
    environment = os.environ | {"TMPDIR": tempfile.gettempdir()}
    with subprocess.Popen([sys.executable, "-c", code], env=environment, stderr=subprocess.PIPE, text=True) as python:
        while not (started := list(Path().glob("pid-*"))):
            assert python.poll() is None
            time.sleep(0.02)
        assert len(os.listdir(tempfile.gettempdir())) == 1
        python.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in python.communicate(timeout=20)[1]
    assert os.listdir(tempfile.gettempdir()) == []
    with pytest.raises(ProcessLookupError):
        os.kill(int(started[0].name.removeprefix("pid-")), 0)


def test_an_interrupt_lets_the_command_remove_its_staged_files():
    # Nothing is ever written to the pipe, so the run waits with its output staged.
    os.mkfifo("a.csv")
    Path("job.yaml").write_text("tables: { t: { read: a.csv, write: b.csv } }")
    code = "import onefold, signal; signal.signal(signal.SIGINT, signal.default_int_handler); onefold.run('job.yaml')"
    environment = os.environ | {"TMPDIR": tempfile.gettempdir()}
    with subprocess.Popen([sys.executable, "-c", code], env=environment, stderr=subprocess.PIPE, text=True) as python:
        deadline = time.monotonic() + 20
        while not (staged := list(Path().glob(".*.staged"))) and time.monotonic() < deadline:
            time.sleep(0.02)
        # To Python alone, as a notebook's interrupt may be.
        python.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in python.communicate(timeout=20)[1]
    assert staged
    assert sorted(os.listdir()) == ["a.csv", "job.yaml"]


@pytest.mark.parametrize("command", ["prefix/bin/onefold", "prefix/lib/packages/bin/onefold"], ids=["venv", "target"])
def test_the_installed_command_is_found_without_the_path(root, command):
    packages = Path("prefix/lib/packages")
    shutil.copytree(root / "python/onefold", packages / "onefold")
    record = packages / "onefold-1.dist-info/RECORD"
    for path in (record, Path(command)):
        path.parent.mkdir()
    record.write_text("../../bin/onefold,,\n")
    record.with_name("METADATA").write_text("Name: onefold\nVersion: 1\n")
    Path(command).touch()
    code = "import onefold; print(onefold.find_binary(), end='')"
    environment = {"PYTHONPATH": str(packages.absolute()), "PATH": ""}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment, text=True) == str(
        Path(command).resolve()
    )
