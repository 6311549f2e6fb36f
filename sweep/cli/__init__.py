"""The `sweep` command. Each command imports what it needs when it is called, so that `--help` answers at once."""

import contextlib
import itertools
import os
import signal
import sys
from collections.abc import Callable
from typing import Annotated, Any, NoReturn

import typer
import typer.core

from sweep.cli import comparing, importing, policies, reading, starting, training, upkeep
from sweep.interrupts import on_interrupt
from sweep.search_spaces.problems import Refused
from sweep.version import VERSION

COMMANDS: dict[str, list[Callable[..., None]]] = {
    "Everyday commands": [starting.init, training.plan, training.run, upkeep.status, reading.watch, reading.report],
    "Choose and compare": [reading.best, training.confirm, comparing.compare, reading.export, reading.dashboard],
    "One run": [reading.logs, upkeep.stop, policies.evaluate, policies.video, policies.record],
    "Bring in and tidy up": [starting.presets, importing.import_, upkeep.merge, upkeep.clean],
}


class GroupedCommands(typer.core.TyperGroup):
    """Lists the commands under their headings. Typer itself does that only in the boxes that Rich draws."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for heading, functions in COMMANDS.items():
            with formatter.section(heading):
                formatter.write_dl([(name_of(each), (each.__doc__ or "").splitlines()[0]) for each in functions])


def name_of(command: Callable[..., None]) -> str:
    return command.__name__.removesuffix("_")


app = typer.Typer(cls=GroupedCommands, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
for command in itertools.chain(*COMMANDS.values()):
    app.command(name_of(command))(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"rl-sweep {VERSION}")
        raise typer.Exit


@app.callback()
def sweep(
    version: Annotated[bool, typer.Option("--version", help="Show the version.", callback=_show_version)] = False,
) -> None:
    """Hyperparameter sweeps for reinforcement learning.

    Start with `sweep init`, then `sweep run grid.yaml`. `sweep COMMAND --help` explains a command.
    """


def main() -> None:
    # The coordinator's own arithmetic is tiny; idle BLAS threads would only slow its start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Flush each line, so that a closed pipe raises inside the command and not while Python exits.
    sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)  # type: ignore[union-attr]
    signals: list[int] = []

    def leave(number: int) -> NoReturn:
        signals.append(number)
        sys.exit(128 + number)

    try:
        with on_interrupt(leave):
            app(prog_name="sweep")
    except (Exception, SystemExit) as error:
        if signals:  # a library that was being imported may have turned the exit into an error of its own
            sys.exit(128 + signals[0])
        _explain(error)
        raise


def _explain(error: BaseException) -> None:
    """Prints an expected error without a traceback, and exits. It returns for a bug, whose traceback should show."""
    if isinstance(error, SystemExit):
        if isinstance(error.__context__, BrokenPipeError):  # typer would exit 1, which means that a run failed
            sys.exit(128 + signal.SIGPIPE)
        return
    if isinstance(error, OSError):
        _fail(f"{error.filename}: {error.strerror}." if error.filename else f"{str(error).removesuffix('.')}.", 1)
    if type(error) is Refused:  # most refusals need not wait for the imports below
        _fail(str(error), 2)
    from sqlalchemy.exc import DBAPIError

    from sweep.storage.database import DatabaseDamaged, reason

    if isinstance(error, Refused):
        _fail(str(error), 1 if isinstance(error, DatabaseDamaged) else 2)
    if isinstance(error, DBAPIError):
        _fail(f"The results database can't be used: {reason(error)}.", 1)


def _fail(message: str, code: int) -> NoReturn:
    with contextlib.suppress(OSError):
        print(message, file=sys.stderr)
    sys.exit(code)
