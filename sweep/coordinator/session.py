"""One `run` or `confirm`, from taking the sweep's lock to writing its report."""

import contextlib
import time
from dataclasses import dataclass, field
from math import inf

from sweep.coordinator import executors, reruns
from sweep.coordinator.demand import Demand
from sweep.coordinator.executors import Placement
from sweep.coordinator.interrupts import Interrupted
from sweep.coordinator.loop import STORAGE_FAULTS, Loop, explain_fault
from sweep.coordinator.progress import Progress
from sweep.coordinator.views import StudyView, refresh_page
from sweep.model import RunResult, SweepResults
from sweep.planning.plan import Plan
from sweep.planning.probing import probe
from sweep.planning.survey import count_states, distinct_runs
from sweep.search_spaces import durations
from sweep.search_spaces.problems import Refused
from sweep.storage.locks import writing

LAST_SYNC = 1.5  # seconds that the studies get after Ctrl-C


@dataclass(frozen=True)
class Options:
    placement: Placement = field(default_factory=Placement)
    rerun: reruns.Rerun = False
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
        states = count_states(self.results)
        return not (self.halted or self.failures or states["pending"] or states["running"])


def limit_in_seconds(limit: float | str | None, name: str) -> float | None:
    """From seconds or a time such as 30m, given as the flag or argument `name`."""
    return None if limit is None else durations.seconds(limit, name)


def conduct(plan: Plan, options: Options, progress: Progress) -> Conclusion:
    """Raises `Refused` before anything is trained, and `Interrupted` once all that is finished has been kept."""
    deadline = time.monotonic() + (options.time_limit or inf)
    if plan.record.imported:
        raise Refused(f"{plan.name} was imported, so there is nothing to train. See: sweep report {plan.reference}")
    options.placement.check(plan)
    store, findings, remote = plan.store, None, options.placement.is_remote(plan)
    if not store.database.has_tables():  # so that a refusal leaves no folder behind
        Demand(plan, None, options.confirming).is_met()
        findings = probe(plan, remote)
    with writing(store, plan.name):
        progress.say(f"Results folder: {store.results}")
        for warning in plan.warnings:
            progress.say(f"Warning: {warning}")
        token = reruns.token(store, plan.name, options.rerun)
        if token is not None and token == store.activity(plan.name).generation:
            progress.say("Going on with the unfinished rerun. To begin another, first run once without --rerun.")
        demand = Demand(plan, token, options.confirming)
        if not demand.is_met():
            findings = findings or probe(plan, remote)
        for notice in demand.changed_promotions():
            progress.say(f"Warning: {notice} The race goes on with the new ones, and every run stays stored.")
        store.save_sweep(plan.record)
        demand.ledger.save()  # what an unfinished rerun replaced is looked for only until the next line
        store.mark(plan.name, generation=token)
        view = StudyView(store, plan.left_out)
        if findings is None:
            demand.new_tasks()
            return _conclude(plan, demand, view, progress, None)
        loop = Loop(plan, demand, findings, executors.start(plan, options.placement), view, progress)
        loop.run(deadline)
        if loop.signals:
            _leave(plan, demand, view, progress)
            raise Interrupted(loop.signals[0])
        return _conclude(plan, demand, view, progress, loop.halted)


def _leave(plan: Plan, demand: Demand, view: StudyView, progress: Progress) -> None:
    results, until = demand.results(), time.monotonic() + LAST_SYNC
    with contextlib.suppress(*STORAGE_FAULTS):  # the outcome files hold it all
        demand.ledger.save()
        view.finish(results, lambda: time.monotonic() > until)
    states = count_states(results)
    finished = states["done"] + states["diverged"] + states["stopped"]
    progress.say(f"Interrupted with {finished} of {states['total']} runs finished. Run the same command to go on.")


def _conclude(plan: Plan, demand: Demand, view: StudyView, progress: Progress, halted: str | None) -> Conclusion:
    results = demand.results()
    try:
        demand.ledger.save()
        if not halted and not demand.failures:
            plan.store.mark(plan.name, generation=None)
        for warning in view.finish(results):
            progress.say(warning)
        refresh_page(plan.store, results)
    except STORAGE_FAULTS as error:
        halted = halted or explain_fault(plan.store, error)
    failed = {key: result for key, result in distinct_runs(results.groups).items() if result.state == "failed"}
    return Conclusion(results, demand.trained, tuple((failed | demand.failures).values()), halted)
