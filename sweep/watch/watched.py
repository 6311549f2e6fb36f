"""One sweep as `sweep watch` sees it. It reads only when a page asks, and repeats costly work only after a change."""

import contextlib
import json
import os
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from sweep import stopping
from sweep.analysis.stability import curve_to_draw, metrics_of
from sweep.lookup import newest_log
from sweep.model import RunResult, SweepResults, digest
from sweep.planning.plan import Plan
from sweep.planning.renewal import Renewal
from sweep.planning.survey import count_states, read_results
from sweep.report import explorer, page
from sweep.report.comparison.page import renewed_comparison
from sweep.report.documents import finite
from sweep.report.plots.style import Json, short
from sweep.search_spaces.problems import Refused
from sweep.storage import stops
from sweep.storage.folders import RunFolder
from sweep.storage.records import encode
from sweep.trainers.sources import Source
from sweep.views import page_path
from sweep.watch.allowance import Allowance
from sweep.watch.growing import GrowingCurves
from sweep.watch.status import CoordinatorState, status_of

SHARE = 0.012  # of a core, for each of: reading the results, writing the page, and reading scripts' output again
LOOK_ANYWAY = 30.0  # seconds after which the results are read again without a sign of change, as after `sweep merge`
LOG_BYTES = 60_000


@dataclass(frozen=True)
class _Reading:
    """The results at one moment."""

    results: SweepResults
    renewed: SweepResults  # the same, but a run that a rerun has yet to replace counts as unfinished
    command: str  # which goes on with the sweep
    runs: Mapping[str, RunResult]  # by the ids that the page knows them by
    table: str  # the JSON of `explorer.run_table`
    version: str


