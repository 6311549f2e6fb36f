"""The database as a SQLite file."""

import contextlib
import os
import shlex
import sqlite3
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import filelock
import psutil
from sqlalchemy import URL, Connection, Table, create_engine, event, text
from sqlalchemy.dialects.sqlite import insert
from sqlalchemy.exc import DBAPIError

from sweep.storage.database import Database, DatabaseDamaged

FILE = "sweep.db"
BUSY_SECONDS = 120  # deleting a large study in the dashboard takes most of a minute
CLOSING_MILLISECONDS = 3000  # how long closing waits for other processes to end their transactions
DAMAGE = (
    "database disk image is malformed",
    "file is not a database",
    "malformed database schema",
    "unsupported file format",
    "no such table",
    "no such column",
    "Could not decode to UTF-8",
)
NETWORK_FILE_SYSTEMS = ("nfs", "lustre", "gpfs", "beegfs", "ceph", "cifs", "smb", "panfs", "afs", "weka", "9p", "fuse")


class SQLite(Database):
    def __init__(self, results: Path, file: Path) -> None:
        url = URL.create("sqlite", database=str(file))
        super().__init__(results, url, create_engine(url, connect_args={"timeout": BUSY_SECONDS}))
        self._file = file
        self._connected = False
        if self.exists() and not os.access(file.parent, os.W_OK):
            event.listen(self.engine, "do_connect", self._connect_to_read)
        else:
            event.listen(self.engine, "connect", self._choose_journal)
        event.listen(self.engine, "do_connect", lambda *_: self.check_in_place(), insert=True)

    @property
    def address(self) -> str:
        """As a URI, which can spell any path. With mode=rw, another library can't create the file again."""
        return URL.create(
            "sqlite", database=self._file.as_uri(), query={"mode": "rw", "uri": "true"}
        ).render_as_string()

    @property
    def public_address(self) -> str:
        return f"sqlite:///{quote(os.fsencode(self._file), safe=' +/')}"

    def __str__(self) -> str:
        return str(self._file)

    def exists(self) -> bool:
        return self._file.is_file()

    def insert(self, table: Table) -> Any:
        return insert(table)

    def schema_lock(self) -> AbstractContextManager[object]:
        return _SchemaLock(self)

    def way_back(self) -> str:
        return f"Put back a copy of it, or set it aside: {shlex.join(['mv', str(self), f'{self}.damaged'])}"

    def files(self) -> list[Path]:
        return [self._file]

    def close(self) -> None:
        """Move the write-ahead log into the file, so that a copy of the file alone holds everything.

        SQLite does that by itself only for the last connection of all, and not if the folder has moved.
        """
        if self._connected:
            with contextlib.suppress(DBAPIError, DatabaseDamaged, OSError), self.engine.connect() as connection:
                connection.exec_driver_sql(f"PRAGMA busy_timeout={CLOSING_MILLISECONDS}")
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
        self._connected = False
        super().close()

    def damage_in(self, error: BaseException) -> str | None:
        if isinstance(error, UnicodeDecodeError):  # SQLite's own message quotes the damaged bytes
            return "it holds bytes that are not text"
        words = next((words for words in DAMAGE if str(error).startswith(words)), None)
        return str(error) if words and words.startswith("no such") else words

    def verify(self) -> None:
        if self.transact(lambda connection: connection.scalar(text("PRAGMA integrity_check(1)"))) != "ok":
            raise self.damaged("it fails SQLite's integrity check")

    def _begin_migration(self, connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN IMMEDIATE")  # Python's sqlite3 would open none for CREATE TABLE

    def _connect_to_read(self, *_: object) -> sqlite3.Connection:
        """In a folder that isn't ours to write, such as a colleague's or an archive."""
        connect = partial(sqlite3.connect, uri=True, timeout=BUSY_SECONDS, check_same_thread=False)
        connection = connect(f"{self._file.as_uri()}?mode=ro")
        try:
            connection.execute("PRAGMA schema_version")
        except sqlite3.OperationalError:  # it would have to create the write-ahead log, so no writer has it open
            connection.close()
            return connect(f"{self._file.as_uri()}?immutable=1")
        return connection

    def _choose_journal(self, connection: sqlite3.Connection, _: object) -> None:
        """Chooses the journal on each connection, since folders move. A write-ahead log can't work over a network."""
        wanted = "delete" if file_system(self._file).startswith(NETWORK_FILE_SYSTEMS) else "wal"
        if connection.execute("PRAGMA journal_mode").fetchone() != (wanted,):
            with filelock.FileLock(self.lock_file("journal")):  # SQLite doesn't wait its turn for this change
                connection.execute(f"PRAGMA journal_mode={wanted}")
        if wanted == "wal":
            # A power cut can then lose the last commits, which the outcome files restore, but can't damage the file.
            connection.execute("PRAGMA synchronous=NORMAL")
        self._connected = True


class _SchemaLock:
    """A file lock that checks the results folder first, since filelock would create a missing one."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = filelock.FileLock(database.lock_file("schema"))

    def __enter__(self) -> None:
        self._database.check_in_place()
        self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        self._lock.release()


def file_system(path: Path) -> str:
    parents = {str(parent) for parent in path.resolve().parents}
    mounts = [mount for mount in reversed(psutil.disk_partitions(all=True)) if mount.mountpoint in parents]
    return max(mounts, key=lambda mount: len(mount.mountpoint)).fstype if mounts else ""
