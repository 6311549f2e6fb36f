"""All configurations at once: along every hyperparameter, and against what they cost."""

import math
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence

from plotly.colors import sequential

from sweep.analysis.groups import Standing
from sweep.analysis.samples import runs_by_config
from sweep.analysis.scores import larger_is_better, sign_of
from sweep.report.labels import printable
from sweep.report.numbers import duration
from sweep.report.plots.hyperparameters import scale_of
from sweep.report.plots.seeds import means
from sweep.report.plots.style import GREY, INK, Json, Plot, View, axis, figure, markers, short, short_ticks, tidy

MOST_LINES = 300
MOST_AXES = 12
MOST_TICKS = 6
SHADES = sequential.Viridis[1:]  # its darkest would vanish on a dark page
ABSENT_AT = -0.1  # the height of a hyperparameter that does not apply

Axis = tuple[dict[str, float], dict[str, float]]  # heights from 0 to 1: by configuration, and by a tick's text


def parallel(view: View) -> Plot | None:
    """Plain lines, since Plotly's own parallel coordinates need WebGL, and name no line under the pointer."""
    scored = [row for row in view.analysis.ranked if row.sample.estimate]
    if len(view.labels.varying) < 2 or view.labels.one_at_a_time or len(scored) < 3:
        return None
    half = MOST_LINES // 2
    rows = scored[:half] + scored[half :: max(1, math.ceil((len(scored) - half) / half))]
    names = view.labels.varying[:MOST_AXES]
    axes = [*(_hyperparameter_axis(view, name, rows) for name in names), _score_axis(view, rows)]
    shades = defaultdict(list)
    for row in rows:
        shades[min(len(SHADES) - 1, int(axes[-1][0][row.key] * len(SHADES)))].append(row)
    traces = [_lines(view, shades[shade], axes, SHADES[shade], len(rows)) for shade in sorted(shades)]
    places = list(range(len(axes)))
    titles = short_ticks([*map(printable, names), "score"])
    x_axis = axis("", tickvals=places, ticktext=titles, range=[-0.45, places[-1] + 0.45], side="top", **_BARE)
    y_axis = axis("", range=[ABSENT_AT - 0.05, 1.05], showticklabels=False, **_BARE)
    rules = [{"type": "line", "x0": x, "x1": x, "y0": 0, "y1": 1, "line": {"color": GREY, "width": 1}} for x in places]
    ticks = [
        {"x": x, "y": y, "text": text, "showarrow": False, "bgcolor": "white", "opacity": 0.85, "font": {"size": 11}}
        | {"xanchor": "left" if x == places[-1] else "right"}
        for x, (_, marks) in enumerate(axes)
        for text, y in zip(short_ticks(list(marks)), marks.values(), strict=True)
    ]
    drawn = figure(traces, x_axis, y_axis, 380, shapes=rules, annotations=ticks, dragmode="select")
    caption = (
        "A line is a configuration, and brighter is better. Drag a box over part of an axis to keep the lines "
        "that pass there and draw their curves; a double click brings all back."
    )
    if len(rows) < len(scored):
        caption += f" These are the first {half} of {len(scored):,} and an even sample of the rest."
    if len(names) < len(view.labels.varying):
        caption += f" Only the first {MOST_AXES} hyperparameters have an axis."
    return Plot("parallel", "Parallel coordinates", caption, drawn)


_BARE: Json = {"showgrid": False, "showline": False, "ticks": "", "fixedrange": False}


def _hyperparameter_axis(view: View, name: str, rows: Sequence[Standing]) -> Axis:
    labels = view.labels
    texts = {row.key: labels.text(row.key, name) for row in rows if name in labels.values[row.key]}
    heights: dict[str, float] = {}
    if texts:
        scale = scale_of(view, name, {text: labels.values[key][name] for key, text in texts.items()})
        log = scale.axis.get("type") == "log"
        heights = _spread({text: math.log(at) if log else at for text, at in scale.positions.items()})
    ticks = _ticks(heights) | ({"(unused)": ABSENT_AT} if len(texts) < len(rows) else {})
    return {row.key: heights[texts[row.key]] if row.key in texts else ABSENT_AT for row in rows}, ticks


