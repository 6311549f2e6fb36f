"""The arguments and flags that several commands share, and how commands print."""

import errno
import json
import os
import shlex
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from sweep.files import write_whole
from sweep.search_spaces.problems import Refused

if TYPE_CHECKING:
    from sweep.lookup import Located
    from sweep.planning.plan import Plan

Sweep = Annotated[str, typer.Argument(metavar="SWEEP", help="A sweep file, a stored sweep's name, or a preset.")]
RunName = Annotated[
    str,
    typer.Argument(metavar="RUN", help="A run's key, a unique prefix of one, or a sweep (its leader's median run)."),
]
ResultsFolder = Annotated[Path | None, typer.Option("--results", metavar="DIR", help="The results folder.")]
Storage = Annotated[str | None, typer.Option("--storage", metavar="URL", help="A database other than sweep.db.")]
Groups = Annotated[list[str] | None, typer.Option("--group", metavar="G", help="Only this group. Repeatable.")]
MinSeeds = Annotated[
    int | None, typer.Option("--min-seeds", metavar="N", min=1, help="Give each group at least N seeds.")
]
Settle = Annotated[bool, typer.Option("--settle", help="Add seeds to the contenders until one wins.")]
Sets = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="PATH=VALUE", help="Edit the file, as in params.tau=0.01. Repeatable."),
]
Json = Annotated[bool, typer.Option("--json", help="Print only JSON.")]
Workers = Annotated[
    int | None, typer.Option("--workers", metavar="N", min=1, help="Runs at once. Default: one per core.")
]
ExecutorName = Annotated[Literal["local", "dask"] | None, typer.Option("--executor", help="Where runs execute.")]
Scheduler = Annotated[str | None, typer.Option("--scheduler", metavar="ADDRESS", help="A running Dask scheduler.")]


def open_sweep(
    sweep: str,
    results: Path | None,
    storage: str | None,
    groups: Sequence[str] | None,
    min_seeds: int | None,
    sets: Sequence[str] | None,
    settle: bool = False,
) -> "Plan":
    from sweep.planning.plan import Selection
    from sweep.planning.survey import open_plan

    return open_plan(Selection(sweep, results, storage, groups or (), min_seeds, sets or (), settle))


def open_run(run: str, results: Path | None, storage: str | None, groups: Sequence[str] | None = None) -> "Located":
    from sweep.lookup import locate_run
    from sweep.planning.plan import Selection

    return locate_run(Selection(run, results, storage, groups or ()))


def results_flag(plan: "Plan") -> str:
    """What a suggested command needs to find this results folder from here."""
    folder = plan.store.results
    return "" if folder == Path("results").resolve() else f" --results {shlex.quote(str(folder))}"


def width() -> int:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else 80


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def print_aside(text: str) -> None:
    """For remarks that are not the command's result."""
    if text:
        print(text, file=sys.stderr)


def deliver(text: str, output: Path | None) -> None:
    """To the file, or to standard output if there is none or it is `-`."""
    if output is None or str(output) == "-":
        sys.stdout.write(text)
        return
    with writing_to(output):
        if output.exists() and not os.access(output, os.W_OK):  # a rename would not ask
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        write_whole(output, text)
    print_aside(f"Wrote {output}")


@contextmanager
def writing_to(output: Path) -> Iterator[None]:
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        yield
    except BrokenPipeError:  # as after `| head`
        raise
    except OSError as error:
        raise Refused(f"Can't write {output}: {error.strerror}. Choose another file with --output.") from None
