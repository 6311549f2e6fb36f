"""Proximal policy optimisation (Schulman et al., 2017), with the clipped objective."""

import torch
from torch import Tensor
from torch.nn import functional as F

from sweep.agents.algorithms.on_policy import Minibatch, OnPolicy


def clipped_surrogate(log_ratios: Tensor, advantages: Tensor, clip: float) -> Tensor:
    ratios = log_ratios.exp()
    return torch.minimum(advantages * ratios, advantages * ratios.clamp(1 - clip, 1 + clip)).mean()


def approximate_kl(log_ratios: Tensor) -> Tensor:
    return (log_ratios.exp() - 1 - log_ratios).mean()


class PPO(OnPolicy):
    def step(self, batch: Minibatch) -> Tensor:
        config = self.config
        log_probs, entropy = self.judge(batch)
        if self._run.measures.on:
            self._record_policy(log_probs.detach() - batch.log_probs, entropy)
        if config.target_kl is not None:
            self.stop_if(approximate_kl(log_probs.detach() - batch.log_probs) > 1.5 * config.target_kl)
        actor_loss, critic_loss = self.actor_loss(batch, log_probs), self.critic_loss(batch)
        loss: Tensor = actor_loss - config.ent_coef * entropy + config.vf_coef * critic_loss
        self._run.record("actor_loss", actor_loss)
        self._run.record("critic_loss", critic_loss)
        self.optimizer.minimize(loss)
        return loss

    def _record_policy(self, log_ratios: Tensor, entropy: Tensor) -> None:
        self._run.record("entropy", entropy)
        self._run.record("approx_kl", approximate_kl(log_ratios))
        self._run.record("clip_fraction", (log_ratios.exp() - 1).abs() > self.config.clip_range * self._run.clip_scale)

    def actor_loss(self, batch: Minibatch, log_probs: Tensor) -> Tensor:
        clip = self.config.clip_range * self._run.clip_scale
        return -clipped_surrogate(log_probs - batch.log_probs, self.advantages(batch), clip)

    def critic_loss(self, batch: Minibatch) -> Tensor:
        values, clip = self.value(batch.observations), self.config.clip_range_vf
        if clip is not None:
            values = batch.values + (values - batch.values).clamp(-clip, clip)
        return F.mse_loss(values, batch.returns)
