"""Trains by calling the user's function."""

import contextlib
import copy
import math
import sys
from pathlib import Path
from typing import Any, SupportsFloat, TextIO

from sweep.analysis.curves import LoggedSteps
from sweep.model import Curve, Failure, Outcome, Provenance, Run
from sweep.storage.folders import RunFolder
from sweep.trainers import code_journal, imports, parents, reports, user_code
from sweep.trainers.base import Notify
from sweep.trainers.provenance import loaded_versions, versions
from sweep.trainers.seeding import SeedOnImport, seed_loaded
from sweep.trainers.task import Task

REPORTS_INTERRUPTION = False
NO_SCORE = "The function returned no number and never called run.report(step, value)."


class EarlyLook(BaseException):
    """Ends a function that a race stops early. It is no Exception, so that `except Exception` doesn't catch it."""


class TrainingRun:
    """The argument of your training function. It says what to train, and takes the scores.

    Attributes:
        params: The hyperparameters. `4`, `4.0`, `"4"` and `true` stay four values, and a dotted name is nested.
        env: The environment's name, or None if the sweep file has no `env`.
        seed: The run's seed.
        steps: How many steps to train for, or None if the sweep file has no `steps`.
        dir: The run's own folder, as a `Path`. It survives an interruption.
        device: "cpu", or "cuda" for the one card that the run sees.
    """

    def __init__(self, task: Task, dir: Path, journal: "_Journal") -> None:
        self.params: dict[str, Any] = copy.deepcopy(dict(task.run.params))
        self.env: str | None = task.run.env
        self.seed: int = task.run.seed
        self.steps: int | None = task.run.steps
        self.dir: Path = dir
        self.device: str = task.own_device
        self._journal = journal
        self._stop_at = task.stop_at
        self._metric = task.metric
        self._stopped = False

    def report(self, step: SupportsFloat, value: SupportsFloat | None = None, **others: SupportsFloat) -> None:
        """Records `value` as the metric `return` at `step`, and any `others` under their own names.

        Raises:
            ValueError: `step` is negative or not finite.
        """
        at = _number(step, "step")
        if not 0 <= at < math.inf:
            raise ValueError(f"run.report: step is {step}; it must be finite and at least 0.")
        named = others if value is None else {"return": value, **others}
        values = {name: _number(number, name) for name, number in named.items()}
        self._journal.write(reports.line(at, values))
        if self._stop_at is not None and self._metric in values and self._stop_at <= at < (self.steps or math.inf):
            self._stopped = True
            raise EarlyLook


class _Journal:
    """The journal during one call. Once opened it stays open, since the function may empty its folder."""

    def __init__(self, dir: Path) -> None:
        self._path = dir / reports.JOURNAL
        self._file: TextIO | None = None
        if self._path.exists():
            self.write(reports.NEW_ATTEMPT)

    def write(self, text: str) -> None:
        if self._file is None:  # a function that only returns a number needs no file
            self._path.parent.mkdir(exist_ok=True)
            self._file = self._path.open("a+", encoding="utf-8", errors="replace", buffering=1)
        self._file.write(text)

    def curves(self) -> dict[str, Curve]:
        """It also finds what a process that the function forked has reported."""
        if self._file is None:
            return reports.read(self._path)
        self._file.seek(0)
        return reports.read_journal(self._file)


def files(run: Run, here: Path) -> list[Path]:
    file = user_code.locate(run.trainer.name, here)
    return [file] if file else []


def prepare(task: Task, notify: Notify) -> Provenance:
    imports.preload(task.imports)
    code, shipped = user_code.precompile(task.run.trainer.name, task.here), task.shipped
    fingerprint = shipped.fingerprint if shipped else user_code.fingerprint(files(task.run, task.here))
    return Provenance(fingerprint, {**versions(), **task.imports.versions}, code=shipped.globals if shipped else code)


def inherit(task: Task, parent: RunFolder, dir: Path) -> bool:
    parents.copy(parent, dir, reports.JOURNAL)
    return code_journal.has_state(dir)


def begin_attempt(task: Task, dir: Path) -> reports.JournalFeed:
    return reports.JournalFeed(dir)


def train(task: Task, dir: Path, notify: Notify) -> Outcome:
    sys.meta_path.insert(0, SeedOnImport(task.run.seed))
    seed_loaded(task.run.seed)
    journal, returned = _Journal(dir), None
    function = user_code.import_function(task.run.trainer.name, task.here, task.shipped)
    seed_loaded(task.run.seed)
    run = TrainingRun(task, dir, journal)
    try:
        returned = function(run)
    except EarlyLook:
        pass
    except SystemExit as exit:
        if exit.code:
            raise
    metrics = parents.continued(parents.curves_of(task.run, dir), journal.curves())
    provenance = Provenance(versions=loaded_versions(task.imports.versions))
    if run._stopped:
        return Outcome("stopped", metrics, provenance=provenance)
    value = _returned_score(returned)
    if value is None and not metrics:
        return Outcome("failed", failure=Failure("no score", NO_SCORE))
    return Outcome("finished", metrics, value, provenance=provenance)


def grace(dir: Path) -> float:
    return 3.0


def outcome_of_exit() -> None:
    return None


def logged_steps(task: Task, dir: Path) -> list[LoggedSteps | None]:
    return reports.logged_steps(dir, task.metric)


def tidy(task: Task, folder: RunFolder, outcome: Outcome) -> Outcome:
    if outcome.end != "stopped":
        (folder.path / reports.JOURNAL).unlink(missing_ok=True)
    return outcome


def _number(value: Any, name: str) -> float:
    if not isinstance(value, str | bytes):
        with contextlib.suppress(TypeError, ValueError, RuntimeError):
            return float(value.item() if hasattr(value, "item") else value)
    raise TypeError(f"run.report: {name} must be one number, not {value!r:.60}.")


def _returned_score(returned: Any) -> float | None:
    if returned is None:
        return None
    try:
        return _number(returned, "score")
    except TypeError:
        print(f"The function returned a {type(returned).__name__}, not a number, so its reports give the score.")
        return None
