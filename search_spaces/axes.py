"""Reads the keys that give hyperparameters their values, and checks the names that they use."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from sweep.search_spaces.definition import Override
from sweep.search_spaces.formulas import Formulas, read_formulas
from sweep.search_spaces.nodes import Node, must_be
from sweep.search_spaces.problems import Place, Problem, listed, problem_at
from sweep.search_spaces.settings import Change, Keys, Match, Setting, split_name
from sweep.search_spaces.spaces import Dimension, read_space

_RENAME = "or give the hyperparameter another name."
RESERVED = {
    "seed": f"Use the key seeds, {_RENAME}",
    "env": f"Use the key env, which takes a list, {_RENAME}",
    "steps": f"Use the key steps (groups and overrides can each have their own), {_RENAME}",
    "dir": f"Use {{dir}} in a command or run.dir in a function, {_RENAME}",
    "here": f"Use {{here}} in a command, {_RENAME}",
    "args": f"Use {{args}} in a command, {_RENAME}",
    "label": f"Put the label on an entry of configs or include, {_RENAME}",
}


@dataclass(frozen=True)
class AxisReader:
    """Reads one group, whose keys have been checked. What is wrong is left out and added to `problems`."""

    group: Node
    builtin: bool
    flat: bool
    problems: list[Problem]

    def fixed(self, params: Node) -> Change:
        """Reads a `params` mapping. It refuses `agent` there, which has a key of its own."""
        if self.builtin and "agent" in params.fields:
            self._refuse(params.at("agent").place, "can't be set here. Use the key agent, or grid: {agent: [...]}.")
            params = params.without("agent")
        return self._change(params)

    def entries(self, key: str) -> tuple[Change, ...]:
        return tuple(
            replace(self._change(entry.without("label")), label=entry.at("label").value)
            for entry in self.group.at(key).items
        )

    def axes(self) -> tuple[tuple[Change, ...], ...]:
        grid = [self._axis(names, values) for names, values in self.group.at("grid").fields.items()]
        vary = [
            change for names, values in self.group.at("vary").fields.items() for change in self._axis(names, values)
        ]
        axes = [self.entries("configs"), *grid, (Change(), *vary) if vary else ()]
        return tuple(axis for axis in axes if axis)

    def space(self) -> dict[str, Dimension]:
        space = self.group.at("search", "space")
        named = {name: node for name, node in space.fields.items() if self._keys(name, node)}
        if self.builtin:
            named = {name: _with_agents_in_lower_case(name, node) for name, node in named.items()}
        return read_space(space.holding(named), self.problems)

    def formulas(self) -> Formulas:
        derived = self.group.at("derived")
        if self.builtin and derived.has("agent"):
            self._refuse(derived.at("agent").place, "can't be derived. Use the key agent, or grid: {agent: [...]}.")
            derived = derived.without("agent")
        named = [(self._keys(name, node), node) for name, node in derived.fields.items() if node.has()]
        return read_formulas({keys: node for keys, node in named if keys}, self.group, self.problems)

    def match(self, partial: Node, holding_lists: set[Keys]) -> Match:
        allowed = {}
        for name, node in partial.fields.items():
            if self.builtin and name == "agent":
                node = _lower_case(node)
            keys = split_name(name, self.flat)
            # A list matches any of its items, unless the hyperparameter's own values are lists.
            items = [item for item in node.items if keys not in holding_lists or isinstance(item.value, list)]
            allowed[keys] = (node.plain(), *map(Node.plain, items))
        return Match(allowed, not self.builtin, partial.place)

    def overrides(self, holding_lists: set[Keys]) -> Iterator[Override]:
        for node in self.group.at("overrides").items:
            if not node.has("steps") and not node.has("params"):
                self._refuse(node.place, "changes nothing. Give it steps or params.")
            yield Override(
                self.match(node.at("when"), holding_lists), node.at("steps").value, self.fixed(node.at("params"))
            )

    def _axis(self, key: str, values: Node) -> tuple[Change, ...]:
        names = [name.strip() for name in key.split(",")]
        if len(set(names)) < len(names):
            self._refuse(values.place, "has a name twice. List each once.")
            return ()
        changes = []
        for point in values.items:
            parts = point.items if len(names) > 1 else [point]
            if len(parts) != len(names):
                must_be(point, f"a list with a value each for {listed(names, 'and')}", self.problems)
                continue
            changes.append(_in_layers([self._setting(*pair, values) for pair in zip(names, parts, strict=True)]))
        return tuple(changes)

    def _change(self, mapping: Node) -> Change:
        return _in_layers([self._setting(name, node, node) for name, node in mapping.fields.items()])

    def _setting(self, name: str, node: Node, named: Node) -> Setting | None:
        keys = self._keys(name, named)
        if keys is None or node.refused:
            return None
        if self.builtin and name == "agent":
            if not isinstance(node.value, str):
                must_be(node, "an agent's name", self.problems)
                return None
            node = _lower_case(node)
        return Setting(keys, node.plain(), node, named.place)

    def _keys(self, name: str, node: Node) -> Keys | None:
        keys = split_name(name, self.flat)
        if keys[0] in RESERVED:
            self._refuse(node.place, f"can't be set: no hyperparameter may be called {keys[0]}. {RESERVED[keys[0]]}")
        elif not all(key.strip() for key in keys):
            self._refuse(node.place, "has an empty name, or nothing on one side of a dot.")
        elif "," in name:
            self._refuse(node.place, "has a comma in its name. Names that change together belong in grid or vary.")
        elif node.spelling == "" and (not node.text_key or any(sign in name for sign in ":= ")):
            self._refuse(
                node.place, "has no value. Write name: value, with a space after the colon and 0.5 for a half."
            )
        else:
            return keys
        return None

    def _refuse(self, place: Place, predicate: str) -> None:
        self.problems.append(problem_at(place, predicate))


def agent_name(written: str) -> str:
    """Returns a built-in agent's name in lower case, and the user's `file.py:Class` as it is written."""
    return written if ":" in written else written.lower()


def _in_layers(settings: list[Setting | None]) -> Change:
    """Sorts whole values before dotted names, so that `a.b` changes `a` even if it is written first."""
    return Change(tuple(sorted(filter(None, settings), key=lambda setting: len(setting.keys))))


def _lower_case(node: Node) -> Node:
    if isinstance(node.value, list):
        return node.holding([_lower_case(item) for item in node.items])
    return node.holding(agent_name(node.value)) if isinstance(node.value, str) else node


def _with_agents_in_lower_case(name: str, dimension: Node) -> Node:
    if name == "agent":
        choices = {"choices": _lower_case(dimension.at("choices"))}
        dimension = dimension.updated(choices) if dimension.fields else _lower_case(dimension)
    when = dimension.at("when")
    if "agent" in when.fields:
        return dimension.updated({"when": when.updated({"agent": _lower_case(when.at("agent"))})})
    return dimension
