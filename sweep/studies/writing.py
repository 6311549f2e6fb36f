"""Amends a stored study to a plan: which configuration goes in which place, and what is written there."""

from collections.abc import Callable, Mapping, Sequence
from itertools import takewhile

from optuna.trial import FrozenTrial, TrialState, create_trial

from sweep.files import encodable
from sweep.studies.notes import Notebook
from sweep.studies.tables import SHOWN, OptunaTables, StudyRows, TrialRow
from sweep.studies.trials import PlannedTrial, StudyPlan

WRITTEN_AT_ONCE = 200  # trials in one transaction, during which nobody else can write to an SQLite database


def is_overturned(stored: Sequence[TrialRow], plan: StudyPlan) -> bool:
    """Whether a trial has left the sweep, or a final value has changed. An open dashboard would not notice either."""
    return any(
        (wanted := plan.trials.get(row.config or "")) is None
        or (row.shown.get("final") and row.shown["content"] != wanted.content)
        for row in stored
    )


def amend(
    tables: OptunaTables, study_id: int, stored: list[TrialRow], plan: StudyPlan, live: bool, stop: Callable[[], bool]
) -> bool:
    """Write the trials that differ from those `stored`. Returns False if `stop` cut that short."""
    earlier = {row.config: row for row in stored}
    states = {key: _state(wanted, earlier.get(key), live) for key, wanted in plan.trials.items()}
    order = _arranged(states, stored, plan.tied)
    changed = [
        number
        for number, key in enumerate(order)
        if number >= len(stored)
        or (stored[number].config, stored[number].state) != (key, states[key])
        or stored[number].shown != _shown(plan, plan.trials[key])
        or (live and plan.trials[key].running)
    ]
    for first in range(0, len(changed), WRITTEN_AT_ONCE):
        if stop():
            return False
        keys = {number: order[number] for number in changed[first : first + WRITTEN_AT_ONCE]}
        trials = {n: _trial(plan, plan.trials[key], states[key], earlier.get(key)) for n, key in keys.items()}
        with tables.changing(study_id) as study:
            stored = _write(study, stored, trials, plan)
    if len(stored) > len(order):
        with tables.changing(study_id) as study:
            notebook = Notebook(study)
            notebook.place(notebook.notes(stored), stored[: len(order)], plan.trials)
            study.truncate(len(order))
    return True


def _state(wanted: PlannedTrial, earlier: TrialRow | None, live: bool) -> TrialState:
    if wanted.ending is not None:
        return wanted.ending
    between_seeds = earlier is not None and earlier.state == TrialState.RUNNING
    return TrialState.RUNNING if live and (wanted.running or between_seeds) else TrialState.WAITING


def _arranged(states: Mapping[str, TrialState], stored: Sequence[TrialRow], tied: Sequence[str]) -> list[str]:
    """Returns the configurations in the order of their trial numbers.

    Complete trials come first, because the dashboard's contour plot gives the nth complete value to the nth trial. They
    keep their order, and an unfinished trial follows them, because a browser tab fetches again only from the first
    unfinished trial on.
    """

    def those(state: TrialState) -> list[str]:
        return [key for key in states if states[key] == state]

    before = (row.config or "" for row in takewhile(lambda row: row.state == TrialState.COMPLETE, stored))
    complete = [key for key in before if states.get(key) == TrialState.COMPLETE] + those(TrialState.COMPLETE)
    if equals := set(tied):  # of trials with one value, the best on SQLite is the earliest
        complete.insert(next(index for index, key in enumerate(complete) if key in equals), tied[0])
    return list(dict.fromkeys([*complete, *(those(TrialState.RUNNING) or those(TrialState.WAITING)[:1]), *states]))


def _shown(plan: StudyPlan, wanted: PlannedTrial) -> dict[str, object]:
    return {"content": wanted.content, "final": wanted.final, "ranges": plan.ranges}


def _trial(plan: StudyPlan, wanted: PlannedTrial, state: TrialState, earlier: TrialRow | None) -> FrozenTrial:
    key = wanted.config.key
    axes = {encodable(name): axis for name, axis in plan.axes.items() if key in axis.values}
    trial = create_trial(
        state=state,
        value=wanted.value,
        params={name: axis.values[key] for name, axis in axes.items()},
        distributions={name: axis.distribution for name, axis in axes.items()},
        user_attrs=plan.attributes(wanted),
        system_attrs={SHOWN: _shown(plan, wanted)},
        intermediate_values={} if state == TrialState.WAITING else plan.mean_curve(wanted),
    )
    if earlier is not None and state != TrialState.WAITING:
        trial.datetime_start = earlier.start or trial.datetime_start
        if state.is_finished() and earlier.shown.get("content") == wanted.content:
            trial.datetime_complete = earlier.end or trial.datetime_complete
    return trial


def _write(
    study: StudyRows, stored: Sequence[TrialRow], trials: Mapping[int, FrozenTrial], plan: StudyPlan
) -> list[TrialRow]:
    """Puts the trials at these numbers, and has the notes follow. Returns the study's rows as they then are."""
    replaced = {number: trial for number, trial in trials.items() if number < len(stored)}
    study.overwrite({stored[number].id: trial for number, trial in replaced.items()})
    added = study.append([trial for number, trial in trials.items() if number not in replaced])
    ids = [*(stored[number].id for number in replaced), *added]
    rows = dict(enumerate(stored))
    for (number, trial), id in zip(trials.items(), ids, strict=True):
        times = trial.datetime_start, trial.datetime_complete
        rows[number] = TrialRow(id, trial.state, *times, trial.user_attrs["config"], trial.system_attrs[SHOWN])
    notebook = Notebook(study)
    notebook.place(notebook.notes(stored), list(rows.values()), plan.trials)
    moved = (stored[number] for number in replaced if stored[number].config != rows[number].config)
    notebook.refuse_open_edits([row.id for row in moved if row.state != TrialState.WAITING])
    return list(rows.values())
