"""From `env` and the options to a scene, or to a sentence that says why not."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import gymnasium as gym

from sweep.agents.declarations import AgentError
from sweep.agents.environments.checking import Checked
from sweep.agents.environments.errors import EnvError, missing_extra
from sweep.agents.environments.families import extra_of_module
from sweep.agents.environments.masks import with_mask_in_info
from sweep.agents.environments.options import EnvOptions
from sweep.agents.environments.references import describe
from sweep.agents.environments.scalars import ScalarSteps
from sweep.agents.environments.scenes import Scene, Solo, TeamScene, VectorScene, WrappedSolo
from sweep.agents.environments.sources import create
from sweep.agents.environments.tasks import Clock
from sweep.agents.environments.teams import Team
from sweep.agents.environments.wrapping import apply_wrappers, wrap, wrap_team

_NOT_FOR_VECTORS = ("max_episode_steps", "frame_stack", "action_repeat", "observation", "task_schedule")


def build_scene(env: str, options: EnvOptions, clock: Clock, here: Path, *, render: bool = False) -> Scene:
    made = create(env, options, here, render=render or options.observation == "pixels")
    if isinstance(made, gym.Env):
        wrapped, frame = wrap(Checked(made, env) if ":" in env else made, options, clock, here)
        return (WrappedSolo if options.wrappers else Solo)(wrapped, 1, frame, wrapped.action_space)
    if isinstance(made, gym.vector.VectorEnv):
        return _vector_scene(made, options, here)
    if hasattr(made, "agent_iter"):
        raise EnvError(f"{env} gives a turn-based PettingZoo environment; return its parallel_env() instead.")
    if hasattr(made, "possible_agents"):
        return _team_scene(made, options, clock, here)
    raise EnvError(
        f"{env} returned {type(made).__name__}; it must return a Gymnasium environment, a vector environment "
        "or a PettingZoo parallel environment."
    )


@contextmanager
def explained(what: str) -> Iterator[None]:
    """Whatever goes wrong inside becomes an EnvError that begins with `what`."""
    try:
        yield
    except (EnvError, AgentError):
        raise
    except Exception as error:
        cause: BaseException | None = error
        while cause is not None:
            if isinstance(cause, ModuleNotFoundError) and (extra := extra_of_module(cause.name)):
                raise missing_extra(f"{what}: it", extra) from error
            cause = cause.__cause__
        raise EnvError(f"{what}: {describe(error)}") from error


def _vector_scene(made: Any, options: EnvOptions, here: Path) -> Scene:
    for name in _NOT_FOR_VECTORS:
        if getattr(options, name) != EnvOptions.model_fields[name].default:
            made.close()
            raise EnvError(f"{name} can't reach inside a vector environment; return a single one and set n_envs.")
    if isinstance(inner := made.unwrapped, gym.vector.SyncVectorEnv):  # it would refuse array([0.5]) as a reward
        inner.envs = [with_mask_in_info(ScalarSteps(each), options.action_masks) for each in inner.envs]
    return VectorScene(apply_wrappers(made, options, here))


def _team_scene(made: Any, options: EnvOptions, clock: Clock, here: Path) -> Scene:
    if options.observation == "pixels":
        made.close()
        raise EnvError("observation: pixels would show every agent the same picture; give each its own observation.")
    team = Team(apply_wrappers(made, options, here))
    return TeamScene(wrap_team(team, options, clock), team)
