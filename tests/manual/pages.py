"""Reads a page of the manual as the steps that a reader would take. An example that no step would run is an error."""

import ast
import re
import shlex
from dataclasses import dataclass, replace
from pathlib import Path

import yaml
from markdown_it import MarkdownIt

from sweep.agents.catalog import AGENTS
from sweep.agents.starter import EXAMPLES
from sweep.search_spaces.structure import TRAINERS

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md")), ROOT / "results" / "ddpg-study" / "README.md"]

# The examples that no test can run, by how they begin. test_exempt.py checks what can be checked of them.
EXEMPT = {
    r"pip install |uv pip compile ": "it needs a package index; .ci/package tries the installation",
    r"make (demo|test)$|source \.venv/": "it builds or enters .venv; CI runs `make test`, and grid.yaml is run here",
    r"python (-m )?benchmarks[/.]": "benchmarks take up to hours, and some need a GPU or tables from elsewhere",
    r"ssh ": "it needs another machine",
    r"import socket\n\nfrom mlagents_envs": "it needs a Unity build, and ML-Agents does not install on Python 3.11",
    r"\\usepackage": "it is a part of the reader's paper",
}
PROGRAMS = {"sweep", "dask", "optuna-dashboard", "tensorboard"}

# What a fragment is completed with.
BASE = {"agent": "ddpg", "env": "Pendulum-v1", "steps": 1000}
IMPORTS = "from typing import Literal\n\nimport torch\n\nimport sweep\n"


class NotRun(Exception):
    """A page has an example that no test would run."""


@dataclass(frozen=True)
class Code:
    language: str  # "inline" between single backticks
    text: str
    heading: str


@dataclass(frozen=True)
class Save:
    name: str
    text: str


@dataclass(frozen=True)
class Command:
    line: str
    shown: tuple[str, ...] = ()  # the output that the page shows after it

    @property
    def words(self):
        return shlex.split(self.line.removeprefix(".venv/bin/"), comments=True)


@dataclass(frozen=True)
class Script:
    text: str


@dataclass(frozen=True)
class Exempt:
    text: str


@dataclass(frozen=True)
class Paste:
    """Puts the page's code that begins with `start` into a file, before the line that holds `before`, or at the end."""

    start: str
    file: str
    before: str | None = None
    form: str = "{}"
    text: str = ""  # that code, once it has been found


def code_in(page):
    found, heading, previous = [], "", None
    for token in MarkdownIt().parse(page.read_text(encoding="utf-8")):
        if token.type in ("fence", "code_block"):
            found.append(Code(token.info, token.content, heading))
        elif previous == "heading_open":
            heading = token.content
        found += [Code("inline", each.content, heading) for each in token.children or () if each.type == "code_inline"]
        previous = token.type
    return found


def is_exempt(text):
    return any(re.match(start, text.split(" #")[0].rstrip()) for start in EXEMPT)


def steps_of(page, pastes=()):
    """Returns a step or more for every block of code on the page, apart from the `text` blocks that show output."""
    found, steps, classes, spaces = code_in(page), [], [], {}
    for code in found:
        name = re.match(r"# ([\w/]+\.\w+)\n", code.text)  # as in `# train.py`
        if matching := [paste for paste in pastes if code.text.startswith(paste.start)]:
            steps += [replace(paste, text=code.text) for paste in matching]
        elif code.language == "inline" or (code.language == "text" and not re.search(r"(?m)^(\$|sweep) ", code.text)):
            continue
        elif code.language in ("console", "sh"):
            steps += _commands(code)
        elif is_exempt(code.text):
            steps.append(Exempt(code.text))
        elif code.language == "yaml" and code.heading in AGENTS:
            spaces[code.heading] = yaml.safe_load(code.text)
        elif code.language == "yaml":
            steps.append(Save(name[1] if name else f"example{len(steps)}.yaml", _completed(code.text)))
        elif code.language != "python":
            raise NotRun(f"Mark this block as yaml, python, console or sh, or as text if it is output:\n{code.text}")
        elif name:
            if not any(_uses(other, name[1]) for other in found) and not any(_imports(p, name[1]) for p in pastes):
                raise NotRun(f"No sweep file on the page uses {name[1]}.")
            steps.append(Save(name[1], code.text))
        elif all(isinstance(node, ast.ClassDef) for node in ast.parse(code.text).body):
            classes.append(code.text)
        elif isinstance(ast.parse(code.text).body[-1], ast.FunctionDef | ast.ClassDef):
            raise NotRun(f"Nothing calls this. Name its file in a first line, and use it in a sweep file:\n{code.text}")
        else:
            steps.append(Script(code.text))
    return _with_runs([*steps, *_sweep_of_agents(classes), *_sweep_of_spaces(spaces)])


