"""A Hydra configuration for one of hypersweeper's optimizers as a sweep file."""

import json
import math
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from sweep.search_spaces.expressions import as_name
from sweep.search_spaces.importers import hydra
from sweep.search_spaces.importers.configspace import Allowed, ComparisonClause, ConfigSpace, read_space
from sweep.search_spaces.importers.draft import Draft, Options, one_or_list
from sweep.search_spaces.importers.hydra_defaults import Composition, compose, read_whole
from sweep.search_spaces.importers.parameters import MOST_VALUES, Roles, Spec, assign_roles, write_grid, write_search
from sweep.search_spaces.nodes import Node
from sweep.search_spaces.problems import Refused, listed, problem_at, shown
from sweep.search_spaces.scalars import is_number

_SWEEPER = ("hydra", "sweeper")
_KWARGS = (*_SWEEPER, "sweeper_kwargs")
_OPTIMIZER = (*_KWARGS, "optimizer_kwargs")
_LARGEST_BUDGET = [(*_OPTIMIZER, "scenario", "max_budget"), (*_OPTIMIZER, "max_fidelity"), (*_KWARGS, "max_budget")]
_SAMPLERS = {"rs": "random", "sobol": "qmc"}
_NOT_SEARCHES = {
    "pbt|pb2|bgt": "changes hyperparameters while a run trains",
    "ablation|lpi": "analyses a configuration that is already tuned",
}
_CARRIED = ("search_space", "n_trials", "budget", "budget_variable", "sweeper_kwargs", "_target_", "opt_constructor")


def convert(root: Node, path: Path, options: Options, draft: Draft) -> None:
    """Converts any Hydra configuration: hypersweeper's here, and the others in `hydra`."""
    config = compose(root, path) if _may_be_hypersweepers(root) else None
    if config is None or not _is_hypersweepers(config):
        hydra.convert(root, path, options, draft)
        return
    optimizer, described = _optimizer(config), _search_space(config, path)
    space = read_space(described, config.followed, draft)
    roles = assign_roles(space.specs | _seeds(config, space) | _fidelity(config, draft), options, draft)
    hydra.write_command(config.root, path, roles, options, draft, config_name=path.stem)
    hydra.write_score(_direction(config), True, draft)
    if optimizer == "grid":
        write_grid(_as_grid(config, roles, space, draft), draft)
    else:
        _write_search(config, optimizer, described, _with_conditions(_with_powers(roles, space), space, draft), draft)
    if space.forbidden:
        draft.document["exclude"] = [_as_match(each, roles, space) for each in space.forbidden]
    if space.relations:
        clauses = (" and ".join(_as_text(each, roles, space) for each in clause) for clause in space.relations)
        draft.document["require"] = [f"not ({clause})" for clause in clauses]
    _note_the_rest(config, optimizer, path, draft)


def _may_be_hypersweepers(root: Node) -> bool:
    return not root.at("hydra", "sweeper").has("params") and ("hydra" in root.fields or "sweeper" not in root.fields)


def _is_hypersweepers(config: Composition) -> bool:
    named = config.sweeper.lower().startswith("hyper") or "hypersweeper" in str(config.at(*_SWEEPER, "_target_").value)
    return named or config.at(*_SWEEPER, "search_space").has("hyperparameters")


def _optimizer(config: Composition) -> str:
    """The optimizer's short name in lower case, such as rs for HyperRS."""
    constructor = str(config.at(*_SWEEPER, "opt_constructor").value or "").rpartition(".make_")[2]
    name = constructor or config.sweeper.lower().removeprefix("hyper")
    for pattern, fault in _NOT_SEARCHES.items():
        if re.search(pattern, name):
            cure = "To import its space as a search, choose HyperRS and give n_trials."
            predicate = f"is {config.sweeper or name}, which {fault}, and a sweep can't. {cure}"
            raise Refused(problem_at(config.at(*_SWEEPER).place, predicate))
    return name


def _search_space(config: Composition, path: Path) -> Node:
    space = config.at(*_SWEEPER, "search_space")
    if space.fields:
        return space
    if isinstance(space.value, str) and "${" not in space.value:  # ConfigSpace's JSON, named from where the script runs
        for folder in (path.resolve().parent.parent, path.parent, Path()):
            if (folder / space.value).is_file():
                return read_whole(folder / space.value)
    written = config.at(*_SWEEPER).at("search_space")
    given = "is missing" if written.value is None else f"is {shown(written.plain())}, which is empty or was not found"
    files = listed(map(str, config.missing), "and") if config.missing else ""
    cure = f"The defaults name {files}, which must be there too." if files else "Write the space there."
    raise Refused(problem_at(written.place, f"{given}. {cure}"))


