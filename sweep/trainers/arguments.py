"""Hyperparameters spelled as the arguments that a script's parser expects."""

import json
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any

from sweep.model import Params

OMIT = "omit"


@dataclass(frozen=True)
class Style:
    """A sweep file's `args`, with what it leaves unsaid filled in."""

    style: str
    bools: str = "value"
    lists: str = "json"
    nulls: str = "None"
    names: Mapping[str, str] = field(default_factory=dict)  # our name → the script's
    nested: bool = False

    @property
    def is_json(self) -> bool:
        return self.style in ("json", "json_file")


STYLES = {
    style.style: style
    for style in (
        Style("argparse", bools="flag", lists="words", nulls=OMIT),
        Style("tyro", bools="negatable", lists="words"),
        Style("hydra", nulls="null"),
        Style("zoo"),
        Style("wandb"),
        Style("json", nulls="null"),
        Style("json_file", nulls="null"),
    )
}
_WITH_OPTIONS = ("argparse", "tyro", "wandb")
_CHOICES = {"style": tuple(STYLES), "bools": ("value", "flag", "negatable"), "lists": ("json", "words", "commas")}
_KEYS = (*_CHOICES, "nulls", "names", "nested")


def style_of(args: Any) -> Style:
    """The style that a checked `args` describes."""
    changes: dict[str, Any] = dict(args) if isinstance(args, Mapping) else {"style": args or "argparse"}
    if changes.get("nulls", "") is None:
        changes["nulls"] = "null"  # YAML has read the word itself
    return replace(STYLES[changes.get("style", "argparse")], **changes)


def style_problems(args: Any) -> list[tuple[tuple[str, ...], str]]:
    if not isinstance(args, Mapping):
        known = args is None or args in _CHOICES["style"]
        return [] if known else [(("args",), f"args is {args!r}; it must be one of {', '.join(STYLES)}, or a mapping.")]
    style = args.get("style", "argparse")
    found = ((key, _setting_problem(key, value, style)) for key, value in args.items())
    return [(("args", key), f"args.{key} {problem}") for key, problem in found if problem]


def _setting_problem(key: str, value: Any, style: Any) -> str | None:
    if key not in _KEYS:
        return f"is not a setting of args, which has {', '.join(_KEYS)}."
    if key in _CHOICES and value not in _CHOICES[key]:
        return f"is {value!r}; it must be one of {', '.join(_CHOICES[key])}."
    if key in ("bools", "lists") and value not in ("value", "json") and style not in _WITH_OPTIONS:
        return f"is {value}, which needs --options, and the style {style} has none. Remove it."
    if key == "nulls" and not isinstance(value, str | None):
        return f"is {value!r}; it must be omit, or the text to pass, in quotes."
    if key == "nested" and not isinstance(value, bool):
        return f"is {value!r}; it must be true or false."
    if key == "names" and not (isinstance(value, Mapping) and all(isinstance(name, str) for name in value.values())):
        return "must give the script's name for each of ours, as in {seed: train_seed}."
    return None


def as_known_to_script(values: Params, style: Style) -> dict[str, Any]:
    """The values under the script's names, with dotted names gathered into mappings if it wants that."""
    known: dict[str, Any] = {}
    for ours, value in values.items():
        name = style.names.get(ours, ours)
        known = _with(known, name.split(".") if style.nested else [name], value)
    return known


def _with(mapping: Any, path: list[str], value: Any) -> dict[str, Any]:
    present = dict(mapping) if isinstance(mapping, Mapping) else {}
    return present | {path[0]: _with(present.get(path[0]), path[1:], value) if path[1:] else value}


def arguments(values: Params, style: Style) -> list[str]:
    """The words that stand for `{args}`."""
    passed = {name: value for name, value in values.items() if value is not None or style.nulls != OMIT}
    if style.is_json:
        null = None if style.nulls == "null" else style.nulls
        return [_json({name: null if value is None else value for name, value in passed.items()})]
    return [word for name, value in passed.items() for word in _argument(name, value, style)]


