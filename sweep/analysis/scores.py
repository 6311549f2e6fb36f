"""From how a run ended and what it measured to its state and one number."""

import math
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, replace

from sweep.model import Curve, Failure, Outcome, Scoring, State


@dataclass(frozen=True)
class Judged:
    state: State
    score: float | None = None
    censored: bool = False
    failure: Failure | None = None


def larger_is_better(scoring: Scoring) -> bool:
    """Of the score, not the metric: fewer steps to a threshold are better whichever way the metric goes."""
    return scoring.direction == "maximize" and scoring.reduce != "steps_to"


def judge(outcome: Outcome, scoring: Scoring, *, until: int | None = None) -> Judged:
    """The run's state and score. With `until`, as they were at the first point at or after that step.

    What a run did after an early look never changes the look, so a race replays to the same promotions.
    """
    curve = outcome.metrics.get(scoring.metric, Curve())
    if until is None and outcome.end == "stopped":
        until = outcome.stopped_at
    if until is not None and curve.steps and curve.steps[-1] >= until:
        seen = bisect_left(curve.steps, until) + 1
        judged = _reduce(Curve(curve.steps[:seen], curve.values[:seen]), scoring)
    else:
        judged = _judge_whole(outcome, curve, scoring)
    return replace(judged, state="stopped") if judged.state == "done" and outcome.end == "stopped" else judged


def _judge_whole(outcome: Outcome, curve: Curve, scoring: Scoring) -> Judged:
    if outcome.end == "failed":
        return Judged("failed", failure=outcome.failure)
    if outcome.end == "diverged":
        return Judged("diverged")
    # A returned number is a return, so it can't stand for a count of steps.
    if outcome.value is not None and scoring.metric == "return" and scoring.reduce != "steps_to":
        return _scored(outcome.value)
    if not curve.steps:
        return Judged("failed", failure=outcome.failure or _no_score(outcome, scoring))
    return _reduce(curve, scoring)


def _no_score(outcome: Outcome, scoring: Scoring) -> Failure:
    recorded = sorted(name for name, curve in outcome.metrics.items() if curve.steps)
    if recorded:
        cure = f"set score.metric to one that it did: {', '.join(recorded)}"
    elif outcome.value is not None:
        cure = "it only gave a final number, which needs score.metric: return and score.reduce: mean"
    else:
        cure = "it reported nothing and returned no number"
    return Failure("no score", f"The run recorded no values of {scoring.metric!r}; {cure}.")


def _scored(score: float) -> Judged:
    return Judged("done", float(score)) if math.isfinite(score) else Judged("diverged")


def _reduce(curve: Curve, scoring: Scoring) -> Judged:
    if scoring.reduce == "mean":
        return _scored(_window_mean(curve, scoring.window))
    if scoring.reduce == "best":
        best = max if scoring.direction == "maximize" else min
        return _scored(best((value for value in curve.values if not math.isnan(value)), default=math.nan))
    return _steps_to(curve, scoring)


def _window_mean(curve: Curve, window: float) -> float:
    """Each value stands for the steps since the one before, as far as those lie in the window."""
    end, last = curve.steps[-1], curve.values[-1]
    span = end * window
    # The margin keeps rounding from letting in a value that ends exactly where the window starts.
    first = bisect_right(curve.steps, end - span * (1 - 1e-9))
    previous, excess = end - span, 0.0
    for step, value in zip(curve.steps[first:], curve.values[first:], strict=True):
        excess += (step - previous) / span * (value - last)  # relative to the last, so that a flat curve is exact
        previous = step
    return last + excess


def _steps_to(curve: Curve, scoring: Scoring) -> Judged:
    if scoring.threshold is None:
        raise ValueError("score.reduce: steps_to needs score.threshold.")
    sign = 1 if scoring.direction == "maximize" else -1
    for step, value in zip(curve.steps, curve.values, strict=True):
        if math.isfinite(value) and sign * value >= sign * scoring.threshold:
            return Judged("done", float(step))
    if not math.isfinite(curve.values[-1]):
        return Judged("diverged")
    return Judged("done", float(curve.steps[-1]), censored=True)
