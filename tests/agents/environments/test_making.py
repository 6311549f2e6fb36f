import subprocess
import sys

import pytest
from pydantic import ValidationError

from sweep.agents.environments.errors import EnvError
from sweep.agents.environments.options import EnvOptions
from tests.agents.environments.driving import drive, make

REGISTERS = """
import gymnasium as gym
from {neighbour} import LIMIT
gym.register("{name}-v0", "gymnasium.envs.classic_control:CartPoleEnv", max_episode_steps=LIMIT)
def factory(): return gym.make("{name}-v0")
"""


@pytest.fixture(autouse=True)
def own_search_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.mark.parametrize(
    ("name", "env"),
    [("one", "one:one-v0"), ("two", "two.py:two-v0"), ("three", "three.py:factory"), ("four", "four:factory")],
)
def test_the_users_code_is_found_beside_the_sweep_file_with_its_neighbours(name, env, tmp_path):
    (tmp_path / f"{name}_limit.py").write_text("LIMIT = 2")
    (tmp_path / f"{name}.py").write_text(REGISTERS.format(name=name, neighbour=f"{name}_limit"))
    assert drive(make(env, n=2, here=tmp_path), 2)[1][-1] == [2, 2]


def test_a_file_named_like_a_loaded_module_does_not_replace_it(tmp_path):
    (tmp_path / "random.py").write_text("import gymnasium\ndef factory(): return gymnasium.make('CartPole-v1')")
    assert make("random.py:factory", here=tmp_path).spaces.shape == (4,)
    assert hasattr(sys.modules["random"], "shuffle")


@pytest.mark.parametrize(
    ("env", "options", "message"),
    [
        ("LunarLander-v2", {}, "is outdated; use LunarLander-v3"),
        ("Reacher-v2", {}, "is outdated; use Reacher-v5"),
        ("Pendulum-v7", {}, "does not exist; use Pendulum-v1"),
        ("Pendulum", {}, "has no version; use Pendulum-v1"),
        ("cartpole v1", {}, "Did you mean CartPole-v1"),
        ("Breakout-ram-v4", {}, "use ALE/Breakout-v5"),
        ("Pendulum-v1", {"env_kwargs": {"gravity": 1}}, "unexpected keyword argument 'gravity'"),
        ("absent.py:make", {}, "There is no file .*absent.py"),
        ("absent:Thing-v0", {}, "No module named 'absent'"),
        ("toys.py:absent", {}, "defines no function or class named absent"),
        ("toys.py", {}, "file.py:factory"),
        ("toys.py:Path", {}, "must return a Gymnasium environment"),
        ("toys.py:dict_actions", {}, "add a wrapper that makes it a Box or Discrete"),
        ("toys.py:masked", {"env_kwargs": {"mask": [1]}}, "one entry for each of 3 actions"),
        ("toys.py:vector", {"frame_stack": 2}, "return a single one and set n_envs"),
        ("toys.py:Signals", {"env_kwargs": {"uneven": True}}, "that of agent_1 is Discrete"),
        ("toys.py:Signals", {"wrappers": "ClipReward"}, "can't wrap a PettingZoo"),
        ("toys.py:Counter", {"observation": "pixels"}, "rgb_array|extra pixels"),
        ("CartPole-v1", {"wrappers": "ClipRewards"}, "Did you mean ClipReward"),
        ("CartPole-v1", {"wrappers": "NormalizeObservation"}, "saved policy would lack"),
        ("CartPole-v1", {"task_schedule": {"step": 9, "set": {"lenght": 1}}}, "no attribute .* Did you mean length"),
        ("CartPole-v1", {"task_schedule": {"set": {"length": [1, 2]}}}, "needs one like 0.5"),
        ("CartPole-v1", {"task_schedule": {"draw": {"step": [1]}}}, "is a method"),
    ],
)
def test_a_refusal_names_the_cure(env, options, message):
    with pytest.raises(EnvError, match=message):
        make(env, **options)


def test_an_error_in_the_users_file_names_its_line(tmp_path):
    (tmp_path / "broken.py").write_text("def factory():\n    return 1 / 0\n")
    with pytest.raises(EnvError, match=r"ZeroDivisionError: division by zero \(broken.py:2\)"):
        make("broken.py:factory", here=tmp_path)


@pytest.mark.parametrize(
    ("env", "module", "extra"),
    [
        ("LunarLander-v3", "Box2D", "box2d"),
        ("Reacher-v5", "mujoco", "mujoco"),
        ("AntBulletEnv-v0", "pybullet_envs_gymnasium", "pybullet"),
        ("ALE/Breakout-v5", "ale_py", "atari"),
        ("MiniGrid-Empty-5x5-v0", "minigrid", "minigrid"),
        ("mpe2:parallel_env", "mpe2", "pettingzoo"),
        ("CartPole-v1", "cv2", "pixels"),
    ],
)
def test_a_missing_package_names_its_extra(env, module, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(EnvError, match=rf'pip install "\.\[{extra}\]"'):
        make(env, observation="pixels" if extra == "pixels" else "state")


@pytest.mark.parametrize(
    "options",
    [
        {"n_envs": True},
        {"frame_stack": "4"},
        {"env_kwargs": {"g": float("nan")}},
        {"wrappers": [{"A": {}, "B": {}}]},
        {"task_schedule": {"length": [1, 2]}},
        {"task_schedule": [{"step": 5}, {"step": 4}]},
        {"task_schedule": {"draw": {"g": []}}},
        {"task_schedule": {"draw": {"g": [float("inf")]}}},
        {"task_schedule": {"set": {"g": 1}, "draw": {"g": [2]}}},
    ],
)
def test_a_bad_option_is_refused_under_its_name(options):
    with pytest.raises(ValidationError) as refusal:
        EnvOptions(**options)
    assert {error["loc"][0] for error in refusal.value.errors()} == set(options)


def test_spellings_of_one_option_agree():
    assert EnvOptions(wrappers="A", n_envs=1e1) == EnvOptions(wrappers=[{"A": None}], n_envs=10)
    assert EnvOptions(task_schedule={"set": {"g": 1}}) == EnvOptions(task_schedule=[{"step": 0, "set": {"g": 1}}])


def test_only_references_with_a_colon_are_the_users_code():
    options = EnvOptions(wrappers=["ClipAction", {"mine.py:Shaped": {"k": 1}}])
    assert options.user_files("ALE/Pong-v5") == ["mine.py:Shaped"]
    assert EnvOptions().user_files("mine:Maze-v0") == ["mine:Maze-v0"]


def test_importing_loads_no_heavy_library():
    script = """
import sys, sweep.agents.environments.options
assert "gymnasium" not in sys.modules
import sweep.agents.environments.evaluation
assert not {"torch", "numba", "pygame", "cv2", "mujoco"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)
