"""Scores with their uncertainty: every seed, the gain over the baseline, and tuning against fresh seeds."""

from collections.abc import Callable, Sequence

from sweep.analysis.groups import Standing
from sweep.analysis.samples import OVERALL, SeedScores
from sweep.report.plots.style import (
    GREY,
    INK,
    Json,
    Plot,
    View,
    axis,
    error_bars,
    figure,
    markers,
    named_rows,
    short,
    tidy,
)
from sweep.report.tables import leading

MOST_ROWS = 16
MOST_DOTS = 2500  # a browser takes seconds to draw many more


def stability(view: View, most: int = MOST_ROWS) -> Plot | None:
    keys = {row.key for row in leading(view.group, view.analysis, most)}.union(view.colours)
    rows = [row for row in view.analysis.ranked if row.key in keys and row.sample.estimate]
    if not rows:
        return None
    traces = [trace for y, row in enumerate(rows) for trace in _row(view, row.key, row.sample, y, view.hover(row))]
    y_axis, height = named_rows([view.labels.legend(row.key) + ", eliminated" * row.eliminated for row in rows])
    caption = "A dot is a seed; the diamond and bar are the mean and its 95% interval."
    if all(row.sample.n == 1 for row in rows):
        caption = "Each configuration has one seed, so there are no intervals."
    if view.analysis.env == OVERALL:
        caption = caption.replace("a seed;", "a seed's average over the environments;")
    if any(row.sample.diverged for row in rows):
        caption += " A cross diverged, and counts at the group's worst score."
    if len(view.analysis.ranked) > len(keys):
        unstable = " and the most unstable" * any(view.is_unstable(row) for row in rows[most:])
        caption += f" These are the leading{unstable} ones of {len(view.analysis.ranked):,} configurations."
    limits = _limits([row.sample for row in rows])
    caption += " The longest bars run off the axis." * bool(limits)
    return Plot("seeds", "Every seed", caption, figure(traces, axis(view.score_title, **limits), y_axis, height))


def _limits(samples: Sequence[SeedScores]) -> Json:
    """Returns the axis's limits.

    An interval on two seeds is 13 times their gap, and would squeeze all else into a line.
    """
    dots = [score for sample in samples for score in (*sample.scores.values(), sample.mean or 0.0)]
    ends = [end for sample in samples if sample.estimate for end in sample.estimate.interval or ()]
    low, high = min(dots), max(dots)
    span = high - low
    if max([high, *ends]) - min([low, *ends]) <= 3 * span:
        return {}
    return {"range": [tidy(low - span / 2), tidy(high + span / 2)]}


def _row(view: View, key: str, sample: SeedScores, y: float, hover: str) -> list[Json]:
    """The seeds, fanned out below the mean so that equal scores don't hide each other."""
    if sample.estimate is None:
        return []
    digits, mean, colour = view.digits, sample.estimate.mean, view.colour(key)
    run = {"meta": short(key), "customdata": list(sample.scores)}  # by which a click on the page finds the run
    diamond = {"color": colour, "size": 10, "symbol": "diamond"}
    if sample.n == 1 and not sample.diverged:
        return [markers([tidy(mean)], [y], [hover], diamond, **run)]
    dots = markers(
        [tidy(score) for score in sample.scores.values()],
        [round(y + 0.1 + 0.22 * (index * 0.618 % 1), 3) for index in range(len(sample.scores))],
        [f"seed {seed}: {digits.number(score)}" for seed, score in sample.scores.items()],
        {"color": colour, "size": 7, "opacity": 0.6, "symbol": [_symbol(sample, seed) for seed in sample.scores]},
        **run,
    )
    bars = error_bars([mean], [sample.estimate.interval], colour)
    return [dots, markers([tidy(mean)], [y - 0.14], [hover], diamond, error_x=bars)]


def _symbol(sample: SeedScores, seed: int) -> str:
    return "x" if seed in sample.diverged_seeds else "circle"


