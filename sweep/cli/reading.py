"""The commands that show results, and train nothing."""

import errno
import os
import shlex
import shutil
import sys
import tempfile
import threading
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from sweep.cli import options
from sweep.cli.options import Groups, Json, MinSeeds, ResultsFolder, RunName, Sets, Storage, Sweep, open_sweep
from sweep.files import encodable, replacing
from sweep.search_spaces.problems import Refused

if TYPE_CHECKING:
    from sweep.model import RunResult, SweepResults
    from sweep.planning.plan import Plan

Format = Literal["json", "csv", "markdown", "latex", "svg", "pdf", "png", "tensorboard"]
SUFFIXES: dict[str, Format] = {".csv": "csv", ".md": "markdown", ".tex": "latex"}


def report(
    sweep: Sweep,
    output: Annotated[Path | None, typer.Option(metavar="FILE", help="Where to write the page.")] = None,
    videos: Annotated[bool, typer.Option("--videos", help="Put a film of each group's leader in the page.")] = False,
    group: Groups = None,
    min_seeds: MinSeeds = None,
    settle: options.Settle = False,
    sets: Sets = None,
    results: ResultsFolder = None,
    storage: Storage = None,
    json: Json = False,
) -> None:
    """Say which differences are real, and write the report page."""
    from sweep.planning.survey import survey
    from sweep.report import documents, terminal

    plan = open_sweep(sweep, results, storage, group, min_seeds, sets, settle)
    found = survey(plan)
    page = _write_page(plan, found, output, videos) if output or videos or not json else None
    if json:
        options.print_json(documents.report_json(found))
        options.print_aside("\n".join(found.notices))
    else:
        print(f"{terminal.summary(found, options.width())}\n\nReport: {page}")


def best(
    sweep: Sweep,
    top: Annotated[int | None, typer.Option(metavar="N", min=1, help="The first N configurations.")] = None,
    output: Annotated[Path | None, typer.Option(metavar="FILE", help="Write them as a sweep file.")] = None,
    env: Annotated[str | None, typer.Option("--env", metavar="ENV", help="The leader on this environment.")] = None,
    group: Groups = None,
    min_seeds: MinSeeds = None,
    settle: options.Settle = False,
    sets: Sets = None,
    results: ResultsFolder = None,
    storage: Storage = None,
    json: Json = False,
) -> None:
    """Show the leading configuration, or the first few."""
    from sweep.best_file import as_sweep_file
    from sweep.planning.survey import survey
    from sweep.report import best, cautions, terminal

    plan = open_sweep(sweep, results, storage, group, min_seeds, sets, settle)
    found = survey(plan)
    choice = best.choose(found, env=env)
    if output is not None:
        if plan.definition.path and output.exists() and output.samefile(plan.definition.path):
            raise Refused(f"--output {output} is the sweep's own file. Choose another.")
        named = (each for each in plan.groups if each.name == choice.group.name)
        chosen = next(each for each in named if env is None or env in each.group.envs)
        keys = [standing.key for standing in best.top(choice, top or 1)]
        options.deliver(as_sweep_file(plan, chosen, keys, output.parent, env), output)
    warnings = cautions.all_cautions(found)
    lines = "\n".join(line for text in warnings for line in terminal.wrap(f"Warning: {text}", options.width()))
    if str(output) == "-":
        options.print_aside(lines)
    elif json:
        options.print_json(best.best_json(choice, top))
        options.print_aside(lines)
    else:
        print("\n\n".join(filter(None, [best.describe(choice, options.width(), top), lines])))


