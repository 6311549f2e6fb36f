"""Trains a built-in agent or the user's own, alone or in a stack."""

import contextlib
import os
import signal
import traceback
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, cast

from sweep.agents import checkpoint
from sweep.agents.catalog import AgentError, find_agent
from sweep.agents.findings import Probe
from sweep.agents.stacks import sharing
from sweep.analysis.curves import LoggedSteps, Point
from sweep.files import DRAFT_SUFFIX
from sweep.model import Curve, Outcome, Provenance, Run
from sweep.storage.folders import LOG, RunFolder
from sweep.trainers import parents, reports, user_code
from sweep.trainers.base import Notify
from sweep.trainers.code_journal import note_fresh_start
from sweep.trainers.provenance import loaded_versions, versions
from sweep.trainers.task import Task

if TYPE_CHECKING:
    from sweep.agents.curves import Points
    from sweep.agents.jobs import Job
    from sweep.agents.runs import Trained

REPORTS_INTERRUPTION = True
LIBRARIES = ("gymnasium", "numba", "numpy", "torch")


def files(run: Run, here: Path) -> list[Path]:
    teacher = [here / run.params["teacher"]] if "teacher" in run.params else []
    if run.owner is None:
        return teacher
    try:
        spec = find_agent(run.trainer.name, here)
        references = spec.config.model_validate(run.params).user_files(str(run.env))
    except AgentError:  # results are often read where the code is not
        return []
    return [*spec.files, *filter(None, (user_code.locate(reference, here) for reference in references)), *teacher]


def prepare(task: Task, notify: Notify) -> Provenance:
    from sweep.agents import training

    job = _job(task, RunFolder.of(task.results, task.run.key).path)
    training.preload(job, notify, task.likely_engine)
    fingerprint, code = user_code.fingerprint(files(task.run, task.here)), user_code.digests(job.spec.files, task.here)
    return Provenance(fingerprint, versions(*LIBRARIES), revision=job.spec.revision, code=code)


def inherit(task: Task, parent: RunFolder, dir: Path) -> bool:
    """Copies nothing, since an agent reads the end state straight from its parent's folder."""
    from sweep.agents import end_states

    return (parent.path / end_states.NAME).exists()


def begin_attempt(task: Task, dir: Path) -> reports.JournalFeed:
    return reports.JournalFeed(dir)


def train(task: Task, dir: Path, notify: Notify) -> Outcome | None:
    from sweep.agents import training

    asked, recorder = _enter(task), _AgentRecorder(task, dir, notify)
    print(recorder.heading())
    trained = training.train(_job(task, dir), lambda: bool(asked), recorder.reached, recorder.measured)
    return recorder.outcome(trained, print)


def train_stack(
    runs: Sequence[tuple[Task, Path]],
    interrupted: Callable[[int], bool],
    ended: Callable[[int, Outcome | Exception | None], None],
    notify: Notify,
) -> None:
    """Trains each task in its folder, all in one computation. SIGTERM interrupts them all.

    Both callbacks get a run's index. `ended` is called as soon as a run ends, with what `train` would have returned
    or raised. If the shared computation fails, this raises.
    """
    from sweep.agents import training

    asked, recorders = _enter(runs[0][0]), [_AgentRecorder(task, dir, notify) for task, dir in runs]

    def end(index: int, result: "Trained | Exception") -> None:
        recorder = recorders[index]
        if isinstance(result, Exception):
            recorder.log("".join(traceback.format_exception(result)).rstrip())
        ended(index, result if isinstance(result, Exception) else recorder.outcome(result, recorder.log))

    for recorder in recorders:
        recorder.log(f"{recorder.heading()}\nIt trains in a stack of {len(runs)} runs.")
    training.train_stack(
        [_job(task, dir) for task, dir in runs],
        lambda index: bool(asked) or interrupted(index),
        lambda index, step: recorders[index].reached(step),
        end,
        lambda index, line: recorders[index].log(line),
        lambda index, points: recorders[index].measured(points),
    )


def grace(dir: Path) -> float:
    """Allows time to save a large replay, but only to an agent that has begun to save. A stuck one never does."""
    return 30.0 if any(dir.glob(f"*{DRAFT_SUFFIX}")) else 5.0


def outcome_of_exit() -> None:
    return None


def logged_steps(task: Task, dir: Path) -> list[LoggedSteps | None]:
    """Returns nothing, since an agent reports by itself when it has started again."""
    return []


