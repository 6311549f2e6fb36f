"""A run's folder. The run is finished once its outcome file stands there."""

import contextlib
import json
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from sweep.files import write_whole
from sweep.model import Outcome
from sweep.storage.records import decode_outcome, encode

LOG = "output.log"
OUTCOME = "outcome.json"
STOPPED = "stopped.json"
SPENT = "spent.json"
UNREADABLE = (ValueError, KeyError, TypeError, AttributeError)  # what decoding a damaged record raises

Record = TypeVar("Record")


@dataclass(frozen=True)
class Spent:
    """What an unfinished run has cost so far."""

    failures: int = 0
    seconds: float = 0.0
    cpu_seconds: float = 0.0


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def of(cls, results: Path, key: str) -> "RunFolder":
        return cls(results / "runs" / key)

    @property
    def log(self) -> Path:
        return self.path / LOG

    def create(self) -> None:
        """Raises `FileNotFoundError` if the results folder is gone, and never makes that again."""
        self.path.parent.mkdir(exist_ok=True)
        self.path.mkdir(exist_ok=True)

    def outcome(self) -> Outcome | None:
        """How the run finished or, failing that, where a race stopped it."""
        return self._read(OUTCOME, decode_outcome) or self._read(STOPPED, decode_outcome)

    def write_outcome(self, outcome: Outcome) -> None:
        if outcome.end == "stopped":
            write_whole(self.path / STOPPED, encode(outcome))
            return
        write_whole(self.path / OUTCOME, encode(outcome))
        for name in (STOPPED, SPENT):
            (self.path / name).unlink(missing_ok=True)

    def spent(self) -> Spent:
        return self._read(SPENT, _decode_spent) or Spent()

    def damaged_files(self) -> list[Path]:
        """Our own files here that can't be read. The other methods take them for absent."""
        decoders = {OUTCOME: decode_outcome, STOPPED: decode_outcome, SPENT: _decode_spent}
        present = [name for name in decoders if (self.path / name).exists()]
        return [self.path / name for name in present if self._read(name, decoders[name]) is None]

    def write_spent(self, spent: Spent) -> None:
        write_whole(self.path / SPENT, encode(spent))

    def tail(self, lines: int = 12, size: int = 4000) -> str:
        try:
            with self.log.open("rb") as log:
                log.seek(max(0, log.seek(0, os.SEEK_END) - size))
                return "\n".join(log.read(size).decode(errors="replace").splitlines()[-lines:])
        except FileNotFoundError:
            return ""

    def replacement(self, generation: str) -> "RunFolder":
        """Where a rerun trains, so that the old result stays whole until the new one has finished."""
        return RunFolder(self.path.with_name(f"{self.path.name}.{generation}"))

    def replace_with(self, finished: "RunFolder") -> None:
        """Put a finished replacement in this folder's place. Safe to repeat after dying at any point."""
        old = self.path.with_name(f"{self.path.name}.old")
        if self.path.exists():
            shutil.rmtree(old, ignore_errors=True)
            self.path.rename(old)
        finished.path.rename(self.path)
        shutil.rmtree(old, ignore_errors=True)

    def follow(self, moved_to: Path | None) -> None:
        """Clear away what a script wrote at this path after the results folder had left it.

        The files go to `runs/KEY.moved` in the folder's new place. If the folder was deleted, so are they.
        """
        results = self.path.parents[1]
        if (results / "locks").exists() or not self.path.exists():  # the former is a results folder in its own right
            return
        with contextlib.suppress(OSError):  # another run's files may still be there, and its slot then clears up
            if moved_to is not None:
                kept = RunFolder.of(moved_to, self.path.stem).replacement("moved")
                shutil.copytree(self.path, kept.path, symlinks=True, dirs_exist_ok=True)
            shutil.rmtree(self.path)
            self.path.parent.rmdir()
            results.rmdir()

    def _read(self, name: str, decode: Callable[[str], Record]) -> Record | None:
        try:
            return decode((self.path / name).read_text(encoding="utf-8"))
        except (FileNotFoundError, NotADirectoryError, *UNREADABLE):
            return None  # absent, damaged, or a file of that name which the user's code wrote


def _decode_spent(text: str) -> Spent:
    spent = Spent(**json.loads(text))
    return Spent(int(spent.failures), float(spent.seconds), float(spent.cpu_seconds))


def size_on_disk(path: Path) -> int:
    return sum((Path(folder) / name).lstat().st_size for folder, _, names in os.walk(path) for name in names)
