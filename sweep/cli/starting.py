"""The commands that give a first sweep file."""

import textwrap
from pathlib import Path
from typing import Annotated

import typer

from sweep.cli import options
from sweep.cli.options import Json, ResultsFolder, Storage
from sweep.files import is_stream
from sweep.search_spaces.problems import Refused, did_you_mean, listed


def init(
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="The file to write. Default: grid.yaml.")
    ] = None,
    agent: Annotated[str, typer.Option(metavar="NAME", help="The agent whose hyperparameters it lists.")] = "ddpg",
    output: Annotated[Path | None, typer.Option(metavar="FILE", help="The same as FILE. With -, print it.")] = None,
    results: ResultsFolder = None,
    storage: Storage = None,
) -> None:
    """Write a commented sweep file to start from."""
    from sweep.agents.catalog import AGENTS
    from sweep.agents.starter import EXAMPLES, starter
    from sweep.search_spaces.structure import SCHEMA_FILE

    if agent.lower() not in AGENTS:
        cure = did_you_mean(agent, AGENTS) or f" The agents are {listed(AGENTS, 'and')}."
        raise Refused(f"--agent is {agent}, which is not an agent.{cure}")
    if agent.lower() not in EXAMPLES:
        raise Refused(f"{agent} has no file that runs as it stands. The manual shows how to write one: docs/agents.md")
    path = output or file or Path("grid.yaml")
    if path.is_file() and not is_stream(path):
        raise Refused(f"{path} exists already. Name another file: sweep init other.yaml")
    link = f"# yaml-language-server: $schema={SCHEMA_FILE.as_uri()}\n"
    options.deliver(link + starter(agent.lower()), path)


def presets(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Print this preset's file.")] = None,
    results: ResultsFolder = None,
    storage: Storage = None,
    json: Json = False,
) -> None:
    """List the ready-made sweeps, or print one."""
    from sweep.search_spaces.presets import description, presets

    files = presets()
    if name is not None:
        if name not in files:
            raise Refused(f"{name} is not a preset.{did_you_mean(name, files) or ' `sweep presets` lists them.'}")
        print(files[name].read_text(encoding="utf-8"), end="")
    elif json:
        options.print_json([{"name": name, "description": description(file)} for name, file in files.items()])
    else:
        indent = max(map(len, files)) + 2
        for each, file in files.items():
            print(textwrap.fill(f"{each:{indent}}{description(file)}", options.width(), subsequent_indent=" " * indent))
