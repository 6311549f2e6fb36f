"""What `sweep plan` tells: how much would run, for how long, and which settings can have no effect."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean

import psutil

from sweep.agent_warnings import without_effect
from sweep.model import GroupResults, RunResult, SweepResults
from sweep.planning.groups import GroupPlan
from sweep.planning.plan import Plan
from sweep.planning.probing import Findings, agent_tasks
from sweep.planning.survey import distinct_runs

HAS_RESULT = ("done", "diverged", "stopped")
RUNS_PER_WORKER = 1.25  # with fewer in flight, workers wait for slow runs a quarter of the time or more


@dataclass(frozen=True)
class GroupSize:
    """How much one group trains. Its fresh seeds are not among the runs."""

    plan: GroupPlan
    results: GroupResults
    configs: int
    runs: int
    done: int


@dataclass(frozen=True)
class Forecast:
    configs: int
    runs: int
    done: int
    groups: tuple[GroupSize, ...]
    seconds: float | None  # None until a run like the missing ones has been timed
    warnings: tuple[str, ...]


def forecast(plan: Plan, results: SweepResults, findings: Findings, workers: int) -> Forecast:
    runs = [result for result in distinct_runs(results.groups).values() if result.phase == "tune"]
    unknown_runs = sum(seen.runs_to_come for seen in results.groups)
    unknown_configs = sum(seen.configs_to_come for seen in results.groups)
    warnings = [*plan.warnings, *filter(None, [idle_workers(plan, workers) if unknown_runs else None])]
    for group in plan.groups:
        title = f"{group.name}: " if len(plan.definition.groups) > 1 else ""
        checks = (
            without_effect(group.group, group.samples),
            _stacks(plan, group, findings),
            _memory(group, findings, workers),
        )
        warnings += [title + text for check in checks for text in check]
    return Forecast(
        configs=len({config.key for seen in results.groups for config in seen.configs}) + unknown_configs,
        runs=len(runs) + unknown_runs,
        done=sum(result.state in HAS_RESULT for result in runs),
        groups=tuple(map(_size, plan.groups, results.groups)),
        seconds=_seconds(runs, unknown_runs, workers),
        warnings=tuple(dict.fromkeys(warnings)),
    )


def idle_workers(plan: Plan, workers: int) -> str | None:
    """A warning, if the sweep's searches keep too few runs in flight for so many workers."""
    limits = [group.parallel or math.inf for group in plan.groups]
    places = workers * (plan.definition.resources.stack or 1)
    if sum(limits) >= places * RUNS_PER_WORKER:
        return None
    key = "search.parallel" if plan.groups[0].group.search else "race.parallel"
    return (
        f"The search has at most {sum(limits)} runs in flight, so some of the {workers} workers will be idle. "
        f"To keep them busy, set {key}: {math.ceil(2 * places / len(limits))}. "
        "The search does less well if that is over a third of its budget, so you may want to raise the budget too."
    )


def _size(group: GroupPlan, seen: GroupResults) -> GroupSize:
    runs = [result for result in seen.runs if result.phase == "tune"]
    configs, total = len(seen.configs) + seen.configs_to_come, len(runs) + seen.runs_to_come
    done = sum(result.state in HAS_RESULT for result in runs)
    return GroupSize(group, seen, configs, total, done)


def _seconds(runs: list[RunResult], unknown: int, workers: int) -> float | None:
    """Estimates the time from the pace of finished runs. It uses a configuration's own runs where it has any."""
    paces: defaultdict[str | None, list[float]] = defaultdict(list)
    for result in runs:
        if result.state == "done" and result.outcome:
            for like in (result.config, None):
                paces[like].append(result.outcome.seconds / (result.run.steps or 1))
    if not paces:
        return None
    pace = {like: fmean(values) for like, values in paces.items()}
    missing = [result for result in runs if result.state not in HAS_RESULT]
    costs = [pace.get(result.config, pace[None]) * (result.run.steps or 1) for result in missing]
    costs += [pace[None] * (runs[0].run.steps or 1)] * unknown
    return max(sum(costs) / workers, *costs, 0.0)


def _stacks(plan: Plan, group: GroupPlan, findings: Findings) -> Iterator[str]:
    if not group.group.builtin and (group.group.resources.stack or 1) > 1:
        yield "resources.stack has no effect, since only agents are stacked, and not functions or commands."
    for task in agent_tasks(plan, group) if group.group.builtin else ():
        if task.stack_size > 1 and (reason := findings.agents.why_alone(task)):
            yield f"{task.run.trainer.name} trains alone, and not in a stack, because {reason}."


def _memory(group: GroupPlan, findings: Findings, workers: int) -> Iterator[str]:
    needed = findings.memory.get(group.name, 0) * workers * (group.group.resources.stack or 1)
    present = psutil.virtual_memory().total
    if needed > 0.8 * present:
        yield (
            f"The replay buffers of {workers} workers need {needed / 2**30:.1f} GiB, and this machine has "
            f"{present / 2**30:.1f} GiB of memory. Lower buffer_size, resources.workers or resources.stack."
        )
