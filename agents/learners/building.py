"""The learner for a configuration, around the engine asked for."""

from typing import Any

import numpy as np

from sweep.agents.configs.base import AgentConfig, NetworkConfig, RandomConfig
from sweep.agents.configs.off_policy import DDPGConfig, DQNConfig, SACConfig, TD3Config
from sweep.agents.configs.on_policy import OnPolicyConfig
from sweep.agents.configs.tabular import QLearningConfig
from sweep.agents.engine import Weights
from sweep.agents.environments.spaces import Spaces
from sweep.agents.learners.base import Learner
from sweep.agents.learners.baselines import QLearner, RandomLearner
from sweep.agents.learners.off_policy import ContinuousLearner, DQNLearner
from sweep.agents.learners.on_policy import OnPolicyLearner
from sweep.agents.weights import initial_weights


def build_learner(
    config: AgentConfig, spaces: Spaces, rows: int, steps: int, seeds: np.random.SeedSequence, engine: str, device: str
) -> Learner:
    if isinstance(config, RandomConfig):
        return RandomLearner(spaces, rows, seeds)
    if isinstance(config, QLearningConfig):
        return QLearner(config, spaces, rows, steps, seeds)
    if isinstance(config, DDPGConfig):
        config = config.as_td3()
    assert isinstance(config, DQNConfig | TD3Config | SACConfig | OnPolicyConfig)
    weights = initial_weights(config, spaces, np.random.default_rng(*seeds.spawn(1)))
    arguments = (_build_engine(config, spaces, weights, engine, device), spaces, rows, steps, seeds)
    if isinstance(config, DQNConfig):
        return DQNLearner(config, *arguments)
    if isinstance(config, OnPolicyConfig):
        return OnPolicyLearner(config, *arguments)
    return ContinuousLearner(config, *arguments)


def _build_engine(config: NetworkConfig, spaces: Spaces, weights: Weights, engine: str, device: str) -> Any:
    if engine == "fused":
        from sweep.agents.fused import engines as fused

        return fused.build(config, spaces, weights)
    from sweep.agents.algorithms import engines

    return engines.build(config, spaces, weights, device)
