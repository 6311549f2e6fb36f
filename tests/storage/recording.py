"""Runs with long curves, stored as a sweep would store them."""

import numpy as np

from sweep.model import Curve, Outcome, Run, Trainer
from sweep.storage.folders import RunFolder


def run(seed):
    return Run(Trainer("function", "train.py:train"), {}, {}, None, seed, None, owner="long")


def noisy(points, metrics, seed=0, end="finished"):
    """An outcome whose metrics are `return`, `m1`, `m2` and so on. Their values hardly compress."""
    random = np.random.default_rng(seed)
    steps = tuple(random.integers(10, 1000, points).cumsum().tolist())
    names = ["return", *(f"m{number}" for number in range(1, metrics))]
    return Outcome(end, {name: Curve(steps, tuple(random.normal(size=points).tolist())) for name in names}, seconds=1)


def file(results, run, outcome):
    folder = RunFolder.of(results, run.key)
    folder.create()
    folder.write_outcome(outcome)
    return folder
