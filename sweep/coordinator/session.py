"""One `run` or `confirm`, from taking the sweep's lock to writing its report."""

import time
from dataclasses import dataclass
from math import inf

from sqlalchemy.exc import DBAPIError

from sweep.coordinator import reruns
from sweep.coordinator.demand import Demand
from sweep.coordinator.interrupts import Interrupted
from sweep.coordinator.loop import Loop, unwritable
from sweep.coordinator.progress import Progress
from sweep.coordinator.views import StudyView, refresh_page
from sweep.execution.executor import Executor
from sweep.execution.resources import default_workers
from sweep.model import RunResult, SweepResults
from sweep.planning.plan import Plan
from sweep.planning.probing import Findings, check_devices, probe
from sweep.planning.survey import count_states, distinct_runs
from sweep.search_spaces.problems import Refused
from sweep.storage.locks import writing

LAST_SYNC = 1.5  # seconds that the studies get after Ctrl-C


@dataclass(frozen=True)
class Options:
    workers: int | None = None
    rerun: bool = False
    time_limit: float | None = None
    confirming: bool = False


@dataclass(frozen=True)
class Conclusion:
    results: SweepResults
    trained: int
    failures: tuple[RunResult, ...]
    halted: str | None

    @property
    def complete(self) -> bool:
        """Whether every run that was wanted has a result."""
        return not self.halted and not self.failures


def conduct(plan: Plan, options: Options, progress: Progress) -> Conclusion:
    """Raises `Refused` before anything is trained, and `Interrupted` once all that is finished has been kept."""
    deadline = time.monotonic() + (options.time_limit or inf)
    if plan.record.imported:
        raise Refused(f"{plan.name} was imported, so there is nothing to train. See: sweep report {plan.reference}")
    store, findings = plan.store, None
    if not store.database.exists():  # so that a refusal leaves no folder behind
        Demand(plan, None, options.confirming).is_met()
        findings = _check(plan)
    with writing(store, plan.name):
        progress.say(f"Results folder: {store.results}")
        token = reruns.token(store, plan.name, options.rerun)
        demand = Demand(plan, token, options.confirming)
        if not demand.is_met():
            findings = findings or _check(plan)
        store.save_sweep(plan.record)
        store.mark(plan.name, generation=token)
        view = StudyView(store, plan.left_out)
        if findings is None:
            demand.new_tasks()
            return _conclude(plan, demand, view, progress, 0, None)
        loop = Loop(plan, demand, findings, _executor(plan, options), view, progress)
        loop.run(deadline)
        if loop.signals:
            _leave(plan, demand, view, progress)
            raise Interrupted(loop.signals[0])
        return _conclude(plan, demand, view, progress, loop.ended, loop.halted)


def _check(plan: Plan) -> Findings:
    check_devices(plan)
    return probe(plan)


def workers_for(plan: Plan, asked: int | None = None) -> int:
    """Where groups differ, the fewest that any of them allows."""
    settings = [group.group.resources for group in plan.groups]
    return asked or min(r.workers or default_workers(r.threads, r.device, r.runs_per_gpu) for r in settings)


def _executor(plan: Plan, options: Options) -> Executor:
    from sweep.execution.local import LocalExecutor

    return LocalExecutor(workers_for(plan, options.workers))


def _leave(plan: Plan, demand: Demand, view: StudyView, progress: Progress) -> None:
    demand.ledger.save()
    results, until = demand.results(), time.monotonic() + LAST_SYNC
    view.finish(results, lambda: time.monotonic() > until)
    states = count_states(results)
    finished = states["done"] + states["diverged"] + states["stopped"]
    progress.say(f"Interrupted with {finished} of {states['total']} runs finished. Run the same command to go on.")


def _conclude(
    plan: Plan, demand: Demand, view: StudyView, progress: Progress, ended: int, halted: str | None
) -> Conclusion:
    results = demand.results()
    try:
        demand.ledger.save()
        if not halted and not demand.failures:
            plan.store.mark(plan.name, generation=None)
        for warning in view.finish(results):
            progress.say(warning)
        refresh_page(plan.store, results)
    except (DBAPIError, OSError) as error:
        halted = halted or unwritable(plan.store.results, error)
    failed = {key: result for key, result in distinct_runs(results.groups).items() if result.state == "failed"}
    return Conclusion(results, ended - len(demand.failures), tuple((failed | demand.failures).values()), halted)
