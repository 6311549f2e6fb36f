"""Values given to hyperparameters: how they are laid over each other, and how they are matched."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from sweep.search_spaces.nodes import Node
from sweep.search_spaces.problems import Place
from sweep.search_spaces.scalars import is_number

Keys = tuple[str, ...]  # a name split at its dots; for a command, the whole name


@dataclass(frozen=True, slots=True)
class Setting:
    """One value for one name."""

    keys: Keys
    value: Any
    node: Node = field(compare=False, repr=False)  # the value, such as grid.batch_size[2]
    named: Place = field(compare=False, repr=False)  # the name, such as grid.batch_size

    @property
    def name(self) -> str:
        return ".".join(self.keys)


@dataclass(frozen=True, slots=True)
class Change:
    """Settings that go together: `params`, an entry of `configs`, or one point of an axis."""

    settings: tuple[Setting, ...] = ()
    label: str | None = None


@dataclass(frozen=True)
class Match:
    """A partial configuration: each name must have one of its values."""

    allowed: Mapping[Keys, tuple[Any, ...]]
    exact: bool  # whether 4 differs from 4.0, as it does for the user's code
    place: Place = field(compare=False, repr=False)

    def holds(self, values: Mapping[str, Any]) -> bool:
        return all(self._has(values, keys, options) for keys, options in self.allowed.items())

    def _has(self, value: Any, keys: Keys, options: tuple[Any, ...]) -> bool:
        for key in keys:
            if not isinstance(value, dict) or key not in value:
                return False
            value = value[key]
        return any(same(value, option, self.exact) for option in options)


def same(a: Any, b: Any, exact: bool) -> bool:
    """Whether two values are equal. Unlike in Python, true never equals 1, even inside a list or a mapping."""
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(same(x, y, exact) for x, y in zip(a, b, strict=True))
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(same(a[key], b[key], exact) for key in a)
    return bool(a == b) and (type(a) is type(b) or (not exact and is_number(a) and is_number(b)))


def split_name(name: str, flat: bool) -> Keys:
    return (name,) if flat else tuple(name.split("."))


def apply(params: Mapping[str, Any], settings: Iterable[Setting]) -> dict[str, Any]:
    """Returns a copy of `params` with the settings applied in order. The original is not changed, at any depth."""
    result = dict(params)
    for setting in settings:
        target = result
        for key in setting.keys[:-1]:
            inner = target.get(key)
            target[key] = dict(inner) if isinstance(inner, dict) else {}
            target = target[key]
        target[setting.keys[-1]] = setting.value
    return result


def flatten(params: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Each value under its name, and those inside a mapping under their dotted names too."""
    flat = {}
    for name, value in params.items():
        flat[prefix + name] = value
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{name}.")
    return flat


def leaves(params: Mapping[str, Any], whole: Container[str] = (), prefix: str = "") -> dict[str, Any]:
    """As `flatten`, without the mappings themselves. Only a mapping whose name is in `whole` is kept as one value."""
    flat: dict[str, Any] = {}
    for name, value in params.items():
        path = f"{prefix}{name}"
        flat |= leaves(value, whole, f"{path}.") if isinstance(value, Mapping) and path not in whole else {path: value}
    return flat
