"""What the user sees while runs train: a bar on a terminal, and a line now and then elsewhere."""

import contextlib
import sys
import time
from dataclasses import dataclass
from typing import Any

LINE_EVERY = 30.0


@dataclass(frozen=True)
class Tally:
    """Of the runs that this command has to train."""

    total: int
    ended: int
    failed: int
    running: int
    partial: float  # the running ones' progress, in whole runs
    longest: float = 0.0  # the most seconds that a running one has left

    @property
    def completed(self) -> float:
        return self.ended + self.partial


class RunProgress:
    """How far one running run has come. `steps` is where it will end, if that is known."""

    def __init__(self, steps: int | None) -> None:
        self.began = time.monotonic()
        self.latest: tuple[float | None, float | None, float | None] = (None, None, None)  # step, score, seconds left
        self.share = 0.0
        self._steps = steps
        self._first: tuple[float, float] | None = None  # a time and a step; a resumed run does not begin at 0

    def note(self, step: float, value: float | None) -> None:
        if step == self.latest[0] or (not step and value is None):
            return
        now = time.monotonic()
        then, first = self._first = self._first if self._first and step > self._first[1] else (now, step)
        rate = (step - first) / (now - then) if step > first else step / (now - self.began)
        left = max(0.0, (self._steps - step) / rate) if self._steps and rate > 0 else None
        self.latest, self.share = (step, value, left), min(1.0, step / self._steps) if self._steps else 0.0


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


class ProgressDisplay:
    """Writes to standard error. A terminal or pipe that has gone away never stops the sweep."""

    def __init__(self, quiet: bool = False) -> None:
        self._quiet = quiet
        self._bar: Any = None
        self._began: float | None = None
        self._last_line = 0.0
        self._said: set[str] = set()

    def say(self, text: str) -> None:
        if not self._quiet and text not in self._said:
            self._said.add(text)
            with contextlib.suppress(OSError):
                print(text, file=sys.stderr, flush=True)

    def show(self, tally: Tally) -> None:
        now = time.monotonic()
        if self._began is None and tally.running + tally.ended:
            self._began, self._last_line = now, now - LINE_EVERY + 5
        if self._quiet:
            return
        if self._bar is not None or sys.stderr.isatty():  # a bar puts a stand-in in standard error's place
            with contextlib.suppress(OSError):
                self._draw(tally, self._words(tally))
        elif self._began is not None and now - self._last_line >= LINE_EVERY:
            self._last_line = now
            self.say(self._words(tally))

    def close(self) -> None:
        if self._bar is not None:
            with contextlib.suppress(OSError):
                self._bar.stop()
            self._bar = None

    def seconds_left(self, tally: Tally) -> float | None:
        """At the pace since the first run began, but no less than a running run needs. None until there is a pace."""
        if self._began is None or tally.completed <= 0:
            return None
        return max(tally.longest, (time.monotonic() - self._began) / tally.completed * (tally.total - tally.completed))

    def _words(self, tally: Tally) -> str:
        words = [f"{tally.ended}/{tally.total} runs", f"{tally.running} running"]
        if tally.failed:
            words.append(f"{tally.failed} failed")
        if (left := self.seconds_left(tally)) is not None:
            words.append(f"about {duration(left)} left")
        return ", ".join(words)

    def _draw(self, tally: Tally, words: str) -> None:
        if self._bar is None:
            from rich import progress
            from rich.console import Console

            columns = (progress.BarColumn(24), progress.TimeElapsedColumn(), progress.TextColumn("{task.description}"))
            self._bar = progress.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
            self._bar.add_task(words)
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], description=words, total=tally.total, completed=tally.completed)
