"""Warns of a `--set` that some runs never get, because a group or an override gives them another value."""

from collections.abc import Iterator, Sequence

from sweep.search_spaces.definition import Group
from sweep.search_spaces.edits import is_edited
from sweep.search_spaces.nodes import Node
from sweep.search_spaces.problems import Problem, first_few, problem_at

KeyPath = tuple[str, ...]


def shadowed_edits(root: Node, groups: Sequence[Group]) -> Iterator[Problem]:
    """Yields a warning for each such edit. `root` is the edited file, and `groups` are built from it."""
    for path, edit in _edits(root.without("groups")):
        own = [group.name for group in groups if _group_replaces(root.at("groups", group.name), group.source, path)]
        if own:
            which = f"group {own[0]}, which has its" if len(own) == 1 else f"groups {first_few(own)}, which have their"
            cure = f"To change it there, add --set groups.{own[0]}.{edit.place.path}=VALUE."
            yield problem_at(edit.place, f"does not reach the {which} own {path[0]}. {cure}")
    for group in groups:
        for path, edit in _edits(group.source):
            values = (override.at(*path) for override in group.source.at("overrides").items)
            if later := [value.place.path for value in values if _is_written(value) and value.plain() != edit.plain()]:
                cure = f"To change those too, add --set '{later[0]}=VALUE'."
                yield problem_at(edit.place, f"is replaced for some runs by {first_few(later)}. {cure}")


def _edits(node: Node) -> Iterator[tuple[KeyPath, Node]]:
    """The keys that `--set` gave, such as `steps`, and the entries, such as `params.tau`."""
    for key, value in node.fields.items():
        if not value.fields and is_edited(value):
            yield (key,), value
        yield from (((key, name), entry) for name, entry in value.fields.items() if is_edited(entry))


def _group_replaces(own: Node, merged: Node, path: KeyPath) -> bool:
    return path[0] in own.fields and not is_edited(own.at(*path)) and not is_edited(merged.at(*path))


def _is_written(node: Node) -> bool:
    return node.has() and not is_edited(node)
