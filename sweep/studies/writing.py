"""One stored study: what it holds, whether it can be amended to a plan, and the amending."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from optuna.storages import RDBStorage
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState, create_trial

from sweep.analysis.scores import larger_is_better
from sweep.files import encodable
from sweep.studies.inserting import TrialInserter
from sweep.studies.stamps import Subject
from sweep.studies.trials import StudyPlan, Wanted

DIGESTS = "rl-sweep:digests"  # a trial's system attribute: its `setting` and `content` when last written
ADDED_AT_ONCE = 100  # trials in one transaction, during which nobody else can write to an SQLite database


@dataclass(frozen=True)
class Stored:
    number: int
    config: str | None  # None for a trial that someone else added
    state: TrialState
    setting: str | None
    content: str | None


def direction(subject: Subject) -> StudyDirection:
    return StudyDirection.MAXIMIZE if larger_is_better(subject.group.scoring) else StudyDirection.MINIMIZE


class StoredStudy:
    """Reads the study once and then remembers what it writes: a sweep has one coordinator."""

    def __init__(self, storage: RDBStorage, study_id: int) -> None:
        self.storage = storage
        self.id = study_id
        self._inserter = TrialInserter(storage)
        self.directions = storage.get_study_directions(study_id)
        self.trials = [_stored(trial) for trial in storage.get_all_trials(study_id, deepcopy=False)]

    def trial_id(self, trial: Stored) -> int:
        return self.storage.get_trial_id_from_study_id_trial_number(self.id, trial.number)

    def can_become(self, plan: StudyPlan) -> bool:
        return (
            self.directions == [direction(plan.subject)]
            and len({trial.config for trial in self.trials}) == len(self.trials)
            and all(_can_become(trial, plan.trials.get(trial.config or "")) for trial in self.trials)
            and self._breaks_ties_for_the_leader(plan)
        )

    def _breaks_ties_for_the_leader(self, plan: StudyPlan) -> bool:
        tied = set(plan.tied)
        return next((trial.config == plan.tied[0] for trial in self.trials if trial.config in tied), True)

    def pause(self) -> None:
        """Show nothing as running."""
        for trial in self.trials:
            if trial.state == TrialState.RUNNING:
                self.storage.set_trial_state_values(self.trial_id(trial), TrialState.WAITING)
                self.trials[trial.number] = replace(trial, state=TrialState.WAITING)

    def amend(self, plan: StudyPlan, noted: Collection[str], live: bool, stop: Callable[[], bool]) -> bool:
        """Write what differs, unless stopped first. The `noted` configurations get trials even if not started."""
        stored = {trial.config: trial for trial in self.trials}
        new: list[FrozenTrial] = []
        for wanted in _shown(plan, {*stored, *noted}):
            trial = stored.get(wanted.config.key)
            state = _state(wanted, trial, live)
            if trial and (trial.state.is_finished() or (trial.state, trial.content) == (state, wanted.content)):
                continue
            if stop():
                self._add(new)
                return False
            if trial is None:
                new.append(_template(plan, wanted, state))
            else:
                self._update(plan, wanted, state, trial)
            if len(new) == ADDED_AT_ONCE:
                self._add(new)
                new = []
        self._add(new)
        return True

    def _add(self, trials: Sequence[FrozenTrial]) -> None:
        self._inserter.add(self.id, trials)
        first = len(self.trials)
        self.trials += [replace(_stored(trial), number=number) for number, trial in enumerate(trials, first)]

    def _update(self, plan: StudyPlan, wanted: Wanted, state: TrialState, trial: Stored) -> None:
        storage, trial_id, ended = self.storage, self.trial_id(trial), state.is_finished()
        if trial.content != wanted.content:
            storage.set_trial_user_attr(trial_id, "scores", wanted.attributes()["scores"])
            storage.set_trial_system_attr(trial_id, DIGESTS, [wanted.setting, wanted.content])
        if ended:
            for name, attribute in wanted.closing_attributes().items():
                storage.set_trial_user_attr(trial_id, name, attribute)
            for step, value in plan.mean_curve(wanted).items():
                storage.set_trial_intermediate_value(trial_id, step, value)
        if state != trial.state:
            values = [wanted.value] if ended and wanted.value is not None else None
            storage.set_trial_state_values(trial_id, state, values)
        self.trials[trial.number] = replace(trial, state=state, content=wanted.content)


def _template(plan: StudyPlan, wanted: Wanted, state: TrialState) -> FrozenTrial:
    key, ended = wanted.config.key, state.is_finished()
    axes = {encodable(name): axis for name, axis in plan.axes.items() if key in axis.values}
    return create_trial(
        state=state,
        value=wanted.value if ended else None,
        params={name: axis.values[key] for name, axis in axes.items()},
        distributions={name: axis.distribution for name, axis in axes.items()},
        user_attrs=wanted.attributes() | (wanted.closing_attributes() if ended else {}),
        system_attrs={DIGESTS: [wanted.setting, wanted.content]},
        intermediate_values=plan.mean_curve(wanted) if ended else {},
    )


def _stored(trial: FrozenTrial) -> Stored:
    setting, content = trial.system_attrs.get(DIGESTS, (None, None))
    # These are written one by one as a trial ends, and can't be taken back if that was interrupted.
    if (trial.intermediate_values or "error" in trial.user_attrs) and not trial.state.is_finished():
        setting = None
    return Stored(trial.number, trial.user_attrs.get("config"), trial.state, setting, content)


def _can_become(trial: Stored, wanted: Wanted | None) -> bool:
    if wanted is None or trial.setting != wanted.setting:
        return False
    return not trial.state.is_finished() or (trial.state, trial.content) == (wanted.ending, wanted.content)


def _shown(plan: StudyPlan, needed: Collection[str | None]) -> list[Wanted]:
    """Up to the last that has started: earlier ones hold their places, so numbers don't depend on who ends first."""
    trials = list(plan.trials.values())
    while trials and not trials[-1].started and trials[-1].config.key not in needed:
        trials.pop()
    return trials


def _state(wanted: Wanted, trial: Stored | None, live: bool) -> TrialState:
    if wanted.settled:
        return wanted.ending
    between_seeds = trial is not None and trial.state == TrialState.RUNNING and wanted.unfinished
    return TrialState.RUNNING if live and (wanted.running or between_seeds) else TrialState.WAITING
