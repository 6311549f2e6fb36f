"""Finding, fingerprinting and importing the user's Python code."""

import contextlib
import hashlib
import importlib
import importlib.util
import inspect
import os
import pickle
import site
import sys
import sysconfig
from collections.abc import Callable, Iterable
from functools import lru_cache, reduce
from importlib.machinery import PathFinder
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from sweep.trainers.task import Shipped

INSTALLED = tuple(
    {
        f"{folder}{os.sep}"
        for folder in (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
    }
)
_OURS = f"{Path(__file__).parents[1]}{os.sep}"
_PRECOMPILED: list[CodeType] = []  # in a slot: the file of the run that it is about to fork, if it has one


def is_users(file: str, package: str = "") -> bool:
    """Whether a module's file is neither ours nor an installed library's. `package` is the user's even if installed."""
    if not file.endswith(".py") or file.startswith(_OURS):
        return False
    return not file.startswith(INSTALLED) or file.startswith(tuple(f"{root}{package}{os.sep}" for root in INSTALLED))


def file_digest(file: Path) -> str | None:
    """None if it can't be read."""
    try:
        return _as_recorded(_sha256(file))
    except (OSError, ValueError):
        return None


def _as_recorded(sha256: bytes) -> str:
    return sha256.hex()[:16]


def _sha256(file: Path) -> bytes:
    """Not hashlib.file_digest, whose buffer of 256 KB costs a newly forked run half a millisecond."""
    with file.open("rb", buffering=0) as stream:
        start = stream.read(1 << 16)
        if not (more := stream.read(1)):
            return _sha256_of(start)
        digest = hashlib.sha256(start + more)
        while chunk := stream.read(1 << 16):
            digest.update(chunk)
    return digest.digest()


@lru_cache(maxsize=64)
def _sha256_of(content: bytes) -> bytes:
    """Cached, so that a run reuses its slot's digest and need not load OpenSSL's pages."""
    return hashlib.sha256(content).digest()


def digests(files: Iterable[Path], here: Path) -> dict[str, str]:
    """Each readable file's digest, by its path from the sweep file's folder."""
    return {os.path.relpath(file, here): digest for file in files if (digest := file_digest(file))}


def locate(reference: str, here: Path) -> Path | None:
    """The file behind `file.py:name` or `module:name`, found without importing anything."""
    module = reference.rpartition(":")[0]
    if module.endswith(".py"):
        return here / module
    if module == "__main__":
        return None
    path: list[str] = [str(here), *sys.path]
    for part in module.split("."):
        if not part or (spec := PathFinder.find_spec(part, path)) is None:
            return None
        # A namespace package has no file, and its search path can't be read until its parent is imported.
        path = list(spec.submodule_search_locations or []) if spec.origin else [str(Path(p, part)) for p in path]
    return Path(spec.origin) if spec and spec.origin else None


def fingerprint(files: Iterable[Path]) -> str | None:
    parts = [_sha256(file) for file in files if file.is_file()]
    return hashlib.sha256(b"".join(parts)).hexdigest()[:32] if parts else None


def ship(function: Callable[..., Any]) -> tuple[str, Shipped]:
    """A function object's reference, and the form in which it reaches the runs."""
    import cloudpickle

    from sweep.trainers.notebooks import globals_used

    path = tuple(str(Path(entry).absolute()) for entry in sys.path)
    shipped = Shipped(cloudpickle.dumps(function), path, _fingerprint_object(function), globals_used(function))
    return f"{function.__module__}:{function.__qualname__}", shipped


def _fingerprint_object(function: Callable[..., Any]) -> str:
    """Digests a function's file. For a notebook or the main script, which also defines the sweep, only the function."""
    if function.__module__ != "__main__" and (found := fingerprint([Path(inspect.getfile(function))])):
        return found
    try:
        source = inspect.getsource(function)
    except OSError:  # typed at a prompt
        constants = [value for value in function.__code__.co_consts if not inspect.iscode(value)]
        source = repr((function.__code__.co_code, function.__code__.co_names, constants))
    return hashlib.sha256(source.encode()).hexdigest()[:32]


def import_function(reference: str, here: Path, shipped: Shipped | None) -> Callable[..., Any]:
    """Import it as `python file.py` in the sweep's folder would. Only for a process that will be thrown away."""
    os.chdir(here)
    sys.dont_write_bytecode = True  # Python would miss an edit made within the second that wrote the cache
    module, _, name = reference.rpartition(":")
    sys.argv = [module]
    if shipped is not None:
        return _unship(shipped)
    sys.path.insert(0, str(here))
    sys.path_importer_cache.pop(str(here), None)  # the slot may have listed the folder long ago
    loaded = _import_file(here / module) if module.endswith(".py") else importlib.import_module(module)
    function = reduce(getattr, name.split("."), loaded)
    if not callable(function):
        raise TypeError(f"{name} is a {type(function).__name__}, not a function")
    return function


def _import_file(file: Path) -> ModuleType:
    sys.path.insert(0, str(file.parent))
    name = f"{file.stem}_" if file.stem in sys.modules else file.stem
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec  # true of every name that ends in .py
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    exec(_compiled(file.read_bytes(), str(spec.origin)), vars(module))
    return module


def precompile(reference: str, here: Path) -> dict[str, str]:
    """Compiles a `file.py:name` in the slot, once for all its runs, and returns its digest as `digests` does.

    None of the file is executed.
    """
    module = reference.rpartition(":")[0]
    if module.endswith(".py"):
        with contextlib.suppress(Exception):  # the run meets the same error, and shows it
            file = here / module
            _PRECOMPILED[:] = [_compiled(source := file.read_bytes(), str(file))]
            return _described(source, str(file), str(here))
    _PRECOMPILED.clear()
    return {}


def is_precompiled(code: object) -> bool:
    """Whether `code` is what the last `precompile` made, so that its digest is known already."""
    return any(code is known for known in _PRECOMPILED)


@lru_cache(maxsize=8)
def _compiled(source: bytes, file: str) -> CodeType:
    return compile(source, file, "exec", dont_inherit=True)


@lru_cache(maxsize=8)
def _described(source: bytes, file: str, here: str) -> dict[str, str]:
    return {os.path.relpath(file, here): _as_recorded(_sha256_of(source))} if is_users(file) else {}


def _unship(shipped: Shipped) -> Callable[..., Any]:
    sys.path[:] = dict.fromkeys([*shipped.path, *sys.path])
    function: Callable[..., Any] = pickle.loads(shipped.pickled)
    if function.__module__ == "__main__":
        # pickle looks a notebook's classes up in __main__, for example when the function saves a model.
        main = sys.modules["__main__"] = ModuleType("__main__")
        vars(main).update(function.__globals__, **{function.__name__: function})
    return function
