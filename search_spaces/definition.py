"""A sweep as its file defines it, with every default filled in."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from sweep.search_spaces.nodes import Node
from sweep.search_spaces.problems import Place, Problem
from sweep.search_spaces.settings import Change, Match, Setting, apply
from sweep.search_spaces.spaces import Dimension


@dataclass(frozen=True)
class Score:
    metric: str = "return"
    direction: Literal["maximize", "minimize"] = "maximize"
    reduce: Literal["mean", "best", "steps_to"] = "mean"
    window: float = 0.1
    threshold: float | None = None
    normalize: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    # Where a command's scores are read.
    from_: Literal["stdout", "tensorboard", "jsonl", "wandb"] | None = None
    pattern: str | None = None
    path: str | None = None
    step: str | None = None


@dataclass(frozen=True)
class Search:
    space: Mapping[str, Dimension] | Literal["default"]
    budget: int = 100
    sampler: Literal["tpe", "random", "qmc"] = "tpe"
    seed: int = 0


@dataclass(frozen=True)
class Cluster:
    queue: str | None = None
    cores: int = 1
    memory: str | None = None
    walltime: str | None = None
    jobs: int = 1
    account: str | None = None
    directives: tuple[str, ...] = ()
    prologue: tuple[str, ...] = ()


@dataclass(frozen=True)
class Resources:
    workers: int | None = None
    threads: int = 1
    timeout: float | None = None  # seconds
    retries: int = 1
    device: str = "cpu"
    runs_per_gpu: int = 1
    engine: Literal["auto", "fused", "torch"] = "auto"
    cluster: Cluster | None = None
    stack: int | None = None  # None if the file does not set it


@dataclass(frozen=True)
class Override:
    when: Match
    steps: int | None
    change: Change


@dataclass(frozen=True)
class Group:
    """A group, with what it inherits from its file. Equality ignores where things are written."""

    name: str
    here: Path
    agent: str | None  # None also where every configuration names its own
    function: str | None
    command: str | None
    args: str | Mapping[str, Any] | None
    cwd: str | None
    unseeded: bool
    envs: tuple[str | None, ...]  # (None,) without an environment
    steps: int | None
    seeds: tuple[int, ...]
    evaluation: Mapping[str, int]  # only what differs from the defaults
    score: Score
    search: Search | None
    race: bool
    first_look: float | None
    confirm: int
    version: str | None
    resources: Resources
    base: Change  # `params`
    axes: tuple[tuple[Change, ...], ...]  # `configs`, each axis of `grid`, and `vary`
    exclude: tuple[Match, ...]
    include: tuple[Change, ...]
    overrides: tuple[Override, ...]
    source: Node = field(compare=False, repr=False)
    continue_from: str | None = None  # the name of a stored sweep
    neighbours: tuple["Group", ...] = field(default=(), compare=False, repr=False)  # its file's groups, with itself

    @property
    def builtin(self) -> bool:
        return self.function is None and self.command is None

    @property
    def params(self) -> dict[str, Any]:
        return apply({}, self.base.settings)

    def settings(self, *more: Change) -> Iterator[Setting]:
        """Yields every setting of `params`, the axes and `include`, and then those of `more`."""
        for changes in ([self.base], *self.axes, self.include, more):
            for change in changes:
                yield from change.settings

    def place(self, *path: str | int) -> Place:
        """Where this group's value at `path` is written: in the group, its file, a file extended, or a `--set`."""
        return self.source.at(*path).place


@dataclass(frozen=True)
class Definition:
    """Usable only if `problems` is empty. Otherwise it holds what could be read, so that more can be checked."""

    name: str
    path: Path | None
    here: Path
    results: Path | None
    document: dict[str, Any]  # with `extends`, `--set` and `--min-seeds` applied; it loads to the same groups
    groups: tuple[Group, ...]
    resources: Resources = Resources()
    problems: tuple[Problem, ...] = ()
    warnings: tuple[Problem, ...] = ()  # what is valid, but probably not what was meant
