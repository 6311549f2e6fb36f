"""The database of a results folder: connecting, migrating, and the locks that say who is alive."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import filelock
from sqlalchemy import URL, Connection, Engine, create_engine, event, inspect, make_url, text
from sqlalchemy.exc import ArgumentError, DBAPIError

from sweep.model import digest
from sweep.search_spaces.problems import Refused

FILE = "sweep.db"
SCHEMA_VERSION = "1"
VERSION_TABLE = "sweep_schema"  # Optuna owns alembic_version


class Held(Exception):
    """Another process holds the lock."""


class Database:
    def __init__(self, results: Path, storage: str | None = None) -> None:
        self.results = results
        self.url = _parse(storage) if storage else URL.create("sqlite", database=str(results / FILE))
        self.engine = _sqlite_engine(self.url)

    def __str__(self) -> str:
        return str(self.url.database)

    @property
    def address(self) -> str:
        """The URL for another library to connect with. Never show it."""
        return self.url.render_as_string(hide_password=False)

    def exists(self) -> bool:
        return Path(str(self.url.database)).is_file()

    def prepare(self) -> None:
        """Create our tables, or bring them up to this version."""
        try:
            if self._version() != SCHEMA_VERSION:
                with self.schema_lock():
                    self._migrate()
        except DBAPIError as error:
            raise Refused(f"Can't open the database {self}: {error.orig}. Choose another with --results.") from None

    def schema_lock(self) -> AbstractContextManager[object]:
        """Held while tables are created, ours or Optuna's. It can be entered any number of times."""
        return filelock.FileLock(self._lock_file("schema"))

    @contextmanager
    def lock(self, name: str, wait: float) -> Iterator[None]:
        """Hold an operating-system lock, which ends with its process."""
        lock = filelock.FileLock(self._lock_file(name), timeout=wait, thread_local=False)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise Held(name) from None
        try:
            yield
        finally:
            lock.release()

    def is_locked(self, name: str) -> bool:
        if not self._lock_file(name).exists():
            return False
        try:
            with self.lock(name, wait=0):
                return False
        except Held:
            return True

    def _lock_file(self, name: str) -> Path:
        return self.results / "locks" / digest(name)

    def _version(self) -> str | None:
        if not self.exists():
            return None
        with self.engine.connect() as connection:
            if not inspect(connection).has_table(VERSION_TABLE):
                return None
            version: str | None = connection.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}"))
        if version and int(version) > int(SCHEMA_VERSION):
            raise Refused(
                f"{self} was written by a newer rl-sweep (format {version}; this one reads up to {SCHEMA_VERSION}). "
                "Upgrade rl-sweep to open it."
            )
        return version

    def _migrate(self) -> None:
        from alembic import command
        from alembic.config import Config

        config = Config()
        config.set_main_option("script_location", "sweep.storage:migrations")
        with self.engine.connect() as connection:
            _begin_migration(connection)
            config.attributes["connection"] = connection
            command.upgrade(config, "head")
            connection.commit()


def _parse(storage: str) -> URL:
    try:
        url = make_url(storage)
    except (ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() != "sqlite" or not url.database:
        raise Refused("--storage must be a URL such as sqlite:///results/sweep.db.")
    return url


def _sqlite_engine(url: URL) -> Engine:
    engine = create_engine(url, connect_args={"timeout": 120})

    @event.listens_for(engine, "connect")
    def relax(connection: Any, _: object) -> None:
        # A power cut can then lose the last commits, which the outcome files restore, but can't damage the file.
        connection.execute("PRAGMA synchronous=NORMAL")

    return engine


def _begin_migration(connection: Connection) -> None:
    connection.exec_driver_sql("PRAGMA journal_mode=WAL")
    # Python's sqlite3 opens no transaction for DDL, and a migration that is killed must leave nothing behind.
    connection.exec_driver_sql("BEGIN IMMEDIATE")
