"""A run's folder. The run is finished once its outcome file exists."""

import contextlib
import json
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from sweep.files import write_whole
from sweep.model import Outcome
from sweep.storage.curves import StoredCurves, is_curve_file
from sweep.storage.records import decode_outcome, encode, encode_indexed, is_long

LOG = "output.log"
OUTCOME = "outcome.json"
STOPPED = "stopped.json"
SPENT = "spent.json"
CURVE_FILES = f"curves.{'?' * 16}.zip"  # as a glob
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
        """Makes the run's folder. Raises `FileNotFoundError` if the results folder is gone."""
        try:
            self.path.mkdir(exist_ok=True)
        except FileNotFoundError:
            self.path.parent.mkdir(exist_ok=True)
            self.path.mkdir(exist_ok=True)

    def outcome(self) -> Outcome | None:
        """Returns how the run finished. If it has not, it returns where a race stopped it, or None."""
        decode = partial(decode_outcome, folder=self.path)
        return self._read(OUTCOME, decode) or self._read(STOPPED, decode)

    def write_outcome(self, outcome: Outcome) -> Outcome:
        """Write the outcome file, after a curve file if the curves are long.

        Returns an equal outcome whose long curves are packed, and so are cheap to hold and to send.
        """
        file = None
        if is_long(outcome.metrics):
            curves = StoredCurves.of(outcome.metrics)
            file, outcome = curves.file_in(self.path), replace(outcome, metrics=curves)
            file.write(curves.packed(curves.column_names(curves)))
            text = encode_indexed(outcome, curves, {})
        else:
            text = encode(outcome)
        write_whole(self.path / (STOPPED if outcome.end == "stopped" else OUTCOME), text)
        outdated = () if outcome.end == "stopped" else (STOPPED, SPENT)
        for name in os.listdir(self.path):  # noqa: PTH208 (every run pays for this)
            if name in outdated or (is_curve_file(name) and (file is None or name != file.path.name)):
                (self.path / name).unlink(missing_ok=True)
        return outcome

    def spent(self) -> Spent:
        return self._read(SPENT, _decode_spent) or Spent()

    def damaged_files(self) -> list[Path]:
        """Lists our own files here that can't be read. The other methods treat such a file as absent."""
        decoders: dict[str, Callable[[str], object]] = {
            OUTCOME: decode_outcome,
            STOPPED: decode_outcome,
            SPENT: _decode_spent,
        }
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
        """Clears away what a script wrote at this path after the results folder was moved or deleted.

        If the folder was moved, the files go to `runs/KEY.moved` in its new place. If it was deleted, so are they.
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
