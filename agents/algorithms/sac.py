"""Soft actor-critic (Haarnoja et al., 2018), with a learned or a fixed temperature."""

import math

import torch
from torch import Tensor, nn

from sweep.agents.algorithms.actor_critics import ActorCritics, q_values
from sweep.agents.algorithms.off_policy import Batch
from sweep.agents.engine import LOG_STD_RANGE


def squashed_gaussian(outputs: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
    """Actions drawn with standard normal `noise`, and their log-probabilities."""
    mean, log_std = outputs.chunk(2, dim=1)
    log_std = log_std.clamp(*LOG_STD_RANGE)
    actions = (mean + log_std.exp() * noise).tanh()
    log_density = -0.5 * noise**2 - log_std - 0.5 * math.log(2 * math.pi)
    return actions, (log_density - (1 - actions**2 + 1e-6).log()).sum(1)


class SAC(ActorCritics):
    noise_draws = 2  # for the action and the next

    def build(self) -> None:
        super().build()
        config = self.config
        self.learns_temperature = config.ent_coef == "auto"
        if self.learns_temperature:
            self.entropy_aim = -self.spaces.action_size if config.target_entropy == "auto" else config.target_entropy
            self.log_ent_coef = nn.Parameter(torch.full((1,), math.log(config.initial_ent_coef)))
            self.temperature_optimizer = self.add_optimizer([self.log_ent_coef], config.critic_rate, clip=False)

    def make_actor(self) -> nn.Module:
        return self.network(self.config.actor_arch, 2 * self.spaces.action_size)

    def step(self, batch: Batch) -> tuple[Tensor, Tensor]:
        actions, log_probs = squashed_gaussian(self.actor(batch.observations), batch.noise[0])
        temperature = self.tune_temperature(log_probs.detach()) if self.learns_temperature else self.config.ent_coef
        with torch.no_grad():
            target = self.target(batch, temperature)
        loss, errors = self.train_critics(batch, target)
        self._train_actor(self.actor_loss(batch, actions, log_probs, temperature))
        if self._run.measures.on:
            self._run.record("entropy", -log_probs.detach())
            self._run.record("temperature", temperature)
        if self.every(self.config.target_update_interval):
            self.move_targets(self.config.tau)
        return loss, errors

    def tune_temperature(self, log_probs: Tensor) -> Tensor:
        """Moves the temperature towards the target entropy, and returns it as it was before."""
        temperature = self.log_ent_coef.detach().exp()
        self.temperature_optimizer.minimize(-(self.log_ent_coef * (log_probs + self.entropy_aim)).mean())
        return temperature

    def target(self, batch: Batch, temperature: Tensor | float) -> Tensor:
        actions, log_probs = squashed_gaussian(self.actor(batch.next_observations), batch.noise[1])
        values = q_values(self.target_critics, batch.next_observations, actions).amin(0)
        return batch.rewards + batch.discounts * (values - temperature * log_probs)

    def critic_loss(self, batch: Batch, values: Tensor, target: Tensor) -> Tensor:
        return 0.5 * super().critic_loss(batch, values, target)

    def actor_loss(self, batch: Batch, actions: Tensor, log_probs: Tensor, temperature: Tensor | float) -> Tensor:
        return (temperature * log_probs - q_values(self.critics, batch.observations, actions).min(0).values).mean()
