"""A Hydra configuration with the files of its `defaults` list merged in, and its plain interpolations followed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from sweep.search_spaces import yaml_files
from sweep.search_spaces.nodes import MAX_DEPTH, Node
from sweep.search_spaces.problems import Place, Problem, Refused, problem_at

MOST_FILES = 200

_PACKAGE = re.compile(r"\A(?:\s*#.*\n)*?\s*#\s*@package[ \t:]+(\S+)")
_INTERPOLATION = re.compile(r"\$\{\s*(hydra:)?([\w.-]+)\s*\}")


@dataclass
class Composition:
    """`root` is the merged configuration. A file that is not found is passed over, since it may be a plugin's."""

    folder: Path
    root: Node
    sweeper: str = ""  # the option chosen for hydra/sweeper, such as HyperRS
    missing: list[Path] = field(default_factory=list)
    _overrides: dict[str, Node] = field(default_factory=dict)
    _files: int = 0

    def at(self, *path: str) -> Node:
        """Returns the node at `path`, with `${a.b}` replaced by that value wherever it can be found."""
        node = self.root
        for key in path:
            node = self.followed(node.at(key))
        return node

    def followed(self, node: Node, depth: int = 0) -> Node:
        """Returns what `node` refers to, or `node` itself. Resolvers such as `${oc.env:X}` are never called."""
        found = _INTERPOLATION.fullmatch(node.value) if isinstance(node.value, str) else None
        if found is None:
            return node
        if depth > MAX_DEPTH:
            raise Refused(problem_at(node.place, f"is {node.value}, which leads back to itself. Write a value."))
        target = self.root.at("hydra") if found[1] else self.root
        for key in found[2].split("."):
            target = self.followed(target.at(int(key) if target.items and key.isdecimal() else key), depth + 1)
        return node if target.value is None else target

    def add(self, content: Node, group: PurePosixPath, package: tuple[str, ...]) -> None:
        """Merges a file of the config group `group`, and its own defaults, under `package`."""
        entries = list(_entries(content.at("defaults")))
        for key, option in entries:
            if key.startswith("override "):
                self._overrides.setdefault(_group_of(key, group).as_posix(), option)
        for key, option in entries if any(key == "_self_" for key, _ in entries) else [*entries, ("_self_", content)]:
            if key == "_self_":
                self.root = _merged(self.root, _under(package, content.without("defaults")))
            else:
                self._select(key, option, group, package)

    def _select(self, key: str, option: Node, parent: PurePosixPath, package: tuple[str, ...]) -> None:
        group = _group_of(key, parent)
        if key.startswith("override ") and group.parts[:1] != ("hydra",):
            return  # it has replaced the option of the entry that it overrides
        option = self._overrides.get(group.as_posix(), option)
        written, _, explicit = key.split()[-1].partition("@")
        inner = group.parts if group.parts[:1] == ("hydra",) else (*package, *PurePosixPath(written.lstrip("/")).parts)
        for name in (str(each.plain()) for each in option.items or [option] if each.value is not None):
            self.sweeper = name if group.parts == ("hydra", "sweeper") else self.sweeper
            file = self.folder / group / (name if name.endswith(".yaml") else f"{name}.yaml")
            self._read(file, group, _package(explicit, package) if explicit else None, inner)

    def _read(self, file: Path, group: PurePosixPath, chosen: tuple[str, ...] | None, usual: tuple[str, ...]) -> None:
        if not file.is_file():
            self.missing += [] if group.parts[:1] == ("hydra",) else [file]
            return
        self._files += 1
        if self._files > MOST_FILES:
            raise Refused(Problem(Place(str(file)), f"The defaults go in a circle, or name over {MOST_FILES} files."))
        header = _PACKAGE.match(yaml_files.read_text(file, Place(str(file))))
        declared = _package(header[1], ()) if header and header[1] != "_group_" else usual
        self.add(read_whole(file), group, declared if chosen is None else chosen)


def compose(root: Node, path: Path) -> Composition:
    """Returns the configuration that Hydra builds from `root`, which was read from `path`."""
    composition = Composition(path.parent, root.holding({}))
    composition.add(root, PurePosixPath(), ())
    return composition


def read_whole(file: Path) -> Node:
    """Returns the content of a YAML or JSON file. Raises `Refused` for any fault in it."""
    problems: list[Problem] = []
    content = yaml_files.read(file, problems)
    if problems:
        raise Refused(problems)
    return content


def _entries(defaults: Node) -> Iterator[tuple[str, Node]]:
    """Each entry as a group and its option. `- db/mysql` is `- db: mysql`, and `- base` has the group "."."""
    for item in defaults.items:
        yield from ((key, option) for key, option in item.fields.items() if key.strip())
        if item.value == "_self_":
            yield item.value, item
        elif isinstance(item.value, str):
            name, at, package = item.value.partition("@")
            yield f"{PurePosixPath(name).parent}{at}{package}", item.holding(PurePosixPath(name).name)


def _group_of(key: str, parent: PurePosixPath) -> PurePosixPath:
    name = key.split()[-1].partition("@")[0]  # after `override` or `optional`
    return PurePosixPath(name.lstrip("/")) if name.startswith("/") else parent / name


def _package(written: str, within: tuple[str, ...]) -> tuple[str, ...]:
    first, *rest = written.split(".")
    return tuple(rest) if first == "_global_" else (*within, *rest) if first == "_here_" else (*within, first, *rest)


def _under(package: tuple[str, ...], content: Node) -> Node:
    return content.holding({package[0]: _under(package[1:], content)}) if package else content


def _merged(base: Node, over: Node) -> Node:
    if not (isinstance(base.value, dict) and isinstance(over.value, dict)):
        return over
    return over.holding(base.fields | {key: _merged(base.at(key), node) for key, node in over.fields.items()})
