"""How a group inherits from its file, and a file from the one that it extends."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from sweep.search_spaces import foreign, yaml_files
from sweep.search_spaces.nodes import Node
from sweep.search_spaces.presets import presets
from sweep.search_spaces.problems import Problem, Refused, did_you_mean, problem_at, shown
from sweep.search_spaces.structure import TRAINERS

MAX_FILES = 16
COMMAND_KEYS = ("args", "cwd", "unseeded")
SOURCE_KEYS = ("from", "pattern", "path", "step")


@dataclass(frozen=True)
class Extended:
    root: Node
    folders: Mapping[str, Path]  # of the user's files that it extends, by the name that their places carry


def read_sweep(path: Path, problems: list[Problem], file: str | None = None) -> Node:
    foreign.refuse_table(path)
    root = yaml_files.read(path, problems, file)
    foreign.refuse_foreign(root)
    if not isinstance(root.value, dict):
        found = "is empty" if root.value is None else "is not a mapping of keys such as agent, env and grid"
        raise Refused([*problems, Problem(root.place, f"The file {found}. `sweep init` writes one to start from.")])
    return root


def extend(root: Node, path: Path | None, here: Path, problems: list[Problem]) -> Extended:
    """Returns `root` with the keys that it inherits through `extends`."""
    layers, seen, folders = [root], [path.resolve() if path else None], {}
    while (reference := layers[-1].at("extends")).value is not None:
        parent, preset = _find(reference, here, seen)
        if parent.resolve() in seen:
            chain = " → ".join([*(layer.place.file for layer in layers), str(parent)])
            raise Refused(problem_at(reference.place, f"goes in a circle: {chain}. Remove one extends."))
        if len(layers) == MAX_FILES:
            raise Refused(problem_at(reference.place, f"makes a chain of more than {MAX_FILES} files, the limit."))
        file = f"preset {parent.stem}" if preset else os.path.normpath(parent)
        layers.append(read_sweep(parent, problems, file))
        seen.append(parent.resolve())
        here = parent.parent
        if not preset:
            folders[file] = here.resolve()
    merged = layers.pop()
    for layer in reversed(layers):
        merged = merge(merged.without("name", "results"), layer)
    return Extended(merged.without("extends"), folders)


def merge(base: Node, over: Node) -> Node:
    """Returns `over` with what it inherits from `base`. Neither needs to have been checked yet.

    Some keys, such as `params`, are merged entry by entry. For the others, the value in `over` replaces that in `base`.
    """
    if any(over.at(trainer).value is not None for trainer in TRAINERS):
        base = _for_trainer_of(over, base)
    for key, other in (("params", "derived"), ("derived", "params")):  # a name is one or the other
        given = [name for name, node in over.at(key).fields.items() if key == "params" or node.has()]
        if base.at(other).fields.keys() & given:
            base = base.updated({other: base.at(other).without(*given)})
    fields = dict(base.fields)
    for name, node in over.fields.items():
        inherited = base.at(name)
        if name not in _BY_NAME or not isinstance(inherited.value, dict):
            fields[name] = node
        elif isinstance(node.value, dict):
            fields[name] = _BY_NAME[name](inherited, node)
        elif name == "settle" and node.value is True:
            continue  # it is on already, and keeps its tolerance and its limit
        elif node.value is not None or name in ("derived", "settle"):
            fields[name] = node
    return over.holding(fields)


def _find(reference: Node, here: Path, seen: list[Path | None]) -> tuple[Path, bool]:
    """The file that `extends` names, and whether it is a preset."""
    if not isinstance(reference.value, str):
        raise Refused(problem_at(reference.place, f"is {shown(reference.plain())}; it must name one preset or file."))
    path, known = here / os.path.expanduser(reference.value), presets()  # noqa: PTH111 (Path's raises for ~nobody)
    if os.path.isfile(path) and not (reference.value in known and path.resolve() in seen):  # noqa: PTH113 (never raises)
        return path, False
    if reference.value in known:
        return known[reference.value], True
    cure = did_you_mean(reference.value, [*known, *(file.name for file in here.glob("*.y*ml"))])
    predicate = f"is {reference.value}, which is neither a preset nor a file in {here.resolve()}.{cure}"
    raise Refused(problem_at(reference.place, predicate))


def _for_trainer_of(over: Node, base: Node) -> Node:
    """Returns `base` without its trainer, and without the keys that don't suit the new kind of trainer."""
    base = base.without(*TRAINERS)
    if not over.has("agent"):
        base = base.without("evaluation")
    if not over.has("command"):
        base = base.without(*COMMAND_KEYS)
        if base.at("score").fields:
            base = base.updated({"score": base.at("score").without(*SOURCE_KEYS)})
    return base


def _merge_params(base: Node, over: Node) -> Node:
    # A mapping that is given whole also replaces the entries that `base` set with dotted names.
    wholes = tuple(f"{name}." for name, node in over.fields.items() if isinstance(node.value, dict))
    kept = {name: node for name, node in base.fields.items() if not name.startswith(wholes)}
    return over.holding(kept | over.fields)


def _merge_score(base: Node, over: Node) -> Node:
    if over.has("from") and base.has("from") and over.at("from").value != base.at("from").value:
        base = base.without(*SOURCE_KEYS)
    return over.holding(base.fields | over.fields)


def _merge_evaluation(base: Node, over: Node) -> Node:
    if over.has("count") or over.has("every"):
        base = base.without("count", "every")
    return over.holding(base.fields | over.fields)


def _merge_groups(base: Node, over: Node) -> Node:
    groups = dict(base.fields)
    for name, group in over.fields.items():
        mergeable = name in groups and isinstance(group.value, dict | None)
        groups[name] = merge(groups[name], group) if mergeable else group
    return over.holding(groups)


_BY_NAME = {
    "params": _merge_params,
    "derived": _merge_params,
    "score": _merge_score,
    "evaluation": _merge_evaluation,
    "settle": lambda base, over: over.holding(base.fields | over.fields),
    "groups": _merge_groups,
}
