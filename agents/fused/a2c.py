"""Advantage actor-critic: the twin of `algorithms/a2c.py`."""

from sweep.agents.configs.on_policy import A2CConfig
from sweep.agents.engine import Indices, Rollout, Weights
from sweep.agents.environments.spaces import Spaces
from sweep.agents.fused.compiling import Vector, kernel
from sweep.agents.fused.optimizers import Adam, RMSprop
from sweep.agents.fused.policy_gradient import PolicyGradient


@kernel
def _gain(log_probs: Vector, advantages: Vector) -> float:
    """The mean of advantage × log-probability. Leaves the gradient of minus that in `log_probs`."""
    n, gain = len(log_probs), 0.0
    for i in range(n):
        gain += advantages[i] * log_probs[i]
        log_probs[i] = -advantages[i] / n
    return gain / n


class FusedA2C(PolicyGradient):
    def __init__(self, config: A2CConfig, spaces: Spaces, weights: Weights) -> None:
        super().__init__(config, spaces, weights)
        self.config = config
        self.optimizer = (
            RMSprop(self.all, config.learning_rate, config.max_grad_norm, config.rms_prop_eps)
            if config.use_rms_prop
            else Adam(self.all, config.learning_rate, config.max_grad_norm, eps=1e-5)
        )

    def update(self, rollout: Rollout, orders: Indices, lr_scale: float, clip_scale: float, measured: int = 0) -> float:
        config = self.config
        observations, masks, actions, _, values, advantages, returns = rollout
        log_probs, entropy = self.judge(observations, masks, actions)
        gain = _gain(log_probs, self.advantages(advantages))
        self.judge_backward(actions, log_probs, -config.ent_coef)
        value_loss = self.value_loss(observations, values, None, returns, config.vf_coef)
        self.optimizer.step(lr_scale)
        loss = -gain - config.ent_coef * entropy + config.vf_coef * value_loss
        if measured:
            self.record(entropy=entropy)
            self.record_step(loss, -gain, value_loss)
        return loss
