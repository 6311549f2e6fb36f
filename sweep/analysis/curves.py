"""The arithmetic of one curve: where it starts, what to do when its steps go back, and its mean over a window."""

import hashlib
import math
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import pairwise
from operator import sub, truediv
from typing import NamedTuple

from sweep.model import Curve, LazyCurves, Outline, StepOrder

STRETCHES = 10  # episodes are averaged within each tenth of a run
MOST_RESTARTS = 1000
MOST_SMALL_FALLS = 3  # more of them mean that parallel workers wrote the log


class Point(NamedTuple):
    """The mean of `episodes` values, the last of which came at `step`."""

    step: float
    value: float
    episodes: int = 1


class LoggedSteps(NamedTuple):
    """What one attempt logged of the scored metric."""

    first: float
    last: float
    values: int


def outline_of(curve: Curve) -> Outline:
    if not curve.steps:
        return Outline(start=curve.start, order=curve.order, summary=curve.summary)
    digest = hashlib.sha256(array("d", curve.steps) + array("d", curve.values)).hexdigest()[:16]
    extent = len(curve.steps), curve.steps[0], curve.steps[-1]
    return Outline(*extent, bool(curve.counts), curve.start, curve.order, curve.summary, digest)


def outline_in(metrics: Mapping[str, Curve], metric: str) -> Outline:
    """The outline of the metric's curve, or of an empty one if it has none. A stored curve is not read."""
    if metric not in metrics:
        return Outline()
    return metrics.outline(metric) if isinstance(metrics, LazyCurves) else outline_of(metrics[metric])


def points_of(curve: Curve) -> list[Point]:
    return list(map(Point, curve.steps, curve.values, curve.counts or [1] * len(curve.steps)))


def to_curve(points: Iterable[Point], order: StepOrder = "forward", start: float | None = None) -> Curve:
    """`points` must be in order of step, and there must be one at least."""
    steps, values, counts = zip(*points, strict=True)
    return Curve(steps, values, counts if max(counts) > 1 else (), start, order)


def weighted_mean(values: Sequence[float], weights: Sequence[float], total: float) -> float:
    """Equal values give exactly that value, and values near the largest float don't overflow."""
    half, excess = values[-1] / 2, 0.0
    for value, weight in zip(values, weights, strict=True):
        excess += weight / total * (value / 2 - half)
    return 2 * (half + excess)


def merged(points: Sequence[Point]) -> Point:
    """One point for all of them, at the last step."""
    if len(points) == 1:
        return points[0]
    steps, values, counts = zip(*points, strict=True)
    return Point(steps[-1], weighted_mean(values, counts, sum(counts)), sum(counts))


def one_per_step(readings: Iterable[tuple[float, float]]) -> Iterator[Point]:
    """Takes steps and values in order of step. Episodes that end at the same step become their mean."""
    point = None
    for step, value in readings:
        if point and point.step == step:
            point = merged([point, Point(step, value)])
            continue
        if point:
            yield point
        point = Point(step, value)
    if point:
        yield point


def starting_step(first: float, last: float, points: int) -> float:
    """Returns the step at which training began. A curve logged at 1,001,000, 1,002,000, … began at 1,000,000.

    A curve began at 0 if its first point comes within two usual gaps, or within the first hundredth of its steps.
    """
    gap = (last - first) / (points - 1) if points > 1 else abs(first)
    return 0.0 if 0 <= first <= max(2 * gap, last / 100) else first - gap


def start_of(curve: Curve) -> float:
    return starting_step(curve.steps[0], curve.steps[-1], len(curve.steps)) if curve.start is None else curve.start


def part_of(step: float, start: float, end: float, parts: int) -> int:
    """Which of `parts` equal parts of the run holds the step, counted from 1. A part includes its last step."""
    return max(1, math.ceil(((step - start) / (end - start) - 1e-12) * parts))


