"""What the agents that learn from rollouts extend: a categorical or Gaussian policy beside a value network."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from sweep.agents.algorithms.agent import Agent
from sweep.agents.engine import FORBIDDEN

LOG_SQRT_TAU = 0.5 * math.log(2 * math.pi)


def categorical(logits: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
    """The actions' log-probabilities, and the mean entropy."""
    log_probs = logits.log_softmax(1)
    return log_probs.gather(1, actions).squeeze(1), -(log_probs.exp() * log_probs).sum(1).mean()


def gaussian(mean: Tensor, log_std: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
    """The actions' log-probabilities, and the entropy."""
    log_probs = -0.5 * ((actions - mean) / log_std.exp()) ** 2 - log_std - LOG_SQRT_TAU
    return log_probs.sum(1), (0.5 + LOG_SQRT_TAU + log_std).sum()


def standardized(advantages: Tensor) -> Tensor:
    return (advantages - advantages.mean()) / (advantages.std() + 1e-8) if len(advantages) > 1 else advantages


class Minibatch(NamedTuple):
    """The part of a rollout for one gradient step, with what the policy made of it at the time."""

    observations: Tensor
    masks: Tensor  # true for each action that was allowed
    actions: Tensor  # numbers, or one column of indices
    log_probs: Tensor  # empty for A2C, which needs none
    values: Tensor
    advantages: Tensor  # by GAE
    returns: Tensor  # the advantages plus the values


class OnPolicy(Agent):
    """Rollouts, advantages and passes over them. `act` gives logits, or the means of a Gaussian with `log_std`."""

    def build(self) -> None:
        self.actor, self.critic = self.make_actor(), self.make_critic()
        if not self.spaces.discrete:
            self.log_std = nn.Parameter(torch.full((self.spaces.action_size,), self.config.log_std_init))
        self.optimizer = self.add_optimizer(self.parameters(), self.config.learning_rate)

    def make_actor(self) -> nn.Module:
        gain = 0.01 if self.config.ortho_init else None
        return self.network(self.config.actor_arch, self.spaces.action_size, gain=gain)

    def make_critic(self) -> nn.Module:
        return self.network(self.config.critic_arch, 1, gain=1.0 if self.config.ortho_init else None)

    def make_optimizer(self, parameters: list[nn.Parameter], lr: float, weight_decay: float) -> torch.optim.Optimizer:
        return torch.optim.Adam(parameters, lr, eps=1e-5, weight_decay=weight_decay, fused=True)

    def act(self, observations: Tensor) -> Tensor:
        outputs: Tensor = self.actor(observations)
        return outputs

    def value(self, observations: Tensor) -> Tensor:
        """One value for each observation."""
        values: Tensor = self.critic(observations).squeeze(1)
        return values

    def step(self, batch: Minibatch) -> Tensor:
        """Takes one gradient step, and returns its loss."""
        raise self._missing("step(self, batch)")

    def judge(self, batch: Minibatch) -> tuple[Tensor, Tensor]:
        """The actions' log-probabilities under the policy as it now is, and its mean entropy."""
        outputs = self.act(batch.observations)
        if not self.spaces.discrete:
            return gaussian(outputs, self.log_std, batch.actions)
        logits = outputs.masked_fill(~batch.masks, FORBIDDEN) if self.spaces.masked else outputs
        return categorical(logits, batch.actions)

    def advantages(self, batch: Minibatch) -> Tensor:
        """The batch's advantages, standardised if `normalize_advantage` is set."""
        return standardized(batch.advantages) if self.config.normalize_advantage else batch.advantages

    def critic_loss(self, batch: Minibatch) -> Tensor:
        return nn.functional.mse_loss(self.value(batch.observations), batch.returns)

    def stop_if(self, condition: Tensor) -> None:
        """If the condition holds, skips the rest of this step and of the passes over this rollout."""
        self._run.stop_if(condition)
