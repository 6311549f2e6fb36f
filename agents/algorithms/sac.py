"""Soft actor-critic (Haarnoja et al., 2018), with a learned or a fixed temperature."""

import math

import torch
from torch import Tensor

from sweep.agents.algorithms.base import Batch, ReplayEngine, adam, q_values
from sweep.agents.configs.off_policy import SACConfig
from sweep.agents.engine import LOG_STD_RANGE, Weights
from sweep.agents.environments.spaces import Spaces


def squashed_gaussian(outputs: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
    """Actions drawn with standard normal `noise`, and their log-probabilities."""
    mean, log_std = outputs.chunk(2, dim=1)
    log_std = log_std.clamp(*LOG_STD_RANGE)
    actions = (mean + log_std.exp() * noise).tanh()
    log_density = -0.5 * noise**2 - log_std - 0.5 * math.log(2 * math.pi)
    return actions, (log_density - (1 - actions**2 + 1e-6).log()).sum(1)


class SAC(ReplayEngine):
    def __init__(self, config: SACConfig, spaces: Spaces, weights: Weights, device: str = "cpu") -> None:
        super().__init__(config, spaces, weights, device)
        self.config = config
        self.target_entropy = -spaces.action_size if config.target_entropy == "auto" else config.target_entropy
        names = [f"critic{index}" for index in range(config.n_critics)]
        self.actor = self.model.get_submodule("actor")
        self.critics = [self.model.get_submodule(name) for name in names]
        self.target_critics = [self.add_target(name) for name in names]
        self.optimizers["actor"] = adam(self.actor.parameters(), config.actor_rate, config.max_grad_norm)
        for name, critic in zip(names, self.critics, strict=True):
            self.optimizers[name] = adam(
                critic.parameters(), config.critic_rate, config.max_grad_norm, weight_decay=config.weight_decay
            )
        if config.ent_coef == "auto":
            self.optimizers["temperature"] = adam([self.model.get_parameter("log_ent_coef")], config.critic_rate)

    def step(self, batch: Batch, lr_scale: float) -> tuple[Tensor, Tensor]:
        actions, log_probs = squashed_gaussian(self.actor(batch.observations), batch.noise[0])
        temperature = self.tune_temperature(log_probs.detach(), lr_scale)

        target = self.target(batch, temperature)
        errors = [critic(batch.observations, batch.actions).squeeze(1) - target for critic in self.critics]
        losses = [0.5 * (batch.weights * error**2).mean() for error in errors]
        for index, loss in enumerate(losses):
            self.optimizers[f"critic{index}"].minimize(loss, lr_scale)

        values = q_values(self.critics, batch.observations, actions).min(0).values
        self.optimizers["actor"].minimize((temperature * log_probs - values).mean(), lr_scale)
        if self.updates % self.config.target_update_interval == 0:
            self.move_targets(self.config.tau)
        return torch.stack(losses).sum(), torch.stack(errors).abs().mean(0)

    def tune_temperature(self, log_probs: Tensor, lr_scale: float) -> Tensor | float:
        """Moves a learned temperature towards the target entropy, and returns it as it was before."""
        if self.config.ent_coef != "auto":
            return self.config.ent_coef
        log_temperature = self.model.get_parameter("log_ent_coef")
        temperature = log_temperature.detach().exp()
        self.optimizers["temperature"].minimize(-(log_temperature * (log_probs + self.target_entropy)).mean(), lr_scale)
        return temperature

    @torch.no_grad()
    def target(self, batch: Batch, temperature: Tensor | float) -> Tensor:
        actions, log_probs = squashed_gaussian(self.actor(batch.next_observations), batch.noise[1])
        values = q_values(self.target_critics, batch.next_observations, actions).amin(0)
        return batch.rewards + batch.discounts * (values - temperature * log_probs)