def _seeds(config: Composition, space: ConfigSpace) -> dict[str, Spec]:
    """Reads hypersweeper's list of seeds. It runs each configuration once for each, with the override seed=S."""
    node = config.at(*_KWARGS, "seeds")
    if not node.value:
        return {}
    seeds = [config.followed(item).plain() for item in node.items]
    if not seeds or not all(type(seed) is int for seed in seeds) or "seed" in space.specs:
        cure = "it must be a list of whole numbers, and the search space must not have a seed"
        raise Refused(problem_at(node.place, f"is {shown(node.plain())}; {cure}."))
    return {"seed": seeds}


def _largest_budget(config: Composition) -> float | None:
    return next((value for path in _LARGEST_BUDGET if is_number(value := config.at(*path).value) and value > 0), None)


def _fidelity(config: Composition, draft: Draft) -> dict[str, Spec]:
    variable, largest = config.at(*_SWEEPER, "budget_variable").value, _largest_budget(config)
    if not variable:
        return {}
    length = "the script's own value" if largest is None else f"the largest budget, {shown(largest)}"
    draft.note(f"The optimizer tried short runs first, by setting {variable}. Here every run gets {length}.")
    return {} if largest is None else {str(variable): [int(largest) if largest % 1 == 0 else largest]}


def _direction(config: Composition) -> Node:
    node = config.at(*_KWARGS, "maximize")
    maximize = Draft("").as_pyyaml_reads(node)
    if not isinstance(maximize, bool | None):
        raise Refused(problem_at(node.place, f"is {shown(maximize)}; it must be true or false."))
    return node.holding("maximize" if maximize else "minimize")


def _count(config: Composition, *path: str) -> int | None:
    node = config.at(*path)
    if node.value is not None and not (is_number(node.value) and node.value >= 1):
        raise Refused(problem_at(node.place, f"is {shown(node.plain())}; it must be a number of at least 1."))
    return None if node.value is None else int(node.value)


def _trials(config: Composition, draft: Draft) -> int:
    """Hypersweeper stops after n_trials configurations, or once their budgets add up to `budget`."""
    trials, budget = _count(config, *_SWEEPER, "n_trials"), _count(config, *_SWEEPER, "budget")
    largest = _largest_budget(config)
    if budget and largest and (affordable := math.ceil(budget / largest)) < (trials or math.inf):
        draft.note(f"The budget of {budget} pays for {affordable} configurations of {shown(largest)} each.")
        return affordable
    if trials is None:
        raise Refused(problem_at(config.at(*_SWEEPER, "n_trials").place, "is missing. Give the number of trials."))
    if budget and not largest:
        draft.note(f"hydra.sweeper.budget ({budget}) is left out, since no max_budget says what a run costs.")
    return trials


def _write_search(config: Composition, optimizer: str, described: Node, roles: Roles, draft: Draft) -> None:
    settings: dict[str, Any] = {"sampler": _SAMPLERS.get(optimizer, "gp")}
    if optimizer not in _SAMPLERS:
        draft.note(f"The optimizer {config.sweeper or optimizer or 'is not named, and'} becomes the sampler gp.")
    seed = config.at(*_OPTIMIZER, "scenario", "seed")
    seed = config.followed(described.at("seed")) if seed.value is None else seed
    if type(seed.value) is int and 0 <= seed.value < 2**32:
        settings["seed"] = seed.value
    elif seed.value is not None:
        draft.note(f"The optimizer's seed ({shown(seed.plain())}) is left out, since it is not a whole number here.")
    write_search(roles, draft, _trials(config, draft) * roles.runs_each, **settings)


def _our_name(theirs: str, roles: Roles) -> str | None:
    """Returns our name for a parameter, or None if it has become the sweep's `env`, `steps` or `seeds`."""
    name = next((ours for ours, each in roles.names.items() if each == theirs), theirs)
    return name if name in roles.specs else None


