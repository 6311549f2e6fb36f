"""A group's candidates checked against their trainer, and turned into configurations and runs."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from sweep.agents.catalog import AGENTS, AgentError, AgentSpec, find_agent, is_custom
from sweep.agents.configs.base import AgentConfig
from sweep.deriving import Deriver
from sweep.model import Config, Run, Trainer
from sweep.search_spaces.definition import Group
from sweep.search_spaces.expansion import Candidate
from sweep.search_spaces.problems import Place, Problem, Refused, did_you_mean, listed, problem_at, shown

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails

PLAIN_WORDS = {
    "^Input should be": "it must be",
    "^Value error, ": "",
    "greater than or equal to": "at least",
    "less than or equal to": "at most",
    "greater than": "above",
    "less than": "below",
    "a valid integer": "a whole number",
    "a valid boolean": "true or false",
    "a valid dictionary.*": "a mapping",
    "a valid tuple": "a list",
    "a valid string": "text",
    "a valid ": "a ",
    "'(\\w+)'(?=,| or|$)": "\\1",
}


@dataclass(frozen=True)
class Entry:
    """A valid configuration, and what it becomes on each environment."""

    config: Config
    candidate: Candidate  # with its derived values
    runs: Mapping[str | None, Run]  # with seed 0

    def run(self, env: str | None, seed: int) -> Run:
        return self.runs[env].on_seed(seed)


class Validator:
    def __init__(self, sweep: str, group: Group, agents: Collection[str]) -> None:
        """`agents` are all that the group compares: a name that only some of them have applies to those."""
        self._sweep = sweep
        self._group = group
        self.deriver = Deriver(group)
        self.specs: dict[str, AgentSpec] = {}  # of the agents that can be found
        self._errors: dict[str, AgentError] = {}
        for name in agents if group.builtin else ():
            try:
                self.specs[name] = find_agent(name, group.here)
            except AgentError as error:
                self._errors[name] = error
        self._names = {name for spec in self.specs.values() for name in spec.config.model_fields}

    def entry(self, candidate: Candidate) -> Entry:
        """Raises `Refused` with everything that is wrong with the candidate, apart from `require`."""
        problems: list[Problem] = []
        on_envs = {env: self.deriver.on_env(candidate, env) for env in self._group.envs}
        candidate = self.deriver.shared(candidate)
        config = self._config(candidate, problems)
        runs = {}
        for env, (local, steps) in on_envs.items():
            if found := config if local.params == candidate.params else self._config(local, problems):
                runs[env] = self._run(found, env, steps)
        if problems or config is None:
            raise Refused(problems)
        if self._group.formulas.derived:
            config = replace(config, derived=self.deriver.values(candidate))
        if config.helpers and any(run.identity != config.identity for run in runs.values()):
            # Two values of a helper may give the same configuration before overrides, and different runs after them.
            config = replace(config, identity={**config.identity, **config.helpers})
        return Entry(config, candidate, runs)

    def _run(self, config: Config, env: str | None, steps: int | None) -> Run:
        group = self._group
        shared = (
            group.builtin and config.trainer.name in AGENTS and not agent_config(config, group.here).user_files(env)
        )
        owner = None if shared else self._sweep
        evaluation = group.evaluation if group.builtin else {}
        return Run(config.trainer, config.params, config.identity, env, 0, steps, evaluation, group.version, owner)

    def _config(self, candidate: Candidate, problems: list[Problem]) -> Config | None:
        if not self.deriver.helpers:
            return self._for_trainer(candidate, problems)
        helpers = {name: value for name, value in candidate.params.items() if name in self.deriver.helpers}
        params = {name: value for name, value in candidate.params.items() if name not in helpers}
        config = self._for_trainer(replace(candidate, params=params), problems)
        return config and replace(config, helpers=helpers)

    def _for_trainer(self, candidate: Candidate, problems: list[Problem]) -> Config | None:
        group = self._group
        if group.function is not None:
            return Config(Trainer("function", group.function), candidate.params, candidate.params, candidate.label)
        if group.command is not None:
            trainer = Trainer("command", group.command, group.args, group.cwd)
            return Config(trainer, candidate.params, candidate.params, candidate.label)
        agent = agent_of(group, candidate)
        if agent not in self.specs:
            problems.extend(self._unknown_agent(candidate, agent))
            return None
        parsed = self._parse(agent, candidate, problems)
        if parsed is None:
            return None
        identity = parsed.identity() | self._content(parsed, candidate, problems)
        return Config(Trainer("agent", agent), parsed.values(), identity, candidate.label)

    def _parse(self, agent: str, candidate: Candidate, problems: list[Problem]) -> AgentConfig | None:
        from pydantic import ValidationError

        model = self.specs[agent].config
        for name in candidate.params.keys() - self._names - {"agent"}:
            owners = listed(self.specs)
            listing = (
                "Declare it in the class."
                if is_custom(agent)
                else f"`sweep init --agent {agent} --output -` lists them."
            )
            cure = did_you_mean(name, self._names) or f" {listing}"
            problems.append(problem_at(candidate.name_place(name), f"is not a hyperparameter of {owners}.{cure}"))
        try:
            return model.model_validate({k: v for k, v in candidate.params.items() if k in model.model_fields})
        except ValidationError as error:
            # Pydantic refuses a value once for each member of a union. We report only the first.
            found = [self._explain(candidate, details) for details in reversed(error.errors())]
            problems.extend({problem.place: problem for problem in found}.values())
            return None

    def _explain(self, candidate: Candidate, error: "ErrorDetails") -> Problem:
        place = self._place(candidate, error["loc"])
        if error["type"] == "missing":
            return Problem(place, f"{'.'.join(map(str, error['loc']))} is missing. Give it in params.")
        if error["type"] == "extra_forbidden":
            return problem_at(place, "is not a key that belongs there.")
        reason = error["msg"].rstrip(".")
        for pattern, words in PLAIN_WORDS.items():
            reason = re.sub(pattern, words, reason)
        if place.path == "params":  # a default that another value has made wrong
            place = place.inside(error["loc"][0]) if error["loc"] else place
        cure = ""
        if any(place == each.node.place for each in self._group.formulas.derived):
            whole = error["type"] == "int_from_float"
            cure = " Use // or round()." if whole else " Bound it with min or max, or add it to require."
        return problem_at(place, f"is {shown(error['input'])}; {reason}.{cure}")

    def _place(self, candidate: Candidate, path: tuple[str | int, ...]) -> Place:
        return candidate.place(*path) if path and path[0] in candidate.params else self._group.place("params")

    def _unknown_agent(self, candidate: Candidate, agent: str) -> Iterator[Problem]:
        if agent:  # a missing one is a fault of structure, and has been reported
            place = candidate.place("agent") if "agent" in candidate.params else self._group.place("agent")
            cure = did_you_mean(agent, AGENTS) or f" The agents are {listed(AGENTS, 'and')}, or your own file.py:Class."
            reason = f"can't be used. {self._errors[agent]}" if is_custom(agent) else f"is not an agent.{cure}"
            yield problem_at(place, f"is {shown(agent)}, which {reason}")

    def _content(self, parsed: AgentConfig, candidate: Candidate, problems: list[Problem]) -> dict[str, str]:
        try:
            return parsed.content(self._group.here)
        except (OSError, ValueError) as error:
            problems.append(Problem(self._place(candidate, ("teacher",)), str(error)))
            return {}


def agent_of(group: Group, candidate: Candidate) -> str:
    return str(candidate.params.get("agent", group.agent) or "")


def agent_config(of: Config | Run, here: Path) -> AgentConfig:
    return find_agent(of.trainer.name, here).config.model_validate(of.params)
