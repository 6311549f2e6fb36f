"""A sweep's results as they stand, read without training or writing anything."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import get_args

from sweep.analysis.scores import judge
from sweep.model import Config, GroupResults, RunResult, Scoring, State, SweepResults
from sweep.planning import settling, staleness
from sweep.planning.course import as_logged, changed_promotions, with_fresh_seeds, with_settling
from sweep.planning.outcomes import KnownRuns
from sweep.planning.plan import Plan, Selection, make_plan
from sweep.planning.probing import refuse_if_faulty
from sweep.planning.renewal import Renewal
from sweep.search_spaces.writing import dump
from sweep.state.runs import lineage
from sweep.storage.locks import running_runs


def open_plan(selection: Selection) -> Plan:
    plan = make_plan(selection)
    refuse_if_faulty(plan)
    return plan


def survey(plan: Plan) -> SweepResults:
    """Returns the sweep's results, with a notice if a rerun is unfinished."""
    results, renewal = read_results(plan), Renewal(plan)
    return renewal.with_notice(results, renewal.without_old(results, live=False))


def read_results(plan: Plan) -> SweepResults:
    """As `survey`, without that notice. It is for callers that need `Renewal.without_old` themselves."""
    if plan.record.imported:
        return gather(plan, list(_imported(plan)))
    known, logs = KnownRuns(plan), plan.store.logs(plan.name)
    running = frozenset(running_runs(plan.store, plan.name))
    groups, notices = [], []
    for group in plan.groups:
        log = logs.get(group.scope, ())
        course = with_settling(as_logged(group, log, known), logs, known)
        course = with_fresh_seeds(course, known, group.group.confirm, running)
        groups.append(course.results(known, running))
        if change := changed_promotions(group, log, known):
            notices.append(f"{change} The ranking follows the old promotions until: sweep run {plan.reference}")
    if settling.is_left_out(plan, logs):
        cure = f"To include them, add --settle, or give the stored sweep's name, {plan.name}, in place of its file."
        notices.append(f"{settling.LEFT_OUT} {cure}")
    return gather(plan, groups, notices)


def gather(plan: Plan, groups: Sequence[GroupResults], notices: Sequence[str] = ()) -> SweepResults:
    definition = "" if plan.record.imported else dump(plan.definition.document)
    if not plan.record.imported:
        notices = [*plan.warnings, *staleness.notices(plan, distinct_runs(groups).values()), *notices]
    return SweepResults(plan.name, tuple(groups), plan.store.results, definition, plan.reference, tuple(notices))


def distinct_runs(groups: Iterable[GroupResults]) -> dict[str, RunResult]:
    """Lists each run once. A run that is done for one group but not for another is listed as not done."""
    runs: dict[str, RunResult] = {}
    for result in (result for group in groups for result in group.runs):
        if result.run.key not in runs or result.state in ("failed", "running", "pending"):
            runs[result.run.key] = result
    return runs


def count_states(results: SweepResults) -> dict[str, int]:
    states = Counter(result.state for result in distinct_runs(results.groups).values())
    states["pending"] += sum(group.runs_to_come for group in results.groups)
    return {"total": states.total()} | {state: states[state] for state in get_args(State)}


def left_behind(plan: Plan, results: SweepResults) -> list[RunResult]:
    """Returns the stored runs that were once part of the sweep, and no longer are."""
    current = {run.key for result in distinct_runs(results.groups).values() for run in lineage(result.run)}
    members = {key: config for key, config in plan.store.members(plan.name).items() if key not in current}
    return _stored_results(plan, members, plan.groups[0].scoring)


def _stored_results(plan: Plan, members: dict[str, str], scoring: Scoring) -> list[RunResult]:
    outcomes = plan.store.outcomes(members)
    results = []
    for key, run in plan.store.runs(members).items():
        judged = judge(outcomes[key], scoring)
        standing = (judged.state, judged.score, judged.censored, outcomes[key], judged.failure)
        results.append(RunResult(run, members[key], run.phase, *standing))
    return sorted(results, key=lambda result: (result.config, result.run.env or "", result.run.seed))


def _imported(plan: Plan) -> Iterator[GroupResults]:
    """Yields an imported sweep's groups, which `sweep.imported` has stored. A run in no group joins the first."""
    document, members = plan.record.document, plan.store.members(plan.name)
    labels = document.get("params", {}).get("labels", {})
    listed = {name: set(group["params"]["runs"]) for name, group in document.get("groups", {}).items()}
    listed.setdefault(plan.definition.groups[0].name, set()).update(set(members).difference(*listed.values()))
    for group in plan.groups:
        own = {key: config for key, config in members.items() if key in listed.get(group.name, ())}
        runs = _stored_results(plan, own, group.scoring)
        configs = {r.config: Config(r.run.trainer, r.run.params, r.run.identity, labels.get(r.config)) for r in runs}
        envs = tuple(sorted({result.run.env for result in runs}, key=str))
        yield GroupResults(group.name, envs, tuple(configs.values()), tuple(runs), group.scoring)