def whole_field(view: View) -> Plot | None:
    """Where there are too many configurations for a row each."""
    rows = [(rank, row) for rank, row in enumerate(view.analysis.ranked, 1) if row.sample.estimate]
    if len(rows) <= MOST_ROWS:
        return None
    ranks, seeds = [rank for rank, _ in rows], [(rank, s) for rank, row in rows for s in row.sample.scores.values()]
    if len(seeds) <= MOST_DOTS:
        dot = {"color": GREY, "size": 3.5, "opacity": 0.45}
        behind = markers([rank for rank, _ in seeds], [tidy(score) for _, score in seeds], [], dot, hoverinfo="skip")
        caption = "Each configuration's mean, among its seeds in grey."
    else:
        low, high = ([tidy(end(row.sample.scores.values(), default=None)) for _, row in rows] for end in (min, max))
        band = {"mode": "none", "fill": "toself", "fillcolor": "#d0d7de", "hoverinfo": "skip"}
        behind = markers([*ranks, *ranks[::-1]], [*low, *high[::-1]], [], {}, **band)
        caption = "Each configuration's mean, in a band from its lowest seed to its highest."
    traces = [behind, means(view, ranks, [row for _, row in rows], others="#57606a")]
    if view.group.eliminated:
        caption += " Those that went further in the race rank first, whatever their mean."
    return Plot("ranking", "All configurations", caption, figure(traces, axis("rank"), axis(view.score_title), 340))


def means(view: View, x: Sequence[float | None], rows: Sequence[Standing], others: str = GREY) -> Json:
    """A diamond for each configuration, in reverse so that the leading ones are drawn on top."""
    rows = rows[::-1]
    marker = {
        "color": [view.colours.get(row.key, others) for row in rows],
        "size": [10 if row.key in view.colours else 5 if len(rows) > 100 else 7 for row in rows],
        "symbol": "diamond",
        "opacity": 1,
        "line": {"width": 0},
    }
    return markers(x[::-1], [tidy(row.sample.mean) for row in rows], [view.hover(row) for row in rows], marker)


def stopped_early(view: View, x: Callable[[Standing], float], rows: Sequence[Standing]) -> tuple[Json, str]:
    """A ring for each configuration that only has a score from the early look, and a caption if there are any."""
    stopped = [row for row in rows if row.sample.early is not None and not row.sample.estimate]
    ring = {"color": GREY, "size": 6, "symbol": "circle-open"}
    y, texts = [tidy(row.sample.early) for row in stopped], [view.hover(row) for row in stopped]
    caption = " A ring was stopped at the early look, and has its score from there."
    return markers(list(map(x, stopped)), y, texts, ring), caption * bool(stopped)


def against_baseline(view: View) -> Plot | None:
    differences, digits = view.analysis.differences, view.digits
    rows = [row for row in view.analysis.ranked if row.key in differences][:MOST_ROWS]
    if not rows:
        return None
    traces = []
    for y, row in enumerate(rows):
        found, colour = differences[row.key], view.colour(row.key)
        gain, ci = found.contrast.difference, found.contrast.ci
        text = f"{digits.number(gain, '+')} ({digits.interval(ci, '+')}), Holm's p = {found.adjusted_p:.2g}"
        marker = {"color": colour if found.real else "white", "size": 10, "line": {"color": colour, "width": 2}}
        traces.append(markers([tidy(gain)], [y], [text], marker, error_x=error_bars([gain], [ci], colour)))
    y_axis, height = named_rows([view.labels.legend(row.key) for row in rows])
    x_axis = axis(f"difference in {view.score_title}", zeroline=True, zerolinecolor=INK, rangemode="tozero")
    caption = (
        "With Welch's 95% interval. A filled dot differs from the baseline on five seeds or more, "
        "after Holm's correction for the number of comparisons."
    )
    if len(differences) > len(rows):
        caption += f" These are the first {len(rows)} of {len(differences):,}."
    return Plot("baseline", "Difference from the baseline", caption, figure(traces, x_axis, y_axis, height))


def confirmation(view: View) -> Plot | None:
    fresh = view.analysis.fresh
    traces: list[Json] = []
    names: list[str] = []
    for row in view.analysis.ranked:
        if row.key in fresh and fresh[row.key].estimate:
            for phase, sample in (("tuning", row.sample), ("fresh", fresh[row.key])):
                hover = view.digits.estimate(sample.estimate) if sample.estimate else ""
                traces += _row(view, row.key, sample, len(names), hover)
                names.append(f"{view.labels.legend(row.key)}: {phase}")
    if not traces:
        return None
    y_axis, height = named_rows(names)
    caption = "The tuning seeds chose the leader, so they flatter it. The fresh ones took no part in any choice."
    return Plot("fresh", "Tuning against fresh seeds", caption, figure(traces, axis(view.score_title), y_axis, height))
