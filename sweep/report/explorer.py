"""The runs and their curves, as the page's scripts take them. The file packs these, and `sweep watch` serves them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sweep.analysis.stability import curve_to_draw, metrics_of
from sweep.files import encodable
from sweep.model import Curve, GroupResults, RunResult, SweepResults
from sweep.report.labels import Labels, as_yaml, printable, value_text
from sweep.report.plots.curves import MOST_POINTS, rounded, thinned
from sweep.report.plots.style import Json, short, tidy

POINTS_IN_A_FILE = 1_000_000  # of the scored metrics
OTHER_CURVES_IN_A_FILE = 3000
POINTS_OF_OTHER_CURVES = 100


@dataclass(frozen=True)
class FiledCurves:
    tables: dict[int, Json]  # a `curve_table` for each metric, by its place in the run table's `metrics`
    abridged: bool  # whether some runs have only their scored metric


def runs_by_id(results: SweepResults) -> dict[str, RunResult]:
    """A run has an id in each of its groups, since those may score it differently."""
    return {_id(index, result): result for index, group in enumerate(results.groups) for result in group.runs}


def _id(group: int, result: RunResult) -> str:
    return f"{group}-{short(result.run.key)}"


def run_table(results: SweepResults) -> Json:
    """Returns a row for each run of each group. Values that rows share are listed once, and referred to by index."""
    metrics = {name: place for place, name in enumerate(_metrics(results.groups))}
    setups: list[Json] = []
    failures: dict[tuple[str, str], int] = {}
    rows = []
    for index, group in enumerate(results.groups):
        configs, known = {config.key: place for place, config in enumerate(group.configs)}, {}
        for result in group.runs:
            run, failure = result.run, result.failure
            if (result.config, run.env) not in known:
                known[result.config, run.env] = len(setups)
                setups.append(_setup(result))
            has_time = result.outcome is not None and result.so_far is None and result.outcome.seconds > 0
            seconds = float(f"{result.outcome.seconds:.4g}") if result.outcome and has_time else None
            place = [short(run.key), index, configs[result.config], group.envs.index(run.env), run.seed]
            error = failure and failures.setdefault((failure.message, failure.tail), len(failures))
            rows.append(
                [*place, state_in_words(result), tidy(result.score), seconds, known[result.config, run.env], error]
            )
    return {
        "runs": rows,
        "groups": [_group(group, metrics) for group in results.groups],
        "metrics": list(map(encodable, metrics)),
        "setups": setups,
        "failures": [{"message": encodable(message), "tail": encodable(tail)} for message, tail in failures],
    }


def state_in_words(result: RunResult) -> str:
    return "stopped by hand" if result.by_hand else "stopped early" if result.state == "stopped" else result.state


def _metrics(groups: Iterable[GroupResults]) -> list[str]:
    return sorted(set[str]().union(*(metrics_of(result) for group in groups for result in group.runs)))


def _setup(result: RunResult) -> Json:
    run = result.run
    text = as_yaml(run.trainer, run.params)
    return {"yaml": text, "steps": run.steps, "start": (run.parent and run.parent.steps) or 0}


def _group(group: GroupResults, metrics: dict[str, int]) -> Json:
    labels = Labels(group)
    configs = [
        {
            "key": short(config.key),
            "name": labels.legend(config.key),
            "label": config.label and printable(config.label),
            "values": {printable(name): value_text(v, None) for name, v in labels.all_values[config.key].items()},
        }
        for config in group.configs
    ]
    return {
        "title": printable(group.title),
        "envs": [env and printable(env) for env in group.envs],
        "metric": encodable(group.scoring.metric),
        "metrics": [metrics[name] for name in _metrics([group])],
        "configs": configs,
    }


def curve_table(curves: Iterable[tuple[str, Curve]], limit: int = MOST_POINTS) -> Json:
    """Returns the curves by name, each as an index into the shared `steps` and a list of values.

    Empty curves are left out, and long ones are averaged down to `limit` points. A value that is not finite becomes
    null.
    """
    found: dict[str, Any] = {}
    alike = defaultdict(list)  # curves with equal steps are rounded together, which is several times as fast
    for name, curve in curves:
        if curve.steps:
            steps, values = thinned(curve, limit)
            found[name] = None  # which keeps their order
            alike[steps.tobytes()].append((name, values))
    for place, same in enumerate(alike.values()):
        rows = rounded(np.array([values for _, values in same]), 3)
        found |= {name: [place, row] for (name, _), row in zip(same, rows, strict=True)}
    return {"steps": [rounded(np.frombuffer(packed)[None], 5)[0] for packed in alike], "curves": found}


def filed_curves(results: SweepResults, leading: Sequence[Sequence[str]]) -> FiledCurves:
    """Returns every run's scored curve, and the other curves of as many runs as a file has room for.

    `leading` lists each group's configurations, in the order in which their curves should be included.
    """
    runs = [(_id(index, r), group.scoring.metric, r) for index, group in enumerate(results.groups) for r in group.runs]
    scored: defaultdict[str, dict[str, RunResult]] = defaultdict(dict)
    for id, metric, result in runs:
        scored[metric][id] = result
    others: defaultdict[str, dict[str, RunResult]] = defaultdict(dict)
    room = OTHER_CURVES_IN_A_FILE
    for index, own in _in_turn(results.groups, leading):
        names = [(result, name) for result in own for name in metrics_of(result)]
        names = [(result, name) for result, name in names if name != results.groups[index].scoring.metric]
        if (room := room - len(names)) < 0:  # a mean of only some seeds would mislead
            break
        for result, name in names:
            others[name][_id(index, result)] = result
    limit = max(10, min(MOST_POINTS, POINTS_IN_A_FILE // max(len(runs), 1)))
    tables = {
        place: curve_table(
            ((id, curve_to_draw(result, name)) for id, result in (scored[name] | others[name]).items()),
            limit if scored[name] else POINTS_OF_OTHER_CURVES,
        )
        for place, name in enumerate(_metrics(results.groups))
    }
    return FiledCurves(tables, abridged=room < 0)


def _in_turn(
    groups: Sequence[GroupResults], leading: Sequence[Sequence[str]]
) -> Iterator[tuple[int, Collection[RunResult]]]:
    """The runs of each group's first configuration, then of each one's second, and so on."""
    runs = defaultdict(list)
    for index, group in enumerate(groups):
        for result in group.runs:
            runs[index, result.config].append(result)
    places = sorted((place, index, key) for index, keys in enumerate(leading) for place, key in enumerate(keys))
    return ((index, runs[index, key]) for _, index, key in places)
