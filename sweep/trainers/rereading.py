"""Reads a run's folder again: for a command after `score` has changed, or for the curves of an unfinished run."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from sweep.model import Curve, Failure, Outcome, Run
from sweep.storage.curves import StoredCurves
from sweep.storage.folders import RunFolder
from sweep.trainers import script
from sweep.trainers.live import curves_so_far
from sweep.trainers.sources import Source


def reread(outcome: Outcome, source: Source, folder: RunFolder) -> Outcome:
    """A command's outcome with the curves that `source` gives. It is the same object if it has those already."""
    if not script.needs_reading(outcome, source):
        return outcome
    if folder.path.is_dir() or outcome.source == source.digest:
        return script.read_scores(outcome, source, folder)
    message = (
        f"The folder {folder.path} is gone, so the run's output can't be read as `score` now asks. "
        "Put the folder back, undo the change to `score`, or train again with --rerun."
    )
    return replace(outcome, metrics={}, failure=Failure("no score", message), source=source.digest, looks=())


@dataclass(frozen=True, eq=False)
class CurvesSoFar(Mapping[str, Curve]):
    """An unfinished run's curves, which are read when they are first asked for."""

    run: Run
    results: Path
    source: Source | None
    generation: str | None = None  # of the rerun that is replacing its result

    @cached_property
    def _curves(self) -> Mapping[str, Curve]:
        """Packed, since a report may hold those of hundreds of runs."""
        home = RunFolder.of(self.results, self.run.key)
        folder = home.replacement(self.generation) if self.generation else home
        return StoredCurves.of(curves_so_far(self.run, folder.path, self.source))

    def __getitem__(self, metric: str) -> Curve:
        return self._curves[metric]

    def __iter__(self) -> Iterator[str]:
        return iter(self._curves)

    def __len__(self) -> int:
        return len(self._curves)
