"""Every key of a sweep file, with its type, its default and its meaning.

The JSON Schema and the tables of docs/sweep-file.md are generated from these. After a change, run `make reference`.
"""
# ruff: noqa: RUF009, RUF012 (`key` returns a dataclass field, and `Section` declares CURES as a ClassVar)

from collections.abc import Mapping
from dataclasses import MISSING, dataclass, fields
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, WithJsonSchema

from sweep.search_spaces.checking import Section, either, key
from sweep.search_spaces.durations import Duration
from sweep.search_spaces.key_types import (
    REAL,
    WHOLE,
    WORD,
    AnyListOf,
    Axes,
    Bounds,
    Count,
    Distinct,
    Labelled,
    ListOf,
    Natural,
    Number,
    Params,
    Spelled,
    Switch,
    Text,
    Value,
    names,
    text,
)
from sweep.search_spaces.scoring import FIRST_FRESH_SEED, Direction, Reduction, Scoring
from sweep.search_spaces.spaces import Dimension, Space

MAX_RUNS = 1_000_000
TRAINERS = ("agent", "function", "command")
SCHEMA_FILE = Path(__file__).resolve().with_name("sweep.schema.json")

_TIME = r"^([0-9]+-)?[0-9]+(:[0-9]+){0,2}$"
Walltime = Annotated[
    str,
    Field(pattern=_TIME),
    text("a time such as 02:00:00", spelled=True),
    WithJsonSchema({"type": ["string", "integer"], "pattern": _TIME}),
]
Memory = Annotated[str, Field(pattern=r"^[0-9.]+ ?[kKmMgGtT]i?[bB]?$"), text("a size with its unit, such as 8GB")]
Device = Annotated[str, Field(pattern="^(cpu|cuda(:[0-9]+)?)$"), text("cpu, cuda, or one card such as cuda:0")]
Agent = Annotated[str, text("one agent's name", if_list="To compare agents, write grid: {agent: [...]}.")]
Scales = Annotated[Mapping[str, Bounds], names("a mapping of environments to [low, high]")]
Formula = Annotated[str, text("an expression", spelled=True), WithJsonSchema({"type": ["string", "number", "boolean"]})]
Derived = Annotated[
    Mapping[str, Annotated[str | None, either(type(None), Value, Formula)]], names("a mapping of names to expressions")
]
Seed = Annotated[int, Field(ge=0, lt=FIRST_FRESH_SEED), WHOLE]
_OneStart = Annotated[Any, either(dict, ListOf[Params], Spelled)]


@dataclass(frozen=True)
class Search(Section):
    TITLE = "search"
    CURES = dict.fromkeys(["derived", "require"], "It goes beside search, not inside it.")
    OTHER_CURE = "Hyperparameters go under search.space."

    space: Annotated[
        Mapping[str, Dimension] | Literal["default"], either(str, Annotated[Literal["default"], WORD], Space)
    ] = key(
        "Name → a dimension, which is a list of values or a range. Or `default`, a built-in agent's own space.", MISSING
    )
    budget: Count = key(
        "How many full runs to spend. The leader's fresh seeds are extra. One seed on three environments is three "
        "runs.",
        100,
    )
    sampler: Annotated[Literal["gp", "tpe", "random", "qmc"], WORD] | None = key(
        "What chooses the runs: `gp`, `tpe`, `random` or `qmc`. Default: `gp`, or the sampler that a stored search "
        "began with."
    )
    seed: Annotated[int, Field(ge=0, lt=2**32), WHOLE] = key("Fixes the search's random choices.", 0)
    parallel: Count | None = key(
        "The most runs that `gp` has under way at once. Default: a sixth of the budget, and at least 4."
    )
    start: Annotated[tuple[Mapping[str, Any], ...] | str, either(list, ListOf[Params], _OneStart)] | None = key(
        "A list of configurations to try first, or the name of a stored sweep to learn from."
    )


@dataclass(frozen=True)
class RaceKeys(Section):
    TITLE = "race"

    first_look: Annotated[float, Field(gt=0, lt=1), REAL] | None = key(
        "The share of the steps after which a configuration's first run may be stopped. It needs `steps`."
    )
    budget: Count | None = key("For a grid: how many runs a model spends among its configurations.")
    parallel: Count | None = key(
        "For a grid with a `budget`: the most runs under way at once. Default: a sixth of the budget, and at least 4."
    )


@dataclass(frozen=True)
class SettleKeys(Section):
    TITLE = "settle"
    CURES = {"tolerance": "Write within.", **dict.fromkeys(["limit", "max_seeds"], "Write seeds.")}

    within: Annotated[float, Field(gt=0), REAL] | None = key(
        "Also stop once the leader is shown to be this near the best, in the units of the score. Over several "
        "environments, scores are scaled to about 0 to 1."
    )
    seeds: Annotated[int, Field(ge=5), WHOLE] = key("The most seeds that a configuration gets.", 40)


