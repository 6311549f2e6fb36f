"""Proximal policy optimisation: the twin of `algorithms/ppo.py`."""

import math
from collections.abc import Iterator

import numpy as np

from sweep.agents.configs.on_policy import PPOConfig
from sweep.agents.engine import Indices, Rollout, Weights
from sweep.agents.environments.spaces import Spaces
from sweep.agents.fused.compiling import Vector, kernel
from sweep.agents.fused.optimizers import Adam
from sweep.agents.fused.policy_gradient import PolicyGradient


@kernel
def _clipped_surrogate(log_probs: Vector, old: Vector, advantages: Vector, clip: float) -> tuple[float, float]:
    """The gain and the approximate KL divergence. Leaves the gradient of minus the gain in `log_probs`."""
    n, gain, divergence = len(log_probs), 0.0, 0.0
    for i in range(n):
        log_ratio = np.float64(log_probs[i] - old[i])  # as wide as `clip`, so that an unclipped ratio ties exactly
        ratio = math.exp(log_ratio)
        free, clipped = advantages[i] * ratio, advantages[i] * min(max(ratio, 1 - clip), 1 + clip)
        gain += clipped if clipped < free else free
        log_probs[i] = 0.0 if clipped < free else -free / n
        divergence += ratio - 1 - log_ratio
    return gain / n, divergence / n


class FusedPPO(PolicyGradient):
    def __init__(self, config: PPOConfig, spaces: Spaces, weights: Weights) -> None:
        super().__init__(config, spaces, weights)
        self.config = config
        self.optimizer = Adam(self.all, config.learning_rate, config.max_grad_norm, eps=1e-5)

    def update(self, rollout: Rollout, orders: Indices, lr_scale: float, clip_scale: float) -> float:
        config, total = self.config, 0.0
        for observations, masks, actions, old_log_probs, old_values, advantages, returns in self.split(rollout, orders):
            log_probs, entropy = self.judge(observations, masks, actions)
            clip = config.clip_range * clip_scale
            gain, divergence = _clipped_surrogate(log_probs, old_log_probs, self.advantages(advantages), clip)
            if config.target_kl is not None and divergence > 1.5 * config.target_kl:
                return total
            self.judge_backward(actions, log_probs, -config.ent_coef)
            value_loss = self.value_loss(observations, old_values, config.clip_range_vf, returns, config.vf_coef)
            self.optimizer.step(lr_scale)
            total += -gain - config.ent_coef * entropy + value_loss
        return total

    def split(self, rollout: Rollout, orders: Indices) -> Iterator[Rollout]:
        size = self.config.batch_size
        for order in orders:
            shuffled = [array.take(order, axis=0) for array in rollout]
            for start in range(0, len(order), size):
                yield Rollout(*[array[start : start + size] for array in shuffled])
