"""A group's configurations: `configs × grid × vary`, less `exclude`, plus `include`."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

from sweep.search_spaces.definition import Group
from sweep.search_spaces.nodes import Node
from sweep.search_spaces.problems import Place
from sweep.search_spaces.settings import Change, Setting, apply, same
from sweep.search_spaces.spaces import canonical


@dataclass(frozen=True, slots=True)
class Candidate:
    """A configuration as the file states it. Its values are shared with other candidates: copy before changing one."""

    params: dict[str, Any]  # dotted names are nested, except for a command; `agent` is here if it is an axis
    label: str | None
    settings: tuple[Setting, ...] = field(compare=False, repr=False)  # in the order in which they were applied
    origin: Place = field(compare=False, repr=False)  # the group's `params`

    def place(self, *path: str | int) -> Place:
        """Where the value at `path` in `params` is written, or where it would be if it isn't."""
        if setting := self._setting(path):
            return setting.node.at(*path[len(setting.keys) :]).place
        return Node(None, self.origin).at(*path).place

    def name_place(self, name: str) -> Place:
        """Where a name is written: grid.batch_size, where `place` gives grid.batch_size[2]."""
        setting = self._setting((name,))
        return setting.named if setting else self.origin.inside(name)

    def _setting(self, path: tuple[str | int, ...]) -> Setting | None:
        """The last setting of `path`, of something that holds it, or of something inside it."""
        related = (s for s in reversed(self.settings) if s.keys[: len(path)] == path[: len(s.keys)])
        return next(related, None)


def expand(group: Group) -> list[Candidate]:
    """Returns the group's configurations in the order written, with the last axis changing fastest.

    If a configuration comes up twice, the first is kept. It takes the label of a later one if it has none.
    """
    distinct: dict[str, Candidate] = {}
    for candidate in candidates(group):
        key = canonical(candidate.params)
        first = distinct.setdefault(key, candidate)
        if first.label is None and candidate.label is not None:
            distinct[key] = replace(first, label=candidate.label)
    return list(distinct.values())


def candidates(group: Group) -> Iterator[Candidate]:
    """As `expand`, one at a time and with duplicates."""
    base = baseline(group)
    for changes in product(*group.axes):
        candidate = _changed(base, changes)
        if not _excluded(group, candidate):
            yield candidate
    for change in group.include:
        yield _changed(base, [change])


def baseline(group: Group) -> Candidate:
    """Returns the configuration that has just the group's `params`. It need not be one that the group trains."""
    return Candidate(group.params, None, group.base.settings, group.place("params"))


def with_values(group: Group, values: Mapping[str, Any]) -> Candidate | None:
    """Returns `params` with a search's proposed `values` applied, or None if `exclude` matches the result."""
    settings = [_proposed(group, name, value) for name, value in values.items()]
    candidate = _changed(baseline(group), [Change(tuple(sorted(settings, key=lambda setting: len(setting.keys))))])
    return None if _excluded(group, candidate) else candidate


def sketch(group: Group, values: Mapping[str, Any]) -> Candidate:
    """As `with_values`, but faster: it ignores `exclude`, and doesn't find out where each value is written."""
    node = group.source
    settings = [Setting(group.keys_of(name), value, node, node.place) for name, value in values.items()]
    return with_settings(baseline(group), sorted(settings, key=lambda setting: len(setting.keys)))


def with_settings(candidate: Candidate, settings: Iterable[Setting]) -> Candidate:
    return _changed(candidate, [Change(tuple(settings))])


def apply_overrides(group: Group, candidate: Candidate, env: str | None) -> tuple[Candidate, int | None]:
    """The values and steps of the candidate's runs on `env`. Later overrides win; none sees another's changes."""
    if not group.overrides:
        return candidate, group.steps
    values = matched_on(group, candidate) | {"env": env}
    matching = [override for override in group.overrides if override.when.holds(values)]
    steps = next((override.steps for override in reversed(matching) if override.steps), group.steps)
    return (_changed(candidate, [override.change for override in matching]) if matching else candidate), steps


def _changed(candidate: Candidate, changes: Iterable[Change]) -> Candidate:
    label = candidate.label
    settings: tuple[Setting, ...] = ()
    for change in changes:
        settings += change.settings
        label = change.label or label
    return Candidate(apply(candidate.params, settings), label, candidate.settings + settings, candidate.origin)


def _excluded(group: Group, candidate: Candidate) -> bool:
    if not group.exclude:
        return False
    values = matched_on(group, candidate)
    return any(match.holds(values) for match in group.exclude)


def matched_on(group: Group, candidate: Candidate) -> dict[str, Any]:
    """The values that an `exclude` is compared with. A `when` also sees `env`."""
    return ({"agent": group.agent} if group.agent else {}) | candidate.params | {"label": candidate.label}


def _proposed(group: Group, name: str, value: Any) -> Setting:
    dimension = group.source.at("search", "space", name)
    written = [*dimension.items, *dimension.at("choices").items, dimension.at("low"), dimension.at("high")]
    found = (node for node in written if node.value is not None and same(node.plain(), value, exact=False))
    node = next(found, Node(None, dimension.place))
    return Setting(group.keys_of(name), value, node, dimension.place)
