"""Finds the parts of an `exclude` or a `when` that can never match."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sweep.search_spaces.definition import Group
from sweep.search_spaces.problems import Place, Problem, closest, did_you_mean, problem_at, shown
from sweep.search_spaces.settings import Keys, Match, Setting, apply
from sweep.search_spaces.spaces import Dimension, is_on_range

Space = Mapping[str, Dimension]


@dataclass(frozen=True)
class _Mismatch:
    grave: bool  # the file is refused; otherwise it gets a warning
    problem: Problem


_Verdicts = Iterator[tuple[Place, _Mismatch | None]]  # for each name in a match; None if it can hold


def check_matches(groups: Sequence[Group]) -> tuple[list[Problem], list[Problem]]:
    """Checks each `exclude` and `when`, and returns the problems and the warnings.

    If several groups inherit one, it is enough that it can match in one of them. Groups with `space: default` are left
    to `check_default_space`, because their space is not in the file.
    """
    found = _everywhere(
        verdict for group in groups if not _has_default_space(group) for verdict in _judge(group, group.written_space)
    )
    return [each.problem for each in found if each.grave], [each.problem for each in found if not each.grave]


def check_default_space(group: Group, space_of: Callable[[Group], Space | None]) -> list[Problem]:
    """Returns the warnings for a group with `space: default`. `space_of` gives any group's dimensions."""
    if not _has_default_space(group):
        return []
    own = {place for place, _ in _judge(group, space_of(group) or {})}
    verdicts = []
    for other in group.neighbours or [group]:
        reported = not _has_default_space(other)  # by check_matches
        verdicts += [(place, None if reported else found) for place, found in _judge(other, space_of(other) or {})]
    return [each.problem for each in _everywhere(verdicts) if each.problem.place in own]


def _has_default_space(group: Group) -> bool:
    return group.search is not None and group.search.space == "default"


def _everywhere(verdicts: Iterable[tuple[Place, _Mismatch | None]]) -> list[_Mismatch]:
    """For each name that can't match in any group, gives its least serious mismatch."""
    by_place: dict[Place, list[_Mismatch | None]] = defaultdict(list)
    for place, verdict in verdicts:
        by_place[place].append(verdict)
    return [min(filter(None, found), key=lambda each: each.grave) for found in by_place.values() if all(found)]


def _judge(group: Group, space: Space) -> _Verdicts:
    if not (group.exclude or group.overrides or any(dimension.when for dimension in space.values())):
        return
    values = _Values(group, space)
    for match in group.exclude:
        yield from values.judge(match)
    for name, dimension in space.items():
        if group.source.has("search", "space", name, "when"):
            yield from values.judge_condition(name, dimension)
    values.given["env"] = [{"env": env} for env in group.envs]  # only an override sees it
    for override in group.overrides:
        yield from values.judge(override.when)


