"""Builds a group from its checked keys, and fills in the defaults that depend on other keys."""

import math
from collections.abc import Iterator
from dataclasses import fields, replace
from pathlib import Path

from sweep.search_spaces.axes import AxisReader, agent_name
from sweep.search_spaces.definition import Group
from sweep.search_spaces.nodes import Node
from sweep.search_spaces.problems import Problem
from sweep.search_spaces.settings import Change, Keys, Setting
from sweep.search_spaces.structure import EvaluationKeys, FileKeys, Search, SettleKeys, SimpleKeys


def build_group(name: str, node: Node, here: Path, problems: list[Problem], imported: bool = False) -> Group:
    """Returns the group whose checked keys, with those of its file, are in `node`. Faults go to `problems`."""
    keys = FileKeys.read(node)
    keys = replace(keys, agent=keys.agent and agent_name(keys.agent), per_env=keys.per_env and len(keys.env or ()) > 1)
    reader = AxisReader(
        node, not imported and keys.function is None and keys.command is None, keys.command is not None, problems
    )
    base, axes, include = reader.fixed(node.at("params")), reader.axes(), reader.entries("include")
    search = keys.search
    if search and search.space != "default":
        search = replace(search, space=reader.space())
    settings = [setting for changes in ([base], *axes, include) for change in changes for setting in change.settings]
    holding_lists = set(_holding_lists(settings, search))
    if keys.agent and ("agent" in {setting.name for setting in settings} or node.has("search", "space", "agent")):
        # Every configuration then names its agent, so that those with the file's own are seen to be duplicates.
        base = Change((Setting(("agent",), keys.agent, node.at("agent"), node.place.inside("agent")), *base.settings))
    return Group(
        **{each.name: getattr(keys, each.name) for each in fields(SimpleKeys)},
        name=name,
        here=here,
        imported=imported,
        envs=keys.env or (None,),
        seeds=keys.seeds if isinstance(keys.seeds, tuple) else tuple(range(count_seeds(node))),
        evaluation=_evaluation(node.at("evaluation")),
        search=search,
        race=_races(node),
        first_look=node.at("race", "first_look").value,
        budget=search.budget if search else node.at("race", "budget").value,
        parallel=node.at("search" if search else "race", "parallel").value,
        settle=SettleKeys() if keys.settle is True else keys.settle or None,
        confirm=_confirm(node),
        resources=keys.resources,
        base=base,
        axes=axes,
        exclude=tuple(reader.match(partial, holding_lists) for partial in node.at("exclude").items if partial.fields),
        include=include,
        formulas=reader.formulas(),
        overrides=tuple(reader.overrides(holding_lists)),
        source=node,
    )


def separately_tuned(group: Group) -> list[Group]:
    """The group itself or, with `per_env`, a group of the same name for each environment.

    Each of those reads as if the file named only its environment, so adding another changes none of its decisions.
    """
    if not group.per_env:
        return [group]
    written = {item.value: item for item in group.source.at("env").items}
    shared = group.source.without("per_env")
    return [replace(group, envs=(env,), source=shared.updated({"env": written[env]})) for env in group.envs]


def count_runs(node: Node) -> int:
    """The runs of a group, from the lengths of its lists alone: before `exclude`, and with duplicates."""
    envs = len(node.at("env").items) or 1
    if node.has("search"):
        searches = envs if node.at("per_env").value else 1
        return int(node.at("search", "budget").value or Search.budget) * searches + _confirm(node) * envs
    grid = math.prod(len(axis.items) or 1 for axis in node.at("grid").fields.values())
    vary = 1 + sum(len(axis.items) for axis in node.at("vary").fields.values())
    configs = (len(node.at("configs").items) or 1) * grid * vary + len(node.at("include").items)
    # A grid on a budget is expanded in full, though few of its configurations may run.
    if budget := node.at("race", "budget").value:
        return max(configs, min(int(budget), configs * count_seeds(node) * envs) + _confirm(node) * envs)
    return (configs * max(count_seeds(node), settling_limit(node)) + _confirm(node)) * envs


def count_seeds(node: Node) -> int:
    seeds = node.at("seeds")
    return len(seeds.items) or seeds.value or (8 if _races(node) else 5)


def settling_limit(node: Node) -> int:
    """The most seeds that the group's `settle` may give a configuration, or 0 if it has none."""
    if node.at("settle").value in (None, False):
        return 0
    return int(node.at("settle", "seeds").value or SettleKeys.seeds)


def with_min_seeds(node: Node, least: int) -> Node:
    """The group's `seeds`, raised to `least`. A list gains the smallest seeds that it lacks."""
    seeds = node.at("seeds")
    if not seeds.items:
        return seeds.holding(least)
    given = set(seeds.plain())
    more = [seeds.holding(seed) for seed in range(least) if seed not in given]
    return seeds.holding([*seeds.items, *more][:least])


def _evaluation(node: Node) -> dict[str, int]:
    """Returns what differs from the defaults, so that writing a default down doesn't change a run's key."""
    given = {name: item.value for name, item in node.fields.items()}
    return {name: value for name, value in given.items() if value not in (None, getattr(EvaluationKeys, name))}


def _races(node: Node) -> bool:
    race = node.at("race").value
    return node.has("search") if race is None else race is not False


def _confirm(node: Node) -> int:
    confirm = node.at("confirm").value
    return (10 if node.has("search") or node.has("race", "budget") else 0) if confirm is None else int(confirm)


def _holding_lists(settings: list[Setting], search: Search | None) -> Iterator[Keys]:
    def within(keys: Keys, value: object) -> Iterator[Keys]:
        if isinstance(value, list):
            yield keys
        elif isinstance(value, dict):
            for key, item in value.items():
                yield from within((*keys, key), item)

    for setting in settings:
        yield from within(setting.keys, setting.value)
    if search and not isinstance(search.space, str):
        for name, dimension in search.space.items():
            if any(isinstance(choice, list) for choice in dimension.choices or ()):
                yield from ((name,), tuple(name.split(".")))