def _argument(name: str, value: Any, style: Style) -> list[str]:
    if style.style == "hydra":
        return [f"{name}={style.nulls if value is None else hydra_text(value)}"]
    if style.style == "zoo":
        return [f"{name}:{style.nulls if value is None else _python_text(value)}"]
    if isinstance(value, bool) and style.bools != "value":
        return [f"--{name}"] if value else _switched_off(name, style)
    if is_spread(value, style):
        return [f"--{name}", *spread(value, style)]
    return [f"--{name}={text(value, style)}"]  # joined, so that a value may begin with a hyphen


def _switched_off(name: str, style: Style) -> list[str]:
    if style.bools == "flag":
        return []
    # tyro negates the last part of a dotted name, and argparse the whole of it.
    parents, dot, last = name.rpartition(".") if style.style == "tyro" else ("", "", name)
    return [f"--{parents}{dot}no-{last}"]


def is_spread(value: Any, style: Style) -> bool:
    """Whether the value goes as several words."""
    if isinstance(value, Mapping):
        return style.lists == "words" and style.style == "tyro"
    return style.lists == "words" and isinstance(value, list | tuple)


def spread(value: Any, style: Style) -> Iterator[str]:
    for item in value.items() if isinstance(value, Mapping) else value:
        if style.style == "tyro" and is_spread(item, style):
            yield from spread(item, style)
        elif isinstance(item, float) and -math.inf < item < 0:
            yield format(Decimal(repr(item)), "f")  # argparse takes -1e-05 for an option, but not -0.00001
        else:
            yield text(item, style)


def text(value: Any, style: Style) -> str:
    """One value as one word. Text is never changed."""
    if isinstance(value, str):
        return value
    if style.lists == "commas" and isinstance(value, list | tuple):
        return _with_commas(value, style)
    if value is None:
        return "None" if style.nulls == OMIT else style.nulls
    if style.style in _SPELLINGS:
        return _SPELLINGS[style.style](value)
    return _json(value) if isinstance(value, list | tuple | Mapping) else str(value)


def _with_commas(items: Sequence[Any], style: Style) -> str:
    words = [text(item, style) for item in items]
    if any("," in word for word in words) or any(isinstance(item, list | tuple) for item in items):
        raise ValueError(f"{_json(items)} can't be passed with commas between its items; set args.lists to json")
    return ",".join(words)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _python_text(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key!r}: {_python_text(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_python_text, value)) + "]"
    return f"float('{value}')" if isinstance(value, float) and not math.isfinite(value) else repr(value)


_HYDRA_WORD = re.compile(r"(?!(null|true|false|inf|nan)\Z)[a-z_/][a-z0-9_/.-]*", re.IGNORECASE | re.ASCII)


def hydra_text(value: Any) -> str:
    """A value in the grammar of Hydra's overrides."""
    if isinstance(value, Mapping):
        keys = (re.sub(r"([\\()\[\]{}:=, \t])", r"\\\1", str(key)) for key in value)  # Hydra allows no quotes here
        return "{" + ",".join(f"{key}:{hydra_text(item)}" for key, item in zip(keys, value.values(), strict=True)) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(hydra_text, value)) + "]"
    if not isinstance(value, str):
        return "null" if value is None else str(value).lower()
    if _HYDRA_WORD.fullmatch(value):
        return value
    # A backslash is special only before a quote, the closing one included.
    escaped = re.sub(r"(\\*)('|\Z)", lambda found: found[1] * 2 + (found[2] and "\\'"), value)
    return f"'{escaped}'"


_SPELLINGS: Mapping[str, Callable[[Any], str]] = {
    "hydra": hydra_text,
    "zoo": _python_text,
    "wandb": str,
    "json": _json,
    "json_file": _json,
}
