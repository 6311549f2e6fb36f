"""Trains by calling the user's function."""

import contextlib
import copy
import json
import math
import sys
from collections.abc import Callable, Iterable
from itertools import starmap
from pathlib import Path
from typing import Any, SupportsFloat, TextIO

from sweep.analysis.curves import LoggedSteps, Point, latest_phases, points_of, to_curve
from sweep.model import Curve, Failure, Outcome, Provenance, Run
from sweep.trainers import imports, user_code
from sweep.trainers.base import Progress, fingerprint
from sweep.trainers.provenance import loaded_versions, versions
from sweep.trainers.seeding import SeedOnImport, seed_loaded
from sweep.trainers.task import Task

JOURNAL = "reports.jsonl"
NO_SCORE = "The function returned no number and never called run.report(step, value)."


class EarlyLook(BaseException):
    """Unwinds a function that a race stops part way. Not an Exception, so that `except Exception` lets it by."""


class TrainingRun:
    """The argument of your function: what to train, and where to say how it went."""

    def __init__(self, task: Task, dir: Path, journal: TextIO, progress: Progress) -> None:
        self.params: dict[str, Any] = copy.deepcopy(dict(task.run.params))
        self.env: str | None = task.run.env
        self.seed: int = task.run.seed
        self.steps: int | None = task.run.steps
        self.dir: Path = dir
        self.device: str = task.device
        self._journal = journal
        self._progress = progress
        self._stop_at = task.stop_at
        self._metric = task.metric
        self._stopped = False

    def report(self, step: SupportsFloat, value: SupportsFloat | None = None, **others: SupportsFloat) -> None:
        """Record `value` as the metric `return` at `step`, and any others under their own names."""
        at = _number(step, "step")
        if not 0 <= at < math.inf:
            raise ValueError(f"run.report: step is {step}; it must be finite and at least 0.")
        named = others if value is None else {"return": value, **others}
        values = {name: _number(number, name) for name, number in named.items()}
        self._journal.write(json.dumps([int(at) if at.is_integer() else at, values]) + "\n")
        self._progress(at)
        if self._stop_at is not None and self._metric in values and self._stop_at <= at < (self.steps or math.inf):
            self._stopped = True
            raise EarlyLook


def files(run: Run, here: Path) -> list[Path]:
    file = user_code.locate(run.trainer.name, here)
    return [file] if file else []


def prepare(task: Task, notify: Callable[[str], None]) -> Provenance:
    imports.preload(task.imports)
    code = task.shipped.globals if task.shipped else {}
    return Provenance(
        fingerprint(task.run, task.here, task.shipped), {**versions(), **task.imports.versions}, code=code
    )


def logged_steps(task: Task, dir: Path) -> list[LoggedSteps | None]:
    if not (dir / JOURNAL).exists():
        return []
    with (dir / JOURNAL).open(encoding="utf-8", errors="replace") as journal:
        calls = [[step for step, _ in call.get(task.metric, ())] for call in reversed(_calls(journal))]
    return [LoggedSteps(min(steps), max(steps), len(steps)) if steps else None for steps in calls]


def train(task: Task, dir: Path, progress: Progress) -> Outcome:
    sys.meta_path.insert(0, SeedOnImport(task.run.seed))
    seed_loaded(task.run.seed)
    returned = None
    with (dir / JOURNAL).open("a+", encoding="utf-8", errors="replace", buffering=1) as journal:
        journal.write("\n\n")  # ends a line that a kill cut short, and marks a new call
        function = user_code.import_function(task.run.trainer.name, task.here, task.shipped)
        seed_loaded(task.run.seed)
        run = TrainingRun(task, dir, journal, progress)
        try:
            returned = function(run)
        except EarlyLook:
            pass
        except SystemExit as exit:
            if exit.code:
                raise
        journal.seek(0)  # not opened again, since the function may have emptied its folder
        metrics = read_journal(journal)
    provenance = Provenance(versions=loaded_versions(task.imports.versions))
    if run._stopped:
        return Outcome("stopped", metrics, provenance=provenance)
    value = _returned_score(returned)
    if value is None and not metrics:
        return Outcome("failed", failure=Failure("no score", NO_SCORE))
    return Outcome("finished", metrics, value, provenance=provenance)


def read_journal(lines: Iterable[str]) -> dict[str, Curve]:
    """Every call's reports as one curve per metric. A call overwrites earlier ones from its first step on."""
    curves: dict[str, Curve] = {}
    for call in _calls(lines):
        for name, reports in call.items():
            order, kept = latest_phases(reports)
            earlier = [point[:2] for point in points_of(curves.get(name, Curve())) if point.step < reports[0][0]]
            points = sorted(dict([*earlier, *kept]).items())  # a step that is reported again keeps its last value
            curves[name] = to_curve(starmap(Point, points), order if order == "restarted" else "forward")
    return curves


def _calls(lines: Iterable[str]) -> list[dict[str, list[tuple[float, float]]]]:
    """The steps and values that each call of the function reported, by metric. Only the latest call may be empty."""
    calls: list[dict[str, list[tuple[float, float]]]] = [{}]
    for line in lines:
        try:
            step, values = json.loads(line)
        except ValueError:
            calls += [{}] * bool(calls[-1])
            continue
        for name, value in values.items():
            calls[-1].setdefault(name, []).append((step, value))
    return calls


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
