"""A short real run on each family of environments, and what people then do with its policy."""

import numpy as np
import pytest

from sweep.agents.playback.episodes import EnvSetting, evaluate
from sweep.agents.playback.films import film
from sweep.agents.playback.trajectories import first_difference, record
from sweep.agents.policy import load_policy
from tests.agents.environments.driving import drive, make
from tests.agents.environments.toys import HERE
from tests.agents.playback.policies import trained

PIXELS = {"observation": "pixels", "frame_stack": 2, "image_size": 36}
FAMILIES = [
    ("Box2D", "LunarLander-v3", "dqn", {}, (8,)),
    ("Box2D", "BipedalWalker-v3", "td3", {}, (24,)),
    (
        "mujoco",
        "Reacher-v5",
        "ddpg",
        {"task_schedule": {"draw": {"model.opt.gravity": [[0, 0, -1], [0, 0, -9]]}}},
        (10,),
    ),
    ("pybullet_envs_gymnasium", "AntBulletEnv-v0", "sac", {}, (28,)),
    ("ale_py", "ALE/Breakout-v5", "dqn", {}, (128,)),
    ("ale_py", "ALE/Breakout-v5", "dqn", {"observation": "pixels", "frame_stack": 4}, (4, 84, 84)),
    ("minigrid", "MiniGrid-Empty-5x5-v0", "ppo", {}, (4 + 7 * 7 * 20,)),
    ("mpe2", "mpe2.simple_spread_v4:parallel_env", "dqn", {}, (18,)),
    ("cv2", "CartPole-v1", "ppo", PIXELS | {"grayscale": False}, (6, 36, 36)),
    ("gymnasium", "Acrobot-v1", "ddpg", {"continuous_actions": True}, (6,)),
]


@pytest.mark.slow
@pytest.mark.parametrize(("module", "env", "agent", "options", "shape"), FAMILIES, ids=[each[1] for each in FAMILIES])
def test_a_family_trains_and_its_saved_policy_plays(module, env, agent, options, shape, tmp_path):
    for needed in (module, "pygame", "PIL"):
        pytest.importorskip(needed)
    brief = {"n_steps": 16, "n_epochs": 1} if agent == "ppo" else {"learning_starts": 16}
    params = options | brief | {"max_episode_steps": 12, "batch_size": 8, "net_arch": [16]}
    result = trained(tmp_path, agent, env, 48, params, evaluation={"count": 1, "episodes": 1})
    policy = load_policy(tmp_path)
    setting = EnvSetting.of(policy)
    assert (result.end, policy.spaces.shape) == ("finished", shape)
    recording = record(policy, setting, 1, seed=0)
    mean_of_agents = recording.columns["rewards"].sum() / len(recording.tracks())
    assert evaluate(policy, setting, 1, seed=0) == pytest.approx([mean_of_agents], abs=1e-4)
    assert first_difference(recording) is None
    assert film(policy, setting, tmp_path / "film.gif", seconds=0.1) > 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("module", "env", "options"),
    [
        ("Box2D", "LunarLander-v3", {}),
        ("mujoco", "Reacher-v5", PIXELS),
        ("pybullet_envs_gymnasium", "AntBulletEnv-v0", {}),
        ("mujoco", "Hopper-v4", {}),
        ("ale_py", "ALE/Pong-v5", PIXELS),
        ("ale_py", "ALE/Breakout-v5", {}),
        ("minigrid", "MiniGrid-DoorKey-5x5-v0", {}),
    ],
)
def test_a_family_is_restored_exactly(module, env, options):
    for needed in (module, "cv2"):
        pytest.importorskip(needed)
    original, restored, closed = (make(env, max_episode_steps=5, **options) for _ in range(3))
    closed.close()  # MuJoCo's others must not go on drawing in this one's OpenGL context
    drive(original, 8)
    restored.restore(original.state())
    assert drive(restored, 4) == drive(original, 4)
    assert np.ptp(original.observations) > 0


@pytest.mark.slow
@pytest.mark.parametrize("env", ["LunarLander-v3", "BipedalWalker-v3"])
def test_a_box2d_episode_does_not_depend_on_those_before_it(env):
    pytest.importorskip("Box2D")
    original = make(env, max_episode_steps=150)
    for seed in range(4):
        drive(original, 131, seed)
        restored = make(env, max_episode_steps=150)
        restored.restore(original.state())
        assert drive(restored, 60) == drive(original, 60)


@pytest.mark.parametrize(
    ("agent", "params"),
    [
        ("dqn", {"learning_rate": 0.01, "gamma": 0.5, "target_update_interval": 100, "train_freq": 2}),
        ("ppo", {"learning_rate": 0.01, "gamma": 0.5, "n_steps": 64, "n_epochs": 4}),
    ],
)
def test_agents_that_share_a_policy_learn_their_cues(agent, params, tmp_path):
    result = trained(tmp_path, agent, "toys.py:Signals", 1500, params | {"net_arch": [16]}, here=HERE)
    assert result.metrics["return"][-1][1] == pytest.approx(4)  # chance earns 1.33


def test_mujocos_warnings_go_to_the_log_and_leave_no_file(tmp_path, monkeypatch, capsys):
    pytest.importorskip("mujoco")
    monkeypatch.chdir(tmp_path)
    envs = make("Hopper-v5")
    envs.scenes[0].env.unwrapped.data.qvel[0] = np.nan
    drive(envs, 1)
    assert "MuJoCo warns: " in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []
