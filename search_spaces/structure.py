"""Every key of a sweep file: what it may hold and what it means. Running this module rewrites `SCHEMA_FILE`."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from sweep.search_spaces.nodes import Node
from sweep.search_spaces.problems import Problem
from sweep.search_spaces.shapes import (
    Boolean,
    Choice,
    Either,
    Key,
    ListOf,
    Names,
    Number,
    Record,
    Schema,
    Shape,
    Text,
    Value,
    is_number,
    must_be,
    refuse,
)
from sweep.search_spaces.spaces import SPACE

MAX_RUNS = 1_000_000
FIRST_FRESH_SEED = 1_000_000_000
TRAINERS = ("agent", "function", "command")
SCHEMA_FILE = Path(__file__).resolve().with_name("sweep.schema.json")

_SECONDS_IN = {"d": 86_400, "h": 3_600, "m": 60, "s": 1}


class Duration(Shape):
    """Seconds, or text such as 30m or 1h30m."""

    _PART = r"([0-9]{1,9}(?:\.[0-9]+)?) ?(d|h|min|m|s) ?"

    def check(self, node: Node, problems: list[Problem]) -> Node:
        if is_number(node.value) or (isinstance(node.value, str) and node.value.isdecimal()):
            return Number(above=0).check(node, problems)
        if isinstance(node.value, str) and re.fullmatch(f"({self._PART})+", node.value):
            parts = re.findall(self._PART, node.value)
            if seconds := sum(float(count) * _SECONDS_IN[unit[0]] for count, unit in parts):
                return node.holding(int(seconds) if seconds.is_integer() else seconds)
        return must_be(node, "a number of seconds above 0, or a time such as 90s, 30m, 1h30m or 2d", problems)

    def schema(self) -> Schema:
        return {"anyOf": [Number(above=0).schema(), {"type": "string", "pattern": f"^({self._PART})+$"}]}


class Bounds(Shape):
    def check(self, node: Node, problems: list[Problem]) -> Node:
        if len(node.items) != 2:
            return must_be(node, "[low, high]", problems)
        low, high = (Number().check(item, problems) for item in node.items)
        if low.refused or high.refused:
            return Node(None, node.place, refused=True)
        if low.value >= high.value:
            return must_be(node, "[low, high], with low below high", problems)
        return node.holding([low, high])

    def schema(self) -> Schema:
        return {"type": "array", "items": {"type": "number"}, "minItems": 2, "maxItems": 2}


@dataclass(frozen=True)
class Axis(ListOf):
    def check(self, node: Node, problems: list[Problem]) -> Node:
        if isinstance(node.value, dict):
            cure = "Put its values in brackets; a range belongs under search.space."
            return refuse(node, f"is a mapping; it must be a list of values. {cure}", problems)
        return super().check(node, problems)


_COUNT = Number(whole=True, least=1)
_NATURAL = Number(whole=True, least=0)
_SPELLED = Text(spelled=True)
_PARAMS = Names(Value())
_AXES = Names(Axis(Value()), "a mapping of names to lists of values")
_ENTRY = Names(Value(), special={"label": Either(type(None), Value(), _SPELLED)})

_SEARCH = Record(
    "search",
    {
        "space": Key(
            Either(str, Choice(("default",)), SPACE),
            "Name → a list, {choices} or {low, high, log, step}; or default, for a built-in agent's own space.",
        ),
        "budget": Key(_COUNT, "Full runs to spend, confirmation apart. Default: 100."),
        "sampler": Key(Choice(("tpe", "random", "qmc")), "What proposes configurations. Default: tpe."),
        "seed": Key(Number(whole=True, least=0, below=2**32), "The sampler's seed. Default: 0."),
    },
    required=("space",),
    otherwise="Hyperparameters go under search.space.",
)
_RACE = Record(
    "race",
    {"first_look": Key(Number(above=0, below=1), "The share of the steps at which the first round is judged.")},
)
_OVERRIDE = Record(
    "an override",
    {
        "when": Key(_ENTRY, "The env, agent or hyperparameters that it applies to."),
        "steps": Key(_COUNT, "Steps per run, in place of the group's."),
        "params": Key(_PARAMS, "Values laid over the configuration's."),
    },
    required=("when",),
    cures={"env": "Write when: {env: ...}.", "agent": "Write when: {agent: ...}."},
    otherwise="Hyperparameters go under its params.",
)
_EVALUATION = Record(
    "evaluation",
    {
        "episodes": Key(_COUNT, "Greedy episodes per evaluation. Default: 5."),
        "count": Key(_COUNT, "Evaluations in a run. Default: 20."),
        "every": Key(_COUNT, "Steps between evaluations, in place of count."),
    },
)
_SCORE = Record(
    "score",
    {
        "metric": Key(_SPELLED, "The recorded metric that ranks configurations. Default: return."),
        "direction": Key(Choice(("maximize", "minimize")), "Default: maximize."),
        "reduce": Key(Choice(("mean", "best", "steps_to")), "How a curve becomes one number. Default: mean."),
        "window": Key(Number(above=0, most=1), "The last share of the steps that mean covers. Default: 0.1."),
        "threshold": Key(Number(), "The value that steps_to waits for."),
        "normalize": Key(
            Names(Bounds(), "a mapping of environments to [low, high]"),
            "Environment → [low, high], the scale on which environments are averaged.",
        ),
        "from": Key(Choice(("stdout", "tensorboard", "jsonl", "wandb")), "Where a command's scores are read."),
        "pattern": Key(Text(), "For stdout: a regular expression with the group value, and optionally step."),
        "path": Key(Text(), "For files: a glob under the run's folder."),
        "step": Key(Text(), "For jsonl: the field that holds the step."),
    },
    cures={"goal": "Write direction.", "name": "Write metric."},
)
_CLUSTER = Record(
    "resources.cluster",
    {
        "queue": Key(_SPELLED, "The SLURM partition."),
        "cores": Key(_COUNT, "Cores per job. Default: 1."),
        "memory": Key(
            Text(pattern=r"[0-9.]+ ?[kKmMgGtT]i?[bB]?", wanted="a size with its unit, such as 8GB"), "Memory per job."
        ),
        "walltime": Key(
            Text(spelled=True, pattern=r"([0-9]+-)?[0-9]+(:[0-9]+){0,2}", wanted="a time such as 02:00:00"),
            "The time limit of a job, as SLURM writes it.",
        ),
        "jobs": Key(_COUNT, "Jobs to keep submitted. Default: 1."),
        "account": Key(_SPELLED, "The account to charge."),
        "directives": Key(ListOf(Text(), may_be_empty=True), "Further #SBATCH options, such as --gres=gpu:1."),
        "prologue": Key(ListOf(Text(), may_be_empty=True), "Shell lines that run before the worker starts."),
    },
    cures={"partition": "Write queue.", "time": "Write walltime."},
)
_RESOURCES = Record(
    "resources",
    {
        "workers": Key(_COUNT, "Runs at a time. Default: the cores available, divided by threads."),
        "threads": Key(_COUNT, "Threads per run. Default: 1."),
        "timeout": Key(Duration(), "The longest that a run may take: seconds, or a time such as 30m."),
        "retries": Key(_NATURAL, "Further attempts after a failure. Default: 1."),
        "device": Key(
            Text(pattern="cpu|cuda(:[0-9]+)?", wanted="cpu, cuda, or one card such as cuda:0"), "Default: cpu."
        ),
        "runs_per_gpu": Key(_COUNT, "Runs that share a card. Default: 1."),
        "engine": Key(Choice(("auto", "fused", "torch")), "What computes a built-in agent. Default: auto."),
        "stack": Key(_COUNT, "Up to this many runs train as one batched computation."),
        "cluster": Key(_CLUSTER, "SLURM jobs for the Dask executor."),
    },
)
RECORDS = {"search": _SEARCH, "evaluation": _EVALUATION, "score": _SCORE, "resources": _RESOURCES}
_GROUP_KEYS = {
    "agent": Key(
        Text(wanted="one agent's name", if_list="To compare agents, write grid: {agent: [...]}."),
        "A built-in agent, or your own as file.py:Class or module:Class.",
    ),
    "function": Key(Text(), "Your function, as file.py:name or module:name."),
    "command": Key(Text(if_list="Write the command on one line."), "Your command, with {placeholders}."),
    "args": Key(Either(dict, Value(), Text()), "How {args} is spelled: a style, or a mapping that adjusts one."),
    "cwd": Key(Text(), "The command's working folder. Default: the sweep file's."),
    "unseeded": Key(Boolean(), "Allow several seeds for a command that has no {seed}."),
    "env": Key(ListOf(_SPELLED, distinct=True), "One environment, or a list."),
    "steps": Key(_COUNT, "Environment steps per run, over all n_envs."),
    "continue_from": Key(
        _SPELLED,
        "The name of a stored sweep. Each run starts from the end of that sweep's run with the same configuration, "
        "environment and seed, and goes on to this file's steps.",
    ),
    "seeds": Key(
        Either(list, ListOf(Number(whole=True, least=0, below=FIRST_FRESH_SEED), distinct=True), _COUNT),
        "A count N, for seeds 0 to N − 1, or a list. Default: 5, or 8 in a race.",
    ),
    "params": Key(_PARAMS, "Values shared by every configuration."),
    "grid": Key(_AXES, 'Name → values; all combinations. "a, b" is one axis of values that change together.'),
    "vary": Key(_AXES, "Name → values; the baseline, then one change at a time."),
    "configs": Key(ListOf(_ENTRY), "Explicit changes to params; an entry may carry a label."),
    "exclude": Key(ListOf(_ENTRY, may_be_empty=True), "Partial configurations; those that match are dropped."),
    "include": Key(ListOf(_ENTRY, may_be_empty=True), "Changes to params that are added after exclude."),
    "search": Key(_SEARCH, "Let a sampler propose the configurations."),
    "race": Key(Either(dict, _RACE, Boolean()), "Give more seeds to fewer configurations. Default: in a search only."),
    "overrides": Key(ListOf(_OVERRIDE, may_be_empty=True), "Settings per environment or agent."),
    "evaluation": Key(_EVALUATION, "When a built-in agent is evaluated."),
    "score": Key(_SCORE, "How runs are scored."),
    "confirm": Key(_NATURAL, "Fresh seeds on which the leader is checked. Default: 10 in a search, otherwise 0."),
    "version": Key(_SPELLED, "Any text. Changing it starts these runs afresh and keeps the old ones."),
}
_CURES = {
    "seed": "Write seeds: a count, or a list.",
    **dict.fromkeys(["algo", "algorithm"], "Write agent."),
    **dict.fromkeys(["environment", "environments", "env_id"], "Write env."),
    **dict.fromkeys(["timesteps", "n_timesteps", "total_timesteps"], "Write steps."),
    **dict.fromkeys(["hyperparameters", "hyperparams", "parameters"], "Write params, or grid for lists of values."),
    **dict.fromkeys(_RESOURCES.keys, "It goes under resources, at the top of the file."),
    **dict.fromkeys(["metric", "direction"], "It goes under score."),
    **dict.fromkeys(["space", "budget", "sampler"], "It goes under search."),
}
_OTHERWISE = "Hyperparameters go under params, grid or vary."
_GROUP = Record(
    "a group",
    _GROUP_KEYS,
    cures=_CURES
    | dict.fromkeys(
        ["name", "groups", "extends", "resources", "results"], "It applies to the whole sweep: move it to the top."
    ),
    otherwise=_OTHERWISE,
)
SWEEP = Record(
    "a sweep file",
    {
        "name": Key(_SPELLED, "The sweep's name. Default: the file's, without its extension."),
        **_GROUP_KEYS,
        "groups": Key(
            Names(Either(type(None), Value(), _GROUP), "a mapping of names to groups"),
            "Name → the keys in which that group differs from the file.",
        ),
        "extends": Key(Text(), "A preset, or another sweep file, to start from."),
        "resources": Key(_RESOURCES, "How runs are executed. It is no part of a run's identity."),
        "results": Key(_SPELLED, "The results folder, relative to this file."),
    },
    cures=_CURES,
    otherwise=_OTHERWISE,
)


def json_schema() -> str:
    header = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "rl-sweep sweep file"}
    schema = SWEEP.schema()
    # A group's keys are the file's own, so the schema states them once.
    group = schema["properties"]["groups"]["anyOf"][0]["additionalProperties"]["else"]
    group["properties"] = {name: {"$ref": f"#/properties/{name}"} for name in _GROUP_KEYS}
    return json.dumps(header | schema, indent=2, ensure_ascii=False) + "\n"


if __name__ == "__main__":
    SCHEMA_FILE.write_text(json_schema(), encoding="utf-8")
