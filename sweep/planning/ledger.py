"""What is known of runs: from the tables, from outcome files that no one has recorded yet, and from this process."""

from collections.abc import Iterable
from dataclasses import replace

from sweep.model import Failure, Outcome, Run
from sweep.storage.folders import RunFolder
from sweep.storage.store import Store
from sweep.trainers import script
from sweep.trainers.sources import Source


class Ledger:
    def __init__(self, store: Store, sweep: str) -> None:
        self._store = store
        self._sweep = sweep
        self._outcomes: dict[str, Outcome | None] = {}
        self._readings: dict[tuple[str, str], Outcome] = {}
        self._unsaved: dict[str, tuple[Run, Outcome]] = {}
        self._joined: dict[str, str] = {}
        self._members: dict[str, str] | None = None
        # After an interrupted rerun, a folder may hold a newer result than the tables.
        self._recheck = store.activity(sweep).generation is not None
        self.running: set[str] = set()

    def load(self, runs: Iterable[Run]) -> None:
        """Fetch many at once, which is far faster than letting `outcome` fetch each."""
        new = {run.key: run for run in runs if run.key not in self._outcomes}
        stored = self._store.outcomes(new) if new else {}
        for key, run in new.items():
            outcome = self._outcomes[key] = stored.get(key)
            if outcome is None or outcome.end in ("failed", "stopped") or self._recheck:
                self._adopt(run, RunFolder.of(self._store.results, key).outcome())

    def outcome(self, run: Run, source: Source | None = None) -> Outcome | None:
        """With a command's `source`, its stored output is read again if it was last read in another way."""
        if run.key not in self._outcomes:
            self.load([run])
        outcome = self._outcomes[run.key]
        if outcome is None or source is None or not script.needs_reading(outcome, source):
            return outcome
        if (run.key, source.digest) not in self._readings:
            self._readings[run.key, source.digest] = self._read_again(run, outcome, source)
        return self._readings[run.key, source.digest]

    def add(self, run: Run, outcome: Outcome) -> None:
        """A failure never displaces a result."""
        known = self.outcome(run)
        if outcome.end == "failed" and known is not None and known.end in ("finished", "diverged"):
            return
        if run.trainer.kind == "command" and known is not None:
            self._readings = {pair: reading for pair, reading in self._readings.items() if pair[0] != run.key}
        self._outcomes[run.key] = outcome
        self._unsaved[run.key] = (run, outcome)

    def join(self, key: str, config: str) -> None:
        """Note that the sweep uses this run."""
        if self._members is None:
            self._members = self._store.members(self._sweep)
        if key not in self._members:
            self._members[key] = self._joined[key] = config

    def save(self) -> None:
        if self._unsaved or self._joined:
            self._store.record(self._sweep, self._unsaved.values(), self._joined)
            self._unsaved, self._joined = {}, {}

    def _read_again(self, run: Run, outcome: Outcome, source: Source) -> Outcome:
        folder = RunFolder.of(self._store.results, run.key)
        if not folder.path.is_dir() and outcome.source != source.digest:
            message = (
                f"The folder {folder.path} is gone, so the run's output can't be read as `score` now asks. "
                "Put the folder back, undo the change to `score`, or train again with --rerun."
            )
            return replace(outcome, metrics={}, failure=Failure("no score", message), source=source.digest)
        reading = script.read_scores(outcome, source, folder)
        if reading.failure is None or not outcome.metrics:  # a mistyped pattern must not cost stored scores
            self._unsaved[run.key] = (run, reading)
        return reading

    def _adopt(self, run: Run, filed: Outcome | None) -> None:
        known = self._outcomes[run.key]
        if filed is None or (filed.end == "stopped" and known is not None and known.end != "stopped"):
            return
        if known is None or (known.end, known.stopped_at, known.generation) != (
            filed.end,
            filed.stopped_at,
            filed.generation,
        ):
            self.add(run, filed)
