"""What only a running coordinator knows of its pace, left in a file for `sweep watch`."""

import contextlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from sweep.files import write_whole
from sweep.storage.folders import UNREADABLE
from sweep.storage.store import Store


@dataclass(frozen=True)
class Pulse:
    """A coordinator's pace.

    Trust it only while the sweep's lock is held, since a killed one leaves its last pulse behind.
    """

    workers: int
    busy: int
    ended: int  # runs, since this command began
    seconds_left: float | None
    seconds: Mapping[str, float]  # for which each running run has had its worker; a stack's runs share theirs


def write_pulse(store: Store, sweep: str, pulse: Pulse | None) -> None:
    """None removes it. A failure is ignored, since training does not depend on it."""
    with contextlib.suppress(OSError):
        if pulse is None:
            _path(store, sweep).unlink()
        else:
            write_whole(_path(store, sweep), json.dumps(asdict(pulse)))


def read_pulse(store: Store, sweep: str) -> Pulse | None:
    try:
        return Pulse(**json.loads(_path(store, sweep).read_bytes()))
    except (OSError, *UNREADABLE):
        return None


def _path(store: Store, sweep: str) -> Path:
    return store.database.lock_file(f"pulse {sweep}")
