"""Where a search's next entrants come from: the baseline, `search.start`, earlier proposals, then the sampler."""

import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from sweep.model import Params
from sweep.strategies.base import Decision
from sweep.strategies.search_setup import Rank, SearchSetup


class Proposer:
    """Finds the entrants of one decision."""

    def __init__(self, setup: SearchSetup, log: Sequence[Decision]) -> None:
        self._setup = setup
        self._domain = setup.domain
        self._entered = {key: values for decision in log for key, values in decision.entrants.items()}
        self._proposed = len(setup.earlier_proposals) + sum(len(decision.proposals) for decision in log)
        self._exhausted = setup.space is None or any(decision.exhausted for decision in log)

    def take(self, count: int, ranks: Callable[[], Mapping[str, Rank]]) -> Decision:
        """A decision with `count` entrants. It has fewer if the space has run out, or if it may not propose."""
        before, known = len(self._entered), self._known()
        while len(self._entered) < before + count and (found := self._first_new(known)):
            self._entered[found[0]] = found[1]
        proposals = []
        if len(self._entered) < before + count and self._any_new() and self._setup.may_propose:
            proposals = self._sample(before + count, ranks())
        entrants = dict(list(self._entered.items())[before:])
        return Decision(entrants=entrants, proposals=tuple(proposals), exhausted=self._exhausted)

    def _known(self) -> Iterator[Params]:
        yield from self._setup.entrants
        if self._setup.baseline is not None:
            yield self._domain.complete(self._setup.baseline)
        yield from self._setup.starts
        for values in filter(self._domain.holds, self._setup.earlier_proposals):
            # Leave out a name that was added to the space later, so that the configuration keeps its old key.
            yield {name: value for name, value in values.items() if name in self._domain.space}

    def _sample(self, total: int, ranks: Mapping[str, Rank]) -> list[Params]:
        from sweep.strategies.samplers import sampler_for  # Optuna is slow to import

        tried = {key: self._domain.complete(values) for key, values in self._entered.items()}
        pending = [values for key, values in tried.items() if key not in ranks]
        sampler = sampler_for(self._setup, self._domain, [(tried[key], ranks[key]) for key in ranks], total)
        proposals: list[Params] = []
        while len(self._entered) < total:
            candidates = sampler.candidates(self._proposed + len(proposals), pending + proposals)
            if not (found := self._first_new(candidates) or self._any_new()):
                break
            self._entered[found[0]] = found[1]
            proposals.append(found[1])
        return proposals

    def _any_new(self) -> tuple[str, Params] | None:
        """Finds any untried configuration. It needs no sampler, so commands that train nothing can call it too."""
        rng = random.Random(f"spare {self._setup.seed} {len(self._entered)}")
        found = None if self._exhausted else self._first_new(self._domain.shuffled(rng))
        self._exhausted = found is None
        return found

    def _first_new(self, candidates: Iterable[Params]) -> tuple[str, Params] | None:
        keyed = ((self._setup.key_of(values), values) for values in candidates)
        return next(((key, values) for key, values in keyed if key is not None and key not in self._entered), None)
