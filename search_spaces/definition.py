"""A sweep as its file defines it, with every default filled in."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sweep.search_spaces.formulas import Formulas
from sweep.search_spaces.nodes import Node
from sweep.search_spaces.problems import Place, Problem
from sweep.search_spaces.settings import Change, Keys, Match, Setting, apply, split_name
from sweep.search_spaces.spaces import Dimension
from sweep.search_spaces.structure import Resources, Search, SettleKeys, SimpleKeys


@dataclass(frozen=True)
class Override:
    when: Match
    steps: int | None
    change: Change


@dataclass(frozen=True, kw_only=True)
class Group(SimpleKeys):
    """A group, with what it inherits from its file. Equality ignores where things are written.

    `agent` is None for the user's function or command, and may be None if every configuration names its own.
    """

    name: str
    here: Path
    imported: bool = False  # its runs were trained elsewhere, so it has no trainer
    envs: tuple[str | None, ...]  # (None,) without an environment
    seeds: tuple[int, ...]
    evaluation: Mapping[str, int]  # only what differs from the defaults
    search: Search | None
    race: bool
    first_look: float | None
    budget: int | None  # of the search, or of a grid's race
    parallel: int | None
    settle: SettleKeys | None
    confirm: int
    resources: Resources
    base: Change  # `params`
    axes: tuple[tuple[Change, ...], ...]  # `configs`, each axis of `grid`, and `vary`
    exclude: tuple[Match, ...]
    include: tuple[Change, ...]
    formulas: Formulas = field(default_factory=Formulas)  # `derived` and `require`
    overrides: tuple[Override, ...]
    source: Node = field(compare=False, repr=False)
    neighbours: tuple["Group", ...] = field(default=(), compare=False, repr=False)  # its file's groups, with itself

    @property
    def builtin(self) -> bool:
        return not self.imported and self.function is None and self.command is None

    @property
    def params(self) -> dict[str, Any]:
        return apply({}, self.base.settings)

    @property
    def written_space(self) -> Mapping[str, Dimension]:
        """The dimensions that the file lists under `search.space`. It is empty for a grid, and for `default`."""
        return {} if self.search is None or isinstance(self.search.space, str) else self.search.space

    def keys_of(self, name: str) -> Keys:
        """Splits a dotted name. For a command, a name stays whole."""
        return split_name(name, self.command is not None)

    def settings(self, with_overrides: bool = False) -> Iterator[Setting]:
        """Yields every setting of `params`, the axes and `include`, and then those of the overrides if asked."""
        overrides = [override.change for override in self.overrides if with_overrides]
        for changes in ([self.base], *self.axes, self.include, overrides):
            for change in changes:
                yield from change.settings

    def place(self, *path: str | int) -> Place:
        """Where this group's value at `path` is written: in the group, its file, a file extended, or a `--set`."""
        return self.source.at(*path).place


@dataclass(frozen=True)
class Definition:
    """A loaded sweep file. If it has `problems`, it holds only what could be read, and serves only to find more."""

    name: str
    path: Path | None
    here: Path
    results: Path | None
    document: dict[str, Any]  # with `extends`, `--set` and the other flags applied; it loads to the same groups
    groups: tuple[Group, ...]
    resources: Resources = field(default_factory=Resources)
    problems: tuple[Problem, ...] = ()
    warnings: tuple[Problem, ...] = ()  # what is valid, but probably not what was meant
