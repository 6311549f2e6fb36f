"""YAML text as nodes. libyaml parses it; the meaning of scalars, aliases and tags is decided here, and nothing runs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml

from sweep.search_spaces.nodes import MAX_DEPTH, MAX_VALUES, Node, refuse, too_deep, too_many_values
from sweep.search_spaces.problems import Place, Problem, Refused, did_you_mean, extend_path, problem_at, shown
from sweep.search_spaces.scalars import TYPOGRAPHIC, is_number, resolve

MAX_BYTES = 2_000_000
CHARACTERS_PER_VALUE = 20  # long text counts as several values, so that aliases can't multiply it without limit

_PARSER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_CORE = "tag:yaml.org,2002:"
_PASTED = re.compile(r"^(?P<fence>```)|^ *-?\xa0|^[^#\n:]*:\xa0", re.MULTILINE)
_CURES = {
    "mapping values are not allowed": "Check the indentation, and put text that holds a colon in quotes.",
    "cannot start any token": "Indent with spaces, not tabs, and put text that starts with @, % or ` in quotes.",
    "tab character": "Indent with spaces, not tabs.",
    "escape": "Put text with backslashes in single quotes.",
    "hexdecimal": "Put text with backslashes in single quotes.",
    "expected ':'": "Write name: value, with a space after the colon.",
    "expected key": "Check the indentation, and put text that starts with {, [ or a quote wholly in quotes.",
    "expected ','": "Check that the bracket is closed.",
    "nesting depth": f"Lists and mappings can't be nested more than {MAX_DEPTH} deep.",
    "end of stream": "Check that the quote is closed.",
}


def read(path: Path, problems: list[Problem], file: str | None = None) -> Node:
    """Returns the file's content as nodes. A fault goes to `problems` if the rest is readable, and is raised if not."""
    place = Place(file or str(path))
    return parse(read_text(path, place), place, problems)


def read_text(path: Path, place: Place) -> str:
    try:
        with path.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise Refused(Problem(place, f"The file is larger than {MAX_BYTES // 10**6} MB, which is the limit."))
        return data.decode("utf-8-sig")
    except OSError as error:
        raise Refused(Problem(place, f"The file can't be read: {error.strerror}.")) from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Refused(Problem(replace(place, line=line), "The file is not UTF-8 text. Save it as UTF-8.")) from None


def parse(text: str, place: Place, problems: list[Problem], *, lines: bool = True) -> Node:
    """As `read`, for text that stands at `place`."""
    try:
        return _Composer(yaml.parse(text, _PARSER), place, lines, problems).document()
    except yaml.MarkedYAMLError as error:
        raise Refused(_explain(error, text, place, lines)) from None
    except (yaml.YAMLError, UnicodeEncodeError):
        raise Refused(Problem(place, "This holds characters that YAML forbids. Save it as plain UTF-8 text.")) from None


def _explain(error: yaml.MarkedYAMLError, text: str, place: Place, lines: bool) -> Problem:
    mark = error.problem_mark
    # An unclosed bracket or quote is noticed lines later; the place to mend is where it opened.
    if error.context_mark and re.search("flow (sequence|mapping)|quoted|simple key", error.context or ""):
        mark = error.context_mark
    line = mark.line + 1 if mark else None
    cure = next((cure for sign, cure in _CURES.items() if sign in (error.problem or "")), "")
    cause = f"{error.problem}. {cure}".strip()
    # Odd characters in pasted text make the parser fail later, with a misleading message. So look for them first.
    if pasted := _PASTED.search(text):
        line = text.count("\n", 0, pasted.end()) + 1
        cause = "found a Markdown fence. Remove it." if pasted["fence"] else "found a no-break space. Type a plain one."
    return Problem(replace(place, line=line) if lines else place, f"This is not valid YAML: {cause}")


@dataclass(frozen=True)
class _Anchor:
    node: Node
    size: int


