"""The command that compares methods."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from sweep.cli import options
from sweep.cli.options import Groups, Json, MinSeeds, ResultsFolder, Sets, Storage, Sweep, Workers, open_sweep
from sweep.interrupts import Interrupted
from sweep.search_spaces.problems import Refused

if TYPE_CHECKING:
    from sweep.report.comparison.view import ComparisonView

Format = Literal["html", "json", "latex", "pdf", "svg", "png"]
SUFFIXES: dict[str, Format] = {".html": "html", ".htm": "html", ".json": "json", ".tex": "latex", "": "pdf"}


def compare(
    sweep: Sweep,
    seeds: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Fresh seeds of each tuned method. Default: confirm, or 10.")
    ] = None,
    format: Annotated[
        Format | None, typer.Option(help="The page (the default); json; the table; or all figures and tables.")
    ] = None,
    output: Annotated[Path | None, typer.Option(metavar="PATH", help="A file; for figures, a folder.")] = None,
    t_intervals: Annotated[bool, typer.Option("--t-intervals", help="Show Student's t intervals of means.")] = False,
    workers: Workers = None,
    group: Groups = None,
    min_seeds: MinSeeds = None,
    settle: options.Settle = False,
    sets: Sets = None,
    results: ResultsFolder = None,
    storage: Storage = None,
    executor: options.ExecutorName = None,
    scheduler: options.Scheduler = None,
    json: Json = False,
) -> None:
    """Say which method is better, training the fresh seeds that are missing."""
    from sweep.comparing import train_fresh_seeds
    from sweep.coordinator.executors import Placement
    from sweep.report import failures
    from sweep.report.comparison.view import view_of
    from sweep.report.numbers import count
    from sweep.report.progress import ProgressDisplay

    if json and format not in (None, "json"):
        raise Refused(f"--json and --format {format} ask for different things. Give one of them.")
    format = "json" if json else format or (SUFFIXES.get(output.suffix.lower()) if output else "html")
    if format is None:
        raise Refused(
            f"--output {output} doesn't say what to write. Add --format, or name a .tex, .json or .html file."
        )
    if format in ("pdf", "svg", "png") and output and (str(output) == "-" or output.suffix == f".{format}"):
        raise Refused(f"--format {format} writes several files, so --output must name a folder, and not {output}.")
    plan = open_sweep(sweep, results, storage, group, min_seeds, sets, settle)
    try:
        conclusion = train_fresh_seeds(plan, seeds, Placement(workers, executor, scheduler), ProgressDisplay())
    except Interrupted as interruption:
        raise typer.Exit(128 + interruption.number) from None
    options.print_aside(f"Trained {count(conclusion.trained, 'run')}." if conclusion.trained else "")
    if conclusion.failures:
        options.print_aside(failures.describe(conclusion.failures, conclusion.results, options.results_flag(plan)))
    options.print_aside(conclusion.halted or "")
    code = 1 if conclusion.failures or conclusion.halted else 0
    try:
        view = view_of(conclusion.results, t_intervals)
    except Refused as refusal:
        options.print_aside(str(refusal))
        raise typer.Exit(code or 2) from None
    _show(view, format, output)
    raise typer.Exit(code)


def _show(view: "ComparisonView", format: Format, output: Path | None) -> None:
    import json

    from sweep.report import page
    from sweep.report.comparison import documents, paper, terminal
    from sweep.views import page_path

    results = view.results
    if format == "html":
        path = output or page_path(results.folder, results.name)
        with options.writing_to(path):
            page.write(results, path, comparison=view)
        print(f"{terminal.summary(view, options.width())}\n\nReport: {path}")
        return
    if format == "json":
        options.deliver(json.dumps(documents.comparison_json(view), indent=2, allow_nan=False) + "\n", output)
    elif format == "latex":
        options.deliver(paper.latex(view), output)
    else:
        folder = output or results.folder / f"{results.name}-comparison"
        with options.writing_to(folder):
            print("\n".join(map(str, paper.save(view, folder, format))))
    options.print_aside("\n".join(f"Warning: {text}" for text in documents.all_warnings(view)))
