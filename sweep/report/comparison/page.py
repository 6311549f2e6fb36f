"""What the report page shows of a comparison."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from sweep.model import SweepResults
from sweep.report.comparison import sentences, tables
from sweep.report.comparison.plots import plots
from sweep.report.comparison.tables import TextTable
from sweep.report.comparison.view import ComparisonView, view_of
from sweep.report.plots.style import Plot
from sweep.search_spaces.problems import Refused

MARK = b'<meta name="comparison"'  # in the head of a page that has one


@dataclass(frozen=True)
class ComparisonSection:
    verdict: str
    has_winner: bool
    warnings: list[str]
    tables: list[TextTable]
    plots: list[Plot]


def comparison_section(view: ComparisonView) -> ComparisonSection:
    # The page's script treats a figure called "curves" as a group's, whose table chooses what it draws.
    named = [replace(plot, name=f"comparison-{plot.name}") for plot in plots(view)]
    verdict, has_winner = sentences.verdict(view), view.compared.winner is not None
    return ComparisonSection(verdict, has_winner, sentences.warnings(view), tables.all_tables(view), named)


def renewed_comparison(page: Path, results: SweepResults) -> ComparisonView | None:
    """Returns a fresh comparison if `page` already has one and the results still allow it."""
    with suppress(OSError, Refused), page.open("rb") as file:
        if MARK in file.read(1024):
            return view_of(results)
    return None
