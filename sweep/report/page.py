"""The report's page: as one HTML file that needs no network, or as `sweep watch` serves it."""

import base64
import gzip
import json
import mimetypes
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import resources
from pathlib import Path
from types import MappingProxyType
from typing import Any

import jinja2

from sweep.analysis.samples import OVERALL
from sweep.analysis.stability import metrics_of
from sweep.files import write_whole
from sweep.model import GroupResults, RunResult, SweepResults
from sweep.report import explorer, lessons, next_steps, wording
from sweep.report.cautions import cautions
from sweep.report.comparison.page import comparison_section
from sweep.report.comparison.view import ComparisonView
from sweep.report.labels import Labels, as_yaml, printable
from sweep.report.numbers import count, duration, timestamp
from sweep.report.plots import catalog, curves
from sweep.report.plots.style import MORE_COLOURS, PALETTE, Json, Plot, View, short
from sweep.report.tables import Column, Ranking, filled
from sweep.version import VERSION

MOST_LISTED = 100  # runs under one heading, and headings of failures
ABOVE_THE_TABLE = ("seeds", "fresh", "ranking", "curves")
SCRIPTS = ("basics", "data", "figures", "ranking", "curves", "runs", "live", "start")

Colours = Mapping[str, Mapping[str, str]]  # by a group's title, and then by configuration


@dataclass(frozen=True)
class _Part:
    """A group on one environment, or over all."""

    id: str
    runs: str | None  # the places of its group and its environment, by which the scripts find its runs
    view: View
    title: str
    verdict: str
    meaning: str
    tabs: list[str]
    columns: list[tuple[str, Column]]  # each with the tab that shows it, or "" for all
    fixed: int  # how many of them name the row, and stay in sight
    above: list[Plot]  # the table, which chooses the curves and so comes right after them
    below: list[Plot]
    curves: bool
    ticked: set[str]  # the configurations whose curves are drawn at first


@dataclass(frozen=True)
class _Section:
    group: GroupResults
    parts: list[_Part]
    settings: list[str]  # the leader's, where its name doesn't spell them out
    leader: str | None  # all its values, as YAML
    cautions: list[str]
    advice: list[next_steps.Advice]
    learned: list[str]  # by a search
    video: str | None

    @property
    def most_wanted(self) -> list[str]:
        """Its configurations in the order that their curves are needed: the ticked ones, then the rest by rank."""
        first = self.parts[0]
        return sorted((row.key for row in first.view.analysis.ranked), key=lambda key: key not in first.ticked)


@dataclass(frozen=True)
class _Mishap:
    """Runs that diverged, failed in the same way, or were stopped by hand."""

    title: str
    tail: str
    runs: list[tuple[str, RunResult]]  # with the configuration's name


def write(
    results: SweepResults,
    path: Path,
    videos: Mapping[str, Path] = MappingProxyType({}),
    comparison: ComparisonView | None = None,
) -> None:
    """`videos` maps a group's title to a film of its leader, which is embedded. A `comparison` goes at the top."""
    text = render(results, videos, comparison)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, text)


def render(
    results: SweepResults, videos: Mapping[str, Path] = MappingProxyType({}), comparison: ComparisonView | None = None
) -> str:
    """The whole report, with its runs, their curves and Plotly packed inside."""
    sections = _sections(results, videos, {}, live=False)
    filed = explorer.filed_curves(results, [section.most_wanted for section in sections])
    packed = {"run-data": _packed(explorer.run_table(results)), "plotly": _compressed(plotly_script(), level=2)}
    packed |= {f"metric-{place}": _packed(table) for place, table in filed.tables.items()}
    return _fill(results, sections, comparison, live=None, packed=packed, abridged=filed.abridged)


