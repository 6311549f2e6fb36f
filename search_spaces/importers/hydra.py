"""The parameters of Hydra's basic or Optuna sweeper as a sweep file."""

import math
from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal
from itertools import pairwise
from pathlib import Path
from typing import Any

from sweep.search_spaces.importers.draft import Draft, Options
from sweep.search_spaces.importers.hydra_grammar import Call, NotHydra, parse
from sweep.search_spaces.importers.parameters import (
    MOST_VALUES,
    Roles,
    Spec,
    assign_roles,
    quoted,
    write_cwd,
    write_grid,
    write_search,
)
from sweep.search_spaces.nodes import Node
from sweep.search_spaces.problems import Problem, Refused, listed, problem_at, shown
from sweep.search_spaces.relocation import as_text

_CASTS: dict[str, Callable[[Any], Any]] = {
    "int": int,
    "float": float,
    "str": lambda value: str(value).lower() if isinstance(value, bool) else str(value),
    "bool": lambda value: ["false", "true"].index(value.lower()) == 1 if isinstance(value, str) else bool(value),
}
_DEFAULT_TRIALS = 20


def convert(root: Node, path: Path, options: Options, draft: Draft) -> None:
    if "hydra" not in root.fields and "sweeper" in root.fields:  # a file of the config group hydra
        root = root.without(*root.without("defaults").fields).updated({"hydra": root.without("defaults")})
    sweeper = root.at("hydra", "sweeper")
    space = "search_space" if sweeper.at("search_space").fields and not sweeper.has("params") else "params"
    if not sweeper.at(space).fields:
        raise Refused(problem_at(sweeper.at("params").place, "is missing. List the sweep there, as in lr: 0.1,0.01."))
    plugin, sampler = _chosen(root, "sweeper"), _chosen(root, "sweeper", "sampler")
    optuna = "optuna" in plugin or sweeper.has("n_trials") or space == "search_space"
    # Optuna's ranges include their end, but the plugin drops it again for its grid sampler.
    closed = optuna and "grid" not in sampler
    roles = assign_roles(_specs(sweeper.at(space), space == "search_space", closed, draft), options, draft)
    searching = closed or any(isinstance(spec, dict) for spec in roles.specs.values())

    write_command(root, path, roles, options, draft)
    write_score(sweeper.at("direction"), optuna, draft)
    if searching:
        _write_search(sweeper, sampler, roles, draft)
    else:
        write_grid(roles, draft)
    _note_the_rest(root, path, (space, "n_trials", "sampler") if searching else (space,), draft)


def _chosen(root: Node, *path: str) -> str:
    """The lower-case name of what the file selects for hydra/`path`, through its defaults or a _target_."""
    group = "/".join(path)
    entries = [entry for item in root.at("defaults").items for entry in item.fields.items()]
    picks = [str(node.plain()) for key, node in entries if key.endswith(group)]
    target = root.at("hydra", *path, "_target_").value
    return (str(target).rpartition(".")[2] if target else "".join(picks[-1:])).lower()


def _specs(params: Node, described: bool, closed: bool, draft: Draft) -> dict[str, Spec]:
    specs, problems = {}, list[Problem]()
    for name, node in params.fields.items():
        text = node.spelling or node.value
        try:
            parsed = _as_call(node) if described else parse(text) if isinstance(text, str) else node.plain()
            if isinstance(parsed, Call) and parsed.name == "glob":
                draft.note(f"{name} ({text}) is left out, since only Hydra knows what it matches. List its values.")
            else:
                specs[name] = _spec(parsed, name, closed, draft)
        except NotHydra as error:
            problems.append(problem_at(node.place, str(error)))
        except (TypeError, ValueError, ArithmeticError):
            problems.append(
                problem_at(node.place, f"is {shown(node.plain())}, whose arguments Hydra would refuse too.")
            )
    if problems:
        raise Refused(problems)
    return specs


