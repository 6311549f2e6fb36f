"""How often `settle` is wrong and what it costs, on simulated scores and on recorded ones, and beside AdaStop.

python -m benchmarks.settling errors [--repeats 300] [TABLE.csv[.gz] ...]
python -m benchmarks.settling finalists [--repeats 300]
python -m benchmarks.settling limits [--repeats 100000]
python -m benchmarks.settling adastop [--repeats 500]    (needs: pip install adastop)

The tables are those of benchmarks/calibration.py. All but `limits` run the product's own strategy.
"""

import argparse
import itertools
import json
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import special

from benchmarks.calibration import SHAPES, Population, Rng, read_table, recorded, show, simulated
from sweep.analysis.estimates import estimate
from sweep.analysis.settling import level, planned_looks, project
from sweep.model import Settling
from sweep.search_spaces.spaces import parse_space
from sweep.strategies.base import Decision, Outlook, Request, SeedScore, Strategy, furthest
from sweep.strategies.gp.candidates import SpaceCandidates
from sweep.strategies.gp.search import ModelSearch
from sweep.strategies.race import Race
from sweep.strategies.search_setup import SearchSetup
from sweep.strategies.settle import Settle

LIMIT = 40
EFFECT = 0.93  # standard deviations, as in AdaStop's paper
Case = tuple[Sequence[Population], float | None]  # the configurations, and `within`


def play(strategy: Strategy, score: Callable[[Request], float]) -> tuple[list[Request], Outlook]:
    log: list[Decision] = []
    results: dict[Request, SeedScore] = {}
    while isinstance(answer := strategy.decide(log, results), Decision):
        log.append(answer)
        results |= {request: SeedScore(value := score(request), value) for request in answer.requests}
    return furthest(log), strategy.outlook(log)


def settle(
    scores: Mapping[str, Sequence[float]], limit: int = LIMIT, within: float | None = None, first_look: int = 5
) -> tuple[int, Settling]:
    """The runs in all, and how it ended."""
    strategy = Settle(list(scores), range(first_look), Settling(limit, within, seeds=first_look))
    requests, outlook = play(strategy, lambda request: scores[request.config][request.seed])
    return len(requests), outlook.settling


@dataclass(frozen=True)
class SettledSweep:
    verdict: str
    wrong: bool
    runs: int
    foreseen: int  # the runs in all, by the summary's advice after five seeds


def ending(case: Case, rng: Rng) -> SettledSweep:
    """A winner is wrong unless it alone is the best. `close` is wrong if the best is further ahead than `within`."""
    populations, within = case
    scores = {str(index): population.draw(rng, LIMIT).tolist() for index, population in enumerate(populations)}
    runs, end = settle(scores, within=within)
    truths = [population.mean for population in populations]
    own = truths.pop(int(end.contenders[0]))
    wrong = max(truths) >= own if end.verdict == "winner" else end.verdict == "close" and max(truths) > own + within
    first = sorted((estimate(row[:5]) for row in scores.values()), key=lambda each: -each.mean)
    return SettledSweep(end.verdict, wrong, runs, 5 * len(first) + project(first, len(first), LIMIT, within).more_seeds)


