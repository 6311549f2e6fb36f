"""The database as a SQLite file."""

import os
import sqlite3
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Any

import filelock
import psutil
from sqlalchemy import URL, Connection, Table, create_engine, event
from sqlalchemy.dialects.sqlite import insert

from sweep.storage.database import Database

FILE = "sweep.db"
BUSY_SECONDS = 120  # deleting a large study in the dashboard takes most of a minute
NETWORK_FILE_SYSTEMS = ("nfs", "lustre", "gpfs", "beegfs", "ceph", "cifs", "smb", "panfs", "afs", "weka", "9p", "fuse")


class SQLite(Database):
    def __init__(self, results: Path, file: Path) -> None:
        url = URL.create("sqlite", database=str(file))
        super().__init__(results, url, create_engine(url, connect_args={"timeout": BUSY_SECONDS}))
        self._file = file
        if self.exists() and not os.access(file.parent, os.W_OK):
            event.listen(self.engine, "do_connect", self._connect_to_read)
        else:
            event.listen(self.engine, "connect", self._choose_journal)

    def __str__(self) -> str:
        return str(self._file)

    def exists(self) -> bool:
        return self._file.is_file()

    def insert(self, table: Table) -> Any:
        return insert(table)

    def schema_lock(self) -> AbstractContextManager[object]:
        return filelock.FileLock(self.lock_file("schema"))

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
        """A write-ahead log needs shared memory, which hosts lack. Chosen on every connection, as folders move."""
        wanted = "delete" if file_system(self._file).startswith(NETWORK_FILE_SYSTEMS) else "wal"
        if connection.execute("PRAGMA journal_mode").fetchone() != (wanted,):
            with filelock.FileLock(self.lock_file("journal")):  # SQLite doesn't wait its turn for this change
                connection.execute(f"PRAGMA journal_mode={wanted}")
        if wanted == "wal":
            # A power cut can then lose the last commits, which the outcome files restore, but can't damage the file.
            connection.execute("PRAGMA synchronous=NORMAL")


def file_system(path: Path) -> str:
    parents = {str(parent) for parent in path.resolve().parents}
    mounts = [mount for mount in reversed(psutil.disk_partitions(all=True)) if mount.mountpoint in parents]
    return max(mounts, key=lambda mount: len(mount.mountpoint)).fstype if mounts else ""
