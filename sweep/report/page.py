"""The report as one HTML file that needs no network."""

import base64
import gzip
import json
import mimetypes
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import metadata, resources
from pathlib import Path
from types import MappingProxyType
from typing import Any

import jinja2

from sweep.analysis.samples import OVERALL
from sweep.files import write_whole
from sweep.model import GroupResults, RunResult, SweepResults
from sweep.report import lessons, next_steps, wording
from sweep.report.cautions import cautions
from sweep.report.comparison.page import comparison_section
from sweep.report.comparison.view import ComparisonView
from sweep.report.labels import Labels, printable
from sweep.report.numbers import count, duration, timestamp
from sweep.report.plots import catalog, curves
from sweep.report.plots.style import Json, Plot, View
from sweep.report.tables import Column, Ranking, filled

MOST_LISTED = 100  # runs under one heading, and headings of failures


@dataclass(frozen=True)
class _Part:
    """A group on one environment, or over all."""

    view: View
    title: str
    verdict: str
    meaning: str
    tabs: list[str]
    columns: list[tuple[str, Column]]  # each with the tab that shows it, or "" for all
    plots: list[Plot]
    ticked: set[str] | None  # the configurations whose curves are drawn; None if there are no curves


@dataclass(frozen=True)
class _Section:
    group: GroupResults
    parts: list[_Part]
    settings: list[str]  # the leader's, where its name doesn't spell them out
    cautions: list[str]
    advice: list[next_steps.Advice]
    learned: list[str]  # by a search
    video: str | None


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
    limit = curves.points_per_curve(sum(len(group.runs) for group in results.groups))
    sections = [_section(results, group, limit, videos.get(group.title)) for group in results.groups]
    runs = list({result.run.key: result for group in results.groups for result in group.runs}.values())
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("sweep.report", "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"packed": _packed, "count": count}
    assets = resources.files("sweep.report") / "assets"
    return templates.get_template("page.html.j2").render(
        results=results,
        comparison=comparison and comparison_section(comparison),
        sections=sections,
        progress=_progress(runs, sum(group.runs_to_come for group in results.groups)),
        written=timestamp(),
        mishaps=_mishaps(sections),
        facts=_facts(runs),
        most=MOST_LISTED,
        style=(assets / "page.css").read_text(encoding="utf-8"),
        script=(assets / "page.js").read_text(encoding="utf-8"),
        plotly=(resources.files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8"),
    )


def _section(results: SweepResults, group: GroupResults, limit: int, video: Path | None) -> _Section:
    views = catalog.views(group)
    labels, answer = views[0].labels, views[0].analysis
    settings = labels.exact_settings(answer.leader.key) if answer.leader else []
    return _Section(
        group,
        [_part(view, limit) for view in views],
        settings if answer.leader and not labels.spells_out(answer.leader.key) else [],
        cautions(group, labels),
        next_steps.advice(results, group, answer),
        [*filter(None, [wording.race_plan(group) if group.model else ""]), *lessons.sentences(group, answer)],
        f"data:{mimetypes.guess_type(video)[0]};base64,{_base64(video.read_bytes())}" if video else None,
    )


def _part(view: View, limit: int) -> _Part:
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
    plots = catalog.plots(view, limit)
    return _Part(
        view,
        "All environments" if analysis.env == OVERALL else printable(analysis.env or ""),
        wording.verdict(group, analysis, view.labels),
        f"{wording.score_meaning(group, analysis.env)} {wording.interval_note(group, analysis)}".strip(),
        list(dict.fromkeys(tab for tab, _ in columns if tab)),
        columns,
        plots,
        curves.shown_at_first(view) if any(plot.name == "curves" for plot in plots) else None,
    )


def _packed(figure: Json) -> str:
    """Compressed, curves take a fifth of the room; in Base64, no text of a user's can end the script element."""
    text = json.dumps(figure, separators=(",", ":"), allow_nan=False)
    return _base64(gzip.compress(text.encode(), compresslevel=4, mtime=0))


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _progress(runs: Sequence[RunResult], to_come: int) -> str:
    states = Counter("by hand" if result.by_hand else result.state for result in runs)
    states += Counter(pending=to_come)
    words = {"stopped": "stopped early", "by hand": "stopped by hand"}
    tally = ", ".join(f"{number:,} {words.get(state, state)}" for state, number in states.most_common())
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
    return facts | {"Report by": f"rl-sweep {metadata.version('rl-sweep')}"}
