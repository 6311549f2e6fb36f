"""What a key may hold. Each shape checks a node, and describes itself as JSON Schema for editors."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from sweep.search_spaces.nodes import Node
from sweep.search_spaces.problems import Problem, closest, did_you_mean, listed, problem_at, shown
from sweep.search_spaces.scalars import BOOLEAN_WORDS, resolve

Schema = dict[str, Any]


class Shape(ABC):
    @abstractmethod
    def check(self, node: Node, problems: list[Problem]) -> Node:
        """The node in its one canonical form, less the parts that are wrong, which are added to `problems`."""

    @abstractmethod
    def schema(self) -> Schema: ...


def refuse(node: Node, predicate: str, problems: list[Problem]) -> Node:
    if not node.refused:
        problems.append(problem_at(node.place, predicate))
    return Node(None, node.place, refused=True)


def must_be(node: Node, wanted: str, problems: list[Problem], cure: str = "") -> Node:
    found = "empty" if node.spelling == "" else node.spelling or shown(node.plain())
    return refuse(node, f"is {found[:60]}; it must be {wanted}.{cure}", problems)


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


class Value(Shape):
    """A hyperparameter's value: anything that JSON can hold, exactly as it is."""

    def check(self, node: Node, problems: list[Problem]) -> Node:
        if isinstance(node.value, float) and not math.isfinite(node.value):
            return must_be(node, "a finite number", problems, ' Use a large number, null, or text such as "inf".')
        if not isinstance(node.value, list | dict):
            return node
        parts = [self._check_field(part, problems) for part in node.items or node.fields.values()]
        return Node(None, node.place, refused=True) if any(part.refused for part in parts) else node

    def _check_field(self, node: Node, problems: list[Problem]) -> Node:
        if not node.text_key:
            return refuse(node, "has a key that is not text. Put the key in quotes.", problems)
        return self.check(node, problems)

    def schema(self) -> Schema:
        return {}


@dataclass(frozen=True)
class Number(Shape):
    whole: bool = False
    least: float | None = None
    most: float | None = None
    above: float | None = None
    below: float | None = None

    def check(self, node: Node, problems: list[Problem]) -> Node:
        value: Any = resolve(node.value.strip()) if isinstance(node.value, str) else node.value
        if not is_number(value) or not abs(value) < 1e300 or (self.whole and value != int(value)):
            commas = isinstance(value, str) and re.fullmatch(r"[-+]?\d[\d,. ]*", value)
            cure = " Write numbers as 0.5, 12000, 12_000 or 1e5." if commas else ""
            return must_be(node, "a whole number" if self.whole else "a number", problems, cure)
        if bound := self._bound_broken_by(value):
            return must_be(node, bound, problems)
        return node.holding(int(value) if self.whole else value)

    def _bound_broken_by(self, value: float) -> str | None:
        if self.least is not None and value < self.least:
            return f"at least {self.least:,}"
        if self.most is not None and value > self.most:
            return f"at most {self.most:,}"
        if self.above is not None and value <= self.above:
            return f"above {self.above:,}"
        if self.below is not None and value >= self.below:
            return f"below {self.below:,}"
        return None

    def schema(self) -> Schema:
        bounds = {
            "minimum": self.least,
            "maximum": self.most,
            "exclusiveMinimum": self.above,
            "exclusiveMaximum": self.below,
        }
        kind = "integer" if self.whole else "number"
        return {"type": kind} | {name: bound for name, bound in bounds.items() if bound is not None}


class Boolean(Shape):
    def check(self, node: Node, problems: list[Problem]) -> Node:
        value = BOOLEAN_WORDS.get(node.value.lower()) if isinstance(node.value, str) else node.value
        return node.holding(value) if isinstance(value, bool) else must_be(node, "true or false", problems)

    def schema(self) -> Schema:
        return {"type": "boolean"}


@dataclass(frozen=True)
class Text(Shape):
    spelled: bool = False  # any scalar is taken as it is spelled, so that 1.10 is not 1.1
    pattern: str | None = None
    wanted: str = "text"
    if_list: str = ""  # the cure for a list

    def check(self, node: Node, problems: list[Problem]) -> Node:
        text = node.value
        if isinstance(text, list) and self.if_list:
            return must_be(node, self.wanted, problems, f" {self.if_list}")
        if isinstance(text, list | dict):
            return must_be(node, self.wanted, problems, " Quote text that starts with { or [ or holds a colon.")
        if self.spelled and not isinstance(text, str | None):
            text = node.spelling or shown(text)
        if not isinstance(text, str) or not text.strip() or (self.pattern and not re.fullmatch(self.pattern, text)):
            return must_be(node, self.wanted, problems)
        return Node(text, node.place, node.spelling)

    def schema(self) -> Schema:
        kind = {"type": ["string", "number", "boolean"] if self.spelled else "string"}
        return kind | ({"pattern": f"^({self.pattern})$"} if self.pattern else {})


@dataclass(frozen=True)
class Choice(Shape):
    words: tuple[str, ...]

    def check(self, node: Node, problems: list[Problem]) -> Node:
        word = node.value.lower() if isinstance(node.value, str) else ""
        if word in self.words:
            return node.holding(word)
        return must_be(node, listed(self.words), problems, did_you_mean(word, self.words))

    def schema(self) -> Schema:
        return {"enum": list(self.words)}


