"""A configuration of a sweep, written as a sweep file of its own."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sweep.planning.groups import GroupPlan
from sweep.planning.plan import Plan
from sweep.search_spaces.nodes import from_python
from sweep.search_spaces.problems import Refused
from sweep.search_spaces.relocation import relocate
from sweep.search_spaces.writing import dump
from sweep.trainers.user_code import locate
from sweep.validation import Entry

KEPT = ("function", "command", "args", "cwd", "unseeded", "env", "steps", "evaluation", "score", "version", "resources")


def as_sweep_file(plan: Plan, group: GroupPlan, configs: Sequence[str], folder: Path) -> str:
    """The text of a file in `folder` that trains the configuration just as the sweep did."""
    if plan.record.imported:
        raise Refused(
            f"{plan.name} was imported, so how to train its leader is unknown. `sweep best` shows its values."
        )
    entry, written = group.entries[configs[0]], group.group.source.plain()
    trainer = {"agent": entry.config.trainer.name} if group.group.builtin else {}
    seeds = group.group.seeds
    document = {
        "name": f"{plan.name}-best",
        **trainer,
        **{key: written[key] for key in KEPT if written.get(key) is not None},
        "seeds": len(seeds) if seeds == tuple(range(len(seeds))) else list(seeds),
        "params": {name: value for name, value in entry.candidate.params.items() if name in entry.config.params},
        "overrides": _overrides(entry, group.group.steps),
    }
    here = plan.definition.here.resolve()
    if folder.resolve() != here:
        document = _moved(document, here, folder.resolve())
    return dump({key: value for key, value in document.items() if value not in ({}, [])})


def _overrides(entry: Entry, steps: int | None) -> list[dict[str, Any]]:
    """Stated anew for each environment, since the sweep's own may speak of other agents and configurations."""
    overrides = []
    for env, run in entry.runs.items():
        shared = entry.config.params
        params = {
            name: value for name, value in run.params.items() if name not in shared or repr(value) != repr(shared[name])
        }
        changes = ({"steps": run.steps} if run.steps != steps else {}) | ({"params": params} if params else {})
        if changes:
            overrides.append({"when": {"env": env} if env else {}, **changes})
    return overrides


def _moved(document: dict[str, Any], here: Path, folder: Path) -> dict[str, Any]:
    """Paths are relative to the file, so they change with its folder; a module beside the sweep becomes a path."""
    function = document.get("function", "")
    if function and ".py:" not in function and (file := locate(function, here)) and file.parent == here:
        document = document | {"function": f"{file.name}:{function.rpartition(':')[2]}"}
    moved: dict[str, Any] = relocate(from_python(document, []), {"": here}, folder).plain()
    return moved
