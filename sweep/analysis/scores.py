"""From how a run ended and what it measured to its state and one number."""

import difflib
import math
import re
from bisect import bisect_left
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from sweep.analysis.curves import outline_in, step_weighted_mean, window_mean
from sweep.analysis.looks import seen_at
from sweep.model import Curve, CurveMissing, Failure, LazyCurves, Outcome, Outline, Scoring, State

# Raised when a correction changes scores. A race keeps the revision that it ran under, so that it can be replayed.
# Revision 1 weighted every curve as evaluations are weighted.
REVISION = 2
_RETURN = re.compile(r"((ep|episode|episodic|eval|test|train|total|mean|avg)[_.])*(return|reward|rew|score)s?(_mean)?")


@dataclass(frozen=True)
class Judged:
    state: State
    score: float | None = None
    censored: bool = False
    failure: Failure | None = None


def larger_is_better(scoring: Scoring) -> bool:
    """Whether a larger score is better. With `steps_to` it is not, whatever the metric's direction."""
    return scoring.direction == "maximize" and scoring.reduce != "steps_to"


def sign_of(scoring: Scoring) -> int:
    """The factor, 1 or -1, after which a larger score is the better one."""
    return 1 if larger_is_better(scoring) else -1


def judge(outcome: Outcome, scoring: Scoring, *, until: int | None = None, revision: int = REVISION) -> Judged:
    """The run's state and score. With `until`, as they were at the first point at or after that step.

    What a run did after an early look never changes the look, so a race replays to the same promotions.
    A run whose stored curve is needed and can't be read has failed, with the cure in its failure's message.
    """
    outcome = seen_at(outcome, scoring.metric, until)
    outline = outline_in(outcome.metrics, scoring.metric)
    by_steps = revision == 1 or (outcome.provenance.engine is not None and not is_of_training_episodes(scoring.metric))
    if until is None and outcome.end == "stopped":
        until = outcome.stopped_at
    if until is not None and outline.points and outline.last >= until:
        judged = _judge_curve(outcome.metrics, scoring, by_steps, until)
    else:
        judged = _judge_whole(outcome, outline, scoring, by_steps)
    return replace(judged, state="stopped") if judged.state == "done" and outcome.end == "stopped" else judged


def is_of_training_episodes(metric: str) -> bool:
    """Whether a built-in agent's metric is measured on training episodes. The others are measured at evaluations."""
    return metric.startswith("train_return")


def given_score(outcome: Outcome, scoring: Scoring) -> float | None:
    """The number that stands in place of the curve's: a function's result, an imported score or a W&B summary."""
    if scoring.reduce == "steps_to":  # such a number is a value of the metric, and not a count of steps
        return None
    if outcome.value is not None and scoring.metric == "return":
        return outcome.value
    return outline_in(outcome.metrics, scoring.metric).summary


def similar_metric(wanted: str, recorded: Collection[str]) -> str | None:
    """The recorded metric that `wanted` is probably a slip for, as `retrun` and `reward` are for `return`."""
    prefix, _, last = wanted.lower().rpartition("/")
    names = {name.lower().rpartition("/")[2]: name for name in sorted(recorded, key=lambda n: n.startswith(prefix))}
    close = difflib.get_close_matches(last, names, n=1, cutoff=0.75)
    synonyms = [name for name in names if _RETURN.fullmatch(name) and _RETURN.fullmatch(last)]
    return next((names[name] for name in (*close, *synonyms)), None)


def missing_metric(wanted: str, recorded: Collection[str]) -> Failure:
    """Why a finished run that recorded other metrics has no score."""
    message = f"The run never recorded {wanted!r}. It recorded only {', '.join(sorted(recorded)[:30])}."
    if similar := similar_metric(wanted, recorded):
        return Failure("no score", f"{message} Did you mean score.metric: {similar}?")
    return Failure("no score", message, unwritten=True)


def _judge_whole(outcome: Outcome, outline: Outline, scoring: Scoring, by_steps: bool) -> Judged:
    if outcome.end == "failed":
        return Judged("failed", failure=outcome.failure)
    if outcome.end == "diverged":
        return Judged("diverged")
    if (given := given_score(outcome, scoring)) is not None:
        return _scored(given)
    if not outline.points:
        return Judged("failed", failure=outcome.failure or _no_score(outcome, scoring))
    return _judge_curve(outcome.metrics, scoring, by_steps, None)


def _judge_curve(metrics: Mapping[str, Curve], scoring: Scoring, by_steps: bool, until: int | None) -> Judged:
    """Scores a curve. The score is cached with a stored curve, so the curve need not be read again."""
    known = metrics.scores if isinstance(metrics, LazyCurves) else {}
    rule = f"{REVISION} {scoring.reduce} {scoring.direction} {scoring.window} {scoring.threshold} {by_steps} {until}"
    if rule not in known.get(scoring.metric, ()):
        try:
            judged = _reduce(_cut(metrics[scoring.metric], until), scoring, by_steps)
        except CurveMissing as missing:
            return Judged("failed", failure=Failure("no score", str(missing)))
        known.setdefault(scoring.metric, {})[rule] = judged.score, judged.censored
    score, censored = known[scoring.metric][rule]
    return Judged("diverged" if score is None else "done", score, censored)


def _cut(curve: Curve, until: int | None) -> Curve:
    if until is None:
        return curve
    seen = bisect_left(curve.steps, until) + 1
    return Curve(curve.steps[:seen], curve.values[:seen], curve.counts[:seen], curve.start)


def _no_score(outcome: Outcome, scoring: Scoring) -> Failure:
    if recorded := [name for name in outcome.metrics if outline_in(outcome.metrics, name).points]:
        return missing_metric(scoring.metric, recorded)
    if outcome.value is not None:
        cure = "It only gave a final number, which needs score.metric: return and score.reduce: mean."
    else:
        cure = "It reported nothing and returned no number."
    unwritten = similar_metric(scoring.metric, ["return"]) is None
    return Failure("no score", f"The run recorded no values of {scoring.metric!r}. {cure}", unwritten=unwritten)


def _scored(score: float) -> Judged:
    return Judged("done", float(score)) if math.isfinite(score) else Judged("diverged")


def _reduce(curve: Curve, scoring: Scoring, by_steps: bool) -> Judged:
    if scoring.reduce == "mean":
        return _scored((step_weighted_mean if by_steps else window_mean)(curve, scoring.window))
    if scoring.reduce == "best":
        best = max if scoring.direction == "maximize" else min
        return _scored(best((value for value in curve.values if not math.isnan(value)), default=math.nan))
    return _steps_to(curve, scoring)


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
