"""The database on a PostgreSQL server, which may restart while a sweep runs."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Table, create_engine, inspect, text
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.exc import ArgumentError, DBAPIError, OperationalError

from sweep.model import digest
from sweep.search_spaces.problems import Refused, pip_install
from sweep.storage.database import VERSION_TABLE, Database, Held, Value

PATIENCE = 600.0  # seconds to wait for a server that has gone away
PAUSE = 0.5
DAMAGE = ("42P01", "42703", "XX001", "XX002")  # a missing table or column, and corrupt data or index
# So that the server frees, within two minutes, the lock of a coordinator whose machine has vanished.
KEEPALIVES = {"tcp_keepalives_idle": 60, "tcp_keepalives_interval": 10, "tcp_keepalives_count": 6}
# So that we notice, within a minute, a server whose machine has vanished. The URL may say otherwise.
TIMEOUTS = {"connect_timeout": "10", "keepalives_idle": "20", "keepalives_interval": "5", "tcp_user_timeout": "60000"}


class PostgreSQL(Database):
    def __init__(self, results: Path, url: URL) -> None:
        url = url.set(drivername="postgresql+psycopg")
        try:
            engine = create_engine(_with_timeouts(url), pool_pre_ping=True)
        except ImportError:
            raise Refused(f"PostgreSQL needs its driver: run {pip_install('postgres')}.") from None
        except ArgumentError:
            raise Refused("The host or port after the ? in the database's URL is not valid.") from None
        super().__init__(results, url, engine)

    @property
    def address(self) -> str:
        return _with_timeouts(self.url).render_as_string(hide_password=False)

    def __str__(self) -> str:
        return self.public_address

    def exists(self) -> bool:
        try:
            with self.engine.connect() as connection:
                return inspect(connection).has_table(VERSION_TABLE)
        except DBAPIError as error:
            raise self.refusal(error) from None

    def way_back(self) -> str:
        return "Restore it from a backup, or give a new, empty database as --storage."

    def damage_in(self, error: BaseException) -> str | None:
        return str(error).partition("\n")[0] if getattr(error, "sqlstate", None) in DAMAGE else None

    def verify(self) -> None:
        """The server looks after its own files."""

    def insert(self, table: Table) -> Any:
        return insert(table)

    def transact(self, work: Callable[[Connection], Value]) -> Value:
        deadline = time.monotonic() + PATIENCE
        while True:
            try:
                return super().transact(work)
            except OperationalError:
                if time.monotonic() > deadline or not self.waiting():
                    raise
                time.sleep(PAUSE)

    def schema_lock(self) -> AbstractContextManager[object]:
        return _AdvisoryLock(self, "schema", PATIENCE)

    @contextmanager
    def lock(self, name: str, wait: float) -> Iterator[None]:
        """Also takes the results folder's lock, since a restart of the server releases its lock for a moment."""
        with super().lock(name, wait), _AdvisoryLock(self, name, wait):
            yield

    def is_locked(self, name: str) -> bool:
        query = text("SELECT pg_try_advisory_xact_lock_shared(:key)")
        return not self.transact(lambda connection: connection.scalar(query, {"key": _key(name)}))


class _AdvisoryLock:
    """Held on a connection of its own, and taken again if the server restarts."""

    def __init__(self, database: PostgreSQL, name: str, wait: float) -> None:
        self._database = database
        self._name = name
        self._wait = wait
        self._connection: Connection | None = None

    def __enter__(self) -> None:
        deadline = time.monotonic() + self._wait
        while not self._take():
            if time.monotonic() >= deadline:
                raise Held(self._name)
            time.sleep(0.05)
        self._released = threading.Event()
        self._keeper = threading.Thread(target=self._keep, daemon=True)
        self._keeper.start()

    def __exit__(self, *_: object) -> None:
        self._released.set()
        self._keeper.join()
        with contextlib.suppress(DBAPIError):
            if self._connection is not None:
                self._connection.execute(text("SELECT pg_advisory_unlock_all()"))
        self._drop()

    def _take(self) -> bool:
        connection = self._connection = self._database.engine.connect().execution_options(isolation_level="AUTOCOMMIT")
        for setting, value in KEEPALIVES.items():
            connection.execute(text(f"SET {setting} = {value}"))
        if connection.scalar(text("SELECT pg_try_advisory_lock(:key)"), {"key": _key(self._name)}):
            return True
        self._drop()
        return False

    def _keep(self) -> None:
        while not self._released.wait(PAUSE):
            try:
                if self._connection is None:
                    self._take()
                else:
                    self._connection.execute(text("SELECT 1"))
            except DBAPIError:
                self._drop()

    def _drop(self) -> None:
        if self._connection is not None:
            self._connection.invalidate()  # never back to the pool with a lock on it
            self._connection.close()
            self._connection = None


def _with_timeouts(url: URL) -> URL:
    return url.set(query={**TIMEOUTS, **url.query})


def _key(name: str) -> int:
    return int(digest(f"rl-sweep {name}")[:15], 16)