@dataclass(frozen=True)
class ListOf(Shape):
    """A list. One item alone is a list of one."""

    item: Shape
    may_be_empty: bool = False
    distinct: bool = False

    def check(self, node: Node, problems: list[Problem]) -> Node:
        if node.spelling == "" or (node.value == [] and not self.may_be_empty):
            return refuse(node, "is empty; it needs at least one value.", problems)
        if node.spelling and "," in node.spelling:
            cure = "Put a list in brackets, or one text in quotes."
            return refuse(node, f"is {node.spelling[:60]}, which could be one value or several. {cure}", problems)
        written = node.items if isinstance(node.value, list) else [node]
        items = [item for item in (self.item.check(item, problems) for item in written) if not item.refused]
        if self.distinct:
            items = self._once_each(items, problems)
        return node.holding(items) if items or not written else Node(None, node.place, refused=True)

    @staticmethod
    def _once_each(items: list[Node], problems: list[Problem]) -> list[Node]:
        first: dict[object, Node] = {}
        for item in items:
            if first.setdefault(item.value, item) is not item:
                refuse(item, f"repeats {item.value}. List it once.", problems)
        return list(first.values())

    def schema(self) -> Schema:
        item = self.item.schema()
        array = {"type": "array", "items": item} | ({} if self.may_be_empty else {"minItems": 1})
        return {"anyOf": [array, item if "type" in item else {"not": {"type": "array"}}]}


@dataclass(frozen=True)
class Names(Shape):
    """A mapping from names of the user's choice."""

    value: Shape
    wanted: str = "a mapping of names to values"
    special: Mapping[str, Shape] = field(default_factory=dict)

    def check(self, node: Node, problems: list[Problem]) -> Node:
        if not isinstance(node.value, dict):
            return must_be(node, self.wanted, problems, _colon_cure(node))
        fields = node.fields.items()
        return node.holding({name: self.special.get(name, self.value).check(item, problems) for name, item in fields})

    def schema(self) -> Schema:
        special = {name: shape.schema() for name, shape in self.special.items()}
        schema = {"type": "object", "additionalProperties": self.value.schema()}
        return schema | ({"properties": special} if special else {})


@dataclass(frozen=True)
class Key:
    shape: Shape
    meaning: str


@dataclass(frozen=True)
class Record(Shape):
    """A mapping with keys of ours. A key whose value is null is not set."""

    title: str
    keys: Mapping[str, Key]
    required: tuple[str, ...] = ()
    cures: Mapping[str, str] = field(default_factory=dict)  # for keys that people bring from elsewhere
    otherwise: str = ""  # the cure for any other unknown key

    def check(self, node: Node, problems: list[Problem]) -> Node:
        if not isinstance(node.value, dict):
            return must_be(node, f"a mapping with the keys of {self.title}", problems, _colon_cure(node))
        fields: dict[str, Node] = {}
        for name, item in node.fields.items():
            if name in self.keys:
                fields[name] = item if item.value is None else self.keys[name].shape.check(item, problems)
                continue
            refuse(item, f"is not a key of {self.title}.{self._cure(name)}", problems)
            if (meant := closest(name, self.keys)) and name not in self.cures:
                fields.setdefault(meant, Node(None, item.place, refused=True))
        checked = node.holding(fields)
        if missing := [name for name in self.required if not checked.has(name)]:
            return refuse(node, f"needs {listed(missing, 'and')}.", problems)
        usable = not any(checked.at(name).refused for name in self.required)
        return checked if usable else Node(None, node.place, refused=True)

    def _cure(self, name: str) -> str:
        if name in self.cures:
            return f" {self.cures[name]}"
        otherwise = self.otherwise or f"Its keys are {listed(self.keys, 'and')}."
        return did_you_mean(name, self.keys) or f" {otherwise}"

    def schema(self) -> Schema:
        properties = {
            name: {"description": key.meaning, "anyOf": [*_alternatives(key.shape), {"type": "null"}]}
            for name, key in self.keys.items()
        }
        schema = {"type": "object", "properties": properties, "additionalProperties": False}
        return schema | ({"required": list(self.required)} if self.required else {})


@dataclass(frozen=True)
class Either(Shape):
    """One shape for values of one kind, and another for everything else."""

    kind: type
    then: Shape
    otherwise: Shape

    def check(self, node: Node, problems: list[Problem]) -> Node:
        return (self.then if isinstance(node.value, self.kind) else self.otherwise).check(node, problems)

    def schema(self) -> Schema:
        kind = {"type": {dict: "object", list: "array", str: "string", type(None): "null"}[self.kind]}
        return {"if": kind, "then": self.then.schema(), "else": self.otherwise.schema()}


def _alternatives(shape: Shape) -> list[Schema]:
    schema = shape.schema()
    return list(schema["anyOf"]) if set(schema) == {"anyOf"} else [schema]


def _colon_cure(node: Node) -> str:
    return " Write name: value, with a space after the colon." if re.search("[:=]", node.spelling or "") else ""
