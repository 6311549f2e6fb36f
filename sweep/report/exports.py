"""Runs and curves for other tools: JSON, CSV, pandas and rliable."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from sweep.analysis import magnitudes
from sweep.analysis.samples import samples, scales
from sweep.analysis.stability import curve_of, metrics_of
from sweep.files import encodable
from sweep.model import GroupResults, Provenance, RunResult, SweepResults
from sweep.report.documents import finite, plain_params
from sweep.report.labels import Labels
from sweep.search_spaces.problems import Refused, did_you_mean, listed, pip_install

Record = dict[str, Any]

ROWS_AT_ONCE = 5000
FIELDS = "key groups config label trainer env seed steps phase state score attempts seconds error dir".split()  # noqa: SIM905
LAST_FIELDS = ["engine", "by_hand"]


@dataclass(frozen=True)
class _Listed:
    """A run's record, and what is needed to add its curve when its turn comes."""

    record: Record
    result: RunResult
    metric: str | None  # None if no curve is wanted

    def whole(self) -> Record:
        if self.metric is None:
            return self.record
        curve = curve_of(self.result, self.metric)
        points = zip(curve.steps, curve.values, strict=True)
        return self.record | {
            "curve": [[int(step) if step % 1 == 0 else step, finite(value)] for step, value in points]
        }


def records(results: SweepResults, *, curves: bool = False, metric: str | None = None) -> list[Record]:
    """A record for each run. `curves` adds its curve of `score.metric`, and `metric` that of any recorded metric.

    Raises `Refused` if no run has recorded `metric`, or if a curve can't be read.
    """
    return [each.whole() for each in _list(results, curves, metric)]


def _list(
    results: SweepResults, curves: bool, metric: str | None, left_behind: Iterable[RunResult] = ()
) -> list[_Listed]:
    """Lists each run once.

    A run in several groups has the first group's score, and one that an edit dropped has no groups.
    """

    def wanted(group: GroupResults) -> str | None:
        return group.scoring.metric if curves and metric is None else metric

    found: dict[str, _Listed] = {}
    for group in results.groups:
        labels = {config.key: config.label for config in group.configs}
        for result in group.runs:
            if result.run.key not in found:
                found[result.run.key] = _Listed(_record(result, labels[result.config]), result, wanted(group))
            if group.name not in (groups := found[result.run.key].record["groups"]):
                groups.append(group.name)
    for result in left_behind:
        found.setdefault(result.run.key, _Listed(_record(result, None), result, wanted(results.groups[0])))
    if metric is not None:
        check_recorded(results.name, metric, [each.result for each in found.values()])
    return list(found.values())


def check_recorded(sweep: str, metric: str, runs: Sequence[RunResult]) -> None:
    """Raises `Refused` if none of the sweep's `runs` has recorded `metric`."""
    if not any(metric in metrics_of(result) for result in runs):
        names = sorted({name for result in runs for name in metrics_of(result)})
        there_are = f"They have recorded {listed(names, 'and')}." if names else "They have recorded no curve so far."
        raise Refused(f"No run of {sweep} has recorded {metric!r}.{did_you_mean(metric, names)} {there_are}")


def _record(result: RunResult, label: str | None) -> Record:
    run, outcome = result.run, result.outcome
    made = outcome.provenance if outcome else Provenance()
    return {
        "key": run.key,
        "groups": [],
        "config": result.config,
        "label": label,
        "trainer": run.trainer.name,
        "params": plain_params(run.params),
        "env": run.env,
        "seed": run.seed,
        "steps": run.steps,
        "phase": result.phase,
        "state": result.state,
        "by_hand": result.by_hand,
        "score": finite(result.score),
        "attempts": outcome.attempts if outcome else 0,
        "seconds": outcome.seconds if outcome else None,
        "error": result.failure.message if result.failure else None,
        "dir": run.dir,
        "engine": made.engine,
        "versions": dict(made.versions),
        "commit": made.commit,
        "dirty": made.dirty,
        "mixed": made.mixed,
    }


