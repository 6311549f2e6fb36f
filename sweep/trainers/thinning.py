"""A curve of any length, gathered in bounded memory, that still gives the score of the whole."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from sweep.model import Curve

Point = tuple[float, float]

KEPT_WHOLE = 2000
_STRETCHES = 1024
_HELD = 16 * _STRETCHES


class Gathered:
    """Points in any order. A step given twice keeps its last value."""

    def __init__(self) -> None:
        self._points: dict[float, float] = {}

    def add(self, step: float, value: float) -> None:
        if len(self._points) >= _HELD and step not in self._points:
            self._points = dict(thin(sorted(self._points.items())))
        self._points[step] = value

    def curve(self) -> Curve:
        points = sorted(self._points.items())
        if len(points) > KEPT_WHOLE:
            points = thin(points)
        return Curve(tuple(step for step, _ in points), tuple(value for _, value in points))


def thin(points: Sequence[Point]) -> list[Point]:
    """Replaces each of 512 to 1,024 equal stretches of steps by its step-weighted mean.

    A stretch's highest and lowest points stay as they are if they set a record. The best value is therefore exact,
    and the step at which a threshold is first reached is right to within a stretch.
    """
    # With a power of two, stretches nest when a growing curve is thinned again.
    width = 2.0 ** math.ceil(math.log2((points[-1][0] - points[0][0]) / _STRETCHES))
    thinned = [points[0]]
    low, high = (points[0][1],) * 2 if math.isfinite(points[0][1]) else (math.inf, -math.inf)
    for _, members in groupby(points[1:], key=lambda point: math.ceil(point[0] / width)):
        stretch = list(members)
        values = [value for _, value in stretch]
        finite = list(filter(math.isfinite, values))
        least, most = min(finite, default=math.inf), max(finite, default=-math.inf)
        records = [values.index(value) for value, is_new in ((least, least < low), (most, most > high)) if is_new]
        low, high = min(low, least), max(high, most)
        for part in _cut_around(stretch, records):
            thinned.append(_merge(part, after=thinned[-1][0]))
    return thinned


def _cut_around(points: list[Point], indices: list[int]) -> Iterator[list[Point]]:
    cuts = sorted({0, len(points), *indices, *(index + 1 for index in indices)})
    return (points[start:stop] for start, stop in pairwise(cuts))


def _merge(points: list[Point], after: float) -> Point:
    steps, values = zip(*points, strict=True)
    if all(value == values[0] for value in values):
        return points[-1]  # rounding must not lift a plateau over the curve's best
    area = sum((step - before) * value for before, step, value in zip((after, *steps), steps, values, strict=False))
    return steps[-1], area / (steps[-1] - after)
