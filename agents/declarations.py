"""Reads the class of a user's agent without running its file: its base, its hyperparameters and its files."""

import ast
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sweep.agents.environments.errors import suggestion

BOUNDS = {"at_least": "ge", "above": "gt", "at_most": "le", "below": "lt"}  # our word, and pydantic's


class AgentError(ValueError):
    """The agent can't be found, read or used. The message gives the place and the cure."""


@dataclass(frozen=True)
class Attribute:
    """`name = value` or `name: annotation = value` in the body of a class."""

    name: str
    annotation: ast.expr | None
    value: ast.expr | None
    place: str  # file.py:line


@dataclass(frozen=True)
class Declaration:
    base: str  # the name under which `sweep` exports the class that the user's extends
    attributes: tuple[Attribute, ...]  # a subclass's come after those of its bases
    description: str | None
    files: tuple[Path, ...]  # the class's own, and then the user's files that it imports, directly or not


@dataclass
class _Module:
    """What each name at the top of a file stands for: a stand-in for a class, or the dotted name that it imports."""

    path: Path
    names: dict[str, "type | str | AgentError"] = field(default_factory=dict)


def read_declaration(path: Path, name: str, bases: Collection[str]) -> Declaration:
    """Reads the class `name` in the file `path`, which must extend one of `bases`. Raises AgentError."""
    reader = _ClassReader(path.parent, bases)
    names = reader.module(path).names
    if name not in names:
        classes = [each for each, value in names.items() if not isinstance(value, str)]
        cure = suggestion(name, classes, "Write the class at the top level of the file.")
        raise AgentError(f"{path.name} defines no class named {name}. {cure}")
    found = reader.resolve(names[name], f"{path.name}: {name}")
    ours = [each.__name__ for each in found.__mro__ if each in reader.ours.values()]
    if len(ours) != 1:
        has = f"extends both {' and '.join(ours)}" if ours else "extends none of our agents"
        raise AgentError(f"{path.name}: {name} {has}. Extend exactly one of {reader.choices}.")
    attributes = [each for stand_in in reversed(found.__mro__) for each in vars(stand_in).get("attributes", ())]
    return Declaration(ours[0], tuple(attributes), found.__doc__, tuple(reader.files(path)))


class _ClassReader:
    """Makes an empty stand-in for each class, so that Python itself works out the order of the bases."""

    def __init__(self, folder: Path, bases: Collection[str]) -> None:
        self.folder = folder
        self.ours = {f"sweep.{name}": type(name, (), {}) for name in bases}
        self.choices = ", ".join(self.ours)
        self.modules: dict[Path, _Module] = {}

    def module(self, path: Path) -> _Module:
        if path not in self.modules:
            module = self.modules[path] = _Module(path)
            for statement in _parse(path).body:
                if isinstance(statement, ast.ClassDef):
                    module.names[statement.name] = self._stand_in(statement, module)
                else:
                    module.names.update(self._imported(statement, path))
        return self.modules[path]

    def resolve(self, value: "type | str | AgentError", subject: str, seen: tuple[str, ...] = ()) -> type:
        if isinstance(value, AgentError):
            raise value
        if isinstance(value, type):
            return value
        if value in self.ours:
            return self.ours[value]
        source, _, name = value.rpartition(".")
        if value not in seen and (path := self._file(source)) and name in self.module(path).names:
            return self.resolve(self.module(path).names[name], subject, (*seen, value))
        raise AgentError(
            f"{subject} can't be followed without running the file. "
            f"Name one of {self.choices}, or a class at the top level of this file or of one beside it."
        )

    def files(self, first: Path) -> list[Path]:
        found = [first]
        for path in found:
            for node in ast.walk(_parse(path)):
                for dotted in self._sources(node, path):
                    parts = dotted.split(".")
                    files = [self._file(".".join(parts[:end])) for end in range(1, len(parts) + 1)]
                    found += [file for file in files if file and file not in found]
        return found

    def _stand_in(self, node: ast.ClassDef, module: _Module) -> "type | AgentError":
        """A class that can't be followed is an error only if the agent needs it."""
        place = f"{module.path.name}:{node.lineno}"
        try:
            bases = tuple(self._base(base, module, f"{place}: the base {ast.unparse(base)}") for base in node.bases)
            attributes = tuple(_attributes(node, module.path))
            return type(node.name, bases, {"attributes": attributes, "__doc__": ast.get_docstring(node)})
        except AgentError as error:
            return error
        except TypeError as error:
            return AgentError(f"{place}: {' '.join(str(error).split())}. Put the bases of {node.name} in order.")

    def _base(self, node: ast.expr, module: _Module, subject: str) -> type:
        first, dot, rest = ast.unparse(node).partition(".")
        value = module.names.get(first, "")
        if first == "object":
            return object
        return self.resolve(value + dot + rest if isinstance(value, str) else value, subject)

    def _imported(self, node: ast.AST, path: Path) -> Iterator[tuple[str, str]]:
        if isinstance(node, ast.Import):
            for alias in node.names:
                first = alias.name.partition(".")[0]
                yield (alias.asname, alias.name) if alias.asname else (first, first)
        elif isinstance(node, ast.ImportFrom):
            package = path.relative_to(self.folder).parts[: -node.level] if node.level else ()
            for alias in node.names:
                yield alias.asname or alias.name, ".".join(filter(None, [*package, node.module, alias.name]))

    def _sources(self, node: ast.AST, path: Path) -> list[str]:
        if isinstance(node, ast.Import):
            return [alias.name for alias in node.names]
        return [dotted for _, dotted in self._imported(node, path)]

    def _file(self, dotted: str) -> Path | None:
        parts = dotted.split(".")
        if parts[0] == "sweep" or not all(part.isidentifier() for part in parts):
            return None
        stem = self.folder.joinpath(*parts)
        return next((path for path in (stem / "__init__.py", stem.with_suffix(".py")) if path.is_file()), None)


