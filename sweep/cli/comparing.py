"""The command that compares methods."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Unpack

import typer

from sweep.cli import options
from sweep.cli.options import Json, Sweep, open_sweep, option
from sweep.interrupts import Interrupted
from sweep.search_spaces.problems import Refused, count
from sweep.signatures import spelled_out

if TYPE_CHECKING:
    from sweep.report.comparison.view import ComparisonView

Format = Literal["html", "json", "latex", "pdf", "svg", "png"]
SUFFIXES: dict[str, Format] = {".html": "html", ".htm": "html", ".json": "json", ".tex": "latex", "": "pdf"}


@spelled_out
def compare(
    sweep: Sweep,
    seeds: Annotated[
        int | None, option("--seeds", "N", "Fresh seeds for each tuned method. Default: confirm, or else 10.", min=1)
    ] = None,
    format: Annotated[
        Format | None, option("--format", None, "What to write. Default: by the suffix of --output, or else html.")
    ] = None,
    output: Annotated[Path | None, option("--output", "PATH", "The file to write; for figures, a folder.")] = None,
    t_intervals: options.TIntervals = False,
    json: Json = False,
    **flags: Unpack[options.TrainingFlags],
) -> None:
    """Say which method is better, on fresh seeds.

    Each group of the sweep is a method. Fresh seeds that are missing are trained first. The format html is the report
    page, and latex is the main table. pdf, svg and png write every figure and every table.
    """
    from sweep.comparing import train_fresh_seeds
    from sweep.report import failures
    from sweep.report.comparison.view import view_of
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
    plan = open_sweep(sweep, flags)
    try:
        conclusion = train_fresh_seeds(plan, seeds, options.placement_of(flags), ProgressDisplay())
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
