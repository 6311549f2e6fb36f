"""A command's scores, read from what it printed or wrote."""

import contextlib
import math
import re
import shutil
import sqlite3
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from importlib.util import find_spec
from itertools import chain, pairwise
from pathlib import Path, PurePath
from typing import Any

from sweep.analysis.curves import LoggedSteps
from sweep.analysis.scores import missing_metric, similar_metric
from sweep.model import Curve, Failure, digest
from sweep.search_spaces.problems import pip_install
from sweep.storage.folders import LOG
from sweep.trainers import event_files, lines, parents, parsing, wandb_runs
from sweep.trainers.following import MOST_METRICS, Reading
from sweep.trainers.parsing import NoScore
from sweep.trainers.thinning import Gathered

READER = 2  # raised when a correction changes what is read, so that stored output is read again
UNREADABLE = (NoScore, wandb_runs.UnreadableHistory, OSError, sqlite3.Error)
_EARLIER = ".earlier"
_PARENT = f"{_EARLIER}/parent"
_FILES = {"tensorboard": "*tfevents*", "jsonl": "*.jsonl", "wandb": "run-*.wandb"}
_SETTINGS = {"stdout": ("pattern",), "tensorboard": ("path",), "jsonl": ("path", "step"), "wandb": ("path", "step")}
_EXAMPLE = r"'return=(?P<value>\S+)'"
_WORD = re.compile(r"[A-Za-z][A-Za-z_]{2,40}")


@dataclass(frozen=True)
class Source:
    """Where a command's scores are. `kind` is the sweep file's `score.from`."""

    kind: str | None = None
    pattern: str | None = None
    path: str | None = None
    step: str | None = None
    metric: str = "return"

    @property
    def digest(self) -> str:
        return digest(asdict(self))

    @property
    def counts_steps(self) -> bool:
        """W&B's own `_step` counts the calls of `wandb.log`, unless the script passes `step`."""
        return self.kind != "wandb" or self.step is not None

    @property
    def step_field(self) -> str:
        return self.step or ("_step" if self.kind == "wandb" else "step")

    @property
    def glob(self) -> str:
        return (self.path or "").removeprefix("{dir}").lstrip("/")


def source_problems(source: Source) -> list[tuple[tuple[str, ...], str]]:
    if source.kind is None:
        cure = f"score: {{from: stdout, pattern: {_EXAMPLE}}}, or from: tensorboard, jsonl or wandb"
        return [(("command",), f"command has no source of scores. Add {cure}.")]
    problems = {
        key: f"has no meaning with from: {source.kind}. Remove it."
        for key in ("pattern", "path", "step")
        if getattr(source, key) is not None and key not in _SETTINGS[source.kind]
    }
    if source.kind == "stdout" and (problem := _pattern_problem(source.pattern)):
        problems["pattern"] = problem
    if source.path is not None and (problem := _path_problem(source.path)):
        problems.setdefault("path", problem)
    if source.kind in ("tensorboard", "wandb") and not find_spec(source.kind):
        problems["from"] = f"needs {source.kind}. Run {pip_install(source.kind)}."
    return [(("score", key), f"score.{key} {problem}") for key, problem in problems.items()]


def _pattern_problem(pattern: str | None) -> str | None:
    if pattern is None:
        return f"is missing. It finds the score in a line of output, as in {_EXAMPLE}."
    try:
        groups = re.compile(pattern).groupindex
    except re.error as error:
        return f"is not a regular expression: {error}."
    return None if "value" in groups else f"has no group called value. Mark the number as in {_EXAMPLE}."


def _path_problem(path: str) -> str | None:
    inside = PurePath(path.removeprefix("{dir}/").removeprefix("{dir}"))
    if inside.is_absolute() or ".." in inside.parts:
        return f"is {path}; it must lie inside the run's folder. Have the script write to {{dir}}."
    if "{" in str(inside):
        return f"is {path}, but it is a glob, with no placeholders. Write * for the part that varies."
    if any("**" in part and part != "**" for part in inside.parts):
        return f"is {path}; ** must stand alone between slashes, as in **/*.jsonl."
    return None


def read(source: Source, dir: Path, until: int | None = None) -> tuple[dict[str, Curve], Failure | None]:
    """The curves that the run in `dir` left, and why `source.metric` is not among them, if it is not.

    With `until`, the metric ends with its first value at or after that step, whatever the script did afterwards.
    """
    try:
        curves = _curves(source, dir, finished=True, until=until)
    except UNREADABLE as error:
        return {}, _with_tail(Failure("no score", str(error)), dir)
    if source.metric not in curves:
        return curves, _with_tail(_why_not(source, dir, curves), dir)
    return parents.continued(read(source, dir / _PARENT)[0] if (dir / _PARENT).is_dir() else {}, curves), None


def read_so_far(source: Source, dir: Path) -> dict[str, Curve]:
    """The curves of a run that has not finished, without its parent's. What can't be read is left out."""
    try:
        return _curves(source, dir, finished=False)
    except UNREADABLE:
        return {}


