"""From a group's `settle`, and the runs that it has had so far, to the strategy that settles it."""

from collections.abc import Mapping
from dataclasses import asdict, replace

from sweep.analysis.scores import larger_is_better
from sweep.model import GroupResults, Settling, digest
from sweep.planning.groups import GroupPlan
from sweep.planning.plan import Plan
from sweep.storage.decisions import Log
from sweep.strategies.settle import Settle

LEFT_OUT = "The sweep was last run with `settle`, and the seeds that it added are left out here."


def start_of(group: GroupPlan) -> Settling | None:
    """Where the group's settling stands before it begins, or None if it has no `settle`."""
    keys, envs = group.group.settle, group.group.envs
    if keys is None:
        return None
    # As in the report, one environment is ranked by its scores as they are.
    scales = tuple(group.scoring.normalize.get(str(env)) for env in envs) if envs[1:] else ((0.0, 1.0),)
    return Settling(keys.seeds, keys.within, envs, scales)


def strategy_for(group: GroupPlan, tuning: GroupResults, start: Settling) -> Settle:
    """Returns the strategy for the configurations not eliminated. Its first look is at the most seeds that any has."""
    configs = [config.key for config in tuning.configs if config.key not in tuning.eliminated]
    place = {seed: number for number, seed in enumerate(group.group.seeds, 1)}
    finalists = (result for result in tuning.runs if result.config not in tuning.eliminated)
    seeds = max((place.get(result.run.seed, 0) for result in finalists), default=0)
    larger, worst = larger_is_better(group.scoring), dict[str | None, float]()
    for result in tuning.runs:
        if result.config in tuning.eliminated and result.state == "done" and result.score is not None:
            worst[result.run.env] = (min if larger else max)(result.score, worst.get(result.run.env, result.score))
    return Settle(configs, group.group.seeds, replace(start, seeds=seeds), larger, worst)


def settings_of(strategy: Settle) -> str:
    """A digest of what its decisions depend on, apart from the score. A change opens a new epoch in its log."""
    return digest([strategy.configs, strategy.seeds, asdict(strategy.start), list(strategy.worst.items())])


def is_left_out(plan: Plan, logs: Mapping[str, Log]) -> bool:
    """Whether the last `run` had `settle` and this command lacks it, so that it may see another leader."""
    lacking = [group.name for group in plan.groups if group.group.settle is None and group.settling_scope in logs]
    if not lacking or (stored := plan.store.sweeps().get(plan.name)) is None:
        return False
    groups = stored.document.get("groups") or {}
    settings = ((groups.get(name) or {}).get("settle", stored.document.get("settle")) for name in lacking)
    return any(each not in (None, False) for each in settings)
