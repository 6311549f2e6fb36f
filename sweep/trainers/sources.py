"""A command's scores, read from what it printed or wrote."""

import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from itertools import chain, pairwise
from pathlib import Path, PurePath
from typing import Any

from sweep.model import Curve, Failure, digest
from sweep.storage.folders import LOG
from sweep.trainers import event_files, lines, wandb_runs
from sweep.trainers.thinning import Gathered

Reading = tuple[str, float | None, float]  # metric, step if known, value

MOST_METRICS = 100
_EARLIER = ".earlier"
_FILES = {"tensorboard": "*tfevents*", "jsonl": "*.jsonl", "wandb": "run-*.wandb"}
_SETTINGS = {"stdout": ("pattern",), "tensorboard": ("path",), "jsonl": ("path", "step"), "wandb": ("path", "step")}
_EXAMPLE = r"'return=(?P<value>\S+)'"
# As Python, NumPy and torch print one number, with any punctuation that follows it.
_PRINTED = re.compile(
    r"(?:[\w.]+\()?[\[(\s]*([-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?|nan|inf(?:inity)?))[\])\s,;.%]*",
    re.IGNORECASE,
)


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
    def glob(self) -> str:
        return (self.path or "").removeprefix("{dir}").lstrip("/")


class _NoScore(Exception):
    pass


def source_problems(source: Source) -> list[tuple[tuple[str, ...], str]]:
    if source.kind is None:
        cure = f"score: {{from: stdout, pattern: {_EXAMPLE}}}, or from: tensorboard, jsonl or wandb"
        return [(("command",), f"command has no source of scores. Add {cure}.")]
    if source.kind not in _SETTINGS:
        return [(("score", "from"), f"score.from is {source.kind!r}; it must be one of {', '.join(_SETTINGS)}.")]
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
        problems["from"] = f'needs {source.kind}. Run pip install ".[{source.kind}]" in the rl-sweep clone.'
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


def read(source: Source, dir: Path) -> tuple[dict[str, Curve], Failure | None]:
    """The curves that the run in `dir` left, and why `source.metric` is not among them, if it is not."""
    metrics = _Metrics(source.metric)
    try:
        if source.kind == "stdout":
            metrics.take("the output", _printed(source, dir / LOG))
        else:
            _take_files(metrics, source, dir)
    except (_NoScore, wandb_runs.UnreadableHistory, OSError) as error:
        return {}, _failure(str(error), dir)
    curves = metrics.curves()
    return curves, None if source.metric in curves else _failure(_why_not(source, dir, curves), dir)


def clear(source: Source, dir: Path) -> None:
    """Sets an earlier attempt's score files aside, where they supply only the steps before the next attempt's first."""
    aside = dir / _EARLIER / str(len(_earlier_attempts(dir)))
    for path in _files(source, dir):
        target = aside / path.relative_to(dir)
        target.parent.mkdir(parents=True, exist_ok=True)
        path.rename(target)


def _earlier_attempts(dir: Path) -> list[Path]:
    return sorted((dir / _EARLIER).glob("[0-9]*"), key=lambda path: int(path.name), reverse=True)


def _files(source: Source, dir: Path) -> list[Path]:
    if source.kind not in _FILES:
        return []
    matches = dir.glob(source.glob) if PurePath(source.glob).parts else [dir]
    found = (path for match in matches for path in (match.rglob(_FILES[source.kind]) if match.is_dir() else [match]))
    # A link such as latest/ must not count a file twice.
    distinct = {path.resolve(): path for path in sorted(found) if _EARLIER not in path.relative_to(dir).parts}
    named = "*" if source.kind == "jsonl" else _FILES[source.kind]  # runs/* may match a checkpoint too
    return [path for path in distinct.values() if path.is_file() and path.match(named) and path != dir / LOG]


class _Metrics:
    def __init__(self, wanted: str) -> None:
        self._wanted = wanted
        self._gathered: defaultdict[str, Gathered] = defaultdict(Gathered)
        self.first_steps: dict[str, float] = {}
        self.spans: dict[str, tuple[float, float]] = {}  # the wanted metric's steps, by where they came from

    def take(self, origin: str, readings: Iterable[Reading]) -> None:
        counts: Counter[str] = Counter()
        for name, step, value in readings:
            if name != self._wanted and name not in self._gathered and len(self._gathered) >= MOST_METRICS:
                continue
            counts[name] += 1
            step = counts[name] if step is None else step
            self._gathered[name].add(step, value)
            self.first_steps[name] = min(step, self.first_steps.get(name, step))
            if name == self._wanted:
                first, last = self.spans.get(origin, (step, step))
                self.spans[origin] = (min(first, step), max(last, step))

    def curves(self) -> dict[str, Curve]:
        return {name: gathered.curve() for name, gathered in self._gathered.items()}


