"""What can go wrong with an environment."""

import difflib
from collections.abc import Iterable


class EnvError(ValueError):
    """The environment can't be made or used as asked. The message is a sentence with the cure."""


class NotRestorable(Exception):
    """Replaying its actions did not bring an environment back to where it was."""


def missing_extra(what: str, extra: str) -> EnvError:
    return EnvError(f'{what} needs the extra {extra}: run pip install ".[{extra}]" in the rl-sweep clone.')


def suggestion(word: str, known: Iterable[str], otherwise: str) -> str:
    """Returns "Did you mean ...?" if one of the `known` names is close to `word`, and else the sentence `otherwise`."""
    close = difflib.get_close_matches(word, known, n=1)
    return f"Did you mean {close[0]}?" if close else otherwise
