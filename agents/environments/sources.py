"""Makes the bare environment that `env` names: an id, `module:Id-v0`, or a factory."""

import difflib
import inspect
import os
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, find_highest_version, get_env_id, parse_env_id

from sweep.agents.environments import families
from sweep.agents.environments.errors import EnvError
from sweep.agents.environments.options import EnvOptions
from sweep.agents.environments.references import import_source
from sweep.agents.environments.timers import stop_mujoco_timers

FASTER = {  # subclasses that give the same bits in less time
    "ale_py.env:AtariEnv": "sweep.agents.environments.atari:LoadedOnceAtari",
    "gymnasium.envs.classic_control.pendulum:PendulumEnv": "sweep.agents.environments.pendulum:ScalarPendulum",
    "gymnasium.envs.mujoco.hopper_v4:HopperEnv": "sweep.agents.environments.walkers:HopperV4",
    "gymnasium.envs.mujoco.hopper_v5:HopperEnv": "sweep.agents.environments.walkers:HopperV5",
    "gymnasium.envs.mujoco.walker2d_v4:Walker2dEnv": "sweep.agents.environments.walkers:Walker2dV4",
    "gymnasium.envs.mujoco.walker2d_v5:Walker2dEnv": "sweep.agents.environments.walkers:Walker2dV5",
}


def create(env: str, options: EnvOptions, here: Path, *, render: bool) -> Any:
    """A Gymnasium environment, or whatever the user's factory returns."""
    if render:
        _render_without_display()
    source, _, name = env.rpartition(":")
    if source:
        module = import_source(source, here)
        if callable(factory := getattr(module, name, None)):
            return _call(factory, options.env_kwargs, render)
        if name.isidentifier() and name not in gym.registry:
            raise EnvError(f"{source} defines no function or class named {name}.")
    spec = _find(name)
    if "max_episode_steps" in options.env_kwargs:
        raise EnvError("max_episode_steps is a hyperparameter of its own; move it out of env_kwargs.")
    keywords = _atari_keywords(options) if spec.entry_point == "ale_py.env:AtariEnv" else {}
    keywords |= options.env_kwargs | ({"render_mode": "rgb_array"} if render else {})
    limit = -1 if options.max_episode_steps else None  # ours goes on later, and may be the longer one
    faster = replace(spec, entry_point=FASTER.get(str(spec.entry_point), spec.entry_point))
    made = gym.make(faster, max_episode_steps=limit, disable_env_checker=True, **keywords)
    if str(spec.entry_point).startswith("gymnasium.envs.mujoco."):
        stop_mujoco_timers()
    return made


def current_id(env_id: str) -> str:
    """Returns the id, or its latest version if Gymnasium no longer has this one."""
    return env_id if _usable(env_id) else _successor(env_id) or env_id


def _call(factory: Callable[..., Any], keywords: Mapping[str, Any], render: bool) -> Any:
    if render and _takes_render_mode(factory):
        keywords = {**keywords, "render_mode": "rgb_array"}
    return factory(**keywords)


def _takes_render_mode(factory: Callable[..., Any]) -> bool:
    parameters = inspect.signature(factory).parameters.values()
    return any(each.name == "render_mode" or each.kind is each.VAR_KEYWORD for each in parameters)


def _atari_keywords(options: EnvOptions) -> dict[str, Any]:
    """With pixels, AtariPreprocessing does the skipping, because it needs the last two frames."""
    return {"frameskip": 1} if options.observation == "pixels" else {"obs_type": "ram"}


def _render_without_display() -> None:
    os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
    os.environ.setdefault("SDL_AUDIODRIVER", "dummy")
    if sys.platform == "linux":
        os.environ.setdefault("MUJOCO_GL", "egl")


def _find(env_id: str) -> EnvSpec:
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    family = families.family_of(env_id)
    if not _usable(env_id) and (successor := _successor(env_id)):
        raise EnvError(_use_instead(env_id, successor))
    if family:
        families.register(family, env_id)
    elif env_id not in gym.registry and find_spec("ale_py"):
        families.register(families.ATARI, env_id)  # its older ids, such as Pong-v4, follow no pattern
    if not _usable(env_id):
        raise EnvError(_unknown(env_id))
    return gym.registry[env_id]


def _usable(env_id: str) -> bool:
    spec = gym.registry.get(env_id)
    return spec is not None and getattr(spec.entry_point, "__name__", "") != "_raise_mujoco_py_error"


def _successor(env_id: str) -> str | None:
    try:
        namespace, name, _ = parse_env_id(env_id)
    except gym.error.Error:
        return None
    latest = find_highest_version(namespace, name)
    return None if latest is None else get_env_id(namespace, name, latest)


def _use_instead(env_id: str, successor: str) -> str:
    version, latest = parse_env_id(env_id)[2], parse_env_id(successor)[2] or 0
    fault = "has no version" if version is None else "is outdated" if version < latest else "does not exist"
    return f"{env_id} {fault}; use {successor}."


def _unknown(env_id: str) -> str:
    if successor := _successor(env_id):
        return _use_instead(env_id, successor)
    if game := re.fullmatch(r"(?:ALE/)?(\w+?)(-ram\w*|Deterministic)-v\d+", env_id):
        return f"{env_id} is outdated; use ALE/{game[1]}-v5, with observation: state (its RAM) or pixels."
    known = {name.lower(): name for name in gym.registry if _usable(name)}
    if close := difflib.get_close_matches(env_id.lower(), known, n=1, cutoff=0.7):
        return f"There is no environment {env_id}. Did you mean {known[close[0]]}?"
    return f"There is no environment {env_id}. For one of your own, write module:Id-v0 or file.py:factory."
