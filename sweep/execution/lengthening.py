"""Starts a run from its parent's end state, and checks afterwards whether it really resumed from there."""

import contextlib
import shutil
from dataclasses import replace

from sweep.analysis.curves import LoggedSteps
from sweep.model import Provenance
from sweep.storage.folders import RunFolder
from sweep.trainers import parents, reports
from sweep.trainers.base import Notify
from sweep.trainers.kinds import backend
from sweep.trainers.task import Task

# These go into a log in which score.pattern looks for numbers, so they must hold none.
NO_FOLDER = "trains from the start, because its parent's folder is gone."
NO_STATE = "trains from the start, because its parent kept no end state."
STARTED_AGAIN = (
    "did not resume: its steps began again, so its curves replace its parent's. To go on from the parent, load the "
    "checkpoint in the run's folder, and count steps on from there."
)
NO_STEPS = "logs no steps, so we can't tell whether it resumed. Its curves hold only its own values."


class NotCopied(Exception):
    """The parent's folder can't be copied. The message is for the user."""


class Lineage:
    """Handles a run's parent. For a run without a parent, every method does nothing."""

    def __init__(self, task: Task, folder: RunFolder, notify: Notify) -> None:
        self._task = task
        self._folder = folder
        self._notify = notify
        self._backend = backend(task.run.trainer.kind)
        self._parent = parents.folder_of(task.run, folder.path)
        self._unsaid: str | None = None

    def inherit(self) -> None:
        """Fills the run's folder from the parent's if it is still empty: whole, or not at all. Raises `NotCopied`."""
        if self._parent is None or any(self._folder.path.iterdir()):
            return
        draft = RunFolder.of(self._task.results, self._task.run.key).replacement("copy").path
        shutil.rmtree(draft, ignore_errors=True)  # a kill left it
        draft.mkdir()
        try:
            if self._parent.outcome() is None:
                self._unsaid = NO_FOLDER
            elif not self._backend.inherit(self._task, self._parent, draft):
                self._unsaid = NO_STATE
        except OSError as error:
            shutil.rmtree(draft, ignore_errors=True)
            reason = error.args[0][0][2] if isinstance(error, shutil.Error) else error
            raise NotCopied(f"Can't copy the parent's folder {self._parent.path}: {reason}") from None
        if self._unsaid:
            parents.note_unused(draft)
        draft.rename(self._folder.path)

    def begin_attempt(self) -> None:
        if self._unsaid:
            self._say(self._unsaid)
            self._unsaid = None

    def conclude(self, provenance: Provenance) -> Provenance:
        """The run's provenance, which is `mixed` if it went on from what other code had made."""
        parent = self._parent.outcome() if self._parent else None
        if parent is None or not self._went_on():
            return provenance
        return replace(provenance, mixed=provenance.mixed or _differ(parent.provenance, provenance))

    def _went_on(self) -> bool:
        """Whether the run resumed from its parent.

        We judge by its logged steps, or else by whether it got any state.
        """
        task, had_state = self._task, not parents.is_unused(self._folder.path)
        curve = parents.curves_of(task.run, self._folder.path).get(task.metric)
        if curve is None:
            return had_state
        if curve.order == "numbered":
            if had_state:
                self._say(NO_STEPS)
            return had_state
        if not (logged := list(filter(None, self._backend.logged_steps(task, self._folder.path)))):
            return had_state
        firsts, lasts, values = zip(*logged, strict=True)
        went_on = parents.goes_on(parents.span(curve), LoggedSteps(min(firsts), max(lasts), sum(values)))
        if had_state and not went_on:
            self._say(STARTED_AGAIN)
        return went_on

    def _say(self, text: str) -> None:
        self._notify(f"Run {self._task.run.key[:8]} {text}")
        with contextlib.suppress(OSError):
            reports.append(self._folder.log, f"This run {text}\n")


def _differ(parent: Provenance, own: Provenance) -> bool:
    """Results of the first release have only a fingerprint, and no digest of each file."""
    changed = any(own.code.get(name, digest) != digest for name, digest in parent.code.items())
    named = None not in (parent.fingerprint, own.fingerprint) and parent.fingerprint != own.fingerprint
    return parent.mixed or changed or named
