"""Configurations, runs, their keys and their outcomes, as plain frozen data."""

import hashlib
import json
import re
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

from sweep.search_spaces.problems import Refused
from sweep.search_spaces.scoring import FIRST_FRESH_SEED as FIRST_FRESH_SEED
from sweep.search_spaces.scoring import Scoring as Scoring
from sweep.search_spaces.settings import leaves

Params = Mapping[str, Any]
State = Literal["done", "diverged", "failed", "stopped", "running", "pending"]
Phase = Literal["tune", "confirm"]
Settled = Literal["winner", "close", "open"]
# How a metric's steps came. `numbered` means that the log gave none, so its values were numbered.
StepOrder = Literal["forward", "restarted", "unordered", "numbered"]


def digest(value: object) -> str:
    """32 hex digits of SHA-256 over canonical JSON. Stored keys depend on every detail of this."""
    text = json.dumps(value, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Traits:
    """What the rest of the program needs to know of a kind of trainer."""

    resumes: bool = True  # whether a run that was stopped at an early look goes on from there, or starts again
    trainable: bool = True  # false if its runs were trained elsewhere, so that they have no code or files here
    # Whether it is an agent. An agent has a revision, and its hyperparameters may name more of the user's code. A sweep
    # may also vary it, as if it were a hyperparameter called `agent`.
    catalogued: bool = False
    gets_inputs: bool = False  # the seed and the hyperparameters are certain to reach the training
    reaches_end: bool = False  # a finished run is certain to have trained all its steps
    episode_metric: str | None = None  # the metric under which it always records its training episodes


TRAITS = {
    "agent": Traits(catalogued=True, gets_inputs=True, reaches_end=True, episode_metric="train_return"),
    "function": Traits(),
    "command": Traits(resumes=False),
    "imported": Traits(trainable=False),
}


@dataclass(frozen=True)
class Trainer:
    """What executes a run. `name` is the agent's name, the function's reference or the command, as written."""

    kind: Literal["agent", "function", "command", "imported"]
    name: str
    args: Any = None
    cwd: str | None = None

    @property
    def traits(self) -> Traits:
        return TRAITS[self.kind]

    def identity(self) -> dict[str, Any]:
        fields = {self.kind: self.name, "args": self.args, "cwd": self.cwd}
        return {name: value for name, value in fields.items() if value is not None}


@dataclass(frozen=True)
class Config:
    """A trainer and its hyperparameters, before `overrides`."""

    trainer: Trainer
    params: Params  # every hyperparameter, defaults included
    identity: Params  # those that the key covers: for an agent, the active ones that aren't at their default
    label: str | None = None
    helpers: Params = field(default_factory=dict)  # values that only feed `derived`; the trainer never gets them
    derived: Params = field(default_factory=dict)  # those of `params` and `helpers` that were computed, by dotted name

    @cached_property
    def key(self) -> str:
        return digest({"trainer": self.trainer.identity(), "params": self.identity})

    def values(self) -> Params:
        """What a grid may vary: each value that is no mapping, by its dotted name, and an agent's name."""
        own = leaves({**self.helpers, **self.params})
        return {"agent": self.trainer.name} | {name: value for name, value in own.items() if name not in self.derived}


@dataclass(frozen=True)
class Run:
    """One configuration, after `overrides`, on one environment with one seed."""

    trainer: Trainer
    params: Params  # as in Config
    identity: Params
    env: str | None
    seed: int
    steps: int | None
    evaluation: Params = field(default_factory=dict)  # an agent's `episodes`, `count` or `every`, where not default
    version: str | None = None
    owner: str | None = None  # the sweep's name, if the run names code of the user's
    parent: "Run | None" = None  # the run from whose end state it goes on

    @cached_property
    def key(self) -> str:
        fields = {
            "trainer": self.trainer.identity(),
            "params": self.identity,
            "env": self.env,
            "seed": self.seed,
            "steps": self.steps,
            "evaluation": self.evaluation or None,
            "version": self.version,
            "owner": self.owner,
            "parent": self.parent and self.parent.key,
        }
        return digest({name: value for name, value in fields.items() if value is not None})

    def on_seed(self, seed: int) -> "Run":
        return replace(self, seed=seed, parent=self.parent and self.parent.on_seed(seed))

    @property
    def phase(self) -> Phase:
        return "confirm" if self.seed >= FIRST_FRESH_SEED else "tune"

    @property
    def dir(self) -> str:
        """The run's folder, relative to the results folder."""
        return f"runs/{self.key}"


@dataclass(frozen=True)
class Curve:
    """A metric's values at increasing steps. Values may be NaN or infinite."""

    steps: tuple[float, ...] = ()
    values: tuple[float, ...] = ()
    counts: tuple[int, ...] = ()  # how many episodes each value is the mean of; empty means one each
    start: float | None = None  # the step at which training began, where thinning hides it
    order: StepOrder = "forward"
    summary: float | None = None  # the value that a W&B script gave the metric for the whole run


class Outline(NamedTuple):
    """What is known of a curve without reading its points. The defaults are those of an empty curve."""

    points: int = 0
    first: float = 0  # step
    last: float = 0
    counted: bool = False  # whether it has `counts`
    start: float | None = None  # this and the next two are as in Curve
    order: StepOrder = "forward"
    summary: float | None = None
    digest: str = ""  # of its steps and values


# Cached scores, by metric and then by the `score` settings as text: the score (None if diverged), and `censored`.
KnownScores = dict[str, dict[str, tuple[float | None, bool]]]


class LazyCurves(Mapping[str, Curve]):
    """Curves that stay on disk. Each look-up reads one again, and raises `CurveMissing` if it can't."""

    __slots__ = ("scores",)
    scores: KnownScores  # `judge` keeps its answers here, and the database keeps them with the outcome

    @abstractmethod
    def outline(self, metric: str) -> Outline:
        """Reads nothing. Raises `KeyError` for a metric that was not recorded."""


class CurveMissing(Refused):
    """A run recorded the curve, but it is neither in the database nor in the run's folder."""


@dataclass(frozen=True)
class Failure:
    reason: Literal["exception", "signal", "timeout", "exit", "no score"]
    message: str  # one line
    tail: str = ""  # the last lines of the run's output
    unwritten: bool = False  # the run recorded nothing like the metric, so the fault is probably in its code

    @property
    def kind(self) -> tuple[str, str]:
        """What makes failures alike: the message, without run keys, addresses and the values of unknown options."""
        message, marker, arguments = self.message.partition("unrecognized arguments:")
        message += marker + re.sub(r"=\S*", "", arguments)
        return self.reason, re.sub(r"\b[0-9a-f]{32}\b|\b0x[0-9a-f]+\b", "…", message)


@dataclass(frozen=True)
class Provenance:
    """What a run was computed with. None of it is part of the key."""

    fingerprint: str | None = None  # of the user's files that the sweep names
    versions: Mapping[str, str] = field(default_factory=dict)
    engine: str | None = None
    revision: int | None = None
    code: Mapping[str, str] = field(default_factory=dict)  # a digest of each file, or notebook global, that it used
    mixed: bool = False  # it resumed from a state that other code had made
    commit: str | None = None  # of the git repository that holds the sweep file
    dirty: bool | None = None  # whether that repository had uncommitted changes


@dataclass(frozen=True)
class Outcome:
    """How a run ended and what it measured. Its score, and so its state, also depend on a `Scoring`."""

    end: Literal["finished", "diverged", "stopped", "failed"]
    metrics: Mapping[str, Curve] = field(default_factory=dict)
    value: float | None = None  # the number that a function returned, or an imported score
    failure: Failure | None = None
    attempts: int = 1
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    stopped_at: int | None = None  # the step at which a race asked it to stop
    source: str | None = None  # for a command, a digest of the settings with which its output was read
    reader: int = 1  # for a command, the revision of the code that read its output
    generation: str | None = None  # tells a rerun's results from the old ones, so that the rerun can resume
    provenance: Provenance = Provenance()
    # The outcomes at its earlier early looks, each with only the scored curve. A restarted run may give other values.
    looks: tuple["Outcome", ...] = ()

    @property
    def is_final(self) -> bool:
        """Whether only a rerun would train the run again. One that failed or stopped at a look may still go on."""
        return self.end in ("finished", "diverged")


@dataclass(frozen=True)
class RunResult:
    """A run as one group sees it."""

    run: Run
    config: str
    phase: Phase
    state: State
    score: float | None = None  # finite when done, or at the early look when stopped; otherwise None
    censored: bool = False  # with `steps_to`: it never reached the threshold, and counts at its last step
    outcome: Outcome | None = None
    failure: Failure | None = None  # the outcome's failure, or a failure that says that the outcome has no score
    by_hand: bool = False  # `sweep stop` stopped it, and not a race
    # For a run that has started and has no outcome of its own yet: its curves so far, read when they are asked for.
    so_far: Mapping[str, Curve] | None = field(default=None, compare=False)

    @property
    def is_unfinished(self) -> bool:
        return self.state in ("running", "pending")


@dataclass(frozen=True)
class Round:
    """One round of a race: `size` configurations have `seeds` seeds each, trained to `fraction` of the steps."""

    size: int
    seeds: int
    fraction: float = 1.0
    entrants: tuple[str, ...] = ()  # their keys, once known


@dataclass(frozen=True)
class ModelSearchStatus:
    """What the report tells of a search that a model steers, which has no rounds."""

    budget: int
    parallel: int  # the most runs in flight
    looks: tuple[float, ...]  # the shares of the steps at which a run may be stopped
    candidates: int | None  # the configurations to choose from, or None if they are too many to count
    favourites: tuple[str, ...]  # the model's best, which rank first and in this order. At the end, the finalists
    headroom: float | None = None  # at the end: the gain still expected, as a share of the leader's margin


@dataclass(frozen=True)
class Settling:
    """Where `settle` stands. Differences are in the units of the ranking's means."""

    limit: int  # seeds
    within: float | None = None
    envs: tuple[str | None, ...] = (None,)  # it judges the average over these
    scales: tuple[tuple[float, float] | None, ...] = ((0.0, 1.0),)  # each one's scores that count as 0 and 1, if known
    seeds: int = 0  # the number of seeds at its current look
    contenders: tuple[str, ...] = ()  # the leader first; empty until a search or race has its finalists
    beaten: Mapping[str, str] = field(default_factory=dict)  # those ruled out, each with the leader that beat it
    shortfall: float | None = None  # the most by which another contender may be better than the leader
    verdict: Settled | None = None  # None while it goes on


@dataclass(frozen=True)
class GroupResults:
    """A group's configurations, in the order defined or proposed, and every run that it wants, finished or not."""

    name: str
    envs: tuple[str | None, ...]
    configs: tuple[Config, ...]
    runs: tuple[RunResult, ...]
    scoring: Scoring = field(default_factory=Scoring)
    baseline: str | None = None
    space: Mapping[str, Any] | None = None  # a search's dimensions by name
    rounds: tuple[Round, ...] = ()
    eliminated: Mapping[str, int] = field(default_factory=dict)  # configuration → index of its last round
    configs_to_come: int = 0  # that a search has yet to propose
    runs_to_come: int = 0  # that a search or race has yet to ask for
    model: ModelSearchStatus | None = None
    adaptive: bool = False  # a sampler chose its configurations from the results so far
    per_env: bool = False  # it is one environment's part of a group, and the other parts have the same name
    t_intervals: bool = False  # whether its means are shown with Student's t interval, as some papers want
    settling: Settling | None = None

    @property
    def title(self) -> str:
        """The name that sets it apart from the sweep's other groups, and from the other parts of a `per_env` group."""
        return f"{self.name} on {self.envs[0]}" if self.per_env else self.name

    def on(self, env: str | None) -> "GroupResults":
        """Returns the group's results on this environment alone."""
        return replace(self, envs=(env,), runs=tuple(result for result in self.runs if result.run.env == env))

    @property
    def decided(self) -> bool:
        """Whether the group has asked for all its runs, so that no more will be added."""
        settled = self.settling is None or self.settling.verdict is not None
        return settled and not self.runs_to_come and all(each.entrants for each in self.rounds)


def joined(parts: Sequence[GroupResults]) -> GroupResults:
    """The runs of a `per_env` group's parts as one group over all their environments, without their races."""
    if len(parts) == 1:
        return parts[0]
    configs = {config.key: config for part in parts for config in part.configs}
    envs, runs = tuple(env for part in parts for env in part.envs), tuple(run for part in parts for run in part.runs)
    first = parts[0]
    whole = GroupResults(first.name, envs, tuple(configs.values()), runs, first.scoring, first.baseline, first.space)
    return replace(whole, t_intervals=first.t_intervals)


@dataclass(frozen=True)
class SweepResults:
    """A sweep as now defined, with all that is known of its runs."""

    name: str
    groups: tuple[GroupResults, ...]
    folder: Path  # the results folder
    definition: str = ""  # as YAML, with `extends` and `--set` applied
    reference: str = ""  # what to type as SWEEP in a command that is suggested to the user
    notices: tuple[str, ...] = ()  # such as results that predate a change of the code

    def with_t_intervals(self, wanted: bool) -> "SweepResults":
        return replace(self, groups=tuple(replace(group, t_intervals=wanted) for group in self.groups))
