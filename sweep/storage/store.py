"""Reading and writing our tables."""

import contextlib
import json
import weakref
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import starmap
from typing import Any

from sqlalchemy import Executable, Row, Select, Table, delete, exists, select, update

from sweep.model import Outcome, Run, Scoring
from sweep.search_spaces.problems import Refused
from sweep.storage import decisions, tables
from sweep.storage.curves import Columns
from sweep.storage.database import Database, Value
from sweep.storage.folders import UNREADABLE
from sweep.storage.records import decode_outcome, decode_run, encode
from sweep.storage.rows import learn_scores, to_row

CHUNK = 500  # keys in one statement
CHUNK_OF_FORMAT_1 = 10  # its rows hold whole curves as text
COLUMNS_AT_ONCE = 200

Change = tuple[Executable, Sequence[Mapping[str, Any]] | None]  # a statement, and the rows to repeat it with


@dataclass(frozen=True)
class StoredSweep:
    """A sweep's definition as last run.

    Its folder is stored as an absolute and a relative path, since either may move.
    """

    name: str
    document: Mapping[str, Any]
    here: str = "."
    here_from_results: str = "."
    file: str | None = None  # its name in that folder; None for a preset or a mapping
    imported: bool = False  # its runs were trained elsewhere, and the document says how to score and group them


@dataclass(frozen=True)
class Activity:
    """What a sweep's coordinator is doing, or left undone."""

    # Each running run's latest step, latest score and seconds left, any of which may be None.
    running: Mapping[str, Sequence[float | None]] = field(default_factory=dict)
    rerun_token: str | None = None  # of a rerun that has not finished
    shown: str | None = None  # a digest of the results that the report page last showed


