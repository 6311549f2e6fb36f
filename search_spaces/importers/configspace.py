"""A ConfigSpace search space, as hypersweeper reads it: hyperparameters, conditions and forbidden combinations."""

import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import Any

from sweep.search_spaces.importers.draft import Draft
from sweep.search_spaces.importers.hydra_grammar import Call, NotHydra, parse
from sweep.search_spaces.importers.parameters import Spec
from sweep.search_spaces.nodes import Node
from sweep.search_spaces.problems import Problem, Refused, did_you_mean, listed, problem_at, shown
from sweep.search_spaces.scalars import is_number
from sweep.search_spaces.settings import same

MOST_LISTED = 256  # values of an integer range that a condition or a forbidden relation may spell out

Allowed = dict[str, list[Any]]  # each name must have one of its values

_LISTS = {"categorical": "choices", "ordinal": "sequence", "constant": "value", "unparametrized": "value"}
_RANGES = [f"{shape}_{number}" for shape in ("uniform", "normal", "beta") for number in ("float", "int")]
_READ = ("type", "name", "meta", "default", "default_value")
_RELATIONS = {"LT": operator.lt, "LE": operator.le, "EQ": operator.eq, "GE": operator.ge, "GT": operator.gt}
_RELATIONS |= {"LESS": operator.lt, "EQUALS": operator.eq, "GREATER": operator.gt}  # their names before version 1
_SIGNS = {operator.lt: "<", operator.le: "<=", operator.eq: "==", operator.ge: ">=", operator.gt: ">"}


@dataclass(frozen=True)
class ComparisonClause:
    """A hyperparameter compared with an `other` one, or else looked up among `values`."""

    name: str
    sign: str
    other: str | None = None
    values: Sequence[Any] = ()


@dataclass(frozen=True)
class ConfigSpace:
    specs: dict[str, Spec]
    conditions: dict[str, Allowed]  # by the name that depends on them
    forbidden: list[Allowed]
    relations: list[list[ComparisonClause]]  # forbidden too, where all hold; these have too many values to list
    ordinals: list[str]  # the names whose values have an order


class _Inexpressible(Exception):
    """A `when` or an `exclude` can't say this."""


def read_space(space: Node, follow: Callable[[Node], Node], draft: Draft) -> ConfigSpace:
    """Returns the space in our terms. `follow` resolves interpolations. Raises `Refused` for what can't be kept."""
    reader, problems = _SpaceReader(follow, draft), list[Problem]()
    described = follow(space.at("hyperparameters"))
    named = described.fields or {str(item.at("name").plain()): item for item in described.items}  # a list, in JSON
    for name, node in named.items():
        try:
            reader.specs[name] = reader.spec(name, follow(node))
        except Refused as refusal:
            problems += refusal.problems
    if problems or not named:
        raise Refused(problems or problem_at(described.place, "is missing or empty. List the search space there."))
    conditions = dict(filter(None, map(reader.condition, follow(space.at("conditions")).items)))
    forbidden, relations = [], []
    for clause in follow(space.at("forbiddens")).items:
        try:
            forbidden += reader.forbidden(clause)
        except _Inexpressible:
            relations.append(reader.comparisons(clause))
    for node in space.without("hyperparameters", "conditions", "forbiddens", "seed", "name").fields.values():
        if not node.place.path.endswith("_version"):
            draft.leave_out(node)
    return ConfigSpace(reader.specs, conditions, forbidden, relations, reader.ordinals)


