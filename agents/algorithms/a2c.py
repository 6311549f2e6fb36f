"""Advantage actor-critic: the synchronous form of A3C (Mnih et al., 2016)."""

import torch
from torch import Tensor, nn

from sweep.agents.algorithms.on_policy import Minibatch, OnPolicy


class A2C(OnPolicy):
    """It takes one step on the whole rollout."""

    def make_optimizer(self, parameters: list[nn.Parameter], lr: float, weight_decay: float) -> torch.optim.Optimizer:
        if self.config.use_rms_prop:
            return torch.optim.RMSprop(parameters, lr, 0.99, self.config.rms_prop_eps, weight_decay)
        return super().make_optimizer(parameters, lr, weight_decay)

    def step(self, batch: Minibatch) -> Tensor:
        config = self.config
        log_probs, entropy = self.judge(batch)
        actor_loss, critic_loss = self.actor_loss(batch, log_probs), self.critic_loss(batch)
        loss: Tensor = actor_loss - config.ent_coef * entropy + config.vf_coef * critic_loss
        self._run.record("entropy", entropy)
        self._run.record("actor_loss", actor_loss)
        self._run.record("critic_loss", critic_loss)
        self.optimizer.minimize(loss)
        return loss

    def actor_loss(self, batch: Minibatch, log_probs: Tensor) -> Tensor:
        return -(self.advantages(batch) * log_probs).mean()
