"""Lists of people, whose names have the frequencies of the 1990 US census."""

import string
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from functools import cache
from itertools import accumulate
from pathlib import Path
from random import Random

import names
import polars as pl

STREET_KINDS = {"Street": "St", "Avenue": "Ave", "Road": "Rd", "Lane": "Ln", "Drive": "Dr"}
GAP_SHARES = {"born": 0.2, "email": 0.35, "phone": 0.4, "street": 0.1}


@cache
def census(kind: str) -> tuple[list[str], list[float]]:
    """Names, and their running shares."""
    rows = [line.split() for line in Path(names.FILES[kind]).read_text().splitlines()]
    return [row[0].title() for row in rows], list(accumulate(max(float(row[1]), 0.0002) for row in rows))


def draw(random: Random, kind: str = "last") -> str:
    values, shares = census(kind)
    return random.choices(values, cum_weights=shares)[0]


def first_name(random: Random) -> str:
    return draw(random, random.choice(["first:male", "first:female"]))


def street(random: Random) -> str:
    return f"{random.randint(1, 9999)} {draw(random)} {random.choice(list(STREET_KINDS))}"


def typo(random: Random, text: str, alphabet: str = string.ascii_lowercase) -> str:
    """Adds, changes, drops or swaps a letter."""
    at, letter = random.randrange(len(text)), random.choice(alphabet)
    head, tail = text[:at], text[at:]
    edits = [letter + tail, letter + tail[1:], tail[1:], tail[1:2] + tail[:1] + tail[2:]]
    return (head + random.choice(edits)).strip() or text


def write_lists(
    folder: Path, rows: int, random: Random, fresh: Callable[[], str], mistyped: Callable[[str], str]
) -> None:
    """Half of right.csv is mistyped rows of left.csv."""
    left = [fresh() for _ in range(rows)]
    right = [mistyped(random.choice(left)) if random.random() < 0.5 else fresh() for _ in range(rows)]
    for side, values in {"left": left, "right": right}.items():
        pl.DataFrame({f"{side}_id": range(rows), "name": values}).write_csv(folder / f"{side}.csv")


def write_names(folder: Path, rows: int, seed: int, *, with_addresses: bool) -> None:
    random = Random(seed)

    def fresh() -> str:
        name = f"{first_name(random)} {draw(random)}"
        return (f"{name} {street(random)} {draw(random)}" if with_addresses else name).lower()

    def mistyped(text: str) -> str:
        for _ in range(random.randint(0, 4 if with_addresses else 2)):
            text = typo(random, text)
        return text

    write_lists(folder, rows, random, fresh, mistyped)


def population(random: Random, cities: list[str]) -> Iterator[dict[str, str]]:
    """Some share the home and surname of the one before."""
    person: dict[str, str] = {}
    while True:
        home = {"last_name": draw(random), "street": street(random), "city": random.choice(cities)}
        if person and random.random() < 0.15:
            home = {key: person[key] for key in home}
        first = first_name(random)
        person = {
            "first_name": first,
            **home,
            "born": str(date(1940, 1, 1) + timedelta(random.randrange(24000))),
            "email": f"{first[0]}{home['last_name']}{random.randrange(1000)}@example.com".lower(),
            "phone": f"{random.randint(200, 999)}-{random.randint(200, 999)}-{random.randrange(10000):04}",
        }
        yield person


def as_recorded(random: Random, person: dict[str, str], cities: list[str]) -> dict[str, str | None]:
    """Perhaps after a move, and with abbreviations, typos and gaps."""
    seen = dict(person)
    if random.random() < 0.12:
        seen |= {"street": street(random), "city": random.choice(cities)}
    if random.random() < 0.3:
        stem, kind = seen["street"].rsplit(" ", 1)
        seen["street"] = f"{stem} {STREET_KINDS[kind]}"
    if random.random() < 0.05:
        seen["born"] = str(date.fromisoformat(seen["born"]) + timedelta(random.choice([-1, 1, 10])))
    for key in ("first_name", "last_name", "street", "city", "email"):
        if random.random() < 0.15:
            seen[key] = typo(random, seen[key])
    return {**seen, **{key: None for key, share in GAP_SHARES.items() if random.random() < share}}


def write_records(folder: Path, rows: int, seed: int) -> None:
    """Three overlapping lists, and truth.csv with each record's entity."""
    random = Random(seed)
    cities = [draw(random) + random.choice(["ville", "ton", " City"]) for _ in range(3000)]
    lists: dict[str, list[dict[str, object]]] = {"a": [], "b": [], "c": []}
    people = enumerate(population(random, cities), 1)
    while sum(map(len, lists.values())) < rows:
        entity, person = next(people)
        for _ in range(random.choices([1, 2, 3, 4], [45, 30, 18, 7])[0]):
            record = as_recorded(random, person, cities)
            lists[random.choice("abc")].append({**record, "entity": entity})
    truth = []
    for source, records in lists.items():
        random.shuffle(records)
        table = pl.DataFrame(records, infer_schema_length=None).with_row_index("id")
        table.drop("entity").write_csv(folder / f"{source}.csv")
        truth.append(table.select(pl.lit(source).alias("source"), "id", "entity"))
    pl.concat(truth).write_csv(folder / "truth.csv")
