"""Recognises other tools' files, so that they get one pointer to `sweep import` and not a page of unknown keys."""

import shlex
from pathlib import Path

from sweep.search_spaces.nodes import Node
from sweep.search_spaces.problems import Place, Problem, Refused

WANDB, HYDRA, ZOO, TABLE = "a Weights & Biases sweep", "a Hydra configuration", "an RL Baselines3 Zoo file", "a table"
_ONLY_OURS = {"function", "extends", "groups", "grid", "vary", "configs", "search"}


def is_table(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith((".csv", ".tsv"))


def kind_of(root: Node) -> str | None:
    """Returns which tool the file is for, assuming that it isn't a sweep file."""
    if isinstance(root.value, str) and max(map(root.value.count, ",;\t")) > 1 and " " in root.value:
        return TABLE  # YAML reads a table's rows as one long text
    if root.at("hydra").fields or root.at("defaults").items or root.at("sweeper").fields:
        return HYDRA
    if "parameters" in root.fields:
        return WANDB
    return ZOO if any(node.fields.keys() & {"n_timesteps", "policy"} for node in root.fields.values()) else None


def refuse_table(path: Path) -> None:
    if is_table(path):
        raise _pointer(str(path), TABLE)


def refuse_foreign(root: Node) -> None:
    kind = kind_of(root)
    if kind and not _could_be_ours(set(root.fields), kind):
        raise _pointer(root.place.file, kind)


def _could_be_ours(keys: set[str], kind: str) -> bool:
    if kind == WANDB and keys & {"agent", "env", "steps"} and not keys & {"method", "program", "metric"}:
        return True  # with `parameters` written for `params`
    return bool(keys & _ONLY_OURS or (kind == ZOO and keys & {"agent", "command", "params"}))


def _pointer(file: str, kind: str) -> Refused:
    message = f"This is {kind}, not a sweep file. Convert it with: sweep import {shlex.quote(file) if file else 'FILE'}"
    return Refused(Problem(Place(file), message))