def window_mean(curve: Curve, window: float) -> float:
    """The mean over the last `window` of the steps that the curve covers, for a curve of training episodes.

    Each tenth of the run gives the plain mean of its episodes, and the tenths are weighted by their steps. Otherwise
    the many short episodes of an untrained policy would swamp a long window.
    """
    start, end = start_of(curve), curve.steps[-1]
    if _is_evenly_spaced(curve):
        return step_weighted_mean(curve, window, start)
    steps, counts = curve.steps, curve.counts or (1,) * len(curve.steps)
    first = bisect_left(steps, True, key=lambda step: window == 1 or (end - step) / (end - start) < window - 1e-12)
    first, stretch_of = min(first, len(steps) - 1), partial(part_of, start=start, end=end, parts=STRETCHES)
    means, edges = [], [end - (end - start) * window]
    while first < len(steps):
        stretch = stretch_of(steps[first])
        stop = bisect_right(steps, stretch, first, key=stretch_of)
        values, episodes = curve.values[first:stop], counts[first:stop]
        means.append(weighted_mean(values, episodes, sum(episodes)) if len(values) > 1 else values[0])
        edges.append(start + (end - start) * stretch / STRETCHES)  # it stands for any empty stretches before it too
        first = stop
    return weighted_mean(means, [after - before for before, after in pairwise(edges)], edges[-1] - edges[0] or 1)


def step_weighted_mean(curve: Curve, window: float, start: float = 0.0) -> float:
    """The mean for evaluations: each value stands for the steps since the one before, as far as the window goes."""
    end = curve.steps[-1]
    span = (end - start) * window
    # The margin keeps rounding from letting in a value that ends exactly where the window starts.
    first = bisect_right(curve.steps, end - span * (1 - 1e-9))
    weights = [after - before for before, after in pairwise([end - span, *curve.steps[first:]])]
    return weighted_mean(curve.values[first:], weights, span) if weights else curve.values[-1]


def _is_evenly_spaced(curve: Curve) -> bool:
    """Whether each episode took the same number of steps, to within a hundredth. A final evaluation may come early."""
    gaps = list(map(sub, curve.steps[1:], curve.steps))
    if curve.counts:
        gaps = list(map(truediv, gaps, curve.counts[1:]))
    if len(gaps) == 1 and len(set(curve.counts)) > 1:
        return False
    if len(gaps) > 3 and gaps[-1] < gaps[-2]:
        gaps.pop()
    return not gaps or min(gaps) >= 0.99 * max(gaps)


class Restart(NamedTuple):
    """The reading at `position` begins a new phase, which replaces earlier readings from `step` on."""

    position: int
    step: float


def find_restarts(steps: Iterable[tuple[int, float]], span: float) -> tuple[StepOrder, list[Restart]]:
    """Finds where a log's step counter restarted.

    It takes each reading's position and step, in the order logged. `span` is the highest step minus the lowest.
    Parallel workers log a little out of order, so not every fall of the step is a restart. A fall is one in two cases.

    The step falls by over a tenth of the span, or by over a hundredth and back to its first value, and then climbs.

    Or the fall is smaller, the log is otherwise in order, and the step climbs three times before it passes its old
    value. That is what resuming from a checkpoint looks like.

    A log that falls and does not climb again, or that falls all the time, is `unordered`.
    """
    restarts: list[Restart] = []
    first = previous = 0.0
    count, climbs = 0, True
    # For each small fall: where it is, the step before it, and the later steps that have not yet passed that one.
    small: list[tuple[Restart, float, list[float]]] = []
    for count, (position, step) in enumerate(steps):
        if not count:
            first = previous = step
        if previous - step > span / (100 if step <= first and count >= 10 else STRETCHES):
            if not climbs or len(restarts) >= MOST_RESTARTS:
                return "unordered", []
            restarts.append(Restart(position, step))
            climbs = False
        elif step < previous and len(small) <= MOST_SMALL_FALLS:
            small.append((Restart(position, step), previous, []))
        elif step > previous:
            climbs = True
            if small and step <= small[-1][1] and len(small[-1][2]) < 3:
                small[-1][2].append(step)
        previous = step
    if not climbs or len(restarts) > max(1, count / 4):
        return "unordered", []
    if len(small) <= MOST_SMALL_FALLS:
        restarts = sorted([*restarts, *(fall for fall, _, behind in small if len(behind) == 3)])
    return ("restarted" if restarts else "forward"), restarts


def latest_phases(readings: Sequence[tuple[float, float]]) -> tuple[StepOrder, list[tuple[float, float]]]:
    """The steps and values that no restart replaced, in the order given."""
    steps = [step for step, _ in readings]
    order, restarts = find_restarts(enumerate(steps), max(steps) - min(steps))
    kept: list[tuple[float, float]] = []
    for (begin, step), (end, _) in pairwise([Restart(0, math.inf), *restarts, Restart(len(steps), 0)]):
        kept = [reading for reading in kept if reading[0] < step] + list(readings[begin:end])
    return order, kept
