"""The trial that each configuration should have. Decisions only; `writing.py` carries them out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from optuna.trial import TrialState

from sweep.analysis.groups import analyse_env
from sweep.analysis.samples import Sample, samples
from sweep.model import Config, Curve, GroupResults, RunResult, digest
from sweep.studies.axes import Axis, axes
from sweep.studies.stamps import LAYOUT, Subject

# A point costs Optuna a third of what the rest of a trial does, so a study's curves share an allowance.
POINTS_PER_STUDY, FEWEST_POINTS, MOST_POINTS = 2000, 5, 25
LAST_STEP = 2**31 - 1  # Optuna's column is a 32-bit integer on PostgreSQL


@dataclass(frozen=True)
class Wanted:
    config: Config
    runs: Sequence[RunResult]
    ending: TrialState  # how it would end on the results so far
    value: float | None
    settled: bool  # nothing still to come can change that; a trial that has ended can't be amended
    setting: str  # a digest of what can't be amended even before then
    content: str  # and one of the rest

    @property
    def running(self) -> bool:
        return any(result.state == "running" for result in self.runs)

    @property
    def started(self) -> bool:
        return any(result.state != "pending" for result in self.runs)

    @property
    def unfinished(self) -> bool:
        return any(result.state in ("running", "pending") for result in self.runs)

    def attributes(self) -> dict[str, Any]:
        scores = {str(r.run.seed): r.state if r.score is None else r.score for r in self.runs if r.state != "pending"}
        return {"config": self.config.key, "scores": scores} | _present(label=self.config.label)

    def closing_attributes(self) -> dict[str, Any]:
        return _present(error=next((result.failure.message for result in self.runs if result.failure), None))


@dataclass(frozen=True)
class Plan:
    subject: Subject
    axes: Mapping[str, Axis]
    trials: Mapping[str, Wanted]  # by configuration, in the order in which they are numbered
    leader: str | None  # known once every trial is settled

    def mean_curve(self, trial: Wanted) -> dict[int, float]:
        points = min(max(POINTS_PER_STUDY // len(self.trials), FEWEST_POINTS), MOST_POINTS)
        return mean_curve([self.subject.curve(result) for result in trial.runs if result.score is not None], points)


def plan(subject: Subject) -> Plan:
    group = subject.group
    group_axes, tuning = axes(group), samples(group, subject.env)
    shape = digest([LAYOUT, {name: axis.shape for name, axis in group_axes.items()}])
    over = all(stage.entrants for stage in group.rounds) and not any(sample.pending for sample in tuning.values())
    trials = {}
    for config in group.configs:
        runs, sample = subject.runs.get(config.key, []), tuning[config.key]
        ending, value = _ending(sample, eliminated=config.key in group.eliminated)
        # A diverged seed counts at the group's worst score, which any run still to come may lower.
        floating = ending == TrialState.COMPLETE and sample.diverged > 0 and not over
        settled = bool(runs) and not sample.pending and not floating and _out_of_race(group, config.key)
        setting = digest([shape, config.label, [axis.values.get(config.key) for axis in group_axes.values()]])
        content = digest([ending.name, value, subject.digest(runs)])
        trials[config.key] = Wanted(config, runs, ending, value, settled, setting, content)
    standing = analyse_env(group, subject.env).leader if over else None
    if standing is None or trials[standing.key].ending != TrialState.COMPLETE:
        return Plan(subject, group_axes, trials, leader=None)
    return Plan(subject, group_axes, _first_among_equals(trials, standing.key), standing.key)


def _ending(sample: Sample, *, eliminated: bool) -> tuple[TrialState, float | None]:
    """Only configurations that could lead are COMPLETE, so that Optuna's best trial is our leader."""
    if sample.failed or (sample.unstable and sample.early is None):
        return TrialState.FAIL, None
    if eliminated or sample.mean is None:
        return TrialState.PRUNED, None if sample.diverged else sample.early if sample.mean is None else sample.mean
    return TrialState.COMPLETE, sample.mean


def _out_of_race(group: GroupResults, config: str) -> bool:
    return len(group.rounds) < 2 or config in group.eliminated or config in group.rounds[-1].entrants


def _first_among_equals(trials: dict[str, Wanted], leader: str) -> dict[str, Wanted]:
    """Of trials with one value Optuna calls the earliest the best."""
    order = list(trials)
    best = TrialState.COMPLETE, trials[leader].value
    first = next(index for index, trial in enumerate(trials.values()) if (trial.ending, trial.value) == best)
    order.remove(leader)
    order.insert(first, leader)
    return {key: trials[key] for key in order}


def mean_curve(curves: Sequence[Curve], points: int) -> dict[int, float]:
    """At no more than `points` of the longest curve's steps, its ends included. Other curves are interpolated."""
    arrays = [np.array([curve.steps, curve.values], dtype=float) for curve in curves]
    finite = [kept for array in arrays if (kept := array[:, np.isfinite(array[1])]).size]
    if not finite:
        return {}
    steps = max(finite, key=lambda array: (array[0, -1], array.size))[0]
    steps = np.unique(steps[np.abs(steps) <= LAST_STEP].round())
    steps = steps[np.linspace(0, len(steps) - 1, min(points, len(steps))).round().astype(int)]
    means = np.mean([np.interp(steps, *array) for array in finite], axis=0)
    return dict(zip(steps.astype(int).tolist(), means.tolist(), strict=True))


def _present(**attributes: str | None) -> dict[str, str]:
    return {name: value for name, value in attributes.items() if value is not None}
