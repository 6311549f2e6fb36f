"""Keeps Optuna's studies and the report page in line with the results, without holding up the workers."""

import contextlib
import html
import json
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sweep.files import encodable, replacing, write_whole
from sweep.model import GroupResults, SweepResults, digest
from sweep.planning.plan import Plan, make_stored_plan
from sweep.planning.renewal import Renewal
from sweep.planning.survey import read_results
from sweep.report.numbers import timestamp
from sweep.search_spaces.problems import Refused
from sweep.storage.database import Database, DatabaseDamaged, Held
from sweep.storage.faults import STORAGE_FAULTS
from sweep.storage.locks import is_running, repair_lock_name
from sweep.storage.store import Store
from sweep.studies.stamps import in_line, subjects, unfinished_sweeps
from sweep.version import VERSION

if TYPE_CHECKING:
    from sweep.studies.view import Studies

LEAST_PAUSE = 2.0
RETRY_PAUSE = 60.0  # seconds before studies that failed to update are tried again
PAUSE_PER_SECOND_SPENT = 10  # so that following the sweep takes a tenth of one core at most
OUTDATED = b'<p class="caution" id="outdated">'


class StudyView:
    def __init__(self, plan: Plan, say: Callable[[str], None] = lambda _: None) -> None:
        self._plan, self._store, self._say = plan, plan.store, say
        self._renewal = Renewal(plan)
        self._thread: threading.Thread | None = None
        self._state: object = None
        self._owes_figure = False
        self._cancel = threading.Event()
        self._due = time.monotonic() + LEAST_PAUSE

    def refresh(self, state: object, snapshot: Callable[[], SweepResults]) -> None:
        """Starts an update in the background, if one is due and `state` has changed since the last one."""
        if time.monotonic() < self._due or (self._thread and self._thread.is_alive()):
            return
        if state == self._state and not self._owes_figure:
            return
        self._state = state
        began = time.thread_time()
        results = snapshot()
        self._thread = threading.Thread(target=self._update, args=(results, time.thread_time() - began), daemon=True)
        self._thread.start()

    def finish(self, results: SweepResults, stop: Callable[[], bool] = lambda: False) -> list[str]:
        """Updates the studies completely, unless `stop` cuts that short. Returns warnings."""
        database = self._store.database
        with _naming_damage(database):
            results = self._renewal.without_old(results, live=False)
            if self._thread is not None:
                self._cancel.set()
                self._thread.join()
            elif stop() or in_line(database.engine, results, self._plan.left_out):
                return []
            with contextlib.closing(self._studies):
                database.check_in_place()
                warnings = self._studies.sync(results, final=True, stop=stop)
        if warnings:
            database.verify()  # if the database is damaged, say so now, since the next run would fail too
        return warnings

    def remove(self) -> None:
        with _naming_damage(self._store.database), contextlib.closing(self._studies):
            self._studies.remove(self._plan.name)

    @cached_property
    def _studies(self) -> "Studies":
        from sweep.studies.view import Studies

        database = self._store.database
        return Studies(database.address, database.schema_lock(), _figures, self._plan.left_out, self._say)

    def _update(self, results: SweepResults, spent: float) -> None:
        self._due = inf  # an update that raises is not repeated
        began, first = time.thread_time(), "_studies" not in vars(self)
        # `finish` reports such a fault.
        with contextlib.suppress(*STORAGE_FAULTS), _naming_damage(self._store.database):
            self._studies.sync(self._renewal.without_old(results, live=True), stop=self._cancel.is_set)
            self._owes_figure = self._studies.owes_figure
        spent += 0 if first else time.thread_time() - began  # the first update mostly imports libraries
        self._due = time.monotonic() + max(LEAST_PAUSE, spent * PAUSE_PER_SECOND_SPENT)


def catch_up(store: Store, sweeps: Iterable[str] | None = None) -> Iterator[str]:
    """Updates the studies of these sweeps, or of all sweeps, except those that are running. Yields warnings."""
    for name in store.sweeps() if sweeps is None else sweeps:
        has_writer = partial(is_running, store, name)
        try:
            with store.database.lock(repair_lock_name(name), wait=0):
                if not has_writer() and not (plan := make_stored_plan(store, name)).problems:
                    yield from StudyView(plan).finish(read_results(plan), stop=has_writer)
        except DatabaseDamaged:
            raise
        except (Held, Refused):
            continue


def keep_catching_up(store: Store, warn: Callable[[str], None]) -> None:
    """Runs for ever, and updates the studies of each sweep whose coordinator dies."""
    tried: dict[str, float] = {}
    while True:
        time.sleep(LEAST_PAUSE)
        with contextlib.suppress(*STORAGE_FAULTS, Refused):  # the dashboard shows such a fault, and it may pass
            if not store.database.exists():
                continue
            unfinished = unfinished_sweeps(store.database.engine)
            idle = {name for name in unfinished if not is_running(store, name)}
            tried = {name: at for name, at in tried.items() if name in idle and time.monotonic() - at < RETRY_PAUSE}
            if due := idle - tried.keys():
                tried |= dict.fromkeys(due, time.monotonic())
                for warning in catch_up(store, due & store.sweeps().keys()):
                    warn(warning)


@contextlib.contextmanager
def _naming_damage(database: Database) -> Iterator[None]:
    """Turns the various errors that Optuna raises on a damaged database into `DatabaseDamaged`."""
    try:
        yield
    except Exception as error:
        if type(error) in (json.JSONDecodeError, LookupError):  # SQLAlchemy's, for an unknown state or direction
            raise database.damaged("a row of Optuna's tables can't be read") from None
        database.check_in_place()
        database.verify()
        raise


def _figures(group: GroupResults, env: str | None, final: bool) -> dict[str, Any]:
    """Returns the dashboard's figures. The importance figure is drawn only at the end, since it fits a model."""
    from sweep.report import figures

    return {"stability": figures.stability(group, env), "importance": figures.importance(group, env) if final else None}


def page_path(results: Path, sweep: str) -> Path:
    return results / f"{sweep}.html"


def outdate_page(store: Store, sweep: str, reference: str) -> None:
    """Marks the report page as out of date, in case this command is killed before it writes a new one."""
    path = page_path(store.results, sweep)
    with contextlib.suppress(OSError):
        before, body, after = path.read_bytes().partition(b"<body>")
        if body and not after.startswith(OUTDATED):
            notice = (
                f"<b>This page is out of date.</b> Training went on from {timestamp()}, after it was written. "
                f"To write it again: <code>sweep report {html.escape(encodable(reference))}</code></p>"
            )
            store.mark(sweep, shown=None)
            with replacing(path) as draft:
                draft.write_bytes(b"".join([before, body, OUTDATED, notice.encode(), after]))


def refresh_page(store: Store, results: SweepResults) -> None:
    """Write the report page, unless it already shows these results."""
    studies = [subject.fingerprint() for subject in subjects(results).values()]
    runs = [(r.run.key, r.state, r.outcome and r.outcome.seconds) for group in results.groups for r in group.runs]
    shown = digest([VERSION, results.definition, results.reference, results.notices, studies, runs])
    path = page_path(results.folder, results.name)
    if shown != store.activity(results.name).shown or not path.exists():
        from sweep.report import page
        from sweep.report.comparison.page import renewed_comparison

        text = page.render(results, comparison=renewed_comparison(path, results))
        store.database.check_in_place()
        write_whole(path, text)
        store.mark(results.name, shown=shown)
