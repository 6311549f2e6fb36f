"""Agents by name. The coordinator imports this, so it imports neither torch, Numba, Gymnasium nor the user's code."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sweep.agents.configs.base import AgentConfig, RandomConfig
from sweep.agents.configs.cloning import BCConfig
from sweep.agents.configs.custom import custom_config
from sweep.agents.configs.off_policy import (
    ContinuousConfig,
    DDPGConfig,
    DiscreteConfig,
    DQNConfig,
    SACConfig,
    TD3Config,
)
from sweep.agents.configs.on_policy import A2CConfig, EpochsConfig, PPOConfig
from sweep.agents.configs.tabular import QLearningConfig
from sweep.agents.declarations import AgentError, read_declaration
from sweep.agents.environments.errors import suggestion

__all__ = ["AGENTS", "LOOP_METRICS", "AgentError", "AgentSpec", "find_agent", "is_custom"]

# docs/agents.md says what each metric means.
_EVALUATED = ("return", "episode_length", "success_rate", "steps_per_second")
_PLAYED = (*_EVALUATED, "train_return", "train_return_100", "train_episode_length", "train_success_rate")
LOOP_METRICS = (*_PLAYED, "exploration_rate", "noise_scale", "explained_variance")  # no update records these
_REPLAYED = (*_PLAYED, "critic_loss", "q_mean")
_CRITICS = (*_REPLAYED, "actor_loss", "actor_grad_norm", "critic_grad_norm", "noise_scale")
_VALUES = (*_REPLAYED, "grad_norm", "exploration_rate")
_ROLLED_OUT = (*_PLAYED, "loss", "actor_loss", "critic_loss", "entropy", "explained_variance", "grad_norm")
_RECORDED = re.compile(rb"""\.record\(\s*(["'])(.+?)\1""")


@dataclass(frozen=True)
class AgentSpec:
    name: str
    config: type[AgentConfig]
    revision: int  # raised by a fix that changes what the agent computes
    space: Mapping[str, Any]  # the default search space, in the sweep file's syntax
    metrics: tuple[str, ...] = _PLAYED  # those that it may record
    files: tuple[Path, ...] = ()  # the user's files that define the agent, the class's own first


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
        AgentSpec("ddpg", DDPGConfig, 1, _NOISY, _CRITICS),
        AgentSpec("td3", TD3Config, 1, _NOISY, _CRITICS),
        AgentSpec("sac", SACConfig, 1, _CONTINUOUS, (*_CRITICS, "entropy", "temperature")),
        AgentSpec("dqn", DQNConfig, 1, _DQN, _VALUES),
        AgentSpec("ppo", PPOConfig, 1, _PPO, (*_ROLLED_OUT, "approx_kl", "clip_fraction")),
        AgentSpec("a2c", A2CConfig, 1, _A2C, _ROLLED_OUT),
        AgentSpec("qlearning", QLearningConfig, 1, _QLEARNING, (*_PLAYED, "exploration_rate")),
        AgentSpec("bc", BCConfig, 1, _BC, (*_EVALUATED, "held_out_error", "loss", "grad_norm")),
        AgentSpec("random", RandomConfig, 1, {}),
    )
}

# The classes that a user's agent may extend, by the names under which `sweep` exports them.
BASES: Mapping[str, AgentSpec] = {
    name: AGENTS[name.lower()] for name in ("DDPG", "TD3", "SAC", "DQN", "PPO", "A2C")
} | {
    spec.name: spec
    for spec in (
        AgentSpec("ContinuousOffPolicy", ContinuousConfig, 1, _NOISY, (*_PLAYED, "critic_loss", "noise_scale")),
        AgentSpec("DiscreteOffPolicy", DiscreteConfig, 1, _DQN, (*_PLAYED, "critic_loss", "exploration_rate")),
        AgentSpec("OnPolicy", EpochsConfig, 1, _ON_POLICY, (*_PLAYED, "loss", "explained_variance", "grad_norm")),
    )
}

_FOUND: dict[tuple[str, Path], tuple[AgentSpec, list[bytes | None]]] = {}  # with the text of the agent's files


def is_custom(name: str) -> bool:
    """Whether the name is meant as `file.py:Class`."""
    return ":" in name or name.endswith(".py")


def find_agent(name: str, here: Path) -> AgentSpec:
    """The built-in agent of that name, or the user's `file.py:Class` relative to `here`. It runs none of their code.

    Raises AgentError, whose message gives the place and the cure.
    """
    if name in AGENTS:
        return AGENTS[name]
    if not is_custom(name):
        cure = suggestion(name.lower(), AGENTS, f"Use one of {', '.join(AGENTS)}, or file.py:Class.")
        raise AgentError(f"There is no agent {name}. {cure}")
    key = (name, here.absolute())
    if key not in _FOUND or _FOUND[key][1] != _texts(_FOUND[key][0]):
        spec = _read_agent(name, here)
        _FOUND[key] = spec, _texts(spec)
    return _FOUND[key][0]


def _read_agent(name: str, here: Path) -> AgentSpec:
    file, _, class_name = name.rpartition(":")
    if not file.endswith(".py") or not class_name.isidentifier():
        raise AgentError(f"{name} does not name a class in a file. Write it as file.py:Class.")
    declaration = read_declaration((here / Path(file).expanduser()).resolve(), class_name, BASES)
    base = BASES[declaration.base]
    config = custom_config(class_name, declaration, base.config)
    own = (
        found[2].decode(errors="replace")
        for file in declaration.files
        for found in _RECORDED.finditer(file.read_bytes())
    )
    metrics = tuple(dict.fromkeys((*base.metrics, *own)))
    return replace(base, name=name, config=config, metrics=metrics, files=declaration.files)


def _texts(spec: AgentSpec) -> list[bytes | None]:
    return [file.read_bytes() if file.is_file() else None for file in spec.files]
