"""Short stacks, and the comparison of a stacked run with the same run alone."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest

from sweep.agents.policy import load_policy
from sweep.agents.stacks.arranging import Callbacks, train_together
from tests.agents.running import repeatable, run


class Stacked:
    """Trains the jobs together. `polls` has, for some of them, how often they may ask before they are interrupted."""

    def __init__(self, jobs, polls=None, helpers=None):
        self.results, self.logs, self.polls = {}, defaultdict(list), dict(polls or {})
        callbacks = Callbacks(self.interrupted, lambda *_: None, self.ended, lambda i, line: self.logs[i].append(line))
        train_together(jobs, callbacks, helpers)
        assert sorted(self.results) == list(range(len(jobs)))
        self.ends = [getattr(self.results[index], "end", self.results[index]) for index in range(len(jobs))]
        self.alone = [index for index, lines in self.logs.items() if "trains alone" in "".join(lines)]

    def interrupted(self, index):
        if index in self.polls:
            self.polls[index] -= 1
        return self.polls.get(index, 0) < 0

    def ended(self, index, result):
        assert index not in self.results
        self.results[index] = result


def distance(ours, theirs):
    """The root mean square. The largest difference says little: Adam magnifies the rounding of a gradient near 0."""
    assert ours.keys() == theirs.keys()
    return np.sqrt(np.mean(np.concatenate([ours[name] - theirs[name] for name in ours], axis=None) ** 2))


def assert_as_alone(job, trained, tolerance=1e-5, only=None):
    """The job has finished with the curves and, but for rounding, the weights that it gets alone on a CPU."""
    lone = replace(job, dir=job.dir.with_name(f"{job.dir.name}-alone"), device="cpu", engine="torch")
    expected = run(lone)
    assert (trained.end, trained.metrics.keys()) == ("finished", expected.metrics.keys())
    assert distance(load_policy(job.dir).weights, load_policy(lone.dir).weights) < tolerance
    for name in only or repeatable(expected.metrics):
        points = expected.metrics[name]
        assert np.array(trained.metrics[name]) == pytest.approx(np.array(points), rel=1e-3, abs=1e-3), name
