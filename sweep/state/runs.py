"""A run's state, and whether this command must train it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

from sweep.analysis.looks import seen_at
from sweep.analysis.magnitudes import mean, normalized
from sweep.analysis.scores import judge, sign_of
from sweep.model import Outcome, Run, RunResult, Scoring, digest
from sweep.strategies.base import Reading, SeedScore

STALE = "stale-"  # begins the token of `--rerun-stale`


@dataclass(frozen=True)
class WantedRun:
    """A run that a group wants: to its end, or to an early look at the step `stop_at`."""

    run: Run
    config: str
    stop_at: int | None = None


@dataclass(frozen=True)
class Rerun:
    """A rerun, which may take several commands to finish."""

    token: str
    scope: Literal["all", "stale"]

    @classmethod
    def of(cls, token: str) -> Self:
        return cls(token, "stale" if token.startswith(STALE) else "all")


@dataclass(frozen=True)
class Duty:
    """Says that a run must train. With a `generation` it starts afresh, and replaces the old result."""

    generation: str | None = None


def lineage(run: Run) -> list[Run]:
    """The run, its parent, and so on."""
    return [run, *(lineage(run.parent) if run.parent else ())]


def result_of(wanted: WantedRun, outcome: Outcome | None, scoring: Scoring) -> RunResult:
    """The run's state as its stored outcome gives it."""
    run = wanted.run
    if outcome is None or (outcome.end == "stopped" and (outcome.stopped_at or 0) < (wanted.stop_at or math.inf)):
        return RunResult(run, wanted.config, run.phase, "pending", outcome=outcome)
    found = judge(outcome, scoring, until=wanted.stop_at if outcome.end == "stopped" else None)
    return RunResult(run, wanted.config, run.phase, found.state, found.score, found.censored, outcome, found.failure)


def as_of_now(result: RunResult, running: bool, stopped: bool) -> RunResult:
    """Marks an unfinished run as running or as stopped by hand. A run that has a result is returned as it is."""
    if not (running or stopped) or not _is_unfinished(result):
        return result
    return replace(result, state="stopped" if stopped else "running", failure=None, by_hand=stopped)


def duty_of(result: RunResult, rerun: Rerun | None, fingerprint: str | None, code_changed: bool) -> Duty | None:
    """Whether a run that this command has not tried yet must train. `fingerprint` is its current code's hash."""
    known = result.outcome
    if rerun and rerun.scope == "all":
        # An edit in the middle of a rerun changes the generation, so that the first runs are trained once more.
        generation = digest([rerun.token, fingerprint])[:8]
        return Duty(generation) if _is_unfinished(result) or (known and known.generation != generation) else None
    if known is not None and known.end != "failed":
        # Without a rerun, the caller sets `code_changed` only if the run lacks its metric, and an edit may add it.
        never_scored = result.failure is not None and result.failure.unwritten
        if code_changed or (rerun and (never_scored or known.provenance.mixed)):
            return Duty(digest([known.generation, known.seconds])[:8])
    return Duty() if _is_unfinished(result) else None


def seed_score(
    runs: Sequence[tuple[WantedRun, Outcome | None]], scoring: Scoring, revision: int, area_window: float = 1.0
) -> SeedScore:
    """What a strategy sees of one seed on all environments. A run without an outcome was stopped by hand."""
    whole = replace(scoring, reduce="mean", window=area_window)
    values, areas = [], []
    for wanted, latest in runs:
        outcome = latest and seen_at(latest, scoring.metric, wanted.stop_at)
        values.append(_oriented(wanted, outcome, scoring, revision))
        has_curve = outcome is not None and bool(outcome.metrics)
        curve_alone = outcome and replace(outcome, value=None)
        areas.append(_oriented(wanted, curve_alone, whole, revision) if has_curve else values[-1])
    return SeedScore(mean(values), mean(areas))


def seed_readings(results: Sequence[RunResult], scoring: Scoring) -> SeedScore:
    """What settling sees of one seed's runs, which have all ended. It needs no curve."""
    scores = [result.score for result in results if result.state == "done" and result.score is not None]
    value = mean(scores) * sign_of(scoring) if len(scores) == len(results) else -math.inf
    return SeedScore(value, value, tuple(map(_reading, results)))


def _reading(result: RunResult) -> Reading:
    if result.state == "done" and result.score is not None:
        return result.score
    return "diverged" if result.state == "diverged" else "stopped" if result.by_hand else "failed"


def _oriented(wanted: WantedRun, outcome: Outcome | None, scoring: Scoring, revision: int) -> float:
    score = judge(outcome, scoring, until=wanted.stop_at, revision=revision).score if outcome else None
    if score is None:
        return -math.inf
    low, high = scoring.normalize.get(str(wanted.run.env), (0.0, 1.0))
    return normalized(score, low, high) * sign_of(scoring)


def _is_unfinished(result: RunResult) -> bool:
    return result.state == "pending" or (result.outcome is not None and result.outcome.end == "failed")
