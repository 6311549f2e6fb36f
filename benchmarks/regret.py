"""Replay searches on recorded learning curves, and measure how far their choices fall below the best configuration.

A table is a CSV file, plain or gzipped, in ARLBench's format: `run_id` (the configuration), `seed`, `budget` (the
step), `performance` (empty where training diverged) and an `hp_config.NAME` column for each hyperparameter (empty
where it doesn't apply). docs/search.md describes the method.
"""

import argparse
import csv
import gzip
import json
import math
import random
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import fmean, median
from typing import Any

import numpy as np
import optuna
from joblib import Parallel, delayed
from numpy.typing import NDArray

from sweep.model import Params
from sweep.search_spaces.loading import load
from sweep.search_spaces.spaces import Dimension
from sweep.strategies.base import Decision, SeedScore, furthest
from sweep.strategies.contest import Contest
from sweep.strategies.domain import Domain
from sweep.strategies.race import Race

Array = NDArray[np.float64]
Choice = tuple[int, int]  # a recorded configuration, and how many of its seeds the search saw

PREFIX = "hp_config."
MOST_CHOICES = 8  # a column with more distinct numbers is a range


@dataclass(frozen=True)
class Table:
    space: Mapping[str, Dimension]
    points: Array  # configuration × hyperparameter, from 0 to 1
    finals: Array  # configuration × seed; minus infinity where training diverged
    areas: Array

    def nearest(self, values: Params) -> int:
        return int(np.square(self.points - place(self.space, values)).sum(axis=1).argmin())

    def counted(self) -> Array:
        """The final scores, with a diverged run at the worst finite one."""
        return np.maximum(self.finals, self.finals[np.isfinite(self.finals)].min())


def place(space: Mapping[str, Dimension], values: Params) -> Array:
    """Each hyperparameter on its own scale from 0 to 1, and in the middle where it doesn't apply."""
    point = np.array(Domain(space, {}).encode(values), dtype=float)
    for index, dimension in enumerate(space.values()):
        if (count := len(dimension.choices or ())) > 1:
            point[index] = (point[index] * count - 0.5) / (count - 1)
    return np.nan_to_num(point, nan=0.5)


def read_table(path: Path) -> Table:
    """A run's score is its last evaluation. A run that the table lacks counts as diverged."""
    configs: dict[str, Params] = {}
    curves: dict[tuple[str, str], dict[float, float]] = defaultdict(dict)
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig", newline="") as file:
        for row in csv.DictReader(file):
            if row["run_id"] not in configs:
                cells = {name: text for name, text in row.items() if name.startswith(PREFIX) and text}
                configs[row["run_id"]] = {name.removeprefix(PREFIX): _cell(text) for name, text in cells.items()}
            curves[row["run_id"], row["seed"]][float(row["budget"])] = float(row["performance"] or "nan")
    seeds = sorted({seed for _, seed in curves})
    scores = np.array([[_scores(curves.get((config, seed), {0: math.nan})) for seed in seeds] for config in configs])
    if len(seeds) < 3 or not np.isfinite(scores).any():
        raise ValueError("it needs three seeds or more, and some finite performance")
    space = infer_space(list(configs.values()))
    points = np.array([place(space, values) for values in configs.values()])
    return Table(space, points, scores[:, :, 0], scores[:, :, 1])


def _cell(text: str) -> Any:
    try:
        number = float(text)
    except ValueError:
        return {"True": True, "False": False}.get(text, text)
    return int(number) if number.is_integer() else number


def _scores(curve: Mapping[float, float]) -> SeedScore:
    final, area = curve[max(curve)], fmean(curve.values())
    return SeedScore(final, area) if math.isfinite(final) else SeedScore(-math.inf, -math.inf)


def infer_space(configs: Sequence[Params]) -> dict[str, Dimension]:
    """The space that the recorded configurations were drawn from. Names that all of them have come first."""
    columns: dict[str, list[Any]] = defaultdict(list)
    for values in configs:
        for name, value in values.items():
            columns[name].append(value)
    space: dict[str, Dimension] = {}
    for name in sorted(columns, key=lambda name: -len(columns[name])):
        when = _condition(name, space, configs) if len(columns[name]) < len(configs) else {}
        space[name] = replace(_dimension(columns[name]), when=when)
    return space


