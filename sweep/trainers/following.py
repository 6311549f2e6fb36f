"""Reads what a growing file has gained, so that following a run never reads a byte twice."""

import contextlib
import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, NamedTuple, Protocol

from sweep.trainers import lines

Reading = tuple[str, float | None, float]  # metric, step if known, value

MOST_METRICS = 100
MOST_BYTES = 1 << 20  # read from one file at a time; the rest waits for the next read


class Gained(NamedTuple):
    readings: list[Reading]
    step: float | None  # the latest training step, if the news gives one


class Feed(Protocol):
    """The metrics of one attempt, while it trains."""

    def read(self) -> Gained:
        """What is new since the last call. It takes bounded time and memory, and leaves errors to the final reading."""

    def close(self) -> None: ...


def first_step_from(readings: Iterable[Reading], metric: str, step: int) -> float | None:
    """The step of the metric's first value, in the order of logging, that came at or after `step`."""
    return next((at for name, at, _ in readings if name == metric and at is not None and at >= step), None)


class GrowingFile:
    """A file that another process appends to. If it is replaced or emptied, reading begins again at its start."""

    def __init__(self, path: Path, skip_present: bool = False) -> None:
        self._path = path
        self._inode, self._offset, self._unfinished = 0, 0, b""
        if skip_present:
            with contextlib.suppress(OSError):
                status = path.stat()
                self._inode, self._offset = status.st_ino, status.st_size

    @contextlib.contextmanager
    def opened(self) -> Iterator[IO[bytes]]:
        """The file, at the position where the last block left it. Raises `OSError` if it is gone."""
        with self._path.open("rb") as file:
            status = os.fstat(file.fileno())
            if status.st_ino != self._inode or status.st_size < self._offset:
                self._inode, self._offset, self._unfinished = status.st_ino, 0, b""
            file.seek(self._offset)
            try:
                yield file
            finally:
                self._offset = file.tell()

    @property
    def position(self) -> tuple[int, int]:
        """The file's inode, and how many of its bytes have been read."""
        return self._inode, self._offset

    def lines(self, longest: int) -> list[str]:
        """The new lines that are complete. A longer line than `longest` loses its middle."""
        try:
            with self.opened() as file:
                new = file.read(MOST_BYTES)
        except OSError:
            return []
        *whole, rest = (self._unfinished + new).replace(b"\r", b"\n").split(b"\n")
        self._unfinished = rest if len(rest) <= longest else b" ".join([rest[: longest // 2], rest[-longest // 2 :]])
        return [lines.plain(line.decode("utf-8-sig", errors="replace"), longest) for line in whole]


class Pace:
    """Spaces out a costly job, so that it takes at most a fiftieth of the time."""

    def __init__(self, least_seconds: float = 0.0) -> None:
        self._least = least_seconds
        self._next = 0.0

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._next

    @contextlib.contextmanager
    def working(self) -> Iterator[None]:
        began = time.monotonic()
        try:
            yield
        finally:
            now = time.monotonic()
            self._next = max(self._next, now) + 50 * (now - began)
            self._next = max(self._next, now + self._least)
