"""Plays `settle` on scores that a test writes down, and gives the results as the report gets them."""

from itertools import cycle, islice

from sweep.analysis.scores import larger_is_better
from sweep.model import Scoring, Settling
from sweep.state.runs import seed_readings
from sweep.strategies.base import Decision, furthest
from sweep.strategies.settle import Settle
from tests.analysis.sweeps import config, group, key, result

NOISE = [-1.2, 1.2, 0, -0.6, 0.6]  # its mean is 0 after every five seeds, and its standard deviation about 0.9


def around(mean, scale=1):
    return [mean + scale * each for each in NOISE]


def settled(scores, limit=40, within=None, scoring=Scoring(), **more):  # noqa: B008
    """`scores` is as for `group`, but each list repeats for as many seeds as settling asks for."""
    table = {name: by_env if isinstance(by_env, dict) else {None: by_env} for name, by_env in scores.items()}
    names, envs = {key(name): name for name in table}, tuple(next(iter(table.values())))
    scales = tuple(map(scoring.normalize.get, envs)) if envs[1:] else ((0.0, 1.0),)
    strategy = Settle(list(names), range(5), Settling(limit, within, envs, scales), larger_is_better(scoring))

    def score(name, seed):
        runs = [result(config(name=name), seed, own[seed % len(own)], env, scoring) for env, own in table[name].items()]
        return seed_readings(runs, scoring)

    log, results = [], {}
    while isinstance(answer := strategy.decide(log, results), Decision):
        log.append(answer)
        results |= {request: score(names[request.config], request.seed) for request in answer.requests}
    seeds = {names[request.config]: request.seed + 1 for request in sorted(furthest(log))}
    trained = {name: {env: list(islice(cycle(own), seeds[name])) for env, own in table[name].items()} for name in table}
    return group(trained, scoring=scoring, settling=strategy.outlook(log).settling, **more)
