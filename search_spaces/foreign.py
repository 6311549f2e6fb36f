"""Recognises other tools' files, so that they get one pointer to `sweep import` and not a page of unknown keys."""

import shlex
from pathlib import Path

from sweep.search_spaces.nodes import Node
from sweep.search_spaces.problems import Place, Problem, Refused

_TABLE = "a table"
_ONLY_OURS = {"function", "extends", "groups", "grid", "vary", "configs", "search"}


def refuse_table(path: Path) -> None:
    if path.suffix.lower() in (".csv", ".tsv"):
        raise _pointer(str(path), _TABLE)


def refuse_foreign(root: Node) -> None:
    if kind := _kind(root):
        raise _pointer(root.place.file, kind)


def _kind(root: Node) -> str | None:
    keys = root.fields.keys()
    if isinstance(root.value, str) and max(map(root.value.count, ",;\t")) > 1 and " " in root.value:
        return _TABLE  # YAML reads a table's rows as one long text
    if keys & _ONLY_OURS:
        return None
    if "parameters" in keys and (keys & {"method", "program", "metric"} or not keys & {"agent", "env", "steps"}):
        return "a Weights & Biases sweep"
    if any(node.fields.keys() & {"n_timesteps", "policy"} for node in root.fields.values()) and not (
        keys & {"agent", "command", "params"}
    ):
        return "an RL Baselines3 Zoo file"
    if root.at("hydra").fields or root.at("defaults").items or root.at("sweeper").fields:
        return "a Hydra configuration"
    return None


def _pointer(file: str, kind: str) -> Refused:
    message = f"This is {kind}, not a sweep file. Convert it with: sweep import {shlex.quote(file) if file else 'FILE'}"
    return Refused(Problem(Place(file), message))
