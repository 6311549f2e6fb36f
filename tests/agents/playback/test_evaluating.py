import gymnasium as gym
import numpy as np
import pytest

from sweep.agents.environments.errors import EnvError
from sweep.agents.playback.episodes import EnvSetting, evaluate, seeds_for
from sweep.agents.playback.trajectories import first_difference, record
from sweep.agents.policy import load_policy
from tests.agents.environments.toys import HERE
from tests.agents.playback.policies import linear


def own_loop(policy, env, seed, steps=1000):
    (observation, info), total = env.reset(seed=seed), 0.0
    for _ in range(steps):
        observation, reward, terminated, truncated, info = env.step(
            policy.predict(observation, info.get("action_mask"))
        )
        total += reward
        if terminated or truncated:
            break
    return total


def saved(policy, folder):
    policy.save(folder / "policy.npz")
    return load_policy(folder)


def test_a_loaded_policy_in_plain_gymnasium_earns_what_evaluate_says(tmp_path):
    policy = saved(linear("Pendulum-v1"), tmp_path)
    returns = evaluate(policy, EnvSetting.of(policy, env_kwargs={"g": 3}), 2, seed=7)
    assert returns == [own_loop(policy, gym.make("Pendulum-v1", g=3), seed) for seed in seeds_for(2, 7)]
    assert returns != evaluate(policy, EnvSetting.of(policy), 2, seed=7)


@pytest.mark.parametrize(
    ("env", "options"),
    [
        ("Taxi-v4", {}),
        (
            "CartPole-v1",
            {"frame_stack": 2, "continuous_actions": True, "task_schedule": {"step": 9, "set": {"tau": 0.1}}},
        ),
        ("toys.py:nested", {}),
    ],
)
def test_make_env_gives_the_environment_that_the_policy_knows(env, options, tmp_path):
    policy = saved(linear(env, max_episode_steps=30, **options), tmp_path)
    returns = evaluate(policy, EnvSetting.of(policy, HERE), 2, seed=0)
    assert returns == [own_loop(policy, policy.make_env(HERE), seed) for seed in seeds_for(2, 0)]


def test_a_raw_observation_that_was_encoded_in_training_points_to_make_env():
    with pytest.raises(ValueError, match="make_env"):
        linear("Taxi-v4").predict(17)


def test_changed_keywords_are_laid_over_the_runs_own():
    policy = linear("toys.py:Counter", env_kwargs={"length": 5})
    assert evaluate(policy, EnvSetting.of(policy, HERE, {"high": 2}), 1, 0) == [5]


def test_keywords_that_change_the_spaces_are_refused():
    policy = linear("FrozenLake-v1")
    with pytest.raises(EnvError, match=r"shape \(16,\), not \(64,\)"):
        evaluate(policy, EnvSetting.of(policy, env_kwargs={"map_name": "8x8"}), 1, 0)


def test_teams_and_vector_environments_give_the_episodes_asked_for():
    team, vector = linear("toys.py:Signals", np.eye(3)), linear("toys.py:vector")
    assert evaluate(team, EnvSetting.of(team, HERE), 2, 0) == pytest.approx([4, 4])
    assert evaluate(vector, EnvSetting.of(vector, HERE), 3, 0) == [2, 3, 2]


def test_an_unbounded_action_is_not_clipped(tmp_path):
    policy = saved(linear("toys.py:Target", [[3, 0, 0]]), tmp_path)
    assert evaluate(policy, EnvSetting.of(policy, HERE), 1, 0) == [0 + 3 + 6]


def test_the_highest_score_wins_even_beyond_one():
    assert linear("CartPole-v1", [[2, 0, 0, 0], [3, 0, 0, 0]], continuous_actions=True).predict([1, 0, 0, 0]) == 1


def test_a_mask_that_allows_nothing_allows_everything():
    policy = linear("toys.py:masked", [[0, 1], [0, 2], [0, 3]])
    assert [policy.predict([0, 1], mask) for mask in ([1, 1, 0], [0, 0, 0], None)] == [6, 7, 7]


@pytest.mark.parametrize("stage", [{"set": {"length": 5}}, {"draw": {"length": [4, 5]}}])
def test_a_changed_keyword_beats_the_task_schedule(stage):
    policy = linear("toys.py:Counter", task_schedule=stage)
    assert evaluate(policy, EnvSetting.of(policy, HERE, {"length": 9}), 2, 0) == [9, 9]


def test_the_seed_also_chooses_what_the_global_generators_give():
    policy = linear("toys.py:Globals")
    setting = EnvSetting.of(policy, HERE)
    returns, recording = evaluate(policy, setting, 3, 0), record(policy, setting, 2, 0)
    assert recording.columns["rewards"][2::3] == pytest.approx(returns[:2])
    assert first_difference(recording) is None
    assert len({*returns, *evaluate(policy, setting, 3, 1)}) == 6
