"""A Weights & Biases sweep as a sweep file."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sweep.search_spaces.importers.draft import Draft, Options
from sweep.search_spaces.importers.parameters import (
    Roles,
    assign_roles,
    quoted,
    write_cwd,
    write_grid,
    write_search,
)
from sweep.search_spaces.importers.wandb_distributions import spec_of
from sweep.search_spaces.nodes import Node
from sweep.search_spaces.problems import Problem, Refused, problem_at, shown
from sweep.search_spaces.relocation import as_text

_SAMPLERS = {"grid": None, "random": "random", "bayes": "gp"}
_CARRIED = ("name", "program", "command", "method", "metric", "parameters", "run_cap")
_LEFT_OUT = {
    "early_terminate": "Every run trains to its end.",
    "project": "Runs stay offline; wandb sync can upload them from their folders.",
    "entity": "Runs stay offline.",
}
_DEFAULT_COMMAND = ["${env}", "${interpreter}", "${program}", "${args}"]
_STYLES: dict[str, dict[str, Any]] = {
    "args": {},
    "args_no_boolean_flags": {"bools": "flag"},
    "args_json": {"style": "json"},
    "args_json_file": {"style": "json_file"},
}
# None of our `args` styles spells values as these macros do, so the command names each parameter.
_SPELLED_OUT = {
    "args_no_hyphens": ["{theirs}={ours}"],
    "args_no_equals": ["--{theirs}", "{ours}"],
    "args_append_hydra": ["+{theirs}={ours}"],
    "args_override_hydra": ["++{theirs}={ours}"],
}
_DEFAULT_BUDGET = 100


def convert(root: Node, path: Path, options: Options, draft: Draft) -> None:
    method = _method(root, draft)
    leaves = dict(_leaves(root.at("parameters")))
    problems: list[Problem] = []
    specs = {name: spec_of(node, method == "grid", draft, problems) for name, node in leaves.items()}
    if problems or not specs:
        raise Refused(problems or problem_at(root.at("parameters").place, "is empty."))
    roles = assign_roles(specs, options, draft)

    if root.has("name"):
        draft.document["name"] = re.sub(r"[/\\]", "-", _word(root.at("name")))
    _write_command(root, path, roles, options, draft)
    _write_score(root.at("metric"), draft)
    _write_method(root, method, roles, draft)
    for key, node in root.without(*_CARRIED).fields.items():
        if key == "description":
            draft.note(f"Its description: {node.plain()}")
        else:
            draft.leave_out(node, _LEFT_OUT.get(key, "We have nothing like it."))


def _word(node: Node) -> str:
    return node.spelling or str(node.plain())


def _method(root: Node, draft: Draft) -> str:
    if not root.has("method"):
        draft.note("method is missing, and is taken to be grid.")
        return "grid"
    method = _word(root.at("method")).lower()
    if method not in _SAMPLERS:
        raise Refused(problem_at(root.at("method").place, f"is {shown(method)}; it must be grid, random or bayes."))
    return method


def _leaves(parameters: Node, prefix: str = "") -> Iterator[tuple[str, Node]]:
    for name, node in parameters.fields.items():
        if node.at("parameters").fields:
            yield from _leaves(node.at("parameters"), f"{prefix}{name}.")
        else:
            yield prefix + name, node


def _write_method(root: Node, method: str, roles: Roles, draft: Draft) -> None:
    cap = root.at("run_cap")
    if cap.value is not None and not (type(cap.value) is int and cap.value > 0):
        raise Refused(problem_at(cap.place, f"is {shown(cap.plain())}; it must be a whole number above 0."))
    if method == "grid":
        write_grid(roles, draft)
        if cap.value:
            draft.note(f"run_cap ({cap.value}) is left out. A grid always runs in full.")
        return
    write_search(roles, draft, cap.value or _DEFAULT_BUDGET, sampler=_SAMPLERS[method])
    if "search" in draft.document and not cap.value:
        draft.note(f"run_cap is missing, so W&B would search for ever. search.budget is {_DEFAULT_BUDGET} runs.")


def _write_score(metric: Node, draft: Draft) -> None:
    score = draft.document["score"] = {"from": "wandb"}
    if not metric.has("name"):
        draft.note(
            "metric.name is missing. Set score.metric to a name that the script logs, and score.direction to minimize "
            "if less is better; changing them trains nothing again."
        )
        return
    goal = _word(metric.at("goal")).lower() if metric.has("goal") else "minimize"
    if goal not in ("minimize", "maximize"):
        raise Refused(problem_at(metric.at("goal").place, f"is {shown(goal)}; it must be minimize or maximize."))
    if not metric.has("goal"):
        draft.note("metric.goal is missing, which to W&B means minimize.")
    score |= {"metric": _word(metric.at("name")), "direction": goal}
    draft.note("W&B ranks by a run's last value. Here its score is the mean over its last tenth (score.window).")
    for key, node in metric.without("name", "goal").fields.items():
        draft.note(f"metric.{key} ({shown(node.plain())}) is left out.")


def _write_command(root: Node, path: Path, roles: Roles, options: Options, draft: Draft) -> None:
    command = root.at("command")
    if root.has("command") and not command.items:
        raise Refused(problem_at(command.place, "must be a list with one word to an item, as W&B wants it."))
    given = [_word(item) for item in command.items] or _DEFAULT_COMMAND
    program = _word(root.at("program")) if root.has("program") else "train.py"
    parameters = root.at("parameters").fields
    nested = any(node.at("parameters").fields for node in parameters.values())
    args: dict[str, Any] = {"style": "wandb"}
    words = _words(given, program, roles, args, draft)
    if nested:
        args["nested"] = True
        _note_nesting(given, [name for name in parameters if "." in name], draft)

    if options.command:
        passing = _words([word for word in given if word.startswith("${args")], program, roles, args, draft)
        draft.note("--command stands in place of the file's program and command, apart from their arguments.")
        words = [options.command] if "{args}" in options.command else [options.command, *passing]
    draft.document["command"] = " ".join(words)
    args |= {"names": roles.names} if roles.names else {}
    draft.document["args"] = args if len(args) > 1 else args["style"]
    if not options.command and "${program}" in given:
        if not root.has("program"):
            draft.note(f"program is missing. Put your script in place of {program}.")
        write_cwd(program, path, options, draft)


def _note_nesting(given: list[str], dotted: list[str], draft: Draft) -> None:
    if any(word[2:-1] in _SPELLED_OUT for word in given):
        draft.note("Nested parameters go on the command line one by one, with dotted names. W&B passed a mapping.")
    if dotted:
        draft.note(f"{', '.join(dotted)} will reach the script nested like the rest. W&B kept the dots in the name.")


def _words(given: list[str], program: str, roles: Roles, args: dict[str, Any], draft: Draft) -> list[str]:
    """The command's words. What its macro says about the style goes into `args`."""
    words: list[str] = []
    for word, following in zip(given, [*given[1:], ""], strict=False):
        macro = word[2:-1] if re.fullmatch(r"\$\{\w+\}", word) else None
        if macro is None:
            words.append(_with_variables(word, draft))
        elif macro == "env":
            words += ["env"] if re.match(r"\w+=|-", following) else []
        elif macro in ("interpreter", "program"):
            words.append("python" if macro == "interpreter" else as_text(program))
        elif macro in _SPELLED_OUT:
            names = {name: name for name in roles.specs} | roles.names
            forms = _SPELLED_OUT[macro]
            words += [f.format(theirs=theirs, ours=f"{{{ours}}}") for ours, theirs in names.items() for f in forms]
            draft.note("The command names each hyperparameter. If you add one, add it there too.")
        elif macro in _STYLES and "{args}" not in words:
            args |= _STYLES[macro]
            words.append("{args}")
        else:
            reason = "The arguments are passed once." if macro in _STYLES else "W&B has no such macro."
            draft.note(f"{word} is left out of the command. {reason}")
    return list(map(quoted, words))


def _with_variables(word: str, draft: Draft) -> str:
    parts = re.split(r"\$\{envvar:(\w+)\}", word)
    for name in parts[1::2]:
        draft.note(f"${{envvar:{name}}} becomes {{{name}}}, since a run's key must cover it. Set {name} under params.")
    return "".join(f"{{{part}}}" if index % 2 else as_text(part) for index, part in enumerate(parts))
