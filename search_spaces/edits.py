"""`--set PATH=VALUE`, carried out as an edit of the sweep file."""

import re
from dataclasses import dataclass

from sweep.search_spaces import yaml_files
from sweep.search_spaces.nodes import MAX_DEPTH, Node, too_deep
from sweep.search_spaces.problems import Place, Problem, Refused, closest, problem_at, shown

# Under these keys, the rest of a path is a single name, even if it has dots.
_HOLDING_NAMES = {"params", "derived", "grid", "vary", "configs", "include", "exclude", "when", "space", "normalize"}
_SWITCHES = {"race", "settle"}  # true or false, or else a mapping
_OF_A_DIMENSION = {"low", "high", "log", "step", "choices", "when", "near", "powers_of"}


@dataclass(frozen=True)
class Edit:
    steps: tuple[str, ...]
    value: Node


def parse_edits(sets: list[str], problems: list[Problem]) -> list[Edit]:
    edits = []
    for text in sets:
        path, equals, value = (part.strip() for part in text.partition("="))
        steps = tuple(re.sub(r"\[([0-9]+)\]", r".\1", path).split("."))
        if not equals or not all(steps):
            problems.append(Problem(None, f"--set {text} is not PATH=VALUE, such as --set params.tau=0.01."))
            continue
        place = Place(f"--set {path}", None, path)
        if len(steps) > MAX_DEPTH:
            raise too_deep(place)
        try:
            edits.append(Edit(steps, yaml_files.parse(value, place, problems, lines=False)))
        except Refused as refusal:
            problems += refusal.problems
    return edits


def apply_edits(root: Node, edits: list[Edit], problems: list[Problem]) -> Node:
    for edit in edits:
        try:
            root = _put(root, (), edit.steps, edit.value)
        except Refused as refusal:
            problems += refusal.problems
    return root


def is_edited(node: Node) -> bool:
    """Whether its value came from `--set`."""
    return node.place.file.startswith("--set ")


def _put(node: Node, above: tuple[str, ...], steps: tuple[str, ...], value: Node) -> Node:
    """Returns a copy of `node` that has `value` at the path `steps`. `above` is the path of `node` itself."""
    if not steps:
        return value
    if isinstance(node.value, list):
        return _put_item(node, above, steps, value)
    if not isinstance(node.value, dict | None) and not (above[-1] in _SWITCHES and isinstance(node.value, bool)):
        cure = f"{node.place.path} is {shown(node.value)}, which has no keys. Set it as a whole."
        raise Refused(problem_at(value.place, f"can't be set: {cure}"))
    length = _length_of_key(node, above, steps)
    key, rest = ".".join(steps[:length]), steps[length:]
    if above == ("groups",) and key not in node.fields and rest and (meant := closest(key, node.fields)):
        raise Refused(problem_at(value.place, f"can't be set: there is no group {key}. Did you mean {meant}?"))
    inner = node.fields.get(key) or Node(None, Place(value.place.file, None, node.place.inside(key).path))
    return node.updated({key: _put(inner, (*above, key), rest, value)})


def _put_item(node: Node, above: tuple[str, ...], steps: tuple[str, ...], value: Node) -> Node:
    if not re.fullmatch("[0-9]{1,9}", steps[0]) or int(steps[0]) >= len(node.items):
        cure = f"{node.place.path} is a list of {len(node.items)}, whose items are numbered from 0."
        raise Refused(problem_at(value.place, f"can't be set: {cure}"))
    items, index = list(node.items), int(steps[0])
    items[index] = _put(items[index], above, steps[1:], value)
    return node.holding(items)


def _length_of_key(node: Node, above: tuple[str, ...], steps: tuple[str, ...]) -> int:
    """How many of `steps` make up the next key, since names may hold dots."""
    for length in range(len(steps), 0, -1):
        inner = node.fields.get(".".join(steps[:length]))
        if inner and (length == len(steps) or isinstance(inner.value, dict | list)):
            return length
    names_a_group = len(above) == 2 and above[0] == "groups"
    if not above or names_a_group or above[-1] not in _HOLDING_NAMES:
        return 1
    if above[-1] == "space":
        return next((index for index in range(1, len(steps)) if steps[index] in _OF_A_DIMENSION), len(steps))
    return len(steps)
