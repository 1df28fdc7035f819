import os
import sys
import tempfile
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def empty_folders(tmp_path, monkeypatch):
    """Each test has its own working and temporary folders, and must leave nothing in the second."""
    for name in ("here", "temporary"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "here")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python"))
    yield
    assert os.listdir(tmp_path / "temporary") == []


@pytest.fixture
def root():
    return ROOT


@pytest.fixture(params=[pl.DataFrame, pd.DataFrame], ids=["polars", "pandas"])
def kind(request):
    return request.param


@pytest.fixture
def fake_command(tmp_path, monkeypatch):
    """Puts a Python script in the command's place."""

    def install(code):
        path = tmp_path / "fake-onefold"
        path.write_text(f"#!{sys.executable}\nimport os, signal, sys, time\n{code}\n")
        path.chmod(0o755)
        monkeypatch.setenv("ONEFOLD_BINARY", str(path))

    return install
