"""The learner for a configuration, around the engine asked for."""

from collections.abc import Callable
from typing import Any

import numpy as np

from sweep.agents.configs.base import AgentConfig, NetworkConfig, RandomConfig
from sweep.agents.configs.off_policy import ContinuousConfig, DDPGConfig, DiscreteConfig
from sweep.agents.configs.on_policy import OnPolicyConfig
from sweep.agents.configs.tabular import QLearningConfig
from sweep.agents.environments.spaces import Spaces
from sweep.agents.learners.base import Learner
from sweep.agents.learners.baselines import QLearner, RandomLearner
from sweep.agents.learners.off_policy import ContinuousLearner, DQNLearner
from sweep.agents.learners.on_policy import OnPolicyLearner
from sweep.agents.weights import initial_weights

BuildEngine = Callable[[Spaces, np.random.SeedSequence], Any]  # the seeds are those of the first weights


def build_learner(
    config: AgentConfig, spaces: Spaces, rows: int, steps: int, seeds: np.random.SeedSequence, build_engine: BuildEngine
) -> Learner:
    if isinstance(config, RandomConfig):
        return RandomLearner(spaces, rows, seeds)
    if isinstance(config, QLearningConfig):
        return QLearner(config, spaces, rows, steps, seeds)
    arguments = (build_engine(spaces, *seeds.spawn(1)), spaces, rows, steps, seeds)
    if isinstance(config, DiscreteConfig):
        return DQNLearner(config, *arguments)
    if isinstance(config, OnPolicyConfig):
        return OnPolicyLearner(config, *arguments)
    assert isinstance(config, ContinuousConfig)
    return ContinuousLearner(config, *arguments)


def build_fused_engine(config: AgentConfig, spaces: Spaces, seeds: np.random.SeedSequence) -> Any:
    from sweep.agents.fused import engines

    assert isinstance(config, NetworkConfig)
    config = config.as_td3() if isinstance(config, DDPGConfig) else config
    return engines.build(config, spaces, initial_weights(config, spaces, np.random.default_rng(seeds)))
