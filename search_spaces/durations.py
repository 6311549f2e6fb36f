"""Lengths of time, written as seconds or as text such as 1h30m."""

import re
from typing import Annotated, Any

from pydantic import Field, WithJsonSchema

from sweep.search_spaces.checking import check, scalar
from sweep.search_spaces.key_types import read_number
from sweep.search_spaces.nodes import Node
from sweep.search_spaces.problems import Place, Problem, Refused
from sweep.search_spaces.scalars import resolve

_PART = r"([0-9]{1,9}(?:\.[0-9]+)?) ?(d|h|min|m|s) ?"
_SECONDS_IN = {"d": 86_400, "h": 3_600, "m": 60, "s": 1}


def _read_seconds(node: Node) -> Any:
    if not isinstance(node.value, str) or node.value.isdecimal():
        return read_number(node)
    if not re.fullmatch(f"({_PART})+", node.value):
        return None
    total = sum(float(count) * _SECONDS_IN[unit[0]] for count, unit in re.findall(_PART, node.value))
    return int(total) if float(total).is_integer() else total


Duration = Annotated[
    float,
    Field(gt=0),
    scalar("a number of seconds above 0, or a time such as 90s, 30m, 1h30m or 2d", _read_seconds),
    WithJsonSchema({"type": ["number", "string"], "exclusiveMinimum": 0, "pattern": f"^({_PART})+$"}),
]


def seconds(value: float | str, name: str) -> float:
    """Returns the seconds in `value`: 90, "90" and "1m30s" all give 90.0.

    Raises `Refused` if `value` is not a time above 0. The message calls it `name`, such as --time-limit.
    """
    problems: list[Problem] = []
    checked = check(Node(resolve(str(value)), Place("", path=name)), Duration, problems)
    if problems:
        raise Refused(problems)
    return float(checked.value)
