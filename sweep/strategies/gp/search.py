"""A search, or a grid on a budget, that decides one run at a time.

Request number i is decided from the results of the requests up to number i - `parallel`, whichever others have ended
by then. So that many runs can be in flight, and still neither timing nor an interruption can change a decision.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from sweep.model import ModelSearchStatus, Params
from sweep.strategies.base import Decision, Outlook, Request, SeedScore, Wait
from sweep.strategies.gp import budgeting
from sweep.strategies.gp.candidates import Candidates
from sweep.strategies.gp.record import SearchRecord
from sweep.strategies.search_setup import SearchSetup

SHARE_OF_NEW = 0.62  # the share of the budget that a typical search spends on first seeds


@dataclass
class ModelSearch:
    setup: SearchSetup
    candidates: Candidates
    learns = True

    def decide(self, log: Sequence[Decision], results: Mapping[Request, SeedScore]) -> Decision | Wait | None:
        record = SearchRecord(self.setup, log)
        if record.is_over:
            return None
        planned = self._carried_over(log) or self._start(record)
        goes_on = planned is not None or self._room(record) >= record.least_price
        lagged = len(record.requests) - max(0, budgeting.window(self.setup) - record.least_price)
        saw: tuple[tuple[Request, SeedScore], ...] = ()
        # First decide from the older results alone. If that gives no request, wait for all, as the last decision does.
        for visible in [max(0, lagged)] * goes_on + [len(record.requests)]:
            unseen = [request for request in record.requests[:visible] if request not in record.scores]
            if missing := tuple(request for request in unseen if request not in results):
                return Wait(missing)
            saw += tuple((request, results[request]) for request in unseen)
            record.scores.update(saw)
            if goes_on and not planned and not self.setup.may_propose:
                return Wait(())
            if decision := planned or self._choose(record, goes_on):
                break
        assert decision is not None
        return replace(decision, saw=saw, parallel=self.setup.parallel)

    def outlook(self, log: Sequence[Decision]) -> Outlook:
        setup, record = self.setup, SearchRecord(self.setup, log)
        listing, room = self.candidates.listing, 0 if record.is_over else self._room(record)
        quotas = budgeting.look_quotas(setup)
        expected = SHARE_OF_NEW * budgeting.units(setup) if setup.race and setup.seeds[1:] else math.inf
        expected = min(quotas.get(setup.first_look or 1) or expected, len(listing) if listing else math.inf)
        most = room / (setup.first_look or record.least_price)
        new = int(max(0, min(expected - len(record.entrants), most)))
        looks = sum(max(0, quota - record.asked[look]) * look for look, quota in quotas.items()) if new else 0
        # A run that has had a look is counted once, and about a third of the whole runs go on from a look.
        to_come = new + int(max(0, room - looks) * 2 / 3) if quotas else int(room)
        finalists = record.favourites if record.is_over else ()
        status = ModelSearchStatus(
            setup.budget,
            setup.parallel,
            tuple(quotas),
            None if listing is None else len(listing),
            record.favourites,
            log[-1].headroom if record.is_over else None,
        )
        return Outlook(
            eliminated={config: 0 for config in record.entrants if finalists and config not in finalists},
            configs_to_come=new,
            requests_to_come=max(to_come, 1) // record.least_price * record.least_price if room >= 1 else 0,
            model=status,
        )

    @property
    def starts_left_out(self) -> int:
        """How many of the configurations to try first the budget doesn't reach."""
        log: list[Decision] = []
        while decision := self._start(SearchRecord(self.setup, log)):
            log.append(decision)
        return len(set(filter(None, map(self.setup.key_of, self._starts)))) - len(log)

    def _choose(self, record: SearchRecord, goes_on: bool) -> Decision | None:
        """The model's next request. If it has none and has seen every result, the last decision."""
        # SciPy's optimisers are slow to import, and a command that only looks has no need of them.
        from sweep.analysis.gaussian_process import one_thread
        from sweep.strategies.gp.choosing import Chooser

        with one_thread():
            chooser = Chooser(record, self.candidates)
            decision = chooser.next_run() if goes_on else None
            return decision or (chooser.conclude() if len(record.scores) == len(record.requests) else None)

    def _room(self, record: SearchRecord) -> float:
        """How many more requests it can make. The budget limits that, and so do the seeds that candidates have left."""
        if (listing := self.candidates.listing) is None:
            return record.left
        outside = sum(not self.candidates.holds(values) for values in self._starts if self.setup.key_of(values))
        return min(record.left, (len(listing) + outside) * len(self.setup.seeds) - record.asked[1])

    def _start(self, record: SearchRecord) -> Decision | None:
        """The baseline, and then the configurations of `search.start`. They are not stopped early."""
        for values in self._starts if record.left >= max(record.least_price, self._reserve) else ():
            if (key := self.setup.key_of(values)) and key not in record.entrants:
                return Decision(record.first_requests(key, 1.0), entrants={key: values}, proposals=(values,))
        return None

    @cached_property
    def _starts(self) -> list[Params]:
        baseline = self.setup.baseline
        return [*([] if baseline is None else [self.setup.domain.complete(baseline)]), *self.setup.starts]

    @cached_property
    def _reserve(self) -> float:
        return min(budgeting.reserve(self.setup), (budgeting.FINALIST_SEEDS - 1) * 2 * budgeting.FINALIST_SEEDS)

    def _carried_over(self, log: Sequence[Decision]) -> Decision | None:
        """Repeats the requests of earlier epochs first, so that an edit of the file loses no results."""
        if any(decision.favourites or decision.fits or decision.proposals for decision in log):
            return None
        return self._carried[len(log)] if len(log) < len(self._carried) else None

    @cached_property
    def _carried(self) -> list[Decision]:
        """Returns the earlier epochs' requests to repeat.

        If they don't all fit the budget, or the scores have changed, it leaves room for the finalists' seeds.
        """
        last = list(self._still_wanted(self.setup.earlier_epochs[-1:], 0))
        fits = len(last) == len(list(self._still_wanted(self.setup.earlier_epochs[-1:], -math.inf)))
        with_older = list(self._still_wanted(self.setup.earlier_epochs[::-1], self._reserve))
        return max(last, with_older, key=len) if fits and not self.setup.rescored else with_older

    def _still_wanted(self, epochs: Sequence[Sequence[Decision]], kept: float) -> Iterator[Decision]:
        """A decision for each earlier request that the file still allows, until only `kept` is left of the budget."""
        record, fractions = SearchRecord(self.setup, ()), budgeting.fractions(self.setup)
        entrants = self._earlier_entrants
        for asked in (r for epoch in epochs for decision in epoch for r in decision.requests if r.config in entrants):
            config, seed, fraction = asked
            requests = (asked,) if self.setup.race else record.first_requests(config, 1.0)
            further = requests[0].fraction > record.furthest.get((config, requests[0].seed), 0)
            if not further or (self.setup.race and (seed not in self.setup.seeds or fraction not in fractions)):
                continue
            if record.left - sum(map(record.price, requests)) < kept:
                return
            yield Decision(requests, entrants={} if config in record.entrants else {config: entrants[config]})
            record.entrants[config] = entrants[config]
            for request in requests:
                record.add(request)

    @cached_property
    def _earlier_entrants(self) -> dict[str, Params]:
        """Returns the earlier entrants that are still candidates, with only the names that the space has now."""
        starts, space = set(map(self.setup.key_of, self._starts)), self.setup.space
        earlier = {k: v for epoch in self.setup.earlier_epochs for each in epoch for k, v in each.entrants.items()}
        inside = {
            key: {name: value for name, value in values.items() if space is None or name in space}
            for key, values in earlier.items()
            if key in starts or self.candidates.holds(values)
        }
        return {key: values for key, values in inside.items() if self.setup.key_of(values) == key}
