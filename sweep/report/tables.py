"""The ranking as columns of text, for the terminal, the page and a paper to choose from."""

import math
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from sweep.analysis.collapses import Falls, falls_of
from sweep.analysis.groups import SEEDS_FOR_A_VERDICT, Analysis, Standing
from sweep.analysis.scores import larger_is_better
from sweep.analysis.stability import Spread, clopper_pearson, iqm_interval, spread
from sweep.model import GroupResults
from sweep.report.labels import Labels, is_plottable, printable
from sweep.report.numbers import ABSENT, p_text, precision
from sweep.report.wording import flags


@dataclass(frozen=True)
class Cell:
    text: str = ABSENT
    value: float | None = None  # what it sorts by, if not its text


@dataclass(frozen=True)
class Column:
    title: str
    cells: Sequence[Cell]
    numeric: bool = True
    meaning: str = ""

    @property
    def texts(self) -> list[str]:
        """The title, and then each cell's text."""
        return [self.title, *(cell.text for cell in self.cells)]

    @property
    def empty(self) -> bool:
        return all(cell.text in ("", ABSENT) for cell in self.cells)


def filled(columns: Sequence[Column]) -> list[Column]:
    return [column for column in columns if not column.empty]


def leading(group: GroupResults, analysis: Analysis, most: int) -> list[Standing]:
    """The first `most` configurations, and the baseline and the leader wherever they rank."""
    return [
        standing
        for rank, standing in enumerate(analysis.ranked)
        if rank < most or standing.key == group.baseline or standing is analysis.leader
    ]


