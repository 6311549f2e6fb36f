"""Soft actor-critic: the twin of `algorithms/sac.py`."""

import math

import numpy as np

from sweep.agents.configs.off_policy import SACConfig
from sweep.agents.engine import LOG_STD_RANGE, Floats, Weights
from sweep.agents.environments.spaces import Spaces
from sweep.agents.fused.base import FusedBatch, mean_of
from sweep.agents.fused.compiling import Matrix, Samples, Vector, kernel
from sweep.agents.fused.critics import FusedActorCritics
from sweep.agents.fused.optimizers import GRADIENT, VALUES, Adam


@kernel
def _squashed_gaussian(
    outputs: Samples, noise: Matrix, low: float, high: float, actions: Matrix, log_probs: Vector
) -> float:
    """Draws `actions` with standard normal `noise`, and gives their log-probabilities; returns the mean of those."""
    n, size = len(actions), actions.shape[1]
    total = 0.0
    for i in range(n):
        log_prob = -0.5 * math.log(2 * math.pi) * size
        for j in range(size):
            log_std = outputs[i, size + j]
            log_std = low if log_std < low else high if log_std > high else log_std
            action = 1 - 2 / (math.exp(2 * (outputs[i, j] + math.exp(log_std) * noise[i, j])) + 1)  # tanh
            actions[i, j] = action
            log_prob -= 0.5 * noise[i, j] * noise[i, j] + log_std + math.log(1 - action * action + 1e-6)
        log_probs[i] = log_prob
        total += log_prob
    return total / n


@kernel
def _squashed_gaussian_backward(
    outputs: Samples, noise: Matrix, low: float, high: float, actions: Matrix, of_actions: Samples, of_log_probs: float
) -> None:
    """Overwrites the outputs with their gradient, given that of the actions and that of every log-probability."""
    n, size = actions.shape
    for i in range(n):
        for j in range(size):
            action, log_std = actions[i, j], outputs[i, size + j]
            slope = 1 - action * action
            of_mean = (of_actions[i, j] + of_log_probs * 2 * action / (slope + 1e-6)) * slope
            clamped = log_std < low or log_std > high
            outputs[i, j] = of_mean
            outputs[i, size + j] = 0.0 if clamped else of_mean * math.exp(log_std) * noise[i, j] - of_log_probs


@kernel
def _subtract_entropy_term(values: Samples, log_probs: Vector, temperature: float) -> None:
    for i in range(len(values)):
        values[i, 0] -= temperature * log_probs[i]


@kernel
def _least_backward(values: Samples, least: Matrix) -> None:
    """The gradient of minus the mean of `least`, for one critic: each sample's goes to the first that has its value."""
    for i in range(len(values)):
        chosen = values[i, 0] == least[i, 0]
        values[i, 0] = -1 / len(values) if chosen else 0.0
        least[i, 0] = math.nan if chosen else least[i, 0]


class FusedSAC(FusedActorCritics):
    def __init__(self, config: SACConfig, spaces: Spaces, weights: Weights) -> None:
        super().__init__(config, spaces, weights)
        self.config = config
        self.target_entropy = -spaces.action_size if config.target_entropy == "auto" else config.target_entropy
        if config.ent_coef == "auto":
            self.temperature_optimizer = Adam(self.add_parameters("log_ent_coef"), config.critic_rate, None)
        self.actions = np.zeros((config.batch_size, spaces.action_size), np.float32)
        self.log_probs = np.zeros(config.batch_size, np.float32)
        self.least = np.zeros((config.batch_size, 1), np.float32)

    def step(self, batch: FusedBatch, lr_scale: float) -> float:
        fixed = self.config.ent_coef
        temperature = float(np.exp(self.parts["log_ent_coef"][VALUES, 0])) if fixed == "auto" else fixed
        loss = self.train_critics(batch, self.next_values(batch, temperature), 0.5, lr_scale)
        mean_log_prob = self.train_actor(batch, temperature, lr_scale)
        if fixed == "auto":
            self.parts["log_ent_coef"][GRADIENT, 0] = -(mean_log_prob + self.target_entropy)
            self.temperature_optimizer.step(lr_scale)
        if self.updates % self.config.target_update_interval == 0:
            for parameters in self.critic_parameters:
                parameters.move_target(self.config.tau)
        return loss

    def next_values(self, batch: FusedBatch, temperature: float) -> Floats:
        outputs = self.actor(batch.next_observations)
        _squashed_gaussian(outputs, batch.noise[1], *LOG_STD_RANGE, self.actions, self.log_probs)
        values = self.least_target_value(batch.next_observations, self.actions)
        _subtract_entropy_term(values, self.log_probs, temperature)
        return values

    def train_actor(self, batch: FusedBatch, temperature: float, lr_scale: float) -> float:
        """The loss is the mean of temperature × log-probability − least value. Returns the mean log-probability."""
        outputs, noise = self.actor(batch.observations), batch.noise[0]
        mean_log_prob = _squashed_gaussian(outputs, noise, *LOG_STD_RANGE, self.actions, self.log_probs)
        self.find_least_value(batch.observations)
        if self.measures.on:
            loss = temperature * mean_log_prob - mean_of(self.least)
            self.record(actor_loss=loss, entropy=-mean_log_prob, temperature=temperature)
        of_actions = self.value_gradient()
        _squashed_gaussian_backward(outputs, noise, *LOG_STD_RANGE, self.actions, of_actions, temperature / len(noise))
        self.step_actor(lr_scale)
        return mean_log_prob

    def find_least_value(self, observations: Floats) -> None:
        self.least.fill(np.inf)
        for critic in self.critics:
            np.minimum(self.least, critic(observations, self.actions), out=self.least)

    def value_gradient(self) -> Floats:
        """The gradient, with respect to the actions, of minus the mean of the critics' least value."""
        for critic in self.critics:
            _least_backward(critic.tape.outputs, self.least)
        total = self.critics[0].backward_to_actions(self.action_size)
        for critic in self.critics[1:]:
            total += critic.backward_to_actions(self.action_size)
        return total
