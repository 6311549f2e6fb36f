"""TD3 (Fujimoto et al., 2018), and DDPG (Lillicrap et al., 2015) as TD3 with one critic, no delay and no smoothing."""

import torch
from torch import Tensor

from sweep.agents.algorithms.base import Batch, ReplayEngine, adam, q_values
from sweep.agents.configs.off_policy import TD3Config
from sweep.agents.engine import Weights
from sweep.agents.environments.spaces import Spaces


class TD3(ReplayEngine):
    def __init__(self, config: TD3Config, spaces: Spaces, weights: Weights, device: str = "cpu") -> None:
        super().__init__(config, spaces, weights, device)
        self.config = config
        names = [f"critic{index}" for index in range(config.n_critics)]
        self.actor, self.target_actor = self.model.get_submodule("actor"), self.add_target("actor")
        self.critics = [self.model.get_submodule(name) for name in names]
        self.target_critics = [self.add_target(name) for name in names]
        self.optimizers["actor"] = adam(self.actor.parameters(), config.actor_rate, config.max_grad_norm)
        for name, critic in zip(names, self.critics, strict=True):
            self.optimizers[name] = adam(
                critic.parameters(), config.critic_rate, config.max_grad_norm, weight_decay=config.weight_decay
            )

    def step(self, batch: Batch, lr_scale: float) -> tuple[Tensor, Tensor]:
        target = self.target(batch)
        errors = [critic(batch.observations, batch.actions).squeeze(1) - target for critic in self.critics]
        losses = [(batch.weights * error**2).mean() for error in errors]
        for index, loss in enumerate(losses):
            self.optimizers[f"critic{index}"].minimize(loss, lr_scale)
        if self.updates % self.config.policy_delay == 0:
            self.optimizers["actor"].minimize(self.actor_loss(batch), lr_scale)
            self.move_targets(self.config.tau)
        return torch.stack(losses).sum(), torch.stack(errors).abs().mean(0)

    @torch.no_grad()
    def target(self, batch: Batch) -> Tensor:
        actions = self.target_actor(batch.next_observations).tanh()
        if self.config.target_policy_noise:
            limit = self.config.target_noise_clip
            actions = (actions + (self.config.target_policy_noise * batch.noise[0]).clamp(-limit, limit)).clamp(-1, 1)
        return batch.rewards + batch.discounts * q_values(self.target_critics, batch.next_observations, actions).amin(0)

    def actor_loss(self, batch: Batch) -> Tensor:
        return -q_values(self.critics[:1], batch.observations, self.actor(batch.observations).tanh()).mean()