def whole_readings(source: Source, dir: Path) -> Generator[Reading, None, None]:
    """Yields every reading of the latest attempt in `dir`, just as following its files would have."""
    for path in score_files(source, dir):
        with contextlib.suppress(*UNREADABLE):
            yield from _readings(source, path, {}, whole=False)


def _curves(source: Source, dir: Path, finished: bool, until: int | None = None) -> dict[str, Curve]:
    with contextlib.closing(Gathered()) as gathered:
        metrics = _Metrics(source, gathered, finished, until)
        metrics.take_attempt(dir)
        for attempt in _earlier_attempts(dir):
            metrics.take_earlier_attempt(attempt)
        return metrics.curves()


def logged_steps(source: Source, dir: Path) -> list[LoggedSteps | None]:
    """What each attempt logged of `source.metric`, latest first."""
    found: list[LoggedSteps | None] = []
    for attempt in (dir, *_earlier_attempts(dir)):
        first, last, count = math.inf, -math.inf, 0
        with contextlib.suppress(*UNREADABLE):
            for name, step, _ in chain.from_iterable(
                _readings(source, path, {}) for path in score_files(source, attempt)
            ):
                if name == source.metric and step is not None and source.counts_steps:
                    first, last, count = min(first, step), max(last, step), count + 1
        found.append(LoggedSteps(first, last, count) if count else None)
    return found


def clear(source: Source, dir: Path) -> None:
    """Moves the last attempt's output aside. It is then used only for the steps before the next attempt begins."""
    _move({*score_files(source, dir), *dir.glob(LOG)}, dir, dir / _EARLIER / str(len(_earlier_attempts(dir))))


def set_parent_aside(source: Source, dir: Path, log: Path) -> None:
    """In a copy of a parent's folder, moves its scores to where they supply only the start of the run's curves.

    `log` is the parent's output. It is kept there too, so that a new `pattern` can be applied to it.
    """
    aside = dir / f"{_EARLIER}.parent"
    aside.mkdir()
    _move({*score_files(source, dir), *dir.glob(_EARLIER)}, dir, aside)
    if log.is_file():
        shutil.copyfile(log, aside / LOG)
    (dir / _EARLIER).mkdir()
    aside.rename(dir / _PARENT)


def _move(paths: Iterable[Path], dir: Path, aside: Path) -> None:
    for path in paths:
        target = aside / path.relative_to(dir)
        target.parent.mkdir(parents=True, exist_ok=True)
        path.rename(target)


def _earlier_attempts(dir: Path) -> list[Path]:
    return sorted((dir / _EARLIER).glob("[0-9]*"), key=lambda path: int(path.name), reverse=True)


def score_files(source: Source, dir: Path) -> list[Path]:
    """The files in which the latest attempt in `dir` may have logged its metrics."""
    if source.kind not in _FILES:
        return list(dir.glob(LOG))
    matches = dir.glob(source.glob) if PurePath(source.glob).parts else [dir]
    found = (path for match in matches for path in (match.rglob(_FILES[source.kind]) if match.is_dir() else [match]))
    # A link such as latest/ must not count a file twice.
    distinct = {path.resolve(): path for path in sorted(found) if _EARLIER not in path.relative_to(dir).parts}
    named = "*" if source.kind == "jsonl" else _FILES[source.kind]  # runs/* may match a checkpoint too
    ours = {dir / name for name in parents.RECORDS}
    return [path for path in distinct.values() if path.is_file() and path.match(named) and path not in ours]


