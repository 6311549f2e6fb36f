"""Running statistics that standardise observations and scale rewards, as Stable-Baselines3's VecNormalize does."""

import math
from typing import Any

import numpy as np

from sweep.agents.engine import Floats, Weights
from sweep.agents.environments.scenes import Step
from sweep.agents.fused.compiling import Doubles, Matrix, Vector, inner, kernel
from sweep.agents.learners.transitions import Flags
from sweep.agents.policy import NORMALIZED_LIMIT

PRIOR_COUNT, EPSILON = 1e-4, 1e-8


@inner
def _absorb(means: Doubles, variances: Doubles, column: int, count: float, value: float) -> None:
    """Welford's update; `count` includes this value."""
    before = value - means[column]
    means[column] += before / count
    variances[column] += (before * (value - means[column]) - variances[column]) / count


@inner
def _scaled(value: float, variance: float) -> float:
    scaled = value / math.sqrt(variance + EPSILON)
    return math.copysign(NORMALIZED_LIMIT, scaled) if abs(scaled) > NORMALIZED_LIMIT else scaled


@kernel
def _observe(means: Doubles, variances: Doubles, count: float, observations: Matrix, valid: Flags) -> float:
    for row in range(len(valid)):
        if valid[row]:
            count += 1
            for column in range(len(means)):
                _absorb(means, variances, column, count, observations[row, column])
    return count


@kernel
def _standardize(means: Doubles, variances: Doubles, observations: Matrix, out: Matrix) -> None:
    for row in range(len(out)):
        for column in range(len(means)):
            out[row, column] = _scaled(observations[row, column] - means[column], variances[column])


@kernel
def _scale_rewards(
    means: Doubles,
    variances: Doubles,
    count: float,
    returns: Doubles,
    gamma: float,
    rewards: Vector,
    ended: Flags,
    valid: Flags,
    out: Vector,
) -> float:
    for row in range(len(valid)):
        if valid[row]:
            count += 1
            returns[row] = gamma * returns[row] + rewards[row]
            _absorb(means, variances, 0, count, returns[row])
        if ended[row]:
            returns[row] = 0
    for row in range(len(valid)):
        out[row] = _scaled(rewards[row], variances[0])
    return count


class Moments:
    def __init__(self, size: int) -> None:
        self.means, self.variances, self.count = np.zeros(size), np.ones(size), PRIOR_COUNT

    def state(self) -> dict[str, Any]:
        return {"means": self.means, "variances": self.variances, "count": self.count}

    def restore(self, state: dict[str, Any]) -> None:
        self.means, self.variances, self.count = state["means"], state["variances"], state["count"]


class ObservationNormalizer(Moments):
    def __init__(self, rows: int, size: int) -> None:
        super().__init__(size)
        self.acted_on, self.following = np.zeros((rows, size), np.float32), np.zeros((rows, size), np.float32)

    def before(self, observations: Floats) -> Floats:
        _standardize(self.means, self.variances, observations, self.acted_on)
        return self.acted_on

    def after(self, step: Step) -> tuple[Floats, Floats]:
        """The step's observations as the policy saw them, and the next ones as it will see them."""
        self.count = _observe(self.means, self.variances, self.count, step.observations, step.valid)
        _standardize(self.means, self.variances, step.next_observations, self.following)
        return self.acted_on, self.following

    def frozen(self) -> Weights:
        deviations = np.sqrt(self.variances + EPSILON)
        return {"observation_mean": self.means.astype(np.float32), "observation_std": deviations.astype(np.float32)}


class RewardScaler(Moments):
    def __init__(self, rows: int, gamma: float) -> None:
        super().__init__(1)
        self.gamma, self.returns, self.out = gamma, np.zeros(rows), np.zeros(rows, np.float32)

    def scale(self, step: Step) -> Floats:
        ended = step.terminated | step.truncated
        self.count = _scale_rewards(
            self.means, self.variances, self.count, self.returns, self.gamma, step.rewards, ended, step.valid, self.out
        )
        return self.out

    def state(self) -> dict[str, Any]:
        return super().state() | {"returns": self.returns}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.returns = state["returns"]
