"""What the torch engines share: their networks, optimiser steps, target updates, saving and loading."""

import copy
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from sweep.agents.algorithms.networks import Network
from sweep.agents.configs.base import NetworkConfig
from sweep.agents.engine import Batches, Floats, Observations, Weights
from sweep.agents.environments.spaces import Spaces

ROWS_AT_ONCE = 512  # bounds the memory that the activations of a whole rollout's images take


class Optimizer:
    """A torch optimiser with a step size that follows the schedule, and a limit on the gradient's norm."""

    def __init__(self, optimizer: torch.optim.Optimizer, max_grad_norm: float | None) -> None:
        self.optimizer, self.max_grad_norm = optimizer, max_grad_norm
        [self.group] = optimizer.param_groups
        self.rate = self.group["lr"]

    def minimize(self, loss: Tensor, lr_scale: float) -> None:
        parameters = self.group["params"]
        for parameter, gradient in zip(parameters, torch.autograd.grad(loss, parameters), strict=True):
            parameter.grad = gradient.contiguous()
        if self.max_grad_norm is not None:
            nn.utils.clip_grad_norm_(parameters, self.max_grad_norm, foreach=True)
        self.group["lr"] = self.rate * lr_scale
        torch.set_flush_denormal(True)  # the moments of unused weights decay into denormal floats, which are slow
        self.optimizer.step()
        torch.set_flush_denormal(False)

    def save(self) -> dict[str, Tensor]:
        state = self.optimizer.state_dict()["state"]
        return {f"{index}.{name}": value for index, values in state.items() for name, value in values.items()}

    def load(self, saved: Mapping[str, Tensor]) -> None:
        state: dict[int, dict[str, Tensor]] = {}
        for key, value in saved.items():
            index, name = key.split(".")
            state.setdefault(int(index), {})[name] = value
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": state})
        [self.group] = self.optimizer.param_groups


def adam(parameters: Iterable[Tensor], rate: float, max_grad_norm: float | None = None, **options: Any) -> Optimizer:
    return Optimizer(torch.optim.Adam(parameters, rate, fused=True, **options), max_grad_norm)


class TorchEngine:
    """Holds every network in `model`, under the names of the weights. A subclass adds its optimisers and its update."""

    def __init__(self, config: NetworkConfig, spaces: Spaces, weights: Weights, device: str = "cpu") -> None:
        self.device = torch.device(device)
        self.model = nn.Module()
        for name in dict.fromkeys(key.split(".")[0] for key in weights):
            if name in weights:
                self.model.register_parameter(name, nn.Parameter(torch.tensor(weights[name])))
            else:
                self.model.add_module(name, Network(weights, name, spaces, config.activation_fn))
        self.model.to(self.device)
        self.targets = nn.ModuleDict()
        self.optimizers: dict[str, Optimizer] = {}
        self.updates = 0

    def tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def add_target(self, name: str) -> nn.Module:
        self.targets[name] = copy.deepcopy(self.model.get_submodule(name)).requires_grad_(False)
        return self.targets[name]

    @torch.no_grad()
    def move_targets(self, tau: float) -> None:
        for name, target in self.targets.items():
            for old, new in zip(target.parameters(), self.model.get_submodule(name).parameters(), strict=True):
                old.lerp_(new, tau)

    @torch.no_grad()
    def infer(self, network: Any, observations: Observations) -> Floats:
        chunks = torch.split(torch.from_numpy(observations), ROWS_AT_ONCE)
        return torch.cat([network(chunk.to(self.device)) for chunk in chunks]).cpu().numpy()

    def act(self, observations: Observations) -> Floats:
        return self.infer(self.model.actor, observations)

    def weights(self) -> Weights:
        return {name: value.cpu().numpy().copy() for name, value in self.model.state_dict().items()}

    def save(self) -> Mapping[str, NDArray[Any]]:
        parts = {"model": self.model.state_dict(), "targets": self.targets.state_dict()}
        parts |= {name: optimizer.save() for name, optimizer in self.optimizers.items()}
        saved = {f"{part}/{key}": value.cpu().numpy().copy() for part in parts for key, value in parts[part].items()}
        return saved | {"updates": np.array(self.updates)}

    def load(self, saved: Mapping[str, NDArray[Any]]) -> None:
        def part(name: str) -> dict[str, Tensor]:
            return {key.split("/")[1]: torch.tensor(saved[key]) for key in saved if key.startswith(f"{name}/")}

        self.model.load_state_dict(part("model"))
        self.targets.load_state_dict(part("targets"))
        for name, optimizer in self.optimizers.items():
            optimizer.load(part(name))
        self.updates = int(saved["updates"])


class Batch(NamedTuple):
    """One step's part of `Batches`, with its noise."""

    observations: Tensor
    actions: Tensor
    rewards: Tensor
    discounts: Tensor
    next_observations: Tensor
    next_masks: Tensor
    weights: Tensor
    noise: Tensor


class ReplayEngine(TorchEngine):
    """Takes the gradient steps of an off-policy update one by one."""

    def update(self, batches: Batches, noise: Floats, lr_scale: float) -> float:
        total = 0.0
        for index, batch in enumerate(self.split(batches, noise)):
            self.updates += 1
            loss, errors = self.step(batch, lr_scale)
            batches.errors[index] = errors.detach().cpu().numpy()
            total += loss.item()
        return total

    def split(self, batches: Batches, noise: Floats) -> Iterator[Batch]:
        for arrays in zip(*batches[:-1], noise, strict=True):
            yield Batch(*map(self.tensor, arrays))

    def step(self, batch: Batch, lr_scale: float) -> tuple[Tensor, Tensor]:
        """One gradient step. Returns the critic's loss and the absolute TD errors."""
        raise NotImplementedError


def q_values(critics: Iterable[nn.Module], observations: Tensor, actions: Tensor) -> Tensor:
    """Shaped (critic, transition)."""
    return torch.stack([critic(observations, actions).squeeze(1) for critic in critics])