@dataclass(frozen=True)
class OverrideKeys(Section):
    TITLE = "an override"
    CURES = {"env": "Write when: {env: ...}.", "agent": "Write when: {agent: ...}."}
    OTHER_CURE = "Hyperparameters go under its params."

    when: Labelled = key("The `env`, `agent`, `label` or hyperparameters of the runs that it applies to.", MISSING)
    steps: Count | None = key("Steps per run, in place of the group's.")
    params: Params | None = key("Values that replace the configuration's.")


@dataclass(frozen=True)
class EvaluationKeys(Section):
    TITLE = "evaluation"

    episodes: Count = key("Greedy episodes in each evaluation.", 5)
    count: Count = key("Evaluations in a run. There is always one at the end.", 20)
    every: Count | None = key("Steps between evaluations, in place of `count`.")


@dataclass(frozen=True)
class Score(Section):
    TITLE = "score"
    CURES = {"goal": "Write direction.", "name": "Write metric."}

    metric: Spelled = key("The recorded metric that ranks configurations.", Scoring.metric)
    direction: Annotated[Direction, WORD] = key("`maximize` or `minimize`.", Scoring.direction)
    reduce: Annotated[Reduction, WORD] = key(
        "How a curve becomes one number: its `mean` over the `window`, its `best` value, or the `steps_to` reach the "
        "`threshold`.",
        Scoring.reduce,
    )
    window: Annotated[float, Field(gt=0, le=1), REAL] = key(
        "The last share of a run's steps that `mean` covers. With 1, the score is the mean of the whole curve.",
        Scoring.window,
    )
    threshold: Number | None = key("The value that `steps_to` waits for.")
    normalize: Scales = key(
        "Environment → `[low, high]`. Scores are scaled to that range before environments are averaged.", dict
    )
    from_: Annotated[Literal["stdout", "tensorboard", "jsonl", "wandb"], WORD] | None = key(
        "Where a command's scores are read: `stdout`, `tensorboard`, `jsonl` or `wandb`.", alias="from"
    )
    pattern: Text | None = key("For `stdout`: a regular expression with a group `value`, and optionally `step`.")
    path: Text | None = key("For the other sources: a glob that finds the score files in the run's folder.")
    step: Text | None = key("For `jsonl` and `wandb`: the field that holds the step.")

    @property
    def scoring(self) -> Scoring:
        """The keys that turn curves into a score, without those that say where the curves are read."""
        return Scoring(**{each.name: getattr(self, each.name) for each in fields(Scoring)})


@dataclass(frozen=True)
class Cluster(Section):
    TITLE = "resources.cluster"
    CURES = {"partition": "Write queue.", "time": "Write walltime."}

    queue: Spelled | None = key("The SLURM partition.")
    cores: Count = key("Cores per job.", 1)
    memory: Memory | None = key("Memory per job, such as `8GB`.")
    walltime: Walltime | None = key('The time limit of a job, such as `"02:00:00"`. Default: 30 minutes.')
    jobs: Count = key("How many jobs to keep submitted.", 1)
    account: Spelled | None = key("The account to charge.")
    directives: AnyListOf[Text] = key("Further `#SBATCH` options, such as `--gres=gpu:1`.", tuple)
    prologue: AnyListOf[Text] = key("Shell lines that run before the worker starts.", tuple)


@dataclass(frozen=True)
class Resources(Section):
    TITLE = "resources"

    workers: Count | None = key("How many runs train at once. Default: the cores available, divided by `threads`.")
    threads: Count = key("Threads per run.", 1)
    timeout: Duration | None = key(
        "The longest that a run may take: seconds, or a time such as `90s`, `30m`, `1h30m` or `2d`."
    )
    retries: Natural = key("Further attempts after a failure.", 1)
    device: Device = key("Where runs train: `cpu`, `cuda`, or one card such as `cuda:0`.", "cpu")
    runs_per_gpu: Count | None = key("How many runs, or stacks, share a card. Default: one run, or up to four stacks.")
    engine: Annotated[Literal["auto", "fused", "torch"], WORD] = key(
        "What computes a built-in agent: `auto`, `fused` or `torch`.", "auto"
    )
    cluster: Cluster | None = key("The SLURM jobs to train in.")
    stack: Count | None = key(
        "Up to this many runs train as one batched computation. Above 1, `engine: auto` picks torch. Default: 1 on a "
        "CPU; on a GPU, as many as fit."
    )
    end_state_mb: Natural = key(
        "The most megabytes that a finished agent keeps, so that `continue_from` can go on from it.", 25
    )


