"""Lets pydantic check the nodes of a sweep file, so that each problem has its line and hides no other.

The types built here take two kinds of input. Given plain data, they are ordinary pydantic types. Given a node, they
return a node: `steps: "100"` comes back holding 100. A wrong value raises nothing. It is added to the problems and
comes back as a refused node, so that the rules between keys can still look at the rest of the file.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import MISSING, Field, field, fields, replace
from functools import cache
from typing import Any, ClassVar, Self, cast

from pydantic import GetPydanticSchema, TypeAdapter, ValidationError, ValidationInfo, WrapValidator, model_validator
from pydantic_core import core_schema

from sweep.search_spaces.nodes import Node, must_be, refuse, refused
from sweep.search_spaces.problems import Problem, closest, did_you_mean, listed
from sweep.search_spaces.scalars import is_number

Validate = Callable[[Any], Any]  # pydantic's own validation of the type that a check is attached to

_BOUNDS = {"ge": "at least", "le": "at most", "gt": "above", "lt": "below"}
_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)  # each is built at its first use


def check(node: Node, annotation: Any, problems: list[Problem]) -> Node:
    """Returns `node` as the type `annotation` reads it. Its wrong parts are refused, and added to `problems`."""
    checked: Node = _adapter(annotation).validate_python(node, context=problems)
    return checked


def on_nodes(check_node: Callable[[Node, Validate, list[Problem]], Node]) -> WrapValidator:
    """Returns an annotation that sends nodes to `check_node`, and plain data straight to pydantic."""

    def wrap(value: Any, validate: Validate, info: ValidationInfo) -> Any:
        if isinstance(value, Node):
            return value if value.refused else check_node(value, validate, cast(list[Problem], info.context))
        validated = validate(value)
        return value if is_number(value) else validated  # pydantic would turn 4 into 4.0

    return WrapValidator(wrap)


def scalar(wanted: str, read: Callable[[Node], Any], cure: Callable[[Node], str] = lambda _: "") -> WrapValidator:
    """Returns the annotation for one value, as in `Annotated[int, Field(ge=1), scalar("a whole number", read)]`.

    Pydantic validates what `read` makes of the node. A refusal names the bound that is broken, or the words that are
    allowed. Any other refusal says "it must be `wanted`", followed by `cure`.
    """

    def check_scalar(node: Node, validate: Validate, problems: list[Problem]) -> Node:
        value = read(node)
        try:
            validate(value)
            return replace(node, value=value)
        except ValidationError as error:
            context = error.errors()[0].get("ctx", {})
        if bound := next((name for name in _BOUNDS if name in context), None):
            return must_be(node, f"{_BOUNDS[bound]} {context[bound]:,.15g}", problems)
        if words := re.findall(r"'(\w+)'", context.get("expected", "")):
            return must_be(node, listed(words), problems, did_you_mean(value, words))
        return must_be(node, wanted, problems, cure(node))

    return on_nodes(check_scalar)


def either(kind: type, then: Any, otherwise: Any) -> GetPydanticSchema:
    """Returns an annotation that validates a value of `kind` as the type `then`, and any other as `otherwise`.

    With a plain union, a wrong value would be refused once for each member.
    """

    def is_of_kind(value: Any) -> type:
        return kind if isinstance(value.value if isinstance(value, Node) else value, kind) else object

    def build(_: Any, handler: Any) -> core_schema.CoreSchema:
        choices = {kind: handler.generate_schema(then), object: handler.generate_schema(otherwise)}
        return core_schema.tagged_union_schema(choices, is_of_kind)

    return GetPydanticSchema(build)


def key(description: str, default: Any = None, *, alias: str | None = None) -> Any:
    """Declares a key of a `Section`. `default` is a value, a function that makes one, or MISSING if it's required."""
    metadata = {"description": description, "alias": alias}
    if callable(default):
        return field(default_factory=default, metadata=metadata)
    return field(default=default, metadata=metadata)


class Section:
    """The base of a dataclass that is written as a mapping, such as `score`. A key whose value is null is not set."""

    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]
    TITLE: ClassVar[str]  # as in "x is not a key of TITLE"
    CURES: ClassVar[Mapping[str, str]] = {}  # for keys that people bring from elsewhere
    OTHER_CURE: ClassVar[str] = ""  # for any other unknown key; by default, the keys are listed

    @classmethod
    @cache
    def declared(cls) -> dict[str, Field[Any]]:
        """Returns the fields that `key` declares, by the name that they have in a file."""
        return {each.metadata["alias"] or each.name: each for each in fields(cls) if each.metadata}

    @classmethod
    def read(cls, checked: Node) -> Self:
        """Returns the values of a node that `check` has returned. Keys that are unset or refused get their defaults."""
        section: Self = _adapter(cls).validate_python(_usable(checked) or {})
        return section

    @model_validator(mode="wrap")
    @classmethod
    def _validate(cls, value: Any, validate: Validate, info: ValidationInfo) -> Any:
        if isinstance(value, Node):
            return cls._check(value, validate, cast(list[Problem], info.context))
        return validate({name: item for name, item in value.items() if item is not None})

    @classmethod
    def _check(cls, node: Node, validate: Validate, problems: list[Problem]) -> Node:
        if not isinstance(node.value, dict):
            return refuse_as_mapping(node, f"a mapping with the keys of {cls.TITLE}", problems)
        declared, node = cls.declared(), cls._without_unknown_keys(node, problems)
        given = {name: item for name, item in node.fields.items() if item.has()}
        try:
            section = validate(given)
        except ValidationError as error:  # only missing keys raise, since wrong values are refused as nodes
            return refuse(node, f"needs {listed((str(each['loc'][0]) for each in error.errors()), 'and')}.", problems)
        node = node.updated({name: getattr(section, declared[name].name) for name in given})
        required = [name for name, each in declared.items() if each.default is each.default_factory is MISSING]
        return refused(node) if any(node.at(name).refused for name in required) else node

    @classmethod
    def _without_unknown_keys(cls, node: Node, problems: list[Problem]) -> Node:
        """Refuses the unknown keys. After the typo `step`, `steps` counts as refused, so no rule calls it missing."""
        declared, kept = cls.declared(), {}
        for name, item in node.fields.items():
            if name in declared:
                kept[name] = item
                continue
            cure = cls.CURES.get(name) or cls.OTHER_CURE or f"Its keys are {listed(declared, 'and')}."
            if name not in cls.CURES and (meant := closest(name, declared)):
                cure = f"Did you mean {meant}?"
                kept.setdefault(meant, refused(item))
            refuse(item, f"is not a key of {cls.TITLE}. {cure}", problems)
        return node.holding(kept)


def refuse_as_mapping(node: Node, wanted: str, problems: list[Problem]) -> Node:
    """Refuses a node that should be a mapping. YAML reads `tau=1` and `tau:1` as text, so those get a cure."""
    cure = " Write name: value, with a space after the colon." if re.search("[:=]", node.spelling or "") else ""
    return must_be(node, wanted, problems, cure)


def _usable(node: Node) -> Any:
    """Returns the plain data in `node`, without the keys that were refused."""
    if isinstance(node.value, dict):
        return {name: _usable(item) for name, item in node.fields.items() if not item.refused}
    return [_usable(item) for item in node.items] if isinstance(node.value, list) else node.value
