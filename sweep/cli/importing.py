"""The command that brings in other tools' sweeps and results."""

import shlex
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sweep.cli import options
from sweep.cli.options import ResultsFolder, Sets, Storage
from sweep.search_spaces.problems import Refused, did_you_mean

if TYPE_CHECKING:
    from sweep.search_spaces.importers.runs import Columns


def _flag(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help)


def import_(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A W&B, Hydra or RL Zoo file, or a CSV.")],
    output: Annotated[Path | None, _flag("FILE", "Where to write the sweep file. Default: print it.")] = None,
    agent: Annotated[str | None, _flag("NAME", "RL Zoo, CSV: the agent.")] = None,
    env: Annotated[list[str] | None, _flag("ID", "RL Zoo, CSV: an environment. Repeatable.")] = None,
    steps: Annotated[str | None, _flag("N", "RL Zoo, CSV: steps per run.")] = None,
    function: Annotated[str | None, _flag("FILE:NAME", "CSV: your training function.")] = None,
    command: Annotated[str | None, _flag("TEXT", "How to start your script, as in 'python train.py'.")] = None,
    env_param: Annotated[str | None, _flag("NAME", "W&B, Hydra: the parameter that names the task.")] = None,
    seed_param: Annotated[str | None, _flag("NAME", "W&B, Hydra: the parameter that is the seed.")] = None,
    runs: Annotated[bool, typer.Option("--runs", help="FILE is a CSV of results trained elsewhere.")] = False,
    name: Annotated[str | None, _flag("TEXT", "--runs: the sweep's name. Default: the file's.")] = None,
    config_column: Annotated[list[str] | None, _flag("NAME", "--runs: a configuration's column. Repeatable.")] = None,
    seed_column: Annotated[str | None, _flag("NAME", "--runs: the seed's column. Default: seed.")] = None,
    score_column: Annotated[str | None, _flag("NAME", "--runs: the score's column. Default: score or return.")] = None,
    step_column: Annotated[str | None, _flag("NAME", "--runs: the step's column. Default: step.")] = None,
    env_column: Annotated[str | None, _flag("NAME", "--runs: the environment's column. Default: env.")] = None,
    group_column: Annotated[str | None, _flag("NAME", "--runs: the column that names the method.")] = None,
    sets: Sets = None,
    results: ResultsFolder = None,
    storage: Storage = None,
) -> None:
    """Convert another tool's sweep, or store its results.

    It turns FILE into a sweep file. With --runs, it stores the results in FILE as a sweep. If a flag is for some
    kinds of FILE only, its description begins with those.
    """
    from sweep.search_spaces.importers.runs import Columns

    columns = Columns(tuple(config_column or ()), seed_column, score_column, step_column, env_column, group_column)
    if runs:
        if any((output, agent, env, steps, function, command, env_param, seed_param)):
            raise Refused("With --runs, the flags are --name, --set, --results, --storage and the columns' names.")
        _store_runs(file, name, columns, sets or (), results, storage)
    elif name or sets or columns != Columns():
        raise Refused("--name, --set and the columns' names are for a table of results. Add --runs, or leave them out.")
    else:
        trainer = {"agent": agent, "function": function, "command": command}
        run = {"envs": tuple(env or ()), "steps": _whole(steps), "env_param": env_param, "seed_param": seed_param}
        _write_sweep(file, output, trainer | run)


def _whole(steps: str | None) -> int | None:
    from sweep.search_spaces.scalars import is_number, resolve

    if steps is None:
        return None
    number = resolve(steps)
    if not is_number(number) or not 1 <= number < 1e15 or number % 1:
        raise Refused(f"--steps is {steps}; it must be a whole number above 0, such as 20000 or 1e5.")
    return int(number)


def _write_sweep(file: Path, output: Path | None, flags: dict[str, Any]) -> None:
    from sweep.agents.catalog import AGENTS
    from sweep.search_spaces.importers.draft import Options
    from sweep.search_spaces.importers.formats import convert

    if output and output.resolve() == file.resolve():
        raise Refused(f"--output would overwrite {file} itself. Name another file.")
    folder = output.parent if output else Path()
    draft = convert(file, Options(AGENTS, objection, folder, action_scales=action_scales, **flags))
    if output or not sys.stdout.isatty():  # otherwise they are about to appear as comments
        _print_notes(draft.notes)
    options.deliver(draft.text(), output)


def action_scales(env: str, params: Mapping[str, Any]) -> list[float] | None:
    """Half the range of each continuous action. Only the importer that asks for it loads Gymnasium."""
    from sweep.agents.environments import scales

    with redirect_stdout(sys.stderr):  # the sweep file may be going to standard output
        return scales.action_scales(env, params)


def objection(agent: str, name: str, value: Any) -> str | None:
    """Why a built-in agent would refuse this value, as a clause."""
    from pydantic import ValidationError

    from sweep.agents.catalog import AGENTS

    config = AGENTS[agent].config
    first, dot, rest = name.partition(".")
    if first not in config.model_fields:
        close = did_you_mean(first, config.model_fields).strip()
        return f"{agent} has no {first}" + (f" (d{close[1:]})" if close else "")
    try:
        config.model_validate({first: {rest: value} if dot else value})
    except ValidationError as error:
        reason = error.errors()[0]["msg"].removeprefix("Value error, ").replace("Input should", "it must")
        return f"for {agent}, {reason}"
    return None


def _store_runs(
    file: Path, name: str | None, columns: "Columns", sets: Sequence[str], results: Path | None, storage: str | None
) -> None:
    from sweep.search_spaces.importers import tables
    from sweep.search_spaces.importers.runs import read_runs

    notes: list[str] = []
    runs = read_runs(tables.read(file, notes.append), columns, notes.append)
    _print_notes(notes)

    from sweep import imported
    from sweep.report import terminal
    from sweep.views import page_path

    name = name or Path(file.name.removesuffix(".gz")).stem
    stored = imported.store(name, runs, results, storage, sets, lambda text: _print_notes([text]))
    total = len({result.run.key for group in stored.groups for result in group.runs})
    earlier = f" With those imported before, it has {total:,}." if total > len(runs) else ""
    options.print_aside(f"Stored {len(runs):,} runs as {shlex.quote(name)} in {stored.folder}.{earlier}")
    print(f"\n{terminal.summary(stored, options.width())}\n\nReport: {page_path(stored.folder, name)}")


def _print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        options.print_aside(f"- {note}")
