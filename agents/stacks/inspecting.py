"""What an agent holds besides its tensors. A stack runs one agent's code for all, so the others must hold the same."""

import functools
import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np
from torch import Tensor, nn

from sweep.agents.algorithms.agent import Agent
from sweep.agents.algorithms.stepping import Optimizer
from sweep.agents.declarations import AgentError

Held = dict[tuple[str, str], Any]  # by the module's name and the attribute's

_REGISTRIES = {"_parameters", "_buffers", "_modules"}
_OURS = {"config", "spaces", "_rng", "_run", "_followed"}  # of the agent itself
DEEPEST = 8  # levels of containers; it ends cycles


class Unstackable(Exception):
    """The message completes the sentence "It trains alone because ..."."""


def held(agent: Agent) -> Held:
    """Each plain attribute of each module, in a form that compares equal between agents that would compute alike.

    Raises AgentError for a tensor or a network that is kept where no checkpoint would find it.
    """
    known: dict[int, Any] = {id(module): ("module", name) for name, module in agent.named_modules()}
    known |= {id(tensor): _Alias(name) for name, tensor in (*agent.named_parameters(), *agent.named_buffers())}
    known |= {id(each): ("optimizer", index) for index, each in enumerate(agent._optimizers)}
    found = {}
    for path, module in agent.named_modules():
        for name, value in vars(module).items():
            if name not in _REGISTRIES and (path or name not in _OURS):
                value = list(value.values()) if name.endswith("hooks") and isinstance(value, dict) else value
                found[path, name] = _described(value, known, f"self.{path}.{name}".replace("..", "."), DEEPEST)
    return found


def structure(agent: Agent) -> str:
    """Equal for agents that differ only in the values of their tensors and of their float attributes."""
    attributes = {key: float if type(value) is float else value for key, value in held(agent).items()}
    if "_Alias(" in repr(attributes):
        raise Unstackable("it keeps a second reference to a tensor, in a list or a function")
    tensors = [(name, each.shape, each.dtype) for name, each in (*agent.named_parameters(), *agent.named_buffers())]
    modules = [(name, type(module)) for name, module in agent.named_modules()]
    optimizers = [(type(each.inner), len(each.parameters)) for each in agent._optimizers]
    return repr((attributes, tensors, modules, optimizers))


class _Alias(str):
    """Stands for a tensor of the agent that is also reached another way, where a stack could not replace it."""

    def __repr__(self) -> str:
        return f"_Alias({self})"


def _described(value: Any, known: Mapping[int, Any], place: str, depth: int) -> Any:
    if id(value) in known:
        return known[id(value)]
    if value is None or isinstance(value, bool | int | float | str | bytes | type) or inspect.ismodule(value):
        return value
    if isinstance(value, Tensor | nn.Module | Optimizer):
        raise AgentError(
            f"{place} holds a tensor or a network that no checkpoint would save. "
            "Make it an attribute of its own in build, or keep networks in an nn.ModuleList."
        )
    if isinstance(value, np.ndarray):
        return value.shape, value.tobytes()
    parts = _parts(value)
    if parts is None or not depth:
        return repr(value) if parts is None else type(value)
    return type(value), [_described(part, known, place, depth - 1) for part in parts]


def _parts(value: Any) -> list[Any] | None:
    if isinstance(value, Mapping):
        return [*value.keys(), *value.values()]
    if isinstance(value, list | tuple | set | frozenset):
        return list(value)
    if inspect.ismethod(value):
        return [value.__func__, value.__self__]
    if inspect.isfunction(value):
        cells = inspect.getclosurevars(value).nonlocals
        return [value.__qualname__, value.__code__.co_code, value.__defaults__, value.__kwdefaults__, cells]
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    return [vars(value)] if getattr(value, "__dict__", None) else None
