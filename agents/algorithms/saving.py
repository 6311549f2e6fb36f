"""The names under which an agent's tensors are stored, in checkpoints and in policies."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sweep.agents.algorithms.agent import Agent
from sweep.agents.checkpoint import Outdated

Saved = Mapping[str, NDArray[Any]]

AGENT = "agent/"  # a checkpoint has this before each name of the agent's state_dict, and `optimizer0/` and so on


def arrays_of(tensors: Mapping[str, Tensor], prefix: str = "") -> dict[str, NDArray[Any]]:
    return {prefix + name: np.array(tensor.detach().cpu().numpy(), order="C") for name, tensor in tensors.items()}


def part_of(saved: Saved, prefix: str) -> dict[str, Tensor]:
    return {key.removeprefix(prefix): torch.tensor(saved[key]) for key in saved if key.startswith(prefix)}


def policy_weights(state: Mapping[str, Tensor], custom: bool) -> dict[str, NDArray[Any]]:
    """A user's agent keeps all its tensors under its own names. Ours have the names that both engines share."""
    if custom:
        return arrays_of(state)
    trained = {name: tensor for name, tensor in state.items() if not name.startswith("target_")}
    return arrays_of({re.sub(r"^critics\.", "critic", name): tensor for name, tensor in trained.items()})


def attribute_name(name: str) -> str:
    """The inverse of `policy_weights` for one of our agents: `critics.1.0.bias` for `critic1.0.bias`."""
    return re.sub(r"^critic(?=\d)", "critics.", name)


def layout_of(agent: Agent) -> str:
    """The tensors and optimisers that a checkpoint of the agent holds."""
    shapes = {name: tuple(tensor.shape) for name, tensor in agent.state_dict().items()}
    return repr((shapes, [(type(each.inner).__name__, len(each.parameters)) for each in agent._optimizers]))


def check_layout(saved: Saved, layout: str) -> None:
    if "layout" in saved and str(saved["layout"]) != layout:
        raise Outdated


def upgraded(saved: Saved) -> Saved:
    """A checkpoint of release 0.1.0, which named each network and optimiser, in today's layout."""
    if not any(key.startswith("model/") for key in saved):
        return saved
    critics = sorted({int(found[1]) for key in saved if (found := re.match(r"model/critic(\d+)", key))})
    optimizers = ["actor", *(f"critic{index}" for index in critics), "temperature"]
    prefixes = {name: f"optimizer{index}/" for index, name in enumerate(optimizers)}
    prefixes |= {"q": "optimizer0/", "all": "optimizer0/", "model": AGENT, "targets": f"{AGENT}target_"}
    renamed = {"updates": saved["updates"]}
    for key in saved.keys() - {"updates"}:
        part, name = key.split("/")
        renamed[prefixes[part] + attribute_name(name)] = saved[key]
    return renamed
