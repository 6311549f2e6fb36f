"""The numbers in a logged JSON object."""

from collections.abc import Iterator, Mapping
from typing import Any


def numbers_in(row: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, float]]:
    """Each number under its name. `{"eval": {"return": 3}}` gives `eval.return`."""
    for name, given in row.items():
        value = given[0] if isinstance(given, list) and len(given) == 1 else given
        if isinstance(value, dict):
            yield from numbers_in(value, f"{prefix}{name}.")
        elif isinstance(value, int | float | str) and not isinstance(value, bool):
            try:
                yield prefix + name, float(value)  # text too: strict JSON has no other way to say NaN
            except (ValueError, OverflowError):
                continue
