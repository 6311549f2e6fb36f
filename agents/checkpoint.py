"""A run's checkpoint: where it is, when one is due, and whether it may be resumed."""

import time
from pathlib import Path
from typing import Any

from sweep.files import discard_drafts

NAME = "checkpoint.zip"
SHORTEST_INTERVAL = 15.0  # seconds
TRAINING_PER_SAVE = 100  # with a replay that doubles between saves, they still cost under 2% of the run


class Outdated(Exception):
    """The user's agent has been edited, and no longer has the tensors that its checkpoint holds."""


def discard(folder: Path) -> None:
    """Deletes the checkpoint, and one that a kill left half written."""
    (folder / NAME).unlink(missing_ok=True)
    discard_drafts(folder / NAME)


class Checkpoints:
    """Saves and loads one run's checkpoint.

    `stamp` describes the run, and a checkpoint with another stamp is not resumed. `company` is the number of runs in
    its stack. They all wait while one saves, so a larger stack saves less often.
    """

    def __init__(self, folder: Path, stamp: dict[str, Any], company: int = 1) -> None:
        self.path, self.stamp, self.company = folder / NAME, stamp, company
        self.shortest = SHORTEST_INTERVAL * company**0.5
        self.due = time.monotonic() + self.shortest

    def save(self, state: dict[str, Any]) -> None:
        from sweep.agents import archives  # the coordinator imports this module, and needs no NumPy

        start = time.monotonic()
        discard_drafts(self.path)
        archives.write(self.path, {"stamp": self.stamp, "state": state})
        end = time.monotonic()
        self.due = end + max(self.shortest, TRAINING_PER_SAVE * self.company * (end - start))

    def load(self) -> dict[str, Any] | None:
        """The saved state; or None, with a note in the log if there was one that can't be used."""
        from sweep.agents import archives

        if not self.path.exists():
            return None
        try:
            state, changed = archives.read_stamped(self.path, self.stamp)
        except archives.DAMAGE as error:
            print(f"The checkpoint is damaged ({error}); starting again.", flush=True)
            return None
        if changed:
            print(f"The checkpoint was written with another {' and '.join(changed)}; starting again.", flush=True)
            return None
        return state