class _Values:
    """The values that each name of a group can take: those that are written out, and the ranges of its search."""

    def __init__(self, group: Group, space: Space) -> None:
        self._group = group
        self._space = {self._group.keys_of(name): dimension for name, dimension in space.items()}
        self.given: dict[str, list[dict[str, Any]]] = defaultdict(list)  # by the first part of the name
        for setting in filter(self._can_stay, group.settings()):
            self.given[setting.keys[0]].append(apply({}, [setting]))
        for keys, dimension in self._space.items():
            self.given[keys[0]] += [_nested(keys, choice) for choice in dimension.choices or ()]
        self.given["label"] = [{"label": change.label} for axis in (*group.axes, group.include) for change in axis]
        if group.agent and ("agent",) not in self._space:
            self.given["agent"].append({"agent": group.agent})

    def judge(self, match: Match) -> _Verdicts:
        for keys, options in match.allowed.items():
            place = match.place.inside(".".join(keys))
            alone = replace(match, allowed={keys: options})
            if any(each.keys == keys for each in self._group.formulas.derived):
                predicate = "is derived, and derived values are not matched. Use require, or name what it comes from."
                yield place, _Mismatch(True, problem_at(place, predicate))
            elif keys[0] not in self.given:
                yield place, _Mismatch(True, problem_at(place, self._unknown(keys[0])))
            elif parent := self._switched_off_by(match, keys):
                predicate = f"matches no run, since {'.'.join(keys)} is not searched for that {parent}. Leave one out."
                yield place, _Mismatch(False, problem_at(place, predicate))
            elif not self._can_hold(alone, keys):
                predicate = f"is {shown(options[0])}, which matches no run.{self._cure(keys, options[0])}"
                yield place, _Mismatch(False, problem_at(place, predicate))
            else:
                yield place, self._misspelled_item(alone, keys, place)

    def judge_condition(self, name: str, dimension: Dimension) -> _Verdicts:
        for parent, options in dimension.when.items():
            keys, when = self._group.keys_of(parent), self._group.source.at("search", "space", name, "when", parent)
            match = Match({keys: options}, not self._group.builtin or keys in self._space, when.place)
            if keys[0] in self.given and not self._can_hold(match, keys):
                predicate = f"is {shown(when.plain())}, which matches no run, so {name} is never searched."
                yield when.place, _Mismatch(False, problem_at(when.place, predicate + self._cure(keys, when.plain())))
            else:
                yield when.place, None

    def _switched_off_by(self, match: Match, keys: Keys) -> str | None:
        """Finds a name in the match whose values break the `when` of the dimension `keys`, which then has no value."""
        if keys not in self._space or any(setting.keys == keys for setting in self._group.settings()):
            return None
        for parent, options in self._space[keys].when.items():
            its_keys = self._group.keys_of(parent)
            asked = replace(match, allowed={k: v for k, v in match.allowed.items() if k == its_keys})
            if not any(asked.holds(_nested(its_keys, option)) for option in options):
                return parent
        return None

    def _can_stay(self, setting: Setting) -> bool:
        """Whether a value from `params` can occur in a search: if its dimension has a `when`, or its range has it."""
        dimension = self._space.get(setting.keys)
        if dimension is None or dimension.when:
            return True
        return dimension.choices is None and is_on_range(dimension, setting.value, exact=False)

    def _can_hold(self, match: Match, keys: Keys) -> bool:
        if any(map(match.holds, self.given[keys[0]])):
            return True
        dimension = self._space.get(keys)
        if dimension is None:  # a whole mapping may match, if the search sets its parts
            return any(searched[: len(keys)] == keys for searched in self._space)
        countable = dimension.integer or dimension.step or dimension.powers_of or dimension.low == dimension.high
        if dimension.choices is not None or not countable:
            return False
        return any(is_on_range(dimension, option, match.exact) for option in match.allowed[keys])

    def _misspelled_item(self, match: Match, keys: Keys, place: Place) -> _Mismatch | None:
        """Finds a likely typo in a list: an item that never occurs, and is close to a value that the list lacks."""
        items = [item for item in match.allowed[keys][1:] if isinstance(item, str)]
        texts = self._texts(keys)
        for item in items:
            if item not in texts and (meant := closest(item, texts)) and meant not in items:
                predicate = f"has {shown(item)}, which matches no run. Did you mean {meant}?"
                return _Mismatch(False, problem_at(place, predicate))
        return None

    def _unknown(self, name: str) -> str:
        if name in ("env", "seed"):
            return "is not part of a configuration. Use groups to give some their own env or seeds."
        cure = did_you_mean(name, self.given) or " Defaults are not matched: give it a value in params."
        return f"names nothing that this sweep sets.{cure}"

    def _cure(self, keys: Keys, wanted: Any) -> str:
        dimension = self._space.get(keys)
        if dimension is None or dimension.choices is not None:
            return did_you_mean(str(wanted), self._texts(keys))
        if isinstance(wanted, str) and wanted.replace(".", "").isdigit():
            return " Without its quotes it would be a number."
        steps = f" in steps of {dimension.step}" if dimension.step else ""
        steps += f" in powers of {dimension.powers_of}" if dimension.powers_of else ""
        return (
            f" {'.'.join(keys)} is drawn from {dimension.low} to {dimension.high}{steps}, and a match compares exact "
            "values. Change its bounds in search.space, or list its values there."
        )

    def _texts(self, keys: Keys) -> list[str]:
        found: list[Any] = self.given[keys[0]]
        for key in keys:
            found = [value[key] for value in found if isinstance(value, dict) and key in value]
        return [value for value in found if isinstance(value, str)]


def _nested(keys: Keys, value: Any) -> dict[str, Any]:
    return {keys[0]: _nested(keys[1:], value) if keys[1:] else value}
