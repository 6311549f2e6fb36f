"""An unfinished run's curves, kept up to date at the cost of only its new lines."""

from array import array
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from pathlib import Path

from sweep.model import Curve, Run
from sweep.report.plots.curves import thinned
from sweep.storage.curves import StoredCurves
from sweep.trainers import parents, reports
from sweep.trainers.following import GrowingFile
from sweep.trainers.live import curves_so_far
from sweep.trainers.sources import Source
from sweep.watch.allowance import Allowance

MOST_HELD = 4000  # points of one curve; a longer one is averaged down to a quarter of that


class GrowingCurves(Mapping[str, Curve]):
    """What `curves_so_far` gives, as of the last `catch_up`, but averaged down if it is very long.

    A journal whose steps are in order is followed line by line. Anything else, such as a script's output, is read
    whole again, as often as `rereading` allows.
    """

    def __init__(self, run: Run, folder: Path, source: Source | None, rereading: Allowance) -> None:
        self._run, self._folder, self._source, self._rereading = run, folder, source, rereading
        self._journal: _FollowedJournal | None = None
        self._whole: Mapping[str, Curve] | None = None
        self._inherited: Mapping[str, Curve] | None = None
        self.reread_at = 0  # the turn on which it was last read whole

    def catch_up(self, turn: int = 0, at_once: bool = False) -> None:
        """`at_once` reads it whatever that costs."""
        names = () if self._source else (reports.JOURNAL, reports.RELAYED)
        paths = [self._folder / name for name in names if (self._folder / name).exists()]
        if len(paths) == 1:
            if self._journal is None or self._journal.path != paths[0]:
                self._journal = _FollowedJournal(paths[0])
            if self._journal.catch_up() and self._journal.columns:
                self._whole = None
                return
        self._journal = self._journal if len(paths) == 1 else None
        if at_once or self._whole is None or self._rereading.allows:
            with self._rereading.spending():
                self._whole = StoredCurves.of(curves_so_far(self._run, self._folder, self._source))
            self.reread_at = turn

    def __getitem__(self, metric: str) -> Curve:
        if self._whole is not None or self._journal is None:
            return (self._whole or {})[metric]
        if self._inherited is None:
            self._inherited = StoredCurves.of(parents.curves_of(self._run, self._folder))
        steps, values = self._journal.columns[metric]
        return parents.continued(self._inherited, {metric: Curve(tuple(steps), tuple(values))})[metric]

    def __contains__(self, metric: object) -> bool:
        return metric in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    @property
    def _names(self) -> Mapping[str, object]:
        return self._journal.columns if self._whole is None and self._journal else self._whole or {}


class _FollowedJournal:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._begin()

    def _begin(self) -> None:
        self.columns: dict[str, tuple[array[float], array[float]]] = {}  # each metric's steps and values
        self._file = GrowingFile(self.path)
        self._in_attempt: set[str] = set()  # the metrics that the latest attempt has reported
        self._in_order = True

    def catch_up(self) -> bool:
        """Whether `columns` can be trusted. They can't once an attempt's steps have gone back."""
        while self._in_order:
            inode, offset = self._file.position
            lines = self._file.lines(longest=1 << 20)
            if self._file.position == (inode, offset):
                break
            if offset and (self._file.position[0] != inode or self._file.position[1] < offset):
                self._begin()  # the file was replaced
                continue
            for entry in map(reports.entry_of, lines):
                if entry is None:
                    self._in_attempt.clear()
                else:
                    self._add(*entry[:2])
        return self._in_order

    def _add(self, step: float, reported: Mapping[str, float]) -> None:
        for name, value in reported.items():
            if name not in self.columns:
                self.columns[name] = array("d"), array("d")
            steps, values = self.columns[name]
            if steps and step <= steps[-1]:  # a step keeps its last value, and a new attempt overwrites the old
                self._in_order &= step == steps[-1] or name not in self._in_attempt
                kept = bisect_left(steps, step)
                del steps[kept:], values[kept:]
            self._in_attempt.add(name)
            steps.append(step)
            values.append(value)
            if len(steps) > MOST_HELD:
                fewer = thinned(Curve(tuple(steps), tuple(values)), MOST_HELD // 4)
                self.columns[name] = array("d", fewer[0]), array("d", fewer[1])
