"""Lets several commands, or several functions of the API, share keyword arguments that are declared once."""

import functools
import inspect
from collections.abc import Callable
from typing import ParamSpec, TypeVar, get_args, get_origin

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def spelled_out(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Replaces `**options: Unpack[SomeTypedDict]` in the function's signature with a keyword for each key.

    Typer, `help` and the manual then see every keyword, and an unknown one raises TypeError. The default of a keyword
    is False if it is a bool, and otherwise None.
    """
    *own, shared = inspect.signature(function).parameters.values()
    for name, annotation in get_args(shared.annotation)[0].__annotations__.items():
        default = False if annotation is bool or (get_origin(annotation) and get_args(annotation)[0] is bool) else None
        own.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation))
    signature = inspect.signature(function).replace(parameters=own)

    @functools.wraps(function)
    def checked(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        if unknown := kwargs.keys() - signature.parameters.keys():
            raise TypeError(f"{function.__name__}() got an unexpected keyword argument {min(unknown)!r}")
        return function(*args, **kwargs)

    checked.__signature__ = signature  # type: ignore[attr-defined]
    checked.__annotations__ = {each.name: each.annotation for each in own} | {"return": signature.return_annotation}
    return checked
