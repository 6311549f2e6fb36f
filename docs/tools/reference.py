"""Renews the parts of the manual that are generated from declarations. `make reference` runs it.

A page asks for a part with `<!-- generated: KIND NAME ... -->` and `<!-- end -->`. The text between the two is kept in
the page, so that the manual can be read in the repository as well as on the site.
"""

import inspect
import json
import re
from dataclasses import MISSING, Field
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from typer.main import get_command

import sweep
from sweep import api, cli
from sweep.cli.options import TrainingFlags
from sweep.search_spaces import structure

DOCS = Path(__file__).parents[1]
PART = re.compile(r"(<!-- generated: (\w+)(.*?) -->\n).*?(<!-- end -->)", re.DOTALL)

FIRST_KEYS = ["name", "agent", "function", "command", "env", "steps", "seeds", "params", "grid", "search", "score"]
NOT_PROMISED = {"Policy.forward"}  # the manual's promise of compatibility covers all that it lists
# Where a key or a command is explained at length.
KEY_PAGES = {
    "agent": "agents.md",
    "function": "your-code.md#a-function",
    "command": "your-code.md#a-command",
    "args": "your-code.md#styles-of-args",
    "env": "environments.md",
    "continue_from": "lengthening.md",
    **dict.fromkeys(["grid", "vary", "configs", "exclude", "include"], "#configurations"),
    **dict.fromkeys(["derived", "require"], "#derived-values-and-requirements"),
    **dict.fromkeys(["search", "race"], "#searches-and-races"),
    **{name: f"#{name}" for name in ("score", "settle", "overrides", "evaluation", "groups", "extends", "resources")},
    "per_env": "#tuning-on-each-environment",
    "parallel": "search.md#many-workers",
    "start": "search.md#starting-from-what-you-know",
    "first_look": "search.md#stopping-losers-early",
    "from": "your-code.md#scores",
    "device": "running.md#cores-and-gpus",
    "engine": "engines.md",
    "stack": "engines.md#stacks",
    "end_state_mb": "lengthening.md#a-built-in-agent",
    "cluster": "clusters.md#slurm",
}
COMMAND_PAGES = {
    "run": "running.md",
    "watch": "watch.md",
    "report": "report.md",
    "best": "lengthening.md",
    "compare": "compare.md",
    "export": "#export",
    "dashboard": "dashboard.md",
    "stop": "running.md#stopping-one-run",
    **{name: f"policies.md#sweep-{name}" for name in ("evaluate", "video", "record")},
    "import": "importing.md",
    "merge": "clusters.md#merging-results",
    "clean": "#clean",
}


def renewed(page: str) -> str:
    kinds = {"keys": keys, "commands": commands, "flags": shared_flags, "api": python_api}
    return PART.sub(lambda part: f"{part[1]}\n{kinds[part[2]](*part[3].split())}\n\n{part[4]}", page)


def keys(name: str) -> str:
    """The table of the keys that this class of `structure` declares. The keys of most sweep files come first."""
    declared, rows = getattr(structure, name).declared(), []
    first = FIRST_KEYS if name == "FileKeys" else []
    for key, field in ({key: declared[key] for key in first} | declared).items():
        meaning, _, default = field.metadata["description"].partition(" Default: ")
        shown = f"[`{key}`]({KEY_PAGES[key]})" if key in KEY_PAGES else f"`{key}`"
        rows.append([shown, meaning, default.removesuffix(".") or _default(field)])
    return _table(["Key", "Meaning", "Default"], rows)


def _default(field: Field[Any]) -> str:
    if field.default is MISSING:
        return "required" if field.default_factory is MISSING else ""
    return "" if field.default is None else f"`{json.dumps(field.default)}`".replace('"', "")


def commands() -> str:
    declared = get_command(cli.app).commands
    parts = []
    for heading, functions in cli.COMMANDS.items():
        parts += [f"## {heading}", *(_command(declared[cli.name_of(function)]) for function in functions)]
    return "\n\n".join(parts)


def _command(command: Any) -> str:
    shared = [each for each in command.params if each.name in TrainingFlags.__annotations__]
    own = [each for each in command.params if each not in shared]
    parts = [f"### sweep {command.name}", inspect.cleandoc(command.help)]
    if command.name in COMMAND_PAGES:
        parts[-1] += f" [More]({COMMAND_PAGES[command.name]})."
    if own:
        parts.append(_table(["Argument", "Meaning"], [_parameter(each) for each in own]))
    return "\n\n".join([*parts, f"[Shared flags](#shared-flags): {', '.join(f'`{each.opts[0]}`' for each in shared)}."])


def shared_flags() -> str:
    parameters = get_command(cli.app).commands["run"].params
    return _table(["Flag", "Meaning"], [_parameter(p) for p in parameters if p.name in TrainingFlags.__annotations__])


def _parameter(parameter: Any) -> list[str]:
    if parameter.param_type_name == "argument":
        return [f"`{parameter.metavar}`", parameter.help]
    annotation = parameter.type_descriptor.annotation
    choices = get_args(annotation) if get_origin(annotation) is Literal else ()
    usage = parameter.opts[0] if parameter.is_flag else f"{parameter.opts[0]} {parameter.metavar or 'NAME'}"
    allowed = f" One of {', '.join(f'`{choice}`' for choice in choices)}." if choices else ""
    default = "" if parameter.is_flag or parameter.default is None else f" Default: {parameter.default}."
    return [f"`{usage}`", parameter.help + allowed + default]


def python_api(*names: str) -> str:
    return "\n\n".join(
        _docstring(getattr(api, name)) if name.endswith("Options") else _exported(name) for name in names
    )


def _exported(name: str) -> str:
    value = getattr(sweep, name)
    if not inspect.isclass(value):
        return f"### sweep.{name}\n\n`sweep.{name}{_signature(value)}`\n\n{_docstring(value)}"
    parts = [f"### sweep.{name}", _docstring(value)]
    for attribute, member in vars(value).items():
        if attribute.startswith("_") or not member.__doc__ or f"{name}.{attribute}" in NOT_PROMISED:
            continue
        if isinstance(member, property):
            parts += [f"#### {name}.{attribute}", _docstring(member)]
        elif inspect.isfunction(member):
            parts += [f"#### {name}.{attribute}", f"`{attribute}{_signature(member)}`", _docstring(member)]
    return "\n\n".join(parts)


def _signature(function: Any) -> str:
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([each.replace(annotation=each.empty) for each in parameters if each.name != "self"]))


def _docstring(value: object) -> str:
    """The docstring, with each of its sections such as `Args:` as a table."""
    columns = {"Args": ["Argument", "Meaning"], "Attributes": ["Attribute", "Holds"], "Raises": ["Raises", "When"]}
    paragraphs = []
    for paragraph in (inspect.getdoc(value) or "").split("\n\n"):
        title, _, body = paragraph.partition(":\n")
        entries = re.findall(r"^ {4}(\w+): (.*)", re.sub(r"\n {8}", " ", body), re.MULTILINE)
        paragraphs.append(_table(columns[title], [[f"`{a}`", b] for a, b in entries]) if entries else paragraph)
    return "\n\n".join(paragraphs)


def _table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


if __name__ == "__main__":
    for path in DOCS.glob("*.md"):
        path.write_text(renewed(path.read_text(encoding="utf-8")), encoding="utf-8")
