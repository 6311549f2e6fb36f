"""Which run the user means by RUN: a key, a unique prefix of one, or a sweep."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from sweep.planning.plan import Selection, folder_of, open_store
from sweep.planning.survey import open_plan, survey
from sweep.report import best
from sweep.search_spaces.problems import Refused, listed
from sweep.storage.folders import RunFolder
from sweep.storage.store import Store


@dataclass(frozen=True)
class Located:
    key: str
    folder: RunFolder
    here: Path  # the folder of the sweep file, to which the paths of the user's code are relative


def locate_run(selection: Selection) -> Located:
    name, store = str(selection.sweep), open_store(selection.results, selection.storage)
    if re.fullmatch("[0-9a-f]+", name) and not os.path.isfile(name) and name not in store.sweeps():  # noqa: PTH113
        return _locate_key(key_with_prefix(name, store), store)
    plan = open_plan(selection)
    found = survey(plan)
    first_env = next((group.envs[0] for group in found.groups if group.per_env), None)
    key = median_run(best.choose(found, env=first_env), plan.name)
    return Located(key, _folder(plan.store, key), plan.definition.here)


def median_run(choice: best.BestChoice, sweep: str) -> str:
    """The key of the leader's run with the median score, on the first environment."""
    done = [r for r in choice.group.runs if (r.config, r.phase, r.state) == (choice.config.key, "tune", "done")]
    if not done:
        raise Refused(f"The leader of {sweep} has no finished run. Give a run's key, from `sweep export`.")
    on_one_env = sorted((r for r in done if r.run.env == done[0].run.env), key=lambda r: r.score or 0.0)
    return on_one_env[(len(on_one_env) - 1) // 2].run.key


def newest_log(folder: RunFolder) -> Path:
    """Returns the path of the run's output. While the run is being rerun, or if that failed, it is the rerun's."""
    folders = [folder, *map(RunFolder, folder.path.parent.glob(f"{folder.path.name}.*"))]
    logs = [each.log for each in folders if each.log.is_file()]
    if not logs:
        raise Refused(f"There is no file {folder.log}: the run has not started, or its output was deleted.")
    return max(logs, key=lambda log: log.stat().st_mtime)


def key_with_prefix(prefix: str, store: Store) -> str:
    """Returns the key that begins with `prefix`, among the runs that have started or that a sweep has asked for."""
    if not re.fullmatch("[0-9a-f]+", prefix):
        raise Refused(f"{prefix} is not the start of a run's key. `sweep status SWEEP` lists the running runs.")
    asked_for = (key for name in store.sweeps() for key in store.members(name) if key.startswith(prefix))
    filed = (path.stem for path in (store.results / "runs").glob(f"{prefix}*"))
    keys = sorted({*store.keys(prefix), *filed, *asked_for})
    if not keys:
        later = "A run that an edit has added is known only once `sweep run` has asked for it."
        raise Refused(f"No run in {store.results} has a key that begins with {prefix}. {later}")
    if len(keys) > 1:
        examples = listed([key[: len(prefix) + 6] for key in keys[:3]], "and")
        raise Refused(f"{len(keys)} runs have a key that begins with {prefix}, such as {examples}. Give more of it.")
    return keys[0]


def _locate_key(key: str, store: Store) -> Located:
    users = (stored for name, stored in store.sweeps().items() if key in store.members(name))
    here = next((folder_of(stored, store.results) for stored in users), Path.cwd())
    return Located(key, _folder(store, key), here)


def _folder(store: Store, key: str) -> RunFolder:
    """Raises `Refused` for a run that has a result and no folder."""
    folder = RunFolder.of(store.results, key)
    if any(folder.path.parent.glob(f"{key}*")):
        return folder
    if (run := store.runs([key]).get(key)) is None:
        raise Refused(f"The run {key[:8]} has not started, so it has no files yet.")
    if not run.trainer.traits.trainable:
        raise Refused(f"The run {key[:8]} was trained elsewhere and imported, so it has no files here.")
    raise Refused(
        f"The run {key[:8]} has no folder {folder.path}: it was deleted, or left where the run was trained. "
        "Put the folder back, or bring it in with `sweep merge`. `sweep run SWEEP --rerun` trains the sweep again."
    )
