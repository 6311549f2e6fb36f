"""What the operators and functions of an expression do. Each takes little time and memory, whatever it is given.

A real number is a `Fraction` of the decimal that was typed. So 3 * 0.1 is 0.3, and the same run as a typed 0.3.
"""

import ast
import math
import operator
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from sweep.search_spaces.problems import shown

LARGEST = 10**300
MOST_ITEMS = 100
EXACT_BITS = 256  # a fraction with a longer denominator is rounded to a float
EXACT_EXPONENT = 16

_TOO_LARGE = "reaches a number above 1e300, the limit."
_BY_ZERO = "divides by zero."


class ExpressionError(Exception):
    """An expression can't be read or evaluated. The text continues a sentence about it, as in "divides by zero"."""


def exact(value: Any) -> Any:
    """Converts a value of the sweep file for use in an expression. A float becomes a `Fraction`."""
    if isinstance(value, list):
        return [exact(each) for each in _few(value)]
    if isinstance(value, int | float) and not abs(value) <= LARGEST:
        raise ExpressionError(_TOO_LARGE)
    return Fraction(repr(value)) if isinstance(value, float) else value


def plain(value: Any) -> Any:
    """The inverse of `exact`."""
    if isinstance(value, list):
        return [plain(each) for each in value]
    return float(value) if isinstance(value, Fraction) else value


def short_list(items: list[Any]) -> list[Any]:
    """Refuses lists within lists, which could double in size with each derived name."""
    if any(isinstance(each, list | dict) for each in _few(items)):
        raise ExpressionError("puts a list or mapping inside a list, which an expression can't.")
    return items


def item(items: Any, index: Any) -> Any:
    if not isinstance(items, list) or type(index) is not int or not -len(items) <= index < len(items):
        raise ExpressionError(f"takes item {shown(plain(index))} of {shown(plain(items))}, which has none.")
    return items[index]


def _few(items: list[Any], copies: int = 1) -> list[Any]:
    if len(items) * copies > MOST_ITEMS:
        raise ExpressionError(f"has a list of more than {MOST_ITEMS} items, the limit.")
    return items * copies if items and copies > 0 else []


def _on_numbers(function: Callable[..., Any]) -> Callable[..., Any]:
    def checked(*operands: Any) -> Any:
        for operand in operands:
            if not isinstance(operand, int | Fraction):
                raise ExpressionError(f"uses {shown(plain(operand))} as a number.")
        try:
            result = function(*operands)
        except ZeroDivisionError:
            raise ExpressionError(_BY_ZERO) from None
        if abs(result.numerator) > LARGEST * result.denominator:
            raise ExpressionError(_TOO_LARGE)
        return Fraction(float(result)) if result.denominator.bit_length() > EXACT_BITS else result

    return checked


def _divide(a: int | Fraction, b: int | Fraction) -> int | Fraction:
    return a // b if isinstance(a, int) and isinstance(b, int) and a % b == 0 else Fraction(a) / b


def _power(base: int | Fraction, exponent: int | Fraction) -> Any:
    try:
        rough = math.pow(base, exponent)  # it fails at once where the exact power would take minutes
    except OverflowError:
        raise ExpressionError(_TOO_LARGE) from None
    except ValueError:
        raise ExpressionError("takes a root of a negative number." if base else _BY_ZERO) from None
    if isinstance(base, int) and isinstance(exponent, int) and exponent >= 0:
        return base**exponent
    if isinstance(exponent, int) and abs(exponent) <= EXACT_EXPONENT:
        return Fraction(base) ** exponent
    return exact(float(f"{rough:.14g}"))  # the last digits differ between machines, and they would reach a run's key


def _add(a: Any, b: Any) -> Any:
    return _few(a + b) if isinstance(a, list) and isinstance(b, list) else _sum(a, b)


def _multiply(a: Any, b: Any) -> Any:
    for items, copies in ((a, b), (b, a)):
        if isinstance(items, list) and isinstance(copies, int):
            return short_list(_few(items, copies))
    return _product(a, b)


def _among(value: Any, items: Any) -> bool:
    if not isinstance(items, list):
        raise ExpressionError(f"looks for a value in {shown(plain(items))}, which is not a list.")
    return value in items


def _extreme(choose: Callable[..., Any]) -> Callable[..., Any]:
    among_numbers = _on_numbers(lambda *numbers: choose(numbers))

    def extreme(*operands: Any) -> Any:
        numbers = operands[0] if len(operands) == 1 and isinstance(operands[0], list) else operands
        if not numbers:
            raise ExpressionError(f"takes the {choose.__name__} of nothing.")
        return among_numbers(*numbers)

    return extreme


def _round(*operands: Any) -> Any:
    if len(operands) not in (1, 2) or any(type(digits) is not int or abs(digits) > 300 for digits in operands[1:]):
        raise ExpressionError("must call round as round(x), or as round(x, digits) with up to 300 digits.")
    return round(*operands)


def _abs(*operands: Any) -> Any:
    if len(operands) != 1:
        raise ExpressionError("must give abs one number.")
    return abs(operands[0])


_sum, _product = _on_numbers(operator.add), _on_numbers(operator.mul)

OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: _add,
    ast.Sub: _on_numbers(operator.sub),
    ast.Mult: _multiply,
    ast.Div: _on_numbers(_divide),
    ast.FloorDiv: _on_numbers(operator.floordiv),
    ast.Mod: _on_numbers(operator.mod),
    ast.Pow: _on_numbers(_power),
    ast.USub: _on_numbers(operator.neg),
    ast.UAdd: _on_numbers(operator.pos),
    ast.Lt: _on_numbers(operator.lt),
    ast.LtE: _on_numbers(operator.le),
    ast.Gt: _on_numbers(operator.gt),
    ast.GtE: _on_numbers(operator.ge),
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Not: operator.not_,
    ast.In: _among,
    ast.NotIn: lambda value, items: not _among(value, items),
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "min": _extreme(min),
    "max": _extreme(max),
    "round": _on_numbers(_round),
    "abs": _on_numbers(_abs),
}
