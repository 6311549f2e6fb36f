"""Keeps the notes that people write in the dashboard. It stores them by trial id, and we keep each with its
configuration.

If a note's configuration has no trial, the note is parked in an attribute of the study. While a study is being rebuilt,
or is out of the sweep, its notes are held in a small study called the keeper. The keeper is created before the study is
deleted, and is deleted once the notes are back.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from optuna.study import StudyDirection

from sweep.studies.database import create_study, find_study
from sweep.studies.stamps import Address
from sweep.studies.tables import OptunaTables, StudyRows, TrialRow

SUFFIX = " (notes)"
STUDY = "study"  # the key of the study's own note; those of trials are under their configurations' keys
PARKED = "rl-sweep:parked-notes"  # a study's system attribute
_KEY = re.compile(r"dashboard:(?:(\d+):)?note_(?:ver|str:(\d+))")


class Notebook:
    """One study's notes, within a transaction."""

    def __init__(self, study: StudyRows) -> None:
        self._attributes = study.system_attributes
        self._stored = self._attributes.read("%note%")
        self._parked: dict[str, str] = self._stored.get(PARKED, {})
        self._pieces: defaultdict[int | None, dict[int, str]] = defaultdict(dict)  # by trial id; None is the study
        for key in self._stored:
            if (found := _KEY.fullmatch(key)) and found[2]:
                self._pieces[int(found[1]) if found[1] else None][int(found[2])] = key

    def notes(self, trials: Sequence[TrialRow]) -> dict[str, str]:
        """Returns the notes by configuration, with the study's own note under the key `STUDY`."""
        written = [(trial.config or "unknown", self._text(trial.id)) for trial in trials if trial.id in self._pieces]
        return self._parked | {key: note for key, note in [(STUDY, self._text(None)), *written] if note}

    def place(self, notes: Mapping[str, str], trials: Sequence[TrialRow], configs: Collection[str]) -> None:
        """Puts each note on its configuration's trial, or parks it.

        Notes not in `configs` are quoted in the study's note.
        """
        if not notes:
            return
        homes = {trial.config: trial.id for trial in reversed(trials)}
        texts: dict[int | None, str] = dict.fromkeys(self._pieces, "")
        own, parked = notes.get(STUDY, ""), {}
        for config, note in ((key, note) for key, note in notes.items() if key != STUDY):
            quoted = f"On configuration {config[:8]}, which has left the sweep:\n\n{note}"
            if config in homes:
                texts[homes[config]] = note
            else:
                parked[config] = note
            if config in configs:
                own = own.replace(f"\n\n{quoted}", "").removeprefix(f"{quoted}\n\n").replace(quoted, "")
            elif config not in self._parked and quoted not in own:
                own = f"{own}\n\n{quoted}".lstrip("\n")
        for trial_id, text in (texts | {None: own}).items():
            if text != self._text(trial_id):
                self._put(trial_id, text)
        if parked != self._parked:
            self._attributes.write({PARKED: parked})

    def refuse_open_edits(self, trial_ids: Collection[int]) -> None:
        """Makes the dashboard refuse an edit that was begun before these trials were given to other configurations."""
        if keys := [f"{_prefix(trial_id)}note_ver" for trial_id in trial_ids]:
            self._attributes.write({key: self._stored.get(key, 0) + 1 for key in keys})

    def _text(self, trial_id: int | None) -> str:
        return "".join(self._stored[key] for _, key in sorted(self._pieces.get(trial_id, {}).items()))

    def _put(self, trial_id: int | None, text: str) -> None:
        version, first = f"{_prefix(trial_id)}note_ver", f"{_prefix(trial_id)}note_str:0"
        values = {version: self._stored.get(version, 0) + 1} | ({first: text} if text else {})
        self._attributes.write(values, removing=self._pieces.get(trial_id, {}).values())


def _prefix(trial_id: int | None) -> str:
    return "dashboard:" if trial_id is None else f"dashboard:{trial_id}:"


@dataclass(frozen=True)
class Keeper:
    tables: OptunaTables
    address: Address

    def keep(self, study_id: int) -> None:
        """Moves the notes of a study that is about to be deleted into its keeper."""
        keeper = self._find()
        with self.tables.reading(study_id) as study:
            written = Notebook(study).notes(study.trials())
        if written:
            name, mark = self.address.name + SUFFIX, self.address.mark
            keeper = create_study(self.tables, name, mark, StudyDirection.MAXIMIZE) if keeper is None else keeper
            self.tables.storage.set_study_user_attr(keeper, "notes", self._kept(keeper) | written)

    def restore(self, study_id: int, configs: Collection[str]) -> None:
        """Moves any notes from the keeper back into the study."""
        if (keeper := self._find()) is None:
            return
        kept = self._kept(keeper)
        with self.tables.changing(study_id) as study:
            notebook, trials = Notebook(study), study.trials()
            notebook.place(kept | notebook.notes(trials), trials, configs)
        self.tables.delete_study(keeper)

    def _find(self) -> int | None:
        return find_study(self.tables.storage, self.address.name + SUFFIX, self.address.mark)

    def _kept(self, keeper: int) -> dict[str, str]:
        return dict(self.tables.storage.get_study_user_attrs(keeper).get("notes", {}))
