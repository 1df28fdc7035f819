"""Blocks run in order. One that follows a file's name is that file, and a `text` one is what the last printed."""

import re
from pathlib import Path

import pytest

BLOCK = re.compile(r"(?:`(?P<file>[\w.]+)`:\n\n)?```(?P<language>\w+)\n(?P<body>.*?)^```", re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", ["docs/python.md", "docs/guides/python.md"])
def test_a_page_does_what_it_says(root, page, capsys, caplog):
    # A page changes this level, and the fixture puts it back.
    caplog.set_level("WARNING", logger="onefold")
    names, printed, outputs = {}, "", 0
    for block in BLOCK.finditer((root / page).read_text()):
        if block["language"] == "python":
            exec(compile(block["body"], page, "exec"), names)
            printed = capsys.readouterr().out
        elif block["language"] == "text":
            assert [line.rstrip() for line in printed.splitlines()] == block["body"].splitlines()
            outputs += 1
        elif block["language"] != "sh":
            Path(block["file"]).write_text(block["body"])
    assert outputs > 0
