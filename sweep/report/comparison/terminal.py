"""A comparison as plain text."""

from collections.abc import Sequence

import numpy as np
from rich.cells import cell_len

from sweep.report.comparison import sentences, tables
from sweep.report.comparison.curves import Band, band
from sweep.report.comparison.documents import all_warnings
from sweep.report.comparison.tables import TableCell, TextTable
from sweep.report.comparison.view import ComparisonView
from sweep.report.numbers import ABSENT
from sweep.report.shortening import shorten, shorten_apart
from sweep.report.terminal import padded, row_lines, wrap

BARS = "▁▂▃▄▅▆▇█"
BARS_IN_A_CURVE = 16


def summary(view: ComparisonView, width: int = 80) -> str:
    """The verdict, its table and the warnings, and then the other tables."""
    width = max(width, 40)
    main, *others = tables.all_tables(view)
    blocks = [wrap(sentences.verdict(view), width), _table(main, width)]
    blocks += [wrap(f"Warning: {text}", width) for text in all_warnings(view)]
    blocks += [[table.title, *_table(table, width)] for table in [*others, _curves(view)] if len(table.head) > 1]
    return "\n\n".join("\n".join(block) for block in blocks)


def _curves(view: ComparisonView) -> TextTable:
    """Each mean curve as a row of bars. All methods on an environment share both axes."""
    methods = view.compared.methods
    columns = {env: bars for env in view.compared.scales if (bars := _bars([band(each, env) for each in methods]))}
    rows = [list(map(TableCell, row)) for row in zip(map(view.name, methods), *columns.values(), strict=True)]
    head = ["method", *map(view.env_name, columns)]
    return TextTable("curves", "Learning curves", head, rows, [], words=len(head))


def _bars(bands: Sequence[Band | None]) -> list[str]:
    if not (known := [each for each in bands if each and len(each.steps) > 1]):
        return []
    steps = np.linspace(min(each.steps[0] for each in known), max(each.steps[-1] for each in known), BARS_IN_A_CURVE)
    # Halves can't overflow.
    ends = min(each.mean.min() for each in known) / 2, max(each.mean.max() for each in known) / 2

    def drawn(own: Band) -> str:
        heights = np.interp(steps, own.steps, own.mean / 2, left=np.nan, right=np.nan)
        levels = np.interp(heights, ends, (0, len(BARS) - 1))
        return "".join(" " if np.isnan(level) else BARS[round(level)] for level in levels)

    return [drawn(each) if each else ABSENT for each in bands]


def _table(table: TextTable, width: int) -> list[str]:
    """A table that is too wide goes on below, with its first column again."""
    texts = [[shorten(title, width // 2) for title in table.head], *([str(cell) for cell in row] for row in table.rows)]
    short = shorten_apart((row[0] for row in texts), width // 3)
    for row in texts:
        row[0] = short[row[0]]
    sizes = [max(map(cell_len, column)) for column in zip(*texts, strict=True)]

    lines = []
    for columns in _columns_that_fit(sizes, width):
        rows = ([padded(row[at], sizes[at], at >= table.words) for at in columns] for row in texts)
        lines += [line for cells in rows for line in row_lines(cells, width)] + [""]
    return lines[:-1] + [f"  {line}" for line in wrap(" ".join(table.notes), width - 2)]


def _columns_that_fit(sizes: Sequence[int], width: int) -> list[list[int]]:
    """Divides the columns into parts that fit the width. A column that fits nowhere is wrapped by `row_lines`."""
    parts = [[0, 1]]
    for column in range(2, len(sizes)):
        fits = sum(2 + sizes[each] for each in (*parts[-1], column)) <= width
        if fits or (column == len(sizes) - 1 and 4 + sizes[0] + sizes[column] > width):
            parts[-1].append(column)
        else:
            parts.append([0, column])
    return parts
