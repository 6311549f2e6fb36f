"""Warns of a group's key, such as `function`, that is written where only hyperparameters go.

A built-in agent refuses a name that it doesn't have. The user's code would receive it, and most likely ignore it.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from sweep.search_spaces.checking import Section
from sweep.search_spaces.definition import Group
from sweep.search_spaces.problems import Place, Problem, problem_at
from sweep.search_spaces.structure import EvaluationKeys, Resources, Score, Search

_REFERENCE = re.compile(r"[^\s:]+:[A-Za-z_][\w.]*|\S+\.py")
_COMMAND_LINE = re.compile(r"^(\S*python[\d.]*|bash|sh|uv|env)\s|^\.{0,2}/|\.(py|sh)(\s|$)|\s--?\w|\{[\w.]+\}")


def _is_text_like(pattern: Callable[[str], object]) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, str) and bool(pattern(value))


def _are_seeds(value: Any) -> bool:
    return all(type(item) is int for item in (value if isinstance(value, list) else [value]))


def _are_axes(value: Any) -> bool:
    return isinstance(value, dict) and bool(value) and all(isinstance(item, list) for item in value.values())


def _is_section(section: type[Section]) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, dict) and bool(value) and value.keys() <= section.declared().keys()


# Whether a value looks like the key's own: `function: sphere` is an ordinary hyperparameter, and so is any `agent`.
_LOOKS_LIKE: Mapping[str, Callable[[Any], bool]] = {
    "function": _is_text_like(_REFERENCE.fullmatch),
    "command": _is_text_like(_COMMAND_LINE.search),
    "cwd": lambda value: isinstance(value, str),
    "seeds": _are_seeds,
    "params": lambda value: isinstance(value, dict),
    "grid": _are_axes,
    "vary": _are_axes,
    **{section.TITLE: _is_section(section) for section in (Search, EvaluationKeys, Score, Resources)},
}


def misplaced_keys(group: Group) -> Iterator[Problem]:
    """Yields a warning for each place where one of the group's keys is written as a hyperparameter."""
    if group.builtin:
        return
    for name, value, place in _written(group):
        asked_for = f"{{{name}}}" in (group.command or "") + (group.cwd or "")
        if name in _LOOKS_LIKE and _LOOKS_LIKE[name](value) and not asked_for:
            yield problem_at(place, f"is passed on as a hyperparameter{_consequence(group, name)} {_cure(name)}")


def _written(group: Group) -> Iterator[tuple[str, Any, Place]]:
    for setting in group.settings(with_overrides=True):
        yield setting.name, setting.value, setting.named
    for name, dimension in group.written_space.items():
        for value in dimension.choices or [dimension.low]:
            yield name, value, group.place("search", "space", name)


def _consequence(group: Group, name: str) -> str:
    if name in ("function", "command"):
        return f", and every run still trains {group.function or 'the same command'}."
    return f", and does not set the sweep's {name}."


def _cure(name: str) -> str:
    if name == "params":
        cure = "Write the hyperparameters directly, without params around them."
    elif name == "resources":
        cure = "Write resources at the top of the file."
    else:
        cure = f"Use groups, each with its own {name}: groups: {{mine: {{{name}: ...}}}}."
    return f"{cure} If your code does read it, give it another name."
