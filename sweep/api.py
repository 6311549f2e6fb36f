"""Running sweeps and reading their results from Python."""

import os
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

from sweep.comparing import train_fresh_seeds
from sweep.coordinator.executors import Placement
from sweep.coordinator.session import Conclusion, RunOptions, train_sweep
from sweep.model import SweepResults, joined
from sweep.planning.plan import Plan, Selection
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
from sweep.signatures import spelled_out

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Sweep = str | os.PathLike[str] | Mapping[str, Any]
Texts = str | Sequence[str] | None


class SweepOptions(TypedDict, total=False):
    """`load`, `run`, `confirm` and `compare` take these. The keywords do what the flags of the same names do.

    Args:
        sweep: A sweep file, a stored sweep's name, a preset, or a mapping with the keys of a sweep file. In a mapping,
            `function` may be the function itself.
        results: The results folder.
        storage: The URL of a database to use in place of the folder's `sweep.db`.
        group: Only this group, or this list of groups.
        min_seeds: Gives each group at least this many seeds.
        settle: Acts as if the file had `settle: true`.
        set: An edit of the file, such as "params.tau=0.01", or a list of edits.
    """

    results: str | os.PathLike[str] | None
    storage: str | None
    group: Texts
    min_seeds: int | None
    settle: bool
    set: Texts


class TrainingOptions(SweepOptions, total=False):
    """`run`, `confirm` and `compare` also take these.

    Args:
        workers: How many runs train at once.
        executor: "local" or "dask".
        scheduler: The address of a running Dask scheduler.
        client: A Dask client to train on.
        quiet: Shows no progress.
    """

    workers: int | None
    executor: Literal["local", "dask"] | None
    scheduler: str | None
    client: Any
    quiet: bool


class ResultsWarning(UserWarning):
    """A reason to distrust a sweep's results, such as a run that ended early or code that has changed."""


class Results:
    """A sweep's results at one moment, as `load`, `run` and `confirm` return them.

    Attributes:
        name: The sweep's name.
        folder: Its results folder.
    """

    def __init__(self, results: SweepResults) -> None:
        self._results = results
        self.name: str = results.name
        self.folder: Path = results.folder

    def __repr__(self) -> str:
        return self.summary()

    @property
    def complete(self) -> bool:
        """Whether the sweep is over: no run is pending or running, and none has failed."""
        states = self.status()
        return not (states["failed"] or states["running"] or states["pending"])

    def status(self) -> dict[str, int]:
        """Returns the number of runs in each state, and their total: the `runs` of `sweep status --json`."""
        return count_states(self._results)

    def summary(self, width: int = 80) -> str:
        """Returns the verdict and table that `sweep report` prints, in lines of at most `width` columns."""
        return terminal.summary(self._results, width)

    def runs(self, curves: bool = False, metric: str | None = None) -> list[dict[str, Any]]:
        """Returns a dictionary for each run, as `sweep export` prints them.

        Args:
            curves: Adds each run's curve of `score.metric`.
            metric: Adds each run's curve of this metric instead.

        Raises:
            Refused: No run has recorded `metric`.
        """
        return exports.records(self._results, curves=curves, metric=metric)

    def report(self) -> dict[str, Any]:
        """Returns what `sweep report --json` prints."""
        return documents.report_json(self._results)

    def best(self, group: str | None = None, env: str | None = None) -> dict[str, Any]:
        """Returns the leader, as `sweep best --json` prints it.

        Args:
            group: The group whose leader it is. By default, the best of all groups' leaders is taken.
            env: Ranks by this environment alone.

        Raises:
            Refused: There is no such group or environment, or no configuration has a score.
        """
        return best.best_json(best.choose(self._results, group, env))

    def frame(self, curves: bool = False, metric: str | None = None) -> Any:
        """Returns a pandas frame with a row for each run. With `curves` or `metric`, it has a row for each point."""
        return exports.frame(self._results, curves=curves, metric=metric)

    def figures(self) -> dict[str, Any]:
        """Returns the report's Plotly figures, by name."""
        from sweep.report import figures

        return figures.figures(self._results)

    def score_arrays(self, group: str | None = None, normalized: bool = False) -> dict[str, "NDArray[np.float64]"]:
        """Returns each configuration's scores as an array of seeds × environments, which is what rliable takes.

        Args:
            group: The group to take. It is needed if the sweep has several.
            normalized: Puts the environments' scores on their common scale.
        """
        names = list(dict.fromkeys(each.name for each in self._results.groups))
        if group is None and len(names) > 1:
            raise Refused(f"{self.name} has several groups. Choose one of {', '.join(names)}.")
        return exports.score_arrays(joined(best.find_group(self._results, group or names[0])), normalized=normalized)


