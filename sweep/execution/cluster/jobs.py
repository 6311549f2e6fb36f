"""Keeps a sweep's SLURM jobs submitted: it replaces those that end, and gives up on those that can never train."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import dataclass
from math import inf
from pathlib import Path
from typing import Any

from distributed import SchedulerPlugin

from sweep.execution.cluster.squeue import USUAL_REASONS, Queued, job_end, queued_jobs
from sweep.execution.events import Broken, Notice

NAME = "rl-sweep"
TRIES = 3  # jobs in a row that may fail to start, before the sweep does with one job fewer
STARTING = 60.0  # a worker that is lost so soon after it connected, and has started no run, has failed to start
MOST_MARGIN = 60.0  # the seconds before a job's end at which its runs save themselves, or a fifth of a short job
SHORTEST_PAUSE, LONGEST_PAUSE = 1.0, 30.0  # between two questions to SLURM, which is shared
REFUSAL_PATIENCE = 600.0  # the seconds for which sbatch may refuse every job
LOG_LINES = 10


@dataclass
class _Job:
    name: str  # of its worker
    address: str | None = None  # of its worker, once that has connected
    connected_at: float = inf
    stop_at: float = inf
    is_sound: bool = False  # its worker has started a run, or has lasted for `STARTING`


class _Departures(SchedulerPlugin):  # type: ignore[misc]
    """Notes the workers that leave the scheduler, even one that stays too briefly to be seen in its list."""

    def __init__(self) -> None:
        self.names: set[str] = set()
        self._name_at: dict[str, str] = {}

    def add_worker(self, scheduler: Any, worker: str) -> None:
        self._name_at[worker] = scheduler.workers[worker].name

    def remove_worker(self, scheduler: Any, worker: str, **_: Any) -> None:
        self.names.add(self._name_at.pop(worker, ""))


class Jobs:
    """Tracks the SLURM jobs.

    dask-jobqueue submits and cancels them, but misses the end of a job whose worker never came.
    """

    def __init__(self, cluster: Any, count: int, logs: Path) -> None:
        self._cluster = cluster
        self._departures = _Departures()
        cluster.scheduler.add_plugin(self._departures)
        self._count = count
        self._logs = logs
        self._jobs: dict[str, _Job] = {}  # by SLURM's id
        self._failures = 0
        self._workers: dict[str, str] = {}
        self._changed_at = self._ask_at = self._had_job_at = time.monotonic()

    def tend(self) -> Iterator[Notice | Broken]:
        """Call it every second or so."""
        now, submitted = time.monotonic(), dict(self._cluster.workers)
        workers = {each["name"]: address for address, each in dict(self._cluster.scheduler_info["workers"]).items()}
        jobs = {job.job_id: self._jobs.get(job.job_id, _Job(name)) for name, job in submitted.items() if job.job_id}
        if workers != self._workers or jobs.keys() != self._jobs.keys():
            self._changed_at, self._ask_at = now, min(self._ask_at, now + SHORTEST_PAUSE)
        self._workers, self._jobs = workers, jobs
        self._had_job_at = now if jobs else self._had_job_at
        for id, job in list(jobs.items()):
            if job.name in self._departures.names and not job.is_sound:
                yield self._give_up(id, "lost its worker before it had started a run")
                continue
            if job.name in workers:
                job.address, job.connected_at = workers[job.name], min(job.connected_at, now)
            if job.address and now > job.connected_at + STARTING:
                self.trust(job.address)
        if now >= self._ask_at:
            self._ask_at = now + min(LONGEST_PAUSE, max(SHORTEST_PAUSE, (now - self._changed_at) / 4))
            yield from self._review()
            yield from self._drop_refused({name: job.refusal for name, job in submitted.items() if not job.job_id})
            self._cluster.scale(jobs=self._count)

    def trust(self, address: str) -> None:
        """That worker has started a run, or has otherwise shown that the jobs are set up well."""
        for job in self._jobs.values():
            if job.address == address and not job.is_sound:
                job.is_sound, self._failures = True, 0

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
        if not self._jobs or (queue := queued_jobs()) is None:
            return
        for id, job in list(self._jobs.items()):
            if (queued := queue.get(id)) and job.address:
                usable = queued.left - min(MOST_MARGIN, queued.limit / 5)
                job.stop_at = min(job.stop_at, time.monotonic() + usable)
            elif queued:
                yield from _explain_wait(queued)
            elif job.address:
                self._cancel(id)
            else:
                yield self._give_up(id, "ended before its worker connected")

    def _drop_refused(self, refusals: dict[str, str]) -> Iterator[Notice | Broken]:
        """Takes what sbatch said of each job that it refused, by the worker's name. Others are submitted instead."""
        for name, refusal in refusals.items():
            self._cluster.sync(self._cluster.scale_down, [name])
            if time.monotonic() > self._had_job_at + REFUSAL_PATIENCE:
                yield Broken(f"SLURM has refused every job for {REFUSAL_PATIENCE / 60:g} minutes:\n{refusal}")
            else:
                yield Notice(f"Warning: SLURM refused a job, and the sweep keeps trying to submit it:\n{refusal}")

    def _give_up(self, id: str, how: str) -> Notice | Broken:
        """Cancels a job that has failed to start, and says so with the end of its log."""
        ended = f"SLURM lists it as {end}. " if (end := job_end(id)) else ""
        self._cancel(id)
        self._failures += 1
        self._count -= self._failures % TRIES == 0
        log, lines = self._logs / f"{NAME}-{id}.err", []
        for path in (log.with_suffix(".out"), log):
            with contextlib.suppress(OSError):
                lines += path.read_text(encoding="utf-8", errors="replace").strip().splitlines()
        tail = "".join(f"\n    {line}" for line in lines[-LOG_LINES:])
        told = f"{ended}Its log, {log}, " + (f"ends with:{tail}" if tail else "is empty.")
        if self._count <= 0:
            cure = (
                "Check resources.cluster.prologue and resources.cluster.memory, and that the nodes can run this Python "
                "and reach this machine."
            )
            return Broken(f"SLURM job {id} {how}, and the {self._failures - 1} before it failed too. {told}\n{cure}")
        then = (
            "another takes its place" if self._failures % TRIES else f"the sweep goes on with {self._count} at a time"
        )
        return Notice(f"Warning: SLURM job {id} {how}, so {then}. {told}")


def _explain_wait(job: Queued) -> Iterator[Notice | Broken]:
    if job.is_too_long:
        yield Broken(
            f"SLURM will never start the jobs, because {job.limit / 60:g} minutes is more than {job.partitions} allows "
            f"you ({job.reason}). Lower resources.cluster.walltime, or choose another resources.cluster.queue."
        )
    elif job.reason not in USUAL_REASONS:
        yield Notice(f"A SLURM job is waiting, and squeue gives this reason: {job.reason}")
