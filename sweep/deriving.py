"""A group's `derived` and `require` applied to its candidates, with the defaults of its agents."""

import difflib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

from pydantic_core import to_jsonable_python

from sweep.agents.catalog import AgentError, find_agent
from sweep.search_spaces.definition import Group
from sweep.search_spaces.expansion import Candidate, apply_overrides, with_settings
from sweep.search_spaces.expressions import Absent, as_name
from sweep.search_spaces.formulas import Formula, Worksheet
from sweep.search_spaces.problems import Problem, Refused, closest, problem_at
from sweep.search_spaces.settings import apply, flatten

LIKELY_TYPO = 0.85  # how alike a helper's name and a hyperparameter's must be, as n_env and n_envs are


class Deriver:
    def __init__(self, group: Group) -> None:
        self._group = group
        self._formulas = group.formulas
        self._space = group.written_space

    def unmet(self, candidate: Candidate) -> Formula | None:
        """Returns the first requirement that is false on some environment. An error is left to `check` to raise."""
        with suppress(Refused):
            return self.check(candidate)
        return None

    def check(self, candidate: Candidate) -> Formula | None:
        """As `unmet`. But if no requirement is false, it raises `Refused` for those that can't be worked out."""
        if not self._formulas.required:
            return None
        problems: list[Problem] = []
        for env in self._group.envs if self._group.overrides else self._group.envs[:1]:
            try:
                if formula := self._worksheet(candidate, *apply_overrides(self._group, candidate, env)).unmet():
                    return formula
            except Refused as refusal:
                problems += refusal.problems
        if problems:
            raise Refused(problems)
        return None

    def shared(self, candidate: Candidate) -> Candidate:
        """Returns the candidate with its derived values before `overrides`. Raises `Refused` for an error."""
        if not self._formulas.derived:
            return candidate
        steps = self._group.steps or apply_overrides(self._group, candidate, self._group.envs[0])[1]
        return with_settings(candidate, self._worksheet(candidate, candidate, steps).settings())

    def on_env(self, candidate: Candidate, env: str | None) -> tuple[Candidate, int | None]:
        """Returns the values and steps of the candidate's runs on `env`. Raises `Refused` for an error."""
        local, steps = apply_overrides(self._group, candidate, env)
        if not self._formulas.derived:
            return local, steps
        return with_settings(local, self._worksheet(candidate, local, steps).settings()), steps

    def values(self, candidate: Candidate) -> dict[str, Any]:
        """Returns the derived values, by name, of a candidate that `shared` has returned."""
        nodes = {id(each.node) for each in self._formulas.derived}
        return {setting.name: setting.value for setting in candidate.settings if id(setting.node) in nodes}

    @cached_property
    def read(self) -> frozenset[str]:
        """The names that the expressions read, up to the first dot where names nest."""
        return frozenset(self._root(name) for each in self._formulas.all for name in each.expression.names)

    @cached_property
    def helpers(self) -> frozenset[str]:
        """The names that only serve the expressions. The trainer doesn't get them."""
        names = {name for name in self.read if name.startswith("_")}
        if self._group.builtin:
            # A name that only `require` reads is no helper. It would change no run, so it is refused as misspelled.
            names |= {self._root(name) for each in self._formulas.derived for name in each.expression.names}
            names |= self.read & {each.keys[0] for each in self._formulas.derived}
        return frozenset(names - self._hyperparameters - {"agent", "steps"})

    def problems(self) -> Iterator[Problem]:
        """Yields a problem for each unknown name. If groups share an expression, only one need know its names."""
        if self._group.builtin and not self._fields:
            return  # the agent is unknown, and has been refused
        for formula in self._formulas.all:
            unknown = [name for name in formula.expression.names if name not in self._known]
            if unknown and not any(other._fits(formula) for other in self._neighbours):
                name = unknown[0]
                yield problem_at(
                    formula.node.place, f"has {name}, which this sweep never sets. {self._cure(formula, name)}"
                )

    def warnings(self) -> Iterator[Problem]:
        places = {setting.keys[0]: setting.named for setting in self._group.settings()}
        places |= {name: self._group.place("search", "space", name) for name in self._space}
        for name in sorted(self.helpers & places.keys()):
            meant = difflib.get_close_matches(name, self._hyperparameters, 1, LIKELY_TYPO)
            if meant and not name.startswith("_"):
                cure = f"Did you mean {meant[0]}? If not, call it _{name}."
                yield problem_at(
                    places[name], f"is not a hyperparameter of the agent, so it only feeds derived. {cure}"
                )

    def _worksheet(self, candidate: Candidate, local: Candidate, steps: int | None) -> Worksheet:
        """`local` is the candidate after any overrides."""
        agent = candidate.params.get("agent", self._group.agent) if self._group.builtin else None
        around = {name: value for name, value in (("steps", steps), ("agent", agent)) if value}

        def given(name: str) -> Any:
            for values in (local.params, around):
                with suppress(Absent):
                    return _value_at(values, name)
            if name in self._space and self._space[name].when:  # its default plays no part in this configuration
                raise Absent
            return _value_at(self._defaults.get(str(agent), {}), name)

        overridden = frozenset(setting.keys for setting in local.settings[len(candidate.settings) :])
        return Worksheet(self._formulas, given, overridden)

    @cached_property
    def _fields(self) -> dict[str, dict[str, Any]]:
        """The declarations of each agent's hyperparameters."""
        group, fields = self._group, {}
        agents = [group.agent, *(setting.value for setting in group.settings() if setting.name == "agent")]
        agents += (self._space["agent"].choices or ()) if "agent" in self._space else ()
        for agent in dict.fromkeys(map(str, agents)) if group.builtin and self._formulas.all else ():
            with suppress(AgentError):
                fields[agent] = find_agent(agent, group.here).config.model_fields
        return fields

    @cached_property
    def _hyperparameters(self) -> set[str]:
        return {name for fields in self._fields.values() for name in fields}

    @cached_property
    def _defaults(self) -> dict[str, dict[str, Any]]:
        return {
            agent: {
                name: to_jsonable_python(field.get_default(call_default_factory=True))
                for name, field in fields.items()
                if not field.is_required()
            }
            for agent, fields in self._fields.items()
        }

    @cached_property
    def _known(self) -> set[str]:
        """Every name that has a value in some run of the group."""
        group = self._group
        known = {*self._space, *self._hyperparameters, *(each.name for each in self._formulas.derived)}
        known |= {name for name, node in group.source.at("derived").fields.items() if node.has()}  # faulty ones too
        known |= group.source.at("search", "space").fields.keys()
        known |= {"agent"} if group.builtin else set()
        known |= {"steps"} if group.source.has("steps") or any(each.steps for each in group.overrides) else set()
        mappings = [apply({}, [setting]) for setting in group.settings(with_overrides=True)]
        mappings += [{name: choice} for name, dimension in self._space.items() for choice in dimension.choices or ()]
        return known.union(*map(flatten, [*mappings, *self._defaults.values()]))

    @cached_property
    def _neighbours(self) -> list["Deriver"]:
        return [Deriver(other) for other in self._group.neighbours]

    def _fits(self, formula: Formula) -> bool:
        shares_it = any(each.node.place == formula.node.place for each in self._formulas.all)
        return shares_it and self._known.issuperset(formula.expression.names)

    def _cure(self, formula: Formula, name: str) -> str:
        if name == "steps":
            return "Add the key steps."
        if name in ("env", "seed"):
            return "It is not part of a configuration. Use overrides to give an environment its own values."
        for known in sorted(self._known):
            if as_name(known) != known and name in known and known in formula.expression.text:
                return f"Write {as_name(known)}, in backticks."
        if meant := closest(name, self._known):
            return f"Did you mean {as_name(meant)}?"
        return f'Give it a value in params, or write "{name}" if it is text.'

    def _root(self, name: str) -> str:
        return self._group.keys_of(name)[0]


def _value_at(values: Any, name: str) -> Any:
    """The value under a name, which may reach into mappings with its dots. Raises `Absent` if there is none."""
    if isinstance(values, Mapping):
        if name in values:
            return values[name]
        for key, inner in values.items() if "." in name else ():
            if name.startswith(f"{key}."):
                return _value_at(inner, name.removeprefix(f"{key}."))
    raise Absent
