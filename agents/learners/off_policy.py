"""The learners that store every transition and train on replayed batches."""

import math
import sys
from typing import Any

import numpy as np

from sweep.agents.configs.off_policy import ContinuousConfig, DiscreteConfig, OffPolicyConfig, SACConfig, TD3Config
from sweep.agents.engine import Actions, Diverged, Floats, Masks, Observations, OffPolicyEngine, QEngine, Weights
from sweep.agents.environments.scenes import Step
from sweep.agents.environments.spaces import Spaces
from sweep.agents.learners import streams
from sweep.agents.learners.base import Composite, remaining
from sweep.agents.learners.exploration import ActionNoise, ContinuousChoice, DiscreteChoice
from sweep.agents.learners.replay import Replay
from sweep.agents.measures import MEASURED_STEPS, Values


def noise_draws(config: OffPolicyConfig) -> int:
    """How many standard normal actions per transition a gradient step needs."""
    if isinstance(config, SACConfig):
        return 2
    return int(isinstance(config, TD3Config) and config.target_policy_noise > 0)


class OffPolicyLearner(Composite):
    def __init__(
        self,
        config: OffPolicyConfig,
        engine: OffPolicyEngine,
        spaces: Spaces,
        rows: int,
        steps: int,
        seeds: np.random.SeedSequence,
    ) -> None:
        replay_seeds, update_seeds = seeds.spawn(2)
        self.config, self.engine, self.rows, self.total_steps = config, engine, rows, steps
        self.replay = Replay(config, spaces, rows, steps, replay_seeds)
        self.normals = streams.Stream(streams.normal, update_seeds)
        draws = getattr(engine, "noise_draws", noise_draws(config))  # a torch agent says so itself
        self.noise_shape = (draws, config.batch_size, spaces.action_size)
        self.noise_size = math.prod(self.noise_shape)
        self.period = config.train_freq * rows
        self.gradient_steps = self.period if config.gradient_steps == -1 else config.gradient_steps
        self.parts = {"replay": self.replay, "normals": self.normals}
        self.measured_steps = max(MEASURED_STEPS, getattr(config, "policy_delay", 1))  # so the actor's is among them
        self.next_point = sys.maxsize

    def measure_before(self, steps: int) -> None:
        self.next_point = steps

    def take_measures(self) -> Values:
        return self.engine.take_measures()

    def remember_and_train(self, step: Step, actions: Floats, steps: int) -> None:
        self.replay.stored.add(step, step.observations, step.next_observations, actions, step.next_masks, step.rewards)
        if steps % self.period == 0 and steps > self.config.learning_starts:
            to_come = (self.next_point - steps) // self.period * self.gradient_steps if steps < self.next_point else 0
            self.train(steps / self.total_steps, self.measured_steps - to_come)

    def train(self, progress: float, measured: int) -> None:
        """The last `measured` gradient steps are measured."""
        replay, lr_scale = self.replay, remaining(self.config.lr_schedule, progress)
        for taken in range(0, self.gradient_steps, replay.most_batches):
            count = min(replay.most_batches, self.gradient_steps - taken)
            sample = replay.sample(count, progress)
            noise = self.normals.take(count * self.noise_size).reshape(count, *self.noise_shape)
            later = self.gradient_steps - taken - count
            if not math.isfinite(self.engine.update(sample.batches, noise, lr_scale, measured - later)):
                raise Diverged("the loss is not finite")
            replay.revise(sample)

    def weights(self) -> Weights:
        return self.engine.weights()

    def state(self) -> dict[str, Any]:
        return super().state() | {"engine": dict(self.engine.save())}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.engine.load(state["engine"])


class ContinuousLearner(OffPolicyLearner):
    """DDPG, TD3 and SAC."""

    def __init__(
        self,
        config: ContinuousConfig,
        engine: OffPolicyEngine,
        spaces: Spaces,
        rows: int,
        steps: int,
        seeds: np.random.SeedSequence,
    ) -> None:
        super().__init__(config, engine, spaces, rows, steps, seeds)
        choice_seeds, noise_seeds = seeds.spawn(2)
        self.choice = ContinuousChoice(rows, spaces.action_size, choice_seeds)
        self.noise = ActionNoise(config, rows, spaces.action_size, noise_seeds)
        self.parts |= {"choice": self.choice, "noise": self.noise}

    def explore(self, observations: Observations, masks: Masks | None, steps: int) -> Actions:
        if steps < self.config.learning_starts:
            return self.choice.at_random()
        scale = self.noise.scale(steps / self.total_steps)
        return self.choice.squash(self.engine.act(observations), self.noise.draw(), scale)

    def exploration(self, steps: int) -> dict[str, float]:
        noisy = self.noise.first or self.noise.final
        return {"noise_scale": self.noise.scale(steps / self.total_steps)} if noisy else {}

    def learn(self, step: Step, steps: int) -> None:
        self.noise.forget_ended(step)
        self.remember_and_train(step, self.choice.kept, steps)


class DQNLearner(OffPolicyLearner):
    config: DiscreteConfig
    engine: QEngine

    def __init__(
        self,
        config: DiscreteConfig,
        engine: QEngine,
        spaces: Spaces,
        rows: int,
        steps: int,
        seeds: np.random.SeedSequence,
    ) -> None:
        super().__init__(config, engine, spaces, rows, steps, seeds)
        self.choice = DiscreteChoice(rows, spaces.action_size, *seeds.spawn(1))
        self.target_period = max(config.target_update_interval // rows, 1) * rows
        self.parts["choice"] = self.choice

    def explore(self, observations: Observations, masks: Masks | None, steps: int) -> Actions:
        if steps < self.config.learning_starts:
            return self.choice.at_random(masks)
        epsilon = self.config.epsilon(steps / self.total_steps)
        return self.choice.epsilon_greedy(self.engine.act(observations), masks, epsilon)

    def exploration(self, steps: int) -> dict[str, float]:
        at_random = steps < self.config.learning_starts
        return {"exploration_rate": 1.0 if at_random else self.config.epsilon(steps / self.total_steps)}

    def learn(self, step: Step, steps: int) -> None:
        if steps % self.target_period == 0:
            self.engine.update_target()
        self.remember_and_train(step, self.choice.kept, steps)
