"""Whether the report's 95% and 5% mean what they say, on simulated scores and on recorded ones.

python benchmarks/calibration.py [--repeats 4000] [--only-intervals] [TABLE.csv[.gz] ...]

A table is in ARLBench's format, with the columns run_id, seed, budget and performance.
"""

import argparse
import csv
import gzip
import statistics
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from scipy import stats

from sweep.analysis.estimates import estimate
from sweep.analysis.groups import Analysis, overall
from sweep.analysis.intervals import estimate_among, peers_of
from sweep.analysis.scores import judge
from sweep.analysis.stability import iqm_interval
from sweep.model import Config, Curve, GroupResults, Outcome, Run, RunResult, Scoring, Trainer

Rng = np.random.Generator
TRAINER = Trainer("function", "simulated")
SEEDS = (3, 5, 10, 25)


@dataclass(frozen=True)
class Population:
    """The scores that one configuration can give."""

    draw: Callable[[Rng, int], np.ndarray]
    mean: float
    iqm: float


def simulated(draw: Callable[[Rng, int], np.ndarray]) -> Population:
    many = draw(np.random.default_rng(1), 2_000_000)
    return Population(draw, many.mean(), stats.trim_mean(many, 0.25))


def recorded(scores: np.ndarray) -> Population:
    """A configuration's seeds, drawn with replacement. Repeated four times, their quarters are exact."""
    return Population(lambda rng, n: rng.choice(scores, n), scores.mean(), stats.trim_mean(np.repeat(scores, 4), 0.25))


SHAPES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "skewed": lambda rng, n: -rng.lognormal(size=n),  # a ceiling, and a long tail of bad seeds
    "two-peaked": lambda rng, n: (rng.random(n) > 0.2) + rng.normal(0, 0.05, n),  # one seed in five never learns
}


def read_table(path: Path) -> np.ndarray:
    """Configurations × seeds, scored as the product scores them, with a diverged run at the table's worst."""
    points = defaultdict(lambda: defaultdict(list))
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
        for row in csv.DictReader(file):
            points[row["run_id"]][row["seed"]].append((float(row["budget"]), float(row["performance"] or "nan")))
    curves = [[Curve(*zip(*sorted(run), strict=True)) for run in seeds.values()] for seeds in points.values()]
    scores = [[judge(Outcome("finished", {"return": curve}), Scoring()).score for curve in row] for row in curves]
    table = np.array(scores, dtype=float)
    return np.where(np.isnan(table), np.nanmin(table), table)


@cache
def config(index: int) -> Config:
    return Config(TRAINER, {"index": index}, {"index": index})


def analysed(table: Sequence[Sequence[float]]) -> Analysis:
    """The product's own analysis of configurations × seeds, with the first as the baseline."""
    configs = tuple(map(config, range(len(table))))
    runs = tuple(
        RunResult(Run(TRAINER, each.params, each.identity, None, seed, None), each.key, "tune", "done", float(score))
        for each, scores in zip(configs, table, strict=True)
        for seed, score in enumerate(scores)
    )
    return overall(GroupResults("main", (None,), configs, runs, baseline=configs[0].key))


def covers(interval: tuple[float, float], truth: float) -> bool:
    slack = 1e-9 * abs(truth)  # a constant population's mean may be off in its last digit
    return interval[0] - slack <= truth <= interval[1] + slack


def coverage(populations: Sequence[Population], repeats: int, rng: Rng) -> list[str]:
    means, iqms = [], []
    for n in SEEDS:
        draws = [(p, p.draw(rng, n).tolist()) for p in rng.choice(populations, repeats)]
        means.append(statistics.fmean(covers(estimate(scores).ci, p.mean) for p, scores in draws))
        if n in (5, 10):
            iqms.append(statistics.fmean(covers(iqm_interval(scores), p.iqm) for p, scores in draws))
    return [f"{share:.1%}" for share in means + iqms]


def shown_intervals(populations: Sequence[Population], configs: int, repeats: int, rng: Rng) -> list[list[float]]:
    """For one of `configs` configurations on five seeds, and for their leader on five fresh ones.

    Each gives how often Student's t covers, how often the report's interval does, and the ratio of their mean widths.
    """
    rows: tuple[list[list[float]], ...] = ([], [])
    for _ in range(repeats):
        chosen = [populations[i] for i in rng.choice(len(populations), configs, replace=len(populations) < configs)]
        tuning = [population.draw(rng, 5).tolist() for population in chosen]
        leader = chosen[int(np.argmax(np.mean(tuning, axis=1)))]
        fresh = leader.draw(rng, 5).tolist()
        estimates = estimate_among(tuning[0], peers_of(tuning)), estimate_among(fresh, peers_of([*tuning, fresh]))
        for row, each, truth in zip(rows, estimates, (chosen[0].mean, leader.mean), strict=True):
            row.append([covers(each.ci, truth), covers(each.interval, truth), np.ptp(each.ci), np.ptp(each.interval)])
    return [[t, ours, wide / narrow] for t, ours, narrow, wide in (np.mean(row, axis=0) for row in rows)]


