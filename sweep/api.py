"""Running sweeps and reading their results from Python."""

import os
import sys
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, Any, Literal

from sweep.comparing import train_fresh_seeds
from sweep.coordinator.executors import Placement
from sweep.coordinator.session import Conclusion, RunOptions, train_sweep
from sweep.model import SweepResults, joined
from sweep.planning.plan import Selection
from sweep.planning.survey import count_states, open_plan, survey
from sweep.report import best, cautions, documents, exports, failures, terminal
from sweep.report.comparison import documents as comparison_documents
from sweep.report.comparison import paper, sentences
from sweep.report.comparison import terminal as comparison_terminal
from sweep.report.comparison.plots import plots
from sweep.report.comparison.view import ComparisonView, view_of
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


class Comparison:
    """Methods against each other, as `compare` returns them. `results` holds the sweep's own results."""

    def __init__(self, view: ComparisonView) -> None:
        self._view = view
        self.results: Results = Results(view.results)
        self.verdict: str = sentences.verdict(view)

    def __repr__(self) -> str:
        return self.summary()

    def summary(self, width: int = 80) -> str:
        """What `sweep compare` prints, in lines of at most `width` columns."""
        return comparison_terminal.summary(self._view, width)

    def report(self) -> dict[str, Any]:
        """What `sweep compare --json` prints."""
        return comparison_documents.comparison_json(self._view)

    def score_arrays(self, normalized: bool = False) -> dict[str, "NDArray[np.float64]"]:
        """What rliable takes: each method's scores, seeds × environments. A tuned method has only its fresh seeds.

        The columns are `report()["envs"]`. With `normalized`, the scores are on the scale of the IQM. A method whose
        environments have unequal numbers of seeds keeps as many as the fewest.
        """
        return comparison_documents.score_arrays(self._view, normalized)

    def figures(self) -> dict[str, Any]:
        """The Plotly figures, by name."""
        import plotly.graph_objects as go

        return {plot.name: go.Figure(plot.figure) for plot in plots(self._view)}

    def latex(self) -> str:
        """The table of methods × environments, with the verdict as its caption."""
        return paper.latex(self._view)

    def save(self, folder: str | os.PathLike[str], format: Literal["pdf", "svg", "png"] = "pdf") -> list[Path]:
        """Write every figure and LaTeX table into `folder`, and return the paths.

        Raises `Refused` without the `figures` extra or a browser.
        """
        if format not in ("pdf", "svg", "png"):
            raise Refused(f'format is {format!r}; it must be "pdf", "svg" or "png".')
        return paper.save(self._view, Path(folder), format)


def run(
    sweep: Sweep,
    *,
    results: Folder = None,
    storage: str | None = None,
    group: Texts = (),
    min_seeds: int | None = None,
    settle: bool = False,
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
    selection = _selection(sweep, results, storage, group, min_seeds, set, settle)
    limit = None if time_limit is None else durations.seconds(time_limit, "time_limit")
    return _train(selection, RunOptions(Placement(workers, executor, scheduler, client), rerun, limit), quiet)


def confirm(
    sweep: Sweep,
    *,
    results: Folder = None,
    storage: str | None = None,
    group: Texts = (),
    min_seeds: int | None = None,
    settle: bool = False,
    set: Texts = (),
    workers: int | None = None,
    executor: Literal["local", "dask"] | None = None,
    scheduler: str | None = None,
    client: Any = None,
    quiet: bool = False,
) -> Results:
    """Train the leader and the baseline on fresh seeds, as `sweep confirm` does."""
    selection = _selection(sweep, results, storage, group, min_seeds, set, settle)
    return _train(selection, RunOptions(Placement(workers, executor, scheduler, client), confirming=True), quiet)


def compare(
    sweep: Sweep,
    *,
    seeds: int | None = None,
    results: Folder = None,
    storage: str | None = None,
    group: Texts = (),
    min_seeds: int | None = None,
    settle: bool = False,
    set: Texts = (),
    workers: int | None = None,
    executor: Literal["local", "dask"] | None = None,
    scheduler: str | None = None,
    client: Any = None,
    quiet: bool = False,
) -> Comparison:
    """Compare a sweep's methods, as `sweep compare` does, after training each tuned one on `seeds` fresh seeds.

    Each warning is issued as a `ResultsWarning`. Raises `Refused` if tuning is unfinished, or if there are not two
    methods that can be compared.
    """
    plan = open_plan(_selection(sweep, results, storage, group, min_seeds, set, settle))
    try:
        placement = Placement(workers, executor, scheduler, client)
        conclusion = train_fresh_seeds(plan, seeds, placement, ProgressDisplay(quiet))
    finally:
        plan.store.close()
    _tell_of_trouble(conclusion)
    view = view_of(conclusion.results)
    _warn(comparison_documents.all_warnings(view), sys._getframe(1))
    return Comparison(view)


def load(
    sweep: Sweep,
    *,
    results: Folder = None,
    storage: str | None = None,
    group: Texts = (),
    min_seeds: int | None = None,
    settle: bool = False,
    set: Texts = (),
) -> Results:
    """Read a sweep's results, training nothing."""
    plan = open_plan(_selection(sweep, results, storage, group, min_seeds, set, settle))
    try:
        return Results(survey(plan))
    finally:
        plan.store.close()


def _selection(
    sweep: Sweep,
    results: Folder,
    storage: str | None,
    group: Texts,
    seeds: int | None,
    sets: Texts,
    settle: bool,
) -> Selection:
    return Selection(
        sweep if isinstance(sweep, Mapping) else os.fspath(sweep),
        None if results is None else Path(results),
        storage,
        [group] if isinstance(group, str) else group,
        None if seeds is None else int(seeds),  # NumPy's integers can't be stored
        [sets] if isinstance(sets, str) else sets,
        _switch(settle),
    )


def _switch(settle: object) -> bool:
    if settle not in (True, False):
        raise Refused(f'settle is {settle!r}; it must be True or False. For a tolerance, pass set="settle.within=10".')
    return bool(settle)


def _train(selection: Selection, options: RunOptions, quiet: bool) -> Results:
    plan = open_plan(selection)
    try:
        conclusion: Conclusion = train_sweep(plan, options, ProgressDisplay(quiet))
    finally:
        plan.store.close()
    _tell_of_trouble(conclusion)
    _warn(cautions.all_cautions(conclusion.results), sys._getframe(2))
    return Results(conclusion.results)


def _tell_of_trouble(conclusion: Conclusion) -> None:
    for trouble in (failures.describe(conclusion.failures, conclusion.results), conclusion.halted):
        if trouble:
            ProgressDisplay().say(trouble)


def _warn(texts: Sequence[str], caller: FrameType) -> None:
    for text in texts:
        # Unlike `warnings.warn`, this repeats itself when a notebook's cell is run again.
        warnings.warn_explicit(text, ResultsWarning, caller.f_code.co_filename, caller.f_lineno)
