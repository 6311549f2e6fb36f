"""A comparison's figures. Each method has one colour and one kind of line in all of them."""

import math
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from sweep.analysis.aggregates import Scores
from sweep.analysis.comparison import ValuedMethod
from sweep.analysis.estimates import Interval
from sweep.analysis.methods import Env
from sweep.report.comparison import sentences, tables
from sweep.report.comparison.curves import Band, band
from sweep.report.comparison.view import ComparisonView
from sweep.report.labels import printable
from sweep.report.numbers import count
from sweep.report.plots.style import GREY, INK, PALETTE, Json, Plot, axis, figure, markers, named_rows, plain, tidy
from sweep.report.shortening import shorten

DASHES = ("solid", "dash", "dot", "dashdot", "longdash")  # so that a page printed in grey can still be read
PANELS_IN_A_ROW = 3
PANEL_HEIGHT = 230
MOST_STEPS_IN_A_PROFILE = 400


def plots(view: ComparisonView) -> list[Plot]:
    found = [_curves(view), _iqm(view), _improvement(view), _profiles(view), _budget(view), _sensitivity(view)]
    return [plot for plot in found if plot]


def _line(view: ComparisonView, valued: ValuedMethod) -> Json:
    index = view.compared.methods.index(valued)
    return {"color": PALETTE[index % len(PALETTE)], "dash": DASHES[index % len(DASHES)], "width": 2}


def _numbers(values: Scores) -> list[float | None]:
    return [tidy(value) for value in values.tolist()]


def _trace(view: ComparisonView, valued: ValuedMethod, x: Scores, y: Scores, **more: Any) -> Json:
    return {
        "type": "scatter",
        "mode": "lines" if len(x) > 1 else "markers",
        "x": _numbers(x),
        "y": _numbers(y),
        "name": plain(view.short_name(valued, 44)),
        "legendgroup": valued.method.name,
        "line": _line(view, valued),
        "showlegend": True,
        **more,
    }


def _shade(view: ComparisonView, valued: ValuedMethod, x: Scores, low: Scores, high: Scores, **more: Any) -> Json:
    red, green, blue = bytes.fromhex(_line(view, valued)["color"][1:])
    style = {"fill": "toself", "fillcolor": f"rgba({red},{green},{blue},0.17)", "line": {"width": 0}, "mode": "lines"}
    outline = _trace(view, valued, np.concatenate([x, x[::-1]]), np.concatenate([high, low[::-1]]), **more)
    return outline | style | {"showlegend": False, "hoverinfo": "skip"}


