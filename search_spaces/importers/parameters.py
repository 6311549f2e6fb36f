"""Another tool's flat list of parameters, sorted into seeds, environments, constants and axes."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sweep.search_spaces.axes import RESERVED
from sweep.search_spaces.importers.draft import Draft, Options, one_or_list, seeds_key
from sweep.search_spaces.problems import Refused, did_you_mean, listed
from sweep.search_spaces.relocation import as_text
from sweep.search_spaces.scalars import spell
from sweep.search_spaces.scoring import FIRST_FRESH_SEED

# A parameter's values, or a range in the syntax of `search.space`. A range with "q" is rounded to multiples of that.
Spec = list[Any] | dict[str, Any]

MOST_VALUES = 10_000
_SEED = re.compile(r"(^|[._+-])seeds?$", re.IGNORECASE)
_COUNT = re.compile(r"(^|[._+-])(n|nb|nr|num|number|max|total)[._-](\w+[_-])?seeds?$", re.IGNORECASE)
_TASK = "env|environment|task|game|dataset|data_set|scenario|level|map|maze|domain|benchmark|problem|scene|track|layout"
_ENV = re.compile(rf"(^|[._+/-])({_TASK}|gym)s?([._-]?(id|name|config|cfg|conf|path|file|dir))*$", re.IGNORECASE)
_NOT_A_TASK = re.compile(r"(log|opt|verbos|debug|noise|compress)\w*[._-]level|(^|[._+-])(n|num|nb)[._-]", re.IGNORECASE)
_TASK_VALUE = re.compile(rf"^[\w/:.-]+-v\d+$|(^|[/\\_-])({_TASK})s?([/\\]|[\w-]*\.[a-z]+$)", re.IGNORECASE)
_CONFIG_FILE = re.compile(r".+\.(ya?ml|json|toml|gin|cfg|ini|xml)", re.IGNORECASE)
_SEEDS_FROM_A_RANGE = 10
_SEEDS = "whole numbers from 0 to 999,999,989"


@dataclass(frozen=True)
class Roles:
    keys: dict[str, Any]  # the sweep file's env, steps and seeds
    specs: dict[str, Spec]  # the hyperparameters, under our names
    names: dict[str, str]  # our name → the script's, for what is not passed under its own

    @property
    def runs_each(self) -> int:
        seeds, env = self.keys["seeds"], self.keys.get("env")
        return (seeds if isinstance(seeds, int) else len(seeds)) * (len(env) if isinstance(env, list) else 1)


def assign_roles(given: Mapping[str, Spec], options: Options, draft: Draft) -> Roles:
    specs = dict(given)
    keys: dict[str, Any] = {}
    names: dict[str, str] = {}
    if env := _env_name(specs, options.env_param, draft):
        if not all(isinstance(value, str) for value in specs[env]):
            draft.note(f"The values of {env} become text, as every environment's name is.")
        keys["env"], names["env"] = one_or_list([str(value) for value in specs.pop(env)]), env
    if isinstance(steps := specs.get("steps"), list) and len(steps) == 1 and _are_whole(steps) and steps[0] > 0:
        keys["steps"], names["steps"] = steps[0], "steps"
        del specs["steps"]
    if seed := _seed_name(specs, options.seed_param, draft):
        keys["seeds"], names["seed"] = seeds_key(_seeds(seed, specs.pop(seed), draft)), seed
        if seed.lstrip("+").lower() != "seed" and not options.seed_param:
            draft.note(f"{seed} is taken to be the seed. --seed-param chooses another.")
    else:
        keys["seeds"] = 1
        draft.note(
            "No parameter is a seed, so each configuration runs once. To tell real differences from luck, pass {seed} "
            "in the command and raise seeds."
        )
    for name in filter(specs.__contains__, RESERVED):
        draft.note(f"{name} is a reserved name, so it is called {name}_ here. The script still receives {name}.")
        specs[f"{name}_"], names[f"{name}_"] = specs.pop(name), name
    return Roles(keys, specs, names)


def _chosen(flag: str, name: str, specs: Mapping[str, Spec]) -> Spec:
    if name not in specs:
        raise Refused(f"{flag} is {name}, but the parameters are {listed(specs, 'and')}.{did_you_mean(name, specs)}")
    return specs[name]


def _env_name(specs: Mapping[str, Spec], wanted: str | None, draft: Draft) -> str | None:
    if wanted and not _are_names(_chosen("--env-param", wanted, specs)):
        raise Refused(f"--env-param is {wanted}, whose values are not a list of names.")
    chosen = wanted or ("env" if "env" in specs and _are_names(specs["env"]) else None)
    for name, spec in specs.items():
        if not chosen and _are_names(spec) and len(spec) > 1 and (sign := _sign_of_a_task(name, list(spec))):
            draft.note(
                f"{name} {sign}, and as a hyperparameter the easiest task would win. To compare "
                f"configurations across its values, import again with --env-param {name}."
            )
    return chosen


def _sign_of_a_task(name: str, values: list[Any]) -> str | None:
    """Says why a parameter seems to name the task: by its name, such as env_id, or its values, such as Hopper-v5."""
    texts = [value if isinstance(value, str) else "" for value in values]
    if (_ENV.search(name) and not _NOT_A_TASK.search(name)) or all(map(_TASK_VALUE.search, texts)):
        return "looks like a task"
    return "names files that may be tasks" if all(map(_CONFIG_FILE.fullmatch, texts)) else None


def _are_names(spec: Spec) -> bool:
    return isinstance(spec, list) and all(type(value) in (str, int, float) for value in spec)


def _are_whole(spec: Spec) -> bool:
    values = spec if isinstance(spec, list) else [spec["low"], spec["high"]]
    return all(type(value) is int and value >= 0 for value in values)


def _are_seeds(spec: Spec) -> bool:
    limit = FIRST_FRESH_SEED - _SEEDS_FROM_A_RANGE
    return _are_whole(spec) and (max(spec) if isinstance(spec, list) else spec["low"]) < limit


def _seed_name(specs: Mapping[str, Spec], wanted: str | None, draft: Draft) -> str | None:
    if wanted and not _are_seeds(_chosen("--seed-param", wanted, specs)):
        raise Refused(f"--seed-param is {wanted}, whose values are not {_SEEDS}.")
    named = [name for name in specs if _SEED.search(name) and not _COUNT.search(name)]
    likely = [name for name in named if _are_seeds(specs[name])]
    chosen = wanted or min(likely, key=lambda name: (len(specs[name]) == 1, len(name)), default=None)
    for name in named:
        if name != chosen and len(specs[name]) > 1:
            reason = f"{chosen} is the seed" if name in likely else f"seeds are {_SEEDS}"
            draft.note(f"{name} stays a hyperparameter, whose luckiest value would win, since {reason}.")
    return chosen


def _seeds(name: str, spec: Spec, draft: Draft) -> list[int]:
    if isinstance(spec, list):
        return list(dict.fromkeys(spec))
    seeds = list(range(spec["low"], spec["high"] + 1, spec.get("step", 1))[:_SEEDS_FROM_A_RANGE])
    draft.note(f"{name} was drawn from {spec['low']} to {spec['high']}. Here every configuration gets {seeds}.")
    return seeds


def write_grid(roles: Roles, draft: Draft) -> None:
    _write_axes(roles, draft, "grid")


def write_search(roles: Roles, draft: Draft, budget: int, **settings: Any) -> None:
    """A search that spends its runs as the other tool did, or a single configuration if nothing else varies."""
    _write_axes(roles, draft, "search")
    if "search" not in draft.document:
        return
    if budget < roles.runs_each:
        draft.note(f"The budget was {budget} runs, and is raised to the {roles.runs_each} of one configuration.")
    space, derived = _with_rounding(draft.document["search"], roles, draft)
    draft.document["search"] = {**settings, "budget": max(budget, roles.runs_each), "space": space}
    draft.document |= ({"derived": derived} if derived else {}) | {"race": False, "confirm": 0}
    if roles.runs_each > 1:
        draft.note(
            f"Each configuration takes {roles.runs_each} of the budget's runs. With race: true the weak ones get "
            "fewer seeds, and confirm: 10 checks the leader on fresh ones."
        )


def _with_rounding(specs: Mapping[str, Spec], roles: Roles, draft: Draft) -> tuple[dict[str, Spec], dict[str, str]]:
    """The space and `derived`, where a range with "q" is searched under a helper's name and then rounded."""
    space, derived = {}, {}
    for name, spec in specs.items():
        if isinstance(spec, list) or "q" not in spec:
            space[name] = spec
            continue
        helper = "_" + re.sub(r"\W", "_", name)
        while helper in roles.specs or helper in space:
            helper += "_"
        space[helper] = {key: value for key, value in spec.items() if key != "q"}
        derived[name] = f"{spell(spec['q'])} * round({helper} / {spell(spec['q'])})"
        draft.note(f"{name} is {helper} rounded to a multiple of {spec['q']}. The script doesn't receive {helper}.")
    return space, derived


def _write_axes(roles: Roles, draft: Draft, key: str) -> None:
    constants = {name: spec[0] for name, spec in roles.specs.items() if isinstance(spec, list) and len(spec) == 1}
    axes = {name: spec for name, spec in roles.specs.items() if name not in constants}
    draft.document |= roles.keys | {name: part for name, part in (("params", constants), (key, axes)) if part}


def write_cwd(script: str, source: Path, options: Options, draft: Draft) -> None:
    """Runs the command where its script is found: beside the imported file, above it, or in the current folder."""
    folders = [source.parent, Path(), source.resolve().parent.parent]
    folder = next((folder for folder in folders if (folder / script).is_file()), None)
    if folder is None:
        draft.note(f"{script} was not found. The command runs in this file's folder, unless you set cwd.")
    elif options.relative(folder) != ".":
        draft.document["cwd"] = as_text(options.relative(folder))


def quoted(word: str) -> str:
    """One word of a command, in quotes only if it needs them."""
    if word and not re.search(r"""[\s'"\\]""", word) and not re.fullmatch(r"[|&;<>12]*[|&;<>]1?", word):
        return word
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"') + '"'
