"""The learner that collects a rollout, estimates its advantages, trains on it and forgets it: PPO and A2C."""

import math
from typing import Any

import numpy as np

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


@kernel
def estimate_advantages(
    table: Matrix, following: Integers, values: Vector, next_values: Vector, gamma: float, lam: float, out: Vector
) -> None:
    """GAE (Schulman et al., 2016). It bootstraps through truncation and the rollout's end, not through termination."""
    for slot in range(len(out) - 1, -1, -1):
        error = table[slot, REWARD] + gamma * table[slot, ALIVE] * next_values[slot] - values[slot]
        out[slot] = error if following[slot] == NONE else error + gamma * lam * out[following[slot]]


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
            self.train(steps / self.total_steps)
            self.stored.clear()

    def train(self, progress: float) -> None:
        config, rollout = self.config, self.rollout()
        orders, clip_scale = np.zeros((0, 0), np.int64), 1.0
        if isinstance(config, EpochsConfig):
            orders = self.orders(config.n_epochs)
        if isinstance(config, PPOConfig):
            clip_scale = remaining(config.clip_range_schedule, progress)
        if not math.isfinite(self.engine.update(rollout, orders, remaining(config.lr_schedule, progress), clip_scale)):
            raise Diverged("the loss is not finite")
        self.log_std = self.engine.log_std()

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
