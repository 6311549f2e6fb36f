"""`search.start`: the configurations that a search tries first, and the results of an earlier sweep that it borrows."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from sweep.analysis.magnitudes import mean
from sweep.analysis.scores import judge, sign_of
from sweep.model import Params, Run, Scoring
from sweep.planning.groups import GroupPlan
from sweep.search_spaces.definition import Group
from sweep.search_spaces.groups import separately_tuned
from sweep.search_spaces.nodes import Node
from sweep.search_spaces.problems import Problem, did_you_mean, listed, problem_at
from sweep.search_spaces.settings import flatten
from sweep.search_spaces.spaces import canonical
from sweep.storage.decisions import proposals_in
from sweep.storage.store import Store

RUNS_PER_START = 25  # for every so many runs of its budget, a search tries one of the earlier sweep's best
MOST_STARTS = 5


def attach_list(group: GroupPlan) -> Iterator[Problem]:
    """Gives the group the configurations that `search.start` lists, and yields what is wrong with them."""
    for node in group.group.source.at("search", "start").items:
        values = group.domain.complete(flatten(node.plain()))
        if problems := list(_wrong_names(group, node, values)) or group.refusals(values, node.place):
            yield from problems
        else:
            group.starts += (values,)


def _wrong_names(group: GroupPlan, node: Node, values: Params) -> Iterator[Problem]:
    domain, given = group.domain, flatten(node.plain())
    inside = tuple(f"{name}." for name in domain.space)
    for name, value in given.items():
        is_known = name in domain.space or name.startswith(inside) or (isinstance(value, Mapping) and value)
        if not is_known and (name not in domain.fixed or canonical(domain.fixed[name]) != canonical(value)):
            cure = did_you_mean(name, domain.space) or " Search it too, or set it in params."
            yield problem_at(node.place.inside(name), f"is not in search.space.{cure}")
    if missing := domain.lacking(values):
        yield problem_at(node.place, f"has no value for {listed(missing, 'and')}. Give one here, or in params.")


def attach_sweep(group: GroupPlan, name: str, store: Store, theirs: Sequence[Group]) -> Iterator[Problem]:
    """Gives the group the results and the best configurations of the stored sweep `name`, whose groups are `theirs`."""
    scoring = next((each for each in theirs if each.name == group.name), theirs[0]).score.scoring
    helpers = _helpers(name, store, theirs) if any(entry.config.helpers for entry in group.samples) else {}
    group.borrowed = _results(group, name, store, scoring, helpers)
    if not group.borrowed:
        names = listed(list(group.domain.space)[:5])
        cure = f"Name a sweep that has finished runs with several values of {names}."
        yield problem_at(group.group.place("search", "start"), f"is {name}, which has nothing to learn from. {cure}")
    # Each mean is shrunk as if it had one more seed with an average score, so that few seeds count for less.
    ranked = sorted(group.borrowed, key=lambda result: -sum(result[1]) / (len(result[1]) + 1))
    inside = (values for values, _ in ranked if group.domain.holds(values) and group.key_of(values))
    count = min(MOST_STARTS, max(1, (group.group.budget or 0) // len(group.group.envs) // RUNS_PER_START))
    group.starts = tuple(values for values, _ in zip(inside, range(count), strict=False))


def _helpers(name: str, store: Store, groups: Sequence[Group]) -> dict[str, Params]:
    """Returns a stored sweep's helper values for `derived`, which its runs don't hold, by the key of seed 0's run."""
    logs = store.logs(name)
    found: dict[str, Params] = {}
    for plan in (GroupPlan(name, part) for each in groups if each.formulas.derived for part in separately_tuned(each)):
        if plan.space and not plan.problems:
            plan.resume_sampler(logs)
            for values in proposals_in(logs.get(plan.scope, ())):
                plan.key_of(values)  # which adds it to the entries
        found |= {run.key: entry.config.helpers for entry in plan.entries.values() for run in entry.runs.values()}
    return found


def _results(
    group: GroupPlan, name: str, store: Store, scoring: Scoring, helpers: Mapping[str, Params]
) -> list[tuple[Params, list[float]]]:
    """Each configuration's values of the searched names, and its scores. Empty if those values never differ."""
    members = store.members(name)
    # Leave out fresh seeds. If this search chooses the same leader, they will be its fresh seeds too.
    runs = [run for run in store.runs(members).values() if run.phase == "tune"]
    outcomes = store.outcomes(members)
    trainers = {entry.config.trainer.name for entry in group.samples}
    alike = [run for run in runs if run.trainer.name in trainers] or runs
    tasks: defaultdict[object, list[tuple[Run, float]]] = defaultdict(list)
    for run in sorted(alike, key=lambda run: run.key):
        judged = judge(outcomes[run.key], scoring)
        if judged.state in ("done", "diverged"):
            score = -np.inf if judged.score is None else judged.score * sign_of(scoring)
            tasks[run.env, run.steps].append((run, score))
    found: dict[str, tuple[Params, list[float]]] = {}
    for run, score in (pair for task in tasks.values() for pair in _standardised(task)):
        given = flatten({**(helpers.get(run.on_seed(0).key, {}) if helpers else {}), **run.params})
        values = group.domain.as_searched(given | ({"agent": run.trainer.name} if group.group.builtin else {}))
        found.setdefault(canonical(values), (values, []))[1].append(score)
    return list(found.values()) if len(found) > 1 else []


def _standardised(task: list[tuple[Run, float]]) -> list[tuple[Run, float]]:
    """The scores of one environment, on a scale that they share with the others. A diverged run counts as the worst."""
    if not (finite := [score for _, score in task if np.isfinite(score)]):
        return []
    centre, worst = mean(finite) / 2, min(finite)
    gaps = [max(score, worst) / 2 - centre for _, score in task]
    spread = mean([abs(gap) for gap in gaps]) or 1
    return [(run, gap / spread) for (run, _), gap in zip(task, gaps, strict=True)]
