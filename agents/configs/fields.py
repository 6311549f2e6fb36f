"""The types of hyperparameters. Each converts the spellings of one value to one form, and refuses the rest."""

import math
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, Strict

Widths = tuple[int, ...]
NetArch = Widths | dict[str, Widths]

MAX_WIDTH = 65_536
MAX_DEPTH = 64


def _whole(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _auto_or_number(value: Any) -> Any:
    if value == "auto" or (isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)):
        return value
    raise ValueError("it must be auto or a number")


def _widths(value: Any) -> Widths:
    widths = tuple(map(_whole, value if isinstance(value, list | tuple) else [value]))
    if not all(type(width) is int and width >= 1 for width in widths):
        raise ValueError("it must list the widths of the hidden layers, each at least 1, such as [64, 64]")
    if len(widths) > MAX_DEPTH or max(widths, default=0) > MAX_WIDTH:
        raise ValueError(f"it must have at most {MAX_DEPTH} layers of at most {MAX_WIDTH} units")
    return widths


def net_arch_reader(critic: str, default: Widths) -> Callable[[Any], NetArch]:
    """Reads one list for both networks, or {pi: ..., `critic`: ...}, in which a part left out has the default."""

    def read(value: Any) -> NetArch:
        if not isinstance(value, Mapping):
            return _widths(value)
        if not set(value) <= {"pi", critic}:
            raise ValueError(f"its parts are pi (the actor) and {critic} (the critic)")
        parts = {name: _widths(value.get(name, default)) for name in ("pi", critic)}
        return parts["pi"] if parts["pi"] == parts[critic] else parts

    return read


Integer = Annotated[int, Strict(), Field(le=10**15), BeforeValidator(_whole)]
Count = Annotated[int, Strict(), Field(ge=1, le=10**15), BeforeValidator(_whole)]
Real = Annotated[float, Strict(), Field(allow_inf_nan=False)]
Positive = Annotated[Real, Field(gt=0)]
NonNegative = Annotated[Real, Field(ge=0)]
Fraction = Annotated[Real, Field(ge=0, le=1)]
PositiveFraction = Annotated[Real, Field(gt=0, le=1)]
Switch = Annotated[bool, Strict()]
AutoOrReal = Annotated[Literal["auto"] | Real, BeforeValidator(_auto_or_number)]
Layers = Annotated[Widths, BeforeValidator(_widths)]
Schedule = Literal["constant", "linear"]
