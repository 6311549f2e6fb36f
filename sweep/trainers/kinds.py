"""Finds the module that trains each kind of run."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, cast

from sweep.model import Run
from sweep.trainers import user_code
from sweep.trainers.base import Backend
from sweep.trainers.task import Shipped

if TYPE_CHECKING:
    from sweep.trainers import builtin, function, script

    _CHECKED: tuple[Backend, ...] = (builtin, function, script)

_MODULES = {"agent": "builtin", "function": "function", "command": "script"}


def backend(kind: str) -> Backend:
    """Only that kind's module is imported, which keeps a slot small and its forks fast."""
    return cast(Backend, import_module(f"sweep.trainers.{_MODULES[kind]}"))


def fingerprint(run: Run, here: Path, shipped: Shipped | None) -> str | None:
    """A digest of the user's files that the run names, or None if there are none."""
    if shipped:
        return shipped.fingerprint
    return user_code.fingerprint(backend(run.trainer.kind).files(run, here)) if run.trainer.traits.trainable else None
