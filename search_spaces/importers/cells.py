"""What a table's cell means, with numbers written as any spreadsheet writes them."""

import ast
import json
import math
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sweep.search_spaces.scalars import is_number, resolve

_MARKED = {mark: re.compile(rf"[-+]?\d*\{mark}\d+(?:[eE][-+]?\d+)?") for mark in ".,"}
# By decimal mark: thousands set apart by the other mark, a space or an apostrophe.
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(?P<gap>[{other} \u00a0\u202f'’])\d{{3}}(?:(?P=gap)\d{{3}})*(?:\{mark}\d+)?")
    for mark, other in (".,", ",.")
}
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_SURELY_A_FRACTION = re.compile(r"[-+]?0,\d+|-\d+,\d+|.*\d,\d+[eE][-+]?\d+|\d+,0")
_NOT_FINITE = {"nan": math.nan, "inf": math.inf, "+inf": math.inf, "-inf": -math.inf}
_ABSENT = ("", "na", "n/a", "#n/a", "null", "none", "-", "–", "—")


class Unclear(Exception):
    """A cell can't be read. The text completes a sentence that begins with the cell's column and value."""


def looks_numeric(cell: str) -> bool:
    return re.fullmatch(r"[-+−]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?", cell) is not None


def unmarked(cell: str) -> str:
    """Removes the mark that was put before a cell to keep a spreadsheet from reading it as a formula."""
    return re.sub(r"^'(?=\s*[-+=@])", "", cell)


@dataclass(frozen=True)
class Cells:
    decimal: str | None  # the table's decimal mark, if it shows one

    @classmethod
    def suiting(cls, cells: Collection[str], delimiter: str) -> "Cells":
        telling = [cell for cell in map(_signed, cells) if not _EITHER_WAY.fullmatch(cell)]
        point = any(map(_MARKED["."].fullmatch, telling))
        # Between commas, "64,64" is more likely two layers than a number.
        comma = any(map((_SURELY_A_FRACTION if delimiter == "," or point else _MARKED[","]).fullmatch, telling))
        if point != comma:
            return cls("." if point else ",")
        return cls("." if delimiter != ";" and not comma else None)

    def number(self, cell: str) -> float | None:
        """The cell of a column that must hold numbers; None if it is empty or says so."""
        if cell.lower() in _ABSENT:
            return None
        if cell.lower().removesuffix("inity") in _NOT_FINITE:
            return _NOT_FINITE[cell.lower().removesuffix("inity")]
        number = self._number(_signed(cell))
        if number is None:
            raise Unclear("it must be a number")
        return number

    def whole(self, cell: str) -> int:
        number = self.number(cell)
        if number is None or not math.isfinite(number) or number % 1 or number < 0:
            raise Unclear("it must be a whole number, 0 or more")
        return int(number)

    def value(self, cell: str) -> Any:
        """A hyperparameter's value: null, a boolean, a number, a list, a mapping or text."""
        if cell.startswith(("[", "{", "(")):
            return _collection(cell)
        if unmarked(cell) != cell:
            return unmarked(cell)
        signed = _signed(cell)
        could_be_list = re.fullmatch(r"[1-9]\d{0,4}([, ])[1-9]\d{0,4}(\1[1-9]\d{0,4})*", cell) is not None
        if could_be_list and not ("," in cell and self.decimal == "," and cell.count(",") == 1):
            raise Unclear("that could be one number or several. Write a list in brackets, or a number without gaps")
        number = self._number(signed)
        if number is not None and not math.isfinite(number):
            return cell
        return resolve(cell) if number is None else number

    def exported(self, cell: str) -> Any:
        """Reads a hyperparameter from our own export. There, digits with a leading zero or a gap are always text."""
        return cell if self.decimal == "." and re.fullmatch(r"0\d+|\d+([, ]\d+)+", cell) else self.value(cell)

    def _number(self, cell: str) -> float | None:
        if _EITHER_WAY.fullmatch(cell) and self.decimal is None:
            raise Unclear("that could be thousands or a fraction. Write it without the mark, or with another digit")
        for mark in (self.decimal or ".", "," if self.decimal != "," else "."):
            if found := _GROUPED[mark].fullmatch(cell):
                return _plain(cell.replace(found["gap"], "").replace(mark, "."))
            if _MARKED[mark].fullmatch(cell):
                return _plain(cell.replace(mark, "."))
        return _plain(cell)


def _signed(cell: str) -> str:
    return cell.replace("−", "-")


def _plain(text: str) -> float | None:
    number = resolve(text)
    if not is_number(number):
        return None
    # A spreadsheet shows 100000 as 1.00E+05.
    return int(number) if "E+" in text and isinstance(number, float) and number.is_integer() else number


def _collection(cell: str) -> Any:
    for read in (json.loads, ast.literal_eval):
        try:
            return json.loads(json.dumps(read(cell), allow_nan=False))
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            continue
    return cell