def render_live(
    results: SweepResults, comparison: ComparisonView | None, version: str, earlier: Colours
) -> tuple[str, Colours]:
    """Returns the page for `sweep watch`, which serves the runs and curves separately, and the colours that it used.

    Pass those as `earlier` next time, so that each configuration keeps its colour.
    """
    sections = _sections(results, {}, earlier, live=True)
    colours = {section.group.title: section.parts[0].view.colours for section in sections}
    return _fill(results, sections, comparison, live=version, packed={}, abridged=False), colours


def render_index(folder: Path, sweeps: Mapping[str, Json]) -> str:
    """The list of a folder's sweeps, each with its `progress` and `status`."""
    template = _templates().get_template("index.html.j2")
    return template.render(folder=folder, sweeps=sweeps, style=_asset("page.css"), script=_script("basics", "index"))


def plotly_script() -> str:
    return (resources.files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8")


def _fill(results: SweepResults, sections: Sequence[_Section], comparison: ComparisonView | None, **more: Any) -> str:
    template = _templates().get_template("page.html.j2")
    return template.render(
        results=results,
        sections=sections,
        comparison=comparison and comparison_section(comparison),
        progress=progress(results),
        written=timestamp(),
        mishaps=_mishaps(sections),
        facts=_facts(_distinct(results)),
        most=MOST_LISTED,
        palette=(*PALETTE, *MORE_COLOURS),
        style=_asset("page.css"),
        script=_script(*SCRIPTS),
        **more,
    )


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("sweep.report", "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"packed": _packed, "count": count, "short": short}
    return templates


def _asset(name: str) -> str:
    return (resources.files("sweep.report") / "assets" / name).read_text(encoding="utf-8")


def _script(*names: str) -> str:
    return "\n".join(_asset(f"scripts/{name}.js") for name in names)


def _sections(results: SweepResults, videos: Mapping[str, Path], earlier: Colours, live: bool) -> list[_Section]:
    return [
        _section(results, index, catalog.views(group, earlier.get(group.title, {})), videos.get(group.title), live)
        for index, group in enumerate(results.groups)
    ]


def _section(results: SweepResults, index: int, views: Sequence[View], video: Path | None, live: bool) -> _Section:
    group, labels, answer = views[0].group, views[0].labels, views[0].analysis
    settings = labels.exact_settings(answer.leader.key) if answer.leader else []
    return _Section(
        group,
        [_part(view, index, place, live) for place, view in enumerate(views)],
        settings if answer.leader and not labels.spells_out(answer.leader.key) else [],
        as_yaml(answer.leader.config.trainer, answer.leader.config.params) if answer.leader else None,
        cautions(group, labels),
        next_steps.advice(results, group, answer),
        [*filter(None, [wording.race_plan(group) if group.model else ""]), *lessons.sentences(group, answer)],
        f"data:{mimetypes.guess_type(video)[0]};base64,{_base64(video.read_bytes())}" if video else None,
    )


def _part(view: View, index: int, place: int, live: bool) -> _Part:
    group, analysis = view.group, view.analysis
    table = Ranking(group, analysis, view.labels, analysis.ranked, view.falls)
    identity = table.identity()
    # Many hyperparameters would push the scores out of sight, so then they get a tab of their own.
    first, last = (identity, []) if len(identity) <= 3 else ([table.name()], table.hyperparameters())
    seeds, mean, interval = table.estimate()
    tabs = {
        "": [table.rank(), *first, seeds, mean],
        "Ranking": [interval, table.each_seed(), table.iqm(), table.iqm_interval(), table.notes()],
        "Stability": table.stability(),
        "Against the baseline": table.against_baseline(),
        "Hyperparameters": last,
    }
    columns = [(tab, column) for tab in tabs for column in filled(tabs[tab])]
    has_curves = live or any(metrics_of(result) for result in group.runs if result.run.env == analysis.env)
    plots = catalog.plots(view, curves.frame if has_curves else lambda _: None)
    names = [plot.name for plot in plots]
    # While runs train, their curves are the news, and figures that appear later must not push them down.
    above = [plot for plot in plots if plot.name in (("curves",) if live and "curves" in names else ABOVE_THE_TABLE)]
    return _Part(
        f"group-{index + 1}-{place + 1}",
        None if analysis.env == OVERALL else f"{index}-{group.envs.index(analysis.env)}",
        view,
        "All environments" if analysis.env == OVERALL else printable(analysis.env or ""),
        wording.verdict(group, analysis, view.labels),
        f"{wording.score_meaning(group, analysis.env)} {wording.interval_note(group, analysis)}".strip(),
        list(dict.fromkeys(tab for tab, _ in columns if tab)),
        columns,
        1 + len(filled(first)),
        above,
        [plot for plot in plots if plot not in above],
        "curves" in names,
        curves.shown_at_first(view),
    )


def _packed(value: Json) -> str:
    """Compresses and encodes data for the page. Base64 also keeps a user's text from closing the script element."""
    return _compressed(json.dumps(value, separators=(",", ":"), allow_nan=False), level=4)


def _compressed(text: str, level: int) -> str:
    return _base64(gzip.compress(text.encode(), compresslevel=level, mtime=0))


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _distinct(results: SweepResults) -> list[RunResult]:
    return list({result.run.key: result for group in results.groups for result in group.runs}.values())


def progress(results: SweepResults) -> str:
    """Such as "8 configurations, 40 runs: 30 done, 10 pending"."""
    runs = _distinct(results)
    states = Counter(map(explorer.state_in_words, runs))
    states += Counter(pending=sum(group.runs_to_come for group in results.groups))
    tally = ", ".join(f"{number:,} {state}" for state, number in states.most_common())
    configs = count(len({result.config for result in runs}), "configuration")
    return f"{configs}, {count(states.total(), 'run')}" + (f": {tally}" if states else "")


def _mishaps(sections: Sequence[_Section]) -> list[_Mishap]:
    alike: dict[tuple[str, str] | str, dict[str, tuple[str, RunResult]]] = defaultdict(dict)
    for section in sections:
        labels: Labels = section.parts[0].view.labels
        prefix = f"{section.group.title}: " if len(sections) > 1 else ""
        for result in section.group.runs:
            if result.by_hand or result.state in ("diverged", "failed"):
                cause = "stopped by hand" if result.by_hand else result.failure.kind if result.failure else "diverged"
                alike[cause].setdefault(result.run.key, (prefix + labels.name(result.config), result))
    found = []
    for cause, runs in sorted(alike.items(), key=lambda item: (isinstance(item[0], tuple), -len(item[1]))):
        _, first = next(iter(runs.values()))
        failure = None if first.by_hand else first.failure
        title = f"{count(len(runs), 'run')} {f'failed: {failure.message}' if failure else cause}"
        found.append(_Mishap(title, failure.tail if failure else "", list(runs.values())))
    return found


def _facts(runs: Sequence[RunResult]) -> dict[str, Any]:
    """What the runs cost and what they ran with."""
    outcomes = [result.outcome for result in runs if result.outcome]
    seen: dict[str, set[str]] = defaultdict(set)
    for made in (outcome.provenance for outcome in outcomes):
        commit = made.commit and made.commit[:12] + " with uncommitted changes" * bool(made.dirty)
        for name, version in {"engine": made.engine, "git commit": commit, **made.versions}.items():
            if version:
                seen[name].add(version)
    seconds, cpu = sum(outcome.seconds for outcome in outcomes), sum(outcome.cpu_seconds for outcome in outcomes)
    facts = {"Compute": f"{duration(seconds)} summed over {count(len(outcomes), 'run')}"} if seconds else {}
    facts |= {"CPU time": duration(cpu)} if cpu else {}
    facts |= {name: ", ".join(sorted(versions)) for name, versions in sorted(seen.items())}
    return facts | {"Report by": f"rl-sweep {VERSION}"}
