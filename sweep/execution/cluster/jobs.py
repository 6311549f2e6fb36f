"""Keeps a sweep's SLURM jobs submitted: it replaces those that end, and gives up on those that never start a worker."""

import contextlib
import getpass
import os
import re
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from math import inf
from pathlib import Path
from typing import Any

from sweep.execution.events import Broken, Notice

NAME = "rl-sweep"
TRIES = 3  # jobs in a row that may end without a worker, before the sweep does with one job fewer
MOST_MARGIN = 60.0  # the seconds before a job's end at which its runs save themselves, or a fifth of a short job
SHORTEST_PAUSE, LONGEST_PAUSE = 1.0, 30.0  # between two questions to SLURM, which is shared
LOG_LINES = 10
DURATION = re.compile(r"(?:(\d+)-)?(?:(\d+):)?(\d+):(\d+)")


@dataclass
class _Job:
    name: str  # of its worker
    address: str | None = None  # of its worker, once that has connected
    connected_at: float = inf
    stop_at: float = inf


class Jobs:
    """Tracks the SLURM jobs.

    dask-jobqueue submits and cancels them, but misses the end of a job whose worker never came.
    """

    def __init__(self, cluster: Any, count: int, logs: Path) -> None:
        self._cluster = cluster
        self._count = count
        self._logs = logs
        self._jobs: dict[str, _Job] = {}  # by SLURM's id
        self._failures = 0
        self._workers: dict[str, str] = {}
        self._changed_at = self._ask_at = time.monotonic()

    def tend(self) -> Iterator[Notice | Broken]:
        """Call it every second or so."""
        now, submitted = time.monotonic(), dict(self._cluster.workers)
        workers = {each["name"]: address for address, each in dict(self._cluster.scheduler_info["workers"]).items()}
        jobs = {job.job_id: self._jobs.get(job.job_id, _Job(name)) for name, job in submitted.items()}
        if workers != self._workers or jobs.keys() != self._jobs.keys():
            self._changed_at, self._ask_at = now, min(self._ask_at, now + SHORTEST_PAUSE)
        self._workers, self._jobs = workers, jobs
        for job in jobs.values():
            if job.address is None and job.name in workers:
                job.connected_at, self._failures = now, 0
            job.address = workers.get(job.name, job.address)
        if now >= self._ask_at:
            self._ask_at = now + min(LONGEST_PAUSE, max(SHORTEST_PAUSE, (now - self._changed_at) / 4))
            yield from self._review()
            self._cluster.scale(jobs=self._count)

    def ending(self) -> dict[str, float]:
        """The workers whose jobs are about to reach their wall time: when each one connected, by its address."""
        now = time.monotonic()
        return {job.address: job.connected_at for job in self._jobs.values() if job.address and now >= job.stop_at}

    def replace(self, address: str) -> None:
        """Cancels that worker's job. Another is submitted in its place."""
        for id in [id for id, job in self._jobs.items() if job.address == address]:
            self._cancel(id)

    def _cancel(self, id: str) -> None:
        self._cluster.sync(self._cluster.scale_down, [self._jobs.pop(id).name])
        self._ask_at = 0

    def _review(self) -> Iterator[Notice | Broken]:
        if not self._jobs or (usable := _usable_seconds()) is None:
            return
        for id, job in list(self._jobs.items()):
            if id in usable:
                job.stop_at = min(job.stop_at, time.monotonic() + usable[id]) if job.address else inf
                continue
            self._cancel(id)
            if job.address is None:
                self._failures += 1
                self._count -= self._failures % TRIES == 0
                yield self._explain(id)

    def _explain(self, id: str) -> Notice | Broken:
        log, lines = self._logs / f"{NAME}-{id}.err", []
        for path in (log.with_suffix(".out"), log):
            with contextlib.suppress(OSError):
                lines += path.read_text(encoding="utf-8", errors="replace").strip().splitlines()
        tail = "".join(f"\n    {line}" for line in lines[-LOG_LINES:])
        told = f"Its log, {log}, " + (f"ends with:{tail}" if tail else "is empty.")
        what = f"SLURM job {id} ended before its worker connected"
        if self._count <= 0:
            cure = "Check resources.cluster.prologue, and that the nodes can run this Python and reach this machine."
            return Broken(f"{what}, as did the {self._failures - 1} before it. {told}\n{cure}")
        then = (
            "another takes its place" if self._failures % TRIES else f"the sweep goes on with {self._count} at a time"
        )
        return Notice(f"Warning: {what}, so {then}. {told}")


def _usable_seconds() -> dict[str, float] | None:
    """For each of the user's jobs that has not ended, how long its runs may go on. None if SLURM doesn't answer."""
    command = ["squeue", "--all", "--noheader", "--user", getpass.getuser(), "--format", "%i %l %L"]
    unfiltered = {name: value for name, value in os.environ.items() if not name.startswith("SQUEUE_")}
    try:
        listing = subprocess.run(command, env=unfiltered, capture_output=True, text=True, check=True, timeout=10)
    except (OSError, subprocess.SubprocessError):
        return None
    rows = (line.split() for line in listing.stdout.splitlines())
    return {id: seconds(left) - min(MOST_MARGIN, seconds(limit) / 5) for id, limit, left in rows}


def seconds(duration: str) -> float:
    """Reads a duration as squeue prints it, such as 1-02:00:00 or 4:30. UNLIMITED and NOT_SET are infinite."""
    if found := DURATION.fullmatch(duration):
        return sum(int(part or 0) * unit for part, unit in zip(found.groups(), (86400, 3600, 60, 1), strict=True))
    return inf
