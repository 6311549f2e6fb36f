"""Reading and writing our tables."""

import json
import weakref
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Executable, Row, Select, Table, delete, select, update

from sweep.model import Outcome, Params, Run
from sweep.storage import tables
from sweep.storage.database import Database, Value
from sweep.storage.folders import UNREADABLE
from sweep.storage.records import decode_outcome, decode_run, encode

CHUNK = 500  # keys in one statement

Change = tuple[Executable, Sequence[Mapping[str, Any]] | None]  # a statement, and the rows to repeat it with


@dataclass(frozen=True)
class StoredSweep:
    """A sweep's definition as last run. Its folder is kept in two ways, since either it or the results may move."""

    name: str
    document: Mapping[str, Any]
    here: str = "."
    here_from_results: str = "."
    file: str | None = None  # its name in that folder; None for a preset or a mapping
    imported: bool = False  # its runs were trained elsewhere, and the document says how to score and group them


@dataclass(frozen=True)
class Activity:
    running: tuple[str, ...] = ()
    generation: str | None = None
    shown: str | None = None


@dataclass(frozen=True)
class History:
    """What a search or race has decided, and the score by which it did."""

    proposals: Sequence[Params]
    scoring: Mapping[str, Any]
    budgets: Sequence[int] = ()
    revision: int = 1  # of the way that scores are worked out


class Store:
    """Reads as empty, and creates nothing, while the database or its tables don't exist.

    Reading raises `DatabaseDamaged` for a row that can't be decoded.
    """

    def __init__(self, database: Database) -> None:
        self.database = database
        self.results = database.results
        self._open = False
        self._closing = weakref.finalize(self, database.close)  # at the latest when the process exits
        if database.has_tables():
            self.create()

    def create(self) -> None:
        self.database.prepare()
        self._open = True

    def close(self) -> None:
        self._closing.detach()
        self.database.close()

    def sweeps(self) -> dict[str, StoredSweep]:
        rows = self._rows(select(tables.sweeps).order_by(tables.sweeps.c.name))
        found = self._decoded(tables.sweeps, rows, lambda row: StoredSweep(**json.loads(row.definition)))
        return {sweep.name: sweep for sweep in found.values()}

    def save_sweep(self, sweep: StoredSweep) -> None:
        self._write(self._upsert(tables.sweeps, [{"name": sweep.name, "definition": encode(sweep), "running": "[]"}]))

    def activity(self, sweep: str) -> Activity:
        rows = self._rows(select(tables.sweeps).where(tables.sweeps.c.name == sweep))
        found = self._decoded(
            tables.sweeps, rows, lambda r: Activity(tuple(json.loads(r.running)), r.generation, r.shown)
        )
        return next(iter(found.values()), Activity())

    def mark(self, sweep: str, **activity: Any) -> None:
        """Set some fields of the sweep's `Activity`."""
        if "running" in activity:
            activity["running"] = encode(activity["running"])
        self._write((update(tables.sweeps).where(tables.sweeps.c.name == sweep).values(activity), None))

    def outcomes(self, keys: Collection[str]) -> dict[str, Outcome]:
        return self._decoded(
            tables.runs, self._runs(keys, tables.runs.c.outcome), lambda row: decode_outcome(row.outcome)
        )

    def runs(self, keys: Collection[str]) -> dict[str, Run]:
        return self._decoded(tables.runs, self._runs(keys, tables.runs.c.run), lambda row: decode_run(row.run))

    def keys(self, prefix: str = "") -> list[str]:
        key = tables.runs.c.key
        return [row.key for row in self._rows(select(key).where(key.startswith(prefix, autoescape=True)))]

    def members(self, sweep: str) -> dict[str, str]:
        """The configuration of each run that the sweep has started or used."""
        rows = self._rows(select(tables.members).where(tables.members.c.sweep == sweep))
        return {row.key: row.config for row in rows}

    def record(self, sweep: str, finished: Iterable[tuple[Run, Outcome]], members: Mapping[str, str]) -> None:
        rows = [{"key": run.key, "run": encode(run), "outcome": encode(outcome)} for run, outcome in finished]
        joined = [{"sweep": sweep, "key": key, "config": config} for key, config in members.items()]
        self._write(self._upsert(tables.runs, rows), self._upsert(tables.members, joined))

    def histories(self, sweep: str) -> dict[str, History]:
        table = tables.searches
        rows = self._rows(select(table.c.scope, table.c.history).where(table.c.sweep == sweep))
        return self._decoded(table, rows, lambda row: History(**json.loads(row.history)))

    def save_history(self, sweep: str, scope: str, history: History) -> None:
        self._write(self._upsert(tables.searches, [{"sweep": sweep, "scope": scope, "history": encode(history)}]))

    def forget(self, sweep: str, members: Collection[str], runs: Collection[str]) -> None:
        """Take `members` out of the sweep, and delete `runs` altogether."""
        leaving = delete(tables.members).where(tables.members.c.sweep == sweep)
        self._write(
            *((leaving.where(tables.members.c.key.in_(keys)), None) for keys in _chunks(members)),
            *((delete(tables.runs).where(tables.runs.c.key.in_(keys)), None) for keys in _chunks(runs)),
        )

    def delete_sweep(self, sweep: str) -> None:
        self._write(
            (delete(tables.searches).where(tables.searches.c.sweep == sweep), None),
            (delete(tables.sweeps).where(tables.sweeps.c.name == sweep), None),
        )

    def _decoded(self, table: Table, rows: Iterable[Row[Any]], decode: Callable[[Row[Any]], Value]) -> dict[str, Value]:
        """Each row decoded, by the value of its first column."""
        found = {}
        for row in rows:
            try:
                found[row[0]] = decode(row)
            except UNREADABLE:
                raise self.database.damaged(f"the row {row[0]!r} of {table.name} can't be read") from None
        return found

    def _runs(self, keys: Collection[str], column: Any) -> Iterator[Row[Any]]:
        for chunk in _chunks(keys):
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


def _chunks(keys: Collection[str]) -> Iterator[list[str]]:
    ordered = list(keys)
    return (ordered[start : start + CHUNK] for start in range(0, len(ordered), CHUNK))
