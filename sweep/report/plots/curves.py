"""Learning curves: each seed thin and the mean bold. The page draws its own, from `explorer.py`'s tables."""

from collections.abc import Sequence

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
MOST_SHOWN = 12
END_MARKS = {"diverged": "x", "failed": "square-open"}


def shown_at_first(view: View) -> set[str]:
    ranked = view.analysis.ranked
    if len(ranked) <= MOST_SHOWN:
        return {standing.key for standing in ranked}
    return {*view.colours, ranked[0].key}


def frame(view: View, traces: Sequence[Json] = (), height: int = 400) -> Plot:
    """The axes, and any threshold. Without `traces`, it is what the page's script fills."""
    scoring = view.group.scoring
    drawn = figure(traces, axis("step"), axis(printable(scoring.metric)), height)
    if scoring.reduce == "steps_to":
        level = {"y0": scoring.threshold, "y1": scoring.threshold, "line": {"color": INK, "width": 1, "dash": "dot"}}
        drawn["layout"]["shapes"] = [{"type": "line", "xref": "paper", "x0": 0, "x1": 1, **level}]
    return Plot("curves", "Learning curves", "", drawn)


def learning_curves(view: View) -> Plot | None:
    """The scored metric of the leading configurations, for a file or a notebook."""
    runs, shown = runs_by_config(view.group, view.analysis.env), shown_at_first(view)
    thin: list[Json] = []
    bold: list[Json] = []
    for rank, key in enumerate(standing.key for standing in view.analysis.ranked if standing.key in shown):
        whole = ((result, curve_to_draw(result, view.group.scoring.metric)) for result in runs[key])
        if curves := [(result, thinned(curve, MOST_POINTS)) for result, curve in whole if curve.steps]:
            common = {"type": "scatter", "legendgroup": key}
            thin += [common | trace for trace in _seed_traces(curves, view.colour(key))]
            name = {"name": wrapped(view.labels.legend(key), 44), "legendrank": rank, "showlegend": True}
            bold.append(common | _mean_trace(curves, view.colour(key)) | name)
    if not bold:
        return None
    plot = frame(view, [*thin[::-1], *bold[::-1]], 400 + 12 * len(bold))
    plot.figure["layout"]["legend"] |= {"tracegroupgap": 0, "traceorder": "normal"}
    return plot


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


def _mean_trace(curves: Sequence[tuple[RunResult, Points]], colour: str) -> Json:
    whole = [(result.state, points) for result, points in curves if not result.by_hand]
    by_state = ([points for its, points in whole if its == state] for state in ("done", "stopped"))
    averaged = next(filter(None, by_state), [points for _, points in curves])
    steps = shared_steps(averaged, MOST_POINTS)
    x, y = _lists(np.array([steps, interpolated_mean(steps, averaged)]))
    hover = {"hovertemplate": "%{fullData.name}<br>step %{x}: %{y}<extra></extra>"}
    return {"x": x, "y": y, "mode": _mode(len(x)), "line": {"color": colour, "width": 2.5}, **hover}


def _mode(points: int) -> str:
    return "lines" if points > 1 else "markers"


def shared_steps(curves: Sequence[Points], limit: int) -> NDArray[np.float64]:
    """Up to `limit` steps that all the curves cover. A mean over further steps would jump as each curve ends."""
    steps = np.unique(np.concatenate([points[0] for points in curves]))
    steps = steps[(steps >= max(points[0, 0] for points in curves)) & (steps <= min(p[0, -1] for p in curves))]
    return np.linspace(steps[0], steps[-1], limit) if len(steps) > limit else steps


def _lists(points: Points) -> tuple[list[float | None], list[float | None]]:
    return rounded(points[:1], 5)[0], rounded(points[1:], 3)[0]


def rounded(rows: NDArray[np.float64], digits: int) -> list[list[float | None]]:
    """Rounds each value to `digits` digits of its row's range. A value that is not finite becomes None.

    A value that is smaller than the range keeps `digits` digits of its own, so that a falling loss stays smooth.
    """
    rows = np.where(finite := np.isfinite(rows), rows, np.nan)
    with np.errstate(all="ignore"):
        spans = np.fmax.reduce(rows, axis=1, initial=-np.inf) - np.fmin.reduce(rows, axis=1, initial=np.inf)
        decimals = (digits - 1 - np.floor(np.log10(np.fmin(np.abs(rows), spans[:, None])))).clip(0, None)
        scales = 10.0**decimals  # it is exact up to 22 decimals
        rows = np.where(decimals <= 22, np.rint(rows * scales) / scales, rows)
    found: list[list[float | None]] = (rows if finite.all() else np.where(finite, rows, np.array(None))).tolist()
    return found