class _Composer:
    """Builds nodes from the parser's events, and stops at a limit as soon as it is passed."""

    def __init__(self, events: Iterator[Any], origin: Place, lines: bool, problems: list[Problem]) -> None:
        self._events = events
        self._origin = origin
        self._lines = lines
        self._problems = problems
        self._anchors: dict[str, _Anchor] = {}
        self._size = 0

    def document(self) -> Node:
        root = Node(None, self._origin, spelling="")
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                node = self._node(event, self._place(event, self._origin.path), 0)
                if root.value is None:
                    root = node
                elif node.value is not None:
                    raise Refused(Problem(node.place, "A second document starts here. Remove the --- above it."))
        return root

    def _place(self, event: Any, path: str) -> Place:
        return Place(self._origin.file, event.start_mark.line + 1 if self._lines else None, path)

    def _count(self, size: int, place: Place) -> None:
        self._size += size
        if self._size > MAX_VALUES:
            raise too_many_values(place)

    def _node(self, event: Any, place: Place, depth: int) -> Node:
        if depth > MAX_DEPTH:
            raise too_deep(place)
        if isinstance(event, yaml.AliasEvent):
            return self._alias(str(event.anchor), place, depth)
        start = self._size
        self._count(1, place)
        if isinstance(event, yaml.ScalarEvent):
            node = self._scalar(event, place)
        elif isinstance(event, yaml.SequenceStartEvent):
            node = self._sequence(place, depth)
        else:
            node = self._mapping(place, depth)
        if event.tag:
            node = self._tagged(node, event)
        if event.anchor:
            self._anchors[event.anchor] = _Anchor(node, self._size - start)
        return node

    def _alias(self, name: str, place: Place, depth: int) -> Node:
        if name not in self._anchors:
            cure = did_you_mean(name, self._anchors) or " Put text that starts with * in quotes."
            return refuse(
                Node(None, place), f"is *{name}, but no complete &{name} comes before it.{cure}", self._problems
            )
        self._count(self._anchors[name].size, place)
        return replace(_moved(self._anchors[name].node, place.path, depth), place=place)

    def _scalar(self, event: Any, place: Place) -> Node:
        self._count(len(event.value) // CHARACTERS_PER_VALUE, place)
        if event.style:
            return Node(event.value, place)
        if odd := TYPOGRAPHIC.search(event.value):
            character = max(odd[0])  # the one beyond ASCII
            message = f"{shown(event.value)} holds the typographic character U+{ord(character):04X}."
            self._problems.append(Problem(place, f"{message} Type a plain space, quote or minus in its place."))
            return Node(None, place, event.value.strip(), refused=True)
        return Node(resolve(event.value), place, event.value)

    def _tagged(self, node: Node, event: Any) -> Node:
        tag = event.tag.replace(_CORE, "!!")
        if isinstance(event, yaml.ScalarEvent):
            if tag in ("!", "!!str"):
                return node.holding(event.value)
            node = Node(resolve(event.value), node.place, event.value)
        if tag == "!!float" and is_number(node.value):
            return replace(node, value=float(node.value))
        kinds = {"!!int": int, "!!float": float, "!!bool": bool, "!!null": type(None), "!!seq": list, "!!map": dict}
        if type(node.value) is kinds.get(tag):
            return node
        reason = "does not fit its value" if tag in kinds else "is not read: only plain data is"
        return refuse(node, f"has the tag {tag}, which {reason}. Remove the tag.", self._problems)

    def _sequence(self, place: Place, depth: int) -> Node:
        items: list[Node] = []
        glued, end = [], None  # the items that follow the one before with only a comma between
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            if event.start_mark.index - 1 == end:
                glued.append(len(items))
            end = event.end_mark.index
            items.append(self._node(event, self._place(event, extend_path(place.path, len(items))), depth + 1))
        if number := _number_with_comma(items, glued):
            cure = "Write numbers as 0.5 or 10000, and put a space after the commas of a list."
            return refuse(
                Node(None, place), f"holds {number}, which could be one number or two. {cure}", self._problems
            )
        return Node(items, place)

    def _mapping(self, place: Place, depth: int) -> Node:
        merged: dict[str, Node] = {}
        own: dict[str, Node] = {}
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            key = self._node(event, self._place(event, place.path), depth + 1)
            name = key.value if isinstance(key.value, str) else key.spelling
            at = Place(place.file, key.place.line, extend_path(place.path, name or ""))
            node = self._node(next(self._events), at, depth + 1)
            if key.spelling == "<<":
                merged = self._merged(node, place.path, depth) | merged
            elif name is None:
                refuse(
                    key, "has a list or mapping as a key. Put text with brackets or braces in quotes.", self._problems
                )
            elif key.refused and node.spelling == "":
                continue  # the colon was part of the word, which has been reported
            elif name in own:
                first = f", first on line {own[name].place.line}" if self._lines else ""
                self._problems.append(problem_at(at, f"is given twice{first}. Keep one."))
            else:
                own[name] = node if isinstance(key.value, str) or key.refused else replace(node, text_key=False)
        return Node(merged | own, place)

    def _merged(self, node: Node, path: str, depth: int) -> dict[str, Node]:
        """What `<<` brings in. Of several mappings, the first to have a key gives its value."""
        fields: dict[str, Node] = {}
        for source in node.items or [node]:
            if not isinstance(source.value, dict):
                refuse(source, "must be a mapping, such as *defaults, or a list of mappings.", self._problems)
            fields = _moved(source, path, depth).fields | fields
        return fields


def _moved(node: Node, path: str, depth: int) -> Node:
    """A copy that keeps its lines, under another path."""
    place = Place(node.place.file, node.place.line, path)
    if depth > MAX_DEPTH:
        raise too_deep(place)
    value = node.value
    if isinstance(value, dict):
        value = {name: _moved(item, extend_path(path, name), depth + 1) for name, item in value.items()}
    elif isinstance(value, list):
        value = [_moved(item, extend_path(path, index), depth + 1) for index, item in enumerate(value)]
    return Node(value, place, node.spelling, node.text_key, node.refused)


def _number_with_comma(items: list[Node], glued: list[int]) -> str | None:
    """A number typed with a comma, as in [0,001, 0,005], [10,000] or [0,9, 0,99]; [64,64] is an ordinary list."""
    pairs = [f"{items[index - 1].spelling},{items[index].spelling}" for index in glued]
    if len(items) == 2 * len(glued) > 2 and all(re.fullmatch(r"-?0,\d+", pair) for pair in pairs):
        return pairs[0]
    return next((pair for pair in pairs if re.fullmatch(r"-?(0|[1-9]\d*),0\d+", pair)), None)
