"""Applies the environment options, with Gymnasium's wrappers."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import wrappers

from sweep.agents.environments.bounds import with_open_bounds
from sweep.agents.environments.errors import EnvError, missing_extra, suggestion
from sweep.agents.environments.masks import with_mask_in_info
from sweep.agents.environments.observations import Encoding, encoding, is_picture, is_plain
from sweep.agents.environments.options import EnvOptions
from sweep.agents.environments.physics import repeatable
from sweep.agents.environments.references import resolve
from sweep.agents.environments.scalars import ScalarSteps
from sweep.agents.environments.tasks import Clock, ScheduledTask
from sweep.agents.environments.teams import Team

Env = gym.Env[Any, Any]


def wrap(env: Env, options: EnvOptions, clock: Clock, here: Path) -> tuple[Env, Encoding]:
    """The environment as the agent meets it, and the encoding of one frame."""
    pixels = options.observation == "pixels"
    env = with_open_bounds(repeatable(env))
    if options.task_schedule:
        env = ScheduledTask(env, env.unwrapped, options.task_schedule, clock)
    env = with_mask_in_info(env, ask_method=False)  # before a wrapper can drop it from the observation
    if pixels and not find_spec("cv2"):
        raise missing_extra("observation: pixels", "pixels")
    if pixels and is_atari(env):
        env = wrappers.AtariPreprocessing(env, screen_size=options.image_size, grayscale_obs=options.grayscale)
    env = _paced(env, options)
    if pixels and not is_atari(env):
        env = _pictured(env, options)
    if options.wrappers:
        # The score is what the environment pays, whatever wrappers make of the rewards.
        env = ScalarSteps(apply_wrappers(Paid(env), options, here))
    env = _minigrid_codes(with_mask_in_info(env, ask_method=options.action_masks))
    frame = encoding(env.observation_space)
    if options.frame_stack > 1 or not is_plain(env.observation_space):
        env = wrappers.TransformObservation(env, frame.encode, frame.box())
    return _stacked(env, options.frame_stack, axis=0), frame


def wrap_team(team: Team, options: EnvOptions, clock: Clock) -> Env:
    env: Env = team
    if options.task_schedule:
        env = ScheduledTask(env, team.parallel.unwrapped, options.task_schedule, clock)
    return _stacked(_paced(env, options), options.frame_stack, axis=1)


def apply_wrappers(env: Any, options: EnvOptions, here: Path) -> Any:
    for name, keywords in options.wrapper_calls():
        env = (resolve(name, here) if ":" in name else _gymnasium_wrapper(name, env))(env, **keywords)
    return env


def is_atari(env: Env) -> bool:
    return any(kind.__module__.startswith("ale_py") for kind in type(env.unwrapped).__mro__)


class Paid(gym.Wrapper[Any, Any, Any, Any]):
    """Sums the episode's rewards. RecordEpisodeStatistics would, but refuses to stand beside one of the user's."""

    paid_in_episode = 0.0

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        self.paid_in_episode = 0.0
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        self.paid_in_episode += float(result[1])
        return result


def _gymnasium_wrapper(name: str, env: Any) -> Any:
    module = wrappers.vector if isinstance(env, gym.vector.VectorEnv) else wrappers
    if not isinstance(env, gym.Env | gym.vector.VectorEnv):
        raise EnvError(f"{name} can't wrap a PettingZoo environment; name a wrapper for those, as module:name.")
    if name == "NormalizeObservation":
        raise EnvError(
            "NormalizeObservation keeps statistics that evaluation and the saved policy would lack; "
            "use norm_obs (ppo, a2c), or a wrapper with fixed statistics."
        )
    if name not in module.__all__:
        cure = suggestion(
            name.rpartition(".")[2], module.__all__, "For one of your own, write file.py:Class or module:Class."
        )
        raise EnvError(f"{module.__name__} has no {name}. {cure}")
    return getattr(module, name)


def _paced(env: Env, options: EnvOptions) -> Env:
    if options.max_episode_steps:
        env = wrappers.TimeLimit(env, options.max_episode_steps)
    return wrappers.RepeatAction(env, options.action_repeat) if options.action_repeat > 1 else env


def _pictured(env: Env, options: EnvOptions) -> Env:
    space = env.observation_space
    if not (is_picture(space) and space.shape and space.shape[2:] == (3,)):
        if env.render_mode != "rgb_array" or "rgb_array" not in env.metadata.get("render_modes", ()):
            raise EnvError(
                'observation: pixels needs an environment with "rgb_array" in its metadata["render_modes"], '
                "and a factory that passes render_mode on to it."
            )
        env = wrappers.AddRenderObservation(env)
    env = wrappers.ResizeObservation(env, (options.image_size, options.image_size))
    return wrappers.GrayscaleObservation(env) if options.grayscale else env


def _minigrid_codes(env: Env) -> Env:
    """MiniGrid declares its view as a picture, but the three numbers of a cell are categories."""
    space, side = env.observation_space, getattr(env.unwrapped, "agent_view_size", None)
    view = space.get("image") if isinstance(space, gym.spaces.Dict) else space
    if side is None or view is None or view.shape != (side, side, 3):
        return env
    codes = gym.spaces.MultiDiscrete(np.tile([11, 6, 3], (side, side, 1)))  # object, colour, state
    declared = gym.spaces.Dict({**space.spaces, "image": codes}) if isinstance(space, gym.spaces.Dict) else codes
    return wrappers.TransformObservation(env, lambda observation: observation, declared)


def _stacked(env: Env, count: int, axis: int) -> Env:
    """The latest frames, joined along `axis`."""
    if count == 1:
        return env
    space = env.observation_space
    assert isinstance(space, gym.spaces.Box)
    joined = gym.spaces.Box(space.low.repeat(count, axis), space.high.repeat(count, axis), dtype=space.low.dtype.type)
    stack = wrappers.FrameStackObservation(env, count)
    return wrappers.TransformObservation(stack, lambda frames: np.concatenate(frames, axis), joined)
