"""The summary as Markdown and LaTeX, to paste into a message or a paper."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from sweep.analysis.groups import analyse
from sweep.analysis.samples import OVERALL
from sweep.model import SweepResults
from sweep.report import wording
from sweep.report.cautions import cautions
from sweep.report.labels import Labels, printable
from sweep.report.tables import Column, Ranking, filled

LATEX_ROWS = 40  # a float can't break across pages

_LATEX = {char: f"\\{char}" for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after the line break that ends a row, these two would be read as its options
    "*": "{*}",
    "–": "--",
    "×": r"$\times$",
    "→": r"$\to$",
}
# Labels often hold these, and pdfLaTeX stops at each.
_GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
_GREEK_NAMES = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi chi psi "
    "omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
)
_LATEX |= {letter: f"$\\{name}$" for letter, name in zip(_GREEK, _GREEK_NAMES.split(), strict=True)}


@dataclass(frozen=True)
class _PaperTable:
    title: str
    verdict: str
    notes: list[str]
    columns: list[Column]


def _sections(results: SweepResults, most: int | None = None) -> Iterator[_PaperTable]:
    for group in results.groups:
        labels = Labels(group)
        warnings = cautions(group, labels)
        *per_env, answer = analyse(group)
        for analysis in [answer, *per_env]:
            rows = analysis.ranked[:most]
            table = Ranking(group, analysis, labels, rows)
            columns = [*table.identity(), *table.estimate(), table.each_seed(), table.iqm(), table.sd(), table.gain()]
            notes = [wording.score_meaning(group, analysis.env), wording.race_plan(group)]
            notes += [wording.interval_note(group, analysis), *warnings]
            if any(difference.real for difference in analysis.differences.values()):
                notes.append("* differs from the baseline, after Holm's correction.")
            if len(rows) < len(analysis.ranked):
                notes.append(f"The first {len(rows)} of {len(analysis.ranked)} configurations.")
            env = "all environments" if analysis.env == OVERALL else analysis.env
            title = printable(f"{group.name}, {env}" if env else group.name)
            verdict = wording.verdict(group, analysis, labels)
            yield _PaperTable(title, verdict, list(filter(None, notes)), filled([*columns, table.notes()]))


def _rows(columns: Sequence[Column], escape: Callable[[str], str]) -> list[tuple[str, ...]]:
    return list(zip(*(map(escape, column.texts) for column in columns), strict=True))


def markdown(results: SweepResults) -> str:
    blocks = [f"# {_markdown_text(printable(results.name))}"]
    for section in _sections(results):
        head, *body = _rows(section.columns, _markdown_text) or [()]
        rule = tuple("---:" if column.numeric else "---" for column in section.columns)
        table = "\n".join(f"| {' | '.join(row)} |" for row in [head, rule, *body] if row)
        verdict, notes = _markdown_paragraph(section.verdict), _markdown_paragraph(" ".join(section.notes))
        blocks += [f"## {_markdown_text(section.title)}", verdict, table, notes]
    return "\n\n".join([*filter(None, blocks), *map(_markdown_paragraph, results.notices)]) + "\n"


def _markdown_text(text: str) -> str:
    # An underscore between letters or digits is never emphasis, and most hyperparameters have one.
    return re.sub(r"[\\`*\[\]<>|&~#$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


def _markdown_paragraph(text: str) -> str:
    """As text, and not mistaken for a list or code by how it starts."""
    return re.sub(r"^(\d*)([-+.)])(?= )", r"\1\\\2", _markdown_text(text.strip()))


def latex(results: SweepResults) -> str:
    blocks = [r"% Needs \usepackage{booktabs} and \usepackage{adjustbox}."]
    for section in _sections(results, LATEX_ROWS):
        if not section.columns:
            continue
        caption = latex_text(" ".join([f"{section.title}:", section.verdict, *section.notes]))
        alignment = "".join("r" if column.numeric else "l" for column in section.columns)
        lines = [
            r"\begin{table}",
            r"  \centering",
            rf"  \caption{{{caption}}}",
            r"  \begin{adjustbox}{max width=\linewidth}",
            tabular(_rows(section.columns, latex_text), alignment),
            r"  \end{adjustbox}",
            r"\end{table}",
        ]
        blocks.append("\n".join(lines))
    return "\n\n".join(blocks) + "\n"


def tabular(rows: Sequence[Sequence[str]], alignment: str) -> str:
    """A table in the style of booktabs. The cells are LaTeX already, and the first row is the head."""
    head, *body = (f"    {' & '.join(row)} \\\\" for row in rows)
    lines = [r"    \toprule", head, r"    \midrule", *body, r"    \bottomrule"]
    return "\n".join([rf"  \begin{{tabular}}{{{alignment}}}", *lines, r"  \end{tabular}"])


def latex_text(text: str) -> str:
    escaped = "".join(_LATEX.get(char, char) for char in re.sub(r"-(?=-)", "-\0", text)).replace("\0", "{}")
    return re.sub(r"(?<![^\s(=])-(?=\d)", "$-$", escaped)