class Store:
    """Reads as empty, and creates nothing, while the database or its tables don't exist.

    Reading raises `DatabaseDamaged` for a row that can't be decoded. An older format is migrated by `create`, or when
    outcomes are first read. One that can't be written to is read as it is.
    """

    def __init__(self, database: Database) -> None:
        self.database = database
        self.results = database.results
        weakref.finalize(self, database.close)  # at the latest when the process exits
        self._open = database.has_tables()
        self._current: bool | None = None  # whether the tables are in today's format, once that is settled
        self._recorded: set[str] = set()

    def create(self) -> None:
        self.database.prepare()
        self._open = self._current = True

    def keep_format(self) -> None:
        """Keeps reading from migrating the database. Call it for a database that this command must not change."""
        self._current = self._open and self.database.is_current()

    def close(self) -> None:
        """Reading a curve afterwards opens the database again."""
        self.database.close()

    def sweeps(self) -> dict[str, StoredSweep]:
        rows = self._rows(select(tables.sweeps).order_by(tables.sweeps.c.name))
        found = self._decoded(tables.sweeps, rows, lambda row: StoredSweep(**json.loads(row.definition)))
        return {sweep.name: sweep for sweep in found.values()}

    def save_sweep(self, sweep: StoredSweep) -> None:
        self._write(self._upsert(tables.sweeps, [{"name": sweep.name, "definition": encode(sweep), "running": "[]"}]))

    def activity(self, sweep: str) -> Activity:
        rows = self._rows(select(tables.sweeps).where(tables.sweeps.c.name == sweep))
        return self._decoded(tables.sweeps, rows, _activity).get(sweep, Activity())

    def mark(self, sweep: str, **activity: Any) -> None:
        """Set some fields of the sweep's `Activity`."""
        if "running" in activity:
            activity["running"] = encode(activity["running"])
        self._write((update(tables.sweeps).where(tables.sweeps.c.name == sweep).values(activity), None))

    def outcomes(self, keys: Collection[str]) -> dict[str, Outcome]:
        """The recorded outcomes of these runs. Their curves are read when they are asked for."""
        rows = self._runs(keys, tables.runs.c.outcome, CHUNK if self._try_to_migrate() else CHUNK_OF_FORMAT_1)
        return self._decoded(tables.runs, rows, self._decode_outcome)

    def runs(self, keys: Collection[str]) -> dict[str, Run]:
        return self._decoded(tables.runs, self._runs(keys, tables.runs.c.run), lambda row: decode_run(row.run))

    def keys(self, prefix: str = "") -> list[str]:
        key = tables.runs.c.key
        return [row.key for row in self._rows(select(key).where(key.startswith(prefix, autoescape=True)))]

    def members(self, sweep: str) -> dict[str, str]:
        """The configuration of each run that the sweep has started or used."""
        rows = self._rows(select(tables.members).where(tables.members.c.sweep == sweep))
        return {row.key: row.config for row in rows}

    def record(
        self,
        sweep: str,
        finished: Iterable[tuple[Run, Outcome]],
        members: Mapping[str, str],
        scorings: Collection[Scoring] = (Scoring(),),
    ) -> dict[str, Outcome]:
        """Stores the `finished` runs, and notes that the sweep uses `members`.

        `members` maps runs' keys to configurations' keys. The database keeps each run's score under each of `scorings`,
        and the curves that those need.

        Returns the stored outcomes by key. Keep these in place of the ones that you passed, since their curves stay on
        disk.
        """
        rows: list[dict[str, str]] = []
        columns: list[dict[str, Any]] = []
        for run, outcome in finished:
            row = to_row(outcome, scorings, self.results / run.dir)
            rows.append({"key": run.key, "run": encode(run), "outcome": row.text})
            columns += row.column_rows(run.key)
            if len(columns) >= COLUMNS_AT_ONCE:  # they mean nothing until a row refers to them
                self._write(self._upsert(tables.curves, columns))
                columns = []
        joined = [{"sweep": sweep, "key": key, "config": config} for key, config in members.items()]
        changes = {tables.curves: columns, tables.runs: rows, tables.members: joined}
        self._write(*starmap(self._upsert, changes.items()))
        self._recorded.update(row["key"] for row in rows)
        return {row["key"]: self._outcome(row["key"], row["outcome"]) for row in rows}

    def keep_scores(self, sweep: str, scorings: Collection[Scoring]) -> None:
        """Stores the scores and curves that `scorings` need, for runs recorded before `score` was edited."""
        runs = tables.runs.c
        for stored in self._runs(self.members(sweep), runs.outcome):
            [(key, outcome)] = self._decoded(tables.runs, [stored], self._decode_outcome).items()
            if learn_scores(outcome, scorings):
                row = to_row(outcome, scorings, self.results / f"runs/{key}")
                # Another sweep may have replaced the outcome meanwhile.
                unchanged = update(tables.runs).where(runs.key == key, runs.outcome == stored.outcome)
                self._write(
                    self._upsert(tables.curves, row.column_rows(key)), (unchanged.values(outcome=row.text), None)
                )

    def drop_replaced_curves(self) -> None:
        """Deletes the curves of outcomes that `record` replaced.

        `record` leaves them, since a reader may be using them.
        """
        runs, curves = tables.runs.c, tables.curves.c
        unused = delete(tables.curves).where(
            ~exists().where(runs.key == curves.key, runs.outcome.contains(curves.name))
        )
        if self._recorded:
            self._write(*((unused.where(curves.key.in_(keys)), None) for keys in chunks(self._recorded)))
        self._recorded.clear()

    def logs(self, sweep: str) -> dict[str, decisions.Log]:
        """The sweep's decision logs by their scopes: for each, the longer of the database's copy and the file's."""
        table = tables.searches
        rows = self._rows(select(table.c.scope, table.c.history).where(table.c.sweep == sweep))
        logs = self._decoded(table, rows, lambda row: decisions.decode_log(row.history))
        filed = decisions.read_files(self.results, sweep, spare=logs)
        return logs | {scope: max(logs.get(scope, ()), log, key=decisions.length) for scope, log in filed.items()}

    def save_log(self, sweep: str, scope: str, log: decisions.Log) -> None:
        decisions.write_file(self.results, sweep, scope, log)
        row = {"sweep": sweep, "scope": scope, "history": decisions.encode_log(log)}
        self._write(self._upsert(tables.searches, [row]))

    def forget(self, sweep: str, members: Collection[str], runs: Collection[str]) -> None:
        """Take `members` out of the sweep, and delete `runs` altogether."""
        leaving = delete(tables.members).where(tables.members.c.sweep == sweep)
        self._write(
            *((leaving.where(tables.members.c.key.in_(keys)), None) for keys in chunks(members)),
            *(
                (delete(table).where(table.c.key.in_(keys)), None)
                for table in (tables.runs, tables.curves)
                for keys in chunks(runs)
            ),
        )

    def delete_sweep(self, sweep: str) -> None:
        decisions.delete_files(self.results, sweep)
        self._write(
            (delete(tables.searches).where(tables.searches.c.sweep == sweep), None),
            (delete(tables.sweeps).where(tables.sweeps.c.name == sweep), None),
        )

    def _try_to_migrate(self) -> bool:
        """Whether the tables are in today's format afterwards."""
        if self._current is None and self._open:
            self._current = False
            with contextlib.suppress(Refused, OSError):  # as in a read-only folder, or on a full disk
                self.create()
        return bool(self._current)

    def _decode_outcome(self, row: Row[Any]) -> Outcome:
        return self._outcome(row.key, row.outcome)

    def _outcome(self, key: str, text: str) -> Outcome:
        return decode_outcome(text, self.results / f"runs/{key}", partial(self._columns, key))

    def _columns(self, key: str, names: Collection[str]) -> Columns:
        if not all(file.exists() for file in self.database.files()):  # connecting would create it again
            return {}
        curves = tables.curves.c
        rows = self._rows(select(curves.name, curves.numbers).where(curves.key == key, curves.name.in_(names)))
        return {row.name: row.numbers for row in rows}

    def _decoded(self, table: Table, rows: Iterable[Row[Any]], decode: Callable[[Row[Any]], Value]) -> dict[str, Value]:
        """Each row decoded, by the value of its first column."""
        found = {}
        for row in rows:
            try:
                found[row[0]] = decode(row)
            except UNREADABLE:
                raise self.database.damaged(f"the row {row[0]!r} of {table.name} can't be read") from None
        return found

    def _runs(self, keys: Collection[str], column: Any, size: int = CHUNK) -> Iterator[Row[Any]]:
        for chunk in chunks(keys, size):
            yield from self._rows(select(tables.runs.c.key, column).where(tables.runs.c.key.in_(chunk)))

    def _rows(self, query: Select[*tuple[Any, ...]]) -> Sequence[Row[Any]]:
        return self.database.transact(lambda connection: connection.execute(query).all()) if self._open else []

    def _upsert(self, table: Table, rows: Sequence[Mapping[str, Any]]) -> Change | None:
        if not rows:
            return None
        insert = self.database.insert(table)
        changes = {name: insert.excluded[name] for name in rows[0] if not table.c[name].primary_key}
        return insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=changes), rows

    def _write(self, *changes: Change | None) -> None:
        """All or nothing."""
        self.database.transact(lambda connection: [connection.execute(*change) for change in changes if change])


def _activity(row: Row[Any]) -> Activity:
    running = json.loads(row.running)
    if isinstance(running, list):  # format 1 has only the runs' keys
        running = dict.fromkeys(running, (None, None, None))
    return Activity(running, row.rerun_token, row.shown)


def chunks(keys: Collection[str], size: int = CHUNK) -> Iterator[list[str]]:
    ordered = list(keys)
    return (ordered[start : start + size] for start in range(0, len(ordered), size))
