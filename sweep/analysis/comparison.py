"""Methods against each other: their scores on one scale, and each pair's test."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

from sweep.analysis.aggregates import Improvement, Scores, improvement, pooled_iqm, pooled_iqm_interval
from sweep.analysis.common_scale import EnvScale, common_scales
from sweep.analysis.estimates import ALPHA, Estimate, Interval, estimate, holm
from sweep.analysis.groups import SEEDS_FOR_A_VERDICT
from sweep.analysis.intervals import Peers, estimate_among
from sweep.analysis.methods import Env, Method
from sweep.analysis.scores import sign_of
from sweep.analysis.tuning import Luck, Sensitivity, Tuning, luck_of, sensitivity_of, tuning_of
from sweep.model import Scoring


@dataclass(frozen=True, eq=False)
class ValuedMethod:
    """A method with its figures. `scaled`, `peers` and `luck` have an item for each shared environment."""

    method: Method
    estimates: Mapping[Env, Estimate]  # unscaled, on every environment where it has a score
    scaled: Sequence[Scores]
    peers: Sequence[Peers]
    luck: Sequence[Luck]
    tunings: Sequence[Tuning]
    sensitivity: Sensitivity | None

    @cached_property
    def iqm(self) -> float:
        return pooled_iqm(self.scaled)

    @cached_property
    def interval(self) -> Interval | None:
        """The 95% interval of the IQM."""
        return pooled_iqm_interval(self.scaled, self.peers)

    @property
    def budget(self) -> int:
        """The runs that its tuning took."""
        return round(sum(sum(tuning.costs.values()) for tuning in self.tunings))

    @property
    def configs_tried(self) -> int:
        return sum(len(tuning.costs) for tuning in self.tunings)


@dataclass(frozen=True)
class Pair:
    first: ValuedMethod
    second: ValuedMethod
    improvement: Improvement  # the probability that a run of the first beats a run of the second
    p: float  # after Holm's correction over all pairs
    p_after_luck: float  # the same, after allowing for the luck of their tuning

    @property
    def ahead(self) -> ValuedMethod:
        return self.first if self.improvement.probability >= 0.5 else self.second

    @property
    def testable(self) -> bool:
        return all(sum(map(len, each.scaled)) >= SEEDS_FOR_A_VERDICT for each in (self.first, self.second))

    @property
    def differs(self) -> bool:
        """Whether the two configurations differ."""
        return self.testable and self.p < ALPHA

    @property
    def better(self) -> ValuedMethod | None:
        """The method that is ahead by more than the luck of its seeds and of its tuning."""
        return self.ahead if self.differs and self.p_after_luck < ALPHA else None

    def seen_from(self, method: ValuedMethod) -> Improvement:
        found, (low, high) = self.improvement, self.improvement.interval
        return found if method is self.first else Improvement(1 - found.probability, (1 - high, 1 - low), found.p)


@dataclass(frozen=True)
class ComparedMethods:
    methods: Sequence[ValuedMethod]  # in the order of the sweep file
    pairs: Sequence[Pair]
    scales: Mapping[Env, EnvScale]  # of every environment on which a method has a score
    shared: Sequence[Env]  # those on which all have one
    scoring: Scoring  # the first method's

    @property
    def sign(self) -> int:
        return sign_of(self.scoring)

    def rivals(self, method: ValuedMethod) -> list[tuple[ValuedMethod, Pair]]:
        own = (pair for pair in self.pairs if method is pair.first or method is pair.second)
        return [(pair.second if method is pair.first else pair.first, pair) for pair in own]

    @property
    def leader(self) -> ValuedMethod:
        """The method that does best against its hardest rival."""

        def merit(method: ValuedMethod) -> tuple[float, float]:
            return min(pair.seen_from(method).probability for _, pair in self.rivals(method)), self.sign * method.iqm

        return max(self.methods, key=merit)

    @property
    def winner(self) -> ValuedMethod | None:
        first = self.leader
        return first if all(pair.better is first for _, pair in self.rivals(first)) else None


def scored_envs(method: Method) -> list[Env]:
    return [env for env, runs in method.runs.items() if any(run.state in ("done", "diverged") for run in runs)]


def shared_envs(methods: Sequence[Method]) -> list[Env]:
    """Those on which every method has a result, and some run has a finite score."""
    finite = {r.run.env for method in methods for runs in method.runs.values() for r in runs if r.state == "done"}
    return [env for env in scored_envs(methods[0]) if env in finite and all(env in scored_envs(m) for m in methods)]


def compare(methods: Sequence[Method]) -> ComparedMethods:
    """There must be two methods or more, with `shared_envs`."""
    scales = common_scales(list({method.group.name: method.group for method in methods}.values()))
    shared = shared_envs(methods)
    valued = [value(method, scales, shared) for method in methods]
    return ComparedMethods(valued, pairs_of(valued), scales, shared, methods[0].group.scoring)


def value(method: Method, scales: Mapping[Env, EnvScale], shared: Sequence[Env]) -> ValuedMethod:
    scores = {env: scales[env].scores(method.runs[env]) for env in scored_envs(method) if env in scales}
    estimates = {
        env: estimate(own) if method.group.t_intervals else estimate_among(own, scales[env].peers)
        for env, own in scores.items()
    }
    scaled = {env: scales[env].scaled(own) for env, own in scores.items()}
    tunings = [tuning_of(part, scales) for part in method.tunings]
    scored = [tuning for tuning in tunings if tuning.means]
    return ValuedMethod(
        method,
        estimates,
        [scaled[env] for env in shared],
        [scales[env].scaled_peers for env in shared],
        _luck_by_env(tunings, {env: sign_of(method.group.scoring) * own for env, own in scaled.items()}, shared),
        tunings,
        sensitivity_of(scored, scales[shared[0]].near) if scored else None,
    )


def _luck_by_env(tunings: Sequence[Tuning], fresh: Mapping[Env, Scores], shared: Sequence[Env]) -> list[Luck]:
    """With `per_env`, the luck of the separate tunings partly averages out."""
    counted = [tuning for tuning in tunings if any(env in shared for env in tuning.group.envs)]
    found, root = dict.fromkeys(shared, Luck()), math.sqrt(len(counted))
    for tuning in counted:
        luck = luck_of(tuning, [fresh[env] for env in tuning.group.envs if env in fresh])
        found |= dict.fromkeys(tuning.group.envs, Luck(luck.below / root, luck.above / root))
    return [found[env] for env in shared]


def pairs_of(methods: Sequence[ValuedMethod]) -> list[Pair]:
    couples = list(combinations(methods, 2))
    tests = [_test(*couple) for couple in couples]
    corrected = zip(holm([found.p for found, _ in tests]), holm([p for _, p in tests]), strict=True)
    return [Pair(*couple, found, *p) for couple, (found, _), p in zip(couples, tests, corrected, strict=True)]


def _test(first: ValuedMethod, second: ValuedMethod) -> tuple[Improvement, float]:
    """Tests the first method against the second. Also returns the p-value after allowing for luck in tuning.

    For that, a margin is subtracted from the scores of the method that is ahead. The margin is how much worse its own
    tuning could have done, or how much better the other's could have, whichever is larger.
    """
    found = improvement(_merits(first), _merits(second))
    ahead, behind = (first, second) if found.probability >= 0.5 else (second, first)
    margins = [max(own.below, other.above) for own, other in zip(ahead.luck, behind.luck, strict=True)]
    if not any(margins):
        return found, found.p
    lowered = [scores - margin for scores, margin in zip(_merits(ahead), margins, strict=True)]
    after = improvement(lowered, _merits(behind))
    return found, max(found.p, after.p) if after.probability > 0.5 else 1.0


def _merits(valued: ValuedMethod) -> list[Scores]:
    """Its scaled scores, with the sign that makes larger better."""
    return [sign_of(valued.method.group.scoring) * scores for scores in valued.scaled]
