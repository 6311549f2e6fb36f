"""The modules that a command's scripts import, found by reading them, since the command itself runs unchanged."""

import ast
import contextlib
import os
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from sweep.trainers.user_code import is_users

MOST_FILES = 2000
_REFERENCE = re.compile(r"([A-Za-z_]\w*(?:\.\w+)*):[A-Za-z_]\w*")  # as in Gymnasium's entry_point
_IN_SHELL = re.compile(r"([\w./-]+\.(?:py|sh))\b|\s-m\s+([\w.]+)")


class _Mentions(NamedTuple):
    modules: tuple[str, ...] = ()  # with a leading dot for each level of a relative import
    folders: tuple[str, ...] = ()  # what it may add to sys.path, relative to its own folder or the working one
    files: tuple[str, ...] = ()


def follow(command: str, scripts: Sequence[Path], folders: Sequence[Path], here: Path) -> tuple[list[Path], set[str]]:
    """The user's files that a command and its `scripts` reach, and the top-level names of all that those import.

    `folders` are searched for modules, after each script's own folder. The first is the working folder. A module that
    is in none of them, and is not installed, is looked for in the folders under `here`.
    """
    in_command = _in_shell(command.replace("{here}", str(here)))
    modules = in_command.modules
    scripts = [*scripts, *(path for name in in_command.files if (path := folders[0] / name).is_file())]
    roots = dict.fromkeys([*(script.parent for script in scripts), *folders])
    mains = [f"{module}.__main__" for module in modules]
    started = (path for main in mains for path in _locate(main, folders[0], roots) or _search(main, here))
    files, names = list(dict.fromkeys([*scripts, *started])), {module.partition(".")[0] for module in modules}
    for file in files:  # it grows as imports are found
        mentions = _mentions(file, file.stat().st_mtime_ns, file.stat().st_size)
        bases = (file.parent, folders[0])
        roots |= dict.fromkeys((base / folder).resolve() for folder in mentions.folders for base in bases)
        found = [(base / name.lstrip("/")).resolve() for name in mentions.files for base in bases]
        roots |= dict.fromkeys(path.parent for path in found if path.is_file())
        for module in mentions.modules:
            names.add(module.partition(".")[0])
            found += _locate(module, file, roots) or _search(module, here)
        new = [path for path in dict.fromkeys(found) if path.is_file() and path not in files]
        files += new[: MOST_FILES - len(files)]
    return files, names


def _locate(module: str, importer: Path, roots: Iterable[Path]) -> list[Path]:
    """The module's file and those of its packages, under the first root that has any."""
    parts = module.lstrip(".").split(".")
    if level := len(module) - len(module.lstrip(".")):
        roots = importer.parents[level - 1 : level]
    else:
        roots = [*roots, *_editable_root(parts[0])]
    for root in roots:
        prefixes = (root.joinpath(*parts[:length]) for length in range(1, len(parts) + 1))
        candidates = (path for prefix in prefixes for path in (prefix / "__init__.py", Path(f"{prefix}.py")))
        if found := [path for path in candidates if os.path.isfile(path)]:  # noqa: PTH113 - any name may come
            return found
    return []


@cache
def _search(module: str, here: Path) -> list[Path]:
    """Looks for a module in the folders nearby, such as src/. A script may add those in ways that we can't read."""
    package = module.partition(".")[0]
    if not package.isidentifier() or package in sys.modules or find_spec(package):
        return []
    return _locate(module, here, _folders_under(here))


@cache
def _folders_under(here: Path) -> list[Path]:
    """Two levels down, without results, virtual environments and hidden folders."""

    def inside(folder: Path) -> list[Path]:
        folders = (path for path in islice(folder.glob("[!._]*"), 200) if path.is_dir())
        return sorted(path for path in folders if not any((path / mark).exists() for mark in ("locks", "pyvenv.cfg")))

    return [here, *inside(here), *(inner for folder in inside(here) for inner in inside(folder))]


def _in_shell(text: str) -> _Mentions:
    found = _IN_SHELL.findall(text)
    return _Mentions(tuple(module for _, module in found if module), (), tuple(name for name, _ in found if name))


@cache
def _editable_root(package: str) -> tuple[Path, ...]:
    """The folder that holds a package which was installed with `pip install -e`."""
    with contextlib.suppress(ImportError, ValueError):
        if (spec := find_spec(package)) and spec.origin and is_users(spec.origin):
            return (Path(spec.origin).parents[bool(spec.submodule_search_locations)],)
    return ()


@cache
def _mentions(file: Path, *_version: int) -> _Mentions:
    if file.suffix == ".sh":
        return _in_shell(file.read_text(encoding="utf-8", errors="replace"))
    if file.suffix != ".py":
        return _Mentions()
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(file.read_bytes())))
    except (SyntaxError, ValueError, RecursionError):  # the run itself will say so, unless its Python is newer
        return _Mentions()
    modules = dict.fromkeys(module for node in nodes for module in _imported(node))
    return _Mentions(tuple(modules), tuple(folder for node in nodes for folder in _added_to_path(node)))


def _imported(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.Import(names):
            yield from (alias.name for alias in names)
        case ast.ImportFrom(module, names, level):
            package = "." * level + (f"{module}." if module else "")
            yield from (package + alias.name.replace("*", "__init__") for alias in names)
        case ast.Call(
            ast.Name("import_module" | "__import__") | ast.Attribute(_, "import_module"), [ast.Constant(str(name)), *_]
        ):
            yield name
        case ast.Constant(str(text)) if len(text) < 200 and (reference := _REFERENCE.fullmatch(text)):
            yield reference[1]


def _added_to_path(node: ast.AST) -> Iterator[str]:
    """The folders that a call such as `sys.path.insert(0, str(Path(__file__).parent.parent / "lib"))` may mean."""
    match node:
        case ast.Call(ast.Attribute(ast.Attribute(ast.Name("sys"), "path")), args):
            constants = [part for argument in args for part in ast.walk(argument) if isinstance(part, ast.Constant)]
            words = [part.value for part in sorted(constants, key=lambda part: (part.lineno, part.col_offset))]
            written = Path(*(word for word in words if isinstance(word, str) and "\0" not in word))
            yield from (str(up / written) for up in map(Path, (".", "..", "../..")))
