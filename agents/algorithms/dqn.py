"""DQN (Mnih et al., 2015), with double Q-learning (van Hasselt et al., 2016) and a dueling head (Wang et al., 2016)."""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sweep.agents.algorithms.base import Batch, ReplayEngine, adam
from sweep.agents.configs.off_policy import DQNConfig
from sweep.agents.engine import Floats, Observations, Weights
from sweep.agents.environments.spaces import Spaces


def dueling(outputs: Tensor) -> Tensor:
    advantages, value = outputs[:, :-1], outputs[:, -1:]
    return value + advantages - advantages.mean(1, keepdim=True)


class DQN(ReplayEngine):
    def __init__(self, config: DQNConfig, spaces: Spaces, weights: Weights, device: str = "cpu") -> None:
        super().__init__(config, spaces, weights, device)
        self.config, self.masked = config, spaces.masked
        self.online, self.target_network = self.model.get_submodule("q"), self.add_target("q")
        self.optimizers["q"] = adam(self.online.parameters(), config.learning_rate, config.max_grad_norm)

    def action_values(self, network: nn.Module, observations: Tensor) -> Tensor:
        outputs: Tensor = network(observations)
        return dueling(outputs) if self.config.dueling else outputs

    def act(self, observations: Observations) -> Floats:
        return self.infer(partial(self.action_values, self.online), observations)

    def step(self, batch: Batch, lr_scale: float) -> tuple[Tensor, Tensor]:
        values = self.action_values(self.online, batch.observations).gather(1, batch.actions.long()).squeeze(1)
        target = self.target(batch)
        penalty = F.huber_loss if self.config.loss == "huber" else F.mse_loss
        loss = (batch.weights * penalty(values, target, reduction="none")).mean()
        self.optimizers["q"].minimize(loss, lr_scale)
        return loss, (values - target).abs()

    @torch.no_grad()
    def target(self, batch: Batch) -> Tensor:
        values = self.action_values(self.target_network, batch.next_observations)
        ranking = self.action_values(self.online, batch.next_observations) if self.config.double else values
        if self.masked:
            ranking = ranking.masked_fill(~batch.next_masks, -torch.inf)
        return batch.rewards + batch.discounts * values.gather(1, ranking.argmax(1, keepdim=True)).squeeze(1)

    def update_target(self) -> None:
        self.move_targets(self.config.tau)
