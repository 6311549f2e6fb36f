"""What a run takes over from the run that it continues: a copy of the folder, and the start of its curves."""

import os
import shutil
from collections.abc import Mapping
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path

from sweep.analysis.curves import LoggedSteps, points_of, start_of, starting_step, to_curve
from sweep.model import Curve, CurveMissing, Run
from sweep.storage.folders import CURVE_FILES, LOG, OUTCOME, SPENT, STOPPED, RunFolder
from sweep.trainers.reports import RELAYED

UNUSED = ".from-start"
LOOKED = ".looked"  # the folder holds what a command left at an early look
# Our own records of a run. They describe that run alone, so they are never copied to another.
RECORDS = (OUTCOME, STOPPED, SPENT, LOG, CURVE_FILES, RELAYED, ".code.jsonl", UNUSED, LOOKED)


def folder_of(run: Run, dir: Path) -> RunFolder | None:
    """The folder of the parent of the run that trains in `dir`."""
    return RunFolder.of(dir.parents[1], run.parent.key) if run.parent else None


def curves_of(run: Run, dir: Path) -> dict[str, Curve]:
    """The curves of the parent of the run that trains in `dir`. There are none if its outcome file is gone."""
    parent = folder_of(run, dir)
    return stored_curves(parent) if parent else {}


def stored_curves(folder: RunFolder) -> dict[str, Curve]:
    """The curves of the outcome that stands in the folder, if there is one and they can be read."""
    try:
        return dict(outcome.metrics) if (outcome := folder.outcome()) else {}
    except CurveMissing:
        return {}


def note_unused(dir: Path) -> None:
    """Marks a run that trained from the start, because its parent left no state to go on from."""
    (dir / UNUSED).touch()


def is_unused(dir: Path) -> bool:
    return (dir / UNUSED).exists()


def copy(parent: RunFolder, dir: Path, *without: str) -> None:
    """Copies all but our records and `without`. A link into the parent's folder then leads into the copy."""
    real = parent.path.resolve()

    def left_out(folder: str, names: list[str]) -> list[str]:
        ours = (*RECORDS, *without) if Path(folder) == parent.path else ()
        return [n for n in names if any(fnmatch(n, record) for record in ours) or _is_special(Path(folder, n))]

    shutil.copytree(parent.path, dir, symlinks=True, ignore=left_out, dirs_exist_ok=True)
    for link in [path for path in dir.rglob("*") if path.is_symlink()]:
        target = Path(os.path.realpath(real / link.relative_to(dir)))
        if target.is_relative_to(real):
            link.unlink()
            link.symlink_to(os.path.relpath(dir / target.relative_to(real), link.parent))


def _is_special(path: Path) -> bool:
    return not (path.is_symlink() or path.is_dir() or path.is_file())  # a socket or a pipe


def span(curve: Curve) -> LoggedSteps:
    return LoggedSteps(curve.steps[0], curve.steps[-1], len(curve.steps))


def goes_on(parent: LoggedSteps, own: LoggedSteps) -> bool:
    """Whether a run's steps go on from its parent's, and did not start again from 0.

    A run that starts again may log its first episode a little later than its parent did, and one that resumes may
    repeat the steps since its parent's last checkpoint.
    """
    return own.first > parent.first and (starting_step(*own) > 0 or own.first >= (parent.first + parent.last) / 2)


def continued(parent: Mapping[str, Curve], own: Mapping[str, Curve]) -> dict[str, Curve]:
    """Each of a run's `own` curves, with its parent's points before it if it goes on from those.

    A metric that only the parent has is left out, or the parent's score would pass for the run's.
    """
    return {name: _joined(parent[name], curve) if name in parent else curve for name, curve in own.items()}


def _joined(parent: Curve, own: Curve) -> Curve:
    if "numbered" in (parent.order, own.order) or not goes_on(span(parent), span(own)):
        return own
    points = [point for point in points_of(parent) if point.step < own.steps[0]] + points_of(own)
    start = parent.start if own.start is None else start_of(parent)
    return replace(to_curve(points, parent.order if own.order == "forward" else own.order, start), summary=own.summary)
