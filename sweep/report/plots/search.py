"""How a search went: the best so far, and what each hyperparameter does."""

from sweep.report.labels import printable, value_text
from sweep.report.lessons import Lesson, lessons
from sweep.report.plots.hyperparameters import scale_of
from sweep.report.plots.seeds import means, stopped_early
from sweep.report.plots.style import (
    GRID,
    INK,
    PALETTE,
    Plot,
    View,
    axis,
    error_bars,
    figure,
    markers,
    named_rows,
    plain,
    tidy,
)


def best_so_far(view: View) -> Plot | None:
    """Draws the best configuration so far. It goes by rank, so the line ends at the leader and not at a lucky mean."""
    order = {config.key: number for number, config in enumerate(view.group.configs, 1)}
    rows = [row for row in view.analysis.ranked if row.sample.estimate]
    if len(rows) < 2:
        return None
    records = rows[:1]
    for row in rows:
        if order[row.key] < order[records[-1].key]:
            records.append(row)
    x = [*(order[row.key] for row in reversed(records)), len(order)]
    y = [tidy(row.sample.mean) for row in [*reversed(records), rows[0]]]
    line = markers(x, y, [], {}, mode="lines", line={"color": PALETTE[0], "shape": "hv"}, hoverinfo="skip")
    rings, about_rings = stopped_early(view, lambda row: order[row.key], view.analysis.ranked)
    traces = [line, rings, means(view, [order[row.key] for row in rows], rows)]
    caption = "Each configuration's mean, and the best ranked up to there."
    if view.group.eliminated:
        caption += " The line can pass a better mean that lost the race, or rested on fewer seeds."
    drawn = figure(traces, axis("configurations proposed"), axis(view.score_title), 320)
    return Plot("best-so-far", "Best so far", caption + about_rings, drawn, small=True)


def importance(view: View) -> Plot | None:
    found = lessons(view.group, view.analysis)
    if len(found) < 2 or not found[0].effect.established:
        return None  # the shares of nothing would only mislead
    shares = [lesson.effect.share for lesson in found]
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": list(map(tidy, shares)),
        "y": list(range(len(found))),
        "error_x": error_bars(shares, [lesson.effect.share_interval for lesson in found], INK),
        "marker": {"color": [PALETTE[0] if lesson.effect.established else GRID for lesson in found]},
        "width": 0.55,
        "hovertemplate": "%{x:.0%}<extra></extra>",
    }
    y_axis, height = named_rows([each.name + " (not established)" * (not each.effect.established) for each in found])
    x_axis = axis("share of the explained variance", tickformat=".0%", rangemode="tozero")
    drawn = figure([bars], x_axis, y_axis | {"showgrid": False}, max(height, 320))
    caption = "How much each hyperparameter moves the score on its own, by the model, with 95% intervals."
    return Plot("importance", "Importance", caption, drawn, small=True)


def effects(view: View) -> list[Plot]:
    """A figure for each established effect."""
    return [_effect(view, lesson) for lesson in lessons(view.group, view.analysis) if lesson.effect.established]


def _effect(view: View, lesson: Lesson) -> Plot:
    texts = [value_text(value) for value in lesson.values]
    scale = scale_of(view, lesson.name, dict(zip(texts, lesson.values, strict=True)))
    x, y = [scale.positions[text] for text in texts], lesson.scores
    ends = [(score - margin, score + margin) for score, margin in zip(y, lesson.effect.margins, strict=True)]
    hover = [plain(f"{text}: {view.digits.number(score)}") for text, score in zip(texts, y, strict=True)]
    if lesson.ordered:
        outline = [tidy(low) for low, _ in ends] + [tidy(high) for _, high in reversed(ends)]
        shade = {"mode": "none", "fill": "toself", "fillcolor": "rgba(0, 114, 178, 0.18)", "hoverinfo": "skip"}
        line = markers(x, list(map(tidy, y)), hover, {}, mode="lines", line={"color": PALETTE[0]})
        traces = [markers([*x, *reversed(x)], outline, [], {}, **shade), line]
    else:
        bars = error_bars(y, ends, PALETTE[0])
        traces = [markers(x, list(map(tidy, y)), hover, {"color": PALETTE[0], "size": 9}, error_y=bars)]
    caption = (
        "The score that the model expects, averaged over the other hyperparameters. "
        "The 95% intervals are for the difference from the average value."
    )
    drawn = figure(traces, scale.axis, axis(view.score_title), 300)
    return Plot(f"effect-{lesson.name}", f"Effect of {printable(lesson.name)}", caption, drawn, small=True)
