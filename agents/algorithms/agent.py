"""What every torch agent extends, ours and the user's. docs/your-agent.md is its manual."""

import copy
import re
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from sweep.agents.algorithms.networks import Network
from sweep.agents.algorithms.stepping import OneRun, Optimizer
from sweep.agents.catalog import LOOP_METRICS
from sweep.agents.declarations import AgentError
from sweep.agents.environments.spaces import Spaces
from sweep.agents.weights import network_weights

Value = TypeVar("Value")
Module = TypeVar("Module", bound=nn.Module)


def hyperparameter(
    default: Value,
    description: str = "",
    *,
    at_least: float | None = None,
    above: float | None = None,
    at_most: float | None = None,
    below: float | None = None,
) -> Value:
    """Declares a hyperparameter with bounds: `kappa: float = hyperparameter(1.0, "Huber's threshold.", above=0)`.

    rl-sweep reads the arguments from the file's text, so each must be written out. Returns `default`.
    """
    return default


class Agent(nn.Module):
    """The networks and the update of one run. A subclass writes `build`, `act` and `step`."""

    config: Any  # every hyperparameter, by name
    spaces: Spaces

    def __init__(self, config: Any, spaces: Spaces, rng: np.random.Generator) -> None:
        super().__init__()
        self.config, self.spaces, self._rng, self._run = config, spaces, rng, OneRun()
        self._optimizers: list[Optimizer] = []
        self._followed: list[tuple[Tensor, Tensor]] = []
        for name in getattr(config, "declared", ()):
            setattr(self, name, getattr(config, name))
        self.build()
        self._name_gradient_norms()

    def build(self) -> None:
        """Makes the networks and optimisers, and keeps them as attributes. It is called once, in place of __init__."""
        raise self._missing("build(self)")

    def act(self, observations: Tensor) -> Tensor:
        """The acting network's outputs, one row for each observation. Each base class says what they mean."""
        raise self._missing("act(self, observations)")

    def network(
        self, hidden: Sequence[int], outputs: int, *, takes_actions: bool = False, gain: float | None = None
    ) -> nn.Module:
        """Our multilayer perceptron, with `activation_fn`, behind a convolutional encoder if observations are images.

        Call it as `network(observations)`, or with `takes_actions` as `network(observations, actions)`. With a `gain`
        its weights start orthogonal, and the last layer's are scaled by the gain.
        """
        actions = self.spaces.action_size if takes_actions else 0
        weights = network_weights("new", self.spaces, tuple(hidden), outputs, self._rng, actions, gain)
        return Network(weights, "new", self.spaces, self.config.activation_fn)

    def add_target(self, network: Module) -> Module:
        """A copy of the network that gets no gradients, and that `move_targets` moves towards it."""
        target = copy.deepcopy(network).requires_grad_(False)
        self._followed += zip(target.parameters(), network.parameters(), strict=True)
        return target

    def add_optimizer(
        self, parameters: Iterable[nn.Parameter], lr: float, weight_decay: float = 0.0, *, clip: bool = True
    ) -> Optimizer:
        """An optimiser from `make_optimizer` that follows `lr_schedule` and, with `clip`, obeys `max_grad_norm`."""
        inner = self.make_optimizer(list(parameters), lr, weight_decay)
        self._optimizers.append(Optimizer(inner, self.config.max_grad_norm if clip else None, self._run))
        return self._optimizers[-1]

    def make_optimizer(self, parameters: list[nn.Parameter], lr: float, weight_decay: float) -> torch.optim.Optimizer:
        """The torch optimiser behind each `add_optimizer`."""
        return torch.optim.Adam(parameters, lr, weight_decay=weight_decay, fused=True)

    def move_targets(self, tau: float) -> None:
        """Moves the parameters of every target network the fraction `tau` of the way to those that it follows."""
        self._run.move(self._followed, tau)

    def every(self, period: int) -> bool:
        """Whether the number of this update, counted from 1, is a multiple of `period`."""
        return self._run.every(period)

    def record(self, name: str, value: Tensor | float) -> None:
        """Records the mean of `value` as the metric `name`, as in `self.record("td_error", errors)`. Call it in `step`.

        Raises AgentError for a name that the training loop records itself, or a value that is not numeric.
        """
        if not isinstance(name, str) or not name or name in LOOP_METRICS:
            raise AgentError(f"self.record can't take the name {name!r}. Give it a text that is none of our metrics.")
        if not isinstance(value, Tensor | int | float):
            raise AgentError(f"self.record({name!r}, ...) needs a tensor or a number, not {type(value).__name__}.")
        self._run.record(name, value)

    @property
    def updates(self) -> Tensor:
        """The number of this update, counted from 1, as a float tensor for use in arithmetic."""
        return self._run.updates()

    def _name_gradient_norms(self) -> None:
        """The attribute `critic_optimizers` records `critic_grad_norm`, and `optimizer` records `grad_norm`."""
        for attribute, value in vars(self).items():
            prefix = re.sub(r"_?optimi[sz]ers?$", "", attribute)
            for each in value if isinstance(value, list | tuple) else [value]:
                if isinstance(each, Optimizer) and attribute not in ("_optimizers", "temperature_optimizer"):
                    each.metric = f"{prefix}_grad_norm".lstrip("_")

    def _missing(self, method: str) -> AgentError:
        return AgentError(f"{type(self).__name__} has no method {method}. Write one; docs/your-agent.md shows how.")