def _score_axis(view: View, rows: Sequence[Standing]) -> Axis:
    """The best is at the top."""
    sign, digits = sign_of(view.group.scoring), view.digits
    heights = _spread({row.key: sign * (row.sample.mean or 0.0) for row in rows})
    return heights, _ticks({digits.number(row.sample.mean): heights[row.key] for row in rows})


def _spread(values: Mapping[str, float]) -> dict[str, float]:
    low, high = min(values.values()) / 2, max(values.values()) / 2  # a whole difference may overflow
    return {name: round((value / 2 - low) / (high - low), 4) if high > low else 0.5 for name, value in values.items()}


def _ticks(heights: Mapping[str, float]) -> dict[str, float]:
    """Values that were tried, far enough apart to be read."""
    if not heights:
        return {}
    steps = 2 * MOST_TICKS if len(heights) <= 2 * MOST_TICKS else MOST_TICKS - 1
    nearest = (min(heights, key=lambda text: abs(heights[text] - step / steps)) for step in range(steps + 1))
    kept: dict[str, float] = {}
    for text in nearest:
        if all(abs(heights[text] - other) > 0.05 for other in kept.values()):
            kept[text] = heights[text]
    return kept


def _lines(view: View, rows: Sequence[Standing], axes: Sequence[Axis], colour: str, total: int) -> Json:
    """One trace for a shade, in which each point knows its configuration."""
    hovers = {row.key: view.hover(row) for row in rows}
    points = [
        point
        for row in reversed(rows)
        for point in (
            *((x, at[row.key], hovers[row.key], short(row.key)) for x, (at, _) in enumerate(axes)),
            (None,) * 4,
        )
    ]
    x, y, texts, keys = zip(*points, strict=True)
    line = {"color": colour, "width": 2 if total <= 40 else 1.2}
    dot = {"size": 3, "color": colour}
    return markers(x, y, [text or "" for text in texts], dot, mode="lines+markers", line=line, customdata=list(keys))


def against_time(view: View) -> Plot | None:
    runs = runs_by_config(view.group, view.analysis.env)
    # A run that diverged ended early, and would make its configuration look cheap.
    spent = {
        key: [r.outcome.seconds for r in own if r.state == "done" and r.outcome and r.outcome.seconds]
        for key, own in runs.items()
    }
    rows = [row for row in view.analysis.ranked if row.sample.estimate and spent[row.key]]
    if len(rows) < 2:
        return None
    seconds = {row.key: statistics.fmean(spent[row.key]) for row in rows}
    low, high = min(seconds.values()), max(seconds.values())
    unit, size = ("seconds", 1) if high < 600 else ("minutes", 60) if high < 36_000 else ("hours", 3600)
    front = best_trade_offs(rows, seconds, larger_is_better(view.group.scoring))
    texts = [f"{view.hover(row)}<br>{duration(seconds[row.key])} a run" for row in front]
    x, y = [tidy(seconds[row.key] / size) for row in front], [tidy(row.sample.mean) for row in front]
    ring = {"color": INK, "size": 17, "symbol": "circle-open"}
    rings = markers(x, y, texts, ring, mode="lines+markers", line={"color": GREY, "shape": "hv", "width": 1})
    scale = {"type": "log"} if high > 20 * low else {"rangemode": "tozero"}
    traces = [means(view, [tidy(seconds[row.key] / size) for row in rows], rows), rings]
    drawn = figure(traces, axis(f"{unit} a run", **scale), axis(view.score_title), 300)
    caption = (
        "A ring marks a best trade-off: no other configuration is both faster and better. "
        "Times vary with the machine's load, so ignore small differences."
    )
    return Plot("time", "Score against training time", caption, drawn, small=True)


def best_trade_offs(rows: Sequence[Standing], seconds: Mapping[str, float], larger: bool) -> list[Standing]:
    """The Pareto front, fastest first. A configuration that diverged on half its seeds or more is never on it."""
    merit = {row.key: (row.sample.mean or 0.0) * (1 if larger else -1) for row in rows}
    front: list[Standing] = []
    for row in sorted(rows, key=lambda row: (seconds[row.key], -merit[row.key])):
        if not row.sample.unstable and (not front or merit[row.key] > merit[front[-1].key]):
            front.append(row)
    return front
