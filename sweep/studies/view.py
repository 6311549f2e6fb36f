"""Keeps a sweep's Optuna studies in line with its results."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import optuna_dashboard
from optuna.exceptions import UpdateFinishedTrialError
from optuna.storages import RDBStorage

from sweep.model import GroupResults, SweepResults
from sweep.studies.database import FAULTS, NameTaken, create_study, describe, find_study, load_study, open_storage
from sweep.studies.notes import SUFFIX, Keeper
from sweep.studies.stamps import MARK, STAMP, Address, Subject, subjects
from sweep.studies.trials import plan
from sweep.studies.writing import StoredStudy, direction

Figure = Callable[[GroupResults, str | None], Any]  # gives a Plotly figure, or None if there is nothing to draw
SECONDS_BETWEEN_FIGURES = 30


@dataclass
class _Memory:
    """What earlier calls did to one study."""

    study: StoredStudy | None = None
    rebuilt: bool = False
    drawn: float = -math.inf


class Studies:
    """For one thread at a time. It may be stopped or killed at any point: the next `sync` puts things right.

    `lock` is entered at each attempt to create Optuna's tables. The studies of the groups in `leave` are never removed.
    """

    def __init__(
        self, url: str, lock: AbstractContextManager[object], figure: Figure | None = None, leave: Collection[str] = ()
    ) -> None:
        self._url, self._lock, self._figure, self._leave = url, lock, figure, leave
        self._memory: dict[Address, _Memory] = defaultdict(_Memory)
        self._tidied = False

    @cached_property
    def _storage(self) -> RDBStorage:
        return open_storage(self._url, self._lock)

    def sync(
        self, results: SweepResults, *, final: bool = False, stop: Callable[[], bool] = lambda: False
    ) -> list[str]:
        """Bring the studies in line, and return warnings. A view that can't be written is no reason to stop a sweep.

        Until the `final` call a study is rebuilt once at most. That call leaves no trial running, even if `stop`,
        which is asked between trials, cuts it short.
        """
        wanted, warnings = subjects(results), []
        try:
            for address, subject in wanted.items():
                try:
                    self._sync_study(address, subject, final, stop)
                except NameTaken as name:
                    warnings.append(
                        f"The Optuna study {str(name)!r} is not this sweep's, so it was left as it is. "
                        "Rename it in the dashboard to see the sweep's own."
                    )
            if (final or not self._tidied) and not stop():
                self._remove_others(results.name, wanted)  # last, so that no new study takes a removed one's id
                self._tidied = True
        except FAULTS as fault:
            self._forget()
            warnings.append(f"Optuna's studies could not be updated: {describe(fault)}. The next run updates them.")
        return warnings

    def remove(self, sweep: str) -> None:
        """Delete every study of a sweep, with its notes."""
        for study in self._storage.get_all_studies():
            mark = study.user_attrs.get(MARK)
            address = Address.of(study.study_name, mark) or Address.of(study.study_name.removesuffix(SUFFIX), mark)
            if address and address.sweep == sweep:
                self._storage.delete_study(self._storage.get_study_id_from_name(study.study_name))

    def close(self) -> None:
        if storage := self.__dict__.pop("_storage", None):
            storage.remove_session()
            storage.engine.dispose()
        self._forget()

    def _forget(self) -> None:
        for memory in self._memory.values():
            memory.study = None

    def _sync_study(self, address: Address, subject: Subject, final: bool, stop: Callable[[], bool]) -> None:
        try:
            self._write(address, subject, final, stop)
        except (KeyError, UpdateFinishedTrialError):
            # In the dashboard, someone has just deleted or renamed the study, or ended one of its trials.
            self._memory[address].study = None
            self._write(address, subject, final, stop)

    def _find_or_create(self, address: Address, subject: Subject) -> int:
        study_id = find_study(self._storage, address.name, address.mark)
        if study_id is None:
            self._memory[address].study, self._memory[address].drawn = None, -math.inf
            study_id = create_study(self._storage, address.name, address.mark, direction(subject))
        return study_id

    def _write(self, address: Address, subject: Subject, final: bool, stop: Callable[[], bool]) -> None:
        storage, memory, keeper = self._storage, self._memory[address], Keeper(self._storage, address)
        study_id, fingerprint = self._find_or_create(address, subject), subject.fingerprint()
        if stamp := storage.get_study_system_attrs(study_id).get(STAMP):
            if stamp == fingerprint:
                return
            storage.set_study_system_attr(study_id, STAMP, None)
        if memory.study is None or memory.study.id != study_id:
            memory.study = StoredStudy(storage, study_id)
            memory.study.pause()  # whoever set them running is gone
        elif final:
            memory.study.pause()
        if stop():
            return
        wanted = plan(subject)
        if not memory.study.can_become(wanted):
            if memory.rebuilt and not final:
                return
            memory.study, memory.rebuilt = self._start_again(study_id, address, subject), True
        study = memory.study
        if not study.amend(wanted, keeper.kept(), not final, stop):
            return
        if keeper.find() is not None:
            keeper.restore(study, wanted.trials)
        if final or time.monotonic() - memory.drawn > SECONDS_BETWEEN_FIGURES:
            self._draw(address, subject)
        if final:
            storage.set_study_system_attr(study.id, STAMP, fingerprint)

    def _start_again(self, study_id: int, address: Address, subject: Subject) -> StoredStudy:
        Keeper(self._storage, address).keep(study_id)
        self._storage.delete_study(study_id)
        return StoredStudy(self._storage, self._find_or_create(address, subject))

    def _draw(self, address: Address, subject: Subject) -> None:
        if self._figure and (figure := self._figure(subject.group, subject.env)) is not None:
            study = load_study(self._storage, address.name)
            optuna_dashboard.save_plotly_graph_object(study, figure, graph_object_id="stability")
            self._memory[address].drawn = time.monotonic()

    def _remove_others(self, sweep: str, wanted: Collection[Address]) -> None:
        """Remove the studies of groups and environments that are gone. Their notes wait, in case they come back."""
        for study in self._storage.get_all_studies():
            address = Address.of(study.study_name, study.user_attrs.get(MARK))
            if address and address.sweep == sweep and address not in wanted and address.group not in self._leave:
                study_id = self._storage.get_study_id_from_name(study.study_name)
                self._storage.set_study_system_attr(study_id, STAMP, None)
                keeper = Keeper(self._storage, address)
                keeper.keep(study_id)
                self._storage.delete_study(study_id)
                if not keeper.kept():
                    keeper.dismiss()
