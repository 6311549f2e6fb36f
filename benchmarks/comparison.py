"""Whether `sweep compare` keeps its promises on scores whose truth is known, and whether it agrees with rliable.

python benchmarks/comparison.py [--part verdicts|intervals|rliable] TABLE.csv[.gz] ...

The tables are in ARLBench's format. docs/compare.md describes the method. The part `rliable` needs that package.
"""

import argparse
import importlib.util
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

sys.path.insert(0, str(Path(__file__).parents[1]))  # so that this file runs as a script from any folder

from benchmarks.replay.ours import plan_of, written
from benchmarks.replay.tables import Table, read_table
from sweep.analysis.aggregates import improvement, pooled_iqm, pooled_iqm_interval, profile
from sweep.analysis.common_scale import common_scales
from sweep.analysis.comparison import pairs_of, value
from sweep.analysis.estimates import ALPHA
from sweep.analysis.intervals import peers_of
from sweep.analysis.methods import methods_of
from sweep.analysis.scores import REVISION
from sweep.model import Curve, GroupResults, Outcome, Params, SweepResults
from sweep.state.runs import result_of, seed_score
from sweep.strategies.base import Decision, Request, SeedScore
from sweep.strategies.grid import confirmation

Rng = np.random.Generator
Keys = Mapping[str, Any]  # of a sweep file


@dataclass(frozen=True)
class Landscape:
    """What stands in for training on one environment."""

    name: str
    space: Keys
    configs: Sequence[Params]  # from which grids are drawn
    train: Callable[[Params, Rng], Curve]
    gain: float  # half of the way from the median configuration's true score to the best one's


def recorded(table: Table) -> Landscape:
    """A proposal takes the nearest recorded configuration, and a run draws one of its seeds with replacement."""

    def train(params: Params, rng: Rng) -> Curve:
        curves = table.curves[table.nearest(params)]
        return curves[rng.integers(len(curves))]

    space, means = {name: written(each) for name, each in table.space.items()}, table.scores.mean(axis=1)
    return Landscape(table.name, space, table.candidates, train, float(means.max() - np.median(means)) / 2)


def hills(number: int, seed: int) -> Landscape:
    """One to four smooth hills in two to five dimensions. The noise is small, so a search can settle on a low hill."""
    rng = np.random.default_rng([seed, number])
    names, count = [f"x{index}" for index in range(rng.integers(2, 6))], rng.integers(1, 5)
    centres, heights = rng.random((count, len(names))), np.linspace(1, 0.6, count)
    width, noise = rng.uniform(0.1, 0.2) * np.sqrt(len(names)), rng.uniform(0.02, 0.1)

    def height(params: Params) -> float:
        distances = np.square([params[name] for name in names] - centres).sum(axis=1)
        return float((heights * np.exp(-distances / 2 / width**2)).max())

    def train(params: Params, rng: Rng) -> Curve:
        return Curve((1,), (float(rng.normal(height(params), noise)),))

    configs = [dict(zip(names, point, strict=True)) for point in rng.random((256, len(names))).tolist()]
    gain = (1 - float(np.median(list(map(height, configs))))) / 2
    return Landscape(f"hills-{number}", {name: {"low": 0.0, "high": 1.0} for name in names}, configs, train, gain)


@dataclass(frozen=True)
class Recipe:
    """A way to tune: a grid of so many configurations, or else a search."""

    keys: Keys
    grid: int = 0
    slow: bool = False  # it is repeated half as often


RECIPES = {
    "None, 5 seeds": Recipe({"seeds": 5}, grid=1),
    "Grid of 4 × 2 seeds": Recipe({"seeds": 2}, grid=4),
    "Grid of 8 × 5 seeds": Recipe({"seeds": 5}, grid=8),
    "`random`, 30 × 1 seed": Recipe({"seeds": 1, "race": False, "search": {"sampler": "random", "budget": 30}}),
    "`tpe`, 30 runs": Recipe({"search": {"sampler": "tpe", "budget": 30}}),
    "`gp`, 30 runs": Recipe({"search": {"budget": 30}}),
    "`gp`, 100 runs": Recipe({"search": {"budget": 100}}, slow=True),
}


