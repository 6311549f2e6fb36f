"""What every figure shares: one colour per configuration, the axes, and users' text kept as text."""

import html
import math
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sweep.analysis.collapses import Falls
from sweep.analysis.groups import Analysis, Standing
from sweep.analysis.samples import OVERALL
from sweep.files import encodable
from sweep.model import GroupResults
from sweep.report.labels import Labels
from sweep.report.numbers import Precision, precision
from sweep.report.shortening import shorten, shorten_apart
from sweep.report.wording import score_name

Json = dict[str, Any]

# Okabe and Ito's colours without their yellow, then two of Paul Tol's: all are meant for colour-blind readers.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#332288", "#882255")
MORE_COLOURS = ("#999933", "#AA4499", "#44AA99", "#CC6677")  # Paul Tol's too, for the most unstable of the rest
INK, GREY, GRID = "#24292f", "#8c959f", "#e8ebef"
HUGE = 1e300


@dataclass(frozen=True)
class Plot:
    name: str  # for a file, and unique within a group and environment
    title: str
    caption: str
    figure: Json
    small: bool = False  # several may share a row


@dataclass(frozen=True)
class View:
    """A group on one environment, with the names and colours that it has on all of them."""

    group: GroupResults
    analysis: Analysis
    labels: Labels
    colours: dict[str, str]
    falls: Mapping[str, Falls]  # of every configuration

    def colour(self, key: str) -> str:
        return self.colours.get(key, GREY)

    @cached_property
    def digits(self) -> Precision:
        return precision(self.analysis)

    def is_unstable(self, standing: Standing) -> bool:
        return lost_runs(standing, self.falls) > 0

    def hover(self, standing: Standing) -> str:
        name, settings = self.labels.name(standing.key), self.labels.settings(standing.key)
        lines = [name] * (name != " ".join(settings) and not name.endswith(" …")) + settings
        if standing.sample.estimate:
            lines.append(self.digits.estimate(standing.sample.estimate))
        return "<br>".join(wrapped(shorten(line, 240), 60) if len(line) > 60 else plain(line) for line in lines)

    @property
    def score_title(self) -> str:
        env = self.analysis.env
        where = f", {env}" if len(self.group.envs) > 1 and env != OVERALL else ""
        return score_name(self.group.scoring, env) + where


def lost_runs(standing: Standing, falls: Mapping[str, Falls]) -> int:
    """How often its runs diverged, collapsed or failed."""
    return standing.sample.diverged + standing.sample.failed + falls[standing.key].collapsed


def colours(
    group: GroupResults, overall: Analysis, falls: Mapping[str, Falls], earlier: Mapping[str, str]
) -> dict[str, str]:
    """Returns the colours by configuration. One that is not among them is drawn in grey.

    The baseline is black, and the leading and the most unstable configurations get a colour. If one of those had a
    colour `earlier`, on a page that is still open, it keeps that one.
    """
    others = [standing for standing in overall.ranked if standing.key != group.baseline]
    rest = sorted(others[len(PALETTE) :], key=lambda standing: -lost_runs(standing, falls))
    rest = [standing for standing in rest if len(rest) <= len(MORE_COLOURS) or lost_runs(standing, falls)]
    keys = [standing.key for standing in (*others[: len(PALETTE)], *rest[: len(MORE_COLOURS)])]
    kept = {key: earlier[key] for key in keys if earlier.get(key, INK) != INK}
    free = (colour for colour in (*PALETTE, *MORE_COLOURS) if colour not in kept.values())
    return {key: kept.get(key) or next(free) for key in keys} | ({group.baseline: INK} if group.baseline else {})


def short(key: str) -> str:
    """The start of a run's or a configuration's key, which is all that the page holds of it."""
    return key[:16]


def short_ticks(texts: Sequence[str]) -> list[str]:
    short = shorten_apart(texts, 20)
    return [plain(short[text]) for text in texts]


