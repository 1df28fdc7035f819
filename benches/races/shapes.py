"""Ordinary work on inputs of unusual shapes."""

from . import steps
from .files import FileRace, duckdb, job, match, polars, single_spaced, step

# Of 500 columns, so as many cells as the other races have.
WIDE_SIZE = 200_000
# Of about 2 kB each.
LONG_SIZE = 500_000
SKEWED = "skewed.parquet"


def clean_names(source: str) -> FileRace:
    """DuckDB has no NFKC."""
    return FileRace(
        [source], job(source, {"clean_text": {"columns": "name", "form": "nfkc"}}), polars(source, "clean_names")
    )


RACES = {
    "wide-csv": FileRace(["wide.csv"], job("wide.csv"), polars("wide.csv") | duckdb("FROM 'wide.csv'"), rows=WIDE_SIZE),
    "wide-dedupe": step("dedupe", "wide.parquet", "dedupe_rows", "SELECT DISTINCT * FROM t", rows=WIDE_SIZE),
    "long-text-csv": FileRace(
        ["letters.csv"], job("letters.csv"), polars("letters.csv") | duckdb("FROM 'letters.csv'"), rows=LONG_SIZE
    ),
    "long-text-clean": step(
        {"clean_text": "body"},
        "letters.parquet",
        "clean_body",
        f"SELECT * REPLACE ({single_spaced('body')} AS body) FROM t",
        rows=LONG_SIZE,
    ),
    "thai-match": match("thai-names", "indel", 0.8, normalize=True),
    "chinese-match": match("chinese-names", "indel", 0.8),
    "thai-clean": clean_names("thai.parquet"),
    "chinese-clean": clean_names("chinese.parquet"),
    "skew-join": steps.join(SKEWED),
    "skew-aggregate": steps.aggregate(SKEWED),
    "skew-dedupe": steps.dedupe(SKEWED),
    # A thousand files of a thousand rows.
    "small-files": FileRace(
        ["parts"], job("part_*.csv"), polars("part_*.csv") | duckdb("FROM 'part_*.csv'"), rows=1_000_000
    ),
    # Four sheets of a million rows.
    "huge-workbook": FileRace(
        ["quarters.xlsx"],
        job({"path": "quarters.xlsx", "sheet": "Q*"}),
        polars("quarters.xlsx", name="Polars with fastexcel"),
        rows=4_000_000,
    ),
}
