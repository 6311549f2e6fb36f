"""Adds seeds to the contenders until one wins, the leader is close enough to the best, or the limit is reached.

Each decision waits for every run asked for before it. It rules out the configurations that the leader beats, and takes
the others to the next look.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, count, islice

from sweep.analysis.estimates import Estimate, estimate, welch
from sweep.analysis.magnitudes import LARGEST, mean, normalized
from sweep.analysis.samples import percentile_bounds
from sweep.analysis.settling import FIRST_LOOK, SEEDS_TO_BE_CLOSE, level, next_look
from sweep.model import Settled, Settling
from sweep.strategies.base import Decision, Outlook, Reading, Request, SeedScore, Wait

Scale = tuple[float, float]


@dataclass
class Settle:
    configs: Sequence[str]  # two or more: a grid's, or the finalists of a search or race
    seeds: Sequence[int]  # the group's, which come first. The smallest others follow
    start: Settling  # the limit, the tolerance, the scales that the file gives, and the seeds that the group has had
    larger_is_better: bool = True
    worst: Mapping[str | None, float] = field(default_factory=dict)  # by environment, among the group's other runs
    learns = True

    def decide(self, log: Sequence[Decision], results: Mapping[Request, SeedScore]) -> Decision | Wait | None:
        if not log or (before := log[-1].settling) is None:
            seeds = max(FIRST_LOOK, self.start.seeds)
            first = replace(self.start, seeds=seeds, contenders=tuple(self.configs))
            return Decision(self._requests(self.configs, seeds, log), settling=first)
        if before.verdict:
            return None
        if missing := tuple(request for request in log[-1].requests if request not in results):
            return Wait(missing)
        saw = tuple((request, results[request]) for request in log[-1].requests)
        rows: dict[str, list[Sequence[Reading]]] = {config: [] for config in self.configs}
        for request, score in chain(*(decision.saw for decision in log), saw):
            rows[request.config].append(score.by_env or [score.value if math.isfinite(score.value) else "diverged"])
        after, going_on = self._look(before, rows)
        return Decision(self._requests(going_on, after.seeds, log), saw, settling=after)

    def outlook(self, log: Sequence[Decision]) -> Outlook:
        return Outlook(settling=log[-1].settling if log else self.start)

    def _look(self, before: Settling, rows: Mapping[str, Sequence[Sequence[Reading]]]) -> tuple[Settling, list[str]]:
        """Where settling stands once it has seen `rows`, and the configurations that get more seeds."""
        scales, worst = self._scales_and_worst(before, rows)
        withdrawn = {config for config in rows if any("stopped" in row for row in rows[config])}
        # A configuration that was stopped by hand takes no part in the verdict, so those that it beat come back.
        beaten = {config: by for config, by in before.beaten.items() if by not in withdrawn}
        sign, out = 1 if self.larger_is_better else -1, withdrawn | beaten.keys()
        evidence = {config: _Evidence(rows[config], scales, worst, sign) for config in rows if config not in out}
        ranked = sorted(evidence, key=lambda config: evidence[config].rank, reverse=True)
        strictness = level(before.seeds, len(self.configs))
        tests = {config: _test(evidence[ranked[0]], evidence[config], strictness) for config in ranked[1:]}
        beaten |= {config: ranked[0] for config, (loses, _) in tests.items() if loses}
        contenders = [config for config in ranked if config not in beaten]
        shortfall = max([0.0, *(tests[config][1] for config in contenders[1:])])
        trainable = [config for config in contenders if not evidence[config].broken]

        verdict: Settled | None = None
        is_close = before.within is not None and before.seeds >= SEEDS_TO_BE_CLOSE
        if not trainable or not evidence[ranked[0]].ends["done"] or len(contenders) + len(beaten) < 2:
            verdict = "open"
        elif len(contenders) == 1:
            verdict = "winner"
        elif is_close and shortfall <= (before.within or 0):
            verdict = "close"
        elif before.seeds >= before.limit or len(trainable) == 1:
            verdict = "open"
        after = replace(
            before,
            verdict=verdict,
            seeds=before.seeds if verdict else next_look(before.seeds, before.limit),
            contenders=tuple(contenders),
            beaten=beaten,
            shortfall=shortfall if math.isfinite(shortfall) and before.seeds >= SEEDS_TO_BE_CLOSE else None,
            scales=scales,
        )
        return after, [] if verdict else trainable

    def _scales_and_worst(
        self, before: Settling, rows: Mapping[str, Sequence[Sequence[Reading]]]
    ) -> tuple[tuple[Scale | None, ...], list[float]]:
        """Returns each environment's scale and worst score. A scale is fixed once set, since it affects who is best."""
        scales, worst = [], []
        for index, (env, scale) in enumerate(zip(before.envs, before.scales, strict=True)):
            scores = [score for own in rows.values() for row in own if not isinstance(score := row[index], str)]
            scales.append(scale or (percentile_bounds(scores) if scores else None))
            scores += [self.worst[env]] if env in self.worst else []
            worst.append((min if self.larger_is_better else max)(scores, default=0.0))
        return tuple(scales), worst

    def _requests(self, configs: Sequence[str], seeds: int, log: Sequence[Decision]) -> tuple[Request, ...]:
        """Returns the requests that bring each of `configs` up to so many seeds."""
        asked = Counter(request.config for decision in log for request in decision.requests)
        order = list(islice(self._order(), seeds))
        return tuple(Request(config, seed) for config in configs for seed in order[asked[config] :])

    def _order(self) -> Iterator[int]:
        given = set(self.seeds)
        return chain(self.seeds, (seed for seed in count() if seed not in given))


