"""Replay searches on recorded learning curves, and measure how far their choices fall below the best configuration.

    python benchmarks/regret.py --record searches.jsonl TABLE...

benchmarks/replay/tables.py describes a table's format, and docs/search-benchmarks.md the method.
"""

import argparse
import json
import math
import sys
import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed

sys.path.insert(0, str(Path(__file__).parents[1]))  # so that this file runs as a script from any folder

from benchmarks.replay.ours import model_search, race_search
from benchmarks.replay.peers import optuna_search, smac_search
from benchmarks.replay.tables import Table, read_table

RANDOM_REPEATS = 4000
RANDOM_SEEDS = {"one_seed": 1, "three_seeds": 3}
# A search takes a table, a budget and a generator. It returns the candidate that it recommends, by the runs spent.
SEARCHES: dict[str, Callable[[Table, int, np.random.Generator], Mapping[int, int]]] = {
    "default": model_search,
    "race": race_search,
    "tpe_one_seed": partial(optuna_search, sampler="TPESampler", seeds=1),
    "tpe_three_seeds": partial(optuna_search, sampler="TPESampler", seeds=3),
    "gp_one_seed": partial(optuna_search, sampler="GPSampler", seeds=1),
    "gp_three_seeds": partial(optuna_search, sampler="GPSampler", seeds=3),
    "smac_one_seed": partial(smac_search, seeds=1),
    "smac_three_seeds": partial(smac_search, seeds=3),
}
USUAL_METHODS = ["one_seed", "three_seeds", "tpe_one_seed", "default"]


class Estimate(NamedTuple):
    """A mean regret. Its standard error is NaN for one repeat, and both are NaN for none."""

    regret: float
    standard_error: float
    repeats: int

    @classmethod
    def of(cls, regrets: Sequence[float]) -> "Estimate":
        count = len(regrets)
        error = float(np.std(regrets, ddof=1)) / math.sqrt(count) if count > 1 else math.nan
        return cls(float(np.mean(regrets)) if count else math.nan, error, count)

    @classmethod
    def over_tables(cls, estimates: Sequence["Estimate"]) -> "Estimate":
        """The error is that of the repeats on these very tables. It says nothing of how other tables would differ.

        If a table has one repeat only, the error comes from the spread between the tables, which overstates it.
        """
        regrets, errors, repeats = zip(*estimates, strict=True)
        error = cls.of(regrets).standard_error if min(repeats) == 1 else math.hypot(*errors) / len(errors)
        return cls(float(np.mean(regrets)), error, min(repeats))

    def __str__(self) -> str:
        error = "" if math.isnan(self.standard_error) else f" ± {self.standard_error:.3f}"
        return f"{self.regret:.3f}{error}" if self.repeats else "-"


