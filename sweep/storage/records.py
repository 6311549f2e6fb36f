"""The stored form of runs and outcomes: JSON, in which a value may also be NaN or Infinity."""

import json
from dataclasses import fields, is_dataclass
from typing import Any

from sweep.model import Curve, Failure, Outcome, Provenance, Run, Trainer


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


def decode_outcome(text: str) -> Outcome:
    data = json.loads(text)
    nested = {
        "metrics": {name: _curve(curve) for name, curve in data["metrics"].items()},
        "failure": data["failure"] and Failure(**data["failure"]),
        "provenance": Provenance(**data["provenance"]),
    }
    return Outcome(**data | nested)


def _curve(data: dict[str, Any]) -> Curve:
    parts: dict[str, Any] = {name: tuple(value) if isinstance(value, list) else value for name, value in data.items()}
    return Curve(**parts)


def _fields(value: Any) -> dict[str, Any]:
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    return dict(value)