class _SpaceReader:
    def __init__(self, follow: Callable[[Node], Node], draft: Draft) -> None:
        self._follow, self._draft = follow, draft
        self.specs: dict[str, Spec] = {}
        self.ordinals: list[str] = []

    def spec(self, name: str, node: Node) -> Spec:
        kind = str(self._value(node.at("type")))
        if kind not in (*_LISTS, *_RANGES):
            cure = did_you_mean(kind, [*_LISTS, *_RANGES]) or f" The types are {listed([*_RANGES, *_LISTS], 'and')}."
            raise Refused(problem_at(node.place, f"has the type {kind}, which ConfigSpace doesn't have.{cure}"))
        if node.has("default") or node.has("default_value"):
            self._draft.note("The default values of the search space are left out. No run starts from them.")
        read = (_LISTS[kind],) if kind in _LISTS else ("lower", "upper", "log", "mu", "sigma", "alpha", "beta")
        for key, part in node.without(*_READ, *read).fields.items():
            if part.value is not None:
                effect = " All values are equally likely." if key in ("weights", "probabilities") else ""
                self._draft.note(f"{key} of {name} ({shown(part.plain())}) is left out.{effect}")
        self.ordinals += [name] * (kind == "ordinal")
        if kind not in _LISTS:
            return self._range(name, kind, node)
        return [self._value(node.at("value"))] if _LISTS[kind] == "value" else self._values(node.at(_LISTS[kind]))

    def condition(self, node: Node) -> tuple[str, Allowed] | None:
        child = self._name(node.at("child") if node.has("child") else node.at("conditions", 0, "child"))
        try:
            return child, self._allowed(node)
        except _Inexpressible as error:
            self._draft.note(f"The condition on {child} is left out, so every run gets a value for it: {error}.")
            return None

    def forbidden(self, clause: Node) -> list[Allowed]:
        """The partial configurations that the clause rules out. Raises `_Inexpressible` if they can't be listed."""
        kind = str(clause.at("type").plain())
        if kind == "AND":
            parts = product(*map(self.forbidden, clause.at("clauses").items))
            return [both for each in parts if (both := _intersection(each)) and all(both.values())]
        if kind in ("EQUALS", "IN"):
            return [self._among(self._name(clause.at("name")), clause)]
        return list(self._related(clause))

    def comparisons(self, clause: Node) -> list[ComparisonClause]:
        """The comparisons that all hold where the clause rules a configuration out."""
        kind = str(clause.at("type").plain())
        if kind == "AND":
            return [each for part in clause.at("clauses").items for each in self.comparisons(part)]
        if kind in ("EQUALS", "IN"):
            return [ComparisonClause(self._name(clause.at("name")), "in", values=self._wanted(clause))]
        left, relation, right = self._relation(clause)
        lists = [spec for spec in (self.specs[left], self.specs[right]) if isinstance(spec, list)]
        if relation is not operator.eq and not all(is_number(value) for values in lists for value in values):
            raise _cannot_keep(clause, f"{left} and {right} can't be compared")
        return [ComparisonClause(left, _SIGNS[relation], other=right)]

    def _relation(self, clause: Node) -> tuple[str, Callable[[Any, Any], Any], str]:
        kind = str(clause.at("lambda").value or str(clause.at("type").plain()).removeprefix("RELATION_"))
        if kind not in _RELATIONS or not clause.has("left"):
            raise _cannot_keep(clause, f"its type, {shown(clause.at('type').plain())}, is not known here")
        return self._name(clause.at("left")), _RELATIONS[kind], self._name(clause.at("right"))

    def _wanted(self, node: Node) -> list[Any]:
        return self._values(node.at("values")) if node.has("values") else [self._value(node.at("value"))]

    def _range(self, name: str, kind: str, node: Node) -> dict[str, Any]:
        low, high = self._number(node, "lower"), self._number(node, "upper")
        log = self._value(node.at("log")) is True
        if low > high or (log and low <= 0):
            fault = "is above upper" if low > high else "must be above 0 on a log scale"
            raise Refused(problem_at(node.at("lower").place, f"is {low}, which {fault}."))
        if kind.startswith("normal") and not log:
            mu, sigma = self._number(node, "mu"), self._number(node, "sigma")
            if low <= mu <= high and sigma > 0:
                low, high = max(low, mu - 2 * sigma), min(high, mu + 2 * sigma)
        low, high = (round(bound) if kind.endswith("int") else float(f"{bound:.12g}") for bound in (low, high))
        if not kind.startswith("uniform"):
            self._draft.note(f"{name} was {kind}, which we lack. It is drawn evenly from {low} to {high}.")
        return {"low": low, "high": high} | ({"log": True} if log else {})

    def _allowed(self, node: Node) -> Allowed:
        kind = str(node.at("type").plain())
        if kind in ("AND", "OR"):
            parts = [self._allowed(part) for part in node.at("conditions").items]
            allowed = _intersection(parts) if kind == "AND" else _union(parts)
        else:
            parent = self._name(node.at("parent"))
            allowed = self._among(parent, node) if kind in ("EQ", "IN") else {parent: self._compared(parent, node)}
        if not allowed or not all(allowed.values()):
            raise Refused(problem_at(node.place, "can never hold. Check its values against those of its parent."))
        return allowed

    def _among(self, name: str, node: Node) -> Allowed:
        wanted, spec = self._wanted(node), self.specs[name]
        if isinstance(spec, list):
            if unknown := [value for value in wanted if not _has(spec, value)]:
                raise Refused(problem_at(node.place, f"names {shown(unknown[0])}, which is no value of {name}."))
            return {name: [value for value in spec if _has(wanted, value)]}
        if not isinstance(spec["low"], int):
            raise _Inexpressible(f"{name} is continuous")
        return {name: [int(value) if is_number(value) else value for value in wanted]}

    def _compared(self, parent: str, node: Node) -> list[Any]:
        kind, values, value = str(node.at("type").plain()), self._listed(parent), self._value(node.at("value"))
        if kind == "NEQ":
            return [each for each in values if not same(each, value, exact=False)]
        if kind not in ("LT", "GT"):
            raise Refused(problem_at(node.place, f"has the type {kind}; it must be EQ, NEQ, LT, GT, IN, AND or OR."))
        if isinstance(self.specs[parent], list) and value in values:  # an ordinal is compared by position
            return values[: values.index(value)] if kind == "LT" else values[values.index(value) + 1 :]
        return [each for each in values if is_number(each) and is_number(value) and _RELATIONS[kind](each, value)]

    def _related(self, clause: Node) -> Iterator[Allowed]:
        left, relation, right = self._relation(clause)
        for value in self._listed(left):
            try:
                others = [other for other in self._listed(right) if relation(value, other)]
            except TypeError:
                raise _cannot_keep(clause, f"{left} and {right} can't be compared") from None
            if others:
                yield {left: [value], right: others}

    def _listed(self, name: str) -> list[Any]:
        spec = self.specs[name]
        if isinstance(spec, list):
            return spec
        if not isinstance(spec["low"], int) or spec["high"] - spec["low"] >= MOST_LISTED:
            raise _Inexpressible(f"{name} has too many values to list")
        return list(range(spec["low"], spec["high"] + 1))

    def _name(self, node: Node) -> str:
        if (name := str(node.plain())) not in self.specs:
            cure = did_you_mean(name, self.specs)
            raise Refused(problem_at(node.place, f"is {shown(node.plain())}, which is not in the search space.{cure}"))
        return name

    def _number(self, node: Node, key: str) -> Any:
        if not is_number(value := self._value(node.at(key))):
            raise Refused(problem_at(node.at(key).place, f"is {shown(value)}; it must be a number."))
        return value

    def _values(self, node: Node) -> list[Any]:
        if not (items := self._follow(node).items):
            raise Refused(problem_at(node.place, f"is {shown(node.plain())}; it must be a list of values."))
        return [self._value(item) for item in items]

    def _value(self, node: Node) -> Any:
        """The value as the script receives it. Hypersweeper writes text unquoted, so Hydra reads "[8, 8]" as a list."""
        value = self._draft.as_pyyaml_reads(self._follow(node))
        if isinstance(value, str) and "${" in value:
            raise Refused(problem_at(node.place, f"is {value}, which only Hydra can work out. Write its value."))
        with suppress(NotHydra):
            if isinstance(value, str) and not _has_call(parsed := parse(value)):
                return parsed
        return value


def _cannot_keep(clause: Node, reason: str) -> Refused:
    return Refused(problem_at(clause.place, f"can't be kept: {reason}. Remove it, and write it under require."))


def _has_call(parsed: Any) -> bool:
    inner = parsed.values() if isinstance(parsed, dict) else parsed if isinstance(parsed, list) else ()
    return isinstance(parsed, Call) or any(map(_has_call, inner))


def _has(values: list[Any], value: Any) -> bool:
    return any(same(each, value, exact=False) for each in values)


def _intersection(parts: Sequence[Allowed]) -> Allowed:
    both: Allowed = {}
    for part in parts:
        both |= {name: [each for each in values if _has(both.get(name, values), each)] for name, values in part.items()}
    return both


def _union(parts: Sequence[Allowed]) -> Allowed:
    names = {name for part in parts for name in part}
    if len(names) != 1:
        raise _Inexpressible("when can't join conditions on several names with OR")
    [name] = names
    return {name: [value for part in parts for value in part[name]]}
