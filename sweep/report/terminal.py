"""The summary as plain text: a sentence for each group, a short table, and what to do next."""

import textwrap
from collections.abc import Sequence
from dataclasses import replace

from rich.cells import cell_len

from sweep.analysis.groups import Analysis, analyse
from sweep.model import GroupResults, SweepResults
from sweep.report import lessons, next_steps, wording
from sweep.report.cautions import cautions
from sweep.report.comparison.view import looks_like_methods, reference
from sweep.report.labels import Labels, printable
from sweep.report.numbers import count, precision
from sweep.report.shortening import shorten, shorten_apart
from sweep.report.tables import Cell, Column, Ranking, filled, leading

MOST_ROWS = 12


def summary(results: SweepResults, width: int = 80) -> str:
    """Lines of at most `width` columns, but for commands, which stay whole so that they can be copied."""
    width = max(width, 40)
    blocks = [block for group in results.groups for block in _group_blocks(results, group, width)]
    if looks_like_methods(results):
        blocks.append(["To compare the groups as methods:", f"  sweep compare {printable(reference(results))}"])
    blocks += [wrap(f"Warning: {notice}", width) for notice in results.notices]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def wrap(text: str, width: int) -> list[str]:
    # textwrap counts characters, and some take two columns.
    attempts = (textwrap.wrap(text, chars, break_on_hyphens=False) for chars in range(max(width, 2), 0, -1))
    return next(lines for lines in attempts if all(cell_len(line) <= max(width, 2) for line in lines))


def _group_blocks(results: SweepResults, group: GroupResults, width: int) -> list[list[str]]:
    labels = Labels(group)
    *per_env, analysis = analyse(group)
    title = f"{printable(group.title)}: " if len(results.groups) > 1 else ""
    answer = wrap(title + wording.verdict(group, analysis, labels), width)
    leader = analysis.leader
    if leader and not leader.config.label and not labels.one_at_a_time and labels.varying:
        exact = f"The leader has {' '.join(labels.exact_settings(leader.key))}"
        answer += [] if labels.spells_out(leader.key) else wrap(exact, width)
    closing = [line for text in cautions(group, labels) for line in wrap(f"Warning: {text}", width)]
    for step in next_steps.advice(results, group, analysis):
        closing += [*wrap(step.text, width), f"  {printable(step.command)}"]
    learned = [line for text in lessons.sentences(group, analysis) for line in wrap(text, width)]
    return [answer, _ranking(group, analysis, labels, width), _environments(per_env, labels, width), learned, closing]


def _ranking(group: GroupResults, analysis: Analysis, labels: Labels, width: int) -> list[str]:
    rows = leading(group, analysis, MOST_ROWS if len(analysis.ranked) <= MOST_ROWS + 1 else MOST_ROWS - 2)
    if not any(row.sample.estimate or row.sample.early is not None for row in rows):
        return []
    table = Ranking(group, analysis, labels, rows)
    estimate, notes, names = filled(table.estimate()), filled([table.notes()]), filled(table.identity())
    if _width([*names, *estimate, *notes]) > width:
        names = min(names, [table.name()], key=_width)
    gain = table.gain()
    for extra in filled([table.each_seed(), gain, table.iqm(), table.worst(), table.sd()]):
        if _width([*names, *estimate, extra, *notes]) <= width:
            estimate.append(extra)
    lines = _lines(_squeezed(names, estimate, notes, width), width)
    if hidden := len(analysis.ranked) - len(rows):
        lines += wrap(f"  … and {count(hidden, 'more configuration')}, in the report page.", width)
    starred = gain in estimate and any(cell.text.endswith("*") for cell in gain.cells)
    legend = ["* differs from the baseline, after Holm's correction."] * starred
    footnotes = [*legend, wording.score_meaning(group, analysis.env), wording.race_plan(group)]
    footnotes.append(wording.interval_note(group, analysis))
    return lines + [f"  {line}" for text in footnotes for line in wrap(text, width - 2)]


def _environments(analyses: Sequence[Analysis], labels: Labels, width: int) -> list[str]:
    """Each environment's own leader, since an average can hide a disagreement."""
    if not any(analysis.leader for analysis in analyses):
        return []
    rows = []
    for analysis in analyses:
        leader, digits = analysis.leader, precision(analysis)
        estimate = leader.sample.estimate if leader else None
        name = labels.name(leader.key) if leader else "none"
        mean, interval = (estimate.mean, estimate.interval) if estimate else (None, None)
        figures = digits.number(mean), digits.interval(interval)
        rows.append([printable(str(analysis.env)), name, *figures, "winner" if analysis.winner else ""])
    titles = {"environment": False, "its leader": False, "mean": True, "95% interval": True, "note": False}
    columns = [Column(title, [Cell(row[i]) for row in rows], titles[title]) for i, title in enumerate(titles)]
    return _lines(_squeezed(columns[:2], filled(columns[2:4]), filled(columns[4:]), width), width)


def _column_width(column: Column) -> int:
    return max(map(cell_len, column.texts))


def _width(columns: Sequence[Column]) -> int:
    return sum(2 + _column_width(column) for column in columns)


def _squeezed(names: list[Column], numbers: list[Column], notes: list[Column], width: int) -> list[Column]:
    """Shorten names until the numbers fit. A note that doesn't fit goes on a line of its own."""
    whole, names = names, list(names)
    while _width([*names, *numbers]) > width and (longest := max(map(_column_width, names))) > 13:
        index = [_column_width(column) for column in names].index(longest)
        limit = max(map(len, names[index].texts)) - 1
        short = shorten_apart((cell.text for cell in whole[index].cells), limit)
        cells = [Cell(short[cell.text]) for cell in whole[index].cells]
        names[index] = replace(whole[index], title=shorten(whole[index].title, limit), cells=cells)
    return [*names, *numbers, *(replace(note, title="") for note in notes)]


def _lines(columns: Sequence[Column], width: int) -> list[str]:
    sizes = [_column_width(column) for column in columns]
    rows = zip(*(column.texts for column in columns), strict=True)
    cells = (list(map(padded, row, sizes, (column.numeric for column in columns))) for row in rows)
    # Only a last column without a title holds notes, which may go on lines of their own.
    return [line for row in cells for line in row_lines(row, None if columns[-1].title else width)]


def padded(text: str, size: int, to_the_right: bool) -> str:
    padding = " " * (size - cell_len(text))
    return padding + text if to_the_right else text + padding


def row_lines(cells: Sequence[str], width: int | None) -> list[str]:
    """One row of a table. If it is wider than `width`, its last cell goes on lines of its own."""
    line = f"  {'  '.join(cells)}".rstrip()
    if width is None or cell_len(line) <= width:
        return [line]
    return [*row_lines(cells[:-1], None), *(f"    {part}" for part in wrap(cells[-1].strip(), width - 4))]
