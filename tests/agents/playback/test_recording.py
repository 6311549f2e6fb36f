import gymnasium as gym
import numpy as np
import pytest

from sweep.agents.playback.episodes import EnvSetting, evaluate
from sweep.agents.playback.trajectories import first_difference, load_recording, record
from tests.agents.environments.toys import HERE
from tests.agents.playback.policies import linear


def recorded(env, path, **options):
    policy = linear(env, **options)
    record(policy, EnvSetting.of(policy, HERE), 2, 0).save(path)
    return policy


def test_numpy_and_gymnasium_alone_can_replay_a_recording(tmp_path):
    policy = recorded("Pendulum-v1", tmp_path / "t.npz", max_episode_steps=20)
    arrays, env = dict(np.load(tmp_path / "t.npz")), gym.make("Pendulum-v1")
    rows = arrays["episodes"] == 1
    first, _ = env.reset(seed=int(arrays["seeds"][1]))
    later, rewards, *_ = zip(*map(env.step, arrays["actions"][rows]), strict=True)
    assert np.array_equal(arrays["observations"][rows], [first, *later[:-1]])
    assert np.array_equal(arrays["rewards"][rows], np.float32(rewards))
    assert sum(rewards) == evaluate(policy, EnvSetting.of(policy), 2, 0)[1]


@pytest.mark.parametrize(
    ("env", "options", "lengths"),
    [
        ("Taxi-v4", {"max_episode_steps": 9, "continuous_actions": True}, [9]),
        ("Pendulum-v1", {"max_episode_steps": 8, "action_repeat": 2, "task_schedule": {"draw": {"g": [1, 9]}}}, [4]),
        ("toys.py:nested", {"max_episode_steps": 3}, [3]),
        ("toys.py:Signals", {}, [2, 4, 6]),
        *(("toys.py:vector", {"env_kwargs": {"mode": mode}}, [2, 3]) for mode in ("NextStep", "SameStep", "Disabled")),
    ],
)
def test_a_recording_holds_whole_episodes_and_reproduces(env, options, lengths, tmp_path):
    recorded(env, tmp_path / "t.npz", **options)
    recording = load_recording(tmp_path / "t.npz", HERE)
    assert [track.stop - track.start for track in recording.tracks()] == lengths * 2
    assert first_difference(recording) is None


@pytest.mark.parametrize(("column", "found"), [("actions", "rewards"), ("observations", "observations")])
def test_a_changed_value_is_found(column, found, tmp_path):
    recorded("Pendulum-v1", tmp_path / "t.npz", max_episode_steps=20)
    recording = load_recording(tmp_path / "t.npz")
    recording.columns[column][25] = 0.123
    assert first_difference(recording) == f"episode 1 (seed {recording.seeds[1]}) differs at step 5, in its {found}"


def test_an_environment_that_ignores_its_seed_does_not_reproduce(tmp_path):
    recorded("toys.py:Unseeded", tmp_path / "t.npz")
    assert "differs at step 0" in first_difference(load_recording(tmp_path / "t.npz", HERE))


@pytest.mark.parametrize("damage", ["cut", "objects", "uneven", "foreign"])
def test_other_files_are_refused(damage, tmp_path):
    recorded("CartPole-v1", path := tmp_path / "t.npz")
    arrays = dict(np.load(path))
    if damage == "cut":
        path.write_bytes(path.read_bytes()[:-100])
    elif damage == "foreign":
        np.savez(path, x=[1])
    else:
        np.savez(path, **arrays | {"actions": arrays["actions"].astype(object) if damage == "objects" else [0]})
    with pytest.raises(ValueError, match="not a file that sweep record wrote"):
        load_recording(path)