def _with_legend(view: ComparisonView, height: int, in_a_row: int) -> int:
    long_names = max(map(len, view.names.values())) > 14
    return height + 22 * math.ceil(len(view.compared.methods) / (max(1, in_a_row // 2) if long_names else in_a_row))


def _curves(view: ComparisonView) -> Plot | None:
    panels: dict[Env, list[tuple[ValuedMethod, Band]]] = {}
    for env, valued in product(view.compared.scales, view.compared.methods):
        if found := band(valued, env):
            panels.setdefault(env, []).append((valued, found))
    if not panels:
        return None
    columns = 2 if len(panels) == 4 else min(len(panels), PANELS_IN_A_ROW)
    rows = math.ceil(len(panels) / columns)
    metric = " or ".join(dict.fromkeys(printable(each.method.group.scoring.metric) for each in view.compared.methods))
    shades, lines, layout, titles, named = [], [], dict[str, Any](), [], set[ValuedMethod]()
    for index, (env, bands) in enumerate(panels.items()):
        at = str(index + 1) if index else ""
        place = {"xaxis": f"x{at}", "yaxis": f"y{at}"}
        for valued, own in bands:
            shades.append(_shade(view, valued, own.steps, own.low, own.high, **place))
            lines.append(_trace(view, valued, own.steps, own.mean, showlegend=valued not in named, **place))
            named.add(valued)
        layout[f"xaxis{at}"] = axis("step", tickangle=0, nticks=12 // columns)
        layout[f"yaxis{at}"] = axis("" if index % columns else metric, nticks=6)
        if env is not None:
            anchor = {"xref": f"x{at} domain", "yref": f"y{at} domain", "x": 0.5, "y": 1, "yanchor": "bottom"}
            titles.append({"text": plain(shorten(view.env_name(env), 84 // columns)), "showarrow": False, **anchor})
    layout["grid"] = {"rows": rows, "columns": columns, "pattern": "independent", "xgap": 0.1 * columns, "ygap": 0.36}
    height = _with_legend(view, PANEL_HEIGHT * rows + 60 * (columns == 1), 4)
    drawn = figure([*shades, *lines], layout.pop("xaxis"), layout.pop("yaxis"), height, annotations=titles, **layout)
    seeds = [own.seeds for bands in panels.values() for _, own in bands]
    return Plot("curves", "Learning curves", _curves_caption(view, min(seeds), max(seeds)), drawn)


def _curves_caption(view: ComparisonView, fewest: int, most: int) -> str:
    seeds = count(most, "seed") if fewest == most else f"{fewest} to {most} seeds"
    caption = f"Each line is a method's mean over {seeds}, and its band is Student's 95% t interval at each step."
    if view.any_tuned:
        caption += " A tuned method's seeds are fresh ones."
    runs = (run for valued in view.compared.methods for own in valued.method.runs.values() for run in own)
    if any(run.state == "diverged" for run in runs):
        caption += " Runs that diverged are left out."
    return caption


def _dot(row: int, value: float, interval: Interval | None, colour: str, text: str) -> Json:
    low, high = interval or (value, value)
    sizes = {"array": [tidy(high - value)], "arrayminus": [tidy(value - low)], "visible": interval is not None}
    bars = {"type": "data", "symmetric": False, "color": colour, "thickness": 2, "width": 5, **sizes}
    return markers([tidy(value)], [row], [plain(text)], {"color": colour, "size": 10}, error_x=bars)


def _upright(x: float) -> list[Json]:
    line = {"color": GREY, "width": 1, "dash": "dash"}
    return [{"type": "line", "x0": x, "x1": x, "yref": "paper", "y0": 0, "y1": 1, "line": line, "layer": "below"}]


def _direction(view: ComparisonView) -> str:
    """A figure may stand alone in a paper, whose readers assume that higher is better."""
    return " Lower is better." * (view.compared.sign < 0)


def _iqm(view: ComparisonView) -> Plot:
    methods, digits = view.compared.methods, view.scaled_digits
    dots = [
        _dot(row, m.iqm, m.interval, _line(view, m)["color"], f"{digits.number(m.iqm)} ({digits.interval(m.interval)})")
        for row, m in enumerate(methods)
    ]
    rows, height = named_rows([view.short_name(valued, 72) for valued in methods])
    caption = f"{sentences.scale_note(view)} Bars are 95% intervals.{_direction(view)}"
    return Plot(
        "iqm", "Interquartile mean", caption, figure(dots, axis(f"IQM of {view.scaled_name}"), rows, height), True
    )


def _improvement(view: ComparisonView) -> Plot:
    dots, names, digits = [], [], sentences.PROBABILITY
    for row, (first, second, pair) in enumerate(tables.listed_pairs(view)):
        found = pair.seen_from(first)
        text = f"{digits.number(found.probability)} ({digits.interval(found.interval)})"
        dots.append(_dot(row, found.probability, found.interval, _line(view, first)["color"], text))
        names.append(" beats ".join(view.short_name(each, 36) for each in (first, second)))
    rows, height = named_rows(names)
    drawn = figure(dots, axis("probability", range=[-0.03, 1.03], dtick=0.25), rows, height, shapes=_upright(0.5))
    caption = "How often a run of one method beats a run of the other on the same environment, with 95% intervals."
    return Plot("improvement", "Probability of improvement", caption, drawn, True)


def thresholds(view: ComparisonView) -> Scores:
    """The scores at which the profiles step, thinned evenly if there are many, and one more beyond each end."""
    scores = np.unique(tables.all_scaled(view))
    beyond = 0.04 * (scores[-1] - scores[0] or abs(scores[0]) or 1.0)
    chosen = np.unique(np.linspace(0, len(scores) - 1, MOST_STEPS_IN_A_PROFILE).round().astype(int))
    return np.concatenate([[scores[0] - beyond], scores[chosen], [scores[-1] + beyond]])


def _profiles(view: ComparisonView) -> Plot:
    at, shades, lines = thresholds(view)[:: view.compared.sign], [], []
    x = np.repeat(at, 2)[1:]  # each share holds until the next threshold
    for valued in view.compared.methods:
        share, low, high = (np.repeat(each, 2)[:-1] for each in tables.profile_of(view, valued, at))
        shades.append(_shade(view, valued, x, low, high))
        lines.append(_trace(view, valued, x, share))
    side = "above" if view.compared.sign > 0 else "below"
    y = axis(f"share of runs {side} it", range=[-0.02, 1.02], dtick=0.25)
    caption = (
        f"The share of each method's runs whose {view.scaled_name} is {side} a threshold, with a 95% interval at each "
        "threshold. A higher curve is better."
    )
    drawn = figure([*shades, *lines], axis(view.scaled_name), y, _with_legend(view, 280, 3))
    return Plot("profiles", "Performance profiles", caption, drawn, True)


def _budget(view: ComparisonView) -> Plot | None:
    lines = [
        _trace(view, valued, own.budgets, own.expected, mode="lines" if len(own.budgets) > 20 else "lines+markers")
        for valued in view.compared.methods
        if (own := valued.sensitivity)
    ]
    if not lines:
        return None
    x, y = axis("tuning budget, in runs", rangemode="tozero"), axis(f"expected best {view.scaled_name}")
    caption = "The best tuning score to expect when a budget is spent on a random choice of the tried configurations."
    caption = " ".join([caption + _direction(view), *sentences.bias_notes(view)])
    return Plot("budget", "Score against tuning budget", caption, figure(lines, x, y, _with_legend(view, 280, 3)), True)


def _sensitivity(view: ComparisonView) -> Plot | None:
    known = [(valued, valued.sensitivity) for valued in view.compared.methods if valued.sensitivity]
    if not known:
        return None
    dots = []
    for row, (valued, own) in enumerate(known):
        texts = [view.scaled_digits.number(value) for value in own.shortfalls]
        style = {
            "color": _line(view, valued)["color"],
            "size": 7,
            "opacity": 0.75,
            "line": {"color": INK, "width": 0.4},
        }
        dots.append(markers(_numbers(own.shortfalls), _scattered(row, len(texts)), texts, style))
    rows, height = named_rows([f"{view.short_name(valued, 60)} ({own.near:.0%} near)" for valued, own in known])
    drawn = figure(dots, axis("distance from the best"), rows, height + 14 * len(known), shapes=_upright(view.near))
    caption = "Each dot is a configuration that was tried, and those left of the line are near their method's best."
    caption = " ".join([caption, sentences.near_note(view), *sentences.bias_notes(view)])
    return Plot("sensitivity", "Sensitivity", caption, drawn, True)


def _scattered(row: int, dots: int) -> Sequence[float]:
    """Heights around `row`, spread by the golden ratio so that equal values don't hide each other."""
    return [round(row + 0.5 * ((0.5 + index * 0.618) % 1 - 0.5), 3) for index in range(dots)]
