"""Patterns in a group's results that usually mean a mistake in the script or the sweep file."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from sweep.analysis.curves import start_of
from sweep.analysis.stability import curve_of
from sweep.model import Curve, GroupResults, RunResult

COMPLETE = 0.9  # a curve that covers less of its run's steps ends well before them

Slot = tuple[str | None, int]  # an environment and a seed


@dataclass(frozen=True)
class ShortRun:
    result: RunResult
    last: float  # its curve's last step
    expected: float


def short_runs(group: GroupResults) -> list[ShortRun]:
    """The runs that count as done, though their curves end well before `steps`, or else before the others' curves."""
    curves = [
        (r, curve) for r in group.runs if _must_reach_the_end(r, curve := curve_of(r, group.scoring.metric), group)
    ]
    if all(len(curve.steps) == 1 and curve.steps[0] <= 1 for _, curve in curves):  # one final value, at no real step
        return []
    usual = _usual_ends(curves)
    found = [
        ShortRun(result, curve.steps[-1], expected)
        for result, curve in curves
        if (expected := result.run.steps or usual.get(result.run.env))
        and _reach(curve, result.run.steps) < COMPLETE * expected
    ]
    # Without `steps`, a configuration that is short on all its seeds probably has a length of its own.
    seeds, short = Counter(result.config for result, _ in curves), Counter(each.result.config for each in found)
    return [
        each
        for each in found
        if each.result.run.steps or not 1 < short[each.result.config] == seeds[each.result.config]
    ]


def _must_reach_the_end(result: RunResult, curve: Curve, group: GroupResults) -> bool:
    """A built-in agent always does, and a script may stop once it has reached the threshold."""
    solved = group.scoring.reduce == "steps_to" and not result.censored
    counts_steps = bool(curve.steps) and curve.order in ("forward", "unordered")
    return result.state == "done" and result.run.trainer.kind != "agent" and counts_steps and not solved


def _reach(curve: Curve, steps: int | None) -> float:
    """How far the run may have trained: to just before its next point. A counter that began past `steps` is offset."""
    start, last = start_of(curve), curve.steps[-1]
    gap = (last - curve.steps[0]) / (len(curve.steps) - 1) if len(curve.steps) > 1 else 0
    return last + 0.99 * gap - (start if steps and start >= steps else 0)


def _usual_ends(curves: Sequence[tuple[RunResult, Curve]]) -> dict[str | None, float]:
    """For each environment on which half of the curves or more end together, the step at which they do."""
    ends = defaultdict(list)
    for result, curve in curves:
        ends[result.run.env].append(curve.steps[-1])
    middles = {env: statistics.median_high(steps) for env, steps in ends.items()}
    together = {env: sum(abs(step - middles[env]) <= middles[env] / 50 for step in ends[env]) for env in ends}
    return {env: middles[env] for env in ends if 2 * together[env] >= len(ends[env])}


def equal_configs(group: GroupResults) -> list[list[str]]:
    """The sets of configurations that gave the same numbers on every seed that they share, beyond coincidence."""
    measured: defaultdict[str, dict[Slot, Hashable]] = defaultdict(dict)
    runs = defaultdict(list)
    for result in sorted(group.runs, key=lambda result: (result.run.seed, str(result.run.env))):
        if result.state == "done" and result.phase == "tune":
            measured[result.config][result.run.env, result.run.seed] = _measurements(result, group.scoring.metric)
            runs[result.config].append(result)
    by_first_run: defaultdict[Hashable, list[list[str]]] = defaultdict(list)
    for key in (config.key for config in group.configs if config.key in measured):
        sets = by_first_run[next(iter(measured[key].items()))]
        alike = next((keys for keys in sets if _agree(measured[keys[0]], measured[key])), None)
        if alike is None:
            sets.append([key])
        else:
            alike.append(key)
    return [
        keys
        for sets in by_first_run.values()
        for keys in sets
        if len(keys) > 1 and _is_telling(min((runs[key] for key in keys), key=len), group, len(keys) == len(measured))
    ]


def _measurements(result: RunResult, metric: str) -> Hashable:
    """Of your own code's metrics only the scored one counts, since others, such as speed, differ in every run."""
    curves = list(_curves(result, metric))
    return result.score, *((curve.steps, tuple(filter(math.isfinite, curve.values))) for curve in curves)


def _curves(result: RunResult, metric: str) -> Iterator[Curve]:
    yield curve_of(result, metric)
    if result.run.trainer.kind == "agent":
        yield curve_of(result, "train_return")


def _agree(one: Mapping[Slot, Hashable], other: Mapping[Slot, Hashable]) -> bool:
    return all(other[slot] == numbers for slot, numbers in one.items() if slot in other)


def _is_telling(runs: Sequence[RunResult], group: GroupResults, all_equal: bool) -> bool:
    """Two agents that never learn both score -200, and two that solve a task both score 1. That is no surprise."""
    values = {value for run in runs for curve in _curves(run, group.scoring.metric) for value in curve.values}
    values = values or {run.score for run in runs if run.score is not None}
    if runs[0].run.trainer.kind == "agent":
        return len(values) > 2
    return all_equal or len(values) > 2 or any(float(f"{value:.5g}") != value for value in values)