def _dimension(values: Sequence[Any]) -> Dimension:
    if any(isinstance(value, str) for value in values):
        return Dimension(choices=tuple(sorted(set(values), key=str)))
    if len(set(values)) <= MOST_CHOICES:
        return Dimension(choices=tuple(sorted(set(values))))
    low, middle, high = min(values), median(values), max(values)
    # The scale is the one on which the median lies nearer to the middle.
    linear = abs((middle - low) / (high - low) - 0.5)
    log = low > 0 and abs(math.log(middle / low) / math.log(high / low) - 0.5) < linear
    return Dimension(low=low, high=high, log=log, integer=all(isinstance(value, int) for value in values))


def _condition(name: str, space: Mapping[str, Dimension], configs: Sequence[Params]) -> dict[str, tuple[Any, ...]]:
    """The choices of another name under which, and only under which, this one is recorded."""
    for other, dimension in space.items():
        allowed = {values[other] for values in configs if name in values and other in values}
        if dimension.choices and all((values.get(other) in allowed) == (name in values) for values in configs):
            return {other: tuple(allowed)}
    return {}


def leader(table: Table, configs: Sequence[int], seeds: int) -> Choice:
    """The best mean; as in the report, below all others if half its seeds diverged, and the first of equals."""
    counted, diverged = table.counted()[:, :seeds], np.isinf(table.finals[:, :seeds])
    return max(configs, key=lambda config: (diverged[config].mean() < 0.5, counted[config].mean())), seeds


