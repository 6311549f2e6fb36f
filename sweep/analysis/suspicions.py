"""Patterns in a group's results that usually mean a mistake in the script or the sweep file."""

import math
import statistics
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from operator import sub

from sweep.analysis.curves import starting_step
from sweep.analysis.stability import curve_of, curve_to_draw, outline
from sweep.model import GroupResults, Outline, RunResult

COMPLETE = 0.9  # a curve that covers less of its run's steps ends well before them

Slot = tuple[str | None, int]  # an environment and a seed


@dataclass(frozen=True)
class ShortRun:
    result: RunResult
    last: float  # its curve's last step
    expected: float


def short_runs(group: GroupResults) -> list[ShortRun]:
    """The runs that count as done, though their curves end well before `steps`, or else before the others' curves."""
    done = [(result, outline(result, group.scoring.metric)) for result in group.runs if result.state == "done"]
    curves = [(result, curve) for result, curve in done if _must_reach_the_end(result, curve, group)]
    if all(curve.points == 1 and curve.first <= 1 for _, curve in curves):  # one final value, at no real step
        return []
    usual = _usual_ends(curves)
    whole = {
        (r.config, r.run.env) for r, curve in curves if curve.last >= 0.98 * usual.get(r.run.env, (math.inf, 0))[0]
    }
    found = []
    for result, curve in curves:
        end, together = usual.get(result.run.env, (None, 0))
        expected = _expected_end(result, curve, end, together, (result.config, result.run.env) in whole)
        if expected and _reach(curve, result.run.steps) < COMPLETE * expected:
            # The last episode may be unfinished, and as long as the longest before it.
            steps = curve_of(result, group.scoring.metric).steps
            if _reach(curve, result.run.steps, max(map(sub, steps[1:], steps), default=0)) < COMPLETE * expected:
                found.append(ShortRun(result, curve.last, expected))
    return found


def _expected_end(
    result: RunResult, curve: Outline, usual: float | None, together: int, a_seed_is_whole: bool
) -> float | None:
    """Returns the step at which the run should end, or None if that is not known.

    `usual` is the step at which at least half of the runs end, and `together` is how many end there. `a_seed_is_whole`
    says that another seed of this configuration gets that far.
    """
    steps = result.run.steps
    if curve.order == "numbered":
        # The counter may not count training steps. It may count log calls or episodes, whose numbers vary.
        counts_steps = bool(steps and usual and COMPLETE * steps <= usual <= steps / COMPLETE)
        return usual if counts_steps or (a_seed_is_whole and together > 1) else None
    lengths = (value for value in result.run.params.values() if type(value) in (int, float))
    has_own_length = any(COMPLETE * length <= curve.last <= length / COMPLETE for length in lengths)
    return steps or (None if has_own_length and not a_seed_is_whole else usual)


def _must_reach_the_end(result: RunResult, curve: Outline, group: GroupResults) -> bool:
    """Whether an early end is suspicious. A built-in agent never ends early, and a script may at its threshold."""
    solved = group.scoring.reduce == "steps_to" and not result.censored
    return (
        not result.run.trainer.traits.reaches_end and bool(curve.points) and curve.order != "restarted" and not solved
    )


def _reach(curve: Outline, steps: int | None, gap: float | None = None) -> float:
    """Returns how far the run may have trained, which is to just before its next point would have come.

    A counter that began beyond `steps` is measured from where it began.
    """
    start = starting_step(curve.first, curve.last, curve.points) if curve.start is None else curve.start
    if gap is None:
        gap = (curve.last - curve.first) / (curve.points - 1) if curve.points > 1 else 0
    return curve.last + 0.99 * gap - (start if steps and start >= steps else 0)


def _usual_ends(curves: Sequence[tuple[RunResult, Outline]]) -> dict[str | None, tuple[float, int]]:
    """For each environment on which half of the curves or more end together, that step and their number."""
    ends = defaultdict(list)
    for result, curve in curves:
        ends[result.run.env].append(curve.last)
    middles = {env: statistics.median_high(steps) for env, steps in ends.items()}
    together = {env: sum(abs(step - middles[env]) <= middles[env] / 50 for step in ends[env]) for env in ends}
    return {env: (middles[env], together[env]) for env in ends if 2 * together[env] >= len(ends[env])}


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
    equal = [keys for sets in by_first_run.values() for keys in sets if len(keys) > 1]
    everywhere = sum(map(len, equal)) == len(measured)
    return [keys for keys in equal if _is_telling(min((runs[key] for key in keys), key=len), group, everywhere)]


def _measurements(result: RunResult, metric: str) -> Hashable:
    return result.score, *(outline(result, name).digest for name in _compared(result, metric))


def _compared(result: RunResult, metric: str) -> list[str]:
    """Of your own code's metrics only the scored one counts, since others, such as speed, differ in every run."""
    episodes = result.run.trainer.traits.episode_metric
    return [metric, episodes] if episodes else [metric]


def _agree(one: Mapping[Slot, Hashable], other: Mapping[Slot, Hashable]) -> bool:
    return all(other[slot] == numbers for slot, numbers in one.items() if slot in other)


def _is_telling(runs: Sequence[RunResult], group: GroupResults, everywhere: bool) -> bool:
    """Whether equal results are suspicious. Two agents that never learn may both score -200, and that is not.

    It is suspicious if it happens `everywhere`, which means that every configuration has an equal.
    """
    values: set[float] = set()
    for curve in (curve_to_draw(run, name) for run in runs for name in _compared(run, group.scoring.metric)):
        values.update(value if value == value else math.nan for value in curve.values)  # a set tells NaNs apart
        if len(values) > 2:
            return True
    values = values or {run.score for run in runs if run.score is not None}
    if runs[0].run.trainer.traits.gets_inputs:
        return len(values) > 2
    repeated = everywhere and (len(values) > 1 or len(runs) > 1)
    return repeated or len(values) > 2 or any(float(f"{value:.5g}") != value for value in values)
