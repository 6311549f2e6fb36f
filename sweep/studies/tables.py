"""Optuna's tables, written directly.

Optuna's own methods take over ten queries for a trial, can't amend one that has ended, and can't choose a study's id.
"""

import json
import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from optuna.distributions import distribution_to_json
from optuna.storages import RDBStorage
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState
from sqlalchemy import (
    ColumnElement,
    Connection,
    Enum,
    MetaData,
    Table,
    bindparam,
    delete,
    func,
    insert,
    select,
    type_coerce,
    update,
)

SHOWN = "rl-sweep:shown"  # a trial's system attribute: what it was written from
LAST_ID = "rl-sweep:last-study-id"  # a system attribute that belongs to no study, so it is never deleted
_OF_STUDIES = ("studies", "study_directions", "study_user_attributes", "study_system_attributes")
_DETAILS = ("values", "params", "user_attributes", "system_attributes", "intermediate_values")
_NOT_FINITE = {"inf": "INF_POS", "-inf": "INF_NEG", "nan": "NAN"}


@dataclass(frozen=True)
class TrialRow:
    """One place in a study. Its number is its position."""

    id: int
    state: TrialState
    start: datetime | None
    end: datetime | None
    config: str | None  # None for a trial that someone else added
    shown: Mapping[str, Any]


@dataclass(frozen=True)
class Attributes:
    """A study's user or system attributes, within a transaction."""

    connection: Connection
    table: Table
    study_id: int | None

    def read(self, like: str) -> dict[str, Any]:
        """Those whose keys match an SQL pattern."""
        query = select(self.table.c.key, self.table.c.value_json).where(self._own, self.table.c.key.like(like))
        return {key: json.loads(text) for key, text in self.connection.execute(query)}

    def write(self, values: Mapping[str, Any], removing: Collection[str] = ()) -> None:
        self.connection.execute(delete(self.table).where(self._own, self.table.c.key.in_([*values, *removing])))
        if values:
            rows = [{"study_id": self.study_id, "key": k, "value_json": json.dumps(v)} for k, v in values.items()]
            self.connection.execute(insert(self.table), rows)

    @property
    def _own(self) -> ColumnElement[bool]:
        return self.table.c.study_id == self.study_id


@dataclass(frozen=True)
class StudyRows:
    """One study, within a transaction."""

    connection: Connection
    tables: Mapping[str, Table]
    id: int

    @property
    def user_attributes(self) -> Attributes:
        return Attributes(self.connection, self.tables["study_user_attributes"], self.id)

    @property
    def system_attributes(self) -> Attributes:
        return Attributes(self.connection, self.tables["study_system_attributes"], self.id)

    def trials(self) -> list[TrialRow]:
        trials = self.tables["trials"].c
        config, shown = (
            select(table.c.value_json).where(table.c.trial_id == trials.trial_id, table.c.key == key).scalar_subquery()
            for table, key in (
                (self.tables["trial_user_attributes"], "config"),
                (self.tables["trial_system_attributes"], SHOWN),
            )
        )
        # With this type, a damaged state fails as it does in Optuna.
        known: ColumnElement[Any] = type_coerce(trials.state, Enum(TrialState))
        query = select(trials.trial_id, known, trials.datetime_start, trials.datetime_complete, config, shown)
        rows = self.connection.execute(query.where(trials.study_id == self.id).order_by(trials.trial_id)).all()
        return [
            TrialRow(
                id,
                state,
                _aware(start),
                _aware(end),
                key and str(json.loads(key)),
                json.loads(text or "{}"),
            )
            for id, state, start, end, key, text in rows
        ]

    def append(self, trials: Sequence[FrozenTrial]) -> Sequence[int]:
        """Adds the trials in order, and returns their ids."""
        if not trials:
            return []
        table = self.tables["trials"]
        in_study = table.c.study_id == self.id
        first = self.connection.execute(select(func.count()).where(in_study)).scalar_one()
        rows = [{"study_id": self.id, "number": n, **_standing(trial)} for n, trial in enumerate(trials, first)]
        self.connection.execute(insert(table), rows)
        added = select(table.c.trial_id).where(in_study, table.c.number >= first).order_by(table.c.number)
        ids = self.connection.execute(added).scalars().all()
        self._add_details(dict(zip(ids, trials, strict=True)))
        return ids

    def overwrite(self, trials: Mapping[int, FrozenTrial]) -> None:
        """Puts each trial in the place of the one with that id, which keeps its number."""
        if trials:
            table = self.tables["trials"]
            rows = [{"place": id, **_standing(trial)} for id, trial in trials.items()]
            self.connection.execute(update(table).where(table.c.trial_id == bindparam("place")), rows)
            self._delete_details(list(trials))
            self._add_details(trials)

    def truncate(self, size: int) -> None:
        """Keeps the first `size` trials."""
        table = self.tables["trials"]
        later = (table.c.study_id == self.id) & (table.c.number >= size)
        self._delete_details(select(table.c.trial_id).where(later), "heartbeats")
        self.connection.execute(delete(table).where(later))

    def pause(self) -> None:
        """Shows nothing as running."""
        table = self.tables["trials"]
        running = (table.c.study_id == self.id) & (table.c.state == "RUNNING")
        self.connection.execute(update(table).where(running).values(state="WAITING"))

    def _delete_details(self, ids: Any, *more: str) -> None:
        for table in (self.tables[f"trial_{name}"] for name in (*_DETAILS, *more)):
            self.connection.execute(delete(table).where(table.c.trial_id.in_(ids)))

    def _add_details(self, trials: Mapping[int, FrozenTrial]) -> None:
        details = defaultdict(list)
        for trial_id, trial in trials.items():
            for name, row in _details(trial):
                details[name].append({"trial_id": trial_id, **row})
        for name, rows in details.items():
            self.connection.execute(insert(self.tables[f"trial_{name}"]), rows)