def _as_call(node: Node) -> Call:
    """An entry of `search_space`, which `params` replaced in Hydra 1.2, as `params` would give it."""
    kind, low, high, step = (node.at(key).plain() for key in ("type", "low", "high", "step"))
    if kind == "categorical":
        return Call("choice", tuple(node.at("choices").plain()), {})
    if kind not in ("int", "float"):
        raise NotHydra(f"has the type {shown(kind)}; it must be int, float or categorical.")
    log = node.at("log").value
    values = Call("range", (low, high, step), {}) if step and not log else Call("interval", (low, high), {})
    return Call(kind, (Call("tag", ("log", values), {}) if log else values,), {})


def _spec(parsed: Any, name: str, closed: bool, draft: Draft) -> Spec:
    if not isinstance(parsed, Call):
        return [_value(parsed)]
    args, keywords = parsed.args, dict(parsed.keywords)
    if parsed.name == "choice" and args and not keywords:
        return [_value(arg) for arg in args]
    if parsed.name == "range":
        return _range(name, closed, draft, *args, **keywords)
    if parsed.name == "interval":
        return _interval(*args, **keywords)
    args += tuple(keywords.pop(key) for key in ("sweep", "value") if key in keywords)
    if parsed.name == "tag" and args:
        return _tagged(_spec(args[-1], name, closed, draft), args[:-1], name, draft)
    inner = args[0] if len(args) == 1 else Call("choice", args, {})
    if parsed.name in _CASTS:
        converted: Spec = _cast(_CASTS[parsed.name], _spec(inner, name, closed, draft))
        return converted
    if parsed.name in ("sort", "shuffle") and isinstance(inner, Call):
        draft.note(f"The order that {parsed.name} gives the values of {name} is left out.")
        return _spec(inner, name, closed and parsed.name == "sort", draft)  # a shuffled range is a list of choices
    raise NotHydra(f"calls {parsed.name} in a way that can't be imported. Write its values out.")


def _value(parsed: Any) -> Any:
    if isinstance(parsed, list):
        return [_value(item) for item in parsed]
    if isinstance(parsed, dict):
        return {key: _value(item) for key, item in parsed.items()}
    if not isinstance(parsed, Call):
        return parsed
    if parsed.name in _CASTS and len(parsed.args) == 1:
        return _cast(_CASTS[parsed.name], _value(parsed.args[0]))
    raise NotHydra(f"calls {parsed.name} inside another value, which can't be imported. Write its values out.")


def _cast(convert: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, dict):
        return {key: item if key == "log" else _cast(convert, item) for key, item in value.items()}
    return [_cast(convert, item) for item in value] if isinstance(value, list) else convert(value)


def _range(name: str, closed: bool, draft: Draft, /, start: Any, stop: Any = None, step: Any = 1) -> list[Any]:
    bounds = (0, start, step) if stop is None else (start, stop, step)
    first, last, stride = (Decimal(repr(bound)) for bound in bounds)
    count = math.floor((last - first) / stride) + 1 if closed else math.ceil((last - first) / stride)
    if not 0 < count <= MOST_VALUES:
        raise NotHydra(f"has {max(count, 0):,} values; a range must have from 1 to {MOST_VALUES:,}.")
    if closed:
        draft.note(f"The range of {name} includes its end, as it does in Hydra's Optuna sweeper.")
    number = int if all(isinstance(bound, int) for bound in bounds) else float
    return [number(first + index * stride) for index in range(count)]


def _interval(start: Any, end: Any) -> dict[str, Any]:
    return {"low": float(start), "high": float(end)}


def _tagged(spec: Spec, tags: tuple[Any, ...], name: str, draft: Draft) -> Spec:
    is_log = "log" in tags and isinstance(spec, dict)
    for tag in tags:
        if not (is_log and tag == "log"):
            draft.note(f"The tag {tag} on {name} is left out.")
    return {**spec, "log": True} if is_log and isinstance(spec, dict) else spec


