"""The configuration of a user's agent: that of its base, with the hyperparameters that its class declares."""

import ast
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, Field, Strict, TypeAdapter, ValidationError, create_model

from sweep.agents.configs.base import AgentConfig
from sweep.agents.configs.fields import Integer, Real, Switch
from sweep.agents.declarations import (
    AgentError,
    Attribute,
    Declaration,
    default_and_options,
    is_hyperparameter_call,
    last_name,
)

SCALARS: dict[str, Any] = {"float": Real, "int": Integer, "bool": Switch, "str": Annotated[str, Strict()]}
TYPES = "float, int, bool, str, Literal[...], tuple[int, ...] or tuple[float, ...], with or without | None"
# We ignore these in some configurations, but the user's own update may read them in all.
READ_BY_UPDATES = {"learning_rate", "initial_ent_coef", "target_entropy", "target_noise_clip", "target_policy_noise"}
READ_BY_UPDATES |= {"rms_prop_eps"}


class CustomConfig(AgentConfig):
    """Its key holds the declared hyperparameters even at their defaults, since the user can edit a default."""

    declared: ClassVar[tuple[str, ...]] = ()

    def identity(self) -> dict[str, Any]:
        values, inactive = self.values(), self.inactive()
        return super().identity() | {name: values[name] for name in self.declared if name not in inactive}

    def canonical(self) -> AgentConfig:
        return self

    def inactive(self) -> dict[str, str]:
        return {name: reason for name, reason in super().inactive().items() if name not in READ_BY_UPDATES}


def custom_config(name: str, declaration: Declaration, base: type[AgentConfig]) -> type[AgentConfig]:
    """Raises AgentError for a declaration that can't be a hyperparameter."""
    fields: dict[str, Any] = {}
    for attribute in declaration.attributes:
        if attribute.name in base.model_fields:
            fields[attribute.name] = _with_new_default(attribute, base)
        elif _declares(attribute, fields):
            fields[attribute.name] = _new_field(attribute, base)
    config = create_model(f"{name}Config", __base__=(CustomConfig, base), __doc__=declaration.description, **fields)
    assert issubclass(config, CustomConfig)
    config.declared = tuple(fields)
    _check_defaults(config, declaration)
    return config


def _declares(attribute: Attribute, fields: dict[str, Any]) -> bool:
    """Whether the attribute is a hyperparameter, and not a constant or the type of a network."""
    annotation = attribute.annotation
    if annotation is None:
        if attribute.name in fields or is_hyperparameter_call(attribute.value):
            raise _needs_a_type(attribute)
        return False
    outer = annotation.value if isinstance(annotation, ast.Subscript) else annotation
    if attribute.name.startswith("_") or last_name(outer) in ("ClassVar", "Final"):
        return False
    return attribute.value is not None or _type_of(annotation, {}) is not None


def _needs_a_type(attribute: Attribute) -> AgentError:
    example = f"{attribute.name}: float = {ast.unparse(attribute.value) if attribute.value else 0.5}"
    return AgentError(f"{attribute.place}: {attribute.name} is a hyperparameter. Give it a type, as in {example}.")


def _with_new_default(attribute: Attribute, base: type[AgentConfig]) -> tuple[Any, Any]:
    """One of our hyperparameters keeps our type and bounds, since our code reads it."""
    if attribute.annotation is None:
        raise _needs_a_type(attribute)
    default, options = default_and_options(attribute)
    if options.keys() - {"description"}:
        raise AgentError(f"{attribute.place}: {attribute.name} is ours and keeps our bounds. Give it only a default.")
    ours = base.model_fields[attribute.name]
    kind = Annotated[ours.annotation, *ours.metadata] if ours.metadata else ours.annotation
    return kind, Field(default, validate_default=True, description=options.get("description", ours.description))


def _new_field(attribute: Attribute, base: type[AgentConfig]) -> tuple[Any, Any]:
    name, subject = attribute.name, f"{attribute.place}: {attribute.name}"
    if (
        name == "agent"
        or name.startswith("model_")
        or any(hasattr(each, name) for each in (base, CustomConfig, BaseModel))
    ):
        raise AgentError(f"{subject} is a name that rl-sweep uses. Choose another for this hyperparameter.")
    default, options = default_and_options(attribute)
    description = options.pop("description", None)
    assert attribute.annotation is not None
    if (kind := _type_of(attribute.annotation, options)) is None:
        what = f"{subject} has the type {ast.unparse(attribute.annotation)}{' with bounds' if options else ''}"
        raise AgentError(
            f"{what}. A hyperparameter is {TYPES}, and only numbers have bounds. A constant is a ClassVar."
        )
    return kind, Field(default, validate_default=True, description=description)


def _type_of(node: ast.expr, bounds: dict[str, Any]) -> Any:
    """The annotation as a type that pydantic checks, or None if no hyperparameter can have it."""
    name = last_name(node.value if isinstance(node, ast.Subscript) else node)
    if isinstance(node, ast.BinOp) and ast.unparse(node.right) == "None":
        return (kind := _type_of(node.left, bounds)) and kind | None
    if not isinstance(node, ast.Subscript):
        if bounds:
            return Annotated[SCALARS[name], Field(**bounds)] if name in ("int", "float") else None
        return SCALARS.get(name)
    items = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
    if name == "Optional":
        return (kind := _type_of(items[0], bounds)) and kind | None
    if name == "Literal" and not bounds and items and all(isinstance(item, ast.Constant) for item in items):
        return Literal[tuple(map(ast.literal_eval, items))]
    if name == "tuple" and ast.unparse(node.slice).strip("()") in ("int, ...", "float, ..."):
        return tuple[_type_of(items[0], bounds), ...]  # type: ignore[misc]
    return None


def _check_defaults(config: type[AgentConfig], declaration: Declaration) -> None:
    try:
        TypeAdapter(config).validate_python({})
    except ValidationError as error:
        first = error.errors()[0]
        name = first["loc"][0]
        place = next(each.place for each in reversed(declaration.attributes) if each.name == name)
        reason = first["msg"].removeprefix("Value error, ").replace("Input should", "it must")
        raise AgentError(f"{place}: the default of {name} is {first['input']!r}; {reason}.") from None
