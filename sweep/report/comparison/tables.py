"""A comparison's tables as text, for the terminal, the page and a paper to lay out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sweep.analysis.aggregates import Improvement, Scores, profile
from sweep.analysis.comparison import Pair, ValuedMethod
from sweep.analysis.estimates import Interval
from sweep.analysis.methods import Env
from sweep.report.comparison import sentences
from sweep.report.comparison.sentences import PROBABILITY
from sweep.report.comparison.view import ComparisonView
from sweep.report.labels import Labels
from sweep.report.numbers import ABSENT, Precision, p_text

MOST_PAIRS = 28  # all pairs of eight methods; beyond that only the leader's are listed


@dataclass(frozen=True)
class TableCell:
    """A cell: a value or a text, and the two ends of its interval if it has one."""

    text: str
    ends: tuple[str, str] | None = None

    def __str__(self) -> str:
        return f"{self.text} ({self.ends[0]} to {self.ends[1]})" if self.ends else self.text


@dataclass(frozen=True)
class TextTable:
    """A table whose first column names the rows."""

    name: str  # for a file
    title: str
    head: Sequence[str]
    rows: Sequence[Sequence[TableCell]]
    notes: Sequence[str]
    words: int = 1  # how many of the first columns hold words, and not numbers


def all_tables(view: ComparisonView) -> list[TextTable]:
    found = [methods(view), pairs(view), profiles(view), sensitivity(view), configurations(view)]
    return [table for table in found if table.rows]


def _figures(digits: Precision, value: float, interval: Interval | None) -> TableCell:
    return TableCell(digits.number(value), interval and (digits.number(interval[0]), digits.number(interval[1])))


def _probability(found: Improvement) -> TableCell:
    return _figures(PROBABILITY, found.probability, found.interval)


def methods(view: ComparisonView) -> TextTable:
    """Methods × environments. Its last column holds the verdict's probabilities."""
    compared = view.compared
    first = compared.leader
    envs = [env for env in compared.scales if any(env in m.estimates for m in compared.methods)]
    beaten = {rival.method.name: _probability(pair.seen_from(first)) for rival, pair in compared.rivals(first)}
    rows = [
        [
            TableCell(view.name(valued)),
            TableCell(sentences.budget(valued)),
            TableCell("–".join(map(str, _seeds(valued)))),
            *(_mean(view, valued, env) for env in envs),
            _figures(view.scaled_digits, valued.iqm, valued.interval),
            beaten.get(valued.method.name, TableCell(ABSENT)),
        ]
        for valued in compared.methods
    ]
    head = ["method", "tuning", "seeds", *map(view.env_name, envs), "IQM", f"P({view.name(first)} beats it)"]
    return TextTable("table", "Methods", head, rows, sentences.notes(view))


def _seeds(valued: ValuedMethod) -> list[int]:
    numbers = [estimate.n for estimate in valued.estimates.values()]
    return sorted({min(numbers), max(numbers)})


def _mean(view: ComparisonView, valued: ValuedMethod, env: Env) -> TableCell:
    if (estimate := valued.estimates.get(env)) is None:
        return TableCell(ABSENT)
    return _figures(view.digits(env), estimate.mean, estimate.interval)


def listed_pairs(view: ComparisonView) -> list[tuple[ValuedMethod, ValuedMethod, Pair]]:
    """Returns the pairs to show. In each, the method that is ahead comes first, as it does in the verdict."""
    compared = view.compared
    first = compared.leader
    if len(compared.pairs) == 1 or len(compared.pairs) > MOST_PAIRS:
        return [(first, rival, pair) for rival, pair in compared.rivals(first)]
    return [(pair.ahead, pair.second if pair.ahead is pair.first else pair.first, pair) for pair in compared.pairs]


def pairs(view: ComparisonView) -> TextTable:
    tuned, shown = view.any_tuned, listed_pairs(view)
    rows = [
        [TableCell(view.name(a)), TableCell(view.name(b)), _probability(pair.seen_from(a)), TableCell(p_text(pair.p))]
        + [TableCell(p_text(pair.p_after_luck))] * tuned
        for a, b, pair in shown
    ]
    head = ["method", "against", "probability", "p"] + ["p after tuning luck"] * tuned
    more = ["Only the leading method's pairs are listed."] * (len(shown) < len(view.compared.pairs))
    return TextTable("pairs", "Probability of improvement", head, rows, [sentences.pairs_note(view), *more], words=2)


def profile_of(view: ComparisonView, valued: ValuedMethod, thresholds: Scores) -> tuple[Scores, Scores, Scores]:
    """The share of the method's runs that do better than each threshold, and the ends of its interval."""
    sign = view.compared.sign
    return profile([sign * scores for scores in valued.scaled], sign * thresholds)


def all_scaled(view: ComparisonView) -> Scores:
    return np.concatenate([scores for valued in view.compared.methods for scores in valued.scaled])


def profiles(view: ComparisonView) -> TextTable:
    """Three points of each performance profile, spread evenly over the scores."""
    scores, digits = all_scaled(view), view.scaled_digits
    evenly = (share * scores.max() + (1 - share) * scores.min() for share in (0.25, 0.5, 0.75))
    thresholds = np.array(list(dict.fromkeys(float(digits.number(value)) for value in evenly)))
    rows = [
        [TableCell(view.name(valued))]
        + [
            _figures(PROBABILITY, share, (low, high))
            for share, low, high in zip(*profile_of(view, valued, thresholds), strict=True)
        ]
        for valued in view.compared.methods
    ]
    side = "above" if view.compared.sign > 0 else "below"
    note = f"The share of each method's runs whose {view.scaled_name} is {side} a threshold."
    head = ["method", *(f"{side} {digits.number(value)}" for value in thresholds)]
    return TextTable("profile-points", "Performance profiles", head, rows, [note])


def sensitivity(view: ComparisonView) -> TextTable:
    rows = []
    for valued in view.compared.methods:
        if own := valued.sensitivity:
            places = (0, (len(own.expected) - 1) // 2, len(own.expected) - 1)
            expected = [f"{view.scaled_digits.number(own.expected[at])} ({own.budgets[at]:,.0f})" for at in places]
            texts = [view.name(valued), f"{valued.configs_tried:,}", f"{own.near:.0%}", *expected]
            rows.append([TableCell(text) for text in texts])
    head = ["method", "tried", "near its best", "after 1 try", "after half", "after all"]
    meaning = (
        f"The last columns give the best {view.scaled_name} to expect from trying one, half or all of the "
        "configurations, with the runs that this takes in brackets."
    )
    notes = [sentences.near_note(view), meaning, *sentences.bias_notes(view)]
    return TextTable("sensitivity-table", "Sensitivity", head, rows, notes)


def configurations(view: ComparisonView) -> TextTable:
    """What tuning chose: the values that set each leader apart from the other configurations that were tried."""
    rows = []
    for valued in view.compared.methods:
        for part in valued.method.tunings:
            if config := valued.method.configs.get(part.envs[0]):
                labels = Labels(part)
                where = view.env_name(part.envs[0]) if len(valued.method.tunings) > 1 else "all"
                settings = " ".join(labels.settings(config.key)) or labels.name(config.key)
                rows.append([TableCell(view.name(valued)), TableCell(where), TableCell(settings)])
    return TextTable("configurations", "Tuned configurations", ["method", "environment", "values"], rows, [], words=3)