class OptunaTables:
    def __init__(self, storage: RDBStorage) -> None:
        self.storage = storage
        schema, of_trials = MetaData(), (f"trial_{name}" for name in (*_DETAILS, "heartbeats"))
        schema.reflect(storage.engine, only=[*_OF_STUDIES, "trials", *of_trials])
        self._tables = schema.tables

    @contextmanager
    def changing(self, study_id: int) -> Iterator[StudyRows]:
        """One transaction. Raises `KeyError` if the study is gone, as Optuna does."""
        studies = self._tables["studies"]
        # This changes nothing, but it locks the study, so that nobody else takes the same numbers.
        locking = update(studies).where(studies.c.study_id == study_id).values(study_name=studies.c.study_name)
        with self.storage.engine.begin() as connection:
            if not connection.execute(locking).rowcount:
                raise KeyError(study_id)
            yield StudyRows(connection, self._tables, study_id)

    @contextmanager
    def reading(self, study_id: int) -> Iterator[StudyRows]:
        with self.storage.engine.connect() as connection:
            yield StudyRows(connection, self._tables, study_id)

    def create_study(self, name: str, direction: StudyDirection, attributes: Mapping[str, Any]) -> int:
        """Returns an id that no study has had: a dashboard caches by id. Raises `IntegrityError` for a name in use."""
        studies = self._tables["studies"]
        with self.storage.engine.begin() as connection:
            adding = insert(studies).values(study_name=name).returning(studies.c.study_id)
            study_id: int = connection.execute(adding).scalar_one()
            if study_id <= (last := self._last_id(connection)):  # SQLite gives out a deleted study's id again
                connection.execute(update(studies).where(studies.c.study_id == study_id).values(study_id=last + 1))
                study_id = last + 1
            aim = {"study_id": study_id, "objective": 0, "direction": direction.name}
            connection.execute(insert(self._tables["study_directions"]), aim)
            StudyRows(connection, self._tables, study_id).user_attributes.write(attributes)
            self._retire_id(connection, study_id)
        return study_id

    def delete_study(self, study_id: int) -> None:
        with self.changing(study_id) as study:
            self._retire_id(study.connection, study_id)
            study.truncate(0)
            for table in (self._tables[name] for name in reversed(_OF_STUDIES)):
                study.connection.execute(delete(table).where(table.c.study_id == study_id))

    def _last_id(self, connection: Connection) -> int:
        return int(self._of_no_study(connection).read(LAST_ID).get(LAST_ID, 0))

    def _retire_id(self, connection: Connection, study_id: int) -> None:
        if connection.dialect.name == "sqlite" and study_id > self._last_id(connection):
            self._of_no_study(connection).write({LAST_ID: study_id})

    def _of_no_study(self, connection: Connection) -> Attributes:
        return Attributes(connection, self._tables["study_system_attributes"], None)


def _standing(trial: FrozenTrial) -> dict[str, Any]:
    start, end = _utc(trial.datetime_start), _utc(trial.datetime_complete)
    return {"state": trial.state.name, "datetime_start": start, "datetime_complete": end}


def _details(trial: FrozenTrial) -> Iterator[tuple[str, dict[str, Any]]]:
    """The trial's rows in the other tables, each with the table's name from `_DETAILS`."""
    for objective, value in enumerate(trial.values or ()):
        yield "values", {"objective": objective, **_number("value", value)}
    for name, value in trial.params.items():
        distribution = trial.distributions[name]
        internal, described = distribution.to_internal_repr(value), distribution_to_json(distribution)
        yield "params", {"param_name": name, "param_value": internal, "distribution_json": described}
    for table, attributes in (("user_attributes", trial.user_attrs), ("system_attributes", trial.system_attrs)):
        for key, value in attributes.items():
            yield table, {"key": key, "value_json": json.dumps(value)}
    for step, value in trial.intermediate_values.items():
        yield "intermediate_values", {"step": step, **_number("intermediate_value", value)}


def _number(column: str, value: float) -> dict[str, Any]:
    finite = math.isfinite(value)
    return {column: value if finite else None, f"{column}_type": "FINITE" if finite else _NOT_FINITE[str(value)]}


def _utc(moment: datetime | None) -> datetime | None:
    return moment and moment.astimezone(UTC).replace(tzinfo=None)


def _aware(moment: datetime | None) -> datetime | None:
    return moment and moment.replace(tzinfo=UTC)
