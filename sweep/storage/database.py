"""The interface that SQLite and PostgreSQL both implement, and the migration of our tables."""

import fcntl
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import filelock
from sqlalchemy import URL, Connection, Engine, Table, event, inspect, text
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import DBAPIError

from sweep.model import digest
from sweep.search_spaces.problems import Refused
from sweep.storage.watching import FolderWatch

SCHEMA_VERSION = "2"
VERSION_TABLE = "sweep_schema"  # Optuna owns alembic_version

Value = TypeVar("Value")


class Held(Exception):
    """Another process holds the lock."""


class DatabaseDamaged(Refused):
    """Part of the database can't be read. The text names it, and the way back."""


class Database(ABC):
    """A database. Its `str` holds no password, so it is safe to show."""

    def __init__(self, results: Path, url: URL, engine: Engine) -> None:
        self.results = results
        self.url = url
        self.engine = engine
        # While it is out of reach, this says whether to go on waiting.
        self.waiting: Callable[[], bool] = lambda: False
        self._watch: FolderWatch | None = None
        event.listen(engine, "handle_error", self._name_damage)

    @property
    def address(self) -> str:
        """The URL for another library to connect with. Never show it."""
        return self.url.render_as_string(hide_password=False)

    @property
    def public_address(self) -> str:
        """The URL without any password."""
        url = self.url
        query = {name: value for name, value in url.query.items() if "password" not in name}
        return str(URL.create(url.get_backend_name(), url.username, None, url.host, url.port, url.database, query))

    @abstractmethod
    def exists(self) -> bool: ...

    @abstractmethod
    def insert(self, table: Table) -> Any:
        """An INSERT that has `on_conflict_do_update`."""

    @abstractmethod
    def schema_lock(self) -> AbstractContextManager[object]:
        """Held while tables are created, ours or Optuna's. It can be entered any number of times."""

    @abstractmethod
    def way_back(self) -> str:
        """Returns a sentence that tells the user what to do if the database is damaged."""

    @abstractmethod
    def damage_in(self, error: BaseException) -> str | None:
        """What the driver's error says is damaged, or None for any other kind of error."""

    @abstractmethod
    def verify(self) -> None:
        """Raise `DatabaseDamaged` if a look through the whole database finds damage."""

    def files(self) -> list[Path]:
        """Those of its files that are on this machine."""
        return []

    def close(self) -> None:
        self.engine.dispose()

    def damaged(self, why: str) -> DatabaseDamaged:
        return DatabaseDamaged(
            f"The database {self} is damaged: {why}.\n{self.way_back()}\n"
            "`sweep run FILE` then restores a sweep's results from the outcome files in its run folders, "
            "and `sweep merge` reads those too. Imported results must be imported again."
        )

    @contextmanager
    def watching(self, lock: str) -> Iterator[None]:
        """While the caller holds `lock`, have `check_in_place` notice if the results folder leaves."""
        with closing(FolderWatch(self.results, self.lock_file(lock), *self.files())) as self._watch:
            try:
                yield
            finally:
                self._watch = None

    def check_in_place(self) -> None:
        """Raises `FolderGone` if the results folder is being watched, and was moved or deleted."""
        if watch := self._watch:
            watch.check()

    def has_tables(self) -> bool:
        """False also for an empty database. Raises `Refused` if it can't be opened."""
        with self._opening():
            return self.exists() and self._version() is not None

    def is_current(self) -> bool:
        """Whether our tables are in today's format."""
        with self._opening():
            return self._version() == SCHEMA_VERSION

    def transact(self, work: Callable[[Connection], Value]) -> Value:
        """`work` must be safe to repeat."""
        with self.engine.begin() as connection:
            return work(connection)

    def prepare(self) -> None:
        """Create our tables, or bring them up to this version."""
        with self._opening():
            if self._version() != SCHEMA_VERSION:
                with self.schema_lock():
                    self._migrate()

    def refusal(self, error: DBAPIError) -> Refused:
        return Refused(f"Can't open the database {self}: {reason(error)}. Check --results and --storage.")

    @contextmanager
    def lock(self, name: str, wait: float) -> Iterator[None]:
        """Hold a lock that ends with its process, or raise `Held`."""
        try:
            held = filelock.FileLock(self.lock_file(name), timeout=wait, thread_local=False).acquire()
        except filelock.Timeout:
            raise Held(name) from None
        with held:
            yield

    def is_locked(self, name: str) -> bool:
        """Whether anyone holds the lock.

        It asks with a shared lock, which needs no write access and blocks no other asker.
        """
        try:
            with self.lock_file(name).open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except FileNotFoundError:
            return False
        except BlockingIOError:
            return True
        return False

    def lock_file(self, name: str) -> Path:
        return self.results / "locks" / digest(name)

    def _name_damage(self, context: ExceptionContext) -> None:
        if why := self.damage_in(context.original_exception):
            raise self.damaged(why)

    @contextmanager
    def _opening(self) -> Iterator[None]:
        try:
            yield
        except DBAPIError as error:
            raise self.refusal(error) from None
        except DatabaseDamaged as damage:  # at this point it is a refusal like any other, with that exit code
            raise Refused(damage.problems) from None

    def _begin_migration(self, connection: Connection) -> None:
        """Open a transaction that covers changes to tables too, so that a killed migration leaves nothing."""
        connection.begin()

    def _version(self) -> str | None:
        with self.engine.connect() as connection:
            if not inspect(connection).has_table(VERSION_TABLE):
                return None
            version = connection.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}"))
        if not isinstance(version, str) or not re.fullmatch("[1-9][0-9]*", version):
            raise self.damaged(f"the table {VERSION_TABLE} holds no version")
        if int(version) > int(SCHEMA_VERSION):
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
            self._begin_migration(connection)
            config.attributes["connection"] = connection
            command.upgrade(config, "head")
            connection.commit()


def reason(error: DBAPIError) -> str:
    """The driver's own words, without the statement and its values."""
    return str(error.orig).strip().partition("\n")[0].rstrip(".")
