"""A sweep's best configurations, written as a sweep file of their own."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from sweep.planning.groups import GroupPlan
from sweep.planning.plan import Plan
from sweep.search_spaces.nodes import from_python
from sweep.search_spaces.problems import Refused
from sweep.search_spaces.relocation import relocate
from sweep.search_spaces.settings import apply
from sweep.search_spaces.writing import dump
from sweep.trainers.user_code import locate
from sweep.validation import Entry

KEPT = ("function", "command", "args", "cwd", "unseeded", "env", "steps", "evaluation", "score", "version", "resources")


def as_sweep_file(plan: Plan, group: GroupPlan, configs: Sequence[str], folder: Path, env: str | None = None) -> str:
    """Returns the text of a sweep file that trains these configurations just as the sweep did.

    The file is to be saved in `folder`. It has only the environment `env` if that is given, and otherwise all of them.
    """
    if plan.record.imported:
        raise Refused(f"{plan.name} was imported, so its leader can't be trained here. `sweep best` shows its values.")
    entries, written = [group.entries[config] for config in configs], group.group.source.plain()
    if env is not None:
        entries, written["env"] = [replace(entry, runs={env: entry.runs[env]}) for entry in entries], env
    overrides = [_overrides(entry, group.group.steps) for entry in entries]
    seeds = group.group.seeds
    document = {
        "name": f"{plan.name}-best",
        **({"agent": entries[0].config.trainer.name} if group.group.builtin else {}),
        **{key: written[key] for key in KEPT if written.get(key) is not None},
        **({"continue_from": group.group.continue_from} if group.group.continue_from else {}),
        "seeds": len(seeds) if seeds == tuple(range(len(seeds))) else list(seeds),
        **({"configs": _configs(entries)} if entries[1:] else {"params": _params(entries[0])}),
        "overrides": overrides[0] if all(each == overrides[0] for each in overrides) else written.get("overrides", []),
    }
    if group.group.formulas.derived and any(each != overrides[0] for each in overrides):
        # The sweep's own overrides are copied. They change derived values through the expressions, so keep those too.
        document |= {"configs": _configs(list(map(_before_deriving, entries))), "derived": written["derived"]}
    here = plan.definition.here.resolve()
    if folder.resolve() != here:
        document = _moved(document, here, folder.resolve())
    if plan.definition.results:
        document["results"] = os.path.relpath(plan.definition.results, folder.resolve())
    text = dump({key: value for key, value in document.items() if value not in ({}, [])})
    hint = "To train for longer from where the runs ended, raise steps and set"
    return f"{text}# {hint}\n# continue_from: {plan.name}\n"


def _params(entry: Entry) -> dict[str, Any]:
    return {name: value for name, value in entry.candidate.params.items() if name in entry.config.params}


def _configs(entries: Sequence[Entry]) -> list[dict[str, Any]]:
    several_agents = len({entry.config.trainer.name for entry in entries}) > 1
    return [
        ({"label": entry.config.label} if entry.config.label else {})
        | ({"agent": entry.config.trainer.name} if several_agents else {})
        | _params(entry)
        for entry in entries
    ]


def _overrides(entry: Entry, steps: int | None) -> list[dict[str, Any]]:
    """Writes new overrides for each environment, since the sweep's own may name other agents and configurations."""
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


def _before_deriving(entry: Entry) -> Entry:
    """The entry with its helpers, and without its derived values."""
    given = [setting for setting in entry.candidate.settings if setting.name not in entry.config.derived]
    config = replace(entry.config, params={**entry.config.helpers, **entry.config.params})
    return replace(entry, config=config, candidate=replace(entry.candidate, params=apply({}, given)))


def _moved(document: dict[str, Any], here: Path, folder: Path) -> dict[str, Any]:
    """Rewrites relative paths for the new file's folder. A module beside the sweep file becomes a path too."""
    function = document.get("function", "")
    if function and ".py:" not in function and (file := locate(function, here)) and file.parent == here:
        document = document | {"function": f"{file.name}:{function.rpartition(':')[2]}"}
    moved: dict[str, Any] = relocate(from_python(document, []), {"": here}, folder).plain()
    return moved
