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

# Imported on first use: every slot process and `sweep --help` come through here.
_HOMES = {
    "A2C": "sweep.agents.algorithms.a2c",
    "Batch": "sweep.agents.algorithms.off_policy",
    "ContinuousOffPolicy": "sweep.agents.algorithms.off_policy",
    "DDPG": "sweep.agents.algorithms.td3",
    "DQN": "sweep.agents.algorithms.dqn",
    "DiscreteOffPolicy": "sweep.agents.algorithms.off_policy",
    "Minibatch": "sweep.agents.algorithms.on_policy",
    "OnPolicy": "sweep.agents.algorithms.on_policy",
    "PPO": "sweep.agents.algorithms.ppo",
    "SAC": "sweep.agents.algorithms.sac",
    "TD3": "sweep.agents.algorithms.td3",
    "hyperparameter": "sweep.agents.algorithms.agent",
    "Policy": "sweep.agents.policy",
    "load_policy": "sweep.agents.policy",
    "Refused": "sweep.search_spaces.problems",
    "TrainingRun": "sweep.trainers.function",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'sweep' has no attribute {name!r}")
        return getattr(importlib.import_module(_HOMES.get(name, "sweep.api")), name)

    def __dir__():
        return [*globals(), *__all__]
