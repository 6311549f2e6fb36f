"""What PPO and A2C share: the twin of `algorithms/on_policy.py`."""

import math

import numpy as np

from sweep.agents.configs.on_policy import OnPolicyConfig
from sweep.agents.engine import FORBIDDEN, Floats, Masks, Observations, Weights
from sweep.agents.environments.spaces import Spaces
from sweep.agents.fused.base import FusedEngine, infer
from sweep.agents.fused.compiling import Mask, Matrix, Samples, Vector, kernel
from sweep.agents.fused.optimizers import GRADIENT, VALUES, gradient_norm

LOG_SQRT_TAU = 0.5 * math.log(2 * math.pi)


@kernel
def _categorical(logits: Samples, masks: Mask, forbidden: float, actions: Matrix, log_probs: Vector) -> float:
    """Turns the logits into log-probabilities and gives those of the actions; returns the mean entropy."""
    n, size = len(logits), logits.shape[1]
    entropy = 0.0
    for i in range(n):
        highest, total, weighted = -math.inf, 0.0, 0.0
        for j in range(size):
            if masks.shape[1] and not masks[i, j]:
                logits[i, j] = forbidden
            highest = max(highest, logits[i, j])
        for j in range(size):
            odds = math.exp(logits[i, j] - highest)
            total += odds
            weighted += odds * (logits[i, j] - highest)
        log_total = math.log(total)
        for j in range(size):
            logits[i, j] = logits[i, j] - highest - log_total
        log_probs[i] = logits[i, int(actions[i, 0])]
        entropy += log_total - weighted / total
    return entropy / n


@kernel
def _categorical_backward(log_probs: Samples, actions: Matrix, of_log_probs: Vector, of_entropy: float) -> None:
    """Overwrites every action's log-probability with the gradient of its logit."""
    n, size = log_probs.shape
    for i in range(n):
        entropy = 0.0
        if of_entropy:
            for j in range(size):
                entropy -= math.exp(log_probs[i, j]) * log_probs[i, j]
        for j in range(size):
            chance = 0.0 if log_probs[i, j] < -50 else math.exp(log_probs[i, j])  # no denormal enters the network
            log_probs[i, j] = -chance * (of_log_probs[i] + of_entropy / n * (log_probs[i, j] + entropy))
        log_probs[i, int(actions[i, 0])] += of_log_probs[i]


@kernel
def _gaussian(means: Samples, log_std: Vector, actions: Matrix, log_probs: Vector) -> float:
    """Turns the means into the actions' z-scores and gives their log-probabilities; returns the entropy."""
    entropy = 0.0
    for j in range(len(log_std)):
        entropy += 0.5 + LOG_SQRT_TAU + log_std[j]
        std = math.exp(log_std[j])
        for i in range(len(means)):
            z = means[i, j] = (actions[i, j] - means[i, j]) / std
            log_probs[i] = (log_probs[i] if j else 0.0) - 0.5 * z * z - log_std[j] - LOG_SQRT_TAU
    return entropy


@kernel
def _gaussian_backward(
    z: Samples, log_std: Vector, of_log_std: Vector, of_log_probs: Vector, of_entropy: float
) -> None:
    """Overwrites the z-scores with the gradient of the means, and gives that of the log deviations."""
    for j in range(len(log_std)):
        total, std = of_entropy, math.exp(log_std[j])
        for i in range(len(z)):
            total += of_log_probs[i] * (z[i, j] * z[i, j] - 1)
            z[i, j] *= of_log_probs[i] / std
        of_log_std[j] = total


@kernel
def _standardize(advantages: Vector, out: Vector) -> None:
    n, mean, squares = len(advantages), 0.0, 0.0
    for i in range(n):
        mean += advantages[i]
    mean /= n
    for i in range(n):
        squares += (advantages[i] - mean) * (advantages[i] - mean)
    for i in range(n):
        out[i] = (advantages[i] - mean) / (math.sqrt(squares / (n - 1)) + 1e-8)


@kernel
def _value_loss(values: Samples, old_values: Vector, limit: float, returns: Vector, scale: float) -> float:
    """The mean squared error of values held within `limit` of the old ones. Leaves scale × its gradient in them."""
    n, loss = len(values), 0.0
    for i in range(n):
        change = values[i, 0] - old_values[i]
        held = abs(change) > limit
        error = (old_values[i] + math.copysign(limit, change) if held else values[i, 0]) - returns[i]
        loss += error * error
        values[i, 0] = 0.0 if held else 2 * scale * error / n
    return loss / n


class PolicyGradient(FusedEngine):
    def __init__(self, config: OnPolicyConfig, spaces: Spaces, weights: Weights) -> None:
        super().__init__(config, weights)
        self.discrete, self.normalize_advantage = spaces.discrete, config.normalize_advantage
        self.all = self.add_parameters(*self.parts)
        self.actor, self.acting = self.network("actor"), self.network("actor")
        self.critic, self.valuing = self.network("critic"), self.network("critic")
        log_std = np.zeros((2, 0), np.float32) if spaces.discrete else self.parts["log_std"]
        self._log_std: Floats = log_std[VALUES]
        self._of_log_std: Floats = log_std[GRADIENT]
        self._log_probs = self._advantages = np.zeros(0, np.float32)

    def values(self, observations: Observations) -> Floats:
        return infer(self.valuing, observations).ravel()

    def log_std(self) -> Floats:
        return self._log_std

    def judge(self, observations: Floats, masks: Masks, actions: Floats) -> tuple[Floats, float]:
        """The actions' log-probabilities under the policy as it now is, and its mean entropy."""
        outputs = self.actor(observations)
        if len(self._log_probs) != len(outputs):
            self._log_probs = np.zeros(len(outputs), np.float32)
        if self.discrete:
            return self._log_probs, _categorical(outputs, masks, FORBIDDEN, actions, self._log_probs)
        return self._log_probs, _gaussian(outputs, self._log_std, actions, self._log_probs)

    def judge_backward(self, actions: Floats, of_log_probs: Floats, of_entropy: float) -> None:
        """Finds the policy's gradient from that of what `judge` last gave."""
        if self.discrete:
            _categorical_backward(self.actor.tape.outputs, actions, of_log_probs, of_entropy)
        else:
            _gaussian_backward(self.actor.tape.outputs, self._log_std, self._of_log_std, of_log_probs, of_entropy)
        self.actor.backward()

    def advantages(self, raw: Floats) -> Floats:
        """Standardised, if that is asked for."""
        if not self.normalize_advantage or len(raw) == 1:
            return raw
        if len(self._advantages) != len(raw):
            self._advantages = np.zeros_like(raw)
        _standardize(raw, self._advantages)
        return self._advantages

    def value_loss(
        self, observations: Floats, old: Floats, limit: float | None, returns: Floats, scale: float
    ) -> float:
        """The critic's loss. It also finds the gradient of `scale` times that."""
        loss = _value_loss(self.critic(observations), old, limit or math.inf, returns, scale)
        self.critic.backward()
        return loss

    def record_step(self, loss: float, actor_loss: float, critic_loss: float) -> None:
        self.record(actor_loss=actor_loss, critic_loss=critic_loss, grad_norm=gradient_norm(self.all.state), loss=loss)
