"""What PPO and A2C share: a categorical or Gaussian policy beside a separate value network."""

import math

import numpy as np
from torch import Tensor

from sweep.agents.algorithms.base import TorchEngine
from sweep.agents.configs.on_policy import OnPolicyConfig
from sweep.agents.engine import FORBIDDEN, Floats, Observations, Weights
from sweep.agents.environments.spaces import Spaces

LOG_SQRT_TAU = 0.5 * math.log(2 * math.pi)


def categorical(logits: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
    """The actions' log-probabilities, and the mean entropy."""
    log_probs = logits.log_softmax(1)
    return log_probs.gather(1, actions.long()).squeeze(1), -(log_probs.exp() * log_probs).sum(1).mean()


def gaussian(mean: Tensor, log_std: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
    """The actions' log-probabilities, and the entropy."""
    log_probs = -0.5 * ((actions - mean) / log_std.exp()) ** 2 - log_std - LOG_SQRT_TAU
    return log_probs.sum(1), (0.5 + LOG_SQRT_TAU + log_std).sum()


def standardized(advantages: Tensor) -> Tensor:
    return (advantages - advantages.mean()) / (advantages.std() + 1e-8) if len(advantages) > 1 else advantages


class PolicyGradient(TorchEngine):
    def __init__(self, config: OnPolicyConfig, spaces: Spaces, weights: Weights, device: str = "cpu") -> None:
        super().__init__(config, spaces, weights, device)
        self.spaces = spaces
        self.actor, self.critic = self.model.get_submodule("actor"), self.model.get_submodule("critic")

    def values(self, observations: Observations) -> Floats:
        return self.infer(self.critic, observations).ravel()

    def log_std(self) -> Floats:
        if self.spaces.discrete:
            return np.zeros(0, np.float32)
        return self.model.get_parameter("log_std").detach().cpu().numpy()

    def judge(self, observations: Tensor, masks: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        """The actions' log-probabilities under the policy as it now is, and its mean entropy."""
        outputs = self.actor(observations)
        if not self.spaces.discrete:
            return gaussian(outputs, self.model.get_parameter("log_std"), actions)
        return categorical(outputs.masked_fill(~masks, FORBIDDEN) if self.spaces.masked else outputs, actions)
