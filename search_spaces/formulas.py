"""Reads a group's `derived` and `require`, and evaluates them for one configuration."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import Any

from sweep.search_spaces.expressions import Absent, Expression, parse_expression
from sweep.search_spaces.nodes import Node, refuse
from sweep.search_spaces.operations import ExpressionError
from sweep.search_spaces.problems import Problem, Refused, listed, problem_at, shown
from sweep.search_spaces.settings import Keys, Setting

MAX_FORMULAS = 100

Lookup = Callable[[str], Any]  # returns a name's value, or raises `Absent`


@dataclass(frozen=True)
class Formula:
    """An entry of `derived` or of `require`. An entry of `require` has no `keys`."""

    keys: Keys
    expression: Expression
    node: Node = field(compare=False, repr=False)

    @property
    def name(self) -> str:
        return ".".join(self.keys)


@dataclass(frozen=True)
class Formulas:
    derived: tuple[Formula, ...] = ()  # sorted so that each comes after those that it reads
    required: tuple[Formula, ...] = ()

    @property
    def all(self) -> tuple[Formula, ...]:
        return (*self.derived, *self.required)


class Worksheet:
    """The formulas, worked out for one configuration on one environment."""

    def __init__(self, formulas: Formulas, given: Lookup, overridden: frozenset[Keys] = frozenset()) -> None:
        """`given` looks up the values that are not derived, and the derived names that an override has `overridden`."""
        self._formulas, self._given = formulas, given
        self._derived = [each for each in formulas.derived if each.keys not in overridden]
        self._results: dict[str, Any] = {}  # a value, or the exception that is raised if the value is needed
        for formula in self._derived:
            try:
                self._results[formula.name] = self._evaluate(formula)
            except (Absent, Refused) as error:
                self._results[formula.name] = error

    def unmet(self) -> Formula | None:
        """Returns the first requirement that is false. If there is none, raises `Refused` for any that has an error."""
        problems: list[Problem] = []
        for formula in self._formulas.required:
            try:
                if (value := self._evaluate(formula)) is False:
                    return formula
                if value is not True:
                    problems.append(self._problem(formula, f"gives {shown(value)}, and not true or false."))
            except Absent:
                continue
            except Refused as refusal:
                problems += refusal.problems
        if problems:
            raise Refused(problems)
        return None

    def settings(self) -> list[Setting]:
        """Returns the derived values, except those that need an absent name. Raises `Refused` for an error."""
        settings = []
        for formula in self._derived:
            with suppress(Absent):
                settings.append(Setting(formula.keys, self._lookup(formula.name), formula.node, formula.node.place))
        return settings

    def _lookup(self, name: str) -> Any:
        if name not in self._results:
            return self._given(name)
        if isinstance(result := self._results[name], Exception):
            raise result.with_traceback(None)
        return result

    def _evaluate(self, formula: Formula) -> Any:
        try:
            return formula.expression.value(self._lookup)
        except ExpressionError as error:
            raise Refused(self._problem(formula, str(error))) from None

    def _problem(self, formula: Formula, fault: str) -> Problem:
        values = {}
        for name in formula.expression.names:
            with suppress(Absent, Refused):
                values[name] = self._lookup(name)
        if not values:
            return problem_at(formula.node.place, fault)
        where = listed((f"{name} = {shown(value)}" for name, value in values.items()), "and")
        cure = "Change the expression, or remove such configurations with require."
        if null := next((name for name, value in values.items() if value is None), None):
            guard = f"... if {null} != null else null" if formula.keys else f"{null} == null or ..."
            cure = f"Give {null} a value, or write: {guard}"
        return problem_at(formula.node.place, f"{fault} It does so with {where}. {cure}")


def read_formulas(derived: Mapping[Keys, Node], group: Node, problems: list[Problem]) -> Formulas:
    """Reads the entries of `derived` and the group's `require`. What is wrong is left out and added to `problems`."""
    computed = _read(list(derived.items()), group.at("derived"), problems)
    required = _read([((), node) for node in group.at("require").items], group.at("require"), problems)
    return Formulas(_in_order_of_need(computed, problems), tuple(required))


def _read(entries: list[tuple[Keys, Node]], whole: Node, problems: list[Problem]) -> list[Formula]:
    if len(entries) > MAX_FORMULAS:
        refuse(whole, f"has {len(entries):,} expressions; the limit is {MAX_FORMULAS}.", problems)
        return []
    formulas = []
    for keys, node in entries:
        try:
            if not node.refused:
                formulas.append(Formula(keys, parse_expression(node.value), node))
        except ExpressionError as error:
            refuse(node, f"is {shown(node.value)}, which {error}", problems)
    return formulas


def _in_order_of_need(derived: list[Formula], problems: list[Problem]) -> tuple[Formula, ...]:
    named = {formula.name: formula for formula in derived}
    sorter = TopologicalSorter({name: formula.expression.names for name, formula in named.items()})
    try:
        return tuple(named[name] for name in sorter.static_order() if name in named)
    except CycleError as error:
        cycle = error.args[1][::-1]
        cure = "To compute it from a searched or given value, give that value another name."
        refuse(named[cycle[0]].node, f"depends on itself ({' → '.join(cycle)}). {cure}", problems)
        return ()
