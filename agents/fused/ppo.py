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
def _clipped_surrogate(log_probs: Vector, old: Vector, advantages: Vector, clip: float) -> tuple[float, float, float]:
    """The gain, the approximate KL divergence and the clip fraction. Leaves minus the gain's gradient in log_probs."""
    n, gain, divergence, outside = len(log_probs), 0.0, 0.0, 0
    for i in range(n):
        log_ratio = np.float64(log_probs[i] - old[i])  # as wide as `clip`, so that an unclipped ratio ties exactly
        ratio = math.exp(log_ratio)
        free, clipped = advantages[i] * ratio, advantages[i] * min(max(ratio, 1 - clip), 1 + clip)
        gain += clipped if clipped < free else free
        log_probs[i] = 0.0 if clipped < free else -free / n
        divergence += ratio - 1 - log_ratio
        outside += abs(ratio - 1) > clip
    return gain / n, divergence / n, outside / n


class FusedPPO(PolicyGradient):
    def __init__(self, config: PPOConfig, spaces: Spaces, weights: Weights) -> None:
        super().__init__(config, spaces, weights)
        self.config = config
        self.optimizer = Adam(self.all, config.learning_rate, config.max_grad_norm, eps=1e-5)

    def update(self, rollout: Rollout, orders: Indices, lr_scale: float, clip_scale: float, measured: int = 0) -> float:
        config, total = self.config, 0.0
        for batch in self.split(rollout, orders, measured):
            observations, masks, actions, old_log_probs, old_values, advantages, returns = batch
            log_probs, entropy = self.judge(observations, masks, actions)
            clip = config.clip_range * clip_scale
            gain, divergence, clipped = _clipped_surrogate(log_probs, old_log_probs, self.advantages(advantages), clip)
            if self.measures.on:
                self.record(entropy=entropy, approx_kl=divergence, clip_fraction=clipped)
            if config.target_kl is not None and divergence > 1.5 * config.target_kl:
                return total
            self.judge_backward(actions, log_probs, -config.ent_coef)
            value_loss = self.value_loss(observations, old_values, config.clip_range_vf, returns, config.vf_coef)
            self.optimizer.step(lr_scale)
            loss = -gain - config.ent_coef * entropy + config.vf_coef * value_loss
            if self.measures.on:
                self.record_step(loss, -gain, value_loss)
            total += loss
        return total

    def split(self, rollout: Rollout, orders: Indices, measured: int) -> Iterator[Rollout]:
        size = self.config.batch_size
        for number, order in enumerate(orders):
            self.measures.begin_pass()
            self.measures.on = number >= len(orders) - measured
            shuffled = [array.take(order, axis=0) for array in rollout]
            for start in range(0, len(order), size):
                yield Rollout(*[array[start : start + size] for array in shuffled])
