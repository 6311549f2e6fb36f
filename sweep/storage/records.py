"""The stored form of runs and outcomes: JSON, in which a value may also be NaN or Infinity."""

import json
from base64 import b64decode, b64encode
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

from sweep.model import Curve, Failure, Outcome, Outline, Provenance, Run, Trainer
from sweep.storage.curves import Columns, CurveEntry, Fetch, StoredCurves

MOST_PLAIN_POINTS = 5000  # over all of a run's metrics


def encode(value: object) -> str:
    return json.dumps(value, default=_fields, separators=(",", ":"))


def decode_run(text: str) -> Run:
    return _run(json.loads(text))


def _run(data: dict[str, Any]) -> Run:
    nested: dict[str, Any] = {
        "trainer": Trainer(**data["trainer"]),
        "parent": data.get("parent") and _run(data["parent"]),
    }
    return Run(**data | nested)


def is_long(metrics: Mapping[str, Curve]) -> bool:
    """Whether the curves have too many points to be written, or held, as plain numbers."""
    if isinstance(metrics, StoredCurves):
        return sum(entry.outline.points for entry in metrics.entries.values()) > MOST_PLAIN_POINTS
    return sum(len(curve.steps) for curve in metrics.values()) > MOST_PLAIN_POINTS


def encode_indexed(outcome: Outcome, curves: StoredCurves, held: Columns) -> str:
    """The outcome with an index of its `curves` in place of their points. Only the columns in `held` go with it."""
    return encode(_indexed(outcome, curves, held))


def _indexed(outcome: Outcome, curves: StoredCurves, held: Columns) -> dict[str, Any]:
    others = _fields(outcome)
    del others["metrics"]
    inline = {name: b64encode(column).decode() for name, column in held.items()}
    return others | {"curves": curves.entries, "scores": curves.scores, "columns": inline}


def _packed(look: Outcome) -> dict[str, Any]:
    curves = StoredCurves.of(look.metrics)
    return _indexed(look, curves, curves.packed(curves.column_names(curves)))


def decode_outcome(text: str, folder: Path | None = None, fetch: Fetch | None = None) -> Outcome:
    """From `encode` or `encode_indexed`. Columns that are not in the text come from `fetch` or the run's `folder`."""
    return _outcome(json.loads(text), folder, fetch)


def _outcome(data: dict[str, Any], folder: Path | None = None, fetch: Fetch | None = None) -> Outcome:
    nested: dict[str, Any] = {
        "looks": tuple(map(_outcome, data.get("looks", ()))),
        "metrics": _indexed_curves(data, folder, fetch) if "curves" in data else _plain_curves(data["metrics"]),
        "failure": data["failure"] and Failure(**data["failure"]),
        "provenance": Provenance(**data["provenance"]),
    }
    return Outcome(**data | nested)


def _indexed_curves(data: dict[str, Any], folder: Path | None, fetch: Fetch | None) -> StoredCurves:
    """Builds the curves from `encode_indexed`'s keys, and removes those keys from `data`."""
    entries = {metric: CurveEntry(Outline(*outline), names) for metric, (outline, names) in data.pop("curves").items()}
    scores = {
        metric: {rule: (score, censored) for rule, (score, censored) in known.items()}
        for metric, known in data.pop("scores").items()
    }
    held = {name: b64decode(column) for name, column in data.pop("columns").items()}
    return StoredCurves(entries, scores, held, folder, fetch)


def _plain_curves(data: dict[str, Any]) -> Mapping[str, Curve]:
    """Format 1 wrote long curves plainly too. Packed, they take a tenth of the memory."""
    curves = {name: _curve(curve) for name, curve in data.items()}
    return StoredCurves.of(curves) if is_long(curves) else curves


def _curve(data: dict[str, Any]) -> Curve:
    parts: dict[str, Any] = {name: tuple(value) if isinstance(value, list) else value for name, value in data.items()}
    return Curve(**parts)


def _fields(value: Any) -> dict[str, Any]:
    if not is_dataclass(value):
        return dict(value)
    found = {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, Outcome) and (looks := found.pop("looks")):
        found["looks"] = list(map(_packed, looks))
    return found
