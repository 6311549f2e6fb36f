"""Adds many trials to a study in one transaction. Optuna's `create_new_trial` takes over ten queries for each."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from optuna.distributions import distribution_to_json
from optuna.storages import RDBStorage
from optuna.trial import FrozenTrial
from sqlalchemy import Connection, MetaData, func, insert, select, update

KNOWN_SCHEMA = "v3.2.0.a"  # Optuna's revision of its tables. Under any other, Optuna writes the trials itself
_DETAILS = ("values", "params", "user_attributes", "system_attributes", "intermediate_values")
_NOT_FINITE = {"inf": "INF_POS", "-inf": "INF_NEG", "nan": "NAN"}


class TrialInserter:
    def __init__(self, storage: RDBStorage) -> None:
        self._storage = storage

    def add(self, study_id: int, trials: Sequence[FrozenTrial]) -> None:
        """Appends the trials to the study, in order. Raises `KeyError` if the study is gone, as Optuna does."""
        if not trials:
            return
        if self._schema is None:
            for trial in trials:
                self._storage.create_new_trial(study_id, trial)
            return
        with self._storage.engine.begin() as connection:
            details = defaultdict(list)
            for trial_id, trial in zip(_add_rows(connection, self._schema, study_id, trials), trials, strict=True):
                for name, row in _details(trial):
                    details[name].append({"trial_id": trial_id, **row})
            for name, rows in details.items():
                connection.execute(insert(self._schema.tables[f"trial_{name}"]), rows)

    @cached_property
    def _schema(self) -> MetaData | None:
        if self._storage.get_current_version() != KNOWN_SCHEMA:
            return None
        schema = MetaData()
        schema.reflect(self._storage.engine, only=["studies", "trials", *(f"trial_{name}" for name in _DETAILS)])
        return schema


def _add_rows(connection: Connection, schema: MetaData, study_id: int, trials: Sequence[FrozenTrial]) -> Sequence[int]:
    """Adds the rows of the table `trials`, and returns their ids."""
    studies, table = schema.tables["studies"], schema.tables["trials"]
    # This changes nothing, but it locks the study, so that nobody else takes the same numbers.
    locking = update(studies).where(studies.c.study_id == study_id).values(study_name=studies.c.study_name)
    if not connection.execute(locking).rowcount:
        raise KeyError(study_id)
    in_study = table.c.study_id == study_id
    first = connection.execute(select(func.count()).where(in_study)).scalar_one()
    rows = [
        {
            "study_id": study_id,
            "number": number,
            "state": trial.state.name,
            "datetime_start": _utc(trial.datetime_start),
            "datetime_complete": _utc(trial.datetime_complete),
        }
        for number, trial in enumerate(trials, first)
    ]
    connection.execute(insert(table), rows)
    added = select(table.c.trial_id).where(in_study, table.c.number >= first).order_by(table.c.number)
    return connection.execute(added).scalars().all()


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
