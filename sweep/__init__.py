"""Hyperparameter sweeps for reinforcement learning. What this module exports is the whole public API."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sweep.agents.algorithms.a2c import A2C
    from sweep.agents.algorithms.agent import hyperparameter
    from sweep.agents.algorithms.dqn import DQN
    from sweep.agents.algorithms.off_policy import Batch, ContinuousOffPolicy, DiscreteOffPolicy
    from sweep.agents.algorithms.on_policy import Minibatch, OnPolicy
    from sweep.agents.algorithms.ppo import PPO
    from sweep.agents.algorithms.sac import SAC
    from sweep.agents.algorithms.td3 import DDPG, TD3
    from sweep.agents.policy import Policy, load_policy
    from sweep.api import Comparison, Results, ResultsWarning, compare, confirm, load, run
    from sweep.search_spaces.problems import Refused
    from sweep.trainers.function import TrainingRun

__all__ = [
    "A2C",
    "DDPG",
    "DQN",
    "PPO",
    "SAC",
    "TD3",
    "Batch",
    "Comparison",
    "ContinuousOffPolicy",
    "DiscreteOffPolicy",
    "Minibatch",
    "OnPolicy",
    "Policy",
    "Refused",
    "Results",
    "ResultsWarning",
    "TrainingRun",
    "compare",
    "confirm",
    "hyperparameter",
    "load",
    "load_policy",
    "run",
]

# Imported on first use, because every worker and `sweep --help` import this module. The other names are in `api`.
_HOMES = {
    "agents.algorithms.a2c": ["A2C"],
    "agents.algorithms.agent": ["hyperparameter"],
    "agents.algorithms.dqn": ["DQN"],
    "agents.algorithms.off_policy": ["Batch", "ContinuousOffPolicy", "DiscreteOffPolicy"],
    "agents.algorithms.on_policy": ["Minibatch", "OnPolicy"],
    "agents.algorithms.ppo": ["PPO"],
    "agents.algorithms.sac": ["SAC"],
    "agents.algorithms.td3": ["DDPG", "TD3"],
    "agents.policy": ["Policy", "load_policy"],
    "search_spaces.problems": ["Refused"],
    "trainers.function": ["TrainingRun"],
}

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'sweep' has no attribute {name!r}")
        home = next((module for module, names in _HOMES.items() if name in names), "api")
        return getattr(importlib.import_module(f"sweep.{home}"), name)

    def __dir__():
        return [*globals(), *__all__]