class WatchedSweep:
    def __init__(self, open_plan: Callable[[], Plan]) -> None:
        """Raises `Refused`, here and in every method, while the sweep or its results can't be read."""
        self._open_plan = open_plan
        self._plan = self._open()
        # A store that was opened before its tables existed stays empty, so the first request opens it again.
        self._origin = self._origin_now() if self._plan.name in self._plan.store.sweeps() else None
        self._surveys, self._pages, self._rereads = Allowance(SHARE), Allowance(SHARE), Allowance(SHARE)
        self._signs: tuple[object, object] = None, None
        self._growing: dict[tuple[str, Source | None], GrowingCurves] = {}
        self._reading: _Reading | None = None
        self._page, self._page_version = "", ""
        self._colours: page.Colours = {}
        self._turns = count(1)
        self._coordinator = CoordinatorState()

    def overview(self) -> Json:
        """The sweep's progress, in words."""
        reading = self._refresh()
        has_begun = any(result.so_far or result.outcome for result in reading.runs.values())
        status = status_of(reading.renewed, self._coordinator, reading.command, has_begun)
        return {"progress": page.progress(reading.renewed), "status": status}

    def state(self) -> Json:
        """What an open page asks for every few seconds. `runs` and `page` change when it should fetch those again."""
        overview = self.overview()
        reading = self._current()
        self._write_page(reading)
        coordinator, folder = self._coordinator, self._plan.store.results
        seconds = coordinator.pulse.seconds if coordinator.pulse else {}
        seconds = {key: now + RunFolder.of(folder, key).spent().seconds for key, now in seconds.items()}
        running = {short(key): [*map(finite, latest), seconds.get(key)] for key, latest in coordinator.latest.items()}
        stopped = [short(key) for key in stops.runs_of(stops.read(folder))]
        return overview | {"running": running, "stopped": stopped, "runs": reading.version, "page": self._page_version}

    def page(self) -> str:
        self._write_page(self._refresh())
        return self._page

    def run_table(self) -> str:
        return self._current().table

    def curves(self, metric: str, ids: Iterable[str]) -> Json:
        """Runs that the sweep no longer has are left out."""
        runs = self._current().runs
        chosen = {each: runs[each] for each in ids if each in runs}
        self._catch_up(chosen.values())
        return explorer.curve_table((each, curve_to_draw(result, metric)) for each, result in chosen.items())

    def details(self, id: str) -> Json:
        """Every curve of one run, and the end of its log."""
        result = self._run(id)
        self._catch_up([result])
        curves = explorer.curve_table((name, curve_to_draw(result, name)) for name in metrics_of(result))
        try:
            log = RunFolder(newest_log(self._folder(result)).parent).tail(lines=500, size=LOG_BYTES)
        except (Refused, OSError):
            log = ""
        return curves | {"log": log}

    def stop(self, id: str, undo: bool) -> list[str]:
        """As `sweep stop`. This is the only method that writes anything."""
        store, result = self._plan.store, self._run(id)
        whole_config = undo and stops.of_config(self._plan.name, result.config) in stops.read(store.results)
        return list(stopping.stop(store, result.run.key, whole_config, undo, wait=False))

    @property
    def _filed_page(self) -> Path:
        return page_path(self._plan.store.results, self._plan.name)

    def _open(self) -> Plan:
        plan = self._open_plan()
        if plan.problems:
            raise Refused(plan.problems)
        plan.store.keep_format()
        return plan

    def _origin_now(self) -> object:
        """A value that changes when the sweep file is edited, another version is run, or the database is replaced."""
        plan, database = self._plan, self._plan.store.database
        files = [status and status.st_ino for status in map(_status, database.files())]
        stored = plan.store.sweeps().get(plan.name) if all(files) else None
        return _changed_at(plan.definition.path), files, stored, stored is None and database.has_tables()

    def _current(self) -> _Reading:
        return self._reading or self._refresh()

    def _refresh(self) -> _Reading:
        if (origin := self._origin_now()) != self._origin:
            self._plan, self._origin = self._open(), origin
        now = self._coordinator = CoordinatorState.read(self._plan.store, self._plan.name)
        rare = origin, now.is_running, stops.read(self._plan.store.results), _changed_at(self._filed_page)
        frequent = set(now.latest), now.pulse and now.pulse.ended, time.monotonic() // LOOK_ANYWAY
        if self._reading is None or rare != self._signs[0]:
            self._reading, self._pages = self._read(at_once=True), Allowance(SHARE)
        elif frequent != self._signs[1] and self._surveys.allows:
            with self._surveys.spending():
                self._reading = self._read(at_once=False)
        else:
            return self._reading
        self._signs = rare, frequent
        return self._reading

    def _read(self, at_once: bool) -> _Reading:
        results, earlier, self._growing = read_results(self._plan), self._growing, {}
        begun: set[str] = set()
        with contextlib.suppress(OSError):
            begun = set(os.listdir(results.folder / "runs"))  # noqa: PTH208 - only the names are wanted

        def followed(result: RunResult, source: Source | None) -> RunResult:
            """A pending run is followed too, since it may have been interrupted, or may begin at any moment."""
            if result.so_far is None and result.state != "pending":
                return result
            key = result.run.key, source
            if (curves := self._growing.get(key, earlier.get(key))) is None:
                curves = GrowingCurves(result.run, self._folder(result).path, source, self._rereads)
            if key not in self._growing and result.run.key in begun:
                curves.catch_up(next(self._turns), at_once)
            self._growing[key] = curves
            return replace(result, so_far=curves)

        sources = [group.source for group in self._plan.groups]
        groups = [
            replace(group, runs=tuple(followed(result, source) for result in group.runs))
            for group, source in zip(results.groups, sources, strict=True)
        ]
        results, renewal = replace(results, groups=tuple(groups)), Renewal(self._plan)
        renewed = renewal.without_old(results, live=self._coordinator.is_running)
        results = replace(results, notices=(*self._other_settings(), *renewal.with_notice(results, renewed).notices))
        table = json.dumps(explorer.run_table(results), separators=(",", ":"), allow_nan=False)
        moment = self._coordinator.is_running, _changed_at(self._filed_page)
        shown = [table, results.notices, results.definition, count_states(results), moment]
        return _Reading(results, renewed, renewal.command(), explorer.runs_by_id(results), table, digest(shown))

    def _other_settings(self) -> list[str]:
        """A warning if the page and `sweep run` were given different files or flags."""
        plan = self._plan
        stored = plan.store.sweeps().get(plan.name)
        if stored is None or stored.document == json.loads(encode(plan.record.document)):
            return []
        text = f"{plan.name} was last run with other settings than this page shows, such as another --set."
        return [f"{text} To follow what was run: sweep watch {plan.name}"]

    def _write_page(self, reading: _Reading) -> None:
        if reading.version == self._page_version or not self._pages.allows:
            return
        with self._pages.spending() if self._page else contextlib.nullcontext():  # the first also loads libraries
            comparison = renewed_comparison(self._filed_page, reading.results)
            self._page, self._colours = page.render_live(reading.results, comparison, reading.version, self._colours)
        self._page_version = reading.version

    def _catch_up(self, results: Iterable[RunResult]) -> None:
        """Updates the runs' curves. Those that have waited longest come first, since there may not be time for all."""
        growing = [result.so_far for result in results if isinstance(result.so_far, GrowingCurves)]
        for curves in sorted(growing, key=lambda curves: curves.reread_at):
            curves.catch_up(next(self._turns))

    def _run(self, id: str) -> RunResult:
        if (result := self._current().runs.get(id)) is None:
            raise Refused(f"{self._plan.name} has no run {id}. The sweep may have been edited.")
        return result

    def _folder(self, result: RunResult) -> RunFolder:
        return RunFolder.of(self._plan.store.results, result.run.key)


def _status(path: Path | None) -> os.stat_result | None:
    try:
        return path.stat() if path else None
    except OSError:
        return None


def _changed_at(path: Path | None) -> int | None:
    return status.st_mtime_ns if (status := _status(path)) else None
