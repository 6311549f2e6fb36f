"""A group made ready to run: its valid configurations, how they are scored, and what a race or search needs."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from sweep.agent_warnings import unmatched_defaults
from sweep.agents.catalog import AgentError, find_agent
from sweep.model import Params, digest
from sweep.planning.requirements import Removed, nothing_left, sift
from sweep.search_spaces import expansion
from sweep.search_spaces.definition import Group
from sweep.search_spaces.expansion import Candidate
from sweep.search_spaces.matching import check_default_space
from sweep.search_spaces.problems import Place, Problem, Refused, did_you_mean, in_order, listed, problem_at
from sweep.search_spaces.settings import flatten
from sweep.search_spaces.spaces import Dimension, parse_space
from sweep.state.runs import WantedRun
from sweep.storage.decisions import Log
from sweep.strategies.base import Request, Strategy
from sweep.strategies.domain import Domain
from sweep.strategies.gp.budgeting import default_parallel
from sweep.strategies.gp.candidates import Candidates, GridCandidates, SpaceCandidates
from sweep.strategies.gp.search import ModelSearch
from sweep.strategies.grid import Grid
from sweep.strategies.race import Race
from sweep.strategies.rounds import check_budget
from sweep.strategies.search_setup import SearchSetup
from sweep.trainers import command
from sweep.trainers.sources import Source
from sweep.validation import Entry, Validator, agent_of


class GroupPlan:
    """A group, checked and expanded. It can be run only if `problems` is empty."""

    def __init__(self, sweep: str, group: Group) -> None:
        self.group = group
        self.name = group.name
        self.scoring = group.score.scoring
        self.space = _space(group)
        self.problems: dict[Problem, None] = {}
        self.entries: dict[str, Entry] = {}  # a grid's, in order; for a search, those proposed so far
        self.candidates = list(self._corners()) if group.search else expansion.expand(group)
        self.agents = list(dict.fromkeys(agent_of(group, candidate) for candidate in self.candidates))
        self.starts: tuple[Params, ...] = ()  # this and the next come from `search.start`
        self.borrowed: Sequence[tuple[Params, Sequence[float]]] = ()
        self.sampler = (group.search.sampler or "gp") if group.search else "gp" if group.budget else None
        self._validator = Validator(sweep, group, self.agents)
        self._wanted: dict[Request, list[WantedRun]] = {}
        self._identified: dict[str, str | None] = {}
        self._deriver = self._validator.deriver
        self._written = len(self.candidates)
        self.problems |= dict.fromkeys(self._deriver.problems())
        if group.formulas.required:
            self._apply_require()
        self.samples = self._check(self.candidates)  # the configurations that `probing.py` tries before any run
        if not group.search:
            for entry in self.samples:
                first = self.entries.setdefault(entry.config.key, entry)
                if first.config.label is None and entry.config.label is not None:
                    self.entries[entry.config.key] = entry
        self.problems |= dict.fromkeys([*self._trainer_problems(), *self._race_problems()])

    @cached_property
    def warnings(self) -> tuple[Problem, ...]:
        """The warnings that depend on the agents' defaults. All the others are in the definition."""
        group = self.group
        if self.problems:
            return ()
        found = [*self._deriver.warnings(), *self._removed_baseline(), *self._starts_left_out()]
        if group.parallel and self.sampler != "gp":
            cure = (
                f"This search's sampler is {self.sampler}, which trains in rounds. `sampler: gp` starts a new search."
            )
            found.append(problem_at(group.place("search", "parallel"), f"has no effect. {cure}"))
        if not group.builtin or not (group.exclude or group.overrides):
            return in_order(found)
        searched = [name for name, dimension in (self.space or {}).items() if not dimension.when]
        entries = list(self._proposable_corners()) if group.search else self.samples
        return in_order([*found, *check_default_space(group, _space), *unmatched_defaults(group, entries, searched)])

    @cached_property
    def removed(self) -> Removed | None:
        """How many configurations fail `require`, or None if the group has no `require`."""
        if not self.group.formulas.required:
            return None
        return self._sifted[0] if self.group.search else Removed(self._written - len(self.candidates), self._written)

    @cached_property
    def _sifted(self) -> tuple[Removed, Params | None]:
        return sift(self.domain)

    @cached_property
    def domain(self) -> Domain:
        """A search's space and its `require`, with the values of the names that a proposal leaves out."""
        group = self.group
        fixed = flatten(group.params) | flatten(self.baseline.config.params if self.baseline else {})
        fixed |= {"agent": self.agents[0]} if group.builtin and self.agents else {}
        return Domain(self.space or {}, fixed, self._meets_require if group.formulas.required else None)

    @cached_property
    def source(self) -> Source | None:
        score = self.group.score
        if self.group.command is None:
            return None
        return Source(score.from_, score.pattern, score.path, score.step, score.metric)

    @cached_property
    def baseline(self) -> Entry | None:
        """The configuration that has just the group's `params`. It need not be one that the group trains."""
        try:
            return self._validator.entry(expansion.baseline(self.group))
        except Refused:
            return None

    @cached_property
    def scope(self) -> str:
        """The name of the group's decision log. It stays the same when a search's budget or space changes."""
        return self._scope_of(self.sampler)

    @property
    def settling_scope(self) -> str:
        """Settling has a log of its own, so that turning it on leaves a search's decisions as they are."""
        return digest([self.scope, "settle"])

    def resume_sampler(self, logs: Mapping[str, Log]) -> None:
        """For a file that names no sampler: goes on with `tpe` if the stored search began with it."""
        tpe, gp = (logs.get(self._scope_of(sampler), ()) for sampler in ("tpe", "gp"))
        if tpe and (not gp or gp[-1].settings != self.settings == tpe[-1].settings):
            self.sampler = "tpe"

    def _scope_of(self, sampler: str | None) -> str:
        group = self.group
        search = group.search and (sampler, group.search.seed)
        fixed = [run.key for run in self.baseline.runs.values()] if self.baseline else [group.params, group.envs]
        return digest([group.name, search, fixed])

    @cached_property
    def settings(self) -> str:
        """A digest of what its decisions depend on, apart from the score. A change opens a new epoch in its log."""
        apart = ("score", "resources", "confirm", "settle")
        written = {k: v for k, v in self.group.source.plain().items() if k not in apart}
        return digest([written, self.group.seeds, None if self.group.search else list(self.entries)])

    def strategy(self, **history: Any) -> Strategy:
        """Returns the group's strategy. `history` sets fields of its `SearchSetup`, such as earlier proposals."""
        setup = self._setup()
        if setup is None:
            return Grid(list(self.entries), self.group.seeds)
        setup = replace(setup, **history)
        return ModelSearch(setup, self._candidates) if self.sampler == "gp" else Race(setup)

    @property
    def parallel(self) -> int | None:
        """The most runs in flight, if a model decides them."""
        return (self.group.parallel or default_parallel(self.group.budget or 0)) if self.sampler == "gp" else None

    @property
    def is_adaptive(self) -> bool:
        """Whether its sampler chooses configurations by the results so far."""
        return self.sampler in ("gp", "tpe")

    @property
    def area_window(self) -> float:
        """The last share of a learning curve whose mean the strategy gets beside the score."""
        return 0.5 if self.sampler == "gp" else 1.0

    @cached_property
    def _candidates(self) -> Candidates:
        if self.group.search:
            return SpaceCandidates(self.domain)
        return GridCandidates({key: entry.config.values() for key, entry in self.entries.items()})

    def runs_of(self, request: Request) -> list[WantedRun]:
        if request not in self._wanted:
            runs = [self.entries[request.config].run(env, request.seed) for env in self.group.envs]
            looks = [
                max(1, round(request.fraction * r.steps)) if request.fraction < 1 and r.steps else None for r in runs
            ]
            self._wanted[request] = [WantedRun(run, request.config, at) for run, at in zip(runs, looks, strict=True)]
        return self._wanted[request]

    def _setup(self) -> SearchSetup | None:
        """Returns the setup of the group's search or race, or None for a plain grid."""
        group = self.group
        common: dict[str, Any] = {
            "seeds": group.seeds,
            "race": group.race,
            "first_look": group.first_look,
            "resumes": all(entry.config.trainer.traits.resumes for entry in self.samples),
            "envs": len(group.envs),
            "key_of": self.key_of,
            "budget": group.budget or 0,
            "parallel": self.parallel or 0,
        }
        if group.search is None or self.space is None:
            entrants = tuple({"key": key} for key in self.entries)
            own = tuple({"key": e.config.key} for e in [self.baseline] if e and e.config.key in self.entries)
            return SearchSetup(**common, entrants=entrants, starts=own if group.budget else ()) if group.race else None
        baseline = self._baseline_values()
        return SearchSetup(
            **common,
            space=self.space,
            sampler=str(self.sampler),
            starts=self.starts,
            borrowed=self.borrowed,
            seed=group.search.seed,
            baseline=baseline if baseline and self.domain.allows(self.domain.complete(baseline)) else None,
            fixed=self.domain.fixed,
            restricted=self.domain if group.formulas.required else None,
        )

    def _baseline_values(self) -> Params | None:
        """The baseline's values of the searched names, if it has them all."""
        space, fixed = self.domain.space, self.domain.fixed
        return {name: fixed[name] for name in space} if self.baseline and space.keys() <= fixed.keys() else None

    def key_of(self, values: Params) -> str | None:
        """Returns the key of the configuration with these values, or None if it is excluded, invalid or not allowed."""
        if self.group.search is None:
            return str(values["key"])
        text = json.dumps(values, sort_keys=True)
        if text not in self._identified:
            self._identified[text] = self._admit(expansion.with_values(self.group, values))
        return self._identified[text]

    def refusals(self, values: Params, place: Place) -> list[Problem]:
        """Explains why the searched `values`, which are written at `place`, give no valid configuration."""
        if self.key_of(values):
            return []
        try:
            if candidate := expansion.with_values(self.group, values):
                self._validator.entry(candidate)
        except Refused as refusal:
            return [Problem(place, f"{place.path} can't be trained: {each.message}") for each in refusal.problems]
        return [problem_at(place, "is ruled out by exclude or require. Remove it, or loosen those.")]

    def _admit(self, candidate: Candidate | None) -> str | None:
        try:
            if candidate is None or self._deriver.check(candidate):
                return None
            entry = self._validator.entry(candidate)
        except Refused:
            return None
        self.entries.setdefault(entry.config.key, entry)
        return entry.config.key

    def _meets_require(self, values: Params) -> bool:
        return not self._deriver.unmet(expansion.sketch(self.group, values))

    def _apply_require(self) -> None:
        """Drops the candidates that fail `require`. A search's bounds are then tried around one that meets it."""
        unmet = self._deriver.unmet(self.candidates[0]) if self.candidates else None
        centre = self._sifted[1] if self.group.search and unmet else {}
        candidates = self._corners(centre) if centre else self.candidates
        self.candidates = [each for each in candidates if centre is not None and not self._deriver.unmet(each)]
        if unmet and not self.candidates and not centre and self.removed:
            self.problems[nothing_left(self.group, self.removed, unmet.expression.text)] = None

    def _removed_baseline(self) -> Iterator[Problem]:
        group = self.group
        if group.search and group.formulas.required and (values := self._baseline_values()):
            baseline = expansion.sketch(group, self.domain.complete(values))
        elif group.source.has("vary"):
            baseline = expansion.baseline(group)
        else:
            return
        if (unmet := self._deriver.unmet(baseline)) and (group.search or len(group.axes) == 1):
            cure = "To compare with one, give values in params that meet it."
            yield problem_at(unmet.node.place, f"is false for the baseline, so the baseline is not run. {cure}")

    def _starts_left_out(self) -> Iterator[Problem]:
        search = self.strategy() if self.group.source.at("search", "start").items else None
        if isinstance(search, ModelSearch) and (left_out := search.starts_left_out):
            fault = f"is longer than the budget allows, so the last {left_out} of it will not be tried."
            yield problem_at(self.group.place("search", "start"), f"{fault} Raise search.budget, or shorten the list.")

    def _check(self, candidates: list[Candidate]) -> list[Entry]:
        entries = []
        reported: dict[object, Problem] = {}  # an expression's fault is shown with the first values that have it
        expressions = {each.node.place for each in self.group.formulas.all}
        for candidate in candidates:
            try:
                self._deriver.check(candidate)
                entries.append(self._validator.entry(candidate))
            except Refused as refusal:
                for problem in refusal.problems:
                    first = reported.setdefault(problem.place, problem) if problem.place in expressions else problem
                    self.problems[first] = None
        return entries

    def _corners(self, centre: Params | None = None) -> Iterator[Candidate]:
        return filter(None, (expansion.with_values(self.group, values) for values in self._corner_values(centre)))

    def _proposable_corners(self) -> Iterator[Entry]:
        """Yields the corners as a sampler would propose them, which is without the names whose `when` fails."""
        space = self.space or {}
        for values in self._corner_values():
            for name, dimension in space.items():
                conditions = [(parent, allowed) for parent, allowed in dimension.when.items() if parent in space]
                if not all(parent in values and values[parent] in allowed for parent, allowed in conditions):
                    del values[name]
            if candidate := expansion.with_values(self.group, values):
                with suppress(Refused):
                    yield self._validator.entry(candidate)

    def _corner_values(self, centre: Params | None = None) -> Iterator[dict[str, Any]]:
        """Yields each dimension's choices or bounds in turn, so that a bad one is refused before the search begins."""
        space = self.space or {}
        ends = {name: dimension.choices or (dimension.low, dimension.high) for name, dimension in space.items()}
        first = dict(centre) if centre else {name: values[0] for name, values in ends.items()}
        changes = [{name: value} for name, values in ends.items() for value in values[0 if centre else 1 :]]
        return (first | change for change in [{}, *changes])

    def _trainer_problems(self) -> Iterator[Problem]:
        group = self.group
        if group.command is not None and self.source is not None:
            local = (expansion.apply_overrides(group, c, env)[0] for c in self.candidates for env in group.envs)
            names = {name for candidate in local for name in candidate.params}
            names = (names | {each.name for each in group.formulas.derived}) - self._deriver.helpers
            steps = group.steps or next((override.steps for override in group.overrides if override.steps), None)
            seeds = tuple(range(group.settle.seeds)) if group.settle and not group.seeds[1:] else group.seeds
            settings = (group.envs, seeds, steps, group.unseeded, group.cwd, self.source, self._deriver.read)
            for path, message in command.check(group.command, group.args, names, *settings):
                yield Problem(group.place(*path), message)
        for agent in self._validator.specs.values():
            if (metric := group.score.metric) not in agent.metrics:
                cure = did_you_mean(metric, agent.metrics) or f" It records {listed(agent.metrics, 'and')}."
                yield problem_at(group.place("score", "metric"), f"is {metric}, which {agent.name} lacks.{cure}")

    def _race_problems(self) -> Iterator[Problem]:
        group = self.group
        if (
            group.search
            and self.space == {}
            and group.search.space == "default"
            and group.agent in self._validator.specs
        ):
            yield problem_at(group.place("search", "space"), f"is default, but {group.agent} has nothing to search.")
        elif group.search and not self.problems and not self.samples:
            yield problem_at(
                group.place("exclude"), "leaves nothing to search. Narrow it, or narrow the space instead."
            )
        elif not self.problems and self.samples and (setup := self._setup()):
            try:
                check_budget(setup)
            except ValueError as error:
                yield problem_at(group.place("search" if group.search else "race", "budget"), str(error))


def _space(group: Group) -> Mapping[str, Dimension] | None:
    if group.search is None:
        return None
    if group.search.space != "default":
        return group.search.space
    with suppress(AgentError):
        if default := find_agent(str(group.agent), group.here).space:
            return parse_space(default)
    return {}
