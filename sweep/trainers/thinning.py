"""Gathers curves of any length in bounded memory, and thins them in a way that keeps their scores."""

import math
import sqlite3
from collections.abc import Iterable, Iterator
from itertools import groupby, islice, pairwise
from typing import get_args

from sweep.analysis.curves import Point, find_restarts, merged, one_per_step, part_of, starting_step, to_curve
from sweep.model import Curve, StepOrder

KEPT_WHOLE = 2000
PARTS = 800  # a rising curve keeps two points of each, and stays under KEPT_WHOLE
_MOST_MERGED = 50_000  # points held at once


class Gathered:
    """Readings in the order in which they were logged. They wait in a temporary database, which can sort on disk."""

    def __init__(self) -> None:
        self._origins: dict[str, int] = {}
        self._database = sqlite3.connect("")
        self._database.execute("CREATE TABLE readings (metric INTEGER, step REAL, value REAL, origin INTEGER)")

    def close(self) -> None:
        self._database.close()

    def add(self, readings: Iterable[tuple[int, float, float]], origin: str) -> None:
        """Each reading is a metric's number, a step and a value. Only readings of one `origin` follow each other."""
        number = self._origins.setdefault(origin, len(self._origins))
        self._database.executemany(f"INSERT INTO readings VALUES (?, ?, ?, {number})", readings)

    def curve(self, metric: int) -> Curve:
        """Call it once for each metric, after the last `add`."""
        self._database.execute("CREATE INDEX IF NOT EXISTS by_metric ON readings (metric, origin)")
        rows = f"readings WHERE metric = {metric}"
        orders = {self._drop_replaced(f"{rows} AND origin = {origin}") for origin in self._origins.values()}
        order = max(orders, key=get_args(StepOrder).index)
        [(first, last, length)] = self._database.execute(
            f"SELECT min(step), max(step), count(DISTINCT step) FROM {rows}"
        )
        in_order = self._database.execute(f"SELECT step, value FROM {rows} ORDER BY step, rowid")
        points = one_per_step((step, math.nan if value is None else value) for step, value in in_order)  # NaN is NULL
        if length <= KEPT_WHOLE:
            return to_curve(points, order)
        start = starting_step(first, last, length)
        return to_curve(thin(points, start, last), order, start)

    def _drop_replaced(self, rows: str) -> StepOrder:
        """Deletes the readings that a restart of the counter replaced."""
        execute = self._database.execute
        [(span,)] = execute(f"SELECT max(step) - min(step) FROM {rows}")
        order, restarts = find_restarts(execute(f"SELECT rowid, step FROM {rows} ORDER BY rowid"), span or 0)
        self._database.executemany(f"DELETE FROM {rows} AND rowid < ? AND step >= ?", restarts)
        return order


def thin(points: Iterable[Point], start: float, end: float) -> Iterator[Point]:
    """Replaces each of `PARTS` equal parts of the steps by the mean and the count of its episodes.

    Some points are kept as they are. A part's highest and lowest points are kept if they set a record. So the best
    value stays exact, and a threshold is reached in the right part. The first point of each hundredth of the steps is
    kept too, because a window over an evenly spaced curve counts its first value only in part.
    """
    low, high, hundredth = math.inf, -math.inf, 0
    for part, members in groupby(points, lambda point: part_of(point.step, start, end, PARTS)):
        while held := list(islice(members, _MOST_MERGED)):
            values = [point.value for point in held]
            finite = list(filter(math.isfinite, values))
            least, most = min(finite, default=math.inf), max(finite, default=-math.inf)
            kept = [values.index(value) for value, record in ((least, least < low), (most, most > high)) if record]
            kept += [0] * (hundredth < math.ceil(part * 100 / PARTS))
            low, high, hundredth = min(low, least), max(high, most), math.ceil(part * 100 / PARTS)
            cuts = sorted({0, len(held), *kept, *(index + 1 for index in kept)})
            yield from (merged(held[begin:stop]) for begin, stop in pairwise(cuts))