def runs_text(
    results: SweepResults,
    format: Literal["json", "csv"],
    *,
    curves: bool = False,
    metric: str | None = None,
    left_behind: Iterable[RunResult] = (),
) -> Iterator[str]:
    """What `records` gives, and the runs in `left_behind`, as pieces of text. Only one curve is held at a time."""
    found = _list(results, curves, metric, left_behind)
    return _json_lines(found) if format == "json" else _csv_lines(_table(found, curves or metric is not None, _cell))


def _json_lines(found: Sequence[_Listed]) -> Iterator[str]:
    """A run to a line, for grep and diff."""
    yield "[\n"
    for index, each in enumerate(found):
        yield ",\n" * bool(index) + json.dumps(each.whole(), allow_nan=False)
    yield "\n]\n"


def _csv_lines(rows: Iterator[list[Any]]) -> Iterator[str]:
    while batch := list(islice(rows, ROWS_AT_ONCE)):
        text = io.StringIO()
        csv.writer(text).writerows(batch)
        yield text.getvalue()


def _table(found: Sequence[_Listed], curves: bool, cell: Callable[[Any], Any]) -> Iterator[list[Any]]:
    """The columns' names, and then the rows. Newer columns come last, since scripts may go by position."""
    columns = [*FIELDS, *dict.fromkeys(f"params.{name}" for each in found for name in each.record["params"])]
    yield [*map(cell, columns), *["step", "value"] * curves, *LAST_FIELDS]
    for record in map(_Listed.whole, found):
        flat = record | {f"params.{name}": value for name, value in record["params"].items()}
        cells = [cell(flat.get(column)) for column in columns]
        last = [cell(record[name]) for name in LAST_FIELDS]
        yield from ([*cells, *point, *last] for point in _points(record))


def _points(record: Record) -> list[list[Any]]:
    """What follows a run's columns on each of its rows. A run without a curve still has one row."""
    return (record["curve"] or [[None, None]]) if "curve" in record else [[]]


def _cell(value: Any) -> Any:
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, str) and (value.startswith(("\t", "\r")) or value.lstrip().startswith(("=", "+", "-", "@"))):
        return f"'{value}"  # otherwise a spreadsheet would run it as a formula
    return value


def frame(results: SweepResults, *, curves: bool = False, metric: str | None = None) -> Any:
    """A pandas frame with the CSV's columns: a row per run or, with `curves` or `metric`, per point."""
    try:
        import pandas
    except ImportError:
        raise Refused(f"A data frame needs pandas: run {pip_install('pandas')}.") from None
    # With pyarrow installed, pandas keeps text as UTF-8.
    found, curves = _list(results, curves, metric), curves or metric is not None
    columns, *rows = _table(found, curves, lambda value: encodable(value) if isinstance(value, str) else value)
    return pandas.DataFrame(rows, columns=columns).astype({"score": float})


def score_arrays(group: GroupResults, *, normalized: bool = False) -> dict[str, NDArray[np.float64]]:
    """What rliable takes: each configuration's name → its scores, runs × environments, in the group's order.

    A row is a seed that has a result on every environment; a configuration with no such seed is left out.
    """
    labels, bounds = Labels(group), scales(group)
    per_env = [samples(group, env) for env in group.envs]
    ends = [bounds.get(env, (0, 1)) if normalized else (0, 1) for env in group.envs]
    arrays = {}
    for config in group.configs:
        scores = [found[config.key].scores for found in per_env]
        if seeds := [seed for seed in scores[0] if all(seed in each for each in scores)]:
            rows = [
                [magnitudes.normalized(of[seed], *end) for of, end in zip(scores, ends, strict=True)] for seed in seeds
            ]
            arrays[labels.name(config.key)] = np.array(rows)
    return arrays
