"""What a word without quotes means: YAML 1.2's core schema, with 1_000 and with 1e5 as an integer."""

import math
import re
from typing import TypeGuard

Scalar = bool | int | float | str | None

BOOLEAN_WORDS = {"true": True, "false": False, "yes": True, "no": False, "on": True, "off": False}
# We read these as text, though YAML 1.1 or Python would read them as booleans or null.
DOUBTFUL_WORDS = {
    form(word): meant
    for word, meant in {"yes": "true", "on": "true", "no": "false", "off": "false"}.items()
    for form in (str.lower, str.title, str.upper)
} | {"None": "null"}
# Spaces, quotes and minus signs from a web page or a word processor, where they would change what a word means.
TYPOGRAPHIC = re.compile(r"^[\s\u200b\ufeff“”„‘’]|[\s\u200b\ufeff]$|:\xa0|^[−–]\.?\d|\d[eE][−–]\d")

_WORDS: dict[str, Scalar] = {
    **dict.fromkeys(["", "~", "null", "Null", "NULL"]),
    **dict.fromkeys(["true", "True", "TRUE"], True),
    **dict.fromkeys(["false", "False", "FALSE"], False),
    **dict.fromkeys([".nan", ".NaN", ".NAN"], math.nan),
    **{sign + word: float(sign + "inf") for sign in ("", "+", "-") for word in (".inf", ".Inf", ".INF")},
}
# Underscores group thousands only, so that a name such as 2024_01 or 64_64 stays text.
_DIGITS = r"(?:[0-9]{1,3}(?:_[0-9]{3})+|[0-9]+)"
_FRACTION = r"(?:(?:[0-9]{3}_)*[0-9]+)"
_INTEGER = re.compile(rf"([-+]?{_DIGITS})(?:[eE]\+?([0-9]{{1,3}}))?")
_OTHER_BASE = re.compile(r"0x[0-9a-fA-F]{1,200}|0o[0-7]{1,200}")
_REAL = re.compile(rf"[-+]?(?:{_DIGITS}(?:\.{_FRACTION}?)?|\.{_FRACTION})(?:[eE][-+]?[0-9]+)?")


def is_number(value: object) -> TypeGuard[float]:
    return isinstance(value, int | float) and not isinstance(value, bool)


def resolve(word: str) -> Scalar:
    if word in _WORDS:
        return _WORDS[word]
    if _OTHER_BASE.fullmatch(word):
        return int(word, 0)
    if not _REAL.fullmatch(word):
        return word
    real = float(word)
    integer = _INTEGER.fullmatch(word)
    if integer and math.isfinite(real) and len(word) < 400:
        return int(int(integer[1]) * 10 ** int(integer[2] or 0))
    return real


def spell(value: bool | int | float | None) -> str:
    """The word that `resolve` reads as this value and type."""
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    if isinstance(value, int):
        return str(int(value))
    if not math.isfinite(value):
        return str(value).replace("inf", ".inf").replace("nan", ".nan")
    mantissa, _, exponent = repr(float(value)).partition("e")
    if not exponent:
        return mantissa
    # With a positive exponent and no point it would be read as an integer.
    return f"{mantissa}{'.0' if '.' not in mantissa and int(exponent) >= 0 else ''}e{int(exponent)}"
