"""Warns of a `--set` that some runs never get, because a group or an override gives them another value."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence

from sweep.search_spaces.definition import Group
from sweep.search_spaces.edits import is_edited
from sweep.search_spaces.nodes import Node
from sweep.search_spaces.problems import Place, Problem, first_few
from sweep.search_spaces.settings import Keys

# An edit's place, the key that replaces it, and the path that the user can set instead.
_Conflicts = Iterator[tuple[Place, str, str]]


def shadowed_edits(root: Node, groups: Sequence[Group], unmatched: Sequence[Problem]) -> Iterator[Problem]:
    """Yields a warning for each such edit.

    `root` is the edited file, and `groups` are built from it. `unmatched` tells of each `when` that matches no run.
    """
    shared, idle = _edits(_by_path(root.without("groups"))), [each.place.path for each in unmatched if each.place]
    cures: dict[Place, dict[str, str]] = defaultdict(dict)
    for group in groups:
        own, nodes = root.at("groups", group.name), _by_path(group.source)
        for place, rival, path in (*_with_group(shared, own, nodes), *_with_overrides(group, _edits(nodes), idle)):
            cures[Place(place.file)][rival] = path
    for place, paths in cures.items():
        one, flag = len(paths) == 1, shlex.quote(f"{next(iter(paths.values()))}=VALUE")
        why = f"Some runs don't get this value, because {first_few(list(paths))} {'replaces' if one else 'replace'} it."
        yield Problem(place, f"{why} {'Set that' if one else 'Set each of those'} too, as in --set {flag}.")


def _with_group(edits: dict[Keys, Node], own: Node, merged: dict[Keys, Node]) -> _Conflicts:
    """`own` is the group as it is written, and `merged` also has what it inherits."""
    for path, edit in edits.items():
        if path in merged:
            if _differs(merged[path], edit):
                yield edit.place, merged[path].place.path, merged[path].place.path
        elif path[0] in own.fields:  # the group replaces a whole mapping or list, such as `grid`
            yield edit.place, own.at(path[0]).place.path, f"{own.place.path}.{edit.place.path}"


def _with_overrides(group: Group, edits: dict[Keys, Node], idle: Sequence[str]) -> _Conflicts:
    for override in group.source.at("overrides").items if edits else ():
        if not any(path.startswith(override.at("when").place.path) for path in idle):
            for path, value in _by_path(override).items():
                if path in edits and _differs(value, edits[path]):
                    yield edits[path].place, value.place.path, value.place.path


def _by_path(node: Node, above: Keys = ()) -> dict[Keys, Node]:
    """Every node inside this one. A dotted name gets the path of a nested one, and `derived` that of `params`."""
    found = {}
    items = {} if is_edited(node) else {str(index): item for index, item in enumerate(node.items)}
    for name, inner in (node.fields | items).items():
        path = ("params",) if not above and name == "derived" else (*above, *name.split("."))
        found[path] = inner
        found |= _by_path(inner, path)
    return found


def _edits(nodes: dict[Keys, Node]) -> dict[Keys, Node]:
    return {path: node for path, node in nodes.items() if is_edited(node) and not node.fields}


def _differs(node: Node, edit: Node) -> bool:
    return not is_edited(node) and node.plain() != edit.plain()
