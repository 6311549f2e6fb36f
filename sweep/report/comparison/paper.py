"""A comparison for a paper: LaTeX tables, and figure files with the LaTeX that places them."""

import re
import textwrap
from pathlib import Path
from typing import Literal

from sweep.files import write_whole
from sweep.report.comparison import sentences, tables
from sweep.report.comparison.plots import plots
from sweep.report.comparison.tables import TableCell, TextTable
from sweep.report.comparison.view import ComparisonView
from sweep.report.markup import latex_text, tabular
from sweep.report.plots.style import Plot

PACKAGES = r"% Needs \usepackage{booktabs} and \usepackage{graphicx}."
MOST_COLUMNS = 10  # a table with more is turned, so that the environments become its rows
MOST_STACKED_ROWS = 16  # more rows of two lines each would not fit on a page
LONGEST_HEADING = 15  # in a wide table, a longer one is broken into lines
LONGEST_CELL = 50  # a longer text is broken into lines
# In pixels. Across a text of 5.5 inches, these widths turn the figures' 12-pixel letters into 7 points.
WIDE, NARROW = 680, 442


def latex(view: ComparisonView) -> str:
    """The table of methods × environments. Its caption is the verdict, with the notes and warnings."""
    table = tables.methods(view)
    caption = [sentences.verdict(view), *table.notes, *sentences.warnings(view)]
    return _table(view, table, caption)


def save(view: ComparisonView, folder: Path, format: Literal["svg", "pdf", "png"]) -> list[Path]:
    """Writes every table and figure into `folder`. Each figure that LaTeX can read also gets a file that places it."""
    from sweep.report.figures import write_plots

    drawn = {folder / f"{plot.name}.{format}": plot for plot in plots(view)}
    write_plots(drawn, format, (NARROW, WIDE))
    texts = {"table": latex(view)}
    texts |= {each.name: _table(view, each, [f"{each.title}.", *each.notes]) for each in tables.all_tables(view)[1:]}
    texts |= {plot.name: _figure(view, plot, path.name) for path, plot in drawn.items() if format != "svg"}
    for name, text in texts.items():
        write_whole(folder / f"{name}.tex", text)
    return [*drawn, *(folder / f"{name}.tex" for name in texts)]


def _label(view: ComparisonView, kind: str, name: str) -> str:
    return rf"\label{{{kind}:{re.sub('[^A-Za-z0-9]+', '-', view.results.name)}-{name}}}"


def _cell(cell: TableCell, stacked: bool) -> str:
    """If `stacked`, the interval goes under its value, so that a table with several environments stays narrow."""
    value = latex_text(cell.text)
    if cell.ends is None:
        return value
    ends = rf"{{\scriptsize ({latex_text(' to '.join(cell.ends))})}}"
    return _stack([value, ends], "t") if stacked else f"{value} {ends}"


def _heading(cell: TableCell, stacked: bool) -> str:
    lines = textwrap.wrap(cell.text, LONGEST_HEADING, break_long_words=False)
    return _stack(list(map(latex_text, lines)), "b") if stacked and lines[1:] else latex_text(cell.text)


def _stack(lines: list[str], baseline: Literal["t", "b"]) -> str:
    return rf"\begin{{tabular}}[{baseline}]{{@{{}}c@{{}}}}" + r"\\[-2pt]".join(lines) + r"\end{tabular}"


def _table(view: ComparisonView, table: TextTable, caption: list[str]) -> str:
    grid = [[TableCell(title) for title in table.head], *table.rows]
    if len(table.head) > MOST_COLUMNS and len(table.head) > len(grid):
        grid = list(zip(*grid, strict=True))
    stacked = max(sum(cell.ends is not None for cell in row) for row in grid) > 3 and len(grid) <= MOST_STACKED_ROWS
    rows = [
        [_heading(cell, stacked) for cell in grid[0]],
        *([_cell(cell, stacked) for cell in row] for row in grid[1:]),
    ]
    alignment = "l" * table.words + "c" * (len(grid[0]) - table.words)
    if alignment.endswith("l") and any(len(row[-1].text) > LONGEST_CELL for row in grid):
        alignment = alignment[:-1] + r"p{0.6\linewidth}"
    lines = [
        PACKAGES,
        r"\begin{table}",
        r"  \centering",
        r"  \small\setlength{\tabcolsep}{4pt}",
        rf"  \caption{{{latex_text(' '.join(caption))}}}",
        f"  {_label(view, 'tab', table.name)}",
        r"  \medskip",
        r"  \resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        tabular(rows, alignment) + "}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _figure(view: ComparisonView, plot: Plot, file: str) -> str:
    """LaTeX looks for a picture beside the main file, so the path starts from where this file was found."""
    size = rf"width={NARROW / WIDE if plot.small else 1:g}\linewidth,height=0.8\textheight,keepaspectratio"
    lines = [
        PACKAGES,
        r"\begin{figure}",
        r"  \centering",
        r"  \edef\figurefolder{\ifdefined\CurrentFilePath\CurrentFilePath\fi}%",
        r"  \edef\figurefolder{\ifx\figurefolder\empty\else\figurefolder/\fi}%",
        rf"  \includegraphics[{size}]{{\figurefolder {file}}}",
        rf"  \caption{{{latex_text(f'{plot.title}. {plot.caption}')}}}",
        f"  {_label(view, 'fig', plot.name)}",
        r"\end{figure}",
    ]
    return "\n".join(lines) + "\n"
