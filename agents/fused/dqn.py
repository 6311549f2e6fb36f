"""DQN, double and dueling: the twin of `algorithms/dqn.py`."""

import math

import numpy as np

from sweep.agents.configs.off_policy import DQNConfig
from sweep.agents.engine import Floats, Observations, Weights
from sweep.agents.environments.spaces import Spaces
from sweep.agents.fused.base import FusedBatch, FusedReplayEngine, infer
from sweep.agents.fused.compiling import Mask, Matrix, Samples, Vector, kernel
from sweep.agents.fused.networks import FusedNetwork, Tape
from sweep.agents.fused.optimizers import Adam, gradient_norm


@kernel
def _dueling(outputs: Samples) -> None:
    """Turns the advantages into action values. The state's value, in the last column, stays."""
    size = outputs.shape[1] - 1
    for i in range(len(outputs)):
        total = 0.0
        for j in range(size):
            total += outputs[i, j]
        for j in range(size):
            outputs[i, j] += outputs[i, size] - total / size


@kernel
def _bootstrap(
    target: Vector, rewards: Vector, discounts: Vector, values: Samples, ranking: Samples, masks: Mask, size: int
) -> None:
    for i in range(len(target)):
        best, highest = 0, -math.inf
        for j in range(size):
            rank = ranking[i, j]
            if (masks.shape[1] == 0 or masks[i, j]) and (rank > highest or math.isnan(rank)):  # as torch's argmax
                best, highest = j, rank
        target[i] = rewards[i] + discounts[i] * values[i, best]


@kernel
def _td_loss(
    values: Samples, actions: Matrix, target: Vector, weights: Vector, errors: Vector, huber: bool, dueling: bool
) -> float:
    """The weighted mean penalty on the taken actions' values. Leaves its gradient with respect to the last layer."""
    n, size = len(values), values.shape[1] - dueling
    loss = 0.0
    for i in range(n):
        action = int(actions[i, 0])
        error = values[i, action] - target[i]
        errors[i] = abs(error)
        if not huber:
            penalty, slope = error * error, 2 * error
        elif abs(error) > 1:
            penalty, slope = abs(error) - 0.5, math.copysign(1.0, error)
        else:
            penalty, slope = 0.5 * error * error, error
        loss += weights[i] * penalty
        gradient = weights[i] * slope / n
        for j in range(size):
            values[i, j] = -gradient / size if dueling else 0.0
        values[i, action] += gradient
        if dueling:
            values[i, size] = gradient
    return loss / n


@kernel
def _mean_taken(values: Samples, actions: Matrix) -> float:
    total = 0.0
    for i in range(len(values)):
        total += values[i, int(actions[i, 0])]
    return total / len(values)


class FusedDQN(FusedReplayEngine):
    def __init__(self, config: DQNConfig, spaces: Spaces, weights: Weights) -> None:
        super().__init__(config, weights)
        self.config, self.action_size = config, spaces.action_size
        self.optimizer = Adam(self.add_parameters("q"), config.learning_rate, config.max_grad_norm)
        self.online, self.acting = self.network("q"), self.network("q")
        self.target_network = self.target_of("q", Tape(self.sizes["q"]))
        self.target = np.zeros(config.batch_size, np.float32)

    def action_values(self, network: FusedNetwork, observations: Floats) -> Floats:
        outputs = network(observations)
        if self.config.dueling:
            _dueling(outputs)
        return outputs

    def act(self, observations: Observations) -> Floats:
        outputs = infer(self.acting, observations)
        if not self.config.dueling:
            return outputs
        _dueling(outputs)
        return outputs[:, :-1].copy()

    def step(self, batch: FusedBatch, lr_scale: float) -> float:
        config = self.config
        self.find_target(batch)
        values = self.action_values(self.online, batch.observations)
        if self.measures.on:
            self.record(q_mean=_mean_taken(values, batch.actions))
        huber = config.loss == "huber"
        loss = _td_loss(values, batch.actions, self.target, batch.weights, batch.errors, huber, config.dueling)
        self.online.backward()
        self.optimizer.step(lr_scale)
        if self.measures.on:
            self.record(grad_norm=gradient_norm(self.optimizer.state))
        return loss

    def find_target(self, batch: FusedBatch) -> None:
        values = self.action_values(self.target_network, batch.next_observations)
        ranking = self.action_values(self.online, batch.next_observations) if self.config.double else values
        _bootstrap(self.target, batch.rewards, batch.discounts, values, ranking, batch.next_masks, self.action_size)

    def update_target(self) -> None:
        self.parameters["q"].move_target(self.config.tau)
