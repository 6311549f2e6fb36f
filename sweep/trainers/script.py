"""Trains by executing the user's command."""

import os
import signal
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

from sweep.analysis.curves import LoggedSteps
from sweep.model import Outcome, Provenance, Run
from sweep.storage.folders import RunFolder
from sweep.trainers import command, script_imports, sources, user_code
from sweep.trainers.base import Progress, fingerprint
from sweep.trainers.provenance import script_versions
from sweep.trainers.sources import Source
from sweep.trainers.task import Task


def files(run: Run, here: Path) -> list[Path]:
    return command.files(run.trainer, here)


def prepare(task: Task, notify: Callable[[str], None]) -> Provenance:
    trainer, here = task.run.trainer, task.here
    folders = command.import_folders(trainer, here)
    used, imported = script_imports.follow(files(task.run, here), command.modules(trainer, here), folders)
    libraries = script_versions(command.interpreter(trainer, here), imported)
    return Provenance(fingerprint(task.run, here, None), libraries, code=user_code.digests(used, here))


def logged_steps(task: Task, dir: Path) -> list[LoggedSteps | None]:
    assert task.source is not None
    return sources.logged_steps(task.source, dir)


def train(task: Task, dir: Path, progress: Progress) -> NoReturn:
    assert task.source is not None
    invocation = command.build(task.run, dir, task.here, task.source)
    os.chdir(invocation.cwd)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and a command would inherit that
        signal.signal(number, signal.SIG_DFL)
    variables = {"PYTHONUNBUFFERED": "1", **os.environ, "PWD": str(invocation.cwd), **invocation.env}
    try:
        os.execvpe(invocation.argv[0], invocation.argv, variables)
    except OSError as error:
        raise type(error)(f"can't start {invocation.argv[0]}: {error.strerror}") from None


def start_afresh(task: Task, folder: RunFolder) -> None:
    """Set an earlier attempt's output aside, so that its scores aren't taken for this one's."""
    assert task.source is not None
    sources.clear(task.source, folder.path)


def needs_reading(outcome: Outcome, source: Source) -> bool:
    return outcome.end == "finished" and (outcome.source, outcome.reader) != (source.digest, sources.READER)


def read_scores(outcome: Outcome, source: Source, folder: RunFolder) -> Outcome:
    metrics, failure = sources.read(source, folder.path)
    if failure and outcome.source == source.digest and outcome.failure is None:
        return replace(outcome, reader=sources.READER)  # an older reader's scores stand where the output is gone
    return replace(outcome, metrics=metrics, failure=failure, source=source.digest, reader=sources.READER)
