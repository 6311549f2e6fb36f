"""The metrics in lines of output and in logged JSON objects."""

import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from sweep.trainers.following import Reading

LONGEST_LINE = 16_384
LONGEST_ROW = 1 << 20
# As Python, NumPy and torch print one number, with any punctuation that follows it.
_PRINTED = re.compile(
    r"(?:[\w.]+\()?[\[(\s]*([-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|nan|inf(?:inity)?))[\])\s,;.%]*",
    re.IGNORECASE,
)


class NoScore(Exception):
    """The output holds something that must not be passed over. The message is for the user."""


def printed(lines: Iterable[str], pattern: str, metric: str) -> Iterator[Reading]:
    """What the groups `value` and `step` of the pattern catch. Raises `NoScore` if that is not one number."""
    compiled = re.compile(pattern)
    for line in filter(compiled.search, lines):
        for found in compiled.finditer(line):
            if (value := _printed_number(found["value"] or "")) is not None:
                step = _printed_number((found.groupdict().get("step") or "").replace(",", "").replace("_", ""))
                yield metric, step if step is not None and math.isfinite(step) else None, value


def _printed_number(text: str) -> float | None:
    if found := _PRINTED.fullmatch(text):
        return float(found[1])
    if any(map(str.isdigit, text)):  # passing over 1,024.5 as we do over None would give a wrong score in silence
        raise NoScore(f"score.pattern caught {text[:60]!r}, which is not one number. Narrow its group.")
    return None


def json_rows(lines: Iterable[str], metric: str | None = None, file: str = "") -> Iterator[dict[str, Any]]:
    """The JSON objects among the lines. Raises `NoScore` for a whole line that names `metric` and is not JSON."""
    for number, line in enumerate(lines, 1):
        try:
            row = json.loads(line)
        except (ValueError, RecursionError):
            if metric is not None and metric.rpartition(".")[2] in line and line.rstrip().endswith("}"):
                raise NoScore(f"Line {number} of {file} is not JSON of at most 1 MiB: {line[:80]}") from None
        else:
            if isinstance(row, dict):
                yield row


class RowReader:
    """Reads the rows of one file, in any number of parts. A row without a step belongs to the last step given."""

    def __init__(self, step_field: str, required: bool) -> None:
        self._field = step_field
        self._required = required  # rows before the first step are left out
        self._step: float | None = None

    def read(self, rows: Iterable[Mapping[str, Any]]) -> Iterator[Reading]:
        for row in rows:
            numbers = dict(numbers_in(row))
            if math.isfinite(given := numbers.pop(self._field, math.nan)):
                self._step = given
            if self._step is not None or not self._required:
                yield from ((name, self._step, value) for name, value in numbers.items() if not name.startswith("_"))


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
