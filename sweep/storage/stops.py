"""What `sweep stop` has stopped: an empty file for each run, and for each configuration of a sweep."""

import os
from functools import cache
from pathlib import Path

from sweep.model import digest

FOLDER = "stops"


def of_config(sweep: str, config: str) -> str:
    """Returns the name of the file that stops a configuration. The file that stops a run is named by the run's key."""
    return f"{config}-{digest(sweep)[:8]}"


@cache
def configs_of(sweep: str, names: frozenset[str]) -> frozenset[str]:
    """The sweep's configurations that have a stop among `names`."""
    ending = of_config(sweep, "")
    return frozenset(name.removesuffix(ending) for name in names if name.endswith(ending))


def runs_of(names: frozenset[str]) -> list[str]:
    """The keys of the runs that have a stop of their own among `names`."""
    return sorted(name for name in names if "-" not in name)


def read(results: Path) -> frozenset[str]:
    try:
        return frozenset(os.listdir(results / FOLDER))  # noqa: PTH208 - only the names are wanted
    except (FileNotFoundError, NotADirectoryError):
        return frozenset()


def add(results: Path, name: str) -> None:
    (results / FOLDER).mkdir(exist_ok=True)
    (results / FOLDER / name).touch()


def remove(results: Path, name: str) -> None:
    (results / FOLDER / name).unlink(missing_ok=True)
