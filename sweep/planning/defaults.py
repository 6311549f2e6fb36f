"""Warns where an `exclude` or a `when` would have matched, had the file spelled out an agent's default."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

from sweep.search_spaces.definition import Group
from sweep.search_spaces.expansion import matched_on
from sweep.search_spaces.problems import Problem, problem_at, shown
from sweep.search_spaces.settings import Match
from sweep.validation import Entry, agent_config


def unmatched_defaults(group: Group, entries: Sequence[Entry], searched: Collection[str]) -> Iterator[Problem]:
    """Yields a warning for each name in a match that one of `entries` misses only by leaving it at its default.

    The names in `searched` are set by every proposal of a search, so they are taken to match.
    """
    included = {id(setting) for change in group.include for setting in change.settings}
    excludable = [entry for entry in entries if included.isdisjoint(map(id, entry.candidate.settings))]
    for match in group.exclude:
        yield from _warnings(group, _without(match, searched), excludable, "are not excluded")
    for override in group.overrides:
        yield from _warnings(group, _without(override.when, searched), entries, "don't get this override")


def _without(match: Match, names: Collection[str]) -> Match:
    return replace(match, allowed={keys: each for keys, each in match.allowed.items() if ".".join(keys) not in names})


def _warnings(group: Group, match: Match, entries: Sequence[Entry], effect: str) -> Iterator[Problem]:
    for entry in entries:
        defaults = _defaults_named(match, entry)
        values = matched_on(group, entry.candidate) | defaults
        if not defaults or not any(match.holds(values | {"env": env}) for env in group.envs):
            continue
        if defaults.keys().isdisjoint(agent_config(entry.config).inactive()):  # an unused default is no one's choice
            for name, value in defaults.items():
                yield problem_at(
                    match.place.inside(name),
                    f"names {entry.config.trainer.name}'s default, and defaults are not matched, so the "
                    f"configurations that leave {name} unset {effect}. To match them too, write "
                    f"{name}: {shown(value)} in params.",
                )


def _defaults_named(match: Match, entry: Entry) -> dict[str, Any]:
    unset = [keys[0] for keys in match.allowed if keys[0] not in entry.candidate.params]
    return {name: entry.config.params[name] for name in unset if name in entry.config.params}
