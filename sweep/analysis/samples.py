"""Gathers each configuration's scores by seed: on one environment, or scaled and averaged over several."""

import statistics
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from sweep.analysis.estimates import Estimate, estimate
from sweep.analysis.intervals import average_among, estimate_among, peers_of
from sweep.analysis.magnitudes import normalized, safe_unit
from sweep.analysis.scores import larger_is_better
from sweep.model import GroupResults, Phase, RunResult

OVERALL = "*"


@dataclass(frozen=True)
class SeedScores:
    """A configuration's scores. Over several environments, each is a seed's average, and the counts count runs."""

    scores: Mapping[int, float] = field(default_factory=dict)  # by seed; a diverged seed has the group's worst score
    estimate: Estimate | None = None
    diverged_seeds: frozenset[int] = frozenset()
    done: int = 0
    diverged: int = 0
    failed: int = 0
    pending: int = 0  # or running
    stopped: int = 0  # by hand
    censored: int = 0
    early: float | None = None  # the mean of the runs that a race stopped at its early look

    @property
    def n(self) -> int:
        return self.estimate.n if self.estimate else 0

    @property
    def mean(self) -> float | None:
        return self.estimate.mean if self.estimate else None

    @property
    def missing(self) -> int:
        return self.failed + self.pending

    @property
    def unstable(self) -> bool:
        """It diverged on half its seeds or more."""
        return self.diverged >= max(self.done, 1)


def is_whole_group(group: GroupResults, env: str | None) -> bool:
    """Whether `env` stands for all of the group's environments: it is `OVERALL`, or the only one."""
    return env == OVERALL or len(group.envs) == 1


def runs_by_config(group: GroupResults, env: str | None, phase: Phase = "tune") -> dict[str, list[RunResult]]:
    """Every configuration's runs on `env`, or on all of them for `OVERALL`, by seed."""
    runs: dict[str, list[RunResult]] = {config.key: [] for config in group.configs}
    for result in sorted(group.runs, key=lambda result: result.run.seed):
        if result.phase == phase and env in (OVERALL, result.run.env):
            runs[result.config].append(result)
    return runs


def samples(group: GroupResults, env: str | None, phase: Phase = "tune") -> dict[str, SeedScores]:
    """Every configuration's sample, by its key."""
    if env == OVERALL:
        bounds = scales(group)
        parts = [_scaled(group, name, phase, bounds[name]) for name in bounds]
        runs = runs_by_config(group, OVERALL, phase)
        return {key: _averaged([part[key] for part in parts], runs[key]) for key in runs}
    return _scaled(group, env, phase, (0.0, 1.0))


def scales(group: GroupResults) -> dict[str | None, tuple[float, float]]:
    """The scores that become 0 and 1. An environment with no score at all says nothing, and is left out."""
    bounds: dict[str | None, tuple[float, float]] = {}
    settling = group.settling if group.envs[1:] else None
    fixed = dict(zip(settling.envs, settling.scales, strict=True)) if settling else {}
    for env in group.envs:
        scores = _finite(group, env, "tune") or _finite(group, env, "tune", "stopped")
        if scores:
            bounds[env] = group.scoring.normalize.get(env or "") or fixed.get(env) or percentile_bounds(scores)
    return bounds


def percentile_bounds(scores: Sequence[float]) -> tuple[float, float]:
    """The scale of an environment that `score.normalize` gives none."""
    unit = safe_unit(scores)
    low, high = (end * unit for end in np.percentile(np.divide(scores, unit), [5, 95]).tolist())
    if low == high:  # nearly all scores are one value, as with sparse rewards
        low, high = min(scores), max(scores)
    return (low, high) if low < high else (low, low + max(1.0, abs(low)))


def _finite(group: GroupResults, env: str | None, phase: Phase, state: str = "done") -> list[float]:
    runs = (r for r in group.runs if (r.run.env, r.phase, r.state) == (env, phase, state) and not r.by_hand)
    return [result.score for result in runs if result.score is not None]


def _scaled(group: GroupResults, env: str | None, phase: Phase, bounds: tuple[float, float]) -> dict[str, SeedScores]:
    # Fresh seeds count towards the worst score and the intervals of fresh seeds, but never affect the ranking.
    phases: list[Phase] = ["tune", "confirm"] if phase == "confirm" else ["tune"]
    finite = [score for each in phases for score in _finite(group, env, each)]
    worst = (min if larger_is_better(group.scoring) else max)(finite, default=None)
    runs = {each: runs_by_config(group, env, each) for each in phases}
    found = {(each, key): _scores(own, worst, bounds) for each in phases for key, own in runs[each].items()}
    peers = peers_of(list(scores.values()) for scores, _ in found.values())

    def sample(key: str) -> SeedScores:
        scores, early = found[phase, key]
        values = list(scores.values())
        mean = None if not values else estimate(values) if group.t_intervals else estimate_among(values, peers)
        return _counted(runs[phase][key], scores, mean, early)

    return {key: sample(key) for key in runs[phase]}


def _scores(
    runs: Sequence[RunResult], worst: float | None, bounds: tuple[float, float]
) -> tuple[dict[int, float], list[float]]:
    """The scores by seed, and those of the runs that a race stopped at its early look."""
    scores, early = {}, []
    for result in (result for result in runs if not result.by_hand):
        score = worst if result.state == "diverged" else result.score
        if score is not None and result.state == "stopped":
            early.append(normalized(score, *bounds))
        elif score is not None:
            scores[result.run.seed] = normalized(score, *bounds)
    return scores, early


def _averaged(parts: Sequence[SeedScores], runs: Sequence[RunResult]) -> SeedScores:
    estimates = [part.estimate for part in parts if part.estimate]
    early = [part.early for part in parts if part.early is not None]
    if not parts or len(estimates) < len(parts):
        return _counted(runs, {}, None, early if len(early) == len(parts) else [])
    shared = [seed for seed in parts[0].scores if all(seed in part.scores for part in parts)]
    scores = {seed: statistics.mean(part.scores[seed] for part in parts) for seed in shared}
    return _counted(runs, scores, average_among(estimates), [])


def _counted(
    runs: Sequence[RunResult], scores: Mapping[int, float], mean: Estimate | None, early: Sequence[float]
) -> SeedScores:
    states = Counter(result.state for result in runs)
    return SeedScores(
        scores=scores,
        estimate=mean,
        diverged_seeds=frozenset(result.run.seed for result in runs if result.state == "diverged"),
        done=states["done"],
        diverged=states["diverged"],
        failed=states["failed"],
        pending=states["pending"] + states["running"],
        stopped=sum(result.by_hand for result in runs),
        censored=sum(result.censored for result in runs if result.state == "done"),
        early=statistics.mean(early) if early else None,
    )
