"""Which of a run's curves the database keeps, and where."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from sweep.analysis.scores import judge
from sweep.model import Outcome, Scoring
from sweep.storage.curves import Columns, StoredCurves
from sweep.storage.records import encode, encode_indexed, is_long

MOST_IN_THE_ROW = 4096  # bytes of packed curves; every command that reads the outcome holds these
MOST_KEPT_TWICE = 800_000  # above this, the database leaves to the curve file all but the scored curves


@dataclass(frozen=True)
class OutcomeRow:
    text: str  # for `sweep_runs`
    columns: Columns

    def column_rows(self, key: str) -> list[dict[str, str | bytes]]:
        """For `sweep_curves`."""
        return [{"key": key, "name": name, "numbers": packed} for name, packed in self.columns.items()]


def learn_scores(outcome: Outcome, scorings: Iterable[Scoring]) -> bool:
    """Have the outcome's stored curves remember its score under each of `scorings`. Returns whether any was new."""
    if not isinstance(outcome.metrics, StoredCurves):
        return False
    scores = outcome.metrics.scores
    before = len(scores), sum(map(len, scores.values()))
    for scoring in scorings:
        scores.setdefault(scoring.metric, {})  # mark the metric as scored, even if the score is a returned number
        judge(outcome, scoring)
    return before != (len(scores), sum(map(len, scores.values())))


def to_row(outcome: Outcome, scorings: Iterable[Scoring], folder: Path | None) -> OutcomeRow:
    """The outcome as the database keeps it, with its score under each of `scorings` worked out.

    A curve is left out only if the curve file in the run's `folder` has it. Imported and failed runs have no such file.
    """
    if not outcome.metrics:
        return OutcomeRow(encode(outcome), {})
    curves = StoredCurves.of(outcome.metrics)
    outcome = replace(outcome, metrics=curves)
    learn_scores(outcome, scorings)
    kept = set(curves.column_names(curves))
    filed = curves.file_in(folder).sizes() if folder and is_long(curves) else {}
    if sum(filed.values()) > MOST_KEPT_TWICE:
        kept -= filed.keys() - set(curves.column_names(curves.scores))
    found = curves.packed(sorted(kept))
    if sum(map(len, found.values())) <= MOST_IN_THE_ROW:
        return OutcomeRow(encode_indexed(outcome, curves, found), {})
    return OutcomeRow(encode_indexed(outcome, curves, {}), found)
