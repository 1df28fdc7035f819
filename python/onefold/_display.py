"""Grids and notes, for a terminal and for a notebook. Whatever comes from the data is shown as text."""

import re
from collections.abc import Iterable, Sequence
from html import escape

Row = Sequence[str | int]

_CONTROL_CHARACTERS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    return _CONTROL_CHARACTERS.sub(lambda found: repr(found[0])[1:-1], text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _shown(cell: str | int) -> str:
    return f"{cell:,}" if isinstance(cell, int) else printable(cell)


def _numeric_columns(headings: Row, rows: Sequence[Row]) -> list[bool]:
    return [any(isinstance(row[at], int) for row in rows) for at in range(len(headings))]


def text_grid(headings: Row, rows: Sequence[Row]) -> str:
    lines = [[_shown(cell) for cell in row] for row in [headings, *rows]]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    pads = [str.rjust if is_numeric else str.ljust for is_numeric in _numeric_columns(headings, rows)]
    return "\n".join(
        "  ".join(pad(cell, width) for cell, pad, width in zip(line, pads, widths, strict=True)).rstrip()
        for line in lines
    )


def html_grid(headings: Row, rows: Sequence[Row]) -> str:
    sides = ["right" if is_numeric else "left" for is_numeric in _numeric_columns(headings, rows)]

    def html_row(tag: str, row: Row) -> str:
        cells = zip(row, sides, strict=True)
        html = "".join(f'<{tag} style="text-align:{side}">{escape(_shown(cell))}</{tag}>' for cell, side in cells)
        return f"<tr>{html}</tr>"

    body = "".join(html_row("td", row) for row in rows)
    return f'<table style="margin-left:0"><thead>{html_row("th", headings)}</thead><tbody>{body}</tbody></table>'


def html_list(lines: Iterable[str]) -> str:
    return "<ul>" + "".join(f"<li>{escape(printable(line))}</li>" for line in lines) + "</ul>"


def html_block(*parts: str) -> str:
    # Without these classes a notebook sets what stands between two dollar signs as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
