"""The fused engine for a configuration. Importing an algorithm compiles its kernels, so only that one is imported."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from numba.core import event

from sweep.agents.configs.base import NetworkConfig
from sweep.agents.engine import Weights
from sweep.agents.environments.spaces import Spaces

ENGINES = {"ddpg": "TD3", "td3": "TD3", "sac": "SAC", "dqn": "DQN", "ppo": "PPO", "a2c": "A2C"}


def _engine(agent: str) -> Any:
    name = ENGINES[agent]
    return getattr(import_module(f"sweep.agents.fused.{name.lower()}"), name)


def build(config: NetworkConfig, spaces: Spaces, weights: Weights) -> Any:
    return _engine(type(config).__name__.removesuffix("Config").lower())(config, spaces, weights)


class _FirstCompilation(event.Listener):  # type: ignore[misc]
    def __init__(self, announce: Callable[[], None]) -> None:
        self.announce: Callable[[], None] | None = announce

    def on_start(self, _: object) -> None:
        if self.announce:
            self.announce()
        self.announce = None

    def on_end(self, _: object) -> None:
        pass


def preload(agent: str, notify: Callable[[str], None]) -> None:
    """Loads the agent's kernels, and says so if they have to be compiled first."""
    listener = _FirstCompilation(lambda: notify(f"Compiling the fused engine for {agent}; this takes seconds, once."))
    with event.install_listener("numba:compile", listener):
        _engine(agent)
