"""Plays a model-based search in one process."""

import json
import random
from dataclasses import dataclass, replace

from sweep.search_spaces.spaces import canonical
from sweep.strategies.base import Decision, SeedScore, Wait
from sweep.strategies.gp.candidates import GridCandidates, SpaceCandidates
from sweep.strategies.gp.search import ModelSearch
from sweep.strategies.search_setup import SearchSetup
from tests.strategies.playing import SPACE, search


def model_search(space=SPACE, **settings):
    setup = search(space, sampler="gp", **settings)
    return ModelSearch(setup, SpaceCandidates(setup.domain))


def among(configs, seeds=8, **settings):
    setup = SearchSetup(tuple(range(seeds)), sampler="gp", key_of=lambda values: values["key"], **settings)
    return ModelSearch(setup, GridCandidates({canonical(values): values for values in configs}))


@dataclass
class Played:
    strategy: ModelSearch
    log: list
    most_in_flight: int

    @property
    def requests(self):
        return [request for decision in self.log for request in decision.requests]

    @property
    def finalists(self):
        return [json.loads(key) for key in self.log[-1].favourites]

    @property
    def tried(self):
        return [json.loads(key) for decision in self.log for key in decision.entrants]

    def edited(self, **changes):
        """The strategy of the next epoch."""
        setup = self.strategy.setup
        setup = replace(setup, earlier_epochs=[*setup.earlier_epochs, self.log], **changes)
        return ModelSearch(setup, SpaceCandidates(setup.domain) if setup.space else self.strategy.candidates)


def play(strategy, objective, noise=0.0):
    """`objective` takes the values and the request. A run ends only when the strategy waits for it."""
    log, results, most = [], {}, 0
    while (answer := strategy.decide(log, results)) is not None:
        if isinstance(answer, Decision):
            log.append(answer)
            most = max(most, sum(len(decision.requests) for decision in log) - len(results))
        for request in answer.requests if isinstance(answer, Wait) else ():
            score = objective(json.loads(request.config), request)
            if not isinstance(score, SeedScore):
                score += random.Random(repr(request[:2])).gauss(0, noise)
            results[request] = score if isinstance(score, SeedScore) else SeedScore(score, score)
    return Played(strategy, log, most)
