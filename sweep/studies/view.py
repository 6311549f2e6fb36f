"""Keeps a sweep's Optuna studies in line with its results."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import optuna_dashboard

from sweep.model import GroupResults, SweepResults
from sweep.studies.database import FAULTS, NameTaken, create_study, describe, find_study, load_study, open_storage
from sweep.studies.guide import TOPICS, guide
from sweep.studies.notes import SUFFIX, Keeper
from sweep.studies.stamps import MARK, STAMP, Address, Subject, subjects
from sweep.studies.tables import OptunaTables, TrialRow
from sweep.studies.trials import StudyPlan, direction, plan
from sweep.studies.writing import amend, is_overturned

# Given a group, an environment and whether the update is the last: Plotly figures by name, or None for one to remove.
Figures = Callable[[GroupResults, str | None, bool], Mapping[str, Any]]
SECONDS_BETWEEN_FIGURES = 10
SETTING = "rl-sweep:setting"  # a study's system attribute: its plan's `setting` when it got its first trials


@dataclass
class _Memory:
    """What earlier calls did to one study."""

    checked: bool = False  # whether what an earlier command left in it still holds
    drawn_at: float = -math.inf
    drawn: object = None  # the results that the figure shows
    owes_figure: bool = False


class Studies:
    """Writes a sweep's studies. Use it from one thread at a time. If it is killed, the next `sync` repairs them.

    `lock` is held for each attempt to create Optuna's tables. The studies of the groups in `leave` are never removed.
    `say` is called with a message for the user when a study is rebuilt.
    """

    def __init__(
        self,
        url: str,
        lock: AbstractContextManager[object],
        figures: Figures = lambda *_: {},
        leave: Collection[str] = (),
        say: Callable[[str], None] = lambda _: None,
    ) -> None:
        self._url, self._lock, self._figures, self._leave, self._say = url, lock, figures, leave, say
        self._memory: dict[Address, _Memory] = defaultdict(_Memory)
        self._tidied = False

    @cached_property
    def _tables(self) -> OptunaTables:
        return OptunaTables(open_storage(self._url, self._lock))

    @property
    def owes_figure(self) -> bool:
        """Whether the last `sync` came too soon after another to draw a figure that has changed."""
        return any(memory.owes_figure for memory in self._memory.values())

    def sync(
        self, results: SweepResults, *, final: bool = False, stop: Callable[[], bool] = lambda: False
    ) -> list[str]:
        """Updates the studies, and returns warnings. If they can't be written, it warns, so that the sweep goes on.

        Only the first call and the `final` one may rebuild a study. `stop` is called between batches of trials, and can
        end the update early. Even then, the `final` call leaves no trial marked as running.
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
                self._remove_others(results.name, wanted)
                self._tidied = True
        except FAULTS as fault:
            warnings.append(f"Optuna's studies could not be updated: {describe(fault)}. The next run updates them.")
        return warnings

    def remove(self, sweep: str) -> None:
        """Delete every study of a sweep, with its notes."""
        storage = self._tables.storage
        for study in storage.get_all_studies():
            mark = study.user_attrs.get(MARK)
            address = Address.of(study.study_name, mark) or Address.of(study.study_name.removesuffix(SUFFIX), mark)
            if address and address.sweep == sweep:
                self._tables.delete_study(storage.get_study_id_from_name(study.study_name))

    def close(self) -> None:
        if tables := self.__dict__.pop("_tables", None):
            tables.storage.remove_session()
            tables.storage.engine.dispose()

    def _sync_study(self, address: Address, subject: Subject, final: bool, stop: Callable[[], bool]) -> None:
        try:
            self._write(address, subject, final, stop)
        except KeyError:  # in the dashboard, someone has just deleted or renamed the study
            self._write(address, subject, final, stop)

    def _find_or_create(self, address: Address, subject: Subject) -> int:
        study_id = find_study(self._tables.storage, address.name, address.mark)
        if study_id is None:
            self._memory[address] = _Memory()
            study_id = create_study(self._tables, address.name, address.mark, direction(subject.group))
        return study_id

    def _write(self, address: Address, subject: Subject, final: bool, stop: Callable[[], bool]) -> None:
        tables, study_id = self._tables, self._find_or_create(address, subject)
        with tables.reading(study_id) as study:
            stamp = study.system_attributes.read(STAMP).get(STAMP)
        if stamp and stamp == subject.fingerprint():
            return
        if stamp or final or not self._memory[address].checked:
            with tables.changing(study_id) as study:
                study.system_attributes.write({STAMP: None})
                study.pause()  # whoever set them running is gone, or about to go
        if stop():
            return
        wanted = plan(subject)
        study_id, stored = self._prepare(address, study_id, wanted, final)
        if not amend(tables, study_id, stored, wanted, not final, stop):
            return
        self._draw(address, study_id, subject, final)
        if final:
            tables.storage.set_study_system_attr(study_id, STAMP, subject.fingerprint())

    def _prepare(self, address: Address, study_id: int, wanted: StudyPlan, final: bool) -> tuple[int, list[TrialRow]]:
        """Returns the id and the trials of the study to amend.

        It makes a new study if a dashboard would show stale data.
        """
        tables, checked = self._tables, self._memory[address].checked
        with tables.reading(study_id) as study:
            stored, setting = study.trials(), study.system_attributes.read(SETTING).get(SETTING)
        if checked and stored and not final:
            return study_id, stored
        turned = tables.storage.get_study_directions(study_id) != [direction(wanted.subject.group)]
        if turned or (stored and (setting != wanted.setting or (not checked and is_overturned(stored, wanted)))):
            Keeper(tables, address).keep(study_id)
            tables.delete_study(study_id)
            study_id, stored = self._find_or_create(address, wanted.subject), []
            self._say(
                f"The dashboard's study of {address.sweep} was rebuilt, and no result was lost. "
                "If you have it open, go back to the list of studies and reload."
            )
        with tables.changing(study_id) as study:
            study.system_attributes.write({SETTING: wanted.setting})
            study.user_attributes.write(guide(wanted), removing=TOPICS)
        Keeper(tables, address).restore(study_id, wanted.trials)
        self._memory[address].checked = True
        return study_id, stored

    def _draw(self, address: Address, study_id: int, subject: Subject, final: bool) -> None:
        memory = self._memory[address]
        scores = [(r.run.key, r.score) for r in subject.group.runs if not r.is_unfinished]
        changed = final or scores != memory.drawn
        memory.owes_figure = changed and not final and time.monotonic() - memory.drawn_at < SECONDS_BETWEEN_FIGURES
        if not changed or memory.owes_figure:
            return
        memory.drawn = scores
        for name, figure in self._figures(subject.group, subject.env, final).items():
            if figure is not None:
                study = load_study(self._tables.storage, address.name)
                optuna_dashboard.save_plotly_graph_object(study, figure, graph_object_id=name)
                memory.drawn_at = time.monotonic()
            else:
                with self._tables.changing(study_id) as rows:
                    rows.system_attributes.write({}, rows.system_attributes.read(f"dashboard:plot_data:{name}:%"))

    def _remove_others(self, sweep: str, wanted: Collection[Address]) -> None:
        """Remove the studies of groups and environments that are gone. Their notes wait, in case they come back."""
        storage = self._tables.storage
        for study in storage.get_all_studies():
            address = Address.of(study.study_name, study.user_attrs.get(MARK))
            if address and address.sweep == sweep and address not in wanted and address.group not in self._leave:
                study_id = storage.get_study_id_from_name(study.study_name)
                Keeper(self._tables, address).keep(study_id)
                self._tables.delete_study(study_id)
