"""The promises that every strategy keeps. To hold a new one to them, add it to STRATEGIES."""

import json
import random
from collections import UserDict
from dataclasses import dataclass, replace

import pytest

from sweep.model import Scoring, Settling
from sweep.storage.decisions import Epoch, decode_log, encode_log
from sweep.strategies.base import Decision, Outlook, Request, SeedScore, Wait, furthest
from sweep.strategies.grid import Grid, confirmation
from sweep.strategies.race import Race
from sweep.strategies.search_setup import SearchSetup
from sweep.strategies.settle import Settle
from tests.analysis.sweeps import group
from tests.strategies.playing import search
from tests.strategies.steering import among, model_search

CONFIGS = [json.dumps({"x": x}) for x in range(9)]
ENTRANTS = tuple(map(json.loads, CONFIGS))

# Each strategy's maker, and the most runs that it may take.
STRATEGIES = {
    "grid": (lambda: Grid(CONFIGS, range(3)), 27),
    "confirmation": (lambda: confirmation(group({"a": [1, 2], "b": [3, 4]}, baseline="a"), 5), 10),
    "raced grid": (lambda: Race(SearchSetup(tuple(range(8)), entrants=ENTRANTS)), 72),
    "raced grid with a look": (lambda: Race(SearchSetup(tuple(range(4)), entrants=ENTRANTS, first_look=0.3)), 36),
    "random search": (lambda: Race(search(budget=40)), 40),
    "search without a race": (lambda: Race(search(budget=20, seeds=3, race=False, sampler="qmc")), 20),
    "tpe with a look": (lambda: Race(search(budget=20, sampler="tpe", first_look=0.5)), 20),
    "grown search": (lambda: Race(search(budget=45, earlier_budgets=(12, 30), first_look=0.3)), 45),
    "gp": (lambda: model_search(budget=30, parallel=4), 30),
    "gp with two looks": (lambda: model_search(budget=10, parallel=5, first_look=0.15), 10),
    "gp without a race": (lambda: model_search(budget=20, parallel=4, seeds=2, race=False), 20),
    "grid on a budget": (lambda: among(ENTRANTS, budget=25, parallel=6), 25),
    "grid that its budget exhausts": (lambda: among(ENTRANTS[:4], budget=25, parallel=6, seeds=3, first_look=0.3), 12),
    "settle": (lambda: Settle(CONFIGS[:4], [7, 3], Settling(limit=13)), 52),
    "settle with a tolerance": (lambda: Settle(CONFIGS[:3], range(5), Settling(limit=20, within=0.4)), 60),
}


def result_of(request):
    """Some are ties and some have diverged."""
    chance = random.Random(repr(request))
    return SeedScore(chance.choice([0.0, chance.random(), chance.random(), float("-inf")]), chance.random())


def through_storage(log):
    return list(decode_log(encode_log((Epoch("", Scoring(), 2, (), tuple(log)),)))[0].decisions)


class WatchedResults(UserDict):
    """Notes the requests whose scores are read."""

    def __init__(self, results):
        self.data, self.read = dict(results), set()

    def __getitem__(self, request):
        score = self.data[request]
        self.read.add(request)
        return score


def listed_in(log):
    return {request for decision in log for request, _ in decision.saw}


def play(make, chance=None):
    """The log at the end. With `chance`, runs end in any order, and the strategy is made anew before each answer."""
    strategy, log, results = make(), [], {}
    while (answer := strategy.decide(tuple(log), shown := WatchedResults(results))) is not None:
        if isinstance(answer, Decision):
            assert all(results[request] == score for request, score in answer.saw), "it saw what it was not shown"
            log.append(answer)
            assert shown.read <= listed_in(log), "it read a result that no decision lists in `saw`"
        flying = [request for decision in log for request in decision.requests if request not in results]
        if isinstance(answer, Wait):
            assert answer.requests and set(answer.requests) <= set(flying), "it waits for what will never come"
        ending = chance.sample(flying, chance.randint(0, len(flying))) if chance else flying
        results |= {request: result_of(request) for request in ending}
        if chance:
            strategy, log = make(), through_storage(log)
    assert shown.read <= listed_in(log), "it ended on a result that no decision lists in `saw`"
    return log, strategy.outlook(log)


def check_contract(make, budget):
    log, outlook = play(make)
    assert 0 < sum(request.fraction for request in furthest(log)) <= budget + 1e-9, "it overspends"
    assert (outlook.configs_to_come, outlook.requests_to_come) == (0, 0), "its outlook expects more after it has ended"
    assert make().learns or not any(decision.saw for decision in log)
    for seed in range(4):
        assert play(make, random.Random(seed)) == (log, outlook), "its decisions depend on order or on restarts"


@pytest.mark.parametrize("name", STRATEGIES)
def test_it_stays_in_budget_and_decides_alike_in_any_order_and_after_any_restart(name):
    check_contract(*STRATEGIES[name])


@dataclass
class Hasty:
    """Gives a second seed to the best of whichever runs have ended."""

    learns = True

    def decide(self, log, results):
        if not log:
            return Decision(tuple(Request(config, 0) for config in CONFIGS))
        if not results:
            return Wait(log[0].requests)
        return None if log[1:] else Decision((max(results, key=results.get)._replace(seed=1),), self.saw(results))

    def saw(self, results):
        return tuple(results.items())

    def outlook(self, log):
        return Outlook()


class Secretive(Hasty):
    def saw(self, results):
        return ()


def test_a_strategy_that_does_not_list_what_it_read_fails():
    with pytest.raises(AssertionError, match="no decision lists"):
        check_contract(Secretive, 10)


def test_a_strategy_that_depends_on_the_order_of_results_fails():
    with pytest.raises(AssertionError, match="depend on order"):
        check_contract(Hasty, 10)


def test_a_strategy_that_overspends_fails():
    with pytest.raises(AssertionError, match="overspends"):
        check_contract(lambda: Grid(CONFIGS, range(3)), 26)


def test_a_logged_decision_stands_even_if_it_would_now_be_made_otherwise():
    race = Race(SearchSetup(tuple(range(4)), entrants=ENTRANTS))
    first, second, *_ = play(lambda: race)[0]
    losers = sorted({request.config for request in first.requests} - {request.config for request in second.requests})
    log = [first, replace(second, requests=tuple(Request(config, seed) for config in losers for seed in range(2)))]
    third = race.decide(log, {request: SeedScore(1, 1) for request in log[1].requests})
    assert {request.config for request in third.requests} <= set(losers)
