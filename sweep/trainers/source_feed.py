"""Follows a command's output and score files while it runs."""

import contextlib
import time
from collections.abc import Generator, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from sweep.trainers import event_files, parsing, sources, wandb_runs
from sweep.trainers.following import MOST_BYTES, Gained, GrowingFile, Pace, Reading
from sweep.trainers.sources import Source

WANDB_SECONDS = 5.0  # the least between two readings of a W&B history, each of which starts a process
BUSY_SECONDS = 0.1  # the most that one look spends on such a history, once that process has started


class SourceFeed:
    def __init__(self, source: Source, dir: Path) -> None:
        self._source = source
        self._dir = dir
        self._files: dict[Path, _LogFile | _History] = {}
        self._searching = Pace()  # a run's folder may hold thousands of files

    def read(self) -> Gained:
        source = self._source
        if self._searching.due:
            with self._searching.working(), contextlib.suppress(OSError, RuntimeError):  # a loop of links
                for path in sources.score_files(source, self._dir):
                    if path not in self._files:
                        self._files[path] = (_History if source.kind == "wandb" else _LogFile)(source, path)
        readings: list[Reading] = []
        for file in self._files.values():
            with contextlib.suppress(*sources.UNREADABLE):
                readings.extend(file.read())
        # Each TensorBoard tag has a counter of its own, which may count updates or episodes.
        steps = [at for name, at, _ in readings if at and (source.kind != "tensorboard" or name == source.metric)]
        return Gained(readings, steps[-1] if steps and source.counts_steps else None)

    def close(self) -> None:
        for file in self._files.values():
            file.close()


class _LogFile:
    """The output, a file of JSON lines, or a TensorBoard event file."""

    def __init__(self, source: Source, path: Path) -> None:
        self._source = source
        self._file = GrowingFile(path)
        self._rows = parsing.RowReader(source.step_field, required=source.step is not None)

    def read(self) -> Iterator[Reading]:
        source = self._source
        if source.kind == "tensorboard":
            with self._file.opened() as file:
                yield from event_files.scalars(file, MOST_BYTES)
        elif source.kind == "stdout":
            yield from parsing.printed(self._file.lines(parsing.LONGEST_LINE), source.pattern or "", source.metric)
        else:
            yield from self._rows.read(parsing.json_rows(self._file.lines(parsing.LONGEST_ROW)))

    def close(self) -> None:
        pass


class _History:
    """Follows a W&B run. Its file can only be read from the start, so we read it rarely, and only if it has grown."""

    def __init__(self, source: Source, path: Path) -> None:
        self._path = path
        self._rows = parsing.RowReader(source.step_field, required=source.step is not None)
        self._pace = Pace(WANDB_SECONDS)
        self._size = 0
        self._taken = 0  # rows that have been passed on
        self._position = 0  # rows that the present reading has seen
        self._reading: Generator[dict[str, Any], None, None] | None = None

    def read(self) -> Iterator[Reading]:
        if self._reading is None and self._pace.due and (size := self._path.stat().st_size) > self._size:
            self._size, self._position, self._reading = size, 0, wandb_runs.history(self._path)
        if self._reading is not None:
            with self._pace.working():
                yield from self._rows.read(self._new_rows(self._reading))

    def _new_rows(self, reading: Iterator[dict[str, Any]]) -> Iterator[dict[str, Any]]:
        deadline = None
        while rows := list(islice(reading, 100)):
            new = rows[max(0, self._taken - self._position) :]
            self._position += len(rows)
            self._taken += len(new)
            yield from new
            deadline = deadline or time.monotonic() + BUSY_SECONDS
            if time.monotonic() > deadline:
                return
        self._reading = None

    def close(self) -> None:
        if self._reading is not None:
            self._reading.close()
