"""Trains a built-in agent."""

import os
import signal
from collections.abc import Callable, Mapping
from dataclasses import astuple
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from sweep.agents.catalog import AGENTS
from sweep.analysis.curves import LoggedSteps
from sweep.model import Curve, Outcome, Provenance, Run
from sweep.trainers import user_code
from sweep.trainers.base import Progress, fingerprint
from sweep.trainers.code_journal import note_fresh_start
from sweep.trainers.provenance import loaded_versions, versions
from sweep.trainers.task import Task

if TYPE_CHECKING:
    from sweep.agents.curves import Points
    from sweep.agents.jobs import Job

LIBRARIES = ("gymnasium", "numba", "numpy", "torch")


class Probe(NamedTuple):
    problem: str | None
    memory_bytes: int = 0
    engine: str | None = None


def files(run: Run, here: Path) -> list[Path]:
    teacher = [here / run.params["teacher"]] if "teacher" in run.params else []
    if run.owner is None:
        return teacher
    references = AGENTS[run.trainer.name].config.model_validate(run.params).user_files(str(run.env))
    return [*filter(None, (user_code.locate(reference, here) for reference in references)), *teacher]


def prepare(task: Task, notify: Callable[[str], None]) -> Provenance:
    from sweep.agents import training

    training.preload(_job(task, task.results), notify, task.likely_engine)
    return Provenance(
        fingerprint(task.run, task.here, None), versions(*LIBRARIES), revision=AGENTS[task.run.trainer.name].revision
    )


def logged_steps(task: Task, dir: Path) -> list[LoggedSteps | None]:
    """An agent says by itself when it has started again."""
    return []


def train(task: Task, dir: Path, progress: Progress) -> Outcome | None:
    from sweep.agents import training

    asked: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, _: asked.append(number))
    os.chdir(task.here)
    run = task.run
    print(f"{run.trainer.name} on {run.env}, seed {run.seed}, {run.steps} steps: {dict(run.identity)}")
    trained = training.train(_job(task, dir), lambda: bool(asked), progress)
    if not getattr(trained, "resumed", True):
        note_fresh_start(dir)
    if trained.end == "interrupted":
        return None
    print(f"Trained on the {trained.engine} engine.")
    metrics = {name: _curve(points) for name, points in trained.metrics.items()}
    return Outcome(
        trained.end, metrics, provenance=Provenance(versions=loaded_versions(LIBRARIES), engine=trained.engine)
    )


def _curve(points: "Points") -> Curve:
    steps, values, *counts = zip(*points, strict=True)
    return Curve(steps, values, counts[0] if counts else ())


def probe(tasks: Mapping[str, Task]) -> dict[str, Probe]:
    """Whether each task's agent can train on its environment. The answers are plain, so that reading them is light."""
    from sweep.agents import jobs

    answers = {}
    for name, task in tasks.items():
        os.chdir(task.here)
        answers[name] = Probe(*astuple(jobs.probe(_job(task, task.results)))[:3])
    return answers


def _job(task: Task, dir: Path) -> "Job":
    from sweep.agents.jobs import Job

    run = task.run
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
        device=task.device,
        stop_at=task.stop_at,
    )
