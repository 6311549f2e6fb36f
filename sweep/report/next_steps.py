"""What the summary advises doing next, with the command that does it."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from sweep.analysis.groups import SEEDS_FOR_A_VERDICT, Analysis, Standing
from sweep.analysis.settling import FIRST_LOOK, Projection, next_look, project
from sweep.analysis.suspicions import equal_configs
from sweep.model import GroupResults, Settling, SweepResults
from sweep.report.comparison.view import reference
from sweep.report.numbers import count
from sweep.search_spaces.structure import SettleKeys

MOST_SEEDS_ADVISED = 200


@dataclass(frozen=True)
class Advice:
    text: str
    command: str


def advice(results: SweepResults, group: GroupResults, analysis: Analysis) -> list[Advice]:
    if not all(config.trainer.traits.trainable for config in group.configs):
        return []
    sweep = reference(results)
    if len(results.groups) > 1 or group.name != "main":  # --group may have left this one alone
        sweep += f" --group {shlex.quote(group.name)}"
    samples = [standing.sample for standing in analysis.ranked]
    if not analysis.finished:
        pending = sum(sample.pending for sample in samples) + group.runs_to_come
        left = f"{count(pending, 'run')} still to finish." if pending else "The race has rounds to go."
        return [Advice(f"{left} If the sweep has stopped, resume it:", f"sweep run {sweep}")]
    if all(result.failure and result.failure.reason == "no score" for result in group.runs):
        return []  # the same command would fail alike, and a caution has the cure
    if failed := sum(standing.sample.failed for standing in analysis.finalists):
        if all(result.outcome and result.outcome.end == "finished" for result in group.runs if result.failure):
            return []  # they finished without a score, and the same command would not train them again
        return [Advice(f"{count(failed, 'run')} failed. Fix the cause, and then run:", f"sweep run {sweep}")]
    if analysis.leader is None:
        return []
    if any(analysis.leader.key in keys for keys in equal_configs(group)):
        return []  # more seeds would be equal too, and a warning has the cure
    fresh = analysis.fresh.get(analysis.leader.key)
    confirm = Advice("Part of the leader's score may be luck. Check it on fresh seeds:", f"sweep confirm {sweep}")
    steps = [confirm] if len(samples) > 1 and (fresh is None or fresh.missing) else []
    if len(samples) == 1 and samples[0].n == 1:
        command = f"sweep run {_with_flag(sweep, '--min-seeds', '', SEEDS_FOR_A_VERDICT)}"
        return [Advice("More seeds would give an interval:", command)]
    if analysis.winner or analysis.settled == "close" or not _can_be_settled(analysis):
        return steps
    if group.settling is None:
        return [Advice(_cost_of_settling(group, analysis), f"sweep run {sweep} --settle")]
    has_groups = {each.name for each in results.groups} != {"main"}
    path = f"groups.{group.name}." * has_groups + "settle.seeds="
    return _higher_limit(group, group.settling, analysis, sweep, path) or steps


def _can_be_settled(analysis: Analysis) -> bool:
    """Whether settling could help.

    It can't if stops left nothing to compare, or if the rivals rank lower for diverging.
    """
    rivals = [each.sample for each in analysis.other_contenders]
    hopeless = bool(rivals) and all(sample.unstable and sample.n >= SEEDS_FOR_A_VERDICT for sample in rivals)
    return analysis.leader in analysis.compared and len(analysis.compared) > 1 and not hopeless


def _cost_of_settling(group: GroupResults, analysis: Analysis) -> str:
    entrants, envs = analysis.compared, len(group.envs)
    limit = max(SettleKeys.seeds, *(each.sample.n for each in entrants))
    most = sum(limit - each.sample.n for each in entrants) * envs
    what = "To find a winner, --settle adds seeds to the best few."
    difference = "a difference in scaled score that is" if envs > 1 else "a difference"
    if not most:
        return "Settling gives a verdict that holds however often you look. A higher settle.seeds adds more seeds:"
    if (likely := _projection(entrants, len(entrants), limit, None)) is None:
        least = sum(max(0, FIRST_LOOK - each.sample.n) for each in entrants) * envs
        return f"{what} That takes from {least:,} to {_more_runs(group, most)}:"
    runs = _more_runs(group, likely.more_seeds * envs)
    if likely.settles:
        return f"{what} If the differences are as they look, that takes about {runs}, and at most {most:,}:"
    return (
        f"{what} They are close, so it may take about {runs}, which brings them to its limit of {limit} seeds. "
        f"To stop sooner, add --set settle.within=X, where X is {difference} too small to matter:"
    )


def _higher_limit(group: GroupResults, settling: Settling, analysis: Analysis, sweep: str, path: str) -> list[Advice]:
    contenders = [each for each in analysis.compared if each.contender]
    likely = _projection(contenders, len(analysis.compared), MOST_SEEDS_ADVISED, settling.within)
    if likely is None or not likely.settles or settling.seeds >= MOST_SEEDS_ADVISED:
        return []
    limit = next_look(max(likely.last_look, settling.seeds) * 5 // 4, 2 * MOST_SEEDS_ADVISED)  # with room for bad luck
    seeds = max(likely.more_seeds, (next_look(settling.seeds, limit) - settling.seeds) * len(contenders))
    runs = _more_runs(group, seeds * len(group.envs))
    text = f"If the differences are as they look, a higher limit would settle it in about {runs}:"
    return [Advice(text, f"sweep run {_with_flag(sweep, '--set', path, limit)}")]


def _more_runs(group: GroupResults, runs: int) -> str:
    """With `per_env`, the advised command also settles the other environments, which have their own costs."""
    return count(runs, "more run") + " on this environment alone" * group.per_env


def _projection(entrants: Sequence[Standing], configs: int, limit: int, within: float | None) -> Projection | None:
    """None if some have too few seeds to show their spread."""
    estimates = [each.sample.estimate for each in entrants if each.sample.estimate and each.sample.n > 1]
    return project(estimates, configs, limit, within) if len(estimates) == len(entrants) > 1 else None


def _with_flag(sweep: str, flag: str, prefix: str, number: int) -> str:
    """The command's words, with `flag` and its new value in place of any whose value begins with `prefix`."""
    words = shlex.split(sweep)
    for at in reversed(range(len(words) - 1)):
        if words[at] == flag and words[at + 1].startswith(prefix):
            del words[at : at + 2]
    return shlex.join([*words, flag, f"{prefix}{number}"])