class _Metrics:
    """What a run logged, over all its attempts and files."""

    def __init__(self, source: Source, gathered: Gathered, finished: bool, until: int | None) -> None:
        self._until = until
        self._source = source
        self._finished = finished
        self._gathered = gathered
        self._numbers: dict[str, int] = {}  # the name of each metric that is kept, and its number in `gathered`
        self._numbered: set[str] = set()  # the metrics that came without steps
        self._first_steps: dict[str, float] = {}
        self._spans: dict[str, tuple[float, float]] = {}  # the wanted metric's steps, by where they came from
        self._summaries: dict[str, float] = {}

    def take_attempt(self, dir: Path) -> None:
        for path in score_files(self._source, dir):
            # To TensorBoard, the files of one folder are one run.
            origin = str((path.parent if self._source.kind == "tensorboard" else path).relative_to(dir))
            readings = self._read(path, self._summaries)
            with contextlib.suppress(*() if self._finished else UNREADABLE):
                self._gathered.add(self._admit(origin, readings), origin)
        spans = sorted(self._spans.items(), key=lambda item: item[1])
        for (one, (_, last)), (other, (first, _)) in pairwise(spans):
            if first <= last:
                raise NoScore(f"Both {one} and {other} hold {self._source.metric}. Choose one with score.path.")

    def take_earlier_attempt(self, dir: Path) -> None:
        """Adds an earlier attempt's readings, up to the step at which the attempt that resumed it began."""
        resumed_at = {name: -math.inf if name in self._numbered else step for name, step in self._first_steps.items()}
        unseen = -math.inf if self._finished else math.inf  # an attempt that has just begun has logged nothing yet
        for path in score_files(self._source, dir):
            readings = self._read(path, {})
            before = (r for r in readings if r[1] is not None and r[1] < resumed_at.get(r[0], unseen))
            with contextlib.suppress(NoScore):  # a kill may have cut its last line short
                self._gathered.add(self._admit(str(dir), before), str(dir))

    def curves(self) -> dict[str, Curve]:
        curves = {name: self._gathered.curve(number) for name, number in self._numbers.items()}
        for name, curve in curves.items():
            numbered = name in self._numbered or (not self._source.counts_steps and curve.order == "forward")
            order = "numbered" if numbered else curve.order
            curves[name] = replace(curve, order=order, summary=self._summaries.get(name))
        return curves

    def _read(self, path: Path, summaries: dict[str, float]) -> Iterator[Reading]:
        if self._until is None:
            return _readings(self._source, path, summaries, self._finished)
        return _cut(_readings(self._source, path, {}, whole=False), self._source.metric, self._until)

    def _admit(self, origin: str, readings: Iterable[Reading]) -> Iterator[tuple[int, float, float]]:
        counts: Counter[str] = Counter()
        for name, step, value in readings:
            if name not in self._numbers:
                if name != self._source.metric and len(self._numbers) >= MOST_METRICS:
                    continue
                self._numbers[name] = len(self._numbers)
            counts[name] += 1
            if step is None:
                step = counts[name]
                self._numbered.add(name)
            self._first_steps[name] = min(step, self._first_steps.get(name, step))
            if name == self._source.metric:
                first, last = self._spans.get(origin, (step, step))
                self._spans[origin] = (min(first, step), max(last, step))
            yield self._numbers[name], step, value


def _cut(readings: Iterable[Reading], metric: str, until: int) -> Iterator[Reading]:
    """Cuts the metric after its first value at or after `until`. A second value at that step is cut too."""
    reached = False
    try:
        for name, step, value in readings:
            in_time = not reached if name == metric or step is None else step <= until
            if in_time:
                yield name, step, value
            reached |= name == metric and step is not None and step >= until
    except UNREADABLE:
        if not reached:
            raise


def _readings(source: Source, path: Path, summaries: dict[str, float], whole: bool = True) -> Iterator[Reading]:
    """One file's readings. A W&B run's values for the whole run are put into `summaries`.

    Unless the file is `whole`, it may end in half a line or record, which is left out.
    """
    if source.kind == "tensorboard":
        with path.open("rb") as file:
            yield from event_files.scalars(file)
    elif source.kind == "stdout":
        for batch in lines.batches(path, parsing.LONGEST_LINE, whole):
            yield from parsing.printed(batch, source.pattern or "", source.metric)
    else:
        rows: Iterable[Mapping[str, Any]]
        if source.kind == "wandb":
            rows = wandb_runs.rows(path, source.metric, summaries) if whole else wandb_runs.history(path)
        else:
            text = chain.from_iterable(lines.batches(path, parsing.LONGEST_ROW))
            rows = parsing.json_rows(text, source.metric if whole else None, path.name)
        yield from parsing.RowReader(source.step_field, required=source.step is not None).read(rows)


def _why_not(source: Source, dir: Path, curves: Mapping[str, Curve]) -> Failure:
    if source.kind == "stdout":
        return _why_not_printed(source.pattern or "", dir / LOG)
    if curves:
        return missing_metric(source.metric, curves)
    if not score_files(source, dir):
        wanted = source.path or _FILES[source.kind or ""]
        cure = "Does the script call wandb.init?" if source.kind == "wandb" else "Have the script write to {dir}."
        unwritten = not score_files(replace(source, path=None), dir)
        return Failure("no score", f"The run's folder has no file that matches {wanted}. {cure}", unwritten=unwritten)
    if source.step:
        return Failure("no score", f"No record has the step field {source.step}.")
    return Failure("no score", f"The {source.kind} files hold no numbers.", unwritten=True)


def _why_not_printed(pattern: str, log: Path) -> Failure:
    """If the output has nothing like a word that the pattern looks for, the script never printed the score."""
    message = f"No line of output gives a number for the pattern {pattern}"
    words = _WORD.findall(re.sub(r"\\.|\(\?P<\w+>|\[[^]]*\]", " ", pattern))
    printed: set[str] = set()
    for batch in lines.batches(log, parsing.LONGEST_LINE) if log.exists() else ():
        if len(printed) < 100_000:
            printed.update(_WORD.findall("\n".join(batch)))
    absent = [word for word in words if not similar_metric(word, printed) and not any(word in p for p in printed)]
    if absent or not printed:
        never = f"The script never printed {absent[-1] if absent else 'anything'}."
        return Failure("no score", f"{never} {message}", unwritten=True)
    return Failure("no score", message)


def _with_tail(failure: Failure, dir: Path) -> Failure:
    return replace(failure, tail=lines.tail(dir / LOG) if (dir / LOG).exists() else "")
