"""A sweep as TensorBoard's event files: a folder for each run, with its curves and its hyperparameters."""

import contextlib
import math
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from sweep.analysis.stability import curve_of, metrics_of
from sweep.files import encodable, replacing
from sweep.model import RunResult, SweepResults, digest
from sweep.report.exports import check_recorded
from sweep.report.labels import Labels, compact_json
from sweep.search_spaces.problems import Refused, pip_install
from sweep.search_spaces.settings import flatten

SCORE = "sweep/score"
LEFT_BEHIND = "left-behind"
LONGEST_PART = 200  # bytes in a folder's name
LAST_STEP = 2**63 - 1


def save(results: SweepResults, folder: Path, metric: str | None = None, left_behind: Sequence[RunResult] = ()) -> int:
    """Write every run that has a curve or a score, in place of an earlier export of the sweep. Returns their number.

    With `metric`, only that curve is written. Raises `Refused` if no run has recorded it, if there is nothing to write,
    or if TensorBoard is not installed.
    """
    if not find_spec("tensorboard"):
        raise Refused(f"Event files need an extra: run {pip_install('tensorboard')}.")
    runs = {
        folder / place: result
        for place, result in _places(results, left_behind)
        if result.score is not None or metrics_of(result)
    }
    if metric is not None:
        check_recorded(results.name, metric, list(runs.values()))
    if not runs:
        raise Refused(f"No run of {results.name} has a curve or a score yet. Train it: sweep run {results.reference}")
    name = f"events.out.tfevents.rl-sweep-{digest(results.name)[:8]}"
    for path, result in runs.items():
        path.mkdir(parents=True, exist_ok=True)
        _write(path / name, _events(result, metric))
    for earlier in [path for path in folder.rglob(name) if path.parent not in runs]:
        earlier.unlink()
        with contextlib.suppress(OSError):  # it goes up until a folder is not empty
            for parent in earlier.relative_to(folder).parents[:-1]:
                (folder / parent).rmdir()
    return len(runs)


def _places(results: SweepResults, left_behind: Sequence[RunResult]) -> Iterator[tuple[Path, RunResult]]:
    """`GROUP/ENV/CONFIGURATION/seed=N`, without a group or an environment that is the sweep's only one."""
    several_groups = len({group.name for group in results.groups}) > 1
    several_envs = len({env for group in results.groups for env in group.envs}) > 1
    named: dict[str, tuple[list[str], RunResult]] = {}
    for group in results.groups:
        labels = Labels(group)
        for result in group.runs:
            parts = [group.name] * several_groups + [result.run.env or "none"] * several_envs
            named.setdefault(result.run.key, ([*parts, labels.name(result.config)], result))
    for result in left_behind:
        named.setdefault(result.run.key, ([LEFT_BEHIND, result.config[:8]], result))
    taken = set()
    for key, (parts, result) in named.items():
        place = Path(*map(_folder_name, parts), f"seed={result.run.seed}")
        if str(place).casefold() in taken:
            place = place.with_name(f"{place.name},{key[:8]}")
        taken.add(str(place).casefold())
        yield place, result


def _folder_name(text: str) -> str:
    safe = re.sub(r"[^\w=,.+\[\]-]+", "_", encodable(text).replace(" ", ",")).strip(".,_")
    return safe.encode()[:LONGEST_PART].decode(errors="ignore") or "_"


def _events(result: RunResult, only: str | None) -> Iterator[Any]:
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.plugins.hparams.summary_v2 import hparams_pb

    by_step: defaultdict[int, list[tuple[str, float]]] = defaultdict(list)
    for metric in (metric for metric in metrics_of(result) if only in (None, metric)):
        curve, tag = curve_of(result, metric), encodable(metric)
        for step, value in zip(curve.steps, curve.values, strict=True):
            if abs(step) <= LAST_STEP:
                by_step[round(step)].append((tag, value))
    last = max(by_step, default=0)
    if result.state == "done" and result.score is not None:
        by_step[last].append((SCORE, result.score))
    seconds = result.outcome.seconds if result.outcome else 0.0
    began = time.time() - seconds
    yield Event(wall_time=began, file_version="brain.Event:2")
    yield Event(wall_time=began, summary=hparams_pb(_hyperparameters(result), result.run.key, began))
    for step in sorted(by_step):
        event = Event(wall_time=began + seconds * max(step, 0) / max(last, 1), step=step)
        for tag, value in by_step[step]:
            event.summary.value.add(tag=tag, simple_value=value)
        yield event


def _hyperparameters(result: RunResult) -> dict[str, bool | float | str]:
    """The run's own come first, then what `sweep export` says of it. TensorBoard takes numbers, booleans and text."""
    run = result.run
    own = {name: value for name, value in flatten(run.params).items() if not (value and isinstance(value, Mapping))}
    about = {"trainer": run.trainer.name, "env": run.env, "seed": run.seed, "steps": run.steps, "phase": result.phase}
    about |= {"state": result.state, "config": result.config, "key": run.key}
    known = {f"sweep/{name}" if name in own else name: value for name, value in about.items() if value is not None}
    return {encodable(name): _scalar(value) for name, value in (own | known).items()}


def _scalar(value: Any) -> bool | float | str:
    if (isinstance(value, float) and math.isfinite(value)) or (isinstance(value, int) and abs(value) <= 2**53):
        return value
    return encodable(value if isinstance(value, str) else compact_json(value))


def _write(path: Path, events: Iterable[Any]) -> None:
    from tensorboard.summary.writer.record_writer import RecordWriter

    with replacing(path) as draft, draft.open("wb") as file:
        writer = RecordWriter(file)
        for event in events:
            writer.write(event.SerializeToString())
