"""The score against each hyperparameter that varies, and against two at once."""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from sweep.analysis.groups import Standing
from sweep.analysis.scores import larger_is_better
from sweep.report.labels import is_plottable, printable, value_text
from sweep.report.plots.seeds import MOST_DOTS, means, stopped_early
from sweep.report.plots.style import GREY, Json, Plot, View, axis, figure, markers, plain, short_ticks, tidy
from sweep.search_spaces.spaces import Dimension

MOST_LEVELS = 12  # beyond this, a hyperparameter's values are a range and no longer a few levels
MOST_POWERS = 10  # that each get a tick
MOST_CELLS = 40  # along a side of a heat map


@dataclass(frozen=True)
class Scale:
    """Where each of a hyperparameter's values lies, by its text, and the axis that shows them."""

    positions: dict[str, float]
    axis: Json
    ordered: bool


def _scale(view: View, name: str, rows: Sequence[Standing]) -> Scale:
    return scale_of(view, name, {view.labels.text(row.key, name): view.labels.values[row.key][name] for row in rows})


def scale_of(view: View, name: str, values: dict[str, Any]) -> Scale:
    """The axis for a hyperparameter's `values`, which are given by their texts."""
    levels = sorted(values, key=lambda text: (0, values[text], "") if is_plottable(values[text]) else (1, 0, text))
    title = printable(name)
    # 0 among values that span decades, as with weight decay, fits neither a linear axis nor a logarithmic one.
    positive = [value for value in values.values() if is_plottable(value) and value > 0]
    decades = bool(positive) and max(positive) >= 10 * min(positive) * (1 - 1e-9)
    few, numbers = len(levels) <= MOST_LEVELS, all(map(is_plottable, values.values()))
    if not numbers or len(set(values.values())) < len(values) or (few and decades and len(positive) < len(values)):
        ticks = {"tickvals": list(range(len(levels))), "ticktext": short_ticks(levels)}
        spread = axis(title, range=[-0.5, len(levels) - 0.5], **ticks)
        return Scale({text: index for index, text in enumerate(levels)}, spread, ordered=False)
    dimension = (view.group.space or {}).get(name)
    if dimension and dimension.near and (scale := _by_distance(title, dimension, values)):
        return scale
    wants_log = dimension.log and not dimension.near if dimension and dimension.choices is None else decades
    log = wants_log and len(positive) == len(values)
    ticks = {}
    if len(levels) <= (MOST_POWERS if dimension and dimension.powers_of else 6):
        ticks = {"tickvals": [values[text] for text in levels], "ticktext": levels}
    elif log:
        marks = _log_ticks(min(positive), max(positive))
        ticks = {"tickvals": marks, "ticktext": [value_text(mark, 1, 0.01).removesuffix(".0") for mark in marks]}
    return Scale({text: values[text] for text in levels}, axis(title, type="log" if log else "linear", **ticks), True)


def _by_distance(title: str, dimension: Dimension, values: dict[str, float]) -> Scale | None:
    """For `near: 1`: 0.9, 0.99 and 0.999 are equally far apart. None if a baseline lies at 1 or beyond it."""
    try:
        positions = {text: dimension.to_scale(values[text]) for text in sorted(values, key=values.__getitem__)}
    except ValueError:
        return None
    near = Decimal(str(dimension.near))
    low, high = min(dimension.low, *values.values()), max(dimension.high, *values.values())
    side = 1 if low > near else -1
    distances = sorted(float(abs(Decimal(str(end)) - near)) for end in (low, high))
    marks = [float(near + side * Decimal(str(distance))) for distance in _log_ticks(*distances)]
    marks = [mark for mark in marks if low <= mark <= high]
    ticks = {value_text(mark, None): dimension.to_scale(mark) for mark in (marks if marks[1:] else (low, high))}
    left, right = dimension.to_scale(low), dimension.to_scale(high)
    margin = (right - left) / 20
    shown = axis(title, range=[left - margin, right + margin], tickvals=list(ticks.values()), ticktext=list(ticks))
    return Scale(positions, shown, ordered=True)


