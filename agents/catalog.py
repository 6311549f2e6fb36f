"""The built-in agents by name. The coordinator imports this, so it imports neither torch, Numba nor Gymnasium."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sweep.agents.configs.base import AgentConfig, RandomConfig
from sweep.agents.configs.cloning import BCConfig
from sweep.agents.configs.off_policy import DDPGConfig, DQNConfig, SACConfig, TD3Config
from sweep.agents.configs.on_policy import A2CConfig, PPOConfig
from sweep.agents.configs.tabular import QLearningConfig

METRICS = {
    "return": "The mean return of an evaluation's greedy episodes.",
    "train_return": "The returns of the training episodes, exploration included.",
    "train_return_100": "The mean return of the last 100 training episodes.",
}


@dataclass(frozen=True)
class AgentSpec:
    name: str
    config: type[AgentConfig]
    revision: int  # raised by a fix that changes what the agent computes
    space: Mapping[str, Any]  # the default search space, in the sweep file's syntax
    metrics: tuple[str, ...] = tuple(METRICS)


def _log(low: float, high: float) -> dict[str, Any]:
    return {"low": low, "high": high, "log": True}


_GAMMAS = [0.9, 0.95, 0.98, 0.99, 0.995]
_CONTINUOUS = {
    "lr_actor": _log(1e-4, 3e-3),
    "lr_critic": _log(1e-4, 1e-2),
    "gamma": _GAMMAS,
    "tau": _log(1e-3, 5e-2),
    "batch_size": [64, 128, 256],
}
_NOISY = _CONTINUOUS | {"noise": ["gaussian", "ou"], "noise_scale": _log(0.05, 0.5)}
_DQN = {
    "learning_rate": _log(1e-4, 5e-3),
    "gamma": _GAMMAS,
    "batch_size": [32, 64, 128],
    "train_freq": [1, 4, 8],
    "target_update_interval": [100, 250, 1000, 4000],
    "n_steps": [1, 3, 5],
    "exploration_fraction": {"low": 0.05, "high": 0.5},
    "exploration_final_eps": _log(0.01, 0.2),
}
_ON_POLICY = {
    "learning_rate": _log(1e-4, 3e-3),
    "gamma": _GAMMAS,
    "gae_lambda": [0.8, 0.9, 0.95, 1.0],
    "ent_coef": [0.0, 0.001, 0.01],
}
_PPO = _ON_POLICY | {"n_steps": [128, 512, 2048], "n_epochs": [5, 10, 20], "clip_range": [0.1, 0.2, 0.3]}
_A2C = _ON_POLICY | {"n_steps": [5, 16, 64], "normalize_advantage": [False, True]}
_QLEARNING = {
    "learning_rate": _log(0.01, 1.0),
    "gamma": _GAMMAS,
    "exploration_fraction": {"low": 0.05, "high": 0.9},
    "exploration_final_eps": _log(0.01, 0.2),
}
_BC = {"learning_rate": _log(1e-4, 1e-2), "batch_size": [32, 128, 512], "weight_decay": [0.0, 1e-5, 1e-3]}

AGENTS: Mapping[str, AgentSpec] = {
    spec.name: spec
    for spec in (
        AgentSpec("ddpg", DDPGConfig, 1, _NOISY),
        AgentSpec("td3", TD3Config, 1, _NOISY),
        AgentSpec("sac", SACConfig, 1, _CONTINUOUS),
        AgentSpec("dqn", DQNConfig, 1, _DQN),
        AgentSpec("ppo", PPOConfig, 1, _PPO),
        AgentSpec("a2c", A2CConfig, 1, _A2C),
        AgentSpec("qlearning", QLearningConfig, 1, _QLEARNING),
        AgentSpec("bc", BCConfig, 1, _BC, ("return", "held_out_error")),
        AgentSpec("random", RandomConfig, 1, {}),
    )
}
