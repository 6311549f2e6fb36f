"""What the agents that learn from replay extend."""

from typing import NamedTuple

from torch import Tensor

from sweep.agents.algorithms.agent import Agent


class Batch(NamedTuple):
    """The replayed transitions of one gradient step, one to a row."""

    observations: Tensor
    actions: Tensor  # numbers in [-1, 1], or one column of indices
    rewards: Tensor  # discounted and summed over up to n_steps
    discounts: Tensor  # on the value of the next observation: gamma ** steps taken, or 0 after termination
    next_observations: Tensor
    next_masks: Tensor  # true for each action that is allowed next
    weights: Tensor  # of each transition in the critic's loss; 1 under uniform replay
    noise: Tensor  # standard normal, shaped (noise_draws, transition, action)


class OffPolicy(Agent):
    noise_draws = 0  # how many standard normal actions per transition `step` needs

    def step(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Takes one gradient step. Returns the critic's loss, and each transition's absolute error as its priority."""
        raise self._missing("step(self, batch)")

    def _update_target(self) -> None:
        self.move_targets(self.config.tau)


class ContinuousOffPolicy(OffPolicy):
    """Replay and action noise. `act` gives each action before its tanh, or means and then log deviations."""


class DiscreteOffPolicy(OffPolicy):
    """Replay and epsilon-greedy exploration. `act` gives each action's value.

    The target networks move by `tau` every `target_update_interval` steps of the environment.
    """
