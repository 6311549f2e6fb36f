"""The state of a search after its logged decisions."""

from collections import Counter
from collections.abc import Sequence

from sweep.model import Params
from sweep.strategies.base import Decision, Request, SeedScore
from sweep.strategies.gp import budgeting
from sweep.strategies.search_setup import SearchSetup

ROUNDING = 1e-9


class SearchRecord:
    def __init__(self, setup: SearchSetup, log: Sequence[Decision]) -> None:
        self.setup = setup
        self.requests = [request for decision in log for request in decision.requests]
        self.entrants: dict[str, Params] = {key: values for each in log for key, values in each.entrants.items()}
        self.scores: dict[Request, SeedScore] = {request: score for each in log for request, score in each.saw}
        self.fits = {name: fit for decision in log for name, fit in decision.fits.items()}
        self.favourites = next((decision.favourites for decision in reversed(log) if decision.favourites), ())
        self.is_over = bool(log) and not log[-1].requests
        self.asked = Counter(request.fraction for request in self.requests)
        self.seeds = Counter(request.config for request in self.requests if request.fraction == 1)
        self.furthest: dict[tuple[str, int], float] = {}  # the fraction, by configuration and seed
        self.left = budgeting.units(setup) + ROUNDING
        for request in self.requests:
            self.add(request)

    def add(self, request: Request) -> None:
        """Charges the budget for a request."""
        self.left -= self.price(request)
        self.furthest[request.config, request.seed] = request.fraction

    def price(self, request: Request) -> float:
        return request.fraction - self.furthest.get((request.config, request.seed), 0) * self.setup.resumes

    def next_seed(self, config: str) -> int | None:
        """The first seed that the configuration has not been asked to train in full."""
        return next((seed for seed in self.setup.seeds if self.furthest.get((config, seed)) != 1), None)

    def first_requests(self, config: str, fraction: float) -> tuple[Request, ...]:
        """Without a race, a configuration gets all its seeds at once."""
        return tuple(Request(config, seed, fraction) for seed in self.setup.seeds[: 1 if self.setup.race else None])

    @property
    def least_price(self) -> int:
        """What the budget must still hold for the search to go on."""
        return 1 if self.setup.race else len(self.setup.seeds)

    def open_fractions(self) -> list[float]:
        """Returns the early looks that still have places, and then 1. Enough budget is kept for full runs."""
        kept = max(1, 0.3 * budgeting.units(self.setup))
        quotas = budgeting.look_quotas(self.setup).items()
        return [*(look for look, quota in quotas if self.asked[look] < quota and self.left - look >= kept), 1.0]
