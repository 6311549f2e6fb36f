"""Notices that a results folder was moved or deleted while it was in use."""

import os
from pathlib import Path


class FolderGone(OSError):
    """The results folder is no longer at its path. `moved_to` is where it is now, if that is known."""

    def __init__(self, message: str, moved_to: Path | None = None) -> None:
        super().__init__(message)
        self.moved_to = moved_to


class FolderWatch:
    """Watches a results folder through `witnesses`, files that the caller holds open.

    The folder's path alone would prove nothing, since a script that calls `os.makedirs` creates it again.
    """

    def __init__(self, results: Path, *witnesses: Path) -> None:
        self._results = results
        self._witnesses = {path: path.stat() for path in witnesses}
        self._handle = os.open(results, os.O_RDONLY | os.O_DIRECTORY)

    def close(self) -> None:
        os.close(self._handle)

    def check(self) -> None:
        """Raises `FolderGone`, with the way back, unless every witness is still at its path."""
        missing = [path for path, known in self._witnesses.items() if not _is_at(path, known)]
        if not missing:
            return
        folder = os.fstat(self._handle)
        if _is_at(self._results, folder):
            raise FolderGone(f"{missing[0]} was moved or deleted while it was in use. Run the same command to go on.")
        now = Path(os.path.realpath(f"/proc/self/fd/{self._handle}"))
        if _is_at(now, folder):
            raise FolderGone(
                f"The results folder {self._results} was moved to {now} while it was in use. What had finished is "
                "kept there. To go on, run the same command with that folder as --results, or move it back.",
                now,
            )
        raise FolderGone(
            f"The results folder {self._results} was deleted, or moved to another disk, while it was in use. "
            "To go on from a copy, name it with --results. Otherwise the same command starts afresh."
        )


def _is_at(path: Path, known: os.stat_result) -> bool:
    try:
        return os.path.samestat(path.stat(), known)
    except (FileNotFoundError, NotADirectoryError):
        return False
