"""The hyperparameters of tabular Q-learning."""

from pydantic import Field

from sweep.agents.configs.base import EpsilonGreedyConfig
from sweep.agents.configs.fields import PositiveFraction, Real


class QLearningConfig(EpsilonGreedyConfig):
    """Tabular Q-learning, for discrete observations and actions."""

    learning_rate: PositiveFraction = Field(0.1, description="How far a value moves towards its target.")
    initial_q: Real = Field(0.0, description="Every value at the start; a high one drives exploration.")
