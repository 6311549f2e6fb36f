"""Which of the user's code a run used in each attempt, so that a run that mixes two versions can be named."""

import contextlib
import json
import os
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sweep.analysis.curves import LoggedSteps, starting_step
from sweep.trainers.parents import RECORDS
from sweep.trainers.reports import JOURNAL
from sweep.trainers.task import Task
from sweep.trainers.user_code import digests, is_precompiled, is_users

FILE = ".code.jsonl"
_READ_STATE = "read"
# What an attempt leaves behind that no later attempt can resume from.
_NOT_STATE = {*RECORDS, JOURNAL, ".earlier", "args.json", "wandb", "wandb-config.yaml"}


@dataclass
class _Attempt:
    found_state: bool  # whether earlier attempts had left files in the folder
    read_state: bool = False  # whether it opened one of those files to read it
    code: dict[str, str] = field(default_factory=dict)


class CodeJournal:
    """The journal during one attempt. It stays open, since the user's code may empty the run's folder."""

    def __init__(self, dir: Path, logged: Callable[[], Sequence[LoggedSteps | None]]) -> None:
        """`logged` gives the steps of each attempt so far, latest first. It is called only if the code has changed."""
        self.dir = dir
        self._logged = logged
        self._began = 0.0
        self._found_state = False
        self._file = (dir / FILE).open("a+b", buffering=0)
        if self._file.tell() and len(self._contributing()) == 1:
            note_fresh_start(dir)

    def close(self) -> None:
        self._file.close()

    def begin_attempt(self, code: Mapping[str, str]) -> None:
        """`code` is what is known to be used before the attempt starts."""
        self._began = time.time()
        self._found_state = has_state(self.dir)
        self._file.write(_entry(self._found_state) + _entry(code))

    def note_opening(self, file: str) -> None:
        """Called before the user's code opens a file to read it, which may be an earlier attempt's checkpoint."""
        if not self._found_state:
            return
        inside = os.path.abspath(file).removeprefix(f"{self.dir}{os.sep}")  # noqa: PTH100 - it is called often
        is_state = not inside.startswith(os.sep) and inside.partition(os.sep)[0] not in _NOT_STATE
        if is_state and (self.dir / inside).stat().st_mtime < self._began - 0.02:  # a file's clock lags a little
            self._file.write(_entry(_READ_STATE))

    def note(self, code: Mapping[str, str]) -> None:
        self._file.write(_entry(code))

    def summary(self) -> tuple[dict[str, str], bool]:
        """The digests of the code that made the run's present state, and whether any code had two versions."""
        attempts = self._contributing()
        code = {name: digest for attempt in attempts for name, digest in attempt.code.items()}
        return code, _differ(attempts)

    def _contributing(self) -> list[_Attempt]:
        """Returns the attempts that shaped the run.

        If the code changed and the run started afresh, that is only the last.
        """
        attempts: list[_Attempt] = []
        self._file.seek(0)
        for line in filter(None, self._file.read().splitlines()):
            with contextlib.suppress(ValueError, IndexError, TypeError):  # a line that a kill cut short
                if isinstance(entry := json.loads(line), bool):
                    attempts.append(_Attempt(entry))
                elif entry == _READ_STATE:
                    attempts[-1].read_state = True
                elif entry is None:
                    del attempts[:-1]
                else:
                    attempts[-1].code.update(entry)
        if not _differ(attempts) or attempts[-1].read_state:
            return attempts
        went_on = (self.dir / FILE).exists() and resumed(self._logged(), attempts[-1].found_state)
        return attempts if went_on else attempts[-1:]


def _entry(entry: bool | str | Mapping[str, str]) -> bytes:
    """A boolean begins an attempt, and says whether it found state. A mapping gives digests of its code."""
    return f"\n{json.dumps(entry, default=dict)}\n".encode()


def watch_imports(task: Task, journals: Sequence[CodeJournal]) -> None:
    """From now on, notes each of the user's modules as this process loads it. A stack has a journal for each run."""
    trainer = task.run.trainer
    package = trainer.name.partition(":")[0].partition(".")[0] if trainer.kind == "function" else ""

    def watch(event: str, args: tuple[Any, ...]) -> None:
        if event == "exec" and is_precompiled(args[0]):  # its slot has noted it
            return
        if event == "exec" and is_users(file := getattr(args[0], "co_filename", ""), package):
            path = Path(file).absolute()
            with contextlib.suppress(OSError, ValueError):  # a full disk, or a process that is ending
                code = digests([path], task.here)
                for journal in journals:
                    journal.note({} if path.is_relative_to(journal.dir) else code)
        elif event == "open" and trainer.kind == "function" and str(args[1]).startswith("r"):
            with contextlib.suppress(OSError, ValueError, TypeError):  # no such file, or a descriptor
                journals[0].note_opening(os.fsdecode(args[0]))

    if task.run.owner is not None:  # any other run names no code of the user's
        sys.addaudithook(watch)


def note_fresh_start(dir: Path) -> None:
    """Says that the latest attempt used nothing that earlier ones made."""
    if (dir / FILE).exists():
        with (dir / FILE).open("a", encoding="utf-8") as file:
            file.write("\nnull\n")


def has_state(dir: Path) -> bool:
    """Whether an earlier attempt left a file that the next may resume from."""
    others = (path for path in dir.iterdir() if path.name not in _NOT_STATE)
    return any(path.is_file() or any(inner.is_file() for inner in path.rglob("*")) for path in others)


def resumed(logged: Sequence[LoggedSteps | None], found_state: bool) -> bool:
    """Whether the latest attempt resumed an earlier one. We judge by its steps, or else by the files that it found."""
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
