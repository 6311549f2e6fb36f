"""Where a search's next entrants come from: the baseline, then the stored proposals, then the sampler."""

import random
from collections.abc import Callable, Iterator, Mapping, Sequence

from sweep.model import Params
from sweep.strategies.contest import Contest, Identify
from sweep.strategies.domain import Domain
from sweep.strategies.ledger import Standing


class Proposals:
    def __init__(self, contest: Contest, stored: Sequence[Params], identify: Identify, propose: bool) -> None:
        self._contest = contest
        self._domain = Domain(contest.space or {}, contest.fixed)
        self._identify = identify
        self._propose = propose
        self._waiting = self._known(stored)
        self.stored = list(stored)
        self.entrants: dict[str, Params] = {}
        self.exhausted = contest.space is None  # a grid has nothing to propose

    def take(self, count: int, standings: Callable[[], Mapping[str, Standing]]) -> list[str]:
        """The keys of `count` new entrants; fewer if the space has run out, or they are yet to be proposed."""
        before = len(self.entrants)
        while len(self.entrants) < before + count and (values := next(self._waiting, None)) is not None:
            if key := self._new_key(values):
                self.entrants[key] = values
        if len(self.entrants) < before + count and self._any_new() and self._propose:
            self._sample(before + count, standings())
        return list(self.entrants)[before:]

    def _known(self, stored: Sequence[Params]) -> Iterator[Params]:
        if self._contest.space is None:
            yield from self._contest.entrants
            return
        if self._contest.baseline is not None:
            yield self._domain.complete(self._contest.baseline)
        for values in filter(self._domain.holds, stored):
            # Names that have joined the space since stay unspoken, so that the key is the one that ran.
            yield {name: value for name, value in values.items() if name in self._domain.space}

    def _sample(self, total: int, standings: Mapping[str, Standing]) -> None:
        from sweep.strategies.samplers import sampler_for  # Optuna is slow to import

        tried = {key: self._domain.complete(values) for key, values in self.entrants.items()}
        results = [(tried[key], standing) for key, standing in standings.items()]
        pending = [values for key, values in tried.items() if key not in standings]
        sampler = sampler_for(self._contest, self._domain, results, total)
        while len(self.entrants) < total:
            found = self._first_new(sampler.candidates(len(self.stored), pending)) or self._any_new()
            if found is None:
                return
            key, values = found
            self.entrants[key] = values
            self.stored.append(values)
            pending.append(values)

    def _any_new(self) -> tuple[str, Params] | None:
        """Some configuration not yet tried. It needs no sampler, so a replay too can tell that there is none."""
        if not self.exhausted:
            rng = random.Random(f"spare {self._contest.seed} {len(self.entrants)}")
            if found := self._first_new(self._domain.shuffled(rng)):
                return found
        self.exhausted = True
        return None

    def _first_new(self, candidates: Iterator[Params]) -> tuple[str, Params] | None:
        return next(((key, values) for values in candidates if (key := self._new_key(values))), None)

    def _new_key(self, values: Params) -> str | None:
        key = self._identify(values)
        return None if key in self.entrants else key