def _take_files(metrics: _Metrics, source: Source, dir: Path) -> None:
    for path in _files(source, dir):
        # To TensorBoard, the files of one folder are one run.
        origin = path.parent if source.kind == "tensorboard" else path
        metrics.take(str(origin.relative_to(dir)), _written(source, path))
    for (one, (_, last)), (other, (first, _)) in pairwise(sorted(metrics.spans.items(), key=lambda item: item[1])):
        if first <= last:
            raise _NoScore(f"Both {one} and {other} hold {source.metric}. Choose one with score.path.")
    for attempt in _earlier_attempts(dir):
        resumed_at = dict(metrics.first_steps)
        for path in _files(source, attempt):
            readings = _written(source, path)
            metrics.take(
                "earlier", (r for r in readings if r[1] is not None and r[1] < resumed_at.get(r[0], -math.inf))
            )


def _printed(source: Source, log: Path) -> Iterator[Reading]:
    pattern = re.compile(source.pattern or "")
    for batch in lines.batches(log, longest=16_384):
        for line in filter(pattern.search, batch):
            for found in pattern.finditer(line):
                if (value := _printed_number(found["value"] or "")) is not None:
                    step = _printed_number((found.groupdict().get("step") or "").replace(",", "").replace("_", ""))
                    yield source.metric, step if step is not None and math.isfinite(step) else None, value


def _printed_number(text: str) -> float | None:
    if found := _PRINTED.fullmatch(text):
        return float(found[1])
    if any(map(str.isdigit, text)):  # passing over 1,024.5 as we do over None would give a wrong score in silence
        raise _NoScore(f"score.pattern caught {text[:60]!r}, which is not one number. Narrow its group.")
    return None


def _written(source: Source, path: Path) -> Iterator[Reading]:
    if source.kind == "tensorboard":
        return event_files.scalars(path)
    rows = wandb_runs.rows(path) if source.kind == "wandb" else _json_rows(path, source.metric)
    field = source.step or ("_step" if source.kind == "wandb" else "step")
    return _from_rows(rows, field, required=source.step is not None)


def _json_rows(path: Path, metric: str) -> Iterator[dict[str, Any]]:
    for number, line in enumerate(chain.from_iterable(lines.batches(path, longest=1 << 20)), 1):
        try:
            row = json.loads(line)
        except (ValueError, RecursionError):
            # A line that was cut short, or is about something else, costs no score.
            if metric.rpartition(".")[2] in line and line.rstrip().endswith("}"):
                raise _NoScore(f"Line {number} of {path.name} is not JSON of at most 1 MiB: {line[:80]}") from None
        else:
            if isinstance(row, dict):
                yield row


def _from_rows(rows: Iterable[Mapping[str, Any]], field: str, required: bool) -> Iterator[Reading]:
    """A row without a step belongs to the last step given."""
    step = None
    for row in rows:
        numbers = dict(_numbers(row))
        if math.isfinite(given := numbers.pop(field, math.nan)):
            step = given
        if step is not None or not required:
            yield from ((name, step, value) for name, value in numbers.items() if not name.startswith("_"))


def _numbers(row: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, float]]:
    for name, given in row.items():
        value = given[0] if isinstance(given, list) and len(given) == 1 else given
        if isinstance(value, dict):
            yield from _numbers(value, f"{prefix}{name}.")
        elif isinstance(value, int | float | str) and not isinstance(value, bool):
            try:
                yield prefix + name, float(value)  # text too: strict JSON has no other way to say NaN
            except (ValueError, OverflowError):
                continue


def _why_not(source: Source, dir: Path, curves: Mapping[str, Curve]) -> str:
    if source.kind == "stdout":
        return f"No line of output gives a number for the pattern {source.pattern}"
    if not _files(source, dir):
        wanted = source.path or _FILES[source.kind or ""]
        cure = "Does the script call wandb.init?" if source.kind == "wandb" else "Have the script write to {dir}."
        return f"The run's folder has no file that matches {wanted}. {cure}"
    if curves:
        return f"No metric is called {source.metric}. Set score.metric to one of {', '.join(sorted(curves)[:30])}."
    return (
        f"No record has the step field {source.step}." if source.step else f"The {source.kind} files hold no numbers."
    )


def _failure(message: str, dir: Path) -> Failure:
    return Failure("no score", message, lines.tail(dir / LOG) if (dir / LOG).exists() else "")