def _uses(code, file):
    return code.language == "yaml" and file in code.text


def _imports(paste, file):
    return f"{file.removesuffix('.py').replace('/', '.')} import" in paste.form


def _commands(code):
    text = code.text.replace("\\\n", "")
    before, *parts = re.split(r"(?m)^\$ ", text) if code.language == "console" else ["", *text.splitlines()]
    if before:
        raise NotRun(f"A console block must begin with `$ `:\n{text}")
    for line, *shown in map(str.splitlines, filter(None, parts)):
        command = Command(line, tuple(shown))
        if not is_exempt(line) and command.words[0] not in PROGRAMS:
            raise NotRun(f"Add its program to PROGRAMS, or add it to EXEMPT with the reason: {line}")
        yield Exempt(line) if is_exempt(line) else command


def _completed(text):
    keys = yaml.safe_load(text)
    if keys.keys() & {*TRAINERS, "extends", "groups"} or "agent" in keys.get("grid", {}):
        return text
    return text + yaml.safe_dump({key: value for key, value in BASE.items() if key not in keys})


def _sweep_of_agents(classes):
    """A block that is only a class is an agent."""
    groups = {}
    for agent in ast.parse("".join(classes)).body:
        rollout = (
            {"n_steps": 64} if re.search("OnPolicy|PPO", ast.unparse(agent.bases[0])) else {}
        )  # so that it updates
        groups[agent.name] = {"agent": f"classes.py:{agent.name}", "params": {"net_arch": [8], **rollout}}
    if groups:
        yield Save("classes.py", "\n\n".join([IMPORTS, *classes]))
        yield Save("classes.yaml", yaml.safe_dump(BASE | {"groups": groups}))


def _sweep_of_spaces(spaces):
    """A block under an agent's name is its search space."""
    groups = {}
    for agent, space in spaces.items():
        env, _, params, _ = EXAMPLES.get(agent, (BASE["env"], None, {"teacher": "shown.npz"}, None))
        fixed = {name: value for name, value in params.items() if name not in space}
        groups[agent] = {"agent": agent, "env": env, "params": fixed, "search": {"space": space, "budget": 2}}
    if groups:
        yield Save(
            "spaces.yaml", yaml.safe_dump({"steps": 1000, "seeds": 1, "race": False, "confirm": 0, "groups": groups})
        )


def _with_runs(steps):
    """Adds a `sweep run` for each sweep file that the page doesn't run, after the last command that names the file."""
    added = {}
    for index, save in enumerate(steps):
        if not (isinstance(save, Save) and save.name.endswith(".yaml")):
            continue
        uses = {index: []}
        for later, step in enumerate(steps[index + 1 :], index + 1):
            if isinstance(step, Save) and step.name == save.name:
                break
            if isinstance(step, Command) and save.name in step.words:
                uses[later] = step.words
        if not any(words[:2] == ["sweep", "run"] for words in uses.values()):
            added.setdefault(max(uses), []).append(Command(f"sweep run {save.name}"))
    return [each for index, step in enumerate(steps) for each in (step, *added.get(index, ()))]
