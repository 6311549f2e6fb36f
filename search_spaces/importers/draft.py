"""An importer's options, and the draft of a sweep file that it returns."""

import os
import textwrap
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sweep.search_spaces.nodes import Node
from sweep.search_spaces.problems import shown
from sweep.search_spaces.scalars import BOOLEAN_WORDS
from sweep.search_spaces.writing import dump


@dataclass(frozen=True)
class Options:
    """The flags of `sweep import`, and what it knows of the built-in agents."""

    agents: Collection[str]
    objection: Callable[[str, str, Any], str | None]  # why an agent refuses a name with a value, if it does
    folder: Path = Path()  # where the sweep file will stand
    agent: str | None = None
    function: str | None = None
    command: str | None = None
    envs: tuple[str, ...] = ()
    steps: int | None = None
    env_param: str | None = None
    seed_param: str | None = None
    # Half the range of each continuous action of an environment, given the agent's params; None if that is not known.
    action_scales: Callable[[str, Mapping[str, Any]], list[float] | None] | None = None

    def relative(self, path: Path) -> str:
        """`path` as the sweep file must write it."""
        return os.path.relpath(path.resolve(), self.folder.resolve())


@dataclass
class Draft:
    """A sweep file in the making, with a note for everything that was left out, changed or assumed."""

    origin: str
    document: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def note(self, sentence: str) -> None:
        line = " ".join("".join(char if char.isprintable() else " " for char in sentence).split())
        if line not in self.notes:
            self.notes.append(line)

    def leave_out(self, node: Node, effect: str = "") -> None:
        """Notes that a setting of the other tool's file is not carried over. `effect` is a sentence to add."""
        self.note(f"{node.place.path} ({shown(node.plain())}) is left out. {effect}")

    def text(self) -> str:
        comments = [" ".join(f"Imported from {self.origin}.".split())]
        for note in self.notes:
            comments += textwrap.wrap(note, 116, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False)
        return "".join(f"# {line}\n" for line in comments) + "\n" + dump(self.document)

    def as_pyyaml_reads(self, node: Node) -> Any:
        """Plain data for a tool whose YAML is 1.1, where yes and off are booleans."""
        if isinstance(node.value, dict):
            return {name: self.as_pyyaml_reads(part) for name, part in node.fields.items()}
        if isinstance(node.value, list):
            return [self.as_pyyaml_reads(item) for item in node.items]
        if isinstance(node.value, str) and node.spelling and node.value.lower() in BOOLEAN_WORDS:
            meant = BOOLEAN_WORDS[node.value.lower()]
            self.note(
                f"{node.place.path} is {node.value} without quotes, which that tool reads as {str(meant).lower()}."
            )
            return meant
        return node.value


def one_or_list(values: Collection[Any]) -> Any:
    return next(iter(values)) if len(values) == 1 else list(values)


def seeds_key(seeds: Collection[int]) -> int | list[int]:
    return len(seeds) if sorted(seeds) == list(range(len(seeds))) else list(seeds)