def random_search(table: Table, budget: int, repeat: int, seeds: int) -> Choice:
    rng, domain = random.Random(repeat), Domain(table.space, {})
    proposals = (domain.decode([rng.random() for _ in table.space]) for _ in range(budget // seeds))
    return leader(table, [table.nearest(values) for values in proposals], seeds)


def plain_tpe(table: Table, budget: int, repeat: int) -> Choice:
    """Optuna as it comes, told each result before its next proposal."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=repeat))
    configs, counted = [], table.counted()
    for _ in range(budget):
        trial = study.ask()
        configs.append(table.nearest(_suggest(trial, table.space)))
        study.tell(trial, float(counted[configs[-1], 0]))
    return leader(table, configs, 1)


def _suggest(trial: optuna.Trial, space: Mapping[str, Dimension]) -> Params:
    values: dict[str, Any] = {}
    for name, dimension in space.items():
        if not all(values.get(other) in allowed for other, allowed in dimension.when.items()):
            continue
        if dimension.choices:
            values[name] = trial.suggest_categorical(name, dimension.choices)
        elif dimension.integer:
            values[name] = trial.suggest_int(name, int(dimension.low), int(dimension.high), log=dimension.log)
        else:
            values[name] = trial.suggest_float(name, dimension.low, dimension.high, log=dimension.log)
    return values


def default_search(table: Table, budget: int, repeat: int) -> Choice:
    """The product's strategy, with what a sweep file that gives only a space and a budget would get."""
    (group,) = load({"name": "regret", "function": "train.py:train", "search": {"space": {"x": [0, 1]}}}).groups
    assert group.search is not None
    seeds = group.seeds[: table.finals.shape[1]]
    contest = Contest(
        seeds, group.race, group.first_look, space=table.space, sampler=group.search.sampler, seed=repeat, budget=budget
    )

    def score(key: str, seed: int) -> SeedScore:
        # Proposals that take the same recorded configuration each pay for their runs, and get the same scores.
        config = table.nearest(json.loads(key))
        return SeedScore(table.finals[config, seed], table.areas[config, seed])

    race, log, results = Race(contest), list[Decision](), {}
    while isinstance(decision := race.decide(log, results), Decision):
        log.append(decision)
        results |= {request: score(request.config, request.seed) for request in decision.requests}
    assert decision is None and sum(request.fraction for request in furthest(log)) <= budget
    final = race.outlook(log).rounds[-1]
    return leader(table, [table.nearest(json.loads(key)) for key in final.entrants], final.seeds)


METHODS: dict[str, Callable[[Table, int, int], Choice]] = {
    "one_seed": partial(random_search, seeds=1),
    "three_seeds": partial(random_search, seeds=3),
    "tpe_one_seed": plain_tpe,
    "default": default_search,
}


def regrets(table: Table, method: str, budget: int, repeat: int) -> tuple[float, float]:
    """One search's regret, with its choice valued on all seeds, and on those alone that the search did not see."""
    order = np.random.default_rng(repeat).permutation(table.finals.shape[1])
    table = replace(table, finals=table.finals[:, order], areas=table.areas[:, order])
    config, seen = METHODS[method](table, budget, repeat)
    counted = table.counted()
    means = counted.mean(axis=1)
    scale = (means.max() - np.median(means)) or np.ptp(means) or 1
    unseen = counted[config, seen:].mean() if seen < len(order) else math.nan
    return float((means.max() - means[config]) / scale), float((means.max() - unseen) / scale)


def measure(table: Table, method: str, budget: int, repeats: int, workers: int) -> dict[str, float | None]:
    found = np.array(Parallel(workers)(delayed(regrets)(table, method, budget, repeat) for repeat in range(repeats)))
    regret, unseen = found.mean(axis=0).tolist()
    error = float(found[:, 0].std(ddof=1) / math.sqrt(repeats)) if repeats > 1 else None
    return {"regret": regret, "standard_error": error, "unseen": None if math.isnan(unseen) else unseen}


def show(title: str, figures: Mapping[str, Mapping[str, float | None]]) -> None:
    methods = list(next(iter(figures.values())))
    rows = {name: [math.nan if value is None else value for value in row.values()] for name, row in figures.items()}
    width = max(map(len, [title, *rows]))
    print(f"{title:{width}}", *(f"{method:>13}" for method in methods))
    for name, row in [*rows.items(), ("mean", np.mean(list(rows.values()), axis=0))]:
        print(f"{name:{width}}", *(f"{'-':>13}" if math.isnan(value) else f"{value:13.3f}" for value in row))
    print()


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", metavar="TABLE", nargs="+", type=Path)
    parser.add_argument("--budget", type=int, default=100, metavar="N", help="runs for each search (100)")
    parser.add_argument("--repeats", type=int, default=100, metavar="N", help="searches on each table (100)")
    parser.add_argument("--json", action="store_true", help="print each table's regrets as JSON")
    parser.add_argument("--details", action="store_true", help="with --json: standard errors and unseen seeds too")
    parser.add_argument("--method", action="append", choices=METHODS, help="measure only this; may be repeated")
    parser.add_argument("--workers", type=int, default=-1, metavar="N", help="processes (one for each core)")
    args = parser.parse_args(argv)
    if args.budget < 3 or args.repeats < 1 or args.workers == 0:
        parser.error("--budget must be at least 3, and --repeats and --workers at least 1")
    tables = {}
    for path in args.tables:
        try:
            tables[path.name.removesuffix(".gz").removesuffix(".csv")] = read_table(path)
        except KeyError as error:
            parser.error(f"{path} has no column {error}")
        except (OSError, EOFError, ValueError) as error:
            parser.error(f"{path} can't be used: {error}")
    found = {
        name: {m: measure(table, m, args.budget, args.repeats, args.workers) for m in args.method or METHODS}
        for name, table in tables.items()
    }

    def figures(kind: str) -> dict[str, dict[str, float | None]]:
        return {name: {method: row[method][kind] for method in row} for name, row in found.items()}

    if args.json:
        print(json.dumps(found if args.details else figures("regret"), indent=2))
    else:
        show("Regret", figures("regret"))
        show("Regret on unseen seeds", figures("unseen"))


if __name__ == "__main__":
    main()
