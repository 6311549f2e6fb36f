"""The subclasses that stand in for Gymnasium's and ALE's environments give the same bits."""

import time

import gymnasium as gym
import numpy as np
import pytest

from sweep.agents.environments import sources
from sweep.agents.environments.pendulum import ScalarPendulum
from tests.agents.environments.driving import drive, make


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("changes", [{}, {"g": 3.7, "l": 0.6, "m": 1.3, "max_torque": 1.1, "max_speed": 3}])
def test_it_gives_the_bits_of_gymnasiums_pendulum(dtype, changes):
    ours, theirs = ScalarPendulum(), gym.make("Pendulum-v1").unwrapped
    random = np.random.default_rng(0)
    for env in (ours, theirs):
        vars(env).update(changes)
    for seed in range(10):
        assert ours.reset(seed=seed)[0].tobytes() == theirs.reset(seed=seed)[0].tobytes()
        for action in random.normal(random.normal(), 1.5, (300, 1)).astype(dtype):
            (observation, *rest), (expected, *expected_rest) = ours.step(action), theirs.step(action)
            assert (observation.tobytes(), rest) == (expected.tobytes(), expected_rest)
            assert ours.state.tobytes() == theirs.state.tobytes()


def ours_and_theirs(monkeypatch, env, **options):
    ours = make(env, **options)
    monkeypatch.setattr(sources, "FASTER", {})
    theirs = make(env, **options)
    assert type(ours.scenes[0].env.unwrapped) is not type(theirs.scenes[0].env.unwrapped)
    return ours, theirs


@pytest.mark.filterwarnings("ignore:.*out of date")
@pytest.mark.parametrize(
    ("env", "keywords"),
    [
        *((env, {}) for env in ("Hopper-v4", "Hopper-v5", "Walker2d-v4", "Walker2d-v5")),
        ("Hopper-v4", {"healthy_state_range": [-3, 4]}),
        ("Hopper-v5", {"terminate_when_unhealthy": False, "exclude_current_positions_from_observation": False}),
        ("Walker2d-v4", {"terminate_when_unhealthy": False, "healthy_z_range": [1.1, 2]}),
    ],
)
def test_a_walker_gives_the_bits_of_gymnasiums(monkeypatch, env, keywords):
    pytest.importorskip("mujoco")
    ours, theirs = (envs.scenes[0].env for envs in ours_and_theirs(monkeypatch, env, env_kwargs=keywords))
    random = np.random.default_rng(0)
    for seed in range(5):
        assert ours.reset(seed=seed)[0].tobytes() == theirs.reset(seed=seed)[0].tobytes()
        for action in random.uniform(-1, 1, (100, *ours.action_space.shape)).astype(np.float32):  # past the fall
            (observation, *rest), (expected, *expected_rest) = ours.step(action), theirs.step(action)
            assert (observation.tobytes(), rest) == (expected.tobytes(), expected_rest)


@pytest.fixture
def mujoco():
    """MuJoCo with its own clock, before and after the test."""
    module = pytest.importorskip("mujoco")
    module.set_mjcb_time(None)
    yield module
    module.set_mjcb_time(None)


def played(env):
    """The bits of 200 random steps, and the time that MuJoCo says they took."""
    env.reset(seed=0)
    actions = np.random.default_rng(0).uniform(-1, 1, (200, *env.action_space.shape)).astype(np.float32)
    steps = [(observation.tobytes(), reward) for observation, reward, *_ in map(env.step, actions)]
    return steps, env.unwrapped.data.timer[0].duration


@pytest.mark.filterwarnings("ignore:.*out of date")
@pytest.mark.parametrize("env", ["Hopper-v4", "HalfCheetah-v5", "Ant-v5", "Humanoid-v5", "Reacher-v5"])
def test_mujocos_timers_are_stopped_and_its_bits_stay(mujoco, env):
    expected, timed = played(gym.make(env))
    steps, untimed = played(make(env).scenes[0].env)
    assert steps == expected
    assert untimed == 0 < timed


def test_a_clock_that_the_user_gave_mujoco_is_kept(mujoco):
    mujoco.set_mjcb_time(time.perf_counter)
    assert played(make("InvertedPendulum-v5").scenes[0].env)[1] > 0


def test_the_users_own_factory_keeps_mujocos_timers(mujoco, tmp_path):
    (tmp_path / "timed.py").write_text("import gymnasium\n\ndef make():\n    return gymnasium.make('Reacher-v5')\n")
    assert played(make("timed.py:make", here=tmp_path).scenes[0].env)[1] > 0


@pytest.mark.parametrize(
    ("env", "options"),
    [
        ("ALE/Breakout-v5", {}),
        ("ALE/Breakout-v5", {"observation": "pixels", "image_size": 36}),
        ("ALE/Berzerk-v5", {}),  # it draws from the generator as it starts
        ("Freeway-v4", {"env_kwargs": {"mode": 3, "difficulty": 1, "repeat_action_probability": 0.5}}),
    ],
)
def test_atari_gives_the_episodes_of_a_newly_loaded_rom(monkeypatch, env, options):
    for needed in ("ale_py", "cv2"):
        pytest.importorskip(needed)
    ours, theirs = ours_and_theirs(monkeypatch, env, max_episode_steps=40, **options)
    assert drive(ours, 130) == drive(theirs, 130)


def test_atari_does_not_load_its_rom_for_each_episode(monkeypatch):
    ale_py = pytest.importorskip("ale_py")
    envs = make("ALE/Breakout-v5", max_episode_steps=5)
    monkeypatch.setattr(ale_py.env.AtariEnv, "load_game", lambda _: pytest.fail("the ROM was loaded again"))
    assert sum(len(step[-1]) for step in drive(envs, 15)) == 3


def test_atari_obeys_a_setting_that_is_changed_between_episodes():
    pytest.importorskip("ale_py")
    envs = make("ALE/Breakout-v5", max_episode_steps=10)
    envs.scenes[0].env.unwrapped.ale.setInt("max_num_frames_per_episode", 12)  # three steps
    ended = [number for number, step in enumerate(drive(envs, 16), 1) if step[-1]]
    assert ended == [10, 13, 16]
