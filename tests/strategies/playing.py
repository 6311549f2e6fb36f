"""A coordinator in miniature: it stores proposals, and scores what a setup wants."""

import json
import math
import random
from dataclasses import dataclass, replace

from sweep.search_spaces.spaces import canonical, parse_space
from sweep.strategies.base import Decision, SeedScore, furthest
from sweep.strategies.race import Race
from sweep.strategies.search_setup import SearchSetup

SPACE = {
    "x": {"low": 0.0, "high": 1.0},
    "net": [[64], [64, 64]],
    "lr": {"low": 1e-5, "high": 1e-1, "log": True, "when": {"net": [64, 64]}},
}


def search(space=SPACE, seeds=8, sampler="random", **others):
    return SearchSetup(tuple(range(seeds)), space=parse_space(space), sampler=sampler, **others)


def noisy(values, seed, fraction):
    return values.get("x", 0) * fraction + random.Random(f"{canonical(values)} {seed}").gauss(0, 0.3)


def exact(values, seed, fraction):
    return values["x"]


def harsh(values, seed, fraction):
    """Mostly ties, and some divergence."""
    return random.Random(f"{canonical(values)} {seed}").choice([0, 0, 0, 1, -math.inf])


def cost(setup, asks):
    return round(sum(ask.fraction for ask in asks) * setup.envs, 6)


@dataclass(frozen=True)
class Snapshot:
    """A race's log, in the terms that the tests ask about."""

    proposals: tuple
    entrants: dict
    wanted: tuple
    rounds: tuple
    eliminated: dict
    finished: bool


class Player:
    def __init__(self, objective=noisy, identify=canonical):
        self.objective = objective
        self.identify = identify
        self.stored = ()
        self.trained = {}  # (configuration, seed) → fraction
        self.repeated = 0  # the part of all that which a trainer that can't resume trains twice
        self.waits = 0
        self._epoch = None, (), []  # its setup, the proposals before it, and its decisions

    def score(self, config, seed, fraction):
        if self.trained.get((config, seed), 0) < fraction:
            return None
        found = self.objective(json.loads(config), seed, fraction)
        return found if isinstance(found, SeedScore) else SeedScore(found, found)

    def step(self, setup, propose=True):
        if setup != self._epoch[0]:
            self._epoch = setup, self.stored, []
        _, earlier, log = self._epoch
        race = Race(replace(setup, earlier_proposals=earlier, may_propose=propose, key_of=self.identify))
        while True:
            results = {r: score for decision in log for r in decision.requests if (score := self.score(*r))}
            if not isinstance(answer := race.decide(log, results), Decision):
                break
            log.append(answer)
        self.stored = (*earlier, *json.loads(json.dumps([values for each in log for values in each.proposals])))
        entrants = {key: values for decision in log for key, values in decision.entrants.items()}
        outlook, wanted = race.outlook(log), tuple(furthest(log))
        finished = answer is None and all(self.score(*request) for request in wanted)
        return Snapshot(self.stored, entrants, wanted, outlook.rounds, outlook.eliminated, finished)

    def missing(self, progress):
        return [ask for ask in progress.wanted if self.trained.get(ask[:2], 0) < ask.fraction]

    def train(self, asks):
        self.repeated += sum(self.trained.get(ask[:2], 0) for ask in asks)
        self.trained.update({(config, seed): fraction for config, seed, fraction in asks})

    def play(self, setup, rng=None):
        """To the end. With `rng`, runs finish in any order, and the setup is asked again at any moment."""
        while not (progress := self.step(setup)).finished:
            missing = self.missing(progress)
            assert missing, "the setup is not finished, but wants nothing"
            self.train(rng.sample(missing, rng.randint(1, len(missing))) if rng else missing)
            self.waits += 1
        assert not self.missing(progress)
        return progress

    def spent(self, setup):
        return round(sum(self.trained.values()) * setup.envs, 6)


def shape(rounds):
    return [(round_.size, round_.seeds * round_.fraction) for round_ in rounds]


def finalists(progress):
    return [progress.entrants[key] for key in progress.rounds[-1].entrants]
