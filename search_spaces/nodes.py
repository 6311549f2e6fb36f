"""Plain data in which every value knows where it was written."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any

from sweep.search_spaces.problems import Place, Problem, Refused, problem_at, shown

MAX_DEPTH = 32
MAX_VALUES = 250_000


@dataclass(frozen=True, slots=True)
class Node:
    value: Any  # null, a boolean, a number, text, list[Node] or dict[str, Node]
    place: Place
    spelling: str | None = None  # of a scalar written without quotes: 1.10 for the number 1.1
    text_key: bool = True  # false if its key was written as a number, a boolean or null, and not as text
    refused: bool = False  # it replaces a wrong value that has been reported, so that no rule also calls it missing

    @property
    def fields(self) -> dict[str, "Node"]:
        return self.value if isinstance(self.value, dict) else {}

    @property
    def items(self) -> list["Node"]:
        return self.value if isinstance(self.value, list) else []

    def holding(self, value: Any) -> "Node":
        return Node(value, self.place)

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {name: node.plain() for name, node in self.value.items()}
        if isinstance(self.value, list):
            return [node.plain() for node in self.value]
        return self.value

    def at(self, *path: str | int) -> "Node":
        """Returns the node at `path`. If there is none, returns a null whose place is that of the nearest parent."""
        node = self
        for step in path:
            if isinstance(step, int) and step < len(node.items):
                node = node.items[step]
            elif isinstance(step, str) and step in node.fields:
                node = node.fields[step]
            else:
                node = Node(None, node.place.inside(step), refused=node.refused)
        return node

    def has(self, *path: str) -> bool:
        """Whether the user gave a value at `path`, good or bad."""
        node = self.at(*path)
        return node.value is not None or node.refused

    def without(self, *names: str) -> "Node":
        return replace(self, value={name: node for name, node in self.fields.items() if name not in names})

    def updated(self, fields: Mapping[str, "Node"]) -> "Node":
        return replace(self, value={**self.fields, **fields})


def refused(node: Node) -> Node:
    """Returns the placeholder that replaces `node` once its fault has been reported."""
    return Node(None, node.place, refused=True)


def refuse(node: Node, predicate: str, problems: list[Problem]) -> Node:
    """Adds "<the node's path> `predicate`" to `problems`, unless it is refused already, and returns it as refused."""
    if not node.refused:
        problems.append(problem_at(node.place, predicate))
    return refused(node)


def must_be(node: Node, wanted: str, problems: list[Problem], cure: str = "") -> Node:
    """Refuses `node` with a sentence such as "steps is 0; it must be at least 1.", followed by `cure`."""
    found = "empty" if node.spelling == "" else node.spelling or shown(node.plain())
    return refuse(node, f"is {found[:60]}; it must be {wanted}.{cure}", problems)


def too_deep(place: Place) -> Refused:
    return Refused(Problem(place, f"Lists and mappings are nested more than {MAX_DEPTH} deep, which is the limit."))


def too_many_values(place: Place) -> Refused:
    return Refused(Problem(place, f"There are more than {MAX_VALUES:,} values with aliases expanded, the limit."))


def from_python(data: object, problems: list[Problem]) -> Node:
    """Nodes for data given in Python. Tuples, ranges, paths, enums and NumPy's values become those of JSON."""
    count = 0

    def convert(value: object, place: Place, depth: int) -> Node:
        nonlocal count
        count += 1
        if depth > MAX_DEPTH:
            raise too_deep(place)
        if count > MAX_VALUES:
            raise too_many_values(place)
        if isinstance(value, Enum) and isinstance(value, str | int | float):
            value = value.value
        if hasattr(value, "tolist") and not isinstance(value, type):
            value = value.tolist()
        if isinstance(value, os.PathLike):
            value = os.fspath(value)
        if isinstance(value, Mapping):
            fields = {}
            for key, item in value.items():
                node = convert(item, place.inside(str(key)), depth + 1)
                fields[str(key)] = node if isinstance(key, str) else replace(node, text_key=False)
            return Node(fields, place)
        if isinstance(value, list | tuple | range):
            return Node([convert(item, place.inside(index), depth + 1) for index, item in enumerate(value)], place)
        if value is None:
            return Node(value, place)
        for kind in (bool, int, float, str):
            if isinstance(value, kind):
                return Node(kind(value), place)  # a subclass could be neither written nor sent to a worker
        cure = "it must be a number, text, a boolean, None, or a list or mapping of these"
        problems.append(problem_at(place, f"is the {type(value).__name__} {shown(str(value))}; {cure}."))
        return Node(None, place, refused=True)

    return convert(data, Place(""), 0)
