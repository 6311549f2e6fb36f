"""From a network's outputs to the actions tried in training."""

import math
from typing import Any

import numpy as np

from sweep.agents.configs.off_policy import ContinuousConfig
from sweep.agents.engine import LOG_STD_RANGE, Actions, Diverged, Floats, Masks
from sweep.agents.environments.scenes import Step
from sweep.agents.fused.compiling import Doubles, Integers, Mask, Matrix, Vector, inner, kernel
from sweep.agents.learners import streams
from sweep.agents.learners.base import no_masks

MIN_LOG_STD, MAX_LOG_STD = LOG_STD_RANGE


@inner
def _allowed(masks: Mask, row: int, action: int) -> bool:
    return bool(masks.shape[1] == 0 or masks[row, action])


@inner
def _best(values: Matrix, masks: Mask, row: int) -> float:
    """The highest allowed value, or NaN if any value is not finite."""
    best = -math.inf
    for action in range(values.shape[1]):
        if not math.isfinite(values[row, action]):
            return math.nan
        if _allowed(masks, row, action):
            best = max(best, values[row, action])
    return best


@kernel
def _epsilon_greedy(values: Matrix, masks: Mask, epsilon: float, draws: Doubles, out: Integers, kept: Matrix) -> bool:
    """Draws evenly among the best allowed actions or, with chance epsilon, among all allowed."""
    for row in range(len(out)):
        floor = _best(values, masks, row)
        if math.isnan(floor):
            return False
        if draws[2 * row] < epsilon:
            floor = -math.inf
        candidates = 0
        for action in range(values.shape[1]):
            candidates += _allowed(masks, row, action) and values[row, action] >= floor
        skip = int(draws[2 * row + 1] * candidates)
        for action in range(values.shape[1]):
            if _allowed(masks, row, action) and values[row, action] >= floor:
                if skip == 0:
                    out[row] = kept[row, 0] = action
                skip -= 1
    return True


@kernel
def _categorical(logits: Matrix, masks: Mask, draws: Doubles, out: Integers, kept: Matrix) -> bool:
    for row in range(len(out)):
        best, total = _best(logits, masks, row), 0.0
        if math.isnan(best):
            return False
        for action in range(logits.shape[1]):
            if _allowed(masks, row, action):
                total += math.exp(logits[row, action] - best)
        left = draws[row] * total
        for action in range(logits.shape[1]):
            if _allowed(masks, row, action) and left >= 0:
                out[row] = kept[row, 0] = action
                left -= math.exp(logits[row, action] - best)
    return True


@kernel
def _gaussian(means: Matrix, log_std: Vector, draws: Vector, out: Matrix) -> bool:
    rows, size = out.shape
    for row in range(rows):
        for column in range(size):
            out[row, column] = means[row, column] + math.exp(log_std[column]) * draws[row * size + column]
            if not math.isfinite(out[row, column]):
                return False
    return True


@kernel
def _squash(outputs: Matrix, draws: Vector, noise: Vector, scale: float, out: Matrix) -> bool:
    """tanh of the outputs, or of a draw around them if they come with log deviations, plus noise, within bounds."""
    rows, size = out.shape
    for row in range(rows):
        for column in range(size):
            value, flat = outputs[row, column], row * size + column
            if outputs.shape[1] > size:
                value += math.exp(min(max(outputs[row, size + column], MIN_LOG_STD), MAX_LOG_STD)) * draws[flat]
            if not math.isfinite(value):
                return False
            out[row, column] = min(max(math.tanh(value) + scale * noise[flat], -1.0), 1.0)
    return True


