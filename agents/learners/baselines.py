"""The agents without a network: tabular Q-learning (Watkins, 1989), and random actions."""

from typing import Any

import numpy as np

from sweep.agents.configs.tabular import QLearningConfig
from sweep.agents.engine import Actions, Masks, Observations, Weights
from sweep.agents.environments.scenes import Step
from sweep.agents.environments.spaces import Spaces
from sweep.agents.learners.base import Composite, remaining
from sweep.agents.learners.exploration import ContinuousChoice, DiscreteChoice
from sweep.agents.measures import Values


class Unmeasured:
    """A learner without gradient steps."""

    def measure_before(self, steps: int) -> None:
        pass

    def take_measures(self) -> Values:
        return {}

    def exploration(self, steps: int) -> dict[str, float]:
        return {}


class QLearner(Unmeasured):
    def __init__(
        self, config: QLearningConfig, spaces: Spaces, rows: int, steps: int, seeds: np.random.SeedSequence
    ) -> None:
        assert spaces.n_states is not None
        self.config, self.spaces, self.total_steps = config, spaces, steps
        self.table = np.full((spaces.n_states, spaces.action_size), config.initial_q, np.float32)
        self.choice = DiscreteChoice(rows, spaces.action_size, seeds)
        self.states = np.zeros(rows, np.intp)

    def explore(self, observations: Observations, masks: Masks | None, steps: int) -> Actions:
        self.states = self.spaces.state_index(observations)
        return self.choice.epsilon_greedy(self.table[self.states], masks, self.config.epsilon(steps / self.total_steps))

    def learn(self, step: Step, steps: int) -> None:
        rate = self.config.learning_rate * remaining(self.config.lr_schedule, steps / self.total_steps)
        next_values = self.table[self.spaces.state_index(step.next_observations)]
        if step.next_masks is not None:
            next_values[~step.next_masks] = -np.inf
        targets = step.rewards + self.config.gamma * ~step.terminated * next_values.max(1)
        for row in np.flatnonzero(step.valid):  # in turn, since two rows may update one cell
            cell = self.states[row], self.choice.actions[row]
            self.table[cell] += rate * (targets[row] - self.table[cell])

    def exploration(self, steps: int) -> dict[str, float]:
        return {"exploration_rate": self.config.epsilon(steps / self.total_steps)}

    def weights(self) -> Weights:
        return {"table": self.table.copy()}

    def state(self) -> dict[str, Any]:
        return {"table": self.table, "choice": self.choice.state()}

    def restore(self, state: dict[str, Any]) -> None:
        self.table = state["table"]
        self.choice.restore(state["choice"])


class RandomLearner(Composite, Unmeasured):
    def __init__(self, spaces: Spaces, rows: int, seeds: np.random.SeedSequence) -> None:
        self.choice = (DiscreteChoice if spaces.discrete else ContinuousChoice)(rows, spaces.action_size, seeds)
        self.parts = {"choice": self.choice}

    def explore(self, observations: Observations, masks: Masks | None, steps: int) -> Actions:
        return self.choice.at_random(masks)

    def learn(self, step: Step, steps: int) -> None:
        pass

    def weights(self) -> Weights:
        return {}
