"""What DDPG, TD3 and SAC share: an actor, and critics that each have a target network and an optimiser."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from sweep.agents.algorithms.off_policy import Batch, ContinuousOffPolicy


def q_values(critics: Iterable[nn.Module], observations: Tensor, actions: Tensor) -> Tensor:
    """Shaped (critic, transition)."""
    return torch.stack([critic(observations, actions).squeeze(1) for critic in critics])


class ActorCritics(ContinuousOffPolicy):
    def build(self) -> None:
        config = self.config
        self.actor = self.make_actor()
        self.critics = nn.ModuleList(self.make_critic() for _ in range(config.n_critics))
        self.target_critics = self.add_target(self.critics)
        self.actor_optimizer = self.add_optimizer(self.actor.parameters(), config.actor_rate)
        self.critic_optimizers = [
            self.add_optimizer(critic.parameters(), config.critic_rate, config.weight_decay) for critic in self.critics
        ]

    def make_actor(self) -> nn.Module:
        return self.network(self.config.actor_arch, self.spaces.action_size)

    def make_critic(self) -> nn.Module:
        return self.network(self.config.critic_arch, 1, takes_actions=True)

    def act(self, observations: Tensor) -> Tensor:
        outputs: Tensor = self.actor(observations)
        return outputs

    def train_critics(self, batch: Batch, target: Tensor) -> tuple[Tensor, Tensor]:
        """Takes a step for each critic. Returns the sum of their losses, and their mean absolute errors."""
        values = [critic(batch.observations, batch.actions).squeeze(1) for critic in self.critics]
        losses = [self.critic_loss(batch, each, target) for each in values]
        for optimizer, loss in zip(self.critic_optimizers, losses, strict=True):
            optimizer.minimize(loss)
        with torch.no_grad():
            self._run.record("q_mean", stacked := torch.stack(values))
            return torch.stack(losses).sum(), (stacked - target).abs().mean(0)

    def _train_actor(self, loss: Tensor) -> None:
        self._run.record("actor_loss", loss)
        self.actor_optimizer.minimize(loss)

    def critic_loss(self, batch: Batch, values: Tensor, target: Tensor) -> Tensor:
        return (batch.weights * (values - target) ** 2).mean()
