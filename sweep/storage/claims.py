"""The lock that lets one process at a time work in a run's folder."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class Claimed(Exception):
    """Another process is working on the run."""


@contextmanager
def claim(results: Path, key: str) -> Iterator[None]:
    """Lock one byte of one file, so that a million runs leave no million lock files.

    Such a lock belongs to the process: forked children don't hold it, and a process must hold one at a time.
    """
    (results / "locks").mkdir(parents=True, exist_ok=True)
    with (results / "locks" / "runs").open("ab") as file:
        try:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, int(key[:15], 16))
        except (BlockingIOError, PermissionError):
            raise Claimed(key) from None
        yield
