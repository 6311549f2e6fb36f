"""One `run` or `confirm`, from taking the sweep's lock to writing its report."""

import contextlib
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from math import inf
from typing import Literal

from sweep.coordinator import executors, reruns
from sweep.coordinator.executors import Placement
from sweep.coordinator.loop import Loop
from sweep.coordinator.schedule import Schedule
from sweep.interrupts import Interrupted
from sweep.model import RunResult, SweepResults
from sweep.planning.plan import Plan
from sweep.planning.probing import probe
from sweep.planning.renewal import Renewal
from sweep.planning.survey import count_states, distinct_runs
from sweep.report.progress import ProgressDisplay
from sweep.search_spaces.problems import Refused, first_few
from sweep.storage.faults import STORAGE_FAULTS, explain_fault
from sweep.storage.locks import writing
from sweep.views import StudyView, outdate_page, refresh_page

LAST_SYNC = 1.5  # seconds that the studies get after Ctrl-C
MOST_RUNS_AFTER_CTRL_C = 500  # after Ctrl-C, the page is written only up to so many runs, since it takes time


@dataclass(frozen=True)
class RunOptions:
    placement: Placement = field(default_factory=Placement)
    rerun: bool | Literal["stale"] = False
    time_limit: float | None = None
    confirming: bool = False
    leader_seeds: Mapping[str, int] | None = None  # for `sweep compare`: the fresh seeds of these groups' leaders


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


def train_sweep(plan: Plan, options: RunOptions, display: ProgressDisplay) -> Conclusion:
    """Trains what the sweep lacks. Raises `Refused` before any training, or `Interrupted` after saving all results."""
    deadline = time.monotonic() + (options.time_limit or inf)
    if plan.record.imported:
        raise Refused(f"{plan.name} was imported, so there is nothing to train. See: sweep report {plan.reference}")
    options.placement.check(plan)
    store, findings, remote = plan.store, None, options.placement.is_remote(plan)
    if not store.database.has_tables():  # so that a refusal leaves no folder behind
        Schedule(plan, None, options.confirming)  # only to raise `Refused`
        findings = probe(plan, remote)
    with writing(store, plan.name):
        display.say(f"Results folder: {store.results}")
        rerun = reruns.begin(
            store, plan.name, "stale" if options.rerun == "stale" else "all" if options.rerun else None
        )
        if rerun and rerun.token == store.activity(plan.name).rerun_token:
            display.say("Going on with the unfinished rerun. To begin another, first run once without --rerun.")
        schedule = Schedule(plan, rerun, options.confirming, options.leader_seeds)
        changes = list(schedule.notices)
        if rerun and (stopped := [key[:8] for key in dict.fromkeys(schedule.stopped)]):
            cure = "To include one: sweep stop RUN --undo"
            changes.append(f"A rerun leaves out the stopped runs: {first_few(stopped, 5)}. {cure}")
        for warning in (*plan.warnings, *changes):
            display.say(f"Warning: {warning}")
        findings = findings or (probe(plan, remote) if schedule.has_work else None)
        store.save_sweep(plan.record)
        schedule.save()  # before `mark`: an unfinished rerun's results can be found only while its token is stored
        store.mark(plan.name, rerun_token=rerun and rerun.token)
        view = StudyView(plan, display.say)
        if findings is None:  # there is nothing to train
            schedule.advance()  # it trains nothing, but logs the decisions
            return _conclude(plan, schedule, view, display, None)
        outdate_page(store, plan.name, plan.reference)
        loop = Loop(plan, schedule, findings, executors.start(plan, options.placement, findings), view, display)
        loop.run(deadline)
        if loop.signals:
            _leave(plan, schedule, view, display)
            raise Interrupted(loop.signals[0])
        return _conclude(plan, schedule, view, display, loop.halted)


def _leave(plan: Plan, schedule: Schedule, view: StudyView, display: ProgressDisplay) -> None:
    results, until = schedule.results(), time.monotonic() + LAST_SYNC
    states = count_states(results)
    with contextlib.suppress(*STORAGE_FAULTS):  # nothing is lost, since the outcome files hold every result
        schedule.save()
        renewal = Renewal(plan)
        renewed = renewal.without_old(results, live=False)
        states, results = count_states(renewed), renewal.with_notice(results, renewed)
        view.finish(results, lambda: time.monotonic() > until)
        if states["total"] <= MOST_RUNS_AFTER_CTRL_C:
            refresh_page(plan.store, results)
    finished = states["done"] + states["diverged"] + states["stopped"]
    display.say(f"Interrupted with {finished} of {states['total']} runs finished. Run the same command to go on.")


def _conclude(
    plan: Plan, schedule: Schedule, view: StudyView, display: ProgressDisplay, halted: str | None
) -> Conclusion:
    results = schedule.results()
    try:
        schedule.save()
        plan.store.keep_scores(plan.name, [group.scoring for group in plan.groups])
        if not halted and not schedule.failures:
            plan.store.mark(plan.name, rerun_token=None)
        for warning in view.finish(results):
            display.say(warning)
        refresh_page(plan.store, results)
    except STORAGE_FAULTS as error:
        halted = halted or explain_fault(plan.store, error)
    failed = {key: result for key, result in distinct_runs(results.groups).items() if result.state == "failed"}
    return Conclusion(results, len(schedule.trained), tuple((failed | schedule.failures).values()), halted)
