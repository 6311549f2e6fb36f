"""The commands that show results, and train nothing."""

import shlex
import shutil
import sys
import tempfile
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Unpack

from sweep.cli import options
from sweep.cli.options import Groups, Json, ResultsFolder, RunName, Storage, Sweep, open_sweep, option, switch
from sweep.cli.policies import leader_films
from sweep.search_spaces.problems import Refused, count
from sweep.signatures import spelled_out

if TYPE_CHECKING:
    from sweep.model import RunResult, SweepResults
    from sweep.planning.plan import Plan

Format = Literal["json", "csv", "markdown", "latex", "svg", "pdf", "png", "tensorboard"]
SUFFIXES: dict[str, Format] = {".csv": "csv", ".md": "markdown", ".tex": "latex"}


@spelled_out
def report(
    sweep: Sweep,
    output: Annotated[Path | None, option("--output", "FILE", "The page to write. Default: results/NAME.html.")] = None,
    videos: Annotated[bool, switch("--videos", "Put a film of each group's leader in the page.")] = False,
    json: Json = False,
    **flags: Unpack[options.SweepFlags],
) -> None:
    """Print the verdict, and write the report page."""
    from sweep.planning.survey import survey
    from sweep.report import documents, terminal

    plan = open_sweep(sweep, flags)
    found = survey(plan)
    page = _write_page(plan, found, output, videos) if output or videos or not json else None
    if json:
        options.print_json(documents.report_json(found))
        options.print_aside("\n".join(found.notices))
    else:
        print(f"{terminal.summary(found, options.width())}\n\nReport: {page}")


@spelled_out
def best(
    sweep: Sweep,
    top: Annotated[int | None, option("--top", "N", "Show the first N configurations.", min=1)] = None,
    output: Annotated[Path | None, option("--output", "FILE", "Write them as a sweep file named NAME-best.")] = None,
    env: Annotated[str | None, option("--env", "ENV", "Rank by this environment alone.")] = None,
    json: Json = False,
    **flags: Unpack[options.SweepFlags],
) -> None:
    """Show the leading configuration, or the first few."""
    from sweep.best_file import as_sweep_file
    from sweep.planning.survey import survey
    from sweep.report import best, cautions, terminal

    plan = open_sweep(sweep, flags)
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


@spelled_out
def export(
    sweep: Sweep,
    format: Annotated[
        Format | None, option("--format", None, "What to write. Default: by the suffix of --output, or else json.")
    ] = None,
    curves: Annotated[bool, switch("--curves", "Add each run's curve of score.metric.")] = False,
    metric: Annotated[str | None, option("--metric", "NAME", "Export this metric's curve for each run.")] = None,
    everything: Annotated[bool, switch("--all", "Add the stored runs that the edited sweep no longer has.")] = False,
    t_intervals: options.TIntervals = False,
    output: Annotated[
        Path | None, option("--output", "PATH", "The file to write; for figures or tensorboard, a folder.")
    ] = None,
    json: Annotated[bool, switch("--json", "The same as --format json.")] = False,
    **flags: Unpack[options.SweepFlags],
) -> None:
    """Write the runs, the summary or the figures to files.

    json, csv and tensorboard hold every run. markdown and latex hold the summary. svg, pdf and png are the figures.
    """
    from sweep.planning.survey import left_behind, survey
    from sweep.report import exports, markup

    plan = open_sweep(sweep, flags)
    found = survey(plan).with_t_intervals(t_intervals)
    format = "json" if json else format or SUFFIXES.get(output.suffix.lower() if output else "", "json")
    if format in ("json", "csv"):
        others = left_behind(plan, found) if everything else ()
        options.deliver(exports.runs_text(found, format, curves=curves, metric=metric, left_behind=others), output)
    elif format == "tensorboard":
        _write_event_files(found, output, metric, left_behind(plan, found) if everything else [])
    elif metric is not None:
        cure = f"For {format}, use --set score.metric={shlex.quote(metric)}."
        raise Refused(f"--metric is for json, csv and tensorboard. {cure}")
    elif format in ("markdown", "latex"):
        options.deliver(markup.markdown(found) if format == "markdown" else markup.latex(found), output)
    else:
        from sweep.report import figures

        folder = output or found.folder / f"{found.name}-figures"
        with options.writing_to(folder):
            print(*figures.save(found, folder, format), sep="\n")


def logs(run: RunName, group: Groups = None, results: ResultsFolder = None, storage: Storage = None) -> None:
    """Print one run's output."""
    from sweep.lookup import newest_log

    with newest_log(options.open_run(run, results, storage, group).folder).open("rb") as log:
        shutil.copyfileobj(log, sys.stdout.buffer)
    sys.stdout.flush()


@spelled_out
def watch(
    sweep: options.AnySweep = None,
    port: options.Port = 8050,
    **flags: Unpack[options.SweepFlags],
) -> None:
    """Serve a live page of a sweep's progress and curves.

    The page can be opened from this machine only.
    """
    from sweep.planning.plan import make_plan, open_store
    from sweep.watch.folder import WatchedFolder
    from sweep.watch.server import Watched, serve
    from sweep.watch.watched import WatchedSweep

    watched: Watched
    if sweep is not None:
        selection = options.selection_of(sweep, flags)
        watched = WatchedSweep(lambda: make_plan(selection))
    elif any(map(flags.get, ("groups", "min_seeds", "sets", "settle"))):
        raise Refused("--group, --min-seeds, --settle and --set need a sweep, as in: sweep watch grid.yaml")
    else:
        watched = WatchedFolder(lambda: open_store(flags.get("results"), flags.get("storage")))
    serve(watched, port, lambda url: print(f"Watching: {url}", flush=True))


def dashboard(
    port: options.Port = 8080,
    results: ResultsFolder = None,
    storage: Storage = None,
) -> None:
    """Serve the results in optuna-dashboard.

    The dashboard can be opened from this machine only.
    """
    from sweep.planning.plan import open_store
    from sweep.studies.dashboard import serve
    from sweep.views import catch_up, keep_catching_up

    store = open_store(results, storage)
    database = store.database
    if not database.exists():
        raise Refused(f"There are no results in {database}. Run a sweep first, or name its folder with --results.")
    database.verify()  # otherwise each page would fail with an error of its own
    for warning in catch_up(store):
        options.print_aside(warning)
    threading.Thread(target=keep_catching_up, args=(store, options.print_aside), daemon=True).start()
    serve(database.address, database.schema_lock(), port, lambda url: print(f"Dashboard: {url}", flush=True))


def _write_event_files(found: "SweepResults", output: Path | None, metric: str | None, old: list["RunResult"]) -> None:
    from sweep.report import tensorboard_logs

    if str(output) == "-":
        raise Refused("TensorBoard's format is a folder of files, so it can't be printed. Give a folder as --output.")
    folder = output or found.folder / f"{found.name}-tensorboard"
    with options.writing_to(folder):
        runs = tensorboard_logs.save(found, folder, metric, old)
    print(f"Wrote {count(runs, 'run')}. To see them: tensorboard --logdir {shlex.quote(str(folder))}")


def _write_page(plan: "Plan", found: "SweepResults", output: Path | None, videos: bool) -> Path:
    from sweep.report import page
    from sweep.report.comparison.page import renewed_comparison
    from sweep.views import page_path

    usual = page_path(found.folder, found.name)
    path = output or usual
    with tempfile.TemporaryDirectory() as scratch:
        films = leader_films(plan, found, Path(scratch)) if videos else {}
        with options.writing_to(path):
            page.write(found, path, films, renewed_comparison(usual, found))
    return path
