"""Trains by executing the user's command."""

import os
import signal
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

from sweep.analysis.curves import LoggedSteps
from sweep.model import Outcome, Provenance, Run
from sweep.storage.folders import RunFolder
from sweep.trainers import code_journal, command, parents, script_imports, sources, user_code
from sweep.trainers.base import Notify
from sweep.trainers.provenance import script_versions
from sweep.trainers.source_feed import SourceFeed
from sweep.trainers.sources import Source
from sweep.trainers.task import Task

REPORTS_INTERRUPTION = False


def files(run: Run, here: Path) -> list[Path]:
    return command.files(run.trainer, here)


def prepare(task: Task, notify: Notify) -> Provenance:
    trainer, here = task.run.trainer, task.here
    named, folders = files(task.run, here), command.import_folders(trainer, here)
    used, imported = script_imports.follow(trainer.name, named, folders, here)
    libraries = script_versions(command.interpreter(trainer, here), imported, folders[1:])
    return Provenance(user_code.fingerprint(named), libraries, code=user_code.digests(used, here))


def inherit(task: Task, parent: RunFolder, dir: Path) -> bool:
    parents.copy(parent, dir)
    sources.set_parent_aside(_source(task), dir, parent.log)
    return code_journal.has_state(dir)


def begin_attempt(task: Task, dir: Path) -> SourceFeed:
    """Sets an earlier attempt's output aside, so that its scores aren't taken for this one's."""
    sources.clear(_source(task), dir)
    return SourceFeed(_source(task), dir)


def train(task: Task, dir: Path, notify: Notify) -> NoReturn:
    invocation = command.build(task.run, dir, task.here, _source(task))
    os.chdir(invocation.cwd)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and a command would inherit that
        signal.signal(number, signal.SIG_DFL)
    variables = {**os.environ, "PWD": str(invocation.cwd), **invocation.env}
    try:
        os.execvpe(invocation.argv[0], invocation.argv, variables)
    except OSError as error:
        raise type(error)(f"can't start {invocation.argv[0]}: {error.strerror}") from None


def grace(dir: Path) -> float:
    return 3.0


def outcome_of_exit() -> Outcome:
    """Counts the run as finished. Its scores are read later, in `tidy`, so a fault in reading can't lose the run."""
    return Outcome("finished")


def logged_steps(task: Task, dir: Path) -> list[LoggedSteps | None]:
    return sources.logged_steps(_source(task), dir)


def tidy(task: Task, folder: RunFolder, outcome: Outcome) -> Outcome:
    if needs_reading(outcome, _source(task)):
        return folder.write_outcome(read_scores(outcome, _source(task), folder))
    return outcome


def _source(task: Task) -> Source:
    assert task.source is not None  # the sweep file requires one for a command
    return task.source


def needs_reading(outcome: Outcome, source: Source) -> bool:
    read_as = outcome.source, outcome.reader
    return outcome.end in ("finished", "stopped") and read_as != (source.digest, sources.READER)


def read_scores(outcome: Outcome, source: Source, folder: RunFolder) -> Outcome:
    metrics, failure = sources.read(source, folder.path, outcome.stopped_at)
    if failure and outcome.source == source.digest and outcome.failure is None:
        # If the output is gone, the scores that an older reader stored are kept.
        return replace(outcome, reader=sources.READER)
    looks = tuple(look for look in outcome.looks if look.source == source.digest)
    return replace(outcome, metrics=metrics, failure=failure, source=source.digest, reader=sources.READER, looks=looks)
