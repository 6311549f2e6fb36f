"""Which of the user's code a run used in each attempt, so that a run that mixes two versions can be named."""

import contextlib
import json
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from sweep.analysis.curves import LoggedSteps, starting_step
from sweep.storage.folders import LOG, SPENT, STOPPED
from sweep.trainers.task import Task
from sweep.trainers.user_code import digests, is_users

FILE = ".code.jsonl"
# What an attempt leaves behind that no later attempt can resume from.
_NOT_STATE = {FILE, LOG, SPENT, STOPPED, ".earlier", "reports.jsonl", "args.json", "wandb", "wandb-config.yaml"}


@dataclass
class _Attempt:
    found_state: bool  # earlier attempts had left files in the folder
    code: dict[str, str] = field(default_factory=dict)


class CodeJournal:
    """The journal during one attempt. It stays open, since the user's code may empty the run's folder."""

    def __init__(
        self, task: Task, file: IO[str], dir: Path, logged: Callable[[], Sequence[LoggedSteps | None]]
    ) -> None:
        self._task = task
        self._file = file
        self._dir = dir
        self._logged = logged

    def begin_attempt(self, code: Mapping[str, str]) -> None:
        """`code` is what is known to be used before the attempt starts."""
        self._write(_has_state(self._dir))
        self._write(dict(code))

    def watch_imports(self) -> None:
        """From now on, notes each of the user's modules as this process loads it."""
        task = self._task
        package = (
            task.run.trainer.name.partition(":")[0].partition(".")[0] if task.run.trainer.kind == "function" else ""
        )

        def watch(event: str, args: tuple[Any, ...]) -> None:
            if event == "exec" and is_users(file := getattr(args[0], "co_filename", ""), package):
                path = Path(file).absolute()
                with contextlib.suppress(OSError, ValueError):  # a full disk, or a process that is ending
                    self._write({} if path.is_relative_to(self._dir) else digests([path], task.here))

        if task.run.owner is not None:  # any other run names no code of the user's
            sys.addaudithook(watch)

    def summary(self) -> tuple[dict[str, str], bool]:
        """The digests of the code that made the run's present state, and whether any code had two versions."""
        attempts = self.contributing()
        code = {name: digest for attempt in attempts for name, digest in attempt.code.items()}
        return code, _differ(attempts)

    def contributing(self) -> list[_Attempt]:
        """The attempts so far. If the code changed and the latest started again from nothing, only that one."""
        attempts: list[_Attempt] = []
        self._file.seek(0)
        for line in self._file.readlines():
            with contextlib.suppress(ValueError, IndexError, TypeError):  # a blank line, or one that a kill cut short
                if isinstance(entry := json.loads(line), bool):
                    attempts.append(_Attempt(entry))
                elif entry is None:
                    del attempts[:-1]
                else:
                    attempts[-1].code.update(entry)
        if _differ(attempts) and not (
            (self._dir / FILE).exists() and resumed(self._logged(), attempts[-1].found_state)
        ):
            return attempts[-1:]
        return attempts

    def _write(self, entry: bool | dict[str, str]) -> None:
        """A boolean begins an attempt, and says whether it found state. A mapping gives digests of its code."""
        self._file.write(f"\n{json.dumps(entry)}\n")


@contextlib.contextmanager
def opened(task: Task, dir: Path, logged: Callable[[], Sequence[LoggedSteps | None]]) -> Iterator[CodeJournal]:
    """`logged` gives the steps of each attempt so far, latest first. It is called only where the code has changed."""
    with (dir / FILE).open("a+", encoding="utf-8", errors="replace", buffering=1) as file:
        journal = CodeJournal(task, file, dir, logged)
        if len(journal.contributing()) == 1:
            note_fresh_start(dir)
        yield journal


def note_fresh_start(dir: Path) -> None:
    """Says that the latest attempt used nothing that earlier ones made."""
    if (dir / FILE).exists():
        with (dir / FILE).open("a", encoding="utf-8") as file:
            file.write("\nnull\n")


def _has_state(dir: Path) -> bool:
    """Whether an earlier attempt left a file that the next may resume from."""
    others = (path for path in dir.iterdir() if path.name not in _NOT_STATE)
    return any(path.is_file() or any(inner.is_file() for inner in path.rglob("*")) for path in others)


def resumed(logged: Sequence[LoggedSteps | None], found_state: bool) -> bool:
    """Whether the latest attempt went on from an earlier one. Its steps tell, and failing those, the files it found."""
    latest, earlier = logged[0] if logged else None, [steps.first for steps in logged[1:] if steps]
    if latest is None or (latest.values == 1 and not earlier):
        return found_state
    starts_late = starting_step(*latest) > 0
    if earlier:
        return latest.first > min(earlier) and (found_state or starts_late)
    return found_state and starts_late


def _differ(attempts: Sequence[_Attempt]) -> bool:
    versions = {entry for attempt in attempts for entry in attempt.code.items()}
    return len(versions) > len(dict(versions))
