"""Chooses where a sweep's runs execute, and starts that executor."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

from sweep.execution.executor import Executor
from sweep.execution.resources import default_workers
from sweep.planning.plan import Plan
from sweep.planning.probing import Findings
from sweep.search_spaces.problems import Refused, pip_install
from sweep.trainers.kinds import backend


@dataclass(frozen=True)
class Placement:
    workers: int | None = None
    executor: Literal["local", "dask"] | None = None  # None: Dask if anything here or in the file names a cluster
    scheduler: str | None = None
    client: Any = None

    def is_remote(self, plan: Plan) -> bool:
        return self.executor != "local" and bool(self.scheduler or self.client or plan.definition.resources.cluster)

    def check(self, plan: Plan) -> None:
        if self.executor not in (None, "local", "dask"):
            raise Refused(f"executor is {self.executor!r}; it must be local or dask.")
        if self.scheduler == "":  # probably an unset variable; ignoring it would train on the login node
            raise Refused("--scheduler is empty. Give an address, such as tcp://head:8786.")
        if self.executor == "local" and (self.scheduler or self.client):
            raise Refused("A scheduler is for --executor dask. Leave one of them out.")
        if self.workers is not None and self.workers < 1:
            raise Refused(f"workers is {self.workers}; it must be at least 1.")
        if (self.executor == "dask" or self.is_remote(plan)) and not find_spec("distributed"):
            raise Refused(f"Running on Dask needs it installed: run {pip_install('dask')}.")


def local_workers(plan: Plan, findings: Findings, asked: int | None = None) -> int:
    resources = plan.definition.resources
    per_card = findings.tasks_per_device(plan)
    return asked or resources.workers or default_workers(resources.threads, resources.device, per_card)


def start(plan: Plan, placement: Placement, findings: Findings) -> Executor:
    if placement.executor == "dask" or placement.is_remote(plan):
        return _start_dask(plan, placement, findings)
    from sweep.execution.local import LocalExecutor

    return LocalExecutor(local_workers(plan, findings, placement.workers))


def _start_dask(plan: Plan, placement: Placement, findings: Findings) -> Executor:
    from sweep.execution.cluster import clients, parcels
    from sweep.execution.cluster.executor import DaskExecutor

    resources, results, per_card = plan.definition.resources, plan.store.results, findings.tasks_per_device(plan)
    jobs = None
    with ExitStack() as cleanup:
        if placement.client is not None:
            client = placement.client
        elif placement.scheduler is not None:
            client = clients.connect(placement.scheduler, cleanup)
        elif resources.cluster is not None:
            at_once = clients.tasks_per_job(resources.cluster, resources.threads, resources.device, per_card)
            client, jobs = clients.start_slurm(resources.cluster, at_once, results, cleanup)
        else:
            # No limit by cards: Dask's threads are the limit.
            workers = per_card = local_workers(plan, findings, placement.workers)
            client = clients.start_local(workers, cleanup)
        code = parcels.pack_code(set(_user_files(plan)), plan.definition.here)
        executor = DaskExecutor(client, results, code, per_card, jobs)
        executor.own(cleanup.pop_all())
    return executor


def _user_files(plan: Plan) -> Iterator[Path]:
    for group in plan.groups:
        for entry in group.samples if group.group.builtin else group.samples[:1]:
            for run in entry.runs.values():
                yield from backend(run.trainer.kind).files(run, plan.definition.here)