def plain(text: str) -> str:
    """Plotly reads tags and entities in any text, and TeX between dollar signs."""
    return html.escape(encodable(text), quote=False).replace("$", "&#36;")


def wrapped(text: str, width: int) -> str:
    return "<br>".join(map(plain, textwrap.wrap(text, width, break_on_hyphens=False)))


def tidy(value: float | None) -> float | None:
    """Seven digits are plenty for a picture, and keep the page small."""
    return float(f"{value:.7g}") if value is not None and math.isfinite(value) else None


def axis(title: str, **more: Any) -> Json:
    return {
        "title": {"text": wrapped(shorten(title, 80), 28), "standoff": 8},
        "automargin": True,
        "gridcolor": GRID,
        "zeroline": False,
        "showline": True,
        "linecolor": GREY,
        "ticks": "outside",
        "ticklen": 3,
        "tickcolor": GREY,
        **more,
    }


def named_rows(names: Sequence[str]) -> tuple[Json, int]:
    """An axis with the names at 0, 1, … from the top, and the height of a figure that fits them."""
    texts = [wrapped(name, 26) for name in names]
    lines = 1 + max(text.count("<br>") for text in texts)
    rows = list(range(len(names)))
    found = axis("", tickvals=rows, ticktext=texts, range=[len(names) - 0.5, -0.5], fixedrange=True)
    return found, 80 + len(names) * max(34, 6 + 16 * lines)


def error_bars(centres: Sequence[float], intervals: Sequence[tuple[float, float] | None], colour: str) -> Json:
    pairs = list(zip(centres, intervals, strict=True))
    below, above = ([tidy(abs(ends[side] - centre)) if ends else None for centre, ends in pairs] for side in (0, 1))
    lengths = {"type": "data", "symmetric": False, "array": above, "arrayminus": below}
    return lengths | {"color": colour, "thickness": 1.8, "width": 4, "visible": any(below + above)}


def markers(x: Sequence[Any], y: Sequence[Any], text: Sequence[str], marker: Json, **more: Any) -> Json:
    return {
        "type": "scatter",
        "mode": "markers",
        "x": list(x),
        "y": list(y),
        "text": list(text),
        "hoverinfo": "text",
        "marker": marker,
        "showlegend": False,
        **more,
    }


def _drawable(traces: Sequence[Json], name: str, scale: Json) -> tuple[Sequence[Json], Json]:
    """Plotly drops numbers near the largest float. So such an axis is divided by `HUGE`, and its title says so."""
    if not any(value and abs(value) > HUGE for trace in traces for value in trace.get(name, ())):
        return traces, scale

    def shrunk(holder: Json, key: str) -> Json:
        return holder | {key: [value and value / HUGE for value in holder[key]]} if key in holder else holder

    bars = f"error_{name}"
    traces = [shrunk(trace, name) | ({bars: shrunk(trace[bars], "array")} if bars in trace else {}) for trace in traces]
    return traces, shrunk(scale, "range") | {"title": scale["title"] | {"text": f"{scale['title']['text']} (× 1e300)"}}


def figure(traces: Sequence[Json], x: Json, y: Json, height: int, **layout: Any) -> Json:
    traces, x = _drawable(traces, "x", x)
    traces, y = _drawable(traces, "y", y)
    return {
        "data": list(traces),
        "layout": {
            "template": {},  # or plotly.py adds its own, at 7 KB a figure
            "xaxis": x,
            "yaxis": y,
            "height": height,
            "margin": {"l": 12, "r": 16, "t": 22, "b": 12},
            "font": {"family": "Helvetica, Arial, sans-serif", "size": 12, "color": INK},
            "paper_bgcolor": "white",
            "plot_bgcolor": "white",
            "hovermode": "closest",
            "hoverlabel": {"align": "left"},
            "legend": {"orientation": "h", "x": 0, "y": 0, "yref": "container", "yanchor": "bottom"},
            **layout,
        },
    }
