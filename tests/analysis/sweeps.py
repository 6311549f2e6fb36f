"""Results built by hand, for the tests of the analysis and the report."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from sweep.analysis.scores import judge
from sweep.model import (
    FIRST_FRESH_SEED,
    Config,
    Curve,
    Failure,
    GroupResults,
    Outcome,
    Provenance,
    Round,
    Run,
    RunResult,
    Scoring,
    SweepResults,
    Trainer,
)
from sweep.search_spaces.spaces import parse_space

TRAINER = Trainer("function", "train.py:train")
FAILED = Outcome("failed", failure=Failure("exception", "MemoryError: no room", "Traceback\nMemoryError: no room"))
PENDING = None
BY_HAND = object()
NAN = math.nan


def config(label=None, trainer=TRAINER, **params):
    return Config(trainer, params, params, label)


def curve(values, steps=None):
    return Curve(tuple(steps or range(100, 100 * len(values) + 1, 100)), tuple(values))


def result(config, seed, what, env=None, scoring=Scoring()):  # noqa: B008
    """`what` is a returned score, a list of values, an Outcome, PENDING or BY_HAND."""
    run = Run(config.trainer, config.params, config.identity, env, seed, 1000)
    phase = "confirm" if seed >= FIRST_FRESH_SEED else "tune"
    if what is PENDING:
        return RunResult(run, config.key, phase, "pending")
    if what is BY_HAND:
        return RunResult(run, config.key, phase, "stopped", by_hand=True, so_far={"return": curve([-7, -8])})
    if isinstance(what, list):
        what = Outcome("finished", {"return": curve(what)})
    outcome = what if isinstance(what, Outcome) else Outcome("finished", value=float(what))
    judged = judge(outcome, scoring)
    return RunResult(run, config.key, phase, judged.state, judged.score, judged.censored, outcome, judged.failure)


def key(name):
    return config(name=name).key


def group(scores, *, fresh=None, baseline=None, scoring=Scoring(), name="main", **more):  # noqa: B008
    """`scores` maps a configuration's name to its seeds' results, or to those by environment."""
    runs = []
    for first, table in ((0, scores), (FIRST_FRESH_SEED, fresh or {})):
        for label, by_env in table.items():
            for env, seeds in (by_env if isinstance(by_env, dict) else {None: by_env}).items():
                runs += [result(config(name=label), first + i, what, env, scoring) for i, what in enumerate(seeds)]
    configs = tuple(config(label, name=label) for label in scores)
    envs = tuple(dict.fromkeys(r.run.env for r in runs))
    return GroupResults(name, envs, configs, tuple(runs), scoring, baseline and key(baseline), **more)


def tuned(name, means, fresh, **more):
    """A group whose configurations have one tuning seed each, with these scores, and whose leader has `fresh`."""
    scores = {f"c{index}": [mean] for index, mean in enumerate(means)}
    best = (min if more.get("scoring", Scoring()).direction == "minimize" else max)(scores, key=scores.get)
    return group(scores, fresh={best: list(fresh)}, name=name, **more)


def imported(whole):
    """The group as if `sweep import` had stored it."""
    configs = {each.key: replace(each, trainer=Trainer("imported", "imported")) for each in whole.configs}
    runs = tuple(replace(each, config=configs[each.config].key) for each in whole.runs)
    return replace(whole, configs=tuple(configs.values()), runs=runs)


def sweep(*groups, **more):
    return SweepResults("demo", groups, Path("results"), **{"reference": "demo.yaml", **more})


def trained(config, seed, env, rng, points=20):
    """A plausible learning curve, better the nearer lr_actor is to 1e-3 and tau to 0.01."""
    params = config.params
    miss = abs(math.log10(params.get("lr_actor", 1e-3)) + 3) + 0.4 * abs(math.log10(params.get("tau", 0.01)) + 2)
    progress = np.arange(1, points + 1) / points
    level = -150 - 330 * miss + rng.normal(0, 25 + 50 * miss)
    values = -1250 + (level + 1250) / (1 + np.exp(-14 * (progress - 0.3 - 0.15 * miss - rng.normal(0, 0.04))))
    values = (values + rng.normal(0, 25, points)) * (1 if env == "Pendulum-v1" else 0.05 * len(env))
    metrics = {"return": curve(values.tolist(), (12000 * progress).round().tolist())}
    versions = Provenance(versions={"torch": "2.13.0", "numpy": "2.4.6"})
    return result(config, seed, Outcome("finished", metrics, seconds=21, cpu_seconds=20, provenance=versions), env)


def grid(seeds=5, envs=("Pendulum-v1",), rates=(1e-4, 3e-4, 1e-3), taus=(0.001, 0.005), fresh=0, points=20):
    rng = np.random.default_rng(0)
    configs = [config(lr_actor=rate, tau=tau, net_arch=[64, 64]) for rate in rates for tau in taus]
    runs = [trained(c, seed, env, rng, points) for c in configs for env in envs for seed in range(seeds)]
    confirmed = [(c, env, i) for c in (configs[-1], configs[0]) for env in envs for i in range(fresh)]
    runs += [trained(c, FIRST_FRESH_SEED + i, env, rng, points) for c, env, i in confirmed]
    return GroupResults("main", tuple(envs), tuple(configs), tuple(runs), baseline=configs[0].key)


def half_done():
    """Some runs pending, one failed and three diverged."""
    whole = grid()
    changes = {3: FAILED, 6: [-1200, -1100, NAN], 7: [-1250, NAN], 8: [NAN]} | dict.fromkeys(range(17, 30), PENDING)
    configs = {c.key: c for c in whole.configs}
    runs = [
        result(configs[r.config], r.run.seed, changes[i], r.run.env) if i in changes else r
        for i, r in enumerate(whole.runs)
    ]
    return replace(whole, runs=tuple(runs))


def race(plan=((40, 1), (10, 3), (3, 8))):
    """A finished search, its leader confirmed."""
    rng, env = np.random.default_rng(1), "Pendulum-v1"
    space = {
        "lr_actor": {"low": 1e-5, "high": 1e-2, "log": True},
        "tau": {"low": 1e-3, "high": 0.1, "log": True},
        "noise": ["none", "ou"],
        "noise_scale": {"low": 0.05, "high": 0.5, "when": {"noise": "ou"}},
    }
    configs = [
        config(
            lr_actor=10 ** rng.uniform(-5, -2),
            tau=10 ** rng.uniform(-3, -1),
            noise=["none", "ou"][i % 2],
            noise_scale=rng.uniform(0.05, 0.5) if i % 2 else 0.1,
        )
        for i in range(plan[0][0])
    ]
    runs, alive, rounds, eliminated = {c.key: [] for c in configs}, configs, [], {}
    for index, (size, seeds) in enumerate(plan):
        eliminated |= {c.key: index - 1 for c in alive[size:]}
        alive = alive[:size]
        rounds.append(Round(size, seeds, entrants=tuple(c.key for c in alive)))
        for c in alive:
            runs[c.key] += [trained(c, seed, env, rng) for seed in range(len(runs[c.key]), seeds)]
        alive = sorted(alive, key=lambda c: -np.mean([r.score for r in runs[c.key]]))
    fresh = [trained(c, FIRST_FRESH_SEED + i, env, rng) for c in (alive[0], configs[0]) for i in range(10)]
    every = (*(r for each in runs.values() for r in each), *fresh)
    return GroupResults(
        "main", (env,), tuple(configs), every, Scoring(), configs[0].key, parse_space(space), tuple(rounds), eliminated
    )
