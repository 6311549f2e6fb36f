"""Reads the metrics of a run that has no outcome yet. Its slot follows them, and any other process may read them."""

from collections import deque
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

from sweep.analysis.curves import Point, merged
from sweep.model import Curve, Run
from sweep.storage.folders import RunFolder
from sweep.trainers import parents, reports
from sweep.trainers.following import MOST_METRICS, Feed, first_step_from

if TYPE_CHECKING:
    from sweep.trainers.sources import Source

RECENT = 20  # the most episodes in the latest value
MOST_POINTS = 1000  # in one batch


def curves_so_far(run: Run, folder: Path, source: "Source | None") -> dict[str, Curve]:
    """The curves of a run that is running, interrupted, stopped by hand or failed, with its parent's before them.

    `folder` is the run's own folder, and `source` says where a command's scores are. Any process may call this. A run
    that has no parent and has recorded nothing has no curves.
    """
    if source is None:
        own = reports.read(folder / reports.JOURNAL)
    else:
        from sweep.trainers.sources import read_so_far

        own = read_so_far(source, folder)
    own = reports.read(folder / reports.RELAYED, own)
    inherited = parents.curves_of(run, folder)
    if own:
        return parents.continued(inherited, own)
    return parents.stored_curves(RunFolder(folder)) or inherited  # it may have finished this moment


class Follower:
    """Keeps up with one attempt. `step` stays 0 for a script that logs no training steps."""

    def __init__(self, feed: Feed, metric: str, look: int | None = None) -> None:
        self.step = 0.0
        self.looked_at: float | None = None  # the step of the scored metric's first value at or after `look`
        self._look = look
        self._feed = feed
        self._metric = metric
        self._recent: deque[Point] = deque(maxlen=RECENT)
        self._counts: dict[str, int] = {}

    def read(self) -> dict[str, list[Point]]:
        """The points that each metric has gained. Values without steps are numbered."""
        readings, step = self._feed.read()
        self.step = self.step if step is None else step
        if self._look is not None and self.looked_at is None:
            self.looked_at = first_step_from(readings, self._metric, self._look)
        gained: dict[str, list[Point]] = {}
        for name, at, value in readings:
            if name in self._counts or name == self._metric or len(self._counts) < MOST_METRICS:
                count = self._counts[name] = self._counts.get(name, 0) + 1
                gained.setdefault(name, []).append(Point(count if at is None else at, value))
        self._recent.extend(gained.get(self._metric, ()))
        return gained

    def value(self) -> float | None:
        """The scored metric's latest value. Unevenly spaced values are episodes, and then it is the recent mean."""
        if not self._recent:
            return None
        latest = self._recent[-1]
        gaps = [after.step - before.step for before, after in pairwise(self._recent)]
        if not gaps or 0 < max(gaps) <= 1.25 * min(gaps):
            return latest.value
        return merged([point for point in self._recent if abs(point.step - latest.step) <= abs(latest.step) / 10]).value

    def close(self) -> None:
        self._feed.close()


def batch(gained: dict[str, list[Point]]) -> str:
    """The points as lines of a journal. If there are over `MOST_POINTS`, neighbours are replaced by their mean."""
    thinned = {}
    for name, points in gained.items():
        size = -(-len(points) // (MOST_POINTS // len(gained)))
        thinned[name] = [merged(points[start : start + size]) for start in range(0, len(points), size)]
    return reports.lines_of(thinned)
