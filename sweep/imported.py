"""Stores results that were trained elsewhere, so that they get the report and the dashboard."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sweep.analysis.curves import latest_phases, one_per_step, to_curve
from sweep.model import Config, Outcome, Run, SweepResults, Trainer
from sweep.planning.plan import make_stored_plan, open_store
from sweep.planning.survey import survey
from sweep.search_spaces.importers.runs import ImportedRun, Note
from sweep.search_spaces.loading import load
from sweep.search_spaces.problems import Refused
from sweep.storage.locks import writing
from sweep.storage.store import StoredSweep
from sweep.views import StudyView, refresh_page

TRAINER = Trainer("imported", "imported")


def store(
    name: str,
    rows: Sequence[ImportedRun],
    results: Path | None,
    storage: str | None,
    sets: Sequence[str] = (),
    note: Note = lambda text: None,
) -> SweepResults:
    """Add the rows to the imported sweep `name`. `sets` are edits such as score.direction=minimize."""
    target = open_store(results, storage)
    stored = target.sweeps().get(name)
    if stored and not stored.imported:
        raise Refused(f"{target.results} already has a sweep called {name}. Choose another name with --name.")
    document = stored.document if stored else {"name": name}
    runs = [Run(TRAINER, row.params, row.params, row.env, row.seed, row.steps, owner=name) for row in rows]
    configs = {run.key: Config(TRAINER, run.params, run.identity).key for run in runs}
    labels = {configs[run.key]: row.label for run, row in zip(runs, rows, strict=True) if row.label}
    members = [(group, run.key) for run, row in zip(runs, rows, strict=True) for group in row.groups]
    definition = load(_with_layout(document, labels, members), sets=sets, imported=True)
    if definition.problems:
        raise Refused(definition.problems)
    with writing(target, name):
        target.record(name, zip(runs, map(_outcome, rows), strict=True), configs)
        target.save_sweep(StoredSweep(name, definition.document, imported=True))
        groups = definition.document.get("groups", {})
        strays = set(target.members(name)).difference(*(group["params"]["runs"] for group in groups.values()))
        if strays and len(groups) > 1:
            note(
                f"The runs that were imported without a group ({len(strays):,}) count in the first, "
                f"{next(iter(groups))}. To keep them apart, import every table with --group-column under a new --name."
            )
        found = survey(plan := make_stored_plan(target, name))
        StudyView(plan).finish(found)
        refresh_page(target, found)
    return found


def _outcome(row: ImportedRun) -> Outcome:
    if not row.points:
        return Outcome("finished", value=row.score)
    order, kept = latest_phases(row.points)
    # A table's rows may come in any order. So we assume a restart only if the same step occurs twice.
    if order != "restarted" or max(step for step, _ in kept) < row.points[0][0]:
        order, kept = "forward", list(row.points)
    return Outcome("finished", {"return": to_curve(one_per_step(sorted(kept)), order)}, row.score)


def _with_layout(
    document: Mapping[str, Any], labels: Mapping[str, str], members: Sequence[tuple[str, str]]
) -> dict[str, Any]:
    """The document with labels by configuration in `params.labels`, and each group's runs in its `params.runs`."""
    groups = {name: set(group["params"]["runs"]) for name, group in document.get("groups", {}).items()}
    for name, key in members:
        groups.setdefault(name, set()).add(key)
    listed = {name: {"params": {"runs": sorted(keys)}} for name, keys in groups.items()}
    params = {"labels": {**document.get("params", {}).get("labels", {}), **labels}}
    return {**document, "params": params} | ({"groups": listed} if listed else {})
