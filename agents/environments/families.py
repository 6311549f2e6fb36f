"""The families of environments that come with an extra, and which packages each needs."""

import importlib
import re
import sys
from dataclasses import dataclass
from importlib.util import find_spec

from sweep.agents.environments.errors import missing_extra


@dataclass(frozen=True)
class Family:
    extra: str
    modules: tuple[str, ...]  # the first registers the family's ids, if Gymnasium doesn't
    ids: str | None = None  # a pattern


_MUJOCO = "Ant|HalfCheetah|Hopper|Humanoid(Standup)?|Inverted(Double)?Pendulum|Pusher|Reacher|Swimmer|Walker2d"

ATARI = Family("atari", ("ale_py",), r"ALE/.+|.+NoFrameskip-v\d+")
FAMILIES = (
    Family("box2d", ("Box2D",), r"(LunarLander(Continuous)?|BipedalWalker(Hardcore)?|CarRacing)(-v\d+)?"),
    Family("mujoco", ("mujoco",), rf"({_MUJOCO})(-v\d+)?"),
    Family("pybullet", ("pybullet_envs_gymnasium", "pybullet"), r".+BulletEnv(-v\d+)?"),
    ATARI,
    Family("minigrid", ("minigrid",), r"(MiniGrid|BabyAI)-.+"),
    Family("pettingzoo", ("pettingzoo", "mpe2")),
    Family("pixels", ("cv2", "pygame")),
)


def family_of(env_id: str) -> Family | None:
    return next((family for family in FAMILIES if family.ids and re.fullmatch(family.ids, env_id)), None)


def extra_of_module(name: str | None) -> str | None:
    package = (name or "").partition(".")[0]
    return next((family.extra for family in FAMILIES if package in family.modules), None)


def register(family: Family, env_id: str) -> None:
    """Makes the family's ids known to Gymnasium."""
    if not all(find_spec(module) for module in family.modules):
        raise missing_extra(env_id, family.extra)
    module = importlib.import_module(family.modules[0])
    if family.extra == "mujoco" and module.get_mju_user_warning() is None:
        # MuJoCo's own handler would also write MUJOCO_LOG.TXT into the folder of the user's sweep file.
        module.set_mju_user_warning(lambda message: print(f"MuJoCo warns: {message}", file=sys.stderr))
