"""Running sweeps and reading their results from Python."""

import os
import sys
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from sweep.coordinator.executors import Placement
from sweep.coordinator.session import Conclusion, RunOptions, train_sweep
from sweep.model import SweepResults, joined
from sweep.planning.plan import Selection
from sweep.planning.survey import count_states, open_plan, survey
from sweep.report import best, cautions, documents, exports, failures, terminal
from sweep.report.progress import ProgressDisplay
from sweep.search_spaces import durations
from sweep.search_spaces.problems import Refused

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Sweep = str | os.PathLike[str] | Mapping[str, Any]
Folder = str | os.PathLike[str] | None
Texts = str | Sequence[str]


class ResultsWarning(UserWarning):
    """A reason to distrust a sweep's results, such as a run that ended early or code that has changed."""


class Results:
    """A sweep's results at one moment. The dictionaries are those that the commands print as JSON."""

    def __init__(self, results: SweepResults) -> None:
        self._results = results
        self.name: str = results.name
        self.folder: Path = results.folder

    def __repr__(self) -> str:
        return self.summary()

    @property
    def complete(self) -> bool:
        """Whether every run that the sweep wants has a result."""
        states = self.status()
        return not (states["failed"] or states["running"] or states["pending"])

    def status(self) -> dict[str, int]:
        """The number of runs in each state, and their total."""
        return count_states(self._results)

    def summary(self, width: int = 80) -> str:
        return terminal.summary(self._results, width)

    def runs(self, curves: bool = False, metric: str | None = None) -> list[dict[str, Any]]:
        """A dictionary per run. `curves` adds its curve of `score.metric`, and `metric` that of any recorded metric.

        Raises `Refused` if no run has recorded `metric`.
        """
        return exports.records(self._results, curves=curves, metric=metric)

    def report(self) -> dict[str, Any]:
        return documents.report_json(self._results)

    def best(self, group: str | None = None, env: str | None = None) -> dict[str, Any]:
        """The leader of `group`, or the best of all groups' leaders: on `env`, or over all environments."""
        return best.best_json(best.choose(self._results, group, env))

    def frame(self, curves: bool = False, metric: str | None = None) -> Any:
        """A pandas frame with a row per run or, with `curves` or a `metric` as in `runs`, per point."""
        return exports.frame(self._results, curves=curves, metric=metric)

    def figures(self) -> dict[str, Any]:
        """The report's Plotly figures, by name."""
        from sweep.report import figures

        return figures.figures(self._results)

    def score_arrays(self, group: str | None = None, normalized: bool = False) -> dict[str, "NDArray[np.float64]"]:
        """What rliable takes: each configuration's scores, runs × environments."""
        names = list(dict.fromkeys(each.name for each in self._results.groups))
        if group is None and len(names) > 1:
            raise Refused(f"{self.name} has several groups. Choose one of {', '.join(names)}.")
        return exports.score_arrays(joined(best.find_group(self._results, group or names[0])), normalized=normalized)


def run(
    sweep: Sweep,
    *,
    results: Folder = None,
    storage: str | None = None,
    group: Texts = (),
    min_seeds: int | None = None,
    set: Texts = (),
    workers: int | None = None,
    rerun: bool | Literal["stale"] = False,
    time_limit: float | str | None = None,
    executor: Literal["local", "dask"] | None = None,
    scheduler: str | None = None,
    client: Any = None,
    quiet: bool = False,
) -> Results:
    """Train what is missing, as `sweep run` does. Failed runs raise nothing: see `Results.complete`.

    Each warning about the results is issued as a `ResultsWarning`. `rerun="stale"` is `--rerun-stale`.
    """
    if isinstance(rerun, str) and rerun != "stale":
        raise Refused(f'rerun is {rerun!r}; it must be True, False or "stale".')
    selection = _selection(sweep, results, storage, group, min_seeds, set)
    limit = None if time_limit is None else durations.seconds(time_limit, "time_limit")
    return _train(selection, RunOptions(Placement(workers, executor, scheduler, client), rerun, limit), quiet)


def confirm(
    sweep: Sweep,
    *,
    results: Folder = None,
    storage: str | None = None,
    group: Texts = (),
    min_seeds: int | None = None,
    set: Texts = (),
    workers: int | None = None,
    executor: Literal["local", "dask"] | None = None,
    scheduler: str | None = None,
    client: Any = None,
    quiet: bool = False,
) -> Results:
    """Train the leader and the baseline on fresh seeds, as `sweep confirm` does."""
    selection = _selection(sweep, results, storage, group, min_seeds, set)
    return _train(selection, RunOptions(Placement(workers, executor, scheduler, client), confirming=True), quiet)


def load(
    sweep: Sweep,
    *,
    results: Folder = None,
    storage: str | None = None,
    group: Texts = (),
    min_seeds: int | None = None,
    set: Texts = (),
) -> Results:
    """Read a sweep's results, training nothing."""
    plan = open_plan(_selection(sweep, results, storage, group, min_seeds, set))
    try:
        return Results(survey(plan))
    finally:
        plan.store.close()


def _selection(
    sweep: Sweep, results: Folder, storage: str | None, group: Texts, seeds: int | None, sets: Texts
) -> Selection:
    return Selection(
        sweep if isinstance(sweep, Mapping) else os.fspath(sweep),
        None if results is None else Path(results),
        storage,
        [group] if isinstance(group, str) else group,
        None if seeds is None else int(seeds),  # NumPy's integers can't be stored
        [sets] if isinstance(sets, str) else sets,
    )


def _train(selection: Selection, options: RunOptions, quiet: bool) -> Results:
    plan = open_plan(selection)
    try:
        conclusion: Conclusion = train_sweep(plan, options, ProgressDisplay(quiet))
    finally:
        plan.store.close()
    for trouble in (failures.describe(conclusion.failures, conclusion.results), conclusion.halted):
        if trouble:
            ProgressDisplay().say(trouble)
    caller = sys._getframe(2)
    for text in cautions.all_cautions(conclusion.results):
        # Unlike `warnings.warn`, this repeats itself when a notebook's cell is run again.
        warnings.warn_explicit(text, ResultsWarning, caller.f_code.co_filename, caller.f_lineno)
    return Results(conclusion.results)
