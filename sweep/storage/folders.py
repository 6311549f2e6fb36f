"""A run's folder. The run is finished once its outcome file stands there."""

import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from sweep.model import Outcome
from sweep.storage.records import decode_outcome, encode

LOG = "output.log"
OUTCOME = "outcome.json"
STOPPED = "stopped.json"
SPENT = "spent.json"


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

    def outcome(self) -> Outcome | None:
        """How the run finished or, failing that, where a race stopped it."""
        for name in (OUTCOME, STOPPED):
            try:
                return decode_outcome((self.path / name).read_text(encoding="utf-8"))
            except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
                continue  # absent, or a file of that name which the user's code wrote
        return None

    def write_outcome(self, outcome: Outcome) -> None:
        if outcome.end == "stopped":
            write_atomically(self.path / STOPPED, encode(outcome))
            return
        write_atomically(self.path / OUTCOME, encode(outcome))
        for name in (STOPPED, SPENT):
            (self.path / name).unlink(missing_ok=True)

    def spent(self) -> Spent:
        path = self.path / SPENT
        return Spent(**json.loads(path.read_bytes())) if path.exists() else Spent()

    def write_spent(self, spent: Spent) -> None:
        write_atomically(self.path / SPENT, encode(spent))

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


def write_atomically(path: Path, text: str) -> None:
    """After a crash, a power cut or a full disk, `path` is either whole or as it was."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError:
        draft.unlink(missing_ok=True)
        raise


def size_on_disk(path: Path) -> int:
    return sum((Path(folder) / name).lstat().st_size for folder, _, names in os.walk(path) for name in names)
