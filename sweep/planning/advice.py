"""What `sweep plan` tells: how much would run, for how long, and which settings can have no effect."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean

import psutil

from sweep.model import GroupResults, Round, RunResult, SweepResults
from sweep.planning.groups import GroupPlan
from sweep.planning.plan import Plan
from sweep.planning.probing import Findings
from sweep.planning.survey import distinct_runs
from sweep.search_spaces.problems import listed, shown
from sweep.validation import agent_config

HAS_RESULT = ("done", "diverged", "stopped")


@dataclass(frozen=True)
class GroupSize:
    name: str
    configs: int
    runs: int
    done: int
    confirm: int  # fresh seeds, which are not among the runs
    rounds: tuple[Round, ...]


@dataclass(frozen=True)
class Forecast:
    configs: int
    runs: int
    done: int
    groups: tuple[GroupSize, ...]
    seconds: float | None  # None until a run like the missing ones has been timed
    warnings: tuple[str, ...]


def forecast(plan: Plan, results: SweepResults, findings: Findings, workers: int) -> Forecast:
    pairs = list(zip(plan.groups, results.groups, strict=True))
    sizes = [_size(group, seen) for group, seen in pairs]
    runs = [result for result in distinct_runs(results.groups).values() if result.phase == "tune"]
    unknown_runs = sum(seen.runs_to_come for seen in results.groups)
    unknown_configs = sum(seen.configs_to_come for seen in results.groups)
    warnings = [str(warning) for warning in plan.definition.warnings]
    for group in plan.groups:
        title = f"{group.name}: " if len(plan.definition.groups) > 1 else ""
        warnings += map(str, group.warnings)
        warnings += [title + text for text in (*_without_effect(group), *_memory(group, findings, workers))]
    return Forecast(
        configs=len({config.key for seen in results.groups for config in seen.configs}) + unknown_configs,
        runs=len(runs) + unknown_runs,
        done=sum(result.state in HAS_RESULT for result in runs),
        groups=tuple(sizes),
        seconds=_seconds(runs, unknown_runs, workers),
        warnings=tuple(dict.fromkeys(warnings)),
    )


def _size(group: GroupPlan, seen: GroupResults) -> GroupSize:
    runs = [result for result in seen.runs if result.phase == "tune"]
    configs, total = len(seen.configs) + seen.configs_to_come, len(runs) + seen.runs_to_come
    done = sum(result.state in HAS_RESULT for result in runs)
    return GroupSize(group.name, configs, total, done, group.group.confirm, seen.rounds)


def _seconds(runs: list[RunResult], unknown: int, workers: int) -> float | None:
    """From the pace of the sweep's finished runs: the configuration's own where it has any."""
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


def _without_effect(group: GroupPlan) -> Iterator[str]:
    if not group.group.builtin:
        return
    written: defaultdict[str, list[str | None]] = defaultdict(list)  # for each use: why it has no effect, if so
    too_large: defaultdict[str, set[str]] = defaultdict(set)
    for entry in group.samples:
        for run in entry.runs.values():
            config = agent_config(run)
            reasons = config.inactive() | dict(config.warnings(run.steps or 0))
            for name in entry.candidate.params.keys() & run.params.keys():
                written[name].append(reasons.get(name))
            for name, reason in config.warnings(run.steps or 0):
                if name == "buffer_size":  # harmless, unless several such sizes are being compared
                    too_large[reason].add(shown(run.params[name]))
                elif name not in entry.candidate.params:
                    yield f"{name}, at its default of {shown(run.params[name])}: {reason}."
    for name, uses in sorted(written.items()):
        if name != "buffer_size" and all(uses):
            yield f"{name} has no effect, since {uses[0]}."
    for reason, sizes in too_large.items():
        if len(sizes) > 1:
            values = listed(sorted(sizes, key=float), "and")
            yield f"buffer_size {values} all train alike, since {reason}. Compare sizes below the run's steps."


def _memory(group: GroupPlan, findings: Findings, workers: int) -> Iterator[str]:
    needed, present = findings.memory.get(group.name, 0) * workers, psutil.virtual_memory().total
    if needed > 0.8 * present:
        yield (
            f"The replay buffers of {workers} workers need {needed / 2**30:.1f} GiB, and this machine has "
            f"{present / 2**30:.1f} GiB of memory. Lower buffer_size or resources.workers."
        )
