"""The lock that lets one process at a time work in a run's folder."""

import fcntl
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO

from sweep.storage.watching import FolderWatch


class Claimed(Exception):
    """Another process is working on the run."""


class Claims:
    """The runs that this process works on. Each is one locked byte of one file, so a million runs leave one file."""

    def __init__(self, file: IO[bytes], watch: FolderWatch) -> None:
        self._file = file
        self.watch = watch

    def take(self, key: str) -> None:
        """Raises `Claimed` if another process has the run."""
        try:
            fcntl.lockf(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, int(key[:15], 16))
        except (BlockingIOError, PermissionError):
            raise Claimed(key) from None

    def release(self, key: str) -> None:
        fcntl.lockf(self._file, fcntl.LOCK_UN, 1, int(key[:15], 16))


@contextmanager
def claiming(results: Path) -> Iterator[Claims]:
    """Forked children don't hold these locks. Leaving the block releases all that the process has, so don't nest it.

    Raises `FileNotFoundError` unless `results/locks` exists, so that a folder that was moved is not made again.
    """
    path = results / "locks" / "runs"
    with path.open("ab") as file, closing(FolderWatch(results, path)) as watch:
        yield Claims(file, watch)


@contextmanager
def claim(results: Path, key: str) -> Iterator[FolderWatch]:
    """As `claiming`, for one run. Raises `Claimed` if another process has it."""
    with claiming(results) as claims:
        claims.take(key)
        yield claims.watch
