"""A sweep's results without those that an unfinished rerun is going to replace."""

from collections.abc import Collection
from dataclasses import replace

from sweep.model import RunResult, SweepResults
from sweep.planning.groups import GroupPlan
from sweep.planning.plan import Plan
from sweep.planning.staleness import CurrentCode
from sweep.report.numbers import count
from sweep.state.runs import Rerun, duty_of
from sweep.trainers.rereading import CurvesSoFar


class Renewal:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._code = CurrentCode(plan)

    def without_old(self, results: SweepResults, live: bool) -> SweepResults:
        """Shows each run that still has its old result as pending. If the sweep is `live`, it may be running."""
        activity = self._plan.store.activity(self._plan.name)
        if activity.rerun_token is None:
            return results
        rerun, running = Rerun.of(activity.rerun_token), activity.running if live else ()
        groups = (
            replace(found, runs=tuple(self._unless_old(result, group, rerun, running) for result in found.runs))
            for group, found in zip(self._plan.groups, results.groups, strict=True)
        )
        return replace(results, groups=tuple(groups))

    def command(self) -> str:
        """The command that goes on with the sweep. It has the rerun's flag, without which the rerun is given up."""
        token = self._plan.store.activity(self._plan.name).rerun_token
        flag = "" if token is None else " --rerun-stale" if Rerun.of(token).scope == "stale" else " --rerun"
        return f"sweep run {self._plan.reference}{flag}"

    def with_notice(self, results: SweepResults, renewed: SweepResults) -> SweepResults:
        """Adds a notice of how many `results` a rerun has yet to replace. `renewed` is what `without_old` returned."""
        if renewed is results:
            return results
        pairs = (zip(a.runs, b.runs, strict=True) for a, b in zip(results.groups, renewed.groups, strict=True))
        old = {shown.run.key for group in pairs for shown, unless_old in group if shown is not unless_old}
        text = f"A rerun is unfinished, so the old results of {count(len(old), 'run')} are still shown."
        notice = f"{text} If it is not training now, go on with: {self.command()}"
        return replace(results, notices=(notice, *results.notices)) if old else results

    def _unless_old(self, result: RunResult, group: GroupPlan, rerun: Rerun, running: Collection[str]) -> RunResult:
        run, known = result.run, result.outcome
        if known is None or known.end == "failed" or result.failure or result.by_hand:
            return result
        changed = rerun.scope == "stale" and self._code.change(result) is not None
        duty = duty_of(result, rerun, self._code.fingerprint(run, result.config), changed)
        if duty is None or duty.generation in (None, known.generation):
            return result
        if run.key not in running:
            return RunResult(run, result.config, result.phase, "pending")
        so_far = CurvesSoFar(run, self._plan.store.results, group.source, duty.generation)
        return RunResult(run, result.config, result.phase, "running", so_far=so_far)
