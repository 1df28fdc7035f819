"""Made-up inputs, the same on every run, and kept in the temporary folder."""

import hashlib
import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import polars as pl

from . import formats, ledger, letters, orders, people, purchases, raw, sales, scripts, wide

SEED = 1
CACHE = Path(tempfile.gettempdir(), "onefold-races")
# A change to how inputs are made leaves the old ones unused.
VERSION = hashlib.sha256(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py"))))).hexdigest()[:8]

# By the stem of a file, whose extension gives its format.
TABLES: dict[str, Callable[[int, int], pl.DataFrame]] = {
    "orders": orders.make,
    "quarters": orders.make,
    "raw": raw.make,
    "sales": sales.make,
    "ledger": ledger.with_lost_lines,
    "customers": purchases.customers,
    "purchases": purchases.even,
    "skewed": purchases.skewed,
    "wide": wide.make,
    "letters": letters.make,
    "thai": partial(scripts.untidy, scripts.thai),
    "chinese": partial(scripts.untidy, scripts.chinese),
}

# Each writes several files into a folder.
SETS: dict[str, Callable[[Path, int, int], None]] = {
    "names": partial(people.write_names, with_addresses=False),
    "names-with-addresses": partial(people.write_names, with_addresses=True),
    "thai-names": partial(scripts.write_names, scripts.thai),
    "chinese-names": partial(scripts.write_names, scripts.chinese),
    "people": people.write_records,
    "vouchers": ledger.write_months,
    "parts": lambda folder, rows, seed: formats.write_parts(orders.make(rows, seed), folder),
}


def provide(name: str, rows: int, destination: Path) -> None:
    """Links a file or a set into `destination`, making it if this is its first use."""
    folder = CACHE / VERSION / f"{name}-{rows}"
    if not folder.exists():
        unfinished = folder.with_name(f"{folder.name}.part")
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(parents=True)
        if name in SETS:
            SETS[name](unfinished, rows, SEED)
        else:
            formats.write(TABLES[name.partition(".")[0]](rows, SEED), unfinished / name)
        unfinished.rename(folder)
    for path in folder.iterdir():
        (destination / path.name).hardlink_to(path)