def export(
    sweep: Sweep,
    format: Annotated[
        Format | None, typer.Option(help="Runs as json (the default), csv or tensorboard; the summary; or the figures.")
    ] = None,
    curves: Annotated[bool, typer.Option("--curves", help="With each run's curve of score.metric.")] = False,
    metric: Annotated[str | None, typer.Option(metavar="NAME", help="With this metric's curves instead.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="With the runs that edits have left behind.")] = False,
    t_intervals: Annotated[
        bool, typer.Option("--t-intervals", help="Show Student's t intervals in the summary or the figures.")
    ] = False,
    output: Annotated[
        Path | None, typer.Option(metavar="PATH", help="A file; for figures or tensorboard, a folder.")
    ] = None,
    group: Groups = None,
    min_seeds: MinSeeds = None,
    settle: options.Settle = False,
    sets: Sets = None,
    results: ResultsFolder = None,
    storage: Storage = None,
    json: Annotated[bool, typer.Option("--json", help="The same as --format json.")] = False,
) -> None:
    """Write every run, the summary or the figures in another format."""
    from sweep.planning.survey import left_behind, survey
    from sweep.report import exports, markup

    plan = open_sweep(sweep, results, storage, group, min_seeds, sets, settle)
    found = survey(plan)
    found = replace(found, groups=tuple(replace(each, t_intervals=t_intervals) for each in found.groups))
    format = "json" if json else format or SUFFIXES.get(output.suffix.lower() if output else "", "json")
    if format in ("json", "csv"):
        others = left_behind(plan, found) if everything else ()
        _stream(exports.runs_text(found, format, curves=curves, metric=metric, left_behind=others), output)
    elif format == "tensorboard":
        _write_event_files(found, output, metric, left_behind(plan, found) if everything else [])
    elif metric is not None:
        cure = f"For {format}, use --set score.metric={shlex.quote(metric)}."
        raise Refused(f"--metric is for json, csv and tensorboard. {cure}")
    elif format in ("markdown", "latex"):
        options.deliver(markup.markdown(found) if format == "markdown" else markup.latex(found), output)
    else:
        from sweep.report import figures

        for path in figures.save(found, output or found.folder / f"{found.name}-figures", format):
            print(path)


def logs(run: RunName, group: Groups = None, results: ResultsFolder = None, storage: Storage = None) -> None:
    """Print one run's output."""
    from sweep.lookup import newest_log

    with newest_log(options.open_run(run, results, storage, group).folder).open("rb") as log:
        shutil.copyfileobj(log, sys.stdout.buffer)
    sys.stdout.flush()


def watch(
    sweep: Annotated[str | None, typer.Argument(metavar="[SWEEP]", help="Without it, every stored sweep.")] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8050,
    group: Groups = None,
    min_seeds: MinSeeds = None,
    settle: options.Settle = False,
    sets: Sets = None,
    results: ResultsFolder = None,
    storage: Storage = None,
) -> None:
    """Serve the report, live, on this machine only."""
    from sweep.planning.plan import Selection, make_plan, open_store
    from sweep.watch.folder import WatchedFolder
    from sweep.watch.server import Watched, serve
    from sweep.watch.watched import WatchedSweep

    watched: Watched
    if sweep is not None:
        selection = Selection(sweep, results, storage, group or (), min_seeds, sets or (), settle)
        watched = WatchedSweep(lambda: make_plan(selection))
    elif group or min_seeds or sets or settle:
        raise Refused("--group, --min-seeds, --settle and --set need a sweep, as in: sweep watch grid.yaml")
    else:
        watched = WatchedFolder(lambda: open_store(results, storage))
    serve(watched, port, lambda url: print(f"Watching: {url}", flush=True))


def dashboard(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8080,
    results: ResultsFolder = None,
    storage: Storage = None,
) -> None:
    """Serve optuna-dashboard on this machine only."""
    from sweep.planning.plan import open_store
    from sweep.studies.dashboard import serve
    from sweep.views import catch_up, keep_catching_up

    store = open_store(results, storage)
    database = store.database
    if not database.exists():
        raise Refused(f"There are no results in {database}. Run a sweep first, or name its folder with --results.")
    database.verify()  # or each page would fail with an error of its own
    for warning in catch_up(store):
        options.print_aside(warning)
    threading.Thread(target=keep_catching_up, args=(store, options.print_aside), daemon=True).start()
    serve(database.address, database.schema_lock(), port, lambda url: print(f"Dashboard: {url}", flush=True))


def _stream(pieces: Iterable[str], output: Path | None) -> None:
    """As `options.deliver`, for a text that may be too long to hold."""
    if output is None or str(output) == "-":
        sys.stdout.writelines(pieces)
        return
    with options.writing_to(output):
        if output.exists() and not os.access(output, os.W_OK):  # a rename would not ask
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        with replacing(output) as draft, draft.open("wb") as file:
            file.writelines(encodable(piece).encode() for piece in pieces)
    options.print_aside(f"Wrote {output}")


def _write_event_files(found: "SweepResults", output: Path | None, metric: str | None, old: list["RunResult"]) -> None:
    from sweep.report import tensorboard_logs

    if str(output) == "-":
        raise Refused("TensorBoard's format is a folder of files, so it can't be printed. Give a folder as --output.")
    folder = output or found.folder / f"{found.name}-tensorboard"
    with options.writing_to(folder):
        runs = tensorboard_logs.save(found, folder, metric, old)
    print(f"Wrote {runs} run{'s' * (runs != 1)}. To see them: tensorboard --logdir {shlex.quote(str(folder))}")


def _write_page(plan: "Plan", found: "SweepResults", output: Path | None, videos: bool) -> Path:
    from sweep.report import page
    from sweep.report.comparison.page import renewed_comparison
    from sweep.views import page_path

    usual = page_path(found.folder, found.name)
    path = output or usual
    with tempfile.TemporaryDirectory() as scratch:
        films = _films(plan, found, Path(scratch)) if videos else {}
        with options.writing_to(path):
            page.write(found, path, films, renewed_comparison(usual, found))
    return path


def _films(plan: "Plan", found: "SweepResults", scratch: Path) -> dict[str, Path]:
    from sweep.cli.policies import leader_films

    return leader_films(plan, found, scratch)
