"""From a sweep's results to a comparison that is ready to show, or to the reason why there is none."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from sweep.analysis.comparison import ComparedMethods, ValuedMethod, compare, scored_envs, shared_envs
from sweep.analysis.methods import Env, Method, methods_of, parts_by_group
from sweep.analysis.scores import larger_is_better
from sweep.model import GroupResults, SweepResults
from sweep.report.labels import Labels, printable
from sweep.report.numbers import Precision, precision_of
from sweep.report.shortening import shorten_apart
from sweep.report.wording import score_name
from sweep.search_spaces.problems import Refused, first_few

MOST_METHODS = 50  # the pairs grow with the square of this


@dataclass(frozen=True)
class ComparisonView:
    results: SweepResults
    compared: ComparedMethods
    names: Mapping[str, str]  # what each method is called, by `Method.name`
    left_out: Sequence[str]  # the methods without a result

    def name(self, valued: ValuedMethod) -> str:
        return self.names[valued.method.name]

    def short_name(self, valued: ValuedMethod, width: int) -> str:
        """Cut in such a way that it still differs from every other method's."""
        return shorten_apart(self.names.values(), width)[self.name(valued)]

    def env_name(self, env: Env) -> str:
        return "score" if env is None else printable(env)

    def digits(self, env: Env) -> Precision:
        return self._digits[env]

    @cached_property
    def _digits(self) -> dict[Env, Precision]:
        methods = self.compared.methods
        found = {env: [m.estimates[env] for m in methods if env in m.estimates] for env in self.compared.scales}
        return {
            env: precision_of([each.mean for each in own], own[0].error if own else None) for env, own in found.items()
        }

    @property
    def any_tuned(self) -> bool:
        return any(valued.tunings for valued in self.compared.methods)

    @property
    def near(self) -> float:
        """How far from the best a configuration may be, in scaled units, and still count as near it."""
        return self.compared.scales[self.compared.shared[0]].near

    @property
    def is_scaled(self) -> bool:
        scales = self.compared.scales
        return len(scales) > 1 or any(scale.given for scale in scales.values())

    @cached_property
    def scaled_digits(self) -> Precision:
        """For the IQM, and all else that is in scaled units."""
        if not self.is_scaled:
            return self.digits(self.compared.shared[0])
        values = [valued.iqm for valued in self.compared.methods]
        return Precision(2 if len({f"{value:z.2f}" for value in values}) == len(set(values)) else 3)

    @property
    def scaled_name(self) -> str:
        return "scaled score" if self.is_scaled else score_name(self.compared.scoring, None)


def view_of(results: SweepResults, t_intervals: bool = False) -> ComparisonView:
    """Raises `Refused` if fewer than two methods have results on a common environment."""
    results = results.with_t_intervals(t_intervals)
    methods = checked_methods(results)
    labels = Labels(methods[0].group) if len(parts_by_group(results)) == 1 else None
    names = {method.name: labels.name(method.name) if labels else printable(method.name) for method in methods}
    scored = [method for method in methods if scored_envs(method)]
    left_out = [names[method.name] for method in methods if not scored_envs(method)]
    status = f"`sweep status {reference(results)}` shows what became of the runs."
    if len(scored) < 2:
        raise Refused(
            f"A comparison needs two methods with results, and there is none for {first_few(left_out)}. {status}"
        )
    if not shared_envs(scored):
        raise Refused(f"There is no environment on which every method of {results.name} has a score. {status}")
    return ComparisonView(results, compare(scored), names, left_out)


def checked_methods(results: SweepResults) -> list[Method]:
    """Returns the methods.

    Raises `Refused` for any fault that fresh seeds wouldn't mend, so call it before they train.
    """
    groups, cure = parts_by_group(results), "Give each method a group of its own, under `groups`."
    if len(groups) == 1 and results.groups[0].space is not None:
        raise Refused(f"The only group, {results.groups[0].name}, is a search, and so it is a single method. {cure}")
    for group in results.groups:
        if not group.decided or any(r.phase == "tune" and r.is_unfinished for r in group.runs):
            finish = f"Finish it first: sweep run {reference(results)}"
            raise Refused(f"The group {group.title} has runs left to train, so it can't be compared yet. {finish}")
    methods = methods_of(results)
    if len(methods) < 2:
        raise Refused(f"A comparison needs two methods, and {results.name} has only one configuration. {cure}")
    if len(methods) > MOST_METHODS:
        what = "groups. Choose some with --group" if len(groups) > 1 else "configurations. `sweep report` ranks them"
        raise Refused(
            f"A comparison takes at most {MOST_METHODS} methods, and {results.name} has {len(methods)} {what}."
        )
    if unvalued := [method.name for method in methods if method.held_out and not method.configs]:
        raise Refused(
            f"The imported results of {first_few(unvalued)} have no seeds to spare. Each configuration needs two or "
            "more: some to choose the leader, and others to score it. Import more seeds, or only the chosen one."
        )
    _check_scores([parts[0] for parts in groups.values()])
    if not set.intersection(*(set(method.group.envs) for method in methods)):
        raise Refused(f"The groups of {results.name} have no environment in common. Choose some with --group.")
    return methods


def looks_like_methods(results: SweepResults) -> bool:
    """Whether its groups have different trainers or tune the same names, and could be compared.

    The summary then says how. Groups that vary different names are more likely separate questions about one method.
    """
    if len(parts_by_group(results)) < 2:
        return False
    trainers = {frozenset(config.trainer.name for config in group.configs) for group in results.groups}
    tuned = {frozenset(Labels(group).varying) for group in results.groups}
    if len(trainers) < 2 and (len(tuned) > 1 or not any(tuned)):
        return False
    try:
        return bool(checked_methods(results))
    except Refused:
        return False


def _check_scores(groups: Sequence[GroupResults]) -> None:
    first, scales = groups[0], dict[str, tuple[str, tuple[float, float]]]()
    for group in groups:
        kinds = [(larger_is_better(g.scoring), g.scoring.reduce == "steps_to") for g in (first, group)]
        if kinds[0] != kinds[1]:
            raise Refused(
                f"The groups {first.name} and {group.name} differ in score.direction or score.reduce, so their scores "
                "can't be compared. Give them the same score, or choose others with --group."
            )
        for env, bounds in group.scoring.normalize.items():
            owner, known = scales.setdefault(env, (group.name, bounds))
            if tuple(known) != tuple(bounds):
                raise Refused(
                    f"The groups {owner} and {group.name} differ in score.normalize for {env}. All methods need the "
                    "same scale: write it once, at the top of the file."
                )


def reference(results: SweepResults) -> str:
    return results.reference or shlex.quote(results.name)
