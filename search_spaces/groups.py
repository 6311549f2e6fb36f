"""A group from its checked keys, with the defaults that depend on other keys."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sweep.search_spaces.axes import AxisReader, agent_name
from sweep.search_spaces.definition import Cluster, Group, Resources, Score, Search
from sweep.search_spaces.nodes import Node
from sweep.search_spaces.problems import Problem
from sweep.search_spaces.settings import Change, Keys, Setting

_EVALUATION_DEFAULTS = {"episodes": 5, "count": 20}


def build_group(name: str, node: Node, here: Path, resources: Resources, problems: list[Problem]) -> Group:
    agent, function, command = (node.at(key).value for key in ("agent", "function", "command"))
    reader = AxisReader(node, function is None and command is None, command is not None, problems)
    base, axes, include = reader.fixed(node.at("params")), reader.axes(), reader.entries("include")
    search = _search(node, reader)
    settings = [setting for changes in ([base], *axes, include) for change in changes for setting in change.settings]
    holding_lists = set(_holding_lists(settings, search))
    seeds = _seeds(node)
    if agent and ("agent" in {setting.name for setting in settings} or node.has("search", "space", "agent")):
        # Every configuration then names its agent, so that those with the file's own are seen to be duplicates.
        base = Change(
            (Setting(("agent",), agent_name(agent), node.at("agent"), node.place.inside("agent")), *base.settings)
        )
    return Group(
        name=name,
        here=here,
        agent=agent and agent_name(agent),
        function=function,
        command=command,
        args=node.at("args").plain(),
        cwd=node.at("cwd").value,
        unseeded=bool(node.at("unseeded").value),
        envs=tuple(node.at("env").plain() or [None]),
        steps=node.at("steps").value,
        seeds=tuple(seeds),
        evaluation={k: v for k, v in _given(node.at("evaluation")).items() if v != _EVALUATION_DEFAULTS.get(k)},
        score=_score(node.at("score")),
        search=search,
        race=_races(node),
        first_look=node.at("race", "first_look").value,
        confirm=_confirm(node),
        version=node.at("version").value,
        resources=resources,
        base=base,
        axes=axes,
        exclude=tuple(reader.match(partial, holding_lists) for partial in node.at("exclude").items if partial.fields),
        include=include,
        overrides=tuple(reader.overrides(holding_lists)),
        source=node,
        continue_from=node.at("continue_from").value,
    )


def build_resources(node: Node) -> Resources:
    given = _given(node)
    if "cluster" in given:
        cluster = _given(node.at("cluster"))
        cluster |= {key: tuple(value) for key, value in cluster.items() if isinstance(value, list)}
        given["cluster"] = Cluster(**cluster)
    return Resources(**given)


def count_runs(node: Node) -> int:
    """The runs of a group, from the lengths of its lists alone: before `exclude`, and with duplicates."""
    envs = len(node.at("env").items) or 1
    if node.has("search"):
        return int(node.at("search", "budget").value or Search.budget) + _confirm(node) * envs
    grid = math.prod(len(axis.items) or 1 for axis in node.at("grid").fields.values())
    vary = 1 + sum(len(axis.items) for axis in node.at("vary").fields.values())
    configs = (len(node.at("configs").items) or 1) * grid * vary + len(node.at("include").items)
    return (configs * count_seeds(node) + _confirm(node)) * envs


def count_seeds(node: Node) -> int:
    seeds = node.at("seeds")
    return len(seeds.items) or seeds.value or (8 if _races(node) else 5)


def with_min_seeds(node: Node, least: int) -> Node:
    """The group's `seeds`, raised to `least`. A list gains the smallest seeds that it lacks."""
    seeds = node.at("seeds")
    if not seeds.items:
        return seeds.holding(least)
    given = set(seeds.plain())
    more = [seeds.holding(seed) for seed in range(least) if seed not in given]
    return seeds.holding([*seeds.items, *more][:least])


def _seeds(node: Node) -> list[int] | range:
    return [seed.value for seed in node.at("seeds").items] or range(count_seeds(node))


def _races(node: Node) -> bool:
    race = node.at("race").value
    return node.has("search") if race is None else race is not False


def _confirm(node: Node) -> int:
    confirm = node.at("confirm").value
    return (10 if node.has("search") else 0) if confirm is None else int(confirm)


def _search(node: Node, reader: AxisReader) -> Search | None:
    given = _given(node.at("search"))
    if not given:
        return None
    if given["space"] != "default":
        given["space"] = reader.space()
    return Search(**given)


def _score(node: Node) -> Score:
    given = _given(node)
    given["normalize"] = {env: tuple(bounds) for env, bounds in given.get("normalize", {}).items() if bounds}
    return Score(from_=given.pop("from", None), **given)


def _given(node: Node) -> dict[str, Any]:
    return {name: item.plain() for name, item in node.fields.items() if item.value is not None}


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
