"""The learner that collects a rollout, estimates its advantages, trains on it and forgets it: PPO and A2C."""

import math
from typing import Any

import numpy as np

from sweep.agents.configs.custom import CustomConfig
from sweep.agents.configs.on_policy import EpochsConfig, OnPolicyConfig, PPOConfig
from sweep.agents.engine import (
    FORBIDDEN,
    Actions,
    Diverged,
    Floats,
    Indices,
    Masks,
    Observations,
    OnPolicyEngine,
    Rollout,
    Weights,
)
from sweep.agents.environments.scenes import Step
from sweep.agents.environments.spaces import Spaces
from sweep.agents.fused.compiling import Integers, Matrix, Vector, kernel
from sweep.agents.learners.base import Composite, remaining
from sweep.agents.learners.exploration import ContinuousChoice, DiscreteChoice
from sweep.agents.learners.normalization import ObservationNormalizer, RewardScaler
from sweep.agents.learners.transitions import ALIVE, FIRST, NONE, REWARD, Transitions
from sweep.agents.measures import MEASURED_STEPS, Measures, Values


@kernel
def estimate_advantages(
    table: Matrix, following: Integers, values: Vector, next_values: Vector, gamma: float, lam: float, out: Vector
) -> None:
    """GAE (Schulman et al., 2016). It bootstraps through truncation and the rollout's end, not through termination."""
    for slot in range(len(out) - 1, -1, -1):
        error = table[slot, REWARD] + gamma * table[slot, ALIVE] * next_values[slot] - values[slot]
        out[slot] = error if following[slot] == NONE else error + gamma * lam * out[following[slot]]


@kernel
def explained_variance(values: Vector, returns: Vector) -> float:
    """1 − Var(returns − values) / Var(returns), or NaN if the returns don't vary."""
    mean, mean_error, spread, unexplained = 0.0, 0.0, 0.0, 0.0
    for i in range(len(returns)):
        mean += returns[i]
        mean_error += returns[i] - values[i]
    for i in range(len(returns)):
        spread += (returns[i] - mean / len(returns)) ** 2
        unexplained += (returns[i] - values[i] - mean_error / len(returns)) ** 2
    return 1 - unexplained / spread if spread > 0 else math.nan


def categorical_log_probs(logits: Floats, masks: Masks, actions: Floats) -> Floats:
    logits = np.where(masks, logits, np.float32(FORBIDDEN)) if masks.size else logits
    shifted = logits - logits.max(1, keepdims=True)
    taken = np.take_along_axis(shifted, actions.astype(np.int64), 1).ravel()
    return np.asarray(taken - np.log(np.exp(shifted).sum(1)), np.float32)


def gaussian_log_probs(means: Floats, log_std: Floats, actions: Floats) -> Floats:
    each = -0.5 * ((actions - means) / np.exp(log_std)) ** 2 - log_std - 0.5 * math.log(2 * math.pi)
    return np.asarray(each.sum(1), np.float32)


