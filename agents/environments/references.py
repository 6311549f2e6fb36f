"""Imports what `file.py:name` and `module:name` refer to."""

import importlib
import importlib.util
import sys
import traceback
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from sweep.agents.environments.errors import EnvError, missing_extra
from sweep.agents.environments.families import extra_of_module


def import_source(source: str, here: Path) -> ModuleType:
    """The module of a file or a dotted name. Either may import its neighbours."""
    try:
        if source.endswith(".py"):
            return _import_file((here / Path(source).expanduser()).resolve())
        _search(here.resolve())
        return importlib.import_module(source)
    except EnvError:
        raise
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and (extra := extra_of_module(error.name)):
            raise missing_extra(source, extra) from error
        raise EnvError(f"{source} can't be imported: {describe(error)}") from error


def resolve(reference: str, here: Path) -> Any:
    source, _, name = reference.rpartition(":")
    found = getattr(import_source(source, here), name, None)
    if not callable(found):
        raise EnvError(f"{source} defines no function or class named {name}.")
    return found


def describe(error: BaseException) -> str:
    """An exception in one line, with the last place outside the libraries that it passed through."""
    libraries = (sys.prefix, sys.base_prefix, str(Path(__file__).parent), "<")
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(libraries)]
    place = f" ({Path(frames[-1].filename).name}:{frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {' '.join(str(error).split())}{place}"


@cache
def _import_file(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(_free_name(path.stem), path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise EnvError(f"There is no file {path}; paths are relative to the sweep file.")
    if getattr(sys.modules.get(path.stem), "__file__", None) == str(path):
        return sys.modules[path.stem]
    _search(path.parent)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _free_name(name: str) -> str:
    return _free_name(f"{name}_") if name in sys.modules else name


def _search(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
