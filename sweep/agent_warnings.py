"""Warnings that depend on an agent's defaults: matches that miss a default, and settings that have no effect."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

from sweep.search_spaces.definition import Group
from sweep.search_spaces.expansion import matched_on
from sweep.search_spaces.problems import Problem, listed, problem_at, shown
from sweep.search_spaces.settings import Match
from sweep.validation import Entry, agent_config


def unmatched_defaults(group: Group, entries: Sequence[Entry], searched: Collection[str]) -> Iterator[Problem]:
    """Warns where an `exclude` or `when` fails to match an entry only because the entry leaves a name at its default.

    The names in `searched` are set by every proposal of a search, so they are assumed to match.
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
        # A hyperparameter that other settings switch off has no effect, so its default is not worth a warning.
        if defaults.keys().isdisjoint(agent_config(entry.config, group.here).inactive()):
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


def without_effect(group: Group, entries: Sequence[Entry]) -> Iterator[str]:
    """Yields a warning for each setting of the entries that can't change what the agent does."""
    written: defaultdict[str, list[str | None]] = defaultdict(list)  # for each use: why it has no effect, if so
    too_large: defaultdict[str, set[str]] = defaultdict(set)
    for entry in entries if group.builtin else ():
        for run in entry.runs.values():
            config = agent_config(run, group.here)
            reasons = config.inactive() | dict(config.warnings(run.steps or 0))
            for name in entry.candidate.params.keys() & run.params.keys():
                written[name].append(reasons.get(name))
            for name, reason in config.warnings(run.steps or 0):
                if name == "buffer_size":  # harmless, unless several such sizes are being compared
                    too_large[reason].add(shown(run.params[name]))
                elif name not in entry.candidate.params:
                    yield f"{name}, at its default of {shown(run.params[name])}: {reason}."
    for name, uses in sorted(written.items()):
        if name != "buffer_size" and all(uses):
            yield f"{name} has no effect, since {uses[0]}."
    for reason, sizes in too_large.items():
        if len(sizes) > 1:
            values = listed(sorted(sizes, key=float), "and")
            yield f"buffer_size {values} all train alike, since {reason}. Compare sizes below the run's steps."
