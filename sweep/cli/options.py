"""The arguments and flags that several commands share, and how commands print."""

import errno
import json
import os
import shlex
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypedDict

import typer

from sweep.files import encodable, replacing
from sweep.search_spaces.problems import Refused

if TYPE_CHECKING:
    from sweep.coordinator.executors import Placement
    from sweep.lookup import Located
    from sweep.planning.plan import Plan, Selection


def option(flag: str, metavar: str | None, help: str, **bounds: Any) -> Any:
    return typer.Option(flag, metavar=metavar, help=help, **bounds)


def switch(flag: str, help: str) -> Any:
    return typer.Option(flag, help=help)


Sweep = Annotated[str, typer.Argument(metavar="SWEEP", help="A sweep file, a stored sweep's name, or a preset.")]
AnySweep = Annotated[
    str | None, typer.Argument(metavar="[SWEEP]", help="A sweep file, a stored sweep or a preset. Default: all stored.")
]
RunName = Annotated[
    str,
    typer.Argument(
        metavar="RUN", help="A run's key, or the start of one. A sweep stands for the median run of its leader."
    ),
]
ResultsFolder = Annotated[Path | None, option("--results", "DIR", "The results folder. Default: ./results.")]
Storage = Annotated[str | None, option("--storage", "URL", "A database to use in place of the folder's sweep.db.")]
Groups = Annotated[list[str] | None, option("--group", "G", "Only this group. Repeatable.")]
Sets = Annotated[
    list[str] | None, option("--set", "PATH=VALUE", "Act as if the file had this value: params.tau=0.01. Repeatable.")
]
Json = Annotated[bool, switch("--json", "Print JSON, and nothing else, to standard output.")]
Workers = Annotated[
    int | None,
    option("--workers", "N", "How many runs train at once. Default: resources.workers, or one per core.", min=1),
]
Port = Annotated[int, option("--port", "N", "The port to listen on; 0 takes any free one.", min=0, max=65535)]
TIntervals = Annotated[bool, switch("--t-intervals", "Show Student's t intervals of the means, in place of ours.")]


class SweepFlags(TypedDict, total=False):
    """The flags that choose a sweep and its results, under the names that `Selection` has for them."""

    groups: Groups
    min_seeds: Annotated[int | None, option("--min-seeds", "N", "Give each group at least N seeds.", min=1)]
    settle: Annotated[bool, switch("--settle", "Add seeds until one configuration wins.")]
    sets: Sets
    results: ResultsFolder
    storage: Storage


class TrainingFlags(SweepFlags, total=False):
    """Also the flags that say where runs train, under the names that `Placement` has for them."""

    workers: Workers
    executor: Annotated[
        Literal["local", "dask"] | None,
        option("--executor", None, "What executes the runs. Default: dask if there is a cluster, otherwise local."),
    ]
    scheduler: Annotated[str | None, option("--scheduler", "ADDRESS", "Train on this running Dask scheduler.")]


def selection_of(sweep: str, flags: Mapping[str, Any]) -> "Selection":
    from sweep.planning.plan import Selection

    return Selection(sweep, **{name: flags[name] for name in SweepFlags.__annotations__ if flags.get(name) is not None})


def placement_of(flags: TrainingFlags) -> "Placement":
    from sweep.coordinator.executors import Placement

    return Placement(flags.get("workers"), flags.get("executor"), flags.get("scheduler"))


def open_sweep(sweep: str, flags: SweepFlags) -> "Plan":
    from sweep.planning.survey import open_plan

    return open_plan(selection_of(sweep, flags))


def open_run(run: str, results: Path | None, storage: str | None, groups: Sequence[str] | None = None) -> "Located":
    from sweep.lookup import locate_run
    from sweep.planning.plan import Selection

    return locate_run(Selection(run, results, storage, groups or ()))


def results_flag(plan: "Plan") -> str:
    """Returns the --results flag that a suggested command needs, or "" if the folder is ./results."""
    folder = plan.store.results
    return "" if folder == Path("results").resolve() else f" --results {shlex.quote(str(folder))}"


def width() -> int:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else 80


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def print_aside(text: str) -> None:
    """Prints a remark that is not the command's result, to standard error."""
    if text:
        print(text, file=sys.stderr)


def deliver(text: str | Iterable[str], output: Path | None) -> None:
    """Writes a text, or its pieces, to the file `output`. If that is None or `-`, it prints the text."""
    pieces = [text] if isinstance(text, str) else text
    if output is None or str(output) == "-":
        sys.stdout.writelines(pieces)
        return
    with writing_to(output):
        if output.exists() and not os.access(output, os.W_OK):  # a rename would replace even a read-only file
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        with replacing(output) as draft, draft.open("wb") as file:
            file.writelines(encodable(piece).encode() for piece in pieces)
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
