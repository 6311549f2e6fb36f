"""What a method's tried configurations say about its tuning: how much luck it had, and how much tuning it needs."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from sweep.analysis.aggregates import Scores
from sweep.analysis.common_scale import EnvScale
from sweep.analysis.groups import overall
from sweep.analysis.methods import Env, is_imported
from sweep.analysis.scores import sign_of
from sweep.model import GroupResults, RunResult

ERRORS_BEHIND = 2.5  # other seeds might choose any configuration within so many standard errors of the leader
RANK_OF_A_REPEAT = 5  # another random search finds nothing better than the fifth best about once in 2**5 times
RANK_IN_FIRST_HALF = 3  # another adaptive search may get no further than the third best of this one's first half


@dataclass(frozen=True)
class Tuning:
    """One choice of a leader. Its means are scaled, and their sign is such that larger is better."""

    group: GroupResults
    means: Mapping[str, float]  # of each configuration's tuning seeds, with the leader first
    costs: Mapping[str, float]  # each configuration's tuning runs; one that a race stopped early counts in part
    leader_seeds: int

    @property
    def ranked(self) -> Scores:
        return np.array(list(self.means.values()))

    @property
    def sampled(self) -> bool:
        """Whether tuning again might try other configurations. For imported results we assume that it might."""
        group = self.group
        left_untried = group.model is not None and group.model.candidates != len(group.configs)
        return group.space is not None or left_untried or is_imported(group)


@dataclass(frozen=True)
class Luck:
    """How far from its leader's true score the same tuning could have ended on another try, in scaled units."""

    below: float = 0.0
    above: float = 0.0


@dataclass(frozen=True)
class Sensitivity:
    """What a method's tuning runs show, in scaled units. With `per_env` it is the average over the environments."""

    near: float  # the share of the tried configurations that come near the best of them
    shortfalls: Scores  # how far each configuration is from that best
    budgets: Scores  # in runs
    expected: Scores  # the best tuning score to expect at each budget
    adaptive: bool  # a sampler learnt where to look
    uneven: bool  # the configurations have unequal numbers of seeds or steps


def tuning_of(group: GroupResults, scales: Mapping[Env, EnvScale]) -> Tuning:
    """A configuration that got no further than an early look counts with the score that it had there."""
    runs: defaultdict[tuple[str, Env], list[RunResult]] = defaultdict(list)
    costs: defaultdict[str, float] = defaultdict(float)
    for result in (result for result in group.runs if result.phase == "tune" and not result.by_hand):
        runs[result.config, result.run.env].append(result)
        stopped_at = result.outcome.stopped_at if result.outcome and result.state == "stopped" else None
        costs[result.config] += stopped_at / result.run.steps if stopped_at and result.run.steps else 1

    def scaled(config: str, env: Env) -> Scores:
        own = runs[config, env]
        return scales[env].scaled(scales[env].scores(own) or [r.score for r in own if r.score is not None])

    analysis, sign, means = overall(group), sign_of(group.scoring), {}
    for standing in analysis.ranked:
        by_env = [scaled(standing.key, env) for env in group.envs if env in scales]
        if by_env and all(map(len, by_env)):
            means[standing.key] = sign * fmean(scores.mean() for scores in by_env)
    return Tuning(group, means, dict(costs), analysis.leader.sample.n if analysis.leader else 1)


def luck_of(tuning: Tuning, fresh: Sequence[Scores]) -> Luck:
    """`fresh` holds the leader's fresh scores on each of the tuning's environments, scaled as its means are."""
    ranked = tuning.ranked
    if not fresh or not len(ranked):
        return Luck()
    # The fresh seeds show the leader's noise better than its few tuning seeds do.
    variances = [float(scores.var(ddof=1)) if len(scores) > 1 else math.inf for scores in fresh]
    error = math.sqrt(sum(variances) / tuning.leader_seeds) / len(fresh)
    behind = ranked[0] - np.minimum.accumulate(ranked)  # a lucky mean on few seeds may stand low in the ranking
    falls = [behind[behind <= ERRORS_BEHIND * error].max()]
    if tuning.sampled:
        falls.append(behind[:RANK_OF_A_REPEAT].max())
    if tuning.sampled and tuning.group.adaptive:
        # An adaptive search's best configurations lie close together, so they don't show where another try would end.
        in_order = [tuning.means[config.key] for config in tuning.group.configs if config.key in tuning.means]
        first_half = sorted(in_order[: math.ceil(len(in_order) / 2)], reverse=True)
        falls.append(ranked[0] - first_half[:RANK_IN_FIRST_HALF][-1])
    # If the leader disappoints on fresh seeds, the runner-up may have been the right choice.
    rise = ranked[:2].min() - fmean(scores.mean() for scores in fresh)
    return Luck(float(max(falls)), float(max(rise, 0.0)))


def sensitivity_of(tunings: Sequence[Tuning], near: float) -> Sensitivity:
    """`tunings` are one method's, and each must have a configuration with a score."""
    sign = sign_of(tunings[0].group.scoring)
    shortfalls = [tuning.ranked.max() - tuning.ranked for tuning in tunings]
    fewest = min(map(len, shortfalls))
    runs_for_one = sum(fmean(tuning.costs.values()) for tuning in tunings)
    return Sensitivity(
        near=fmean((each <= near * (1 + 1e-9)).mean() for each in shortfalls),
        shortfalls=np.concatenate(shortfalls),
        budgets=np.arange(1, fewest + 1, dtype=np.float64) * runs_for_one,
        expected=sign * np.mean([expected_best(tuning.ranked)[:fewest] for tuning in tunings], axis=0),
        adaptive=any(tuning.group.adaptive for tuning in tunings),
        uneven=any(len(set(tuning.costs.values())) > 1 for tuning in tunings),
    )


def expected_best(means: Scores) -> Scores:
    """The average best of 1, 2, … of the configurations, when they are drawn at random without replacement."""
    ordered, n = np.sort(means), len(means)
    chances, expected = np.full(n, 1 / n), []  # that each is the best of those drawn
    for drawn in range(1, n + 1):
        expected.append(chances @ ordered)
        chances = chances * np.maximum(np.arange(n) + 1 - drawn, 0) * (drawn + 1) / (drawn * max(n - drawn, 1))
    return np.array(expected)
