"""Brings the results of one store into another. Repeating it is safe, and it never overwrites a result."""

import contextlib
import math
import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from sweep.model import Outcome
from sweep.planning.plan import folder_of, make_stored_plan
from sweep.planning.survey import distinct_runs, survey
from sweep.report.numbers import count
from sweep.search_spaces.problems import Refused, first_few
from sweep.storage import decisions
from sweep.storage.claims import Claimed, claim
from sweep.storage.curves import StoredCurves
from sweep.storage.folders import RunFolder
from sweep.storage.locks import is_running, writing
from sweep.storage.records import is_long
from sweep.storage.store import Store, StoredSweep, chunks

UNLISTED = "runs/"  # the name of the lock under which runs of no sweep are merged; no sweep can have it
CHUNK = 100  # how many runs are held in memory at once
KEY = "[0-9a-f]" * 32  # as a glob


@dataclass(frozen=True)
class Merged:
    name: str | None  # None for runs that no sweep in the other database lists
    added: int
    kept: int  # results that were here already


def merge(source: Store, target: Store, warn: Callable[[str], None]) -> Iterator[Merged]:
    """Merges each sweep in `source`, and then the outcome files that belong to none. Yields the counts for each.

    `warn` is called for each result that can't be copied in full. Raises `Refused` if `source` can't be merged at all.
    """
    source.keep_format()
    filed = _filed_keys(source, target)
    if not source.database.exists() and not filed:
        cure = "Name the folder that holds sweep.db or runs/, or its database with --from-storage."
        raise Refused(f"There are no results in {source.database}. {cure}")
    if source.results != target.results and not source.results.is_dir():
        raise Refused(f"There is no folder {source.results}. To merge a database alone, give only its URL.")
    if source.database.url == target.database.url:
        raise Refused(f"{source.database} is where these results would go. Name another with --results or --storage.")
    theirs, ours = source.sweeps(), target.sweeps()
    if clashes := [name for name in theirs.keys() & ours.keys() if theirs[name].imported != ours[name].imported]:
        raise Refused(f"{clashes[0]} is imported on one side and trained on the other. Merge into another folder.")
    unlisted = set(filed)
    for name, stored in theirs.items():
        members = source.members(name)
        unlisted -= members.keys()
        with writing(target, name):
            merged = _merge_runs(name, members, source, target, warn)
            _merge_logs(name, source, target)
            if name not in ours:
                target.save_sweep(_relocated(stored, source, target))
        yield merged
    if unlisted:
        with writing(target, UNLISTED):
            merged = _merge_runs(None, dict.fromkeys(sorted(unlisted), ""), source, target, warn)
            for name in {path.name for path in (source.results / decisions.FOLDER).glob("*")} - theirs.keys():
                _merge_logs(name, source, target)
        yield merged
    if unwanted := _record_filed(target, filed):
        warn(
            f"{target.results / 'runs'} now holds {count(len(unwanted), 'run')} that no stored sweep uses yet. "
            "`sweep run FILE`, with the sweep file that made them, will use them without training them again."
        )


def _filed_keys(source: Store, target: Store) -> set[str]:
    """Returns the keys of the runs that have a folder in the source."""
    return {path.name for path in (source.results / "runs").glob(KEY)} if source.results != target.results else set()


def _record_filed(target: Store, keys: set[str]) -> set[str]:
    """Adds database rows for the runs that came with only an outcome file. Returns those that no sweep here uses.

    An outcome file doesn't hold its run's settings. They are taken from a sweep that has a run with that key.
    """
    recorded = {key for key, outcome in target.outcomes(keys).items() if _reach(outcome) == math.inf}
    unrecorded = {key for key in keys - recorded if RunFolder.of(target.results, key).outcome()}
    unwanted = unrecorded - target.runs(unrecorded).keys()
    for name, stored in target.sweeps().items() if unrecorded else ():
        if stored.imported or (plan := make_stored_plan(target, name)).problems:
            continue
        found = [r for key, r in distinct_runs(survey(plan).groups).items() if key in unrecorded]
        unwanted -= {result.run.key for result in found}
        if found and not is_running(target, name):  # its coordinator records them itself
            with writing(target, name):
                finished = [(result.run, result.outcome) for result in found if result.outcome]
                scorings = [group.scoring for group in plan.groups]
                target.record(name, finished, {result.run.key: result.config for result in found}, scorings)
    return unwanted


