"""The trial that each configuration should have. Decisions only; `writing.py` carries them out."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from optuna.study import StudyDirection
from optuna.trial import TrialState

from sweep.analysis.groups import analyse_env
from sweep.analysis.magnitudes import interpolated_mean
from sweep.analysis.samples import OVERALL, SeedScores, samples
from sweep.analysis.scores import larger_is_better, sign_of
from sweep.analysis.stability import curve_to_draw
from sweep.model import Config, Curve, GroupResults, RunResult, digest
from sweep.studies.axes import StudyAxis, axes
from sweep.studies.stamps import LAYOUT, Subject

# Ten points cost Optuna as much as the rest of a trial, so a study's curves share an allowance.
POINTS_PER_STUDY, FEWEST_POINTS, MOST_POINTS = 2000, 5, 25
LAST_STEP = 2**31 - 1  # Optuna's column is a 32-bit integer on PostgreSQL
MOST_RUNS_IN_PROGRESS = 8

EARLY = "It was stopped at an early look. A score from there is not comparable, so the trial has no value."
BY_HAND = "A seed was stopped by hand."
DIVERGED = "Half of its seeds or more diverged."
OUTRANKED = "Its mean is better than the leader's, but the sweep ranks it lower, for instance for having fewer seeds."


@dataclass(frozen=True)
class TrialEnding:
    state: TrialState | None = None  # None while the trial is running or waiting
    value: float | None = None
    reason: str | None = None


@dataclass(frozen=True)
class PlannedTrial:
    config: Config
    runs: Sequence[RunResult]
    ending: TrialState | None  # these three are as in TrialEnding
    value: float | None
    reason: str | None
    final: bool  # it is complete, and only an edit or a rerun can change its value
    content: str  # a digest of all that it shows, but for the curves of running runs

    @property
    def running(self) -> bool:
        return any(result.state == "running" for result in self.runs)


@dataclass(frozen=True)
class StudyPlan:
    subject: Subject
    axes: Mapping[str, StudyAxis]
    setting: str  # a digest of what a dashboard caches for good: the study's score and its kinds of parameter
    ranges: str  # a digest of the parameters' distributions, which all its trials must share
    trials: Mapping[str, PlannedTrial]  # by configuration, in the order defined or proposed
    tied: Sequence[str]  # if several trials share the best value at the end: those trials, with the leader first

    def mean_curve(self, trial: PlannedTrial) -> dict[int, float]:
        """Averages the curves of the seeds that are finished or training.

        If there are none, it takes the stopped ones.
        """
        if self.subject.env == OVERALL:
            return {}
        points = min(max(POINTS_PER_STUDY // len(self.trials), FEWEST_POINTS), MOST_POINTS)
        done, training = self._curves(trial, "done"), self._curves(trial, "running") if trial.ending is None else []
        return mean_curve(done if done or training else self._curves(trial, "stopped"), points, training)

    def attributes(self, trial: PlannedTrial) -> dict[str, Any]:
        scores = {self._name(result): _shown_score(result) for result in trial.runs if result.state != "pending"}
        others = {
            "label": trial.config.label,
            "derived": dict(trial.config.derived) or None,
            "error": next((result.failure.message for result in trial.runs if result.failure), None),
            "reason": trial.reason,
            "progress": self._progress(trial),
        }
        return {"config": trial.config.key, "scores": scores} | {k: v for k, v in others.items() if v is not None}

    def _curves(self, trial: PlannedTrial, state: str) -> list[Curve]:
        metric = self.subject.group.scoring.metric
        return [curve_to_draw(result, metric) for result in trial.runs if result.state == state]

    def _name(self, result: RunResult) -> str:
        return f"{result.run.seed} on {result.run.env}" if self.subject.env == OVERALL else str(result.run.seed)

    def _progress(self, trial: PlannedTrial) -> str | None:
        """As "At 14:02:11, 1 of 5 runs had ended. Seed 1 (run 9f2c41d0) was at step 400 of 1,000."."""
        ended = sum(not result.is_unfinished for result in trial.runs)
        if ended == len(trial.runs):
            return None
        if not trial.running:
            return f"{ended} of {len(trial.runs)} runs have ended."
        sentences = [f"At {time.strftime('%H:%M:%S')}, {ended} of {len(trial.runs)} runs had ended."]
        running = [result for result in trial.runs if result.state == "running"][:MOST_RUNS_IN_PROGRESS]
        for result in running:
            run, steps = result.run, curve_to_draw(result, self.subject.group.scoring.metric).steps
            where = f"at step {steps[-1]:,.10g}" + (f" of {run.steps:,}" if run.steps else "") if steps else "training"
            sentences.append(f"Seed {self._name(result)} (run {run.key[:8]}) was {where}.")
        return " ".join(sentences)


def direction(group: GroupResults) -> StudyDirection:
    return StudyDirection.MAXIMIZE if larger_is_better(group.scoring) else StudyDirection.MINIMIZE


def adds_seeds(group: GroupResults) -> bool:
    """Whether its strategy comes back to configurations that have a score, to give them more seeds."""
    return group.model is not None or len(group.rounds) > 1 or bool(group.settling and group.settling.contenders)


def plan(subject: Subject) -> StudyPlan:
    group = subject.group
    group_axes, tuning, growing = axes(group), samples(group, subject.env), adds_seeds(group)
    over = group.decided and not any(sample.pending for sample in tuning.values())
    endings = {key: _ending(sample, subject.runs.get(key, []), growing) for key, sample in tuning.items()}
    outranked, tied = _beside_the_leader(subject, endings, growing or bool(group.eliminated))
    trials = {}
    for config in group.configs:
        key, runs = config.key, subject.runs.get(config.key, [])
        ending = TrialEnding(TrialState.PRUNED, endings[key].value, OUTRANKED) if key in outranked else endings[key]
        # Any run still to come may lower the score at which a diverged seed counts, or move an environment's scale.
        floating = growing or group.settling is not None or tuning[key].diverged > 0 or subject.env == OVERALL
        final = ending.state == TrialState.COMPLETE and (over or not floating)
        values = [axis.values.get(key) for axis in group_axes.values()]
        content = digest([config.label, values, ending.state, ending.value, subject.digest(runs)])
        trials[key] = PlannedTrial(config, runs, ending.state, ending.value, ending.reason, final, content)
    setting = digest([LAYOUT, repr(group.scoring), {name: axis.shape for name, axis in group_axes.items()}])
    ranges = digest({name: repr(axis.distribution) for name, axis in group_axes.items()})[:8]
    return StudyPlan(subject, group_axes, setting, ranges, trials, tied if over else [])


def _shown_score(result: RunResult) -> str | float:
    if result.by_hand:
        return "stopped by hand"
    if result.state == "stopped" and result.score is not None:
        return f"{result.score:.6g} at an early look"
    return result.state if result.score is None else result.score


def _ending(sample: SeedScores, runs: Sequence[RunResult], growing: bool) -> TrialEnding:
    """Decides a trial's state.

    With `growing`, it stays complete while it gains seeds, so that plots keep showing it.
    """
    if sample.pending or not runs:
        whole = {r.run.seed for r in runs if r.state == "done"} - {r.run.seed for r in runs if r.is_unfinished}
        if not (growing and whole) or sample.failed or sample.unstable:
            return TrialEnding()
    if sample.failed:
        return TrialEnding(TrialState.FAIL)
    if sample.stopped:
        return TrialEnding(TrialState.PRUNED, sample.mean, BY_HAND)
    if sample.unstable:
        return TrialEnding(TrialState.FAIL, None, DIVERGED)
    if sample.mean is None:
        return TrialEnding(TrialState.PRUNED, None, EARLY)
    return TrialEnding(TrialState.COMPLETE, sample.mean)


def _beside_the_leader(subject: Subject, endings: Mapping[str, TrialEnding], raced: bool) -> tuple[set[str], list[str]]:
    """Of the complete trials, those that Optuna would call better than the leader, and those that it ties with."""
    sign = sign_of(subject.group.scoring)
    merits = {key: sign * (each.value or 0.0) for key, each in endings.items() if each.state == TrialState.COMPLETE}
    if not merits or not (raced or list(merits.values()).count(max(merits.values())) > 1):
        return set(), []
    ranked = [standing.key for standing in analyse_env(subject.group, subject.env).ranked if standing.key in merits]
    least = merits[ranked[0]]
    return {key for key in ranked if merits[key] > least}, [key for key in ranked if merits[key] == least]


def mean_curve(curves: Iterable[Curve], points: int, unfinished: Iterable[Curve] = ()) -> dict[int, float]:
    """At no more than `points` of the longest curve's steps, its ends included. Other curves are interpolated.

    An `unfinished` curve counts only at the steps that it has reached.
    """
    whole, partial = _finite_parts(curves), _finite_parts(unfinished)
    if not whole and not partial:
        return {}
    steps = max([*whole, *partial], key=lambda array: (array[0, -1], array.size))[0]
    steps = np.unique(steps[np.abs(steps) <= LAST_STEP].round())
    steps = steps[np.linspace(0, len(steps) - 1, min(points, len(steps))).round().astype(int)]
    means = interpolated_mean(steps, [*whole, *partial])
    for index, step in enumerate(steps if partial else ()):
        reached = [array for array in partial if array[0, -1].round() >= step]
        means[index] = interpolated_mean(steps[index : index + 1], [*whole, *reached])[0]
    return dict(zip(steps.astype(int).tolist(), means.tolist(), strict=True))


def _finite_parts(curves: Iterable[Curve]) -> list[Any]:
    arrays = (np.array([curve.steps, curve.values], dtype=float) for curve in curves)
    return [kept for array in arrays if (kept := array[:, np.isfinite(array[1])]).size]