def _log_ticks(low: float, high: float) -> list[float]:
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    digits = (1,) if high / low > 300 else (1, 3) if high / low > 8 else (1, 2, 3, 5, 7)
    return [float(f"{digit}e{power}") for power in powers[:: 1 + len(powers) // 8] for digit in digits]


def _scored(view: View, *names: str) -> list[Standing]:
    values = view.labels.values
    return [r for r in view.analysis.ranked if r.sample.estimate and all(name in values[r.key] for name in names)]


def against_one(view: View, name: str) -> Plot | None:
    labels, rows = view.labels, _scored(view, name)
    if labels.one_at_a_time:  # the others only repeat the baseline's value
        rows = [row for row in rows if labels.changes(row.key) in ([], [name])]
    if len({labels.text(row.key, name) for row in rows}) < 2:
        return None
    early = [row for row in view.analysis.ranked if row.sample.early is not None and name in labels.values[row.key]]
    scale = _scale(view, name, [*rows, *early])
    rings, about_rings = stopped_early(view, lambda row: scale.positions[labels.text(row.key, name)], early)
    x = [scale.positions[labels.text(row.key, name)] for row in rows]
    traces, caption = [rings], "A diamond is a configuration's mean."
    seeds = [(at, row, score) for at, row in zip(x, rows, strict=True) for score in row.sample.scores.values()]
    if len(rows) < len(seeds) <= MOST_DOTS:
        dot = {"color": [view.colour(row.key) for _, row, _ in seeds], "size": 5, "opacity": 0.35}
        traces.append(markers([at for at, _, _ in seeds], [tidy(s) for _, _, s in seeds], [], dot, hoverinfo="skip"))
        caption = "A diamond is a configuration's mean, and a dot a seed."
    if scale.ordered and not view.group.space and (len(scale.positions) <= max(MOST_LEVELS, len(rows) // 2)):
        comparable = _comparable(view, name, rows)
        traces += [_trend([scale.positions[labels.text(row.key, name)] for row in comparable], comparable)]
        if len(comparable) > len(scale.positions):
            caption += " The line averages over the other hyperparameters."
        if not comparable:
            caption += " There is no line, since the finished configurations differ in other ways too."
        elif len(comparable) < len(rows):
            caption += " It leaves out a configuration unless the same one has finished at every other value."
    drawn = figure([*traces, means(view, x, rows)], scale.axis, axis(view.score_title), 300)
    return Plot(f"by-{name}", f"By {printable(name)}", caption + about_rings, drawn, small=True)


def _comparable(view: View, name: str, rows: Sequence[Standing]) -> list[Standing]:
    """Returns the configurations that differ only in `name`, and that have finished at every value of it."""
    labels, others = view.labels, [other for other in view.labels.varying if other != name]
    alike = defaultdict(list)
    for row in (row for row in rows if not row.sample.pending):
        alike[tuple(labels.settings(row.key, others))].append(row)
    levels = len({labels.text(row.key, name) for row in rows})
    return [row for same in alike.values() if len(same) == levels for row in same]


def _trend(x: Sequence[float], rows: Sequence[Standing]) -> Json:
    levels = _means_by(x, rows)
    y = [tidy(levels[at]) for at in sorted(levels)]
    return markers(sorted(levels), y, [], {}, mode="lines", line={"color": GREY, "width": 1.5}, hoverinfo="skip")


def _means_by(places: Sequence[float], rows: Sequence[Standing]) -> dict[float, float]:
    found = defaultdict(list)
    for place, row in zip(places, rows, strict=True):
        found[place].append(row.sample.mean or 0.0)
    return {place: statistics.mean(scores) for place, scores in found.items()}


def against_two(view: View) -> Plot | None:
    """A heat map for a grid of two hyperparameters; for scattered values, a dot each in the same colours."""
    if len(view.labels.varying) != 2 or view.labels.one_at_a_time:
        return None
    names = view.labels.varying
    rows = _scored(view, *names)
    if len(rows) < 2:
        return None
    x, y = (_scale(view, name, rows) for name in names)
    places = [(view.labels.text(row.key, names[0]), view.labels.text(row.key, names[1])) for row in rows]
    shading = {
        "colorscale": "Viridis",
        "reversescale": not larger_is_better(view.group.scoring),
        "colorbar": {"title": {"text": plain(view.score_title), "side": "right"}, "thickness": 12, "outlinewidth": 0},
    }
    across, down = len(x.positions), len(y.positions)
    if max(across, down) <= MOST_CELLS and across * down <= 3 * len(rows):
        drawn = _heat_map(view, dict(zip(places, rows, strict=True)), list(x.positions), list(y.positions), shading)
    else:
        dot = {"color": [tidy(row.sample.mean) for row in rows], "size": 10, **shading}
        at = [x.positions[first] for first, _ in places], [y.positions[second] for _, second in places]
        drawn = figure([markers(*at, [view.hover(row) for row in rows], dot)], x.axis, y.axis, 380)
    title = f"By {printable(names[0])} and {printable(names[1])}"
    return Plot("heat-map", title, "Each configuration's mean; brighter is better.", drawn, small=across <= 6)


def _heat_map(view: View, cells: dict[tuple[str, str], Standing], xs: list[str], ys: list[str], shading: Json) -> Json:
    table = [[cells.get((x, y)) for x in xs] for y in ys]
    trace = {
        "type": "heatmap",
        "z": [[tidy(cell.sample.mean) if cell else None for cell in line] for line in table],
        "hovertext": [[view.hover(cell) if cell else "" for cell in line] for line in table],
        "hoverinfo": "text",
        "hoverongaps": False,
        "xgap": 1,
        "ygap": 1,
        **shading,
    }
    numbers = [_cell_numbers(view, table)] if len(xs) <= 6 and len(ys) <= MOST_LEVELS else []
    axes = []
    for name, levels in zip(view.labels.varying, (xs, ys), strict=True):
        marks = list(range(0, len(levels), 1 + (len(levels) - 1) // MOST_LEVELS))
        ticks = short_ticks([levels[mark] for mark in marks])
        bare = {"range": [-0.5, len(levels) - 0.5], "showgrid": False, "showline": False}
        axes.append(axis(printable(name), tickvals=marks, ticktext=ticks, **bare))
    return figure([trace, *numbers], axes[0], axes[1], min(520, max(300, 100 + 26 * len(ys))))


def _cell_numbers(view: View, table: Sequence[Sequence[Standing | None]]) -> Json:
    """Black on the bright half and white on the dark. Plotly's own grey is hard to read on green."""
    cells = [(x, y, cell.sample.mean or 0.0) for y, line in enumerate(table) for x, cell in enumerate(line) if cell]
    xs, ys, scores = zip(*cells, strict=True)
    middle, larger = min(scores) / 2 + max(scores) / 2, larger_is_better(view.group.scoring)
    font = {"color": ["black" if (score >= middle) == larger else "white" for score in scores]}
    texts = [view.digits.number(score) for score in scores]
    return markers(xs, ys, texts, {}, mode="text", textfont=font, hoverinfo="skip")
