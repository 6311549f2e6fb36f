"""Optuna's storage, opened to share a database with our own tables and with other sweeps."""

import sqlite3
from contextlib import AbstractContextManager

import optuna
from optuna.storages import RDBStorage
from optuna.study import StudyDirection
from sqlalchemy import event, make_url
from sqlalchemy.exc import IntegrityError, SQLAlchemyError

from sweep.studies.stamps import MARK
from sweep.studies.tables import OptunaTables

BUSY_SECONDS = 120
FAULTS = (SQLAlchemyError, optuna.exceptions.StorageInternalError)


class NameTaken(Exception):
    """A study that isn't ours has the name that one of ours needs."""


def open_storage(url: str, lock: AbstractContextManager[object]) -> RDBStorage:
    """Creates Optuna's tables if need be, under `lock`: processes that do so at the same moment fail."""
    sqlite = make_url(url).get_backend_name() == "sqlite"
    options = {"connect_args": {"timeout": BUSY_SECONDS}} if sqlite else {"pool_pre_ping": True}
    template = url.replace("{", "{{").replace("}", "}}")  # Optuna passes its URL through str.format
    with lock:
        storage = RDBStorage(template, engine_kwargs=options)
    if sqlite:
        event.listen(storage.engine, "connect", _commit_without_waiting)
        storage.engine.dispose()
    return storage


def _commit_without_waiting(connection: sqlite3.Connection, _record: object) -> None:
    # With a write-ahead log, a power cut then loses only the last commits, and studies can be rebuilt.
    if connection.execute("PRAGMA journal_mode").fetchone() == ("wal",):
        connection.execute("PRAGMA synchronous = NORMAL")


def describe(fault: BaseException) -> str:
    """Returns the database driver's own message, without the advice, statement and parameters that wrappers add."""
    while fault.__cause__ is not None:
        fault = fault.__cause__
    return str(fault).partition("\n")[0]


def find_study(storage: RDBStorage, name: str, mark: object) -> int | None:
    """The id of our study of this name, or None if the name is free."""
    try:
        study_id = storage.get_study_id_from_name(name)
    except KeyError:
        return None
    attributes = storage.get_study_user_attrs(study_id)
    if attributes.get(MARK) == mark:
        return study_id
    if attributes or storage.get_study_system_attrs(study_id) or storage.get_n_trials(study_id):
        raise NameTaken(name)
    # The study is blank. An earlier release left it so if it was interrupted before it could mark the study.
    storage.set_study_user_attr(study_id, MARK, mark)
    return study_id


def create_study(tables: OptunaTables, name: str, mark: object, direction: StudyDirection) -> int:
    try:
        return tables.create_study(name, direction, {MARK: mark})
    except IntegrityError:
        raise NameTaken(name) from None


def load_study(storage: RDBStorage, name: str) -> optuna.Study:
    return optuna.load_study(study_name=name, storage=storage, sampler=optuna.samplers.RandomSampler())
