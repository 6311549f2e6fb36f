"""The torch engine for a configuration."""

from typing import Any

import torch

from sweep.agents.algorithms.a2c import A2C
from sweep.agents.algorithms.dqn import DQN
from sweep.agents.algorithms.ppo import PPO
from sweep.agents.algorithms.sac import SAC
from sweep.agents.algorithms.td3 import TD3
from sweep.agents.configs.base import NetworkConfig
from sweep.agents.configs.off_policy import DQNConfig, SACConfig, TD3Config
from sweep.agents.configs.on_policy import A2CConfig, PPOConfig
from sweep.agents.engine import Weights
from sweep.agents.environments.spaces import Spaces

ENGINES = {TD3Config: TD3, SACConfig: SAC, DQNConfig: DQN, PPOConfig: PPO, A2CConfig: A2C}


def build(config: NetworkConfig, spaces: Spaces, weights: Weights, device: str = "cpu") -> Any:
    torch.backends.cudnn.deterministic = True
    return ENGINES[type(config)](config, spaces, weights, device)
