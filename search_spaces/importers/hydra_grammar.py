"""The values of Hydra's overrides, parsed into plain data and calls."""

import re
from dataclasses import dataclass
from typing import Any

from sweep.search_spaces.nodes import MAX_DEPTH

_DIGITS = r"\d(?:_?\d)*"
_UNSIGNED = rf"(?:0|(?=[1-9]){_DIGITS})"
_INTEGER = re.compile(rf"[-+]?{_UNSIGNED}")
_FLOAT = re.compile(rf"[-+]?(?:(?:{_UNSIGNED}\.?|{_UNSIGNED}?\.{_DIGITS})(?:e[-+]?{_DIGITS})?|inf|nan)", re.IGNORECASE)
_WORDS = {"null": None, "true": True, "false": False}
_QUOTED = re.compile(r"""(['"])((?:\\.|(?!\1)[^\\])*)\1""", re.DOTALL)
_CALL = re.compile(r"([a-z_]+)\s*\(")
_KEYWORD = re.compile(r"(\w+)\s*=")
_UNQUOTED = re.compile(r"""(?:\$\{[^}]+\}|\\[\\()\[\]{}:=, \t]|[^,()\[\]{}='"])+""")
_KEY = re.compile(r"""((?:\\.|[^,()\[\]{}='":\\])+):""")


class NotHydra(Exception):
    """A value can't be read. The text completes a sentence that begins with the parameter's name."""


@dataclass(frozen=True)
class Call:
    name: str
    args: tuple[Any, ...]
    keywords: dict[str, Any]


def parse(text: str) -> Any:
    """A value or a `Call`; a,b is the call choice(a,b)."""
    if not text.strip():
        return ""
    reader = _Reader(text)
    elements = [reader.element(0)]
    while reader.skip(","):
        elements.append(reader.element(0))
    if reader.rest():
        raise reader.stuck()
    return elements[0] if len(elements) == 1 else Call("choice", tuple(elements), {})


class _Reader:
    def __init__(self, text: str) -> None:
        self._text, self._at = text, 0

    def rest(self) -> str:
        while self._text[self._at : self._at + 1].isspace():
            self._at += 1
        return self._text[self._at : self._at + 20]

    def stuck(self) -> NotHydra:
        return NotHydra(f"is not in Hydra's grammar: it goes wrong at {self.rest() or 'its end'}.")

    def skip(self, mark: str) -> bool:
        found = self.rest().startswith(mark)
        self._at += len(mark) * found
        return found

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        self.rest()
        if found := pattern.match(self._text, self._at):
            self._at = found.end()
        return found

    def element(self, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise NotHydra(f"is nested more than {MAX_DEPTH} deep, which is the limit.")
        if self.skip("["):
            return [value for _, value in self._items("]", None, depth)]
        if self.skip("{"):
            pairs = self._items("}", _KEY, depth)
            if not all(key for key, _ in pairs):
                raise NotHydra("has a mapping with a value but no key.")
            return dict(pairs)
        if found := self._take(_CALL):
            items = self._items(")", _KEYWORD, depth)
            return Call(found[1], tuple(v for key, v in items if not key), {key: v for key, v in items if key})
        if found := self._take(_QUOTED):
            # Backslashes are doubled only before a quote, the closing one included.
            return re.sub(rf"(\\+)(?={found[1]}|\Z)", lambda run: run[1][: len(run[1]) // 2], found[2])
        if found := self._take(_UNQUOTED):
            return _primitive(found[0])
        raise self.stuck()

    def _items(self, end: str, key: re.Pattern[str] | None, depth: int) -> list[tuple[str, Any]]:
        items: list[tuple[str, Any]] = []
        while not self.skip(end):
            if items and not self.skip(","):
                raise self.stuck()
            named = self._take(key) if key else None
            items.append((_unescaped(named[1]) if named else "", self.element(depth + 1)))
        return items


def _unescaped(word: str) -> str:
    return re.sub(r"\\([\\()\[\]{}:=, \t])", r"\1", re.sub(r"(?<![\\\s])\s+\Z", "", word))


def _primitive(word: str) -> Any:
    bare = word.strip()
    if bare.lower() in _WORDS:
        return _WORDS[bare.lower()]
    if _INTEGER.fullmatch(bare) and len(bare) < 400:
        return int(bare)
    return float(bare) if _FLOAT.fullmatch(bare) else _unescaped(word)