class Comparison:
    """A comparison of methods, as `compare` returns it.

    Attributes:
        verdict: The sentences that say which method is better.
        results: The sweep's own `Results`.
    """

    def __init__(self, view: ComparisonView) -> None:
        self._view = view
        self.results: Results = Results(view.results)
        self.verdict: str = sentences.verdict(view)

    def __repr__(self) -> str:
        return self.summary()

    def summary(self, width: int = 80) -> str:
        """Returns what `sweep compare` prints, in lines of at most `width` columns."""
        return comparison_terminal.summary(self._view, width)

    def report(self) -> dict[str, Any]:
        """Returns what `sweep compare --json` prints."""
        return comparison_documents.comparison_json(self._view)

    def score_arrays(self, normalized: bool = False) -> dict[str, "NDArray[np.float64]"]:
        """Returns each method's scores as an array of seeds × environments, which is what rliable takes.

        A tuned method has only its fresh seeds. The columns are in the order of `report()["envs"]`. If a method's
        environments have unequal numbers of seeds, each is cut to the fewest. rliable assumes that higher is better,
        so negate the scores if you minimize.

        Args:
            normalized: Puts the scores on the scale of the IQM.
        """
        return comparison_documents.score_arrays(self._view, normalized)

    def figures(self) -> dict[str, Any]:
        """Returns the Plotly figures, by name."""
        import plotly.graph_objects as go

        return {plot.name: go.Figure(plot.figure) for plot in plots(self._view)}

    def latex(self) -> str:
        """Returns the LaTeX table of methods × environments, with the verdict as its caption."""
        return paper.latex(self._view)

    def save(self, folder: str | os.PathLike[str], format: Literal["pdf", "svg", "png"] = "pdf") -> list[Path]:
        """Writes every figure and LaTeX table into `folder`, and returns their paths.

        Args:
            format: The figures' format: "pdf", "svg" or "png".

        Raises:
            Refused: The `figures` extra is not installed, or neither Chrome nor Chromium is.
        """
        if format not in ("pdf", "svg", "png"):
            raise Refused(f'format is {format!r}; it must be "pdf", "svg" or "png".')
        return paper.save(self._view, Path(folder), format)


@spelled_out
def run(
    sweep: Sweep,
    *,
    rerun: bool | Literal["stale"] = False,
    time_limit: float | str | None = None,
    **options: Unpack[TrainingOptions],
) -> Results:
    """Trains the missing runs, as `sweep run` does, and returns the results.

    A failed run raises nothing, so check `Results.complete`. Each warning is issued as a `ResultsWarning`.

    Args:
        rerun: True trains finished runs again. "stale" trains again only those whose code has since changed.
        time_limit: Stops the sweep after this long: seconds, or text such as "8h".

    Raises:
        Refused: The sweep or an argument has a mistake. Nothing was trained.
        KeyboardInterrupt: The sweep was interrupted. Every finished run is kept.
    """
    if isinstance(rerun, str) and rerun != "stale":
        raise Refused(f'rerun is {rerun!r}; it must be True, False or "stale".')
    limit = None if time_limit is None else durations.seconds(time_limit, "time_limit")
    return _train(sweep, options, RunOptions(_placement(options), rerun, limit))


@spelled_out
def confirm(sweep: Sweep, **options: Unpack[TrainingOptions]) -> Results:
    """Trains the leader and the baseline on fresh seeds, as `sweep confirm` does, and returns the results.

    It warns and raises as `run` does.
    """
    return _train(sweep, options, RunOptions(_placement(options), confirming=True))


@spelled_out
def compare(sweep: Sweep, *, seeds: int | None = None, **options: Unpack[TrainingOptions]) -> Comparison:
    """Trains the fresh seeds that are missing, as `sweep compare` does, and returns the comparison of the methods.

    Each warning is issued as a `ResultsWarning`.

    Args:
        seeds: Fresh seeds for each tuned method. The default is the largest `confirm` among them, or else 10.

    Raises:
        Refused: Tuning is unfinished, or there are not two methods that can be compared.
    """
    with _opened(sweep, options) as plan:
        conclusion = train_fresh_seeds(plan, seeds, _placement(options), ProgressDisplay(options.get("quiet", False)))
    _tell_of_trouble(conclusion)
    view = view_of(conclusion.results)
    _warn(comparison_documents.all_warnings(view))
    return Comparison(view)


@spelled_out
def load(sweep: Sweep, **options: Unpack[SweepOptions]) -> Results:
    """Returns a sweep's results as they stand. It trains nothing.

    Raises:
        Refused: There is no such sweep, or it has a mistake.
    """
    with _opened(sweep, options) as plan:
        return Results(survey(plan))


@contextmanager
def _opened(sweep: Sweep, options: SweepOptions) -> Iterator[Plan]:
    results, seeds, settle = options.get("results"), options.get("min_seeds"), options.get("settle", False)
    if settle not in (True, False):
        raise Refused(f'settle is {settle!r}; it must be True or False. For a tolerance, pass set="settle.within=10".')
    selection = Selection(
        sweep if isinstance(sweep, Mapping) else os.fspath(sweep),
        None if results is None else Path(results),
        options.get("storage"),
        _as_list(options.get("group")),
        None if seeds is None else int(seeds),  # NumPy's integers can't be stored
        _as_list(options.get("set")),
        bool(settle),
    )
    plan = open_plan(selection)
    with closing(plan.store):
        yield plan


def _as_list(texts: Texts) -> Sequence[str]:
    return () if texts is None else [texts] if isinstance(texts, str) else texts


def _placement(options: TrainingOptions) -> Placement:
    return Placement(options.get("workers"), options.get("executor"), options.get("scheduler"), options.get("client"))


def _train(sweep: Sweep, options: TrainingOptions, settings: RunOptions) -> Results:
    with _opened(sweep, options) as plan:
        conclusion = train_sweep(plan, settings, ProgressDisplay(options.get("quiet", False)))
    _tell_of_trouble(conclusion)
    _warn(cautions.all_cautions(conclusion.results))
    return Results(conclusion.results)


def _tell_of_trouble(conclusion: Conclusion) -> None:
    for trouble in (failures.describe(conclusion.failures, conclusion.results), conclusion.halted):
        if trouble:
            ProgressDisplay().say(trouble)


def _warn(texts: Sequence[str]) -> None:
    """Issues each text as a warning from the user's line that called the API."""
    caller = sys._getframe()
    while caller.f_back and caller.f_globals.get("__name__") in (__name__, spelled_out.__module__):
        caller = caller.f_back
    for text in texts:
        # Unlike `warnings.warn`, this repeats itself when a notebook's cell is run again.
        warnings.warn_explicit(text, ResultsWarning, caller.f_code.co_filename, caller.f_lineno)
