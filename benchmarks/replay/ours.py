"""Our own searches, replayed through the product's planning, strategy, scoring and ranking. Only training is replaced.

Each run draws one of a candidate's recorded curves. A search returns its leader, by the number of runs spent.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.replay.tables import Table
from sweep.analysis.groups import leader
from sweep.analysis.scores import REVISION
from sweep.model import GroupResults, Outcome, Params
from sweep.planning.groups import GroupPlan
from sweep.search_spaces.loading import load
from sweep.search_spaces.spaces import Dimension
from sweep.state.runs import result_of, seed_score
from sweep.strategies.base import Decision, Request, SeedScore, furthest


def model_search(table: Table, budget: int, rng: np.random.Generator) -> dict[int, int]:
    """The `gp` strategy, on a sweep file that lists the candidates as `configs`, in a new order for each search."""
    configs = [dict(table.candidates[index]) for index in rng.permutation(len(table.candidates))]
    plan = plan_of({"configs": configs, "race": {"budget": budget}})
    return {budget: _leading_candidate(plan, table, table.candidates.index, budget, rng)}


def race_search(table: Table, budget: int, rng: np.random.Generator) -> dict[int, int]:
    """A race over the `tpe` sampler's proposals, each of which takes the nearest candidate."""
    space = {name: written(dimension) for name, dimension in table.space.items()}
    plan = plan_of({"search": {"space": space, "sampler": "tpe", "budget": budget, "seed": int(rng.integers(2**20))}})
    return {budget: _leading_candidate(plan, table, table.nearest, budget, rng)}


def plan_of(keys: dict[str, Any]) -> GroupPlan:
    """The plan of a sweep file with these keys. Its function is never called."""
    (group,) = load({"name": "replay", "function": "train.py:train", **keys}).groups
    plan = GroupPlan("replay", group)
    assert not plan.problems, plan.problems
    return plan


def written(dimension: Dimension) -> dict[str, Any]:
    """The dimension as a sweep file gives it."""
    when = {"when": {name: list(allowed) for name, allowed in dimension.when.items()}} if dimension.when else {}
    if dimension.choices:
        return {"choices": list(dimension.choices), **when}
    kind = int if dimension.integer else float
    return {"low": kind(dimension.low), "high": kind(dimension.high), "log": dimension.log, **when}


def _leading_candidate(
    plan: GroupPlan, table: Table, candidate_of: Callable[[Params], int], budget: int, rng: np.random.Generator
) -> int:
    strategy, log = plan.strategy(), list[Decision]()
    outcomes: dict[Request, Outcome] = {}
    scores: dict[Request, SeedScore] = {}
    while isinstance(decision := strategy.decide(log, scores), Decision):
        log.append(decision)
        for request in (request for request in decision.requests if request not in outcomes):
            curves = table.curves[candidate_of(plan.entries[request.config].config.params)]
            outcomes[request] = Outcome("finished", {"return": curves[rng.integers(len(curves))]})
            runs = [(plan.runs_of(request)[0], outcomes[request])]
            scores[request] = seed_score(runs, plan.scoring, REVISION, plan.area_window)
    assert decision is None and len(outcomes) <= budget
    outlook, requests = strategy.outlook(log), furthest(log)
    results = GroupResults(
        plan.name,
        plan.group.envs,
        configs=tuple(plan.entries[key].config for key in dict.fromkeys(request.config for request in requests)),
        runs=tuple(result_of(plan.runs_of(request)[0], outcomes[request], plan.scoring) for request in requests),
        rounds=outlook.rounds,
        eliminated=outlook.eliminated,
        model=outlook.model,
    )
    chosen = leader(results) or requests[0].config  # there is no leader if every run diverged
    return candidate_of(plan.entries[chosen].config.params)