def _parse(path: Path) -> ast.Module:
    try:
        return ast.parse(path.read_bytes(), path.name)
    except FileNotFoundError:
        raise AgentError(f"There is no file {path}; paths are relative to the sweep file.") from None
    except OSError as error:
        raise AgentError(f"{path} can't be read: {error.strerror}.") from None
    except (SyntaxError, ValueError) as error:
        line, reason = getattr(error, "lineno", None) or 1, getattr(error, "msg", error)
        raise AgentError(f"{path.name}:{line}: {reason}. Correct the Python there.") from None


def _attributes(node: ast.ClassDef, path: Path) -> Iterator[Attribute]:
    for statement in node.body:
        place = f"{path.name}:{statement.lineno}"
        if isinstance(statement, ast.AnnAssign) and isinstance(statement.target, ast.Name):
            yield Attribute(statement.target.id, statement.annotation, statement.value, place)
        elif isinstance(statement, ast.Assign):
            names = [target.id for target in statement.targets if isinstance(target, ast.Name)]
            yield from (Attribute(name, None, statement.value, place) for name in names)


def last_name(node: ast.expr) -> str:
    """`Literal` for `typing.Literal`, and nothing for what is not a name."""
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""


def is_hyperparameter_call(node: ast.expr | None) -> bool:
    return isinstance(node, ast.Call) and last_name(node.func) == "hyperparameter"


def default_and_options(attribute: Attribute) -> tuple[Any, dict[str, Any]]:
    """The default, and the arguments for pydantic's `Field`, of `= 0.5` or `= hyperparameter(0.5, at_least=0)`."""
    node, subject = attribute.value, f"{attribute.place}: {attribute.name}"
    if not isinstance(node, ast.Call) or not is_hyperparameter_call(node):
        return _literal(node, subject), {}
    given = {name: _literal(value, subject) for name, value in zip(("default", "description"), node.args, strict=False)}
    given |= {str(keyword.arg): _literal(keyword.value, subject) for keyword in node.keywords}
    bounds = {BOUNDS[name]: value for name, value in given.items() if name in BOUNDS and value is not None}
    well_formed = "default" in given and len(node.args) <= 2 and given.keys() <= {"default", "description", *BOUNDS}
    if not well_formed or not all(type(bound) in (int, float) for bound in bounds.values()):
        raise AgentError(
            f"{subject}: hyperparameter takes a default, a description, and the numbers {', '.join(BOUNDS)}."
        )
    return given["default"], bounds | ({"description": str(given["description"])} if "description" in given else {})


def _literal(node: ast.expr | None, subject: str) -> Any:
    if node is None:
        raise AgentError(f"{subject} has no default. Give it one, or annotate it with ClassVar if it is a constant.")
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        raise AgentError(
            f"{subject} is declared with {ast.unparse(node)}, which can't be read without running the file. "
            "Write the value out, as in 0.001."
        ) from None
