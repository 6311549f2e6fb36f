"""An early look at a command, which can't be paused. It is ended, and starts again if the run is wanted further."""

import contextlib
import math
import shutil
from dataclasses import replace

from sweep.execution.lengthening import Lineage
from sweep.files import replacing
from sweep.model import Outcome
from sweep.storage.folders import CURVE_FILES, SPENT, STOPPED, RunFolder
from sweep.trainers.base import Notify
from sweep.trainers.following import first_step_from
from sweep.trainers.parents import LOOKED
from sweep.trainers.task import Task

WHOLE = "whole"  # in the file LOOKED: the command had finished before it could be ended


class Lookout:
    """Stops a command at its early look. Other trainers stop by themselves, and for them every method does nothing."""

    def __init__(self, task: Task, folder: RunFolder, notify: Notify) -> None:
        self.step = None if task.run.trainer.traits.resumes else task.stop_at  # at which the slot must end the run
        self._task = task
        self._folder = folder
        self._notify = notify

    def ends_at(self, looked_at: float | None) -> bool:
        """Takes the step of the first score at or after the look. A run that is at its last step is left to finish."""
        return looked_at is not None and looked_at < (self._task.run.steps or math.inf)

    def conclude(self, asked: bool, exited_well: bool) -> bool:
        """Whether the attempt counts as stopped. It does if it passed the look, however it ended afterwards.

        `asked` says that the slot saw it pass the look, and ended it.
        """
        if not asked and not self._has_passed(exited_well):
            return False
        (self._folder.path / LOOKED).write_text(WHOLE * (exited_well and not asked), encoding="utf-8")
        return True

    def without_training(self, earlier: Outcome | None) -> Outcome | None:
        """The task's outcome, with its scores still to be read, if the command finished when it was last trained."""
        with contextlib.suppress(FileNotFoundError):
            if earlier is not None and (self._folder.path / LOOKED).read_bytes() == WHOLE.encode():
                step = self.step if self._has_passed(exited_well=True) else None
                unread = replace(earlier, metrics={}, failure=None, source=None)
                return replace(unread, end="stopped" if step else "finished", stopped_at=step)
        return None

    def clear(self) -> None:
        """Replaces the folder of a run that was stopped at a look by a clean one.

        Raises `NotCopied`, as `Lineage` does.
        """
        if not (self._folder.path / LOOKED).exists():
            return
        clean = RunFolder.of(self._task.results, self._task.run.key).replacement("clean")
        shutil.rmtree(clean.path, ignore_errors=True)  # a kill left it
        clean.create()
        Lineage(self._task, clean, self._notify).inherit()
        for record in (path for name in (STOPPED, SPENT, CURVE_FILES) for path in self._folder.path.glob(name)):
            with replacing(clean.path / record.name) as copy:
                shutil.copyfile(record, copy)
        self._folder.replace_with(clean)

    def _has_passed(self, exited_well: bool) -> bool:
        source = self._task.source
        if self.step is None or source is None:
            return False
        from sweep.trainers.sources import whole_readings

        with contextlib.closing(whole_readings(source, self._folder.path)) as readings:
            looked_at = first_step_from(readings, source.metric, self.step)
        if looked_at is None and exited_well:
            self._notify(
                f"A command finished without logging {source.metric} at step {self.step} or later, so it could not be "
                "stopped at its early look. Have it log the training step with each score, or remove first_look."
            )
        return self.ends_at(looked_at)