class Record:
    """The regret of every finished search. With a file, it starts from the searches there, and appends new ones."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._regrets: dict[tuple[str, str, int], dict[int, float]] = defaultdict(dict)
        for line in path.read_text().splitlines() if path and path.exists() else ():
            self._remember(json.loads(line))

    def regrets(self, table: str, method: str, budget: int) -> Mapping[int, float]:
        """By the number of the repeat."""
        return self._regrets[table, method, budget]

    def add(self, search: Mapping[str, Any]) -> None:
        self._remember(search)
        if self._path:
            with self._path.open("a") as file:
                file.write(json.dumps(search) + "\n")

    def _remember(self, search: Mapping[str, Any]) -> None:
        for budget, regret in search["regrets"].items():
            self._regrets[search["table"], search["method"], int(budget)][search["repeat"]] = regret


def generator(table: Table, repeat: int) -> np.random.Generator:
    """Each table has its own streams, so that the errors on different tables are independent."""
    return np.random.default_rng([zlib.crc32(table.name.encode()), repeat])


def random_regrets(table: Table, budget: int, seeds: int) -> list[float]:
    """Many random searches at once. Each tries different candidates, and takes the first with the best mean."""
    rng, (candidates, recorded) = generator(table, 0), table.scores.shape
    tried = rng.random((RANDOM_REPEATS, candidates)).argsort(axis=1)[:, : budget // seeds]
    means = table.scores[tried[:, :, None], rng.integers(recorded, size=(*tried.shape, seeds))].mean(axis=2)
    return table.regrets[tried[np.arange(RANDOM_REPEATS), means.argmax(axis=1)]].tolist()


def replay(path: Path, method: str, budget: int, repeat: int) -> dict[str, Any]:
    """Runs one search, and returns its line of the record."""
    table, began = read_table(path), time.process_time()
    recommended = SEARCHES[method](table, budget, generator(table, repeat))
    regrets = {spent: float(table.regrets[candidate]) for spent, candidate in recommended.items()}
    seconds = round(time.process_time() - began, 2)
    return {"table": table.name, "method": method, "repeat": repeat, "cpu_seconds": seconds, "regrets": regrets}


def fill(record: Record, args: argparse.Namespace) -> None:
    """Runs the searches that the record lacks. Every table gets its first repeat before any gets its second."""
    with Parallel(args.workers, return_as="generator_unordered") as parallel:
        for repeat in range(args.repeats):
            for budget in sorted(args.budget, reverse=True):  # a long search may answer for the shorter ones too
                missing = [
                    delayed(replay)(path, method, budget, repeat)
                    for method in args.method
                    for path in args.tables
                    if method in SEARCHES and repeat not in record.regrets(read_table(path).name, method, budget)
                ]
                for search in parallel(missing):
                    record.add(search)


def estimate(record: Record, table: Table, method: str, budget: int) -> Estimate:
    if method in RANDOM_SEEDS:
        return Estimate.of(random_regrets(table, budget, RANDOM_SEEDS[method]))
    return Estimate.of(list(record.regrets(table.name, method, budget).values()))


def show(budget: int, found: Mapping[str, Mapping[str, Estimate]]) -> None:
    """Prints a Markdown table, with a row for each table of curves and a column for each method."""
    methods = list(next(iter(found.values())))
    means = [Estimate.over_tables([row[method] for row in found.values()]) for method in methods]
    rows: list[Iterable[object]] = [[f"Budget {budget}", *methods], ["---"] * (len(methods) + 1)]
    rows += [[name, *row.values()] for name, row in found.items()]
    rows += [["Mean", *means], ["Fewest repeats", *(mean.repeats for mean in means)]]
    print(*(f"| {' | '.join(map(str, row))} |" for row in rows), sep="\n", end="\n\n")


def as_json(found: Estimate, details: bool) -> Any:
    fields = {name: None if math.isnan(value) else value for name, value in found._asdict().items()}
    return fields if details else fields["regret"]


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("tables", metavar="TABLE", nargs="+", type=Path)
    add("--budget", type=int, action="append", metavar="N", help="runs in a search; repeatable (30, 100 and 300)")
    add(
        "--method",
        action="append",
        choices=[*RANDOM_SEEDS, *SEARCHES],
        help="repeatable (" + ", ".join(USUAL_METHODS) + ")",
    )
    add("--repeats", type=int, default=20, metavar="N", help="searches on each table (20); 0 only reads --record")
    add("--record", type=Path, metavar="FILE", help="keep each finished search here, and repeat none that it holds")
    add("--json", action="store_true", help="print each table's regrets at one budget (100) as JSON")
    add("--details", action="store_true", help="with --json: standard errors and repeats too")
    add("--workers", type=int, default=-1, metavar="N", help="processes (one for each core)")
    args = parser.parse_args(argv)
    args.budget = list(dict.fromkeys(args.budget or ([100] if args.json else [30, 100, 300])))
    args.method = list(dict.fromkeys(args.method or USUAL_METHODS))
    if min(args.budget) < 3 or args.repeats < (0 if args.record else 1) or args.workers == 0:
        parser.error("--budget must be at least 3, and --repeats and --workers at least 1")
    if args.json and len(args.budget) > 1:
        parser.error("--json prints one budget. Give --budget once.")
    for path in args.tables:
        try:
            read_table(path)
        except KeyError as error:
            parser.error(f"{path} has no column {error}")
        except (OSError, EOFError, ValueError) as error:
            parser.error(f"{path} can't be used: {error}")
    return args


def main(argv: Sequence[str] | None = None) -> None:
    args = parse(argv)
    record, tables = Record(args.record), [read_table(path) for path in args.tables]
    fill(record, args)
    for budget in args.budget:
        found = {t.name: {method: estimate(record, t, method, budget) for method in args.method} for t in tables}
        if args.json:
            plain = {name: {m: as_json(row[m], args.details) for m in row} for name, row in found.items()}
            print(json.dumps(plain, indent=2))
        else:
            show(budget, found)


if __name__ == "__main__":
    main()
