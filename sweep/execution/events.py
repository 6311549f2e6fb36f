"""What slots tell the coordinator, and the one thing besides tasks that it asks of them."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from sweep.model import Outcome


@dataclass(frozen=True)
class Question:
    """A function that a slot calls in a throwaway child. The child's output goes to the folder `scratch`."""

    function: Callable[[], object]
    scratch: Path


@dataclass(frozen=True)
class Started:
    key: str


@dataclass(frozen=True)
class Advanced:
    """How far a running run has got. It comes about once a second."""

    key: str
    step: float  # 0 for a script that logs no training steps
    value: float | None = None  # the scored metric's latest value; for episodes, the mean of the recent ones


@dataclass(frozen=True)
class Finished:
    """The run ended, well or badly, and won't be tried again by this executor."""

    key: str
    outcome: Outcome


@dataclass(frozen=True)
class Deferred:
    """The run was interrupted, or another sweep is training it. The executor comes back to it unless stopping."""

    key: str


@dataclass(frozen=True)
class Withdrawn:
    """The run has ended because of `Executor.withdraw`. It may be submitted again."""

    key: str


@dataclass(frozen=True)
class Notice:
    text: str


@dataclass(frozen=True)
class Broken:
    """Nothing more can be done, as when the disk is full."""

    text: str


Event = Started | Advanced | Finished | Deferred | Withdrawn | Notice | Broken


@dataclass(frozen=True)
class Measured:
    """New points of a run whose worker lacks the results folder, as lines of a journal of reports."""

    key: str
    lines: str


@dataclass(frozen=True)
class Unstacked:
    """The run has left its stack without an outcome. It is to be queued alone, with this many retries."""

    key: str
    retries: int


SlotEvent = Event | Measured | Unstacked  # the executor deals with the last two itself
Departure = Finished | Deferred | Unstacked  # a slot's last event of a run
Emit = Callable[[SlotEvent], None]


def announced(event: Departure, withdrawn: bool) -> Finished | Deferred | Withdrawn:
    """What the coordinator is told when a run leaves its slot. After `Deferred`, the executor queues it again."""
    if isinstance(event, Finished):
        return event
    return Withdrawn(event.key) if withdrawn else Deferred(event.key)
