"""Advantage actor-critic: the synchronous form of A3C (Mnih et al., 2016)."""

import torch
from torch.nn import functional as F

from sweep.agents.algorithms.base import Optimizer, adam
from sweep.agents.algorithms.policy_gradient import PolicyGradient, standardized
from sweep.agents.configs.on_policy import A2CConfig
from sweep.agents.engine import Indices, Rollout, Weights
from sweep.agents.environments.spaces import Spaces


class A2C(PolicyGradient):
    def __init__(self, config: A2CConfig, spaces: Spaces, weights: Weights, device: str = "cpu") -> None:
        super().__init__(config, spaces, weights, device)
        self.config = config
        if config.use_rms_prop:
            rms_prop = torch.optim.RMSprop(self.model.parameters(), config.learning_rate, 0.99, config.rms_prop_eps)
            self.optimizers["all"] = Optimizer(rms_prop, config.max_grad_norm)
        else:
            self.optimizers["all"] = adam(self.model.parameters(), config.learning_rate, config.max_grad_norm, eps=1e-5)

    def update(self, rollout: Rollout, orders: Indices, lr_scale: float, clip_scale: float) -> float:
        config = self.config
        observations, masks, actions, _, _, advantages, returns = map(self.tensor, rollout)
        log_probs, entropy = self.judge(observations, masks, actions)
        gain = ((standardized(advantages) if config.normalize_advantage else advantages) * log_probs).mean()
        value_loss = F.mse_loss(self.critic(observations).squeeze(1), returns)
        loss = -gain - config.ent_coef * entropy + config.vf_coef * value_loss
        self.optimizers["all"].minimize(loss, lr_scale)
        return loss.item()
