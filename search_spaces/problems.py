"""Refusals of a user's input: what is wrong, where, and the cure."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Place:
    """Where something is written."""

    file: str  # as the user would type it; `--set PATH` for a flag; empty for a mapping given in Python
    line: int | None = None
    path: str = ""  # such as grid.batch_size[2]

    def __str__(self) -> str:
        return self.file if self.line is None else f"{self.file}:{self.line}"

    def inside(self, step: str | int) -> "Place":
        """The place of a key or an item of the value that stands here."""
        return Place(self.file, self.line, extend_path(self.path, step))


@dataclass(frozen=True)
class Problem:
    place: Place | None
    message: str

    def __str__(self) -> str:
        return f"{self.place}: {self.message}" if self.place and self.place.file else self.message


class Refused(Exception):
    """Raised for input that can't be used. Its text has a line for each problem. A command then exits with 2."""

    def __init__(self, problems: str | Problem | Iterable[Problem]) -> None:
        if isinstance(problems, str):
            problems = Problem(None, problems)
        self.problems = in_order([problems] if isinstance(problems, Problem) else problems)
        super().__init__(self.problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


def problem_at(place: Place, predicate: str) -> Problem:
    """Returns a problem that reads as the key at `place` followed by `predicate`, as in "grid.tau is empty"."""
    return Problem(place, f"{place.path or 'The sweep'} {predicate}")


def in_order(problems: Iterable[Problem]) -> tuple[Problem, ...]:
    def position(problem: Problem) -> tuple[str, int]:
        return (problem.place.file, problem.place.line or 0) if problem.place else ("", 0)

    return tuple(sorted(dict.fromkeys(problems), key=position))


def extend_path(path: str, step: str | int) -> str:
    if isinstance(step, int):
        return f"{path}[{step}]"
    return f"{path}.{step}" if path else step


def closest(word: str, known: Iterable[str]) -> str | None:
    import difflib

    folded = {name.casefold(): name for name in known}
    matches = difflib.get_close_matches(word.casefold(), folded, n=1, cutoff=0.7)
    return folded[matches[0]] if matches else None


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence to append to a message, with its leading space; empty if nothing is close."""
    match = closest(word, known)
    return f" Did you mean {match}?" if match else ""


def listed(words: Iterable[str], conjunction: str = "or") -> str:
    """Returns "a, b or c"."""
    *rest, last = words
    return f"{', '.join(rest)} {conjunction} {last}" if rest else last


def shown(value: object) -> str:
    """A value as a message quotes it: on one line, short, and with text in quotes."""
    text = json.dumps(value, ensure_ascii=False, default=repr)
    return text if len(text) <= 60 else text[:59] + "…"


def count(number: int, noun: str) -> str:
    """Returns "1 run" or "1,200 runs"."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def first_few(names: Sequence[str], most: int = 2) -> str:
    """Returns "a and b", or "a, b and 3 others" if there are more than `most` names."""
    others = [count(len(names) - most, "other")] if len(names) > most else []
    return listed([*names[:most], *others], "and")


def pip_install(extra: str) -> str:
    """The words that tell the user how to install one of our extras."""
    return f'pip install ".[{extra}]" in the rl-sweep clone'
