"""QR-DQN (Dabney et al., 2018): a DQN that learns the quantiles of each action's return, and not only its mean."""

import torch
from torch import Tensor

import sweep


def quantile_huber(errors: Tensor, levels: Tensor, kappa: float) -> Tensor:
    """Each transition's loss, for errors shaped (transition, predicted quantile, target quantile)."""
    size = errors.abs()
    huber = torch.where(size <= kappa, 0.5 * size**2, kappa * (size - 0.5 * kappa))
    return ((levels[:, None] - (errors < 0).float()).abs() * huber / kappa).mean(2).sum(1)


def of_actions(quantiles: Tensor, actions: Tensor) -> Tensor:
    """From (transition, action, quantile) to (transition, quantile), for one column of actions."""
    return quantiles.take_along_dim(actions[:, :, None], dim=1).squeeze(1)


class QuantileDQN(sweep.DiscreteOffPolicy):
    n_quantiles: int = sweep.hyperparameter(16, "Quantiles of each action's return.", at_least=1)
    kappa: float = sweep.hyperparameter(1.0, "Errors beyond this count linearly.", above=0)

    def build(self) -> None:
        self.q = self.network(self.config.net_arch, self.spaces.action_size * self.n_quantiles)
        self.target_q = self.add_target(self.q)
        self.optimizer = self.add_optimizer(self.q.parameters(), self.config.learning_rate)
        self.levels = (torch.arange(self.n_quantiles) + 0.5) / self.n_quantiles

    def quantiles(self, network: torch.nn.Module, observations: Tensor) -> Tensor:
        return network(observations).reshape(len(observations), -1, self.n_quantiles)

    def act(self, observations: Tensor) -> Tensor:
        return self.quantiles(self.q, observations).mean(2)

    def step(self, batch: sweep.Batch) -> tuple[Tensor, Tensor]:
        with torch.no_grad():
            following = self.quantiles(self.target_q, batch.next_observations)
            best = following.mean(2).masked_fill(~batch.next_masks, -torch.inf).argmax(1, keepdim=True)
            target = batch.rewards[:, None] + batch.discounts[:, None] * of_actions(following, best)
        predicted = of_actions(self.quantiles(self.q, batch.observations), batch.actions)
        losses = quantile_huber(target[:, None, :] - predicted[:, :, None], self.levels, self.kappa)
        loss = (batch.weights * losses).mean()
        self.optimizer.minimize(loss)
        return loss, losses
