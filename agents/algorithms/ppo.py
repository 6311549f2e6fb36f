"""Proximal policy optimisation (Schulman et al., 2017), with the clipped objective."""

import torch
from torch import Tensor
from torch.nn import functional as F

from sweep.agents.algorithms.base import adam
from sweep.agents.algorithms.policy_gradient import PolicyGradient, standardized
from sweep.agents.configs.on_policy import PPOConfig
from sweep.agents.engine import Indices, Rollout, Weights
from sweep.agents.environments.spaces import Spaces


def clipped_surrogate(log_ratios: Tensor, advantages: Tensor, clip: float) -> Tensor:
    ratios = log_ratios.exp()
    return torch.minimum(advantages * ratios, advantages * ratios.clamp(1 - clip, 1 + clip)).mean()


def approximate_kl(log_ratios: Tensor) -> float:
    return (log_ratios.exp() - 1 - log_ratios).mean().item()


class PPO(PolicyGradient):
    def __init__(self, config: PPOConfig, spaces: Spaces, weights: Weights, device: str = "cpu") -> None:
        super().__init__(config, spaces, weights, device)
        self.config = config
        self.optimizers["all"] = adam(self.model.parameters(), config.learning_rate, config.max_grad_norm, eps=1e-5)

    def update(self, rollout: Rollout, orders: Indices, lr_scale: float, clip_scale: float) -> float:
        config, total = self.config, 0.0
        tensors = [self.tensor(array) for array in rollout]
        for order in self.tensor(orders):
            for rows in order.split(config.batch_size):
                loss, log_ratios = self.loss([tensor[rows] for tensor in tensors], config.clip_range * clip_scale)
                if config.target_kl is not None and approximate_kl(log_ratios) > 1.5 * config.target_kl:
                    return total
                self.optimizers["all"].minimize(loss, lr_scale)
                total += loss.item()
        return total

    def loss(self, batch: list[Tensor], clip: float) -> tuple[Tensor, Tensor]:
        config = self.config
        observations, masks, actions, old_log_probs, old_values, advantages, returns = batch
        log_probs, entropy = self.judge(observations, masks, actions)
        log_ratios = log_probs - old_log_probs
        gain = clipped_surrogate(
            log_ratios, standardized(advantages) if config.normalize_advantage else advantages, clip
        )
        values = self.critic(observations).squeeze(1)
        if config.clip_range_vf is not None:
            values = old_values + (values - old_values).clamp(-config.clip_range_vf, config.clip_range_vf)
        return -gain - config.ent_coef * entropy + config.vf_coef * F.mse_loss(values, returns), log_ratios
