"""Races whole jobs against the peers, checks the answers, and ranks the races with the worst ratio first.

The ratio is the fastest peer's time over Onefold's. Exits with 1 if a race fails or its answers disagree.
"""

import argparse
import shutil
import sys
import tempfile
import traceback
from pathlib import Path

import inputs
import ranking
import timing
from bench import VIAS, Bench
from races import GROUPS, RACES, SERVERLESS
from ranking import Outcome


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def program(text: str) -> Path:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"no such file: {text}")
    return Path(text).resolve()


def parse_arguments() -> argparse.Namespace:
    listing = "\n".join(f"  {group}: {', '.join(races)}" for group, races in GROUPS.items())
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog=f"groups and races:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="RACE", help="races or groups; by default all but databases")
    parser.add_argument("--onefold", type=program, metavar="BINARY", help="the command, for --via cli or python")
    parser.add_argument("--library", type=program, metavar="BINARY", help="benches/library.rs, for --via library")
    parser.add_argument("--via", choices=VIAS, default="cli", help="how Onefold is called; by default cli")
    parser.add_argument("--rows", type=positive, metavar="N", help="by default, each race's own size")
    parser.add_argument("--runs", type=positive, metavar="N", default=3, help="rounds to take a median of")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also writes the ranking here")
    args = parser.parse_intermixed_args()
    if unknown := [name for name in args.names if name not in RACES and name not in GROUPS]:
        parser.error(f"no such race or group: {', '.join(unknown)}")
    option = "library" if args.via == "library" else "onefold"
    args.binary = getattr(args, option) or parser.error(f"--via {args.via} needs --{option}")
    if not shutil.which("time"):
        parser.error("GNU time is not on the path")
    return args


def run(name: str, args: argparse.Namespace) -> Outcome:
    rows = args.rows or RACES[name].rows
    print(f"{name}, {rows:,} rows", file=sys.stderr)
    try:
        with tempfile.TemporaryDirectory(prefix="run-", dir=inputs.CACHE) as folder:
            bench = Bench(Path(folder), rows, args.via, args.binary)
            return Outcome(name, rows, timing.race(*RACES[name].entrants(bench), bench.folder, args.runs))
    except timing.RaceError as error:
        print(error, file=sys.stderr)
        return Outcome(name, rows, str(error))
    except Exception as error:
        traceback.print_exc()
        return Outcome(name, rows, f"{type(error).__name__}: {error}")


def main() -> None:
    args = parse_arguments()
    inputs.CACHE.mkdir(exist_ok=True)
    names = dict.fromkeys(race for name in args.names or SERVERLESS for race in GROUPS.get(name, [name]))
    outcomes: list[Outcome] = []
    for name in names:
        outcomes.append(run(name, args))
        # After each race, so that an interrupted run keeps what it has measured.
        if args.json:
            args.json.write_text(ranking.as_json(outcomes, args.via))
    print(ranking.as_markdown(outcomes))
    sys.exit(any(isinstance(outcome.result, str) for outcome in outcomes))


if __name__ == "__main__":
    main()
