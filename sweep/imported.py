"""Stores results that were trained elsewhere, so that they get the report and the dashboard."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sweep.coordinator.views import StudyView, refresh_page
from sweep.model import Config, Curve, Outcome, Params, Run, SweepResults, Trainer
from sweep.planning.plan import make_stored_plan, open_store
from sweep.planning.survey import survey
from sweep.search_spaces.loading import load
from sweep.search_spaces.problems import Refused
from sweep.storage.locks import writing
from sweep.storage.store import StoredSweep

TRAINER = Trainer("imported", "imported")


@dataclass(frozen=True)
class Row:
    """One run. A `value` is its score, whatever its curve says; one that is not finite means that it diverged."""

    params: Params
    env: str | None
    seed: int
    metrics: Mapping[str, Curve] = field(default_factory=dict)
    value: float | None = None


def store(
    name: str, rows: Iterable[Row], results: Path | None, storage: str | None, sets: Sequence[str] = ()
) -> SweepResults:
    """Add the rows to the imported sweep `name`. `sets` are edits such as score.direction=minimize."""
    target = open_store(results, storage)
    stored = target.sweeps().get(name)
    if stored and not stored.imported:
        raise Refused(f"{target.results} already has a sweep called {name}. Choose another name with --name.")
    # Only its name and `score` are ever read, but a sweep file needs a trainer.
    definition = load(stored.document if stored else {"name": name, "function": "imported:runs"}, sets=sets)
    if definition.problems:
        raise Refused(definition.problems)
    runs = [(_run(name, row), Outcome("finished", row.metrics, row.value)) for row in rows]
    with writing(target, name):
        target.record(name, runs, {run.key: Config(TRAINER, run.params, run.identity).key for run, _ in runs})
        target.save_sweep(StoredSweep(name, definition.document, imported=True))
        found = survey(make_stored_plan(target, name))
        StudyView(target).finish(found)
        refresh_page(target, found)
    return found


def _run(name: str, row: Row) -> Run:
    return Run(TRAINER, row.params, row.params, row.env, row.seed, None, owner=name)