def _in_a_clause(theirs: str, roles: Roles, space: ConfigSpace) -> str:
    """Returns our name for a parameter that a condition or a forbidden clause mentions."""
    if (name := _our_name(theirs, roles)) is None:
        raise Refused(
            f"A condition or a forbidden clause names {theirs}, which becomes env, steps or seeds here. "
            f"Import one of its values ({shown(space.specs[theirs])}) at a time, without that clause."
        )
    return name


def _as_match(allowed: Allowed, roles: Roles, space: ConfigSpace) -> dict[str, Any]:
    return {_in_a_clause(theirs, roles, space): one_or_list(values) for theirs, values in allowed.items()}


def _as_text(comparison: ComparisonClause, roles: Roles, space: ConfigSpace) -> str:
    left = as_name(_in_a_clause(comparison.name, roles, space))
    if comparison.other is not None:
        return f"{left} {comparison.sign} {as_name(_in_a_clause(comparison.other, roles, space))}"
    return "(" + " or ".join(f"{left} == {json.dumps(each, ensure_ascii=False)}" for each in comparison.values) + ")"


def _with_powers(roles: Roles, space: ConfigSpace) -> Roles:
    """Turns an ordinal such as 32, 64, 128 into a range with `powers_of`. As plain choices it would lose its order."""
    specs = dict(roles.specs)
    for name in filter(None, (_our_name(theirs, roles) for theirs in space.ordinals)):
        values: list[Any] = list(specs[name])
        if len(values) > 2 and all(type(value) is int and value > 0 for value in values):
            for base in (2, 10):
                first = round(math.log(values[0], base))
                if values == [base ** (first + index) for index in range(len(values))]:
                    specs[name] = {"low": values[0], "high": values[-1], "powers_of": base}
    return replace(roles, specs=specs)


def _with_conditions(roles: Roles, space: ConfigSpace, draft: Draft) -> Roles:
    specs = dict(roles.specs)
    for child, allowed in space.conditions.items():
        if name := _our_name(child, roles):
            spec = specs[name]
            dimension = {"choices": spec} if isinstance(spec, list) else spec
            specs[name] = dimension | {"when": _as_match(allowed, roles, space)}
        else:
            draft.note(f"The condition on {child} is left out, since every run has an env and a seed.")
    return replace(roles, specs=specs)


def _as_grid(config: Composition, roles: Roles, space: ConfigSpace, draft: Draft) -> Roles:
    """HyperGrid takes the same number of evenly spaced values from each hyperparameter, even on a log scale."""
    each, total = _count(config, *_OPTIMIZER, "configs_per_hp"), _count(config, *_OPTIMIZER, "max_grid_size")
    points = each or (total and int(total ** (1 / len(space.specs))))
    if not points or points > MOST_VALUES:
        predicate = f"needs configs_per_hp, from 1 to {MOST_VALUES:,}, or max_grid_size."
        raise Refused(problem_at(config.at(*_OPTIMIZER).place, predicate))
    if space.conditions:
        draft.note(f"A grid has no conditions, so every run gets {listed(space.conditions, 'and')}.")
    specs = {name: _evenly_spaced(spec, points) for name, spec in roles.specs.items()}
    trials, size = _count(config, *_SWEEPER, "n_trials"), math.prod(map(len, specs.values()))
    if trials and trials != size:
        draft.note(f"n_trials ({trials}) is left out. The grid's {size} configurations each run once.")
    return replace(roles, specs=dict(specs))


def _evenly_spaced(spec: Spec, points: int) -> list[Any]:
    shares = [index / max(points - 1, 1) for index in range(points)]
    if isinstance(spec, list):
        return [spec[index] for index in sorted({min(int(share * len(spec)), len(spec) - 1) for share in shares})]
    values = [spec["low"] + share * (spec["high"] - spec["low"]) for share in shares]
    return sorted({round(value) if isinstance(spec["low"], int) else float(f"{value:.12g}") for value in values})


def _note_the_rest(config: Composition, optimizer: str, path: Path, draft: Draft) -> None:
    used = ["seeds", "maximize", "max_budget", *(["optimizer_kwargs"] if optimizer == "grid" else [])]
    hydras = [config.at("hydra", key) for key in ("launcher", "sweep", "run")]
    parts = [*config.at(*_SWEEPER).without(*_CARRIED).fields.values(), *hydras]
    for node in (*config.at(*_KWARGS).without(*used).fields.values(), *parts):
        if node.value is not None:
            draft.leave_out(node)
    draft.note(f"The command must still load {path.name}, which needs hypersweeper to be installed.")