class OnPolicyLearner(Composite):
    def __init__(
        self,
        config: OnPolicyConfig,
        engine: OnPolicyEngine,
        spaces: Spaces,
        rows: int,
        steps: int,
        seeds: np.random.SeedSequence,
    ) -> None:
        choice_seeds, order_seeds = seeds.spawn(2)
        self.config, self.engine, self.spaces, self.total_steps = config, engine, spaces, steps
        self.period = config.n_steps * rows
        self.stored = Transitions(spaces, min(self.period, steps + rows), rows)
        self.choice = (DiscreteChoice if spaces.discrete else ContinuousChoice)(rows, spaces.action_size, choice_seeds)
        self.shuffler = np.random.default_rng(order_seeds)
        self.log_std = engine.log_std()
        self.normalizer = ObservationNormalizer(rows, *spaces.shape) if config.norm_obs and not spaces.image else None
        self.scaler = RewardScaler(rows, config.gamma) if config.norm_reward else None
        parts = {"stored": self.stored, "choice": self.choice, "normalizer": self.normalizer, "scaler": self.scaler}
        self.parts = {name: part for name, part in parts.items() if part is not None}
        self.measures, self.measured_after = Measures(), math.inf

    def measure_before(self, steps: int) -> None:
        updates = 1 if isinstance(self.config, EpochsConfig) else MEASURED_STEPS
        self.measured_after = steps - updates * self.period

    def take_measures(self) -> Values:
        return self.measures.take()

    def exploration(self, steps: int) -> dict[str, float]:
        return {}  # the entropy says it

    def explore(self, observations: Observations, masks: Masks | None, steps: int) -> Actions:
        outputs = self.engine.act(self.normalizer.before(observations) if self.normalizer else observations)
        if isinstance(self.choice, DiscreteChoice):
            return self.choice.sample(outputs, masks)
        return self.choice.sample(outputs, self.log_std)

    def learn(self, step: Step, steps: int) -> None:
        observations, next_observations = step.observations, step.next_observations
        if self.normalizer:
            observations, next_observations = self.normalizer.after(step)
        rewards = self.scaler.scale(step) if self.scaler else step.rewards
        self.stored.add(step, observations, next_observations, self.choice.kept, step.masks, rewards)
        if steps % self.period == 0 and len(self.stored):  # a vector environment's step may hold only resets
            self.train(steps / self.total_steps, measuring=steps > self.measured_after)
            self.stored.clear()

    def train(self, progress: float, *, measuring: bool) -> None:
        config, rollout = self.config, self.rollout()
        orders, clip_scale = np.zeros((0, 0), np.int64), 1.0
        if isinstance(config, EpochsConfig):
            orders = self.orders(config.n_epochs)
        if isinstance(config, PPOConfig):
            clip_scale = remaining(config.clip_range_schedule, progress)
        lr_scale, measured = remaining(config.lr_schedule, progress), self.measured_passes() if measuring else 0
        if not math.isfinite(self.engine.update(rollout, orders, lr_scale, clip_scale, measured)):
            raise Diverged("the loss is not finite")
        self.log_std = self.engine.log_std()
        if measuring:
            self.measures.extend(self.engine.take_measures())
            if not math.isnan(explained := explained_variance(rollout.values, rollout.returns)):
                self.measures.add("explained_variance", explained)

    def measured_passes(self) -> int:
        """Only the last pass counts, but where an update can end early, any pass may be the last."""
        may_stop = isinstance(self.config, CustomConfig) or getattr(self.config, "target_kl", None) is not None
        return getattr(self.config, "n_epochs", 1) if may_stop else 1

    def orders(self, epochs: int) -> Indices:
        return np.stack([self.shuffler.permutation(len(self.stored)) for _ in range(epochs)])

    def rollout(self) -> Rollout:
        """The weights have not changed since it began, so the networks judge all of it now, in one batch."""
        config, stored = self.config, self.stored
        table, start = stored.table[: len(stored)], FIRST + 2 * stored.observation_size
        observations = self.observations(following=False)
        actions = table[:, start : start + stored.action_size].copy()
        masks = table[:, start + stored.action_size :] != 0
        values = self.engine.values(observations).copy()
        next_values, advantages = self.engine.values(self.observations(following=True)), np.empty_like(values)
        estimate_advantages(table, stored.following, values, next_values, config.gamma, config.gae_lambda, advantages)
        log_probs = self.log_probs(observations, masks, actions) if isinstance(config, EpochsConfig) else values[:0]
        return Rollout(observations, masks, actions, log_probs, values, advantages, advantages + values)

    def observations(self, *, following: bool) -> Observations:
        stored = self.stored
        if stored.frames is None:
            start = FIRST + following * stored.observation_size
            return stored.table[: len(stored), start : start + stored.observation_size].copy()
        images = np.empty((len(stored), *self.spaces.shape), np.uint8)
        stored.frames.gather(np.arange(len(stored)), images, following=following)
        return images

    def log_probs(self, observations: Observations, masks: Masks, actions: Floats) -> Floats:
        outputs = self.engine.act(observations)
        if self.spaces.discrete:
            return categorical_log_probs(outputs, masks, actions)
        return gaussian_log_probs(outputs, self.log_std, actions)

    def weights(self) -> Weights:
        return self.engine.weights() | (self.normalizer.frozen() if self.normalizer else {})

    def state(self) -> dict[str, Any]:
        return super().state() | {"engine": dict(self.engine.save()), "shuffler": self.shuffler.bit_generator.state}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.engine.load(state["engine"])
        self.shuffler.bit_generator.state = state["shuffler"]
        self.log_std = self.engine.log_std()