def tuned(keys: Keys, landscape: Landscape, fresh_seeds: int, rng: Rng) -> GroupResults:
    """One tuning by the product's own strategy, and then its leader's fresh seeds. Only training is replaced."""
    plan = plan_of({"env": landscape.name, **keys})
    strategy, log = plan.strategy(), list[Decision]()
    outcomes: dict[Request, Outcome] = {}
    scores: dict[Request, SeedScore] = {}

    def train(decision: Decision) -> None:
        for request in (request for request in decision.requests if request not in outcomes):
            curve = landscape.train(plan.entries[request.config].config.params, rng)
            outcomes[request] = Outcome("finished", {"return": curve})
            runs = [(plan.runs_of(request)[0], outcomes[request])]
            scores[request] = seed_score(runs, plan.scoring, REVISION, plan.area_window)

    while isinstance(decision := strategy.decide(log, scores), Decision):
        log.append(decision)
        train(decision)
    outlook = strategy.outlook(log)

    def results() -> GroupResults:
        return GroupResults(
            plan.name,
            plan.group.envs,
            tuple(plan.entries[key].config for key in dict.fromkeys(request.config for request in outcomes)),
            tuple(result_of(plan.runs_of(request)[0], outcomes[request], plan.scoring) for request in outcomes),
            space=plan.space,
            rounds=outlook.rounds,
            eliminated=outlook.eliminated,
            model=outlook.model,
            adaptive=plan.is_adaptive,
        )

    if len(plan.entries) > 1:
        train(confirmation(results(), fresh_seeds).decide((), {}))
    return results()


