"""The interface behind which both engines compute, and the arrays that cross it.

An engine is built as `Engine(config, spaces, weights)` and does arithmetic only. Experience, exploration and every
random number are the learner's, so two engines given the same arrays must agree. Arrays are C-contiguous, and float32
but for images (uint8), masks (bool) and indices (int64). A discrete action is its index, in one column. Masks have no
columns where the environment has none.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from sweep.agents.measures import Values

Floats = NDArray[np.float32]
Indices = NDArray[np.int64]
Masks = NDArray[np.bool_]
Observations = NDArray[Any]
Actions = NDArray[Any]
Weights = dict[str, Floats]

FORBIDDEN = -1e8  # the logit of a masked action: its probability is 0, yet p log p stays finite
LOG_STD_RANGE = (-20.0, 2.0)  # of SAC's actor


class Diverged(Exception):
    """A loss, an action or a weight is no longer finite."""


class Batches(NamedTuple):
    """Replayed transitions for several gradient steps. The first two axes are (step, transition)."""

    observations: Observations
    actions: Floats
    rewards: Floats  # discounted and summed over up to n_steps
    discounts: Floats  # on the value of the next observation: gamma ** steps taken, or 0 after termination
    next_observations: Observations
    next_masks: Masks
    weights: Floats  # of each transition in the critic's loss; 1 under uniform replay
    errors: Floats  # written by the engine: the absolute TD errors, averaged over the critics


class Rollout(NamedTuple):
    """The transitions since the last update, with what the policy then made of them."""

    observations: Observations
    masks: Masks
    actions: Floats
    log_probs: Floats  # empty for A2C, which needs none
    values: Floats
    advantages: Floats
    returns: Floats


class Engine(Protocol):
    def act(self, observations: Observations) -> Floats:
        """The acting network's last layer, unsquashed, for any number of rows. The next call may overwrite it.

        That is an action before its tanh (DDPG, TD3), means and then log deviations (SAC), action values (DQN, with a
        dueling head already combined), or logits or means (PPO, A2C).
        """

    def weights(self) -> Weights:
        """The trained weights, under the names that the engine was built from."""

    def take_measures(self) -> Values:
        """What the measured gradient steps have recorded since the last call. Measuring changes no bit of training."""

    def save(self) -> Mapping[str, NDArray[Any]]:
        """All that training depends on, in the engine's own layout."""

    def load(self, saved: Mapping[str, NDArray[Any]]) -> None: ...


class OffPolicyEngine(Engine, Protocol):
    def update(self, batches: Batches, noise: Floats, lr_scale: float, measured: int = 0) -> float:
        """Takes a gradient step per batch, and returns the sum of the critic's losses. It measures the last `measured`.

        `noise` is standard normal, shaped (step, draw, transition, action). TD3 has one draw, for the target's action;
        SAC two, for the action and the next; DDPG and DQN none.
        """


class QEngine(OffPolicyEngine, Protocol):
    def update_target(self) -> None:
        """Moves the target network by tau. DQN counts this in environment steps, so its learner says when."""


class OnPolicyEngine(Engine, Protocol):
    def values(self, observations: Observations) -> Floats:
        """One value per row. The next call may overwrite them."""

    def log_std(self) -> Floats:
        """The log deviation of each continuous action; empty for discrete ones."""

    def update(self, rollout: Rollout, orders: Indices, lr_scale: float, clip_scale: float, measured: int = 0) -> float:
        """Learns from a rollout, and returns the sum of the losses of its gradient steps.

        PPO cuts each row of `orders`, an epoch's permutation, into batches. A2C takes one step on the whole.
        It measures the last `measured` of these passes, and each metric keeps its values from the last that it made.
        """
