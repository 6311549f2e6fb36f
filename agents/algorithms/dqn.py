"""DQN (Mnih et al., 2015), with double Q-learning (van Hasselt et al., 2016) and a dueling head (Wang et al., 2016)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sweep.agents.algorithms.off_policy import Batch, DiscreteOffPolicy


def dueling(outputs: Tensor) -> Tensor:
    advantages, value = outputs[:, :-1], outputs[:, -1:]
    return value + advantages - advantages.mean(1, keepdim=True)


class DQN(DiscreteOffPolicy):
    def build(self) -> None:
        self.q = self.make_network()
        self.target_q = self.add_target(self.q)
        self.optimizer = self.add_optimizer(self.q.parameters(), self.config.learning_rate)

    def make_network(self) -> nn.Module:
        return self.network(self.config.net_arch, self.spaces.action_size + self.config.dueling)

    def action_values(self, network: nn.Module, observations: Tensor) -> Tensor:
        outputs: Tensor = network(observations)
        return dueling(outputs) if self.config.dueling else outputs

    def act(self, observations: Tensor) -> Tensor:
        return self.action_values(self.q, observations)

    def step(self, batch: Batch) -> tuple[Tensor, Tensor]:
        values = self.action_values(self.q, batch.observations).gather(1, batch.actions).squeeze(1)
        with torch.no_grad():
            target = self.target(batch)
        loss = self.critic_loss(batch, values, target)
        self.optimizer.minimize(loss)
        self._run.record("q_mean", values)
        return loss, (values - target).abs()

    def target(self, batch: Batch) -> Tensor:
        values = self.action_values(self.target_q, batch.next_observations)
        ranking = self.action_values(self.q, batch.next_observations) if self.config.double else values
        if self.spaces.masked:
            ranking = ranking.masked_fill(~batch.next_masks, -torch.inf)
        return batch.rewards + batch.discounts * values.gather(1, ranking.argmax(1, keepdim=True)).squeeze(1)

    def critic_loss(self, batch: Batch, values: Tensor, target: Tensor) -> Tensor:
        penalty = F.huber_loss if self.config.loss == "huber" else F.mse_loss
        return (batch.weights * penalty(values, target, reduction="none")).mean()