class Ranking:
    """The columns for some rows of an analysis. Each is computed when asked for."""

    def __init__(
        self,
        group: GroupResults,
        analysis: Analysis,
        labels: Labels,
        rows: Sequence[Standing],
        falls: Mapping[str, Falls] | None = None,
    ) -> None:
        """`falls` spares reading the rows' curves again."""
        self._known_falls = falls
        self._group, self._analysis, self._labels, self._rows = group, analysis, labels, rows
        self._digits = precision(analysis)
        self._spreads = {
            row.key: spread(row.sample.scores.values(), larger_is_better(group.scoring))
            for row in rows
            if len(row.sample.scores) > 1 and len(row.sample.scores) + row.sample.failed >= SEEDS_FOR_A_VERDICT
        }

    @cached_property
    def _falls(self) -> Mapping[str, Falls]:
        return self._known_falls or falls_of(self._group, self._analysis, [row.key for row in self._rows])

    def rank(self) -> Column:
        ranks = {standing.key: rank for rank, standing in enumerate(self._analysis.ranked, 1)}
        return self._column("#", lambda row: Cell(str(ranks[row.key]), ranks[row.key]), "Rank")

    def name(self) -> Column:
        return Column("configuration", [Cell(self._labels.name(row.key)) for row in self._rows], numeric=False)

    def identity(self) -> list[Column]:
        """A column for each hyperparameter that differs, after the name if that says anything more."""
        labels = self._labels
        if labels.one_at_a_time and not any(row.config.label for row in self._rows):
            return [self.name()]
        spelled_out = all(labels.name(row.key) == " ".join(labels.settings(row.key)) for row in self._rows)
        return [self.name()] * (not spelled_out) + self.hyperparameters()

    def hyperparameters(self) -> list[Column]:
        return [self._hyperparameter(name) for name in self._labels.varying]

    def _hyperparameter(self, name: str) -> Column:
        values = [self._labels.values[row.key].get(name) for row in self._rows]
        cells = [
            Cell(self._labels.text(row.key, name) or ABSENT, value if is_plottable(value) else None)
            for row, value in zip(self._rows, values, strict=True)
        ]
        return Column(printable(name), cells, numeric=False)

    def estimate(self) -> list[Column]:
        def interval(row: Standing) -> Cell:
            ends = row.sample.estimate.interval if row.sample.estimate else None
            return Cell(self._digits.interval(ends), ends[0] if ends else None)

        return [
            self._column("seeds", lambda row: Cell(str(row.sample.n), row.sample.n), "Seeds with a result"),
            self._column("mean", lambda row: self._number(row.sample.mean), "The mean score over seeds"),
            self._column("95% interval", interval, "Of the mean; it allows for a failure that these seeds missed"),
        ]

    def each_seed(self) -> Column:
        def cell(row: Standing) -> Cell:
            few = 1 < len(row.sample.scores) < SEEDS_FOR_A_VERDICT and not self._spreads
            return Cell(", ".join(map(self._digits.number, row.sample.scores.values()))) if few else Cell()

        return self._column("each seed", cell, "Shown while no configuration has five")

    def iqm(self) -> Column:
        return self._of_spread("IQM", lambda s: s.iqm, "Interquartile mean: the mean of the middle half of the seeds")

    def iqm_interval(self) -> Column:
        def cell(row: Standing) -> Cell:
            if len(row.sample.scores) < SEEDS_FOR_A_VERDICT:
                return Cell()
            ci = iqm_interval(list(row.sample.scores.values()))
            return Cell(self._digits.interval(ci), ci[0])

        return self._column("IQM's interval", cell, "The wider of Yuen's 95% interval and a bootstrap's")

    def sd(self) -> Column:
        return self._of_spread("sd", lambda s: s.sd, "Standard deviation over seeds")

    def worst(self) -> Column:
        return self._of_spread("worst", lambda s: s.worst, "The worst seed")

    def stability(self) -> list[Column]:
        def fall(row: Standing, pick: Callable[[Sequence[float]], float]) -> Cell:
            sizes = self._falls[row.key].sizes if self._analysis.env in self._group.envs else ()
            if not sizes or not math.isfinite(value := pick(sizes)):
                return Cell()
            in_other_units = self._group.scoring.reduce == "steps_to"
            return Cell(f"{value:.4g}", value) if in_other_units else self._number(value)

        def collapsed(row: Standing) -> Cell:
            falls = self._falls[row.key]
            return Cell(f"{falls.collapsed}/{len(falls.sizes)}", falls.collapsed) if falls.sizes else Cell()

        def diverged(row: Standing) -> Cell:
            if not (total := row.sample.diverged + row.sample.done):
                return Cell()
            low, high = clopper_pearson(row.sample.diverged, total)
            return Cell(f"{row.sample.diverged}/{total} ({low * 100:.0f}–{high:.0%})", row.sample.diverged / total)

        def failed(row: Standing) -> Cell:
            return Cell(str(row.sample.failed), row.sample.failed) if row.sample.failed else Cell()

        return [
            self.sd(),
            self._of_spread("IQR", lambda s: s.iqr, "Interquartile range"),
            self.worst(),
            self._of_spread("worst quarter", lambda s: s.worst_quarter, "The mean of the worst quarter of the seeds"),
            self._column("largest fall", lambda row: fall(row, max), "The largest fall of any seed from its peak"),
            self._column("median fall", lambda row: fall(row, statistics.median), "Of each seed's largest fall"),
            self._column("collapsed", collapsed, "Runs that lost over half the span of its and the leader's curves"),
            self._column("diverged", diverged, "With the share's 95% Clopper-Pearson interval"),
            self._column("failed", failed, "Runs that crashed or gave no score, and are in no mean"),
        ]

    def gain(self) -> Column:
        def cell(row: Standing) -> Cell:
            difference = self._analysis.differences.get(row.key)
            if difference is None:
                return Cell()
            value = difference.contrast.difference
            return Cell(self._digits.number(value, "+") + ("*" if difference.real else ""), value)

        return self._column(
            "vs baseline", cell, "Its mean minus the baseline's; * if significant after Holm's correction"
        )

    def against_baseline(self) -> list[Column]:
        found = [self._analysis.differences.get(row.key) for row in self._rows]
        intervals = [Cell(self._digits.interval(d.contrast.ci, "+"), d.contrast.ci[0]) if d else Cell() for d in found]
        p_values = [Cell(p_text(d.adjusted_p), d.adjusted_p) if d else Cell() for d in found]
        chances = [d.probability_better if d else None for d in found]
        return [
            self.gain(),
            Column("its 95% interval", intervals, meaning="Welch's interval of the difference, uncorrected"),
            Column("p (Holm)", p_values, meaning="Two-sided Welch test, corrected for the number of comparisons"),
            Column(
                "seed beats seed",
                [Cell() if chance is None else Cell(f"{chance:.0%}", chance) for chance in chances],
                meaning="How often one of its seeds beats one of the baseline's; descriptive only",
            ),
        ]

    def notes(self) -> Column:
        cells = []
        for row in self._rows:
            found = flags(self._group, self._analysis, row)
            found += [f"{collapsed} collapsed"] if (collapsed := self._falls[row.key].collapsed) else []
            cells.append(Cell(", ".join(flag for flag in found if flag != self._labels.name(row.key))))
        return Column("note", cells, numeric=False)

    def _number(self, value: float | None) -> Cell:
        return Cell(self._digits.number(value), value)

    def _column(self, title: str, cell: Callable[[Standing], Cell], meaning: str) -> Column:
        return Column(title, [cell(row) for row in self._rows], meaning=meaning)

    def _of_spread(self, title: str, pick: Callable[[Spread], float | None], meaning: str) -> Column:
        spreads = [self._spreads.get(row.key) for row in self._rows]
        return Column(title, [self._number(pick(s)) if s else Cell() for s in spreads], meaning=meaning)