def repeated(recipe: Recipe, landscape: Landscape, arguments: argparse.Namespace) -> list[list[GroupResults]]:
    """Sets of tunings of one method. Each grid is tuned five times, and each search has its own `search.seed`."""
    rng = np.random.default_rng([arguments.seed, *landscape.name.encode()])
    repeats, fresh_seeds = arguments.tunings, arguments.fresh_seeds
    if recipe.grid:
        grids = (rng.choice(len(landscape.configs), recipe.grid, replace=False) for _ in range(repeats))
        files = [[{**recipe.keys, "configs": [dict(landscape.configs[index]) for index in grid]}] * 5 for grid in grids]
    else:
        seeds = rng.integers(2**20, size=repeats // (1 + recipe.slow)).tolist()
        search = {**recipe.keys["search"], "space": landscape.space}
        files = [[{**recipe.keys, "search": search | {"seed": seed}} for seed in seeds]]
    return [[tuned(keys, landscape, fresh_seeds, rng) for keys in alike] for alike in files]


def verdicts(landscapes: Sequence[Landscape], tunings: Sequence[Sequence[GroupResults]]) -> list[list[bool]]:
    """A row for each pair of identical methods. `tunings` has a list for each environment, as with `per_env`.

    A row says whether their configurations differ, whether one is called better, and whether the first is called
    better once all its scores have gained `gain`.
    """
    groups = [replace(part, name=str(index)) for parts in tunings for index, part in enumerate(parts)]
    envs, scales = [landscape.name for landscape in landscapes], common_scales(groups)
    if len(scales) < len(envs):  # every run diverged, and `compare` would refuse
        return []
    methods = methods_of(SweepResults("replay", tuple(groups), Path()))
    valued = [value(method, scales, envs) for method in methods if all(env in method.runs for env in envs)]
    gains = [landscape.gain / np.ptp(scales[landscape.name].bounds) for landscape in landscapes]
    found = []
    for first, second in combinations(valued, 2):
        gained = replace(first, scaled=[scores + gain for scores, gain in zip(first.scaled, gains, strict=True)])
        (same,), (other,) = pairs_of([first, second]), pairs_of([gained, second])
        found.append([same.differs, same.better is not None, other.better is gained])
    return found


def show_verdicts(tables: Sequence[Table], arguments: argparse.Namespace) -> None:
    print("| Scores | Tuning | Environments | Configurations differ | Called better | Power | Called better, on each |")
    print("|---|---|---:|---:|---:|---:|---|")
    made_up = [hills(number, arguments.seed) for number in range(arguments.hills)]
    kinds = {"recorded": list(map(recorded, tables)), "hills": made_up}
    for kind, landscapes in kinds.items():
        for name, recipe in RECIPES.items() if landscapes else ():
            tunings = [repeated(recipe, each, arguments) for each in landscapes]
            for envs in (1, 3) if len(landscapes) >= 3 else (1,):
                rates = []
                for first in range(len(landscapes)):
                    sets = zip(*in_turn(tunings, first, envs), strict=True)
                    found = [row for alike in sets for row in verdicts(in_turn(landscapes, first, envs), alike)]
                    rates.append(np.mean(found, axis=0))
                averages = " | ".join(f"{rate:.1%}" for rate in np.mean(rates, axis=0))
                each = " ".join(f"{better:.1%}" for _, better, _ in rates)
                print(f"| {kind} | {name} | {envs} | {averages} | {each} |", flush=True)


def in_turn(items: Sequence[Any], first: int, count: int) -> list[Any]:
    return [items[(first + step) % len(items)] for step in range(count)]


def unit_scores(table: Table) -> np.ndarray:
    """Configurations × seeds, scaled from 0 to 1."""
    return (table.scores - table.scores.min()) / np.ptp(table.scores)


def plain_bootstrap(scores: Sequence[np.ndarray], rng: Rng) -> np.ndarray:
    """The percentile interval of the IQM from a stratified bootstrap, as Agarwal and others give it."""
    resamples = np.hstack([rng.choice(each, (2000, len(each))) for each in scores])
    return np.quantile(stats.trim_mean(resamples, 0.25, axis=1), [ALPHA / 2, 1 - ALPHA / 2])


def coverage(tables: Sequence[np.ndarray], seeds: int, rng: Rng) -> list[float]:
    """One comparison of two untuned methods from the better half of each table: which intervals hold the truth."""
    better_halves = [table[np.argsort(-table.mean(axis=1))[: len(table) // 2]] for table in tables]
    populations = [[rng.choice(half) for half in better_halves] for _ in range(2)]
    first, second = ([rng.choice(each, seeds) for each in population] for population in populations)
    iqm = stats.trim_mean(np.repeat(populations[0], 4), 0.25)  # repeated four times, the quarters are exact
    ours = pooled_iqm_interval(first, [peers_of(pair) for pair in zip(first, second, strict=True)])
    threshold = rng.choice(np.ravel(populations[0]), 1)
    _, low, high = profile(first, threshold)
    cases = [
        (plain_bootstrap(first, rng), iqm),
        (ours, iqm),
        (improvement(first, second).interval, improvement(*populations).probability),
        ((low[0], high[0]), np.mean(np.array(populations[0]) > threshold)),
    ]
    return [*(low - 1e-9 <= truth <= high + 1e-9 for (low, high), truth in cases), np.ptp(ours), np.ptp(cases[0][0])]


def show_intervals(recordings: Sequence[Table], arguments: argparse.Namespace) -> None:
    tables = list(map(unit_scores, recordings))
    print(
        "| Environments × seeds | IQM, plain bootstrap | IQM | Its width over the plain one's | Improvement | Profile |"
    )
    print("|---|---:|---:|---:|---:|---:|")
    for envs, seeds in [(1, 5), (1, 10), (3, 5), (3, 10), (6, 5)]:
        rng = np.random.default_rng(arguments.seed)
        chosen = (rng.choice(len(tables), envs, replace=envs > len(tables)) for _ in range(arguments.repeats))
        plain, ours, probability, share, width, plain_width = np.mean(
            [coverage([tables[index] for index in each], seeds, rng) for each in chosen], axis=0
        )
        cells = f"{plain:.1%} | {ours:.1%} | {width / plain_width:.1f} | {probability:.1%} | {share:.1%}"
        print(f"| {envs} × {seeds} | {cells} |", flush=True)


def show_agreement(recordings: Sequence[Table], arguments: argparse.Namespace) -> None:
    if importlib.util.find_spec("rliable") is None:
        print("rliable is not installed.")
        return
    from rliable import library, metrics

    rng, gaps, tables = np.random.default_rng(arguments.seed), [], list(map(unit_scores, recordings))
    for _ in range(arguments.repeats):
        chosen = in_turn(tables, rng.integers(len(tables)), rng.integers(1, 7))
        first, second = (np.column_stack([rng.choice(t)[:n] for t in chosen]) for n in rng.integers(2, 11, size=2))
        thresholds = np.sort(rng.choice(first.ravel(), 5))
        theirs = library.score_distributions(first, thresholds)
        gaps.append(
            [
                abs(pooled_iqm(first.T) - metrics.aggregate_iqm(first)),
                abs(improvement(first.T, second.T).probability - metrics.probability_of_improvement(first, second)),
                np.abs(profile(first.T, thresholds)[0] - theirs).max(),
            ]
        )
    iqm, probability, share = np.max(gaps, axis=0)
    print(f"Largest difference from rliable: IQM {iqm:.0e}, improvement {probability:.0e}, profile {share:.0e}.")


def main() -> None:
    parts = {"verdicts": show_verdicts, "intervals": show_intervals, "rliable": show_agreement}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tables", nargs="+", type=Path)
    parser.add_argument("--repeats", type=int, default=1000, help="for intervals and rliable")
    parser.add_argument("--tunings", type=int, default=20, help="the searches, or grids, on each landscape")
    parser.add_argument("--fresh-seeds", type=int, default=10)
    parser.add_argument("--hills", type=int, default=8, help="how many made-up landscapes")
    parser.add_argument("--seed", type=int, default=0, help="of every draw, and of the made-up landscapes")
    parser.add_argument("--part", choices=parts)
    arguments = parser.parse_args()
    tables = [read_table(path) for path in arguments.tables]
    for name in [arguments.part] if arguments.part else parts:
        parts[name](tables, arguments)
        print()


if __name__ == "__main__":
    main()