def cases(populations: Sequence[Population], rng: Rng) -> dict[str, Callable[[], Case]]:
    """Recorded configurations come from a table's better half, and `within` is a tenth of the way to its median."""
    ranked = sorted(populations, key=lambda population: -population.mean)
    better, tenth = ranked[: max(1, len(ranked) // 2)], (ranked[0].mean - ranked[len(ranked) // 2].mean) / 10

    def some(number: int) -> list[Population]:
        return [better[index] for index in rng.choice(len(better), number, replace=False)]

    def just_outside() -> Case:
        pair = some(2)
        return pair, 0.99 * abs(pair[0].mean - pair[1].mean) or tenth

    tenth = tenth or 0.25
    identical = {
        "2 identical": lambda: (some(1) * 2, None),
        "2 identical, within": lambda: (some(1) * 2, tenth),
        "4 identical": lambda: (some(1) * 4, None),
    }
    real = {
        "2": lambda: (some(2), None),
        "2, within": lambda: (some(2), tenth),
        "8": lambda: (some(8), None),
        "8, within": lambda: (some(8), tenth),
        "2, within just under their gap": just_outside,
    }
    return identical | (real if len(better) >= 8 else {})


def errors(tables: Sequence[Path], repeats: int, rng: Rng) -> None:
    sources = {name: [simulated(draw)] for name, draw in SHAPES.items()}
    sources |= {path.name.split(".")[0]: list(map(recorded, read_table(path))) for path in tables}
    found: dict[str, dict[str, list[SettledSweep]]] = {}
    for name, populations in sources.items():
        for title, draw in cases(populations, rng).items():
            times = repeats * (3 if name in SHAPES else 1) // (1 if title.startswith("2") else 3)
            found.setdefault(title, {})[name] = [ending(draw(), rng) for _ in range(times)]
    wrong = {name: [_share(by.get(name, ()), lambda e: e.wrong) for by in found.values()] for name in sources}
    show("Wrong verdicts", list(found), wrong)
    pooled = {title: [e for name in by if name not in SHAPES for e in by[name]] for title, by in found.items()}
    columns = ["Sweeps", "Winner", "Close", "Wrong", "Runs", "Runs over the advice's: 10%, median, 90%"]
    show("Over all tables", columns, {title: _summary(endings) for title, endings in pooled.items() if endings})


def _summary(endings: Sequence[SettledSweep]) -> list[str]:
    ratios = np.percentile([each.runs / each.foreseen for each in endings], [10, 50, 90])
    return [
        f"{len(endings):,}",
        _share(endings, lambda each: each.verdict == "winner"),
        _share(endings, lambda each: each.verdict == "close"),
        _share(endings, lambda each: each.wrong),
        f"{statistics.fmean(each.runs for each in endings):.0f}",
        ", ".join(f"{ratio:.2f}" for ratio in ratios),
    ]


def _share(endings: Sequence[SettledSweep], holds: Callable[[SettledSweep], bool]) -> str:
    return f"{statistics.fmean(map(holds, endings)):.1%}" if endings else "–"


def finalists(repeats: int, rng: Rng) -> None:
    """All configurations are identical, so the finalists were only lucky, and settling reuses their lucky seeds."""

    def search(seed: int) -> Strategy:
        space = parse_space({"x": {"low": 0.0, "high": 1.0}})
        setup = SearchSetup(tuple(range(8)), space=space, sampler="gp", seed=seed, budget=30, parallel=5)
        return ModelSearch(setup, SpaceCandidates(setup.domain))

    def race(seed: int) -> Strategy:
        return Race(SearchSetup(tuple(range(8)), entrants=tuple({"x": x} for x in range(16)), key_of=json.dumps))

    def has_a_winner(strategy: Strategy) -> bool:
        scores: dict[str, list[float]] = {}

        def score(request: Request) -> float:
            return scores.setdefault(request.config, rng.normal(size=LIMIT).tolist())[request.seed]

        requests, outlook = play(strategy, score)
        left = [request for request in requests if request.config not in outlook.eliminated]
        rows, seeds = {request.config: scores[request.config] for request in left}, max(r.seed for r in left) + 1
        return len(rows) > 1 and settle(rows, first_look=seeds)[1].verdict == "winner"

    makers = {"a race among 16": race, "a gp search of 30 runs": search}
    rows = {name: [has_a_winner(make(seed)) for seed in range(repeats)] for name, make in makers.items()}
    show("Identical finalists", ["False winner"], {name: [f"{statistics.fmean(r):.1%}"] for name, r in rows.items()})


def limits(repeats: int, rng: Rng) -> None:
    """Two identical normal configurations. The test is written again on arrays, since this takes so many repeats."""
    seeds = np.arange(1, 401)
    levels = np.array([level(int(n)) if n >= 5 else 0.0 for n in seeds])
    planned = np.isin(seeds, list(itertools.takewhile(lambda n: n <= seeds[-1], planned_looks())))
    wrong = []
    for _ in range(max(1, repeats // 5000)):
        scores = rng.normal(size=(2, 5000, len(seeds)))
        means = scores.cumsum(axis=2) / seeds
        with np.errstate(all="ignore"):  # on one seed
            squares = ((scores**2).cumsum(axis=2) / seeds - means**2) / (seeds - 1)
            t, df = np.abs(means[0] - means[1]) / np.sqrt(squares.sum(0)), squares.sum(0) ** 2 / (squares**2).sum(0)
        p, large = np.ones_like(t), (t > 2) & (seeds >= 5)
        p[large] = special.stdtr((df * (seeds - 1))[large], -t[large])
        hits, plain = p < levels, p[:, 4] < 0.025
        default = hits[:, planned & (seeds <= LIMIT)].any(axis=1)
        wrong.append(np.mean([default, hits[:, planned].any(axis=1), hits.any(axis=1), plain | default], axis=1))
    names = ["a limit of 40", "raised to 400", "raised to 400 one seed at a time", "a plain verdict first, then 40"]
    rows = {name: [f"{share:.2%}"] for name, share in zip(names, np.mean(wrong, axis=0), strict=True)}
    show("Two identical normal configurations", ["False winner"], rows)


def adastop(repeats: int, rng: Rng) -> None:
    """Both see the same pairs of normal scores. One run of AdaStop serves only its own limit, which it must be told."""
    from adastop import MultipleAgentsComparator

    def theirs(limit: int, alpha: float) -> Callable[[np.ndarray], tuple[bool, int]]:
        def test(pair: np.ndarray) -> tuple[bool, int]:
            comparator = MultipleAgentsComparator(n=5, K=limit // 5, alpha=alpha, seed=int(rng.integers(2**31)))
            for seeds in range(5, limit + 1, 5):
                comparator.partial_compare({"a": pair[0, :seeds], "b": pair[1, :seeds]}, verbose=False)
                if comparator.is_finished:
                    break
            return set(comparator.decisions.values()) != {"equal"}, seeds

        return test

    def ours(limit: int) -> Callable[[np.ndarray], tuple[bool, int]]:
        def test(pair: np.ndarray) -> tuple[bool, int]:
            runs, end = settle(dict(zip("ab", pair.tolist(), strict=True)), limit)
            return end.verdict == "winner", runs // 2

        return test

    tests = {"AdaStop, alpha 0.05, limit 20": theirs(20, 0.05)}
    tests |= {f"AdaStop, alpha 0.025, limit {limit}": theirs(limit, 0.025) for limit in (20, 35)}
    tests |= {f"settle, limit {limit}": ours(limit) for limit in (20, 25, 30, 35, 40, 50)}
    pairs, rows = rng.normal(size=(repeats, 2, 50)), {}
    for name, test in tests.items():
        power, seeds = np.mean([test(pair + np.array([[EFFECT], [0]])) for pair in pairs], axis=0)
        # At the larger limit AdaStop is slow on identical pairs, and it spends the same error.
        false = f"{np.mean([test(pair)[0] for pair in pairs]):.1%}" if name.endswith(("20", "40")) else "–"
        rows[name] = [false, f"{power:.1%}", f"{seeds:.1f}"]
    show(f"Two normal configurations, identical or {EFFECT} apart", ["False winner", "Power", "Seeds each"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["errors", "finalists", "limits", "adastop"])
    parser.add_argument("tables", nargs="*", type=Path)
    parser.add_argument("--repeats", type=int)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_intermixed_args()
    rng = np.random.default_rng(options.seed)
    if options.part == "errors":
        errors(options.tables, options.repeats or 300, rng)
    elif options.part == "finalists":
        finalists(options.repeats or 300, rng)
    elif options.part == "limits":
        limits(options.repeats or 100_000, rng)
    else:
        adastop(options.repeats or 500, rng)


if __name__ == "__main__":
    main()
