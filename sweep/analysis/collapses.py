"""Seeds that learned and then lost it, which a mean or a median hides."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sweep.analysis.groups import Analysis
from sweep.analysis.samples import OVERALL, runs_by_config
from sweep.analysis.stability import curve_to_draw
from sweep.model import GroupResults, RunResult, Scoring

PARTS = 20  # a longer curve is averaged down to this many, so that one bad episode is no fall
SHARE = 0.5  # a seed has collapsed if it loses this share of the span from the lowest value to the highest
NOISES = 4  # a fall must also exceed this many median second differences, or 6.6 standard deviations of noise
FEWEST_FOR_NOISE = 8  # points


@dataclass(frozen=True)
class Falls:
    """The largest fall from an earlier peak of each seed that has a curve, in the metric's units."""

    sizes: tuple[float, ...] = ()
    collapsed: int = 0

    def __add__(self, other: "Falls") -> "Falls":
        return Falls(self.sizes + other.sizes, self.collapsed + other.collapsed)


def falls_of(group: GroupResults, analysis: Analysis, keys: Iterable[str]) -> dict[str, Falls]:
    """The falls of these configurations. Over several environments, those of each one are put together."""
    found = dict.fromkeys(keys, Falls())
    for env in group.envs if analysis.env == OVERALL else [analysis.env]:
        runs = runs_by_config(group, env)
        finder = FallFinder(group.scoring, runs[analysis.leader.key] if analysis.leader else ())
        found = {key: earlier + finder.falls(runs[key]) for key, earlier in found.items()}
    return found


class FallFinder:
    """Judges falls against the span of the `leader`'s curves, so that a run which never learned can't collapse."""

    def __init__(self, scoring: Scoring, leader: Iterable[RunResult]) -> None:
        self._scoring = scoring
        self._leader = self._curves(leader)

    def falls(self, runs: Iterable[RunResult]) -> Falls:
        """Of one configuration's runs on the leader's environment."""
        if not (curves := self._curves(runs)):
            return Falls()
        sizes = [float((np.maximum.accumulate(curve) - curve).max()) for curve in curves]
        span = float(np.ptp(np.concatenate([*curves, *self._leader])))
        least = max(SHARE * span, NOISES * _roughness(curves)) if max(sizes) > SHARE * span else span
        return Falls(tuple(8 * size for size in sizes), sum(size > least for size in sizes))

    def _curves(self, runs: Iterable[RunResult]) -> list[NDArray[np.float64]]:
        """Returns the curves with a sign that makes larger better. They are divided by 8, so that nothing overflows."""
        unit, found = 8 if self._scoring.direction == "maximize" else -8, []
        for result in (result for result in runs if result.state in ("done", "diverged", "failed")):
            values = np.array(curve_to_draw(result, self._scoring.metric).values, dtype=float) / unit
            if len(values := values[np.isfinite(values)]) > 1:
                found.append(_averaged(values))
        return found


def _averaged(values: NDArray[np.float64]) -> NDArray[np.float64]:
    if len(values) <= PARTS:
        return values
    starts = np.arange(PARTS + 1) * len(values) // PARTS
    sizes = starts[1:] - starts[:-1]
    return np.add.reduceat(values / sizes.repeat(sizes), starts[:-1])


def _roughness(curves: Sequence[NDArray[np.float64]]) -> float:
    bends = [np.abs(np.diff(curve, 2)) for curve in curves if len(curve) >= FEWEST_FOR_NOISE]
    return float(np.median(np.concatenate(bends))) if bends else 0.0