def show_intervals(sources: dict[str, list[Population]], configs: int, repeats: int) -> None:
    rng = np.random.default_rng(configs)
    found = {name: shown_intervals(populations, configs, repeats, rng) for name, populations in sources.items()}
    if tables := [figures for name, figures in found.items() if name not in SHAPES]:
        found["the tables' average"] = np.mean(tables, axis=0).tolist()
    show(
        f"The interval of a mean, among {configs} configurations of five seeds",
        ["t covers", "Ours covers", "Width over t's", "Fresh: t covers", "Ours covers", "Width over t's"],
        {
            name: [cell for t, ours, width in figures for cell in (f"{t:.1%}", f"{ours:.1%}", f"{width:.2f}")]
            for name, figures in found.items()
        },
    )


def false_claims(populations: Sequence[Population], repeats: int, rng: Rng) -> list[str]:
    """Among identical configurations, every winner and every gain over the baseline is false."""

    def sweeps(configs: int, seeds: int, times: int) -> list[Analysis]:
        return [analysed([p.draw(rng, seeds) for _ in range(configs)]) for p in rng.choice(populations, times)]

    winners = [[a.winner for a in sweeps(k, n, repeats)] for k, n in ((2, 5), (2, 10), (5, 5))]
    twenty = sweeps(20, 5, repeats // 4)
    gains = [any(difference.real for difference in a.differences.values()) for a in twenty]
    dismissed = [not next(s.contender for s in a.ranked if s.key == config(0).key) for a in twenty]
    return [f"{statistics.fmean(events):.1%}" for events in (*winners, gains, dismissed)]


def bias(draw: Callable[[Rng], tuple[np.ndarray, np.ndarray]], repeats: int, rng: Rng) -> list[str]:
    """`draw` gives 20 configurations × 10 seeds, and their true means. The last five seeds are the fresh ones."""
    tuning, fresh, truth, covered = [], [], [], []
    for _ in range(repeats // 4):
        table, means = draw(rng)
        leader = analysed(table[:, :5]).leader
        index = leader.config.params["index"]
        again = estimate(table[index, 5:].tolist())
        tuning.append(leader.sample.mean)
        fresh.append(again.mean)
        truth.append(means[index])
        covered.append((covers(leader.sample.estimate.ci, means[index]), covers(again.ci, means[index])))
    averages = [f"{statistics.fmean(values):.4g}" for values in (truth, tuning, fresh)]
    return averages + [f"{share:.1%}" for share in np.mean(covered, axis=0)]


def contest(populations: Sequence[Population]) -> Callable[[Rng], tuple[np.ndarray, np.ndarray]]:
    def draw(rng: Rng) -> tuple[np.ndarray, np.ndarray]:
        chosen = rng.choice(populations, 20, replace=len(populations) < 20)
        return np.array([p.draw(rng, 10) for p in chosen]), np.array([p.mean for p in chosen])

    return draw


def show(title: str, columns: Sequence[str], rows: dict[str, list[str]]) -> None:
    print(f"\n{title}\n\n| Scores | {' | '.join(columns)} |\n|---|{'---:|' * len(columns)}")
    for name, cells in rows.items():
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", type=Path)
    parser.add_argument("--repeats", type=int, default=4000)
    parser.add_argument("--only-intervals", action="store_true", help="only the intervals that the report shows")
    options = parser.parse_args()
    rng, repeats = np.random.default_rng(0), options.repeats
    sources = {name: [simulated(draw)] for name, draw in SHAPES.items()}
    sources |= {path.name.split(".")[0]: list(map(recorded, read_table(path))) for path in options.tables}
    for configs in (8, 2):
        show_intervals(sources, configs, repeats)
    if options.only_intervals:
        return
    show(
        "Coverage of Student's t interval, and of the IQM's",
        [*(f"Mean, {n} seeds" for n in SEEDS), "IQM, 5 seeds", "IQM, 10 seeds"],
        {name: coverage(populations, repeats, rng) for name, populations in sources.items()},
    )
    show(
        "False claims among identical configurations (configurations × seeds)",
        ["Winner, 2 × 5", "Winner, 2 × 10", "Winner, 5 × 5", "Any difference, 20 × 5", "Dismissed, 20 × 5"],
        {name: false_claims(populations, repeats, rng) for name, populations in sources.items()},
    )
    show(
        "The leader of 20 configurations on 5 seeds, and on 5 fresh ones",
        ["True mean", "Tuning", "Fresh", "Tuning covers", "Fresh covers"],
        {name: bias(contest(populations), repeats, rng) for name, populations in sources.items()},
    )


if __name__ == "__main__":
    main()
