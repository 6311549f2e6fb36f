"""From a sweep file or a mapping to a definition."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from sweep.search_spaces import foreign, matching, rules
from sweep.search_spaces.checking import check
from sweep.search_spaces.definition import Definition, Group
from sweep.search_spaces.edits import apply_edits, parse_edits
from sweep.search_spaces.groups import build_group, count_runs, count_seeds, settling_limit, with_min_seeds
from sweep.search_spaces.inheritance import extend, merge, read_sweep
from sweep.search_spaces.misplaced import misplaced_keys
from sweep.search_spaces.nodes import Node, from_python
from sweep.search_spaces.problems import Problem, Refused, in_order, problem_at
from sweep.search_spaces.relocation import relocate
from sweep.search_spaces.shadowed import shadowed_edits
from sweep.search_spaces.structure import MAX_RUNS, TRAINERS, FileKeys, Resources

MAX_GROUPS = 1_000


def load(
    source: Path | Mapping[str, Any],
    *,
    sets: Sequence[str] = (),
    min_seeds: int | None = None,
    settle: bool = False,
    here: Path | None = None,
    imported: bool = False,
) -> Definition:
    """Loads a sweep file or a mapping, and returns its definition. Mistakes are listed in the result's `problems`.

    Paths are relative to `here`. By default that is the file's folder, or the working folder for a mapping. With
    `imported`, the document describes imported results: it has no trainer, and only says how to score and group them.

    Raises `Refused` only if nothing can be read, or if a limit is exceeded.
    """
    problems: list[Problem] = []
    path = source if isinstance(source, Path) else None
    folder = path.parent if path else here or Path()
    here = (here or folder).resolve()
    root = _read(source, problems)
    root = root.without("function") if imported else root  # stored format 1 gave imported results a dummy function
    edits = parse_edits(list(sets), problems)
    root = apply_edits(root, [edit for edit in edits if edit.steps == ("extends",)], problems)
    extended = extend(root, path, folder, problems)
    root = relocate(extended.root, extended.folders, here)
    root = apply_edits(root, [edit for edit in edits if edit.steps != ("extends",)], problems)
    root = check(root, FileKeys, problems)

    name = root.at("name").value or (path.stem if path else "sweep")
    problems += rules.check_name(name, root.at("name").place, "The name")
    if min_seeds is not None:
        root = _with_min_seeds(root, min_seeds)
    if settle:
        root = _with_settle(root)
    groups = _build_groups(root, here, imported, problems)
    problems += [problem for group in groups for problem in rules.check_continuation(group, name)]
    unmatchable, unmatched = matching.check_matches(groups)
    doubts = [warning for group in groups for rule in (rules.doubtful_words, misplaced_keys) for warning in rule(group)]
    doubts += shadowed_edits(root, groups, unmatched) if edits else ()
    results = root.at("results").value
    return Definition(
        name=name,
        path=path and path.resolve(),
        here=here,
        results=results and Path(os.path.normpath(here / os.path.expanduser(results))),  # noqa: PTH111 (never raises)
        document={"name": name} | {key: value for key, value in root.plain().items() if value is not None},
        groups=groups,
        resources=Resources.read(root.at("resources")),
        problems=in_order([*problems, *unmatchable]),
        warnings=in_order([*unmatched, *doubts]),
    )


def _read(source: Path | Mapping[str, Any], problems: list[Problem]) -> Node:
    if isinstance(source, Path):
        return read_sweep(source, problems)
    root = from_python(source, problems)
    foreign.refuse_foreign(root)
    return root


def _layers(root: Node) -> dict[str, Node]:
    """Each group's keys, with those that it inherits."""
    groups, shared = root.at("groups"), root.without("groups")
    if len(groups.fields) > MAX_GROUPS:
        raise Refused(problem_at(groups.place, f"has {len(groups.fields):,} groups; the limit is {MAX_GROUPS:,}."))
    if not groups.fields and not groups.refused:
        return {"main": shared}
    return {name: merge(shared, group) for name, group in groups.fields.items() if not group.refused}


def _with_min_seeds(root: Node, least: int) -> Node:
    if not 1 <= least <= MAX_RUNS:
        raise Refused(f"--min-seeds is {least:,}; it must be from 1 to {MAX_RUNS:,}.")
    short = {name: layer for name, layer in _layers(root).items() if count_seeds(layer) < least}
    if len(short) * least > MAX_RUNS:
        raise Refused(f"--min-seeds {least} would give this sweep more than {MAX_RUNS:,} runs, which is the limit.")
    raised = {name: {"seeds": with_min_seeds(layer, least)} for name, layer in short.items()}
    return _with_keys(root, raised)


def _with_settle(root: Node) -> Node:
    """Turns `settle` on. A group that already has it keeps its own `within` and `seeds`."""
    lacking = {name: layer for name, layer in _layers(root).items() if not settling_limit(layer)}
    return _with_keys(root, {name: {"settle": layer.at("settle").holding(True)} for name, layer in lacking.items()})


def _with_keys(root: Node, by_group: Mapping[str, dict[str, Node]]) -> Node:
    if not (groups := root.at("groups")).fields:
        return root.updated(by_group.get("main", {}))
    changed = {name: groups.at(name).updated(keys) for name, keys in by_group.items()}
    return root.updated({"groups": groups.updated(changed)})


def _build_groups(root: Node, here: Path, imported: bool, problems: list[Problem]) -> tuple[Group, ...]:
    layers = _layers(root)
    _refuse_if_too_large(root, layers, problems)
    groups = []
    for name, layer in layers.items():
        problems += rules.check_name(name, layer.place, "The group name")
        if imported:
            groups.append(build_group(name, layer, here, problems, imported=True))
            continue
        faults = list(rules.check_trainer(layer))
        problems += faults
        trainers = [layer.at(key) for key in TRAINERS]
        unknown = any(node.refused for node in trainers) and all(node.value is None for node in trainers)
        if not faults and not unknown:
            groups.append(build_group(name, layer, here, problems))
            problems += rules.check_group(groups[-1])
    neighbours = tuple(groups)
    return tuple(replace(group, neighbours=neighbours) for group in groups)


def _refuse_if_too_large(root: Node, layers: Mapping[str, Node], problems: list[Problem]) -> None:
    # A search's runs are limited by its budget, but its list of seeds is still built in full.
    counts = {name: max(count_runs(layer), count_seeds(layer), settling_limit(layer)) for name, layer in layers.items()}
    total = sum(counts.values())
    if total <= MAX_RUNS:
        return
    largest = layers[max(counts, key=counts.__getitem__)]
    key = next((key for key in ("search", "grid", "seeds", "confirm", "settle") if largest.has(key)), None)
    number = f"{total:,}" if total < 10**24 else "more than 10^24"
    message = f"The sweep has {number} runs; the limit is {MAX_RUNS:,}. Use fewer values or seeds, or a smaller search."
    raise Refused([*problems, Problem(largest.at(key).place if key else root.place, message)])
