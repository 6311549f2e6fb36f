"""The types of a sweep file's keys. Each accepts the ways in which people write a value, and gives one form of it."""

import math
import re
from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any, TypeVar

from pydantic import Field, Strict, ValidationError, WithJsonSchema, WrapValidator

from sweep.search_spaces.checking import Validate, check, on_nodes, refuse_as_mapping, scalar
from sweep.search_spaces.nodes import Node, must_be, refuse, refused
from sweep.search_spaces.problems import Problem, shown
from sweep.search_spaces.scalars import BOOLEAN_WORDS, is_number, resolve

T = TypeVar("T")

_EMPTY = "is empty; it needs at least one value."
_QUOTE = "Quote text that starts with { or [ or holds a colon."


def read_number(node: Node) -> Any:
    """Returns the number in `node`, even if it is in quotes. Returns None if there is none."""
    value: Any = resolve(node.value.strip()) if isinstance(node.value, str) else node.value
    return value if is_number(value) and abs(value) < 1e300 else None


def _read_whole(node: Node) -> int | None:
    number = read_number(node)
    return int(number) if number is not None and number == int(number) else None


def _number_cure(node: Node) -> str:
    grouped = isinstance(node.value, str) and re.fullmatch(r"[-+]?\d[\d,. ]*", node.value.strip())
    return " Write numbers as 0.5, 12000, 12_000 or 1e5." if grouped and read_number(node) is None else ""


def _read_word(node: Node) -> str:
    return node.value.lower() if isinstance(node.value, str) else ""


def _read_switch(node: Node) -> Any:
    return BOOLEAN_WORDS.get(_read_word(node), node.value)


def text(wanted: str = "text", *, spelled: bool = False, if_list: str = _QUOTE) -> WrapValidator:
    """Returns the annotation for text that is not blank.

    With `spelled`, a number or boolean is taken as it is written, so that `1.10` is not 1.1. `if_list` is the cure for
    a list.
    """

    def read(node: Node) -> str | None:
        if spelled and isinstance(node.value, int | float):
            return node.spelling or shown(node.value)
        return node.value if isinstance(node.value, str) and node.value.strip() else None

    cures: dict[type, str] = {list: f" {if_list}", dict: f" {_QUOTE}"}
    return scalar(wanted, read, lambda node: cures.get(type(node.value), ""))


def _check_value(node: Node, validate: Validate, problems: list[Problem]) -> Node:
    if isinstance(node.value, float) and not math.isfinite(node.value):
        return must_be(node, "a finite number", problems, ' Use a large number, null, or text such as "inf".')
    parts = [
        _check_value(part, validate, problems)
        if part.text_key
        else refuse(part, "has a key that is not text. Put the key in quotes.", problems)
        for part in node.items or node.fields.values()
    ]
    return refused(node) if any(part.refused for part in parts) else node


def _check_list(node: Node, validate: Validate, problems: list[Problem]) -> Node:
    """Checks a list. A single value counts as a list of one, and wrong items are left out."""
    if node.spelling == "":
        return refuse(node, _EMPTY, problems)
    if node.spelling and "," in node.spelling:
        cure = "Put a list in brackets, or one text in quotes."
        return refuse(node, f"is {node.spelling[:60]}, which could be one value or several. {cure}", problems)
    try:
        checked = validate(node.items if isinstance(node.value, list) else [node])
    except ValidationError:  # only `min_length` raises, since wrong items are refused as nodes
        return refuse(node, _EMPTY, problems)
    items = [item for item in checked if not item.refused]
    return node.holding(items) if items or not checked else refused(node)


def _check_distinct(node: Node, validate: Validate, problems: list[Problem]) -> Node:
    checked: Node = validate(node)
    first: dict[object, Node] = {}
    for item in checked.items:
        if first.setdefault(item.value, item) is not item:
            refuse(item, f"repeats {item.value}. List it once.", problems)
    return checked if checked.refused else node.holding(list(first.values()))


def _check_axis(node: Node, validate: Validate, problems: list[Problem]) -> Any:
    if isinstance(node.value, dict):
        cure = "Put its values in brackets; a range belongs under search.space."
        return refuse(node, f"is a mapping; it must be a list of values. {cure}", problems)
    return validate(node)


def _check_bounds(node: Node, validate: Validate, problems: list[Problem]) -> Node:
    if len(node.items) != 2:
        return must_be(node, "[low, high]", problems)
    low, high = validate(node.items)
    if low.refused or high.refused:
        return refused(node)
    if low.value >= high.value:
        return must_be(node, "[low, high], with low below high", problems)
    return node.holding([low, high])


def _check_names(node: Node, validate: Validate, problems: list[Problem], wanted: str) -> Node:
    if not isinstance(node.value, dict):
        return refuse_as_mapping(node, wanted, problems)
    return node.holding(validate(node.value))


def names(wanted: str) -> WrapValidator:
    """Returns the annotation for a mapping whose names the user chooses. A refusal says "it must be `wanted`"."""
    return on_nodes(partial(_check_names, wanted=wanted))


def _check_label(node: Node, validate: Validate, problems: list[Problem]) -> Any:
    """An entry's `label` is text, unlike the hyperparameters beside it."""
    if node.has("label"):
        node = node.updated({"label": check(node.at("label"), Spelled, problems)})
    return validate(node)


# A bound or a pattern goes before these, as in Annotated[int, Field(ge=1), WHOLE], so that it sees the value.
WHOLE = scalar("a whole number", _read_whole, _number_cure)
REAL = scalar("a number", read_number, _number_cure)
WORD = scalar("a word", _read_word)  # for a Literal, which may then be written in any case

Count = Annotated[int, Field(ge=1), WHOLE]
Natural = Annotated[int, Field(ge=0), WHOLE]
Number = Annotated[float, REAL]
Positive = Annotated[float, Field(gt=0), REAL]
Switch = Annotated[bool, Strict(), scalar("true or false", _read_switch)]
Text = Annotated[str, text()]
Spelled = Annotated[str, text(spelled=True), WithJsonSchema({"type": ["string", "number", "boolean"]})]
Value = Annotated[Any, on_nodes(_check_value)]  # anything that JSON can hold, exactly as it is written
AnyListOf = Annotated[tuple[T, ...], on_nodes(_check_list)]
ListOf = Annotated[tuple[T, ...], Field(min_length=1), on_nodes(_check_list)]
Distinct = Annotated[ListOf[T], on_nodes(_check_distinct)]
Bounds = Annotated[tuple[Number, Number], on_nodes(_check_bounds)]
Params = Annotated[Mapping[str, Value], names("a mapping of names to values")]
Labelled = Annotated[Params, on_nodes(_check_label), WithJsonSchema({"type": "object", "properties": {"label": {}}})]
Axis = Annotated[ListOf[Value], on_nodes(_check_axis)]
Axes = Annotated[Mapping[str, Axis], names("a mapping of names to lists of values")]
