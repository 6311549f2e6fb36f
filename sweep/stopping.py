"""`sweep stop`, which ends a run or a configuration whether or not its sweep is running."""

import time
from collections.abc import Iterator

from sweep.lookup import key_with_prefix
from sweep.planning.plan import make_stored_plan
from sweep.planning.survey import distinct_runs, survey
from sweep.report.numbers import count
from sweep.search_spaces.problems import Refused
from sweep.state.runs import lineage
from sweep.storage import stops
from sweep.storage.folders import RunFolder
from sweep.storage.locks import running_runs
from sweep.storage.store import Store

PATIENCE = 45.0  # seconds; a built-in agent may take 30 to write its checkpoint


def stop(store: Store, prefix: str, whole_config: bool, undo: bool, wait: bool = True) -> Iterator[str]:
    """Stops the run whose key begins with `prefix`, or takes its stop back. Yields what it did, for each sweep.

    With `wait`, a run that is training has ended by the time that it yields.
    Raises `Refused` if there is no such run, if it has finished, or if there is no stop to take back.
    """
    key = key_with_prefix(prefix, store)
    configs = {name: members[key] for name in store.sweeps() if key in (members := store.members(name))}
    if not configs:
        cure = "If the database was lost, `sweep run FILE` restores it without training what is stopped."
        raise Refused(f"No sweep stored in {store.results} has asked for the run {key[:8]}. {cure}")
    runs = {name: _runs_of(store, name, config) if whole_config else [key] for name, config in configs.items()}
    config_stops = {stops.of_config(name, config) for name, config in configs.items()}
    if undo:
        _undo(
            store,
            key,
            {k for name, keys in runs.items() for k in _with_parents(store, name, keys)},
            config_stops,
            whole_config,
        )
        yield from (f"Took back the stop. If {name} is not running, go on with: sweep run {name}" for name in configs)
        return
    if not whole_config and _has_finished(store, key, list(configs)):
        cure = "To stop the runs that its configuration still has to train, add --config."
        raise Refused(f"The run {key[:8]} has finished, so there is nothing to stop. {cure}")
    training = {each for name, keys in runs.items() for each in _in_training(store, name, keys)}
    for name in config_stops if whole_config else [key]:
        stops.add(store.results, name)
    for name, keys in runs.items():
        if wait:
            _wait_for_end(store, name, keys)
        stopped = len(training.intersection(keys) | _without_result(store, keys)) if whole_config else 1
        later = " The configuration gets no more runs." * whole_config
        undoing = f"sweep stop {key[:8]}{' --config' * whole_config} --undo"
        yield f"{name}: stopped {count(stopped, 'run')}.{later} To take that back: {undoing}"


def _runs_of(store: Store, sweep: str, config: str) -> list[str]:
    return [key for key, its_config in store.members(sweep).items() if its_config == config]


def _without_result(store: Store, keys: list[str]) -> set[str]:
    """The runs that have failed or have no outcome. After a crash, a run's folder may be ahead of the tables."""
    recorded = {key for key, outcome in store.outcomes(keys).items() if outcome.end != "failed"}
    return {key for key in keys if key not in recorded and RunFolder.of(store.results, key).outcome() is None}


def _with_parents(store: Store, sweep: str, keys: list[str]) -> set[str]:
    """Adds the runs' parents, since stopping a parent also stops the run that waits for it."""
    results = distinct_runs(survey(make_stored_plan(store, sweep)).groups)
    return {*keys, *(run.key for key in keys if key in results for run in lineage(results[key].run))}


def _undo(store: Store, key: str, keys: set[str], config_stops: set[str], whole_config: bool) -> None:
    present = stops.read(store.results)
    if not whole_config and present & config_stops:
        raise Refused(f"The whole configuration of {key[:8]} is stopped. Add --config to take that back.")
    if not (found := present & (keys | config_stops)):
        raise Refused(f"The run {key[:8]} is not stopped, so there is nothing to take back.")
    for name in found:
        stops.remove(store.results, name)


def _has_finished(store: Store, key: str, sweeps: list[str]) -> bool:
    """Whether the run has a final result and is not training. A rerun can be stopped, and the old result then stays."""
    outcome = store.outcomes([key]).get(key)
    finished = outcome is not None and outcome.is_final
    return finished and not any(_in_training(store, name, [key]) for name in sweeps)


def _wait_for_end(store: Store, sweep: str, keys: list[str]) -> None:
    deadline = time.monotonic() + PATIENCE
    while _in_training(store, sweep, keys) and time.monotonic() < deadline:
        time.sleep(0.1)


def _in_training(store: Store, sweep: str, keys: list[str]) -> set[str]:
    """Those of the runs that the sweep is training now."""
    return set(keys).intersection(running_runs(store, sweep))
