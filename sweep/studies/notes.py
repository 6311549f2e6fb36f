"""Notes written in the dashboard, kept safe while their study is rebuilt or out of the sweep.

Optuna can't rename a study, so a replacement can't be built beside the original. A small study, the keeper, stands
in: it is created before the original is deleted and deleted once the notes are back. Since it holds the highest id
meanwhile, SQLite can't give the replacement the original's id, under which a running dashboard has cached it.
"""

from collections.abc import Collection
from dataclasses import dataclass

import optuna
import optuna_dashboard
from optuna.storages import RDBStorage
from optuna.study import StudyDirection

from sweep.studies.database import create_study, find_study, load_study
from sweep.studies.stamps import Address
from sweep.studies.writing import StoredStudy

SUFFIX = " (notes)"
STUDY = "study"  # the key of the study's own note; those of trials are under their configurations' keys


@dataclass(frozen=True)
class Keeper:
    storage: RDBStorage
    address: Address

    def find(self) -> int | None:
        return find_study(self.storage, self.address.name + SUFFIX, self.address.mark)

    def kept(self) -> dict[str, str]:
        keeper = self.find()
        return {} if keeper is None else dict(self.storage.get_study_user_attrs(keeper).get("notes", {}))

    def keep(self, study_id: int) -> None:
        """Take the notes of a study that is about to be deleted."""
        notes = self.kept() | self._written(study_id)
        keeper = self.find()
        if keeper is None:
            keeper = create_study(self.storage, self.address.name + SUFFIX, self.address.mark, StudyDirection.MAXIMIZE)
        self.storage.set_study_user_attr(keeper, "notes", notes)

    def restore(self, stored: StoredStudy, configs: Collection[str]) -> None:
        """Give the notes back. Those on configurations that are gone join the study's own."""
        study = load_study(self.storage, self.address.name)
        trials = {trial.config: trial for trial in stored.trials}
        written = self._written(stored.id)
        notes = self.kept() | written
        own = notes.pop(STUDY, "")
        for config, note in notes.items():
            if config not in configs:
                orphan = f"On configuration {config[:8]}, which has left the sweep:\n\n{note}"
                own = own if orphan in own else f"{own}\n\n{orphan}".lstrip("\n")
            elif config not in written:
                optuna_dashboard.save_note(optuna.Trial(study, stored.trial_id(trials[config])), note)
        if own != written.get(STUDY, ""):
            optuna_dashboard.save_note(study, own)
        self.dismiss()

    def dismiss(self) -> None:
        if (keeper := self.find()) is not None:
            self.storage.delete_study(keeper)

    def _written(self, study_id: int) -> dict[str, str]:
        study = load_study(self.storage, self.address.name)
        notes = {STUDY: optuna_dashboard.get_note(study)}
        # Asking for a trial's note reads all of the study's attributes, so ask only where their keys show one.
        for key in self.storage.get_study_system_attrs(study_id):
            match key.split(":"):
                case ["dashboard", trial_id, "note_ver"]:
                    trial = optuna.Trial(study, int(trial_id))
                    notes[trial.user_attrs.get("config", "unknown")] = optuna_dashboard.get_note(trial)
        return {key: note for key, note in notes.items() if note}
