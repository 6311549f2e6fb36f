"""Learning curves: each seed thin and the mean bold."""

import math
from collections.abc import Sequence
from itertools import cycle

import numpy as np
from numpy.typing import NDArray

from sweep.analysis.magnitudes import interpolated_mean, safe_unit
from sweep.analysis.samples import runs_by_config
from sweep.analysis.stability import curve_to_draw
from sweep.model import Curve, RunResult
from sweep.report.labels import printable
from sweep.report.plots.style import INK, Json, Plot, View, axis, figure, markers, wrapped

Points = NDArray[np.float64]  # two rows: steps and values

MOST_POINTS = 200  # in one curve
POINTS_IN_A_PAGE = 1_000_000
MOST_SHOWN = 12
DASHES = ("solid", "dash", "dashdot", "longdash")
END_MARKS = {"diverged": "x", "failed": "square-open"}


def points_per_curve(runs: int) -> int:
    return max(10, min(MOST_POINTS, POINTS_IN_A_PAGE // max(runs, 1)))


def shown_at_first(view: View) -> set[str]:
    ranked = view.analysis.ranked
    if len(ranked) <= MOST_SHOWN:
        return {standing.key for standing in ranked}
    return {*view.colours, ranked[0].key}


def learning_curves(view: View, limit: int = MOST_POINTS) -> Plot | None:
    """Every configuration's traces, with its key as `legendgroup`; beyond the leading ones they start hidden."""
    scoring, runs, shown = view.group.scoring, runs_by_config(view.group, view.analysis.env), shown_at_first(view)
    thin: list[Json] = []
    bold: list[Json] = []
    dashes, averaged = cycle(DASHES), False
    for rank, standing in enumerate(view.analysis.ranked):
        key = standing.key
        curves = []
        for result in runs[key]:  # one whole curve at a time
            if (curve := curve_to_draw(result, scoring.metric)).steps:
                curves.append((result, thinned(curve, limit)))
                averaged |= len(curve.steps) > limit
        if not curves:
            continue
        line = {"color": view.colour(key), "dash": "solid" if key in view.colours else next(dashes)}
        common = {"type": "scatter", "legendgroup": key, "visible": key in shown}
        thin += [common | trace for trace in _seed_traces(curves, view.colour(key))]
        name = {"name": wrapped(view.name(key), 44), "legendrank": rank, "showlegend": True}
        bold.append(common | _mean_trace(curves, line, limit) | name)
    if not bold:
        return None
    height = 400 + 12 * sum(trace["visible"] for trace in bold)
    drawn = figure([*thin[::-1], *bold[::-1]], axis("step"), axis(printable(scoring.metric)), height)
    drawn["layout"]["legend"]["tracegroupgap"] = 0
    drawn["layout"]["legend"]["traceorder"] = "normal"
    if scoring.reduce == "steps_to":
        level = {"y0": scoring.threshold, "y1": scoring.threshold, "line": {"color": INK, "width": 1, "dash": "dot"}}
        drawn["layout"]["shapes"] = [{"type": "line", "xref": "paper", "x0": 0, "x1": 1, **level}]
    return Plot("curves", "Learning curves", _caption(view, len(shown), limit if averaged else None), drawn)


def _caption(view: View, shown: int, limit: int | None) -> str:
    several = any(standing.sample.n > 1 for standing in view.analysis.ranked)
    parts = ["Each seed is a thin line and their mean a bold one." if several else "Each line is one seed."]
    if any(standing.sample.diverged for standing in view.analysis.ranked):
        parts.append("A seed that diverged is dotted and ends in a cross, and is left out of a mean that has others.")
    if any(standing.sample.failed for standing in view.analysis.ranked):
        parts.append("A seed that failed ends in a square, and is left out too.")
    if any(standing.sample.stopped for standing in view.analysis.ranked):
        parts.append("A seed that was stopped by hand is dashed, and is left out of a mean that has others.")
    if limit:
        parts.append(f"Long curves are averaged down to {limit} points.")
    if shown < len(view.analysis.ranked):
        parts.append("The leading configurations are shown; tick others in the table to add them.")
    return " ".join(parts)


def thinned(curve: Curve, limit: int) -> Points:
    """At most `limit` points, each the mean over an equal span of steps. What isn't finite becomes a gap."""
    points = np.array([curve.steps, curve.values], dtype=float)
    points[1, ~np.isfinite(points[1])] = np.nan
    if len(curve.steps) <= limit:
        return points
    edges = np.linspace(points[0, 0], points[0, -1], limit, endpoint=False)
    starts = np.unique(np.searchsorted(points[0], edges))
    unit = np.array([[1.0], [safe_unit([np.fmax.reduce(np.abs(points[1]))])]])
    return np.asarray(np.add.reduceat(points / unit, starts, axis=1) / np.diff(starts, append=len(curve.steps)) * unit)


def _seed_traces(curves: Sequence[tuple[RunResult, Points]], colour: str) -> list[Json]:
    """All seeds in one trace, parted by gaps: a browser slows with the number of traces, not of points."""
    traces = []
    for dash in ("solid", "dot", "dash", "dashdot"):
        parts = [_lists(points) for result, points in curves if _dash(result) == dash]
        if parts:
            x, y = ([value for part in parts for value in (*part[row], None)] for row in (0, 1))
            line = {"color": colour, "width": 1, "dash": dash}
            style = {"line": line, "opacity": 0.3 if dash == "solid" else 0.7, "hoverinfo": "skip", "showlegend": False}
            traces.append({"x": x, "y": y, "mode": _mode(max(len(part[0]) for part in parts)), **style})
    return traces + _end_marks(curves, colour)


def _end_marks(curves: Sequence[tuple[RunResult, Points]], colour: str) -> list[Json]:
    """A mark at the last finite value of each run that diverged or failed."""
    lost = [(r, points[:, np.isfinite(points[1])]) for r, points in curves if r.state in END_MARKS]
    if not (ends := [(result, points[:, -1].tolist()) for result, points in lost if points.size]):
        return []
    marker = {"color": colour, "size": 10, "symbol": [END_MARKS[result.state] for result, _ in ends]}
    texts = [f"seed {result.run.seed} {result.state}" for result, _ in ends]
    return [markers([x for _, (x, _) in ends], [y for _, (_, y) in ends], texts, marker)]


def _dash(result: RunResult) -> str:
    return "dash" if result.by_hand else {"diverged": "dot", "failed": "dashdot"}.get(result.state, "solid")


def _mean_trace(curves: Sequence[tuple[RunResult, Points]], line: Json, limit: int) -> Json:
    whole = [(result.state, points) for result, points in curves if not result.by_hand]
    by_state = ([points for its, points in whole if its == state] for state in ("done", "stopped"))
    x, y = _lists(_mean(next(filter(None, by_state), [points for _, points in curves]), limit))
    hover = {"hovertemplate": "%{fullData.name}<br>step %{x}: %{y}<extra></extra>"}
    return {"x": x, "y": y, "mode": _mode(len(x)), "line": {**line, "width": 2.5}, **hover}


def _mode(points: int) -> str:
    return "lines" if points > 1 else "markers"


def _mean(curves: Sequence[Points], limit: int) -> Points:
    """Over the steps that all seeds cover, since a mean of fewer would jump as each one ends."""
    steps = np.unique(np.concatenate([points[0] for points in curves]))
    steps = steps[(steps >= max(points[0, 0] for points in curves)) & (steps <= min(p[0, -1] for p in curves))]
    if len(steps) > limit:
        steps = np.linspace(steps[0], steps[-1], limit)
    return np.array([steps, interpolated_mean(steps, curves)])


def _lists(points: Points) -> tuple[list[float | None], list[float | None]]:
    return _rounded(points[0], 5), _rounded(points[1], 3)


def _rounded(values: NDArray[np.float64], digits: int) -> list[float | None]:
    """To `digits` digits of the values' range, or of their typical size if that is finer, as with a falling loss."""
    finite = np.sort(values[np.isfinite(values)]).tolist()
    sizes = [size for size in (finite[-1] - finite[0], abs(finite[len(finite) // 2])) if size] if len(finite) else []
    if sizes and 1e-15 < min(sizes) < 1e15 and max(-finite[0], finite[-1]) < 1e200:
        values = np.round(values, digits - 1 - math.floor(math.log10(min(sizes))))
    numbers: list[float | None] = values.tolist()
    return numbers if len(finite) == len(values) else [v if math.isfinite(v) else None for v in values.tolist()]
