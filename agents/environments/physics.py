"""What the physics engines need so that an episode depends on its seed alone, as resuming and replaying assume."""

from typing import Any

import gymnasium as gym

Env = gym.Env[Any, Any]


def repeatable(env: Env) -> Env:
    module = type(env.unwrapped).__module__
    if module.startswith("pybullet_envs"):
        env.reset(seed=0)  # the first reset measures progress from another point than all later ones
    if module in ("gymnasium.envs.box2d.bipedal_walker", "gymnasium.envs.box2d.car_racing"):
        return _FreshWorld(env)
    if env.render_mode == "rgb_array" and hasattr(env.unwrapped, "mujoco_renderer"):
        env.reset(seed=0)
        env.render()  # the camera stays aimed at wherever the bodies are in the first frame
        return _OwnContext(env)
    return env


class _FreshWorld(gym.Wrapper[Any, Any, Any, Any]):
    """A Box2D world orders its contacts by the bodies that it has ever held. LunarLander renews its own."""

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        inner: Any = self.unwrapped
        inner._destroy()
        inner.world = type(inner.world)(gravity=tuple(inner.world.gravity))
        return self.env.reset(seed=seed, options=options)


class _OwnContext(gym.Wrapper[Any, Any, Any, Any]):
    """Gymnasium draws every MuJoCo environment in the OpenGL context that was made last, even once that is closed."""

    def render(self) -> Any:
        self.get_wrapper_attr("mujoco_renderer").viewer.make_context_current()
        return self.env.render()
