"""A run together with all that a process needs to train it."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from sweep.model import Outcome, Run
from sweep.storage.folders import RunFolder

if TYPE_CHECKING:
    from sweep.trainers.sources import Source


@dataclass(frozen=True)
class Imports:
    """What importing the user's function loads and sets. A slot does that once for all its runs."""

    modules: tuple[str, ...] = ()  # installed ones only
    environment: Mapping[str, str] = field(default_factory=dict)  # the variables that the user's code set
    versions: Mapping[str, str] = field(default_factory=dict)

    def without(self, packages: Collection[str]) -> "Imports":
        return replace(self, modules=tuple(name for name in self.modules if name.partition(".")[0] not in packages))


@dataclass(frozen=True)
class Shipped:
    """A function that was passed to `sweep.run` as an object."""

    pickled: bytes
    path: tuple[str, ...]  # the caller's sys.path
    fingerprint: str
    globals: Mapping[str, str]  # a digest of each variable of the notebook that it uses


@dataclass(frozen=True)
class Checkout:
    """The state of the git repository that holds the sweep file, if there is one."""

    commit: str | None = None
    dirty: bool | None = None


@dataclass(frozen=True)
class Task:
    run: Run
    results: Path
    here: Path
    threads: int = 1
    timeout: float | None = None
    retries: int = 1
    device: str = "cpu"
    engine: str = "auto"
    likely_engine: str | None = None  # the engine that a probe found `engine` to mean, so that the slot can preload it
    stop_at: int | None = None  # a race's early look
    looks: tuple[Outcome, ...] = ()  # the run's earlier ones; its code may have deleted the folder's copy
    generation: str | None = None  # for a rerun: it replaces any result that has another generation
    source: "Source | None" = None  # where a command's scores are
    metric: str = "return"
    imports: Imports = Imports()
    shipped: Shipped | None = None
    checkout: Checkout = Checkout()
    end_state_bytes: int = 25_000_000  # the most that a built-in agent keeps for a run that may continue it
    stack_key: Hashable | None = None  # runs with equal keys can train as one computation
    stack_size: int = 1  # the most runs in such a stack
    relayed: bool = False  # the worker lacks the results folder, so the metrics travel as events

    @property
    def own_device(self) -> str:
        """What the run calls its device. It sees no card but its own, so `cuda:1` is `cuda` there."""
        return self.device.partition(":")[0]

    def replaces(self, outcome: Outcome | None) -> bool:
        return self.generation is not None and (outcome is None or outcome.generation != self.generation)

    def folder(self) -> RunFolder:
        """Where it trains. A rerun has a folder of its own until it has finished."""
        home = RunFolder.of(self.results, self.run.key)
        return home.replacement(self.generation) if self.generation and self.replaces(home.outcome()) else home

    def is_met_by(self, outcome: Outcome) -> bool:
        if self.replaces(outcome):
            return False
        if outcome.end == "stopped":
            return self.stop_at is not None and self.stop_at <= (outcome.stopped_at or 0)
        return outcome.end != "failed"