@dataclass
class _Evidence:
    """One configuration's seeds. A seed's score is its average over the environments, and larger is better."""

    rows: Sequence[Sequence[Reading]]  # seeds × environments
    scales: Sequence[Scale | None]  # None where no run has a score, so that the environment says nothing
    worst: Sequence[float]
    sign: int

    @cached_property
    def ends(self) -> Counter[str]:
        return Counter(each if isinstance(each, str) else "done" for row in self.rows for each in row)

    @cached_property
    def at_worst(self) -> Estimate:
        """Its estimate if failed runs count as diverged. It must win by this, since a failure may hide a bad seed."""
        return estimate([self._score(row) for row in self.rows])

    @cached_property
    def at_best(self) -> Estimate | None:
        """Its estimate without its failed seeds. It is ruled out only by this, since a failure may be an accident."""
        if not self.ends["failed"]:
            return self.at_worst
        scores = [self._score(row) for row in self.rows if "failed" not in row]
        return estimate(scores) if len(scores) >= FIRST_LOOK else None

    @property
    def broken(self) -> bool:
        """Half its runs or more have failed, so that further ones would be wasted."""
        return 2 * self.ends["failed"] >= self.ends.total()

    @property
    def rank(self) -> tuple[bool, bool, float, int]:
        """As in the report, a configuration that diverged in half its runs ranks below those that did not."""
        return not self.broken, self.ends["diverged"] < self.ends["done"], self.at_worst.mean, self.ends["done"]

    def _score(self, row: Sequence[Reading]) -> float:
        parts = zip(row, self.scales, self.worst, strict=True)
        scaled = [normalized(low if isinstance(each, str) else each, *scale) for each, scale, low in parts if scale]
        return self.sign * mean(scaled or [0.0])


def _test(leader: _Evidence, rival: _Evidence, strictness: float) -> tuple[bool, float]:
    """Whether the leader beats the rival, and the most by which the rival may still be the better."""
    contrast = rival.at_best and welch(leader.at_worst, rival.at_best, 2 * strictness)
    if not rival.at_best or not contrast:
        return False, math.inf
    p = contrast.p / 2 if contrast.difference > 0 else 1.0
    if leader.ends.keys() == {"done"} and rival.ends.keys() == {"diverged"}:
        # The rival's diverged runs may count at the leader's own worst score. So also use the exact permutation test.
        p = min(p, 1 / math.comb(len(leader.rows) + len(rival.rows), len(rival.rows)))
    return p < strictness, min(-contrast.ci[0], LARGEST)
