"""The lock that lets one process at a time work in a run's folder."""

import fcntl
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sweep.storage.watching import FolderWatch


class Claimed(Exception):
    """Another process is working on the run."""


@contextmanager
def claim(results: Path, key: str) -> Iterator[FolderWatch]:
    """Lock one byte of one file, so that a million runs leave no million lock files.

    Such a lock belongs to the process: forked children don't hold it, and a process must hold one at a time.
    Raises `FileNotFoundError` unless `results/locks` exists, so that a folder that was moved is not made again.
    """
    path = results / "locks" / "runs"
    with path.open("ab") as file, closing(FolderWatch(results, path)) as watch:
        try:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, int(key[:15], 16))
        except (BlockingIOError, PermissionError):
            raise Claimed(key) from None
        yield watch
