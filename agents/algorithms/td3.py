"""TD3 (Fujimoto et al., 2018), and DDPG (Lillicrap et al., 2015) as TD3 with one critic, no delay and no smoothing."""

import torch
from torch import Tensor

from sweep.agents.algorithms.actor_critics import ActorCritics, q_values
from sweep.agents.algorithms.off_policy import Batch


class TD3(ActorCritics):
    def build(self) -> None:
        super().build()
        self.target_actor = self.add_target(self.actor)
        self.noise_draws = max(self.noise_draws, int(self.config.target_policy_noise > 0))

    def step(self, batch: Batch) -> tuple[Tensor, Tensor]:
        with torch.no_grad():
            target = self.target(batch)
        loss, errors = self.train_critics(batch, target)
        if self.every(self.config.policy_delay):
            self._train_actor(self.actor_loss(batch))
            self.move_targets(self.config.tau)
        return loss, errors

    def target(self, batch: Batch) -> Tensor:
        actions = self.target_actor(batch.next_observations).tanh()
        if self.noise_draws:
            limit = self.config.target_noise_clip
            actions = (actions + (self.config.target_policy_noise * batch.noise[0]).clamp(-limit, limit)).clamp(-1, 1)
        return batch.rewards + batch.discounts * q_values(self.target_critics, batch.next_observations, actions).amin(0)

    def actor_loss(self, batch: Batch) -> Tensor:
        return -q_values([self.critics[0]], batch.observations, self.actor(batch.observations).tanh()).mean()


class DDPG(TD3):
    """Its configuration switches the three features off."""
