"""Lengths of time, written as seconds or as text such as 1h30m."""

from sweep.search_spaces.nodes import Node
from sweep.search_spaces.problems import Place, Problem, Refused
from sweep.search_spaces.scalars import resolve
from sweep.search_spaces.structure import Duration


def seconds(value: float | str, name: str) -> float:
    """Returns the seconds in `value`: 90, "90" and "1m30s" all give 90.0.

    Raises `Refused` if `value` is not a time above 0. The message calls it `name`, such as --time-limit.
    """
    problems: list[Problem] = []
    checked = Duration().check(Node(resolve(str(value)), Place("", path=name)), problems)
    if problems:
        raise Refused(problems)
    return float(checked.value)
