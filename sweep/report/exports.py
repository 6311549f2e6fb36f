"""Runs and curves for other tools: JSON, CSV, pandas and rliable."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from sweep.analysis import magnitudes
from sweep.analysis.samples import samples, scales
from sweep.analysis.stability import curve_of
from sweep.files import encodable
from sweep.model import GroupResults, Phase, Provenance, RunResult, SweepResults
from sweep.report.documents import finite, plain_params
from sweep.report.labels import Labels
from sweep.search_spaces.problems import Refused

Record = dict[str, Any]

FIELDS = "key groups config label trainer env seed steps phase state score attempts seconds error dir".split()  # noqa: SIM905


def records(results: SweepResults, *, curves: bool = False, left_behind: Iterable[RunResult] = ()) -> list[Record]:
    """Every run once. One that several groups share has the first's score; one left behind by an edit has no groups."""
    found: dict[str, Record] = {}
    for group in results.groups:
        labels = {config.key: config.label for config in group.configs}
        for result in group.runs:
            if result.run.key not in found:
                found[result.run.key] = _record(result, labels[result.config], group.scoring.metric if curves else None)
            if group.name not in found[result.run.key]["groups"]:
                found[result.run.key]["groups"].append(group.name)
    for result in left_behind:
        found.setdefault(result.run.key, _record(result, None, results.groups[0].scoring.metric if curves else None))
    return list(found.values())


def _record(result: RunResult, label: str | None, metric: str | None) -> Record:
    run, outcome = result.run, result.outcome
    made = outcome.provenance if outcome else Provenance()
    record = {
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
    if metric is not None:
        curve = curve_of(result, metric)
        points = zip(curve.steps, curve.values, strict=True)
        record["curve"] = [[int(step) if step % 1 == 0 else step, finite(value)] for step, value in points]
    return record


def runs_text(
    results: SweepResults,
    format: Literal["json", "csv"],
    *,
    curves: bool = False,
    left_behind: Iterable[RunResult] = (),
) -> str:
    found = records(results, curves=curves, left_behind=left_behind)
    if format == "json":  # a run to a line, for grep and diff
        return "[\n" + ",\n".join(json.dumps(record, allow_nan=False) for record in found) + "\n]\n"
    text = io.StringIO()
    csv.writer(text).writerows(_table(found, curves, _cell))
    return text.getvalue()


def _table(found: Sequence[Record], curves: bool, cell: Callable[[Any], Any]) -> Iterator[list[Any]]:
    """The columns' names, and then the rows. `engine` comes last, since scripts may find the others by position."""
    columns = [*FIELDS, *dict.fromkeys(f"params.{name}" for record in found for name in record["params"])]
    yield [*map(cell, columns), *["step", "value"] * curves, "engine"]
    for record in found:
        flat = record | {f"params.{name}": value for name, value in record["params"].items()}
        cells = [cell(flat.get(column)) for column in columns]
        yield from ([*cells, *point, record["engine"]] for point in _points(record))


def _points(record: Record) -> list[list[Any]]:
    """What follows a run's columns on each of its rows. A run without a curve still has one row."""
    return (record["curve"] or [[None, None]]) if "curve" in record else [[]]


def _cell(value: Any) -> Any:
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, str) and (value.startswith(("\t", "\r")) or value.lstrip().startswith(("=", "+", "-", "@"))):
        return f"'{value}"  # or a spreadsheet would run it as a formula
    return value


def frame(results: SweepResults, *, curves: bool = False) -> Any:
    """A pandas frame with the CSV's columns: a row per run or, with `curves`, per point."""
    try:
        import pandas
    except ImportError:
        raise Refused('A data frame needs pandas: run pip install ".[pandas]" in the rl-sweep clone.') from None
    # With pyarrow installed, pandas keeps text as UTF-8.
    found = records(results, curves=curves)
    columns, *rows = _table(found, curves, lambda value: encodable(value) if isinstance(value, str) else value)
    return pandas.DataFrame(rows, columns=columns).astype({"score": float})


def score_arrays(
    group: GroupResults, *, normalized: bool = False, phase: Phase = "tune"
) -> dict[str, NDArray[np.float64]]:
    """What rliable takes: each configuration's name → its scores, runs × environments, in the group's order.

    A row is a seed that has a result on every environment; a configuration with no such seed is left out.
    """
    labels, bounds = Labels(group), scales(group)
    per_env = [samples(group, env, phase) for env in group.envs]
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
