"""How a search went: the best so far, and which hyperparameters mattered."""

from sweep.report.plots.seeds import means, stopped_early
from sweep.report.plots.style import PALETTE, Plot, View, axis, figure, markers, named_rows, tidy


def best_so_far(view: View) -> Plot | None:
    """By rank, not by mean, so that the line ends at the leader and not at a lucky seed."""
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
    from sweep.analysis.importance import importances  # Optuna takes a second to import, and a grid has no need of it

    tried = [r for r in view.analysis.ranked if r.sample.estimate or r.sample.early is not None or r.sample.diverged]
    if len({(r.sample.mean if r.sample.estimate else r.sample.early, r.sample.unstable) for r in tried}) < 2:
        return None  # all tie, as when no run finds a sparse reward, so their order means nothing
    shares = importances([view.labels.values[row.key] for row in tried], view.group.space or {})
    if not shares:
        return None
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": [tidy(share) for share in shares.values()],
        "y": list(range(len(shares))),
        "marker": {"color": "#57606a"},
        "width": 0.55,
        "hovertemplate": "%{x:.0%}<extra></extra>",
    }
    y_axis, height = named_rows(list(shares))
    drawn = figure([bars], axis("importance", tickformat=".0%"), y_axis | {"showgrid": False}, max(height, 320))
    caption = "Optuna's PED-ANOVA: how far the best configurations' values stand out from all those tried."
    return Plot("importance", "Importance", caption, drawn, small=True)
