"""Every sweep that is stored in a results folder, including those that begin while it is watched."""

from collections.abc import Callable
from functools import partial

from sweep.planning.plan import Plan, make_stored_plan
from sweep.report.plots.style import Json
from sweep.search_spaces.problems import Refused
from sweep.storage.store import Store
from sweep.watch.watched import WatchedSweep


class WatchedFolder:
    def __init__(self, open_store: Callable[[], Store]) -> None:
        self._open_store = open_store
        self._store = open_store()
        self._names: list[str] = []
        self._sweeps: dict[str, WatchedSweep] = {}
        self.results = self._store.results

    def sweep(self, name: str) -> WatchedSweep:
        """Raises `Refused` if there is no such sweep, or it can't be read."""
        if name not in self._sweeps:
            self._sweeps[name] = WatchedSweep(partial(self._plan, name))
        return self._sweeps[name]

    def overviews(self) -> dict[str, Json]:
        """Each sweep's progress by its name. One that can't be read says why, and hides no other."""
        if not self._names or not self._store.database.exists():  # a store that was opened while empty stays empty
            self._store = self._open_store()
        self._names, found = list(self._store.sweeps()), {}
        for name in self._names:
            try:
                found[name] = self.sweep(name).overview()
            except Refused as refusal:
                found[name] = {"progress": "", "status": {"kind": "gone", "text": str(refusal), "share": 0}}
        return found

    def _plan(self, name: str) -> Plan:
        store = self._open_store()
        store.keep_format()
        if name not in store.sweeps():
            raise Refused(f"No sweep called {name} is stored in {store.results}.")
        return make_stored_plan(store, name)