def tidy(task: Task, folder: RunFolder, outcome: Outcome) -> Outcome:
    if outcome.end != "stopped":
        checkpoint.discard(folder.path)
        (folder.path / reports.JOURNAL).unlink(missing_ok=True)
    return outcome


def probe(tasks: Mapping[str, Task]) -> dict[str, Probe]:
    """Whether each task's agent can train on its environment. It runs the user's code, so use a throwaway process."""
    from sweep.agents import jobs

    answers = {}
    for name, task in tasks.items():
        os.chdir(task.here)
        answers[name] = jobs.probe(_job(task, RunFolder.of(task.results, task.run.key).path))
    return answers


def stack_key(task: Task) -> str | sharing.Alone:
    """A text that is equal for tasks that can share a stack, or why this one can't. It runs none of the user's code."""
    run = task.run
    config = find_agent(run.trainer.name, task.here).config.model_validate(run.params)
    fields = {"agent": run.trainer.name, "env": run.env, "here": task.here, "config": config}
    # It stands in for a Job, whose module imports Gymnasium.
    return sharing.stack_key(cast("Job", SimpleNamespace(**fields, engine=task.engine, device=task.device)))


class _AgentRecorder:
    """Writes one agent's reports into its folder. It keeps no file open, since a stack has too many runs for that."""

    def __init__(self, task: Task, dir: Path, notify: Notify) -> None:
        self._task = task
        self._dir = dir
        self._notify = notify
        self._unwritten = reports.NEW_ATTEMPT

    def heading(self) -> str:
        run = self._task.run
        return f"{run.trainer.name} on {run.env}, seed {run.seed}, {run.steps} steps: {dict(run.identity)}"

    def log(self, line: str) -> None:
        self._append(LOG, f"{line}\n")

    def reached(self, step: int) -> None:
        self._report(reports.line(step, {}))

    def measured(self, curves: Mapping[str, "Points"]) -> None:
        self._report(reports.lines_of({name: _points(points) for name, points in curves.items()}))

    def outcome(self, trained: "Trained", log: Callable[[str], None]) -> Outcome | None:
        if not trained.resumed:
            note_fresh_start(self._dir)
        if self._task.run.parent and not trained.from_parent and not parents.is_unused(self._dir):
            parents.note_unused(self._dir)
            key = self._task.run.key[:8]
            self._notify(f"Run {key} trained from the start, because its parent's end state did not fit. See its log.")
        if trained.end == "interrupted":
            return None
        log(f"Trained on the {trained.engine} engine.")
        metrics = {name: _curve(points) for name, points in trained.metrics.items()}
        provenance = Provenance(versions=loaded_versions(LIBRARIES), engine=trained.engine)
        return Outcome(trained.end, metrics, provenance=provenance)

    def _report(self, text: str) -> None:
        self._append(reports.JOURNAL, self._unwritten + text)
        self._unwritten = ""

    def _append(self, name: str, text: str) -> None:
        with contextlib.suppress(OSError):  # one run's folder must not end a stack, and its outcome shows the fault
            reports.append(self._dir / name, text)


def _enter(task: Task) -> list[int]:
    """Readies this process for training. The list that it returns stays empty until SIGTERM comes."""
    asked: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, _: asked.append(number))
    os.chdir(task.here)
    return asked


def _curve(points: "Points") -> Curve:
    """Keeps the counts even if all are 1, since a curve without counts is taken for an older release's."""
    steps, values, *counts = zip(*points, strict=True)
    return Curve(steps, values, counts[0] if counts else ())


def _points(points: "Points") -> list[Point]:
    return [Point(*point) for point in points]


def _job(task: Task, dir: Path) -> "Job":
    from sweep.agents.jobs import Job

    run, parent = task.run, parents.folder_of(task.run, dir)
    assert run.env is not None and run.steps is not None  # the sweep file requires both for an agent
    return Job(
        agent=run.trainer.name,
        params=run.params,
        env=run.env,
        seed=run.seed,
        steps=run.steps,
        evaluation=run.evaluation,
        dir=dir,
        here=task.here,
        engine=task.engine,
        device=task.own_device,
        stop_at=task.stop_at,
        stack=task.stack_size,
        parent=parent.path if parent else None,
        end_state_bytes=task.end_state_bytes,
    )
