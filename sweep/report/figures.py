"""The report's figures as Plotly objects, and as files for a paper."""

import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal

import plotly.graph_objects as go

from sweep.analysis.samples import OVERALL
from sweep.files import replacing
from sweep.model import GroupResults, SweepResults
from sweep.report.lessons import can_have_lessons
from sweep.report.plots import catalog, search, seeds
from sweep.report.plots.style import Json, Plot, plain
from sweep.search_spaces.problems import Refused, pip_install

PDF_FOOT = 16  # pixels


def stability(group: GroupResults, env: str | None) -> Any:
    """Every seed of the leading configurations, for a study's page. None until there is a score."""
    view = next(view for view in catalog.views(group) if view.analysis.env == env)
    plot = seeds.stability(view, most=10)
    if plot is None:
        return None
    shown, scored = len(plot.figure["layout"]["yaxis"]["tickvals"]), sum(s.sample.n > 0 for s in view.analysis.ranked)
    part = f"<br><sub>Only {shown} of {scored:,} configurations: the leading and the most unstable</sub>"
    text = plain(f"{plot.title}, with the mean and its 95% interval") + part * (shown < scored)
    title = {"text": text, "font": {"size": 14}}
    return go.Figure(plot.figure).update_layout(title=title, margin={"t": 56}, height=450)


def importance(group: GroupResults, env: str | None) -> Any:
    """The report's importances of a search, for a study's page. None unless an effect is established."""
    if not can_have_lessons(group, env):
        return None
    if (plot := search.importance(catalog.views(group)[0])) is None:
        return None
    text = "Importance by rl-sweep's model<br><sub>Use this one: Optuna's panel above is misled by a search</sub>"
    return go.Figure(plot.figure).update_layout(
        title={"text": text, "font": {"size": 14}}, margin={"t": 56}, height=450
    )


def figures(results: SweepResults) -> dict[str, Any]:
    """Every figure of the page by name: `GROUP-FIGURE`, or `GROUP-ENV-FIGURE` for one of several environments."""
    return {name: go.Figure(plot.figure) for name, plot in _named_plots(results)}


def save(results: SweepResults, folder: Path, format: Literal["svg", "pdf", "png"]) -> list[Path]:
    """Write every figure into `folder`, under the names that `figures` gives."""
    plots = {folder / f"{name}.{format}": plot for name, plot in _named_plots(results)}
    if not plots:
        raise Refused(f"{results.name} has no figures yet, because no run has a score.")
    write_plots(plots, format)
    return list(plots)


def write_plots(plots: Mapping[Path, Plot], format: str, widths: tuple[int, int] = (480, 760)) -> None:
    """`widths` are those of a small figure and of any other, in pixels."""
    try:
        import kaleido
        from kaleido.errors import BrowserFailedError, ChromeNotFoundError
    except ImportError:
        raise Refused(f"Figure files need an extra: run {pip_install('figures')}.") from None
    for path in plots:
        path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with ExitStack() as drafts:
            jobs = [_job(plot, drafts.enter_context(replacing(path)), format, widths) for path, plot in plots.items()]
            # Kaleido would fetch MathJax from the internet.
            kaleido.write_fig_from_object_sync(jobs, kopts={"mathjax": False}, cancel_on_error=True)
    except (BrowserFailedError, ChromeNotFoundError) as error:
        cure = "Install one (apt install chromium), or set BROWSER_PATH to it."
        raise Refused(f"Figure files are drawn by Chrome or Chromium, and none could be started. {cure}") from error


def _job(plot: Plot, path: Path, format: str, widths: tuple[int, int]) -> Any:
    figure = _with_blank_foot(plot.figure) if format == "pdf" else plot.figure
    size = {"width": widths[0] if plot.small else widths[1], "height": figure["layout"]["height"]}
    return {
        "fig": figure,
        "path": path,
        "opts": {"format": format, **size, "scale": 3 if format == "png" else 1},
    }


def _with_blank_foot(figure: Json) -> Json:
    """Adds blank space below a figure.

    Kaleido prints with margins, which would push a wide figure's foot off the page.
    """
    layout = figure["layout"]
    height = layout["height"] + PDF_FOOT
    above_foot = {"y": PDF_FOOT / height, "yref": "container", "yanchor": "bottom"}
    spacer = {"text": " ", "font": {"size": 1}, "automargin": True, **above_foot}  # for a figure without a legend
    return figure | {"layout": layout | {"height": height, "legend": layout["legend"] | above_foot, "title": spacer}}


def _named_plots(results: SweepResults) -> Iterator[tuple[str, Plot]]:
    taken = set()
    for group in results.groups:
        for view in catalog.views(group):
            env = view.analysis.env if (group.per_env or len(group.envs) > 1) and view.analysis.env != OVERALL else None
            for plot in catalog.plots(view):
                parts = [re.sub(r"[^\w.-]+", "_", part)[:40] for part in (group.name, env, plot.name) if part]
                name = "-".join(parts).lstrip(".")
                while name.casefold() in taken:
                    name += "_"
                taken.add(name.casefold())
                yield name, plot
