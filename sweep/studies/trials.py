"""The trial that each configuration should have. Decisions only; `writing.py` carries them out."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from optuna.trial import TrialState

from sweep.analysis.groups import analyse_env, leader
from sweep.analysis.magnitudes import interpolated_mean
from sweep.analysis.samples import SeedScores, samples
from sweep.analysis.scores import larger_is_better
from sweep.analysis.stability import curve_to_draw
from sweep.model import Config, Curve, GroupResults, RunResult, digest
from sweep.studies.axes import StudyAxis, axes
from sweep.studies.stamps import LAYOUT, Subject

# Ten points cost Optuna as much as the rest of a trial, so a study's curves share an allowance.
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
        scores = {str(r.run.seed): _shown_score(r) for r in self.runs if r.state != "pending"}
        derived = {"derived": dict(self.config.derived)} if self.config.derived else {}
        return {"config": self.config.key, "scores": scores, **derived} | _present(label=self.config.label)

    def closing_attributes(self) -> dict[str, Any]:
        return _present(error=next((result.failure.message for result in self.runs if result.failure), None))


@dataclass(frozen=True)
class StudyPlan:
    subject: Subject
    axes: Mapping[str, StudyAxis]
    trials: Mapping[str, Wanted]  # by configuration, in the order in which they are numbered
    tied: Sequence[str]  # if several share the best value once all are settled: those, the leader first

    def mean_curve(self, trial: Wanted) -> dict[int, float]:
        points = min(max(POINTS_PER_STUDY // len(self.trials), FEWEST_POINTS), MOST_POINTS)
        scored = [result for result in trial.runs if result.score is not None and not result.by_hand]
        scored = scored or [result for result in trial.runs if result.by_hand]
        return mean_curve((curve_to_draw(result, self.subject.group.scoring.metric) for result in scored), points)


def plan(subject: Subject) -> StudyPlan:
    group = subject.group
    group_axes, tuning = axes(group), samples(group, subject.env)
    shape = digest([LAYOUT, {name: axis.shape for name, axis in group_axes.items()}])
    over = group.decided and not any(sample.pending for sample in tuning.values())
    trials, outranked = {}, _outranked(group, tuning)
    for config in group.configs:
        runs, sample = subject.runs.get(config.key, []), tuning[config.key]
        ending, value = _ending(sample, eliminated=config.key in group.eliminated or config.key in outranked)
        # A diverged seed counts at the group's worst score, which any run still to come may lower.
        floating = ending == TrialState.COMPLETE and sample.diverged > 0 and not over
        settled = bool(runs) and not sample.pending and not floating and _out_of_race(group, config.key)
        setting = digest([shape, config.label, [axis.values.get(config.key) for axis in group_axes.values()]])
        content = digest([ending.name, value, subject.digest(runs)])
        trials[config.key] = Wanted(config, runs, ending, value, settled, setting, content)
    tied = _tied_for_best(subject, trials) if over else []
    return StudyPlan(subject, group_axes, _leader_first(trials, tied), tied)


def _shown_score(result: RunResult) -> str | float:
    if result.by_hand:
        return "stopped by hand"
    return result.state if result.score is None else result.score


def _ending(sample: SeedScores, *, eliminated: bool) -> tuple[TrialState, float | None]:
    """Only configurations that could lead are COMPLETE, so that Optuna's best trial is our leader."""
    if sample.failed or (sample.unstable and sample.early is None and not sample.stopped):
        return TrialState.FAIL, None
    if sample.mean is None:
        return TrialState.PRUNED, sample.early
    if eliminated or sample.stopped:
        return TrialState.PRUNED, None if sample.diverged else sample.mean  # its mean would go on changing
    return TrialState.COMPLETE, sample.mean


def _outranked(group: GroupResults, tuning: Mapping[str, SeedScores]) -> set[str]:
    """Those with a better mean than the leader that a model or settling chose. Optuna would call one the best."""
    first = leader(group) if (group.model or group.settling) and group.decided and len(group.envs) == 1 else None
    sign, least = 1 if larger_is_better(group.scoring) else -1, tuning[first].mean if first else None
    means = {key: sample.mean for key, sample in tuning.items() if sample.mean is not None}
    return {key for key, mean in means.items() if least is not None and sign * mean > sign * least}


def _out_of_race(group: GroupResults, config: str) -> bool:
    if group.model or group.settling:
        return group.decided  # either may come back to any configuration
    return len(group.rounds) < 2 or config in group.eliminated or config in group.rounds[-1].entrants


def _tied_for_best(subject: Subject, trials: Mapping[str, Wanted]) -> list[str]:
    values = {key: t.value for key, t in trials.items() if t.ending == TrialState.COMPLETE and t.value is not None}
    best = (max if larger_is_better(subject.group.scoring) else min)(values.values(), default=None)
    if sum(value == best for value in values.values()) < 2:
        return []
    return [s.key for s in analyse_env(subject.group, subject.env).ranked if values.get(s.key) == best]


def _leader_first(trials: Mapping[str, Wanted], tied: Sequence[str]) -> dict[str, Wanted]:
    """Of trials with one value, the best on SQLite is the earliest, so the leader moves ahead of its equals."""
    order = list(trials)
    if tied:
        equals = set(tied)
        first = next(index for index, key in enumerate(order) if key in equals)
        order.insert(first, order.pop(order.index(tied[0])))
    return {key: trials[key] for key in order}


def mean_curve(curves: Iterable[Curve], points: int) -> dict[int, float]:
    """At no more than `points` of the longest curve's steps, its ends included. Other curves are interpolated."""
    arrays = (np.array([curve.steps, curve.values], dtype=float) for curve in curves)
    finite = [kept for array in arrays if (kept := array[:, np.isfinite(array[1])]).size]
    if not finite:
        return {}
    steps = max(finite, key=lambda array: (array[0, -1], array.size))[0]
    steps = np.unique(steps[np.abs(steps) <= LAST_STEP].round())
    steps = steps[np.linspace(0, len(steps) - 1, min(points, len(steps))).round().astype(int)]
    means = interpolated_mean(steps, finite)
    return dict(zip(steps.astype(int).tolist(), means.tolist(), strict=True))


def _present(**attributes: str | None) -> dict[str, str]:
    return {name: value for name, value in attributes.items() if value is not None}
