"""The fused engine for a configuration. Importing an algorithm compiles its kernels, so only that one is imported."""

from importlib import import_module
from typing import Any

from sweep.agents.configs.base import NetworkConfig
from sweep.agents.engine import Weights
from sweep.agents.environments.spaces import Spaces

ENGINES = {"ddpg": "TD3", "td3": "TD3", "sac": "SAC", "dqn": "DQN", "ppo": "PPO", "a2c": "A2C"}


def load(agent: str) -> Any:
    """The agent's engine class, with its kernels compiled or read from the cache."""
    name = ENGINES[agent]
    return getattr(import_module(f"sweep.agents.fused.{name.lower()}"), f"Fused{name}")


def build(config: NetworkConfig, spaces: Spaces, weights: Weights) -> Any:
    return load(type(config).__name__.removesuffix("Config").lower())(config, spaces, weights)