class DiscreteChoice:
    """Chooses among the allowed actions. `kept` holds the latest choice as experience stores it."""

    def __init__(self, rows: int, size: int, seeds: np.random.SeedSequence) -> None:
        self.draws = streams.Stream(streams.uniform, seeds)
        self.actions, self.kept = np.zeros(rows, np.int64), np.zeros((rows, 1), np.float32)
        self.rows, self.ties, self.no_masks = rows, np.zeros((rows, size), np.float32), no_masks(rows)

    def at_random(self, masks: Masks | None) -> Actions:
        return self.epsilon_greedy(self.ties, masks, 1.0)

    def epsilon_greedy(self, values: Floats, masks: Masks | None, epsilon: float) -> Actions:
        masks = self.no_masks if masks is None else masks
        if not _epsilon_greedy(values, masks, epsilon, self.draws.take(2 * self.rows), self.actions, self.kept):
            raise Diverged("an action's value is not finite")
        return self.actions

    def sample(self, logits: Floats, masks: Masks | None) -> Actions:
        masks = self.no_masks if masks is None else masks
        if not _categorical(logits, masks, self.draws.take(self.rows), self.actions, self.kept):
            raise Diverged("an action's logit is not finite")
        return self.actions

    def state(self) -> dict[str, Any]:
        return self.draws.state()

    def restore(self, state: dict[str, Any]) -> None:
        self.draws.restore(state)


class ContinuousChoice:
    """Chooses actions scaled to [-1, 1]. `kept` holds the latest choice."""

    def __init__(self, rows: int, size: int, seeds: np.random.SeedSequence) -> None:
        self.uniforms = streams.Stream(streams.uniform, *seeds.spawn(1))
        self.normals = streams.Stream(streams.normal, *seeds.spawn(1))
        self.kept, self.size = np.zeros((rows, size), np.float32), rows * size

    def at_random(self, masks: Masks | None = None) -> Actions:
        self.kept[:] = 2 * self.uniforms.take(self.size).reshape(self.kept.shape) - 1
        return self.kept

    def sample(self, means: Floats, log_std: Floats) -> Actions:
        """Unbounded, so that its density is the Gaussian's; the environment clips it."""
        if not _gaussian(means, log_std, self.normals.take(self.size), self.kept):
            raise Diverged("an action is not finite")
        return self.kept

    def squash(self, outputs: Floats, noise: Floats, scale: float) -> Actions:
        if not _squash(outputs, self.normals.take(self.size), noise, scale, self.kept):
            raise Diverged("an action is not finite")
        return self.kept

    def state(self) -> dict[str, Any]:
        return {"uniforms": self.uniforms.state(), "normals": self.normals.state()}

    def restore(self, state: dict[str, Any]) -> None:
        self.uniforms.restore(state["uniforms"])
        self.normals.restore(state["normals"])


class ActionNoise:
    """Noise of unit scale for every row and action, flat, and the scale that it has at each point of the run."""

    def __init__(self, config: ContinuousConfig, rows: int, size: int, seeds: np.random.SeedSequence) -> None:
        self.draws = streams.Stream(
            streams.levy(config.levy_alpha) if config.noise == "levy" else streams.normal, seeds
        )
        self.correlated = config.noise == "ou"
        self.keep, self.gain = np.float32(1 - config.ou_theta * config.ou_dt), np.float32(math.sqrt(config.ou_dt))
        self.level, self.rows = np.zeros(rows * size, np.float32), rows
        final = config.noise_scale if config.noise_final_scale is None else config.noise_final_scale
        self.first, self.final = (0.0, 0.0) if config.noise == "none" else (config.noise_scale, final)

    def scale(self, progress: float) -> float:
        return self.first + (self.final - self.first) * progress

    def draw(self) -> Floats:
        draws: Floats = self.draws.take(len(self.level))
        if not self.correlated:
            return draws
        self.level = self.keep * self.level + self.gain * draws
        return self.level

    def forget_ended(self, step: Step) -> None:
        if self.correlated:
            self.level.reshape(self.rows, -1)[step.terminated | step.truncated] = 0

    def state(self) -> dict[str, Any]:
        return {"draws": self.draws.state(), "level": self.level}

    def restore(self, state: dict[str, Any]) -> None:
        self.draws.restore(state["draws"])
        self.level = state["level"]