def write_command(root: Node, path: Path, roles: Roles, options: Options, draft: Draft, config_name: str = "") -> None:
    """Writes the command that starts one run. With `config_name`, it tells the script which file to load."""
    script = None if options.command else _script(path, draft)
    words = [options.command or f"python {quoted(as_text(script or 'train.py'))}"]
    words += [quoted(as_text(f"--config-name={config_name}"))] if config_name and not options.command else []
    words += [f"{theirs}={{{ours}}}" for ours, theirs in roles.names.items()]
    words += [] if "{args}" in words[0] else ["{args}"]
    words.append("hydra.run.dir={dir}")
    if root.has("hydra", "mode"):
        words.append("hydra.mode=RUN")  # or each run would launch the whole sweep again
    draft.document |= {"command": " ".join(words), "args": "hydra"}
    if script:
        write_cwd(script, path, options, draft)


def _script(path: Path, draft: Draft) -> str | None:
    for folder in (path.parent, path.resolve().parent.parent, Path()):
        scripts = [
            file for file in sorted(folder.glob("*.py")) if file.is_file() and b"hydra.main" in file.read_bytes()
        ]
        if len(scripts) == 1:
            draft.note(f"The script is taken to be {scripts[0].name}. --command names another.")
            return scripts[0].name
    draft.note("The file doesn't name its script. Put it in place of train.py, or import again with --command.")
    return None


def write_score(direction: Node, optimizing: bool, draft: Draft) -> None:
    """Writes where the score is read. A sweeper that is `optimizing` minimizes unless `direction` says otherwise."""
    score = draft.document["score"] = {"from": "stdout", "pattern": r"score=(?P<value>\S+)"}
    draft.note('Hydra takes the score that the task returns. Add a line that prints it: print(f"score={score}").')
    wanted = (direction.items or [direction])[0]
    if direction.items[1:]:
        draft.note("Of the several objectives, only the first is kept.")
    if wanted.value is None and not optimizing:
        draft.note("A larger score counts as better. If less is better, set score.direction to minimize.")
        return
    score["direction"] = str(wanted.value or "minimize").lower()
    if score["direction"] not in ("minimize", "maximize"):
        raise Refused(problem_at(wanted.place, f"is {shown(wanted.plain())}; it must be minimize or maximize."))


def _write_search(sweeper: Node, sampler: str, roles: Roles, draft: Draft) -> None:
    ours = next((name for name in ("random", "qmc", "tpe") if name in sampler), "gp" if sampler else "tpe")
    if sampler and ours not in sampler:
        draft.note(f"The sampler {sampler} becomes gp.")
    trials, seed = sweeper.at("n_trials").value, sweeper.at("sampler", "seed").value
    if type(trials) is not int:
        draft.note(f"n_trials is not given as a number, so search.budget is Hydra's default, {_DEFAULT_TRIALS}.")
    seeded = {"seed": seed} if type(seed) is int else {}
    roles = replace(roles, specs={name: _as_range(spec) for name, spec in roles.specs.items()})
    write_search(roles, draft, trials if type(trials) is int else _DEFAULT_TRIALS, sampler=ours, **seeded)
    for node in sweeper.at("sampler").without("_target_", *seeded).fields.values():
        draft.leave_out(node)


def _as_range(spec: Spec) -> Spec:
    """Turns many evenly spaced numbers into a range with a step, so that a sampler knows which are neighbours."""
    if isinstance(spec, dict) or len(spec) < 5 or {type(value) for value in spec} not in ({int}, {float}):
        return spec
    step, *others = {Decimal(repr(b)) - Decimal(repr(a)) for a, b in pairwise(sorted(spec))}
    return spec if others or not step else {"low": min(spec), "high": max(spec), "step": type(spec[0])(step)}


def _note_the_rest(root: Node, path: Path, carried: tuple[str, ...], draft: Draft) -> None:
    sweeper = root.at("hydra", "sweeper").without("direction", "_target_", *carried)
    multirun = [node for key, node in root.at("hydra").fields.items() if key in ("launcher", "sweep", "run")]
    for node in (*sweeper.fields.values(), *multirun):
        draft.leave_out(node)
    if launcher := _chosen(root, "launcher"):
        draft.note(f"The launcher {launcher} is not used. Set resources.workers or resources.cluster.")
    if others := list(root.without("hydra").fields):
        draft.note(f"The command must still load {path.name}, for its {listed(others, 'and')}.")