def _merge_runs(
    name: str | None, members: Mapping[str, str], source: Store, target: Store, warn: Callable[[str], None]
) -> Merged:
    added = kept = 0
    for chunk in chunks(members, CHUNK):
        theirs, ours, runs = source.outcomes(chunk), target.outcomes(chunk), source.runs(chunk)
        rows = []
        for key in chunk:
            offered, standing = _furthest(theirs.get(key), source, key), _furthest(ours.get(key), target, key)
            if source.results == target.results:  # only the database changes
                standing = ours.get(key)
            if (
                offered is not None
                and _reach(offered) > _reach(standing)
                and _copy(key, source.results, target.results)
            ):
                # A run that gets no row here is found later through its outcome file, as after a crash.
                rows += [(runs[key], offered)] if key in runs else []
                added += offered.end != "failed"
            else:
                kept += _reach(offered) > 0
                if _is_same(offered, standing) and not RunFolder.of(target.results, key).path.exists():
                    _copy(key, source.results, target.results)  # its row came earlier, from the database alone
            if trouble := _trouble(key, offered, source, target):
                warn(trouble)
        target.record(name or UNLISTED, rows, {key: members[key] for key in chunk} if name else {})
    return Merged(name, added, kept)


def _trouble(key: str, offered: Outcome | None, source: Store, target: Store) -> str | None:
    theirs = RunFolder.of(source.results, key)
    if offered is None:
        damaged = theirs.damaged_files()
        return f"{damaged[0]} is damaged, so its run was not merged. `sweep run` trains it again." if damaged else None
    trained = offered.seconds > 0  # an imported run never had a folder
    if trained and source.results != target.results and not RunFolder.of(target.results, key).path.exists():
        return f"There is no folder {theirs.path}, so that run came without its files. Put it back, and merge again."
    if isinstance(offered.metrics, StoredCurves) and is_long(offered.metrics) and source.results == target.results:
        return _lacking_curves(key, offered.metrics)
    return None


def _lacking_curves(key: str, curves: StoredCurves) -> str | None:
    """Finds the curves that didn't come along.

    Some long curves are only in the run's folder, and not in the database.
    """
    found = curves.packed(curves.column_names(curves))
    if lacking := [metric for metric in curves if not found.keys() >= set(curves.column_names([metric]))]:
        return (
            f"The run {key[:8]} came without its curves of {first_few(lacking, 3)}, which are too long for the "
            "database. To bring them in, merge the results folder that it was trained in."
        )
    return None


def _furthest(recorded: Outcome | None, store: Store, key: str) -> Outcome | None:
    """Returns the later of a run's row and its outcome file. The file is later if the coordinator died."""
    filed = RunFolder.of(store.results, key).outcome()
    return recorded if _is_same(recorded, filed) else max(filed, recorded, key=_reach)


def _is_same(one: Outcome | None, other: Outcome | None) -> bool:
    """Whether two outcomes come from the same training, even if their scores were read in different ways."""
    return one is not None and other is not None and (one.end, one.seconds) == (other.end, other.seconds)


def _reach(outcome: Outcome | None) -> float:
    """Ranks how far a run got. A failure ranks above no outcome at all, since it has a log."""
    if outcome is None:
        return -1
    return {"failed": 0, "stopped": outcome.stopped_at or 0}.get(outcome.end, math.inf)


def _copy(key: str, source: Path, target: Path) -> bool:
    """Copies a run's folder. Returns False if the run is being trained here at this moment."""
    theirs, ours = RunFolder.of(source, key), RunFolder.of(target, key)
    if source == target or not theirs.path.is_dir():
        return True
    with contextlib.suppress(Claimed), claim(target, key):
        if theirs.outcome() is None and ours.path.exists():  # don't replace our checkpoint with their failed run
            return False
        with tempfile.TemporaryDirectory(dir=target, prefix=".incoming-") as incoming:
            copy = shutil.copytree(theirs.path, Path(incoming, key), symlinks=True)
            for path in (copy, *copy.rglob("*")):  # a copy from a read-only archive must be made writable
                if not path.is_symlink():
                    path.chmod(path.stat().st_mode | stat.S_IWUSR)
            ours.replace_with(RunFolder(copy))
        return True
    return False


def _merge_logs(name: str, source: Store, target: Store) -> None:
    """Takes over a search's decision log if ours is just the beginning of theirs."""
    ours = target.logs(name)
    for scope, log in source.logs(name).items():
        known, offered = decisions.proposals_in(ours.get(scope, ())), decisions.proposals_in(log)
        further = (len(offered), decisions.length(log)) > (len(known), decisions.length(ours.get(scope, ())))
        if further and known == offered[: len(known)]:
            target.save_log(name, scope, log)


def _relocated(stored: StoredSweep, source: Store, target: Store) -> StoredSweep:
    """Returns the stored sweep without its file's name, so that this machine's copy of the file can use the name."""
    if source.results == target.results:
        return stored
    here = folder_of(stored, source.results)
    return replace(stored, here=str(here), here_from_results=os.path.relpath(here, target.results), file=None)