@dataclass(frozen=True, kw_only=True)
class SimpleKeys(Section):
    """The keys whose values are used as they are. A key declared here is also an attribute of `Group`."""

    agent: Agent | None = key("A built-in agent, such as `ppo` or `PPO`, or your own as `file.py:Class`.")
    function: Text | None = key("Your training function, as `file.py:name` or `module:name`.")
    command: Annotated[str, text(if_list="Write the command on one line.")] | None = key(
        "Your command line, with placeholders such as `{seed}` and `{args}`."
    )
    args: Annotated[str | Mapping[str, Any], either(dict, Value, Text)] | None = key(
        "How a command's `{args}` is spelled: a style, or a mapping that adjusts one. Default: `argparse`."
    )
    cwd: Text | None = key("A command's working folder. Default: the sweep file's folder.")
    unseeded: Switch = key("Allows several seeds for a command that has no `{seed}`.", False)
    steps: Count | None = key("Environment steps per run, over all `n_envs`. Optional for a function or a command.")
    continue_from: Spelled | None = key(
        "The name of another stored sweep. Each run starts from the end of that sweep's run with the same "
        "configuration, environment and seed, and goes on to this file's `steps`, which it needs."
    )
    score: Score = key("How runs are scored.", Score)
    per_env: Switch = key("Tunes on each environment separately, so that each has its own leader.", False)
    version: Spelled | None = key("Any text. Changing it starts these runs afresh and keeps the old ones.")


_CURES = {
    "seed": "Write seeds: a count, or a list.",
    **dict.fromkeys(["algo", "algorithm"], "Write agent."),
    **dict.fromkeys(["environment", "environments", "env_id"], "Write env."),
    **dict.fromkeys(["timesteps", "n_timesteps", "total_timesteps"], "Write steps."),
    **dict.fromkeys(["hyperparameters", "hyperparams", "parameters"], "Write params, or grid for lists of values."),
    **dict.fromkeys(Resources.declared(), "It goes under resources, at the top of the file."),
    **dict.fromkeys(["constraint", "constraints"], "Write require."),
    **dict.fromkeys(["metric", "direction"], "It goes under score."),
    "within": "It goes under settle.",
    **dict.fromkeys(["space", "budget", "sampler"], "It goes under search."),
    **dict.fromkeys(
        ["name", "groups", "extends", "resources", "results"], "It applies to the whole sweep: move it to the top."
    ),
}


@dataclass(frozen=True, kw_only=True)
class GroupKeys(SimpleKeys):
    TITLE = "a group"
    CURES = _CURES
    OTHER_CURE = "Hyperparameters go under params, grid or vary."

    env: Distinct[Spelled] | None = key("One environment, or a list. Optional for a function or a command.")
    seeds: Annotated[tuple[int, ...] | int, either(list, Distinct[Seed], Count)] | None = key(
        "A count N, meaning seeds 0 to N − 1, or a list of seeds below 1,000,000,000. In a race it is the most that a "
        "configuration gets. Default: 5, or 8 in a race."
    )
    params: Params | None = key("Values shared by every configuration.")
    grid: Axes | None = key("Name → values. Every combination is tried.")
    vary: Axes | None = key(
        "Name → values. `params` is tried unchanged, as the baseline, and then with one change at a time."
    )
    configs: ListOf[Labelled] | None = key(
        "A list of changes to `params`, each of which is one configuration. An entry may carry a `label`."
    )
    exclude: AnyListOf[Labelled] | None = key(
        "A list of partial configurations. The configurations that match one are dropped."
    )
    include: AnyListOf[Labelled] | None = key(
        "More configurations, written as in `configs`. `grid`, `vary` and `exclude` don't apply to them."
    )
    derived: Derived | None = key(
        "Name → an expression that computes that hyperparameter, such as `n_steps * n_envs // 4`."
    )
    require: AnyListOf[Formula] | None = key(
        "Expressions that must be true of every configuration, such as `batch_size <= n_steps`."
    )
    search: Search | None = key("Lets a sampler choose the configurations, within a budget of runs.")
    race: Annotated[RaceKeys | bool, either(dict, RaceKeys, Switch)] | None = key(
        "Gives more seeds to the promising configurations only: `true`, `false` or a mapping. Default: `true` in a "
        "search, and otherwise `false`."
    )
    settle: Annotated[SettleKeys | bool, either(dict, SettleKeys, Switch)] | None = key(
        "Adds seeds to the contenders until one wins: `true`, `false` or a mapping. Default: `false`."
    )
    overrides: AnyListOf[OverrideKeys] | None = key(
        "A list of changes to `steps` or `params` that apply to some runs only, such as those on one environment."
    )
    evaluation: EvaluationKeys = key("When a built-in agent is evaluated.", EvaluationKeys)
    confirm: Natural | None = key(
        "How many fresh seeds `sweep run` gives the leader and the baseline once tuning is over. Default: 10 in a "
        "search or a grid on a budget, and otherwise 0."
    )


_GroupOrNull = Annotated[GroupKeys | None, either(type(None), Value, GroupKeys)]


@dataclass(frozen=True, kw_only=True)
class FileKeys(GroupKeys):
    TITLE = "a sweep file"

    name: Spelled | None = key(
        "The name under which the results are stored. Default: the file's, without its extension."
    )
    groups: Annotated[Mapping[str, _GroupOrNull], names("a mapping of names to groups")] | None = key(
        "Name → the keys in which that group differs from the file. Default: one group, `main`."
    )
    extends: Text | None = key("A preset, or another sweep file, to start from.")
    resources: Resources = key("How runs are executed. Changing it makes no run train again.", Resources)
    results: Spelled | None = key(
        "The results folder, relative to this file. `--results` overrides it. Default: `./results`."
    )
