"""Measures what stored sweeps take on disk, and deletes the runs that none of them uses."""

import contextlib
import shutil
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from sweep.planning.plan import Plan, make_file_plan, make_stored_plan
from sweep.planning.probing import refuse_if_faulty
from sweep.planning.survey import distinct_runs, survey
from sweep.state.runs import lineage
from sweep.storage import stops
from sweep.storage.claims import Claimed, claim
from sweep.storage.folders import size_on_disk
from sweep.storage.store import Store
from sweep.views import StudyView, page_path


@dataclass(frozen=True)
class UnusedRuns:
    """The runs that `clean` takes out of a sweep. Only those that no other sweep has used are deleted from disk."""

    leaving: frozenset[str]
    deleted: dict[str, int]  # bytes, by key


def folders_by_key(results: Path) -> defaultdict[str, list[Path]]:
    """Returns each run's folders. A run has more than one while it is being rerun."""
    folders = defaultdict(list)
    for path in (results / "runs").glob("*"):
        folders[path.stem].append(path)
    return folders


def sizes(results: Path, keys: Collection[str]) -> dict[str, int]:
    folders = folders_by_key(results)
    return {key: sum(map(size_on_disk, folders[key])) for key in keys}


def find_unused(plan: Plan, everything: bool) -> UnusedRuns:
    store = plan.store
    leaving = store.members(plan.name).keys() - (() if everything else _wanted(plan))
    used = _used_by_others(store, plan.name)
    found = sizes(store.results, leaving - used)
    stored = store.runs(found)
    return UnusedRuns(frozenset(leaving), {key: size for key, size in sorted(found.items()) if size or key in stored})


def remove(plan: Plan, unused: UnusedRuns, everything: bool) -> None:
    """Deletes the folders before the rows. If it is interrupted, the runs are still listed and can be cleaned again."""
    store = plan.store
    folders = folders_by_key(store.results)
    used = _used_by_others(store, plan.name)
    deleted = []
    for key in unused.deleted.keys() - used:  # another sweep may have begun while the user was being asked
        with contextlib.suppress(Claimed), claim(store.results, key):
            for folder in folders[key]:
                shutil.rmtree(folder)
            stops.remove(store.results, key)
            deleted.append(key)
    for config in set(store.members(plan.name).values()) if everything else ():
        stops.remove(store.results, stops.of_config(plan.name, config))
    store.forget(plan.name, unused.leaving, deleted)
    if everything:
        _remove_sweep(plan)


def _used_by_others(store: Store, sweep: str) -> set[str]:
    return {key for name in store.sweeps() if name != sweep for key in store.members(name)}


def _wanted(plan: Plan) -> set[str]:
    """Returns the runs to keep: those of the sweep as last run, those of its file as it is now, and their parents."""
    plans = [plan, make_stored_plan(plan.store, plan.name)]
    if plan.definition.path is None and (filed := make_file_plan(plan.store, plan.name)):
        refuse_if_faulty(filed)
        plans.append(filed)
    results = (result for each in plans for result in distinct_runs(survey(each).groups).values())
    return {run.key for result in results for run in lineage(result.run)}


def _remove_sweep(plan: Plan) -> None:
    store, name = plan.store, plan.name
    StudyView(plan).remove()
    page_path(store.results, name).unlink(missing_ok=True)
    store.delete_sweep(name)
