"""Hands a file to the importer of the tool that it belongs to."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path

from sweep.search_spaces import yaml_files
from sweep.search_spaces.foreign import HYDRA, TABLE, WANDB, ZOO, is_table, kind_of
from sweep.search_spaces.importers import configurations, hypersweeper, tables, wandb, zoo
from sweep.search_spaces.importers.draft import Draft, Options
from sweep.search_spaces.loading import load
from sweep.search_spaces.nodes import Node
from sweep.search_spaces.problems import Place, Problem, Refused

_CONVERTERS: Mapping[str, Callable[[Node, Path, Options, Draft], None]] = {
    WANDB: wandb.convert,
    HYDRA: hypersweeper.convert,
    ZOO: zoo.convert,
}
_FLAGS = {
    WANDB: ("command", "env_param", "seed_param"),
    HYDRA: ("command", "env_param", "seed_param"),
    ZOO: ("agent", "command", "envs", "steps"),
    TABLE: ("agent", "function", "command", "envs", "steps"),
}


def convert(path: Path, options: Options) -> Draft:
    draft = _convert(path, options)
    try:
        problems = load(draft.document, here=options.folder).problems
    except Refused as refusal:
        problems = refusal.problems
    for problem in problems:
        draft.note("Mend before running: " + re.sub(r"^groups\.\S+ needs", "each group needs", problem.message))
    return draft


def _convert(path: Path, options: Options) -> Draft:
    if is_table(path):
        return _from_table(path, options)
    problems: list[Problem] = []
    root = yaml_files.read(path, problems)
    kind = kind_of(root)
    if kind == TABLE:
        return _from_table(path, options)
    if problems:
        raise Refused(problems)
    if kind is None and root.has("hyperparameters"):
        cure = "Import the Hydra configuration that uses it, which also holds n_trials."
        raise Refused(Problem(Place(str(path)), f"This is only a search space. {cure}"))
    if kind is None:
        known = "W&B's parameters, Hydra's hydra.sweeper.params or RL Zoo's n_timesteps"
        raise Refused(Problem(Place(str(path)), f"This file has none of {known}, and its name doesn't end in .csv."))
    draft = _begin(path, kind, options)
    _CONVERTERS[kind](root, path, options, draft)
    return draft


def _from_table(path: Path, options: Options) -> Draft:
    draft = _begin(path, TABLE, options)
    configurations.convert(tables.read(path, draft.note), options, draft)
    return draft


def _begin(path: Path, kind: str, options: Options) -> Draft:
    for name in sorted({name for names in _FLAGS.values() for name in names}.difference(_FLAGS[kind])):
        if getattr(options, name):
            flag = "--env" if name == "envs" else f"--{name.replace('_', '-')}"
            raise Refused(f"{path} is {kind}, for which {flag} has no meaning. Leave it out.")
    return Draft(f"{path.name}, {kind}")
