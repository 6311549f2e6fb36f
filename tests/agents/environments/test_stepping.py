import gymnasium as gym
import numpy as np
import pytest

from sweep.agents.environments import evaluation
from sweep.agents.environments.evaluation import Evaluator
from sweep.agents.environments.options import EnvOptions
from sweep.agents.environments.spaces import Spaces
from tests.agents.environments.driving import drive, make
from tests.agents.environments.toys import HERE

ZERO = np.zeros((1, 1), np.float32)


def evaluator(env, episodes, **options):
    return Evaluator(env, EnvOptions(**options), episodes, np.random.SeedSequence(0), HERE)


def still(observations, masks):
    return np.zeros((len(observations), 1), np.float32)


def test_an_episode_is_the_one_that_gymnasium_gives():
    envs, plain = make("Pendulum-v1"), gym.make("Pendulum-v1")
    observation, _ = plain.reset(seed=int(envs.state()["episodes"][0, 0]))
    total = 0.0
    for action in np.random.default_rng(0).uniform(-1, 1, (200, 1, 1)).astype(np.float32):
        step = envs.step(action)
        assert step.observations[0].tolist() == observation.tolist()
        observation, reward, terminated, truncated, _ = plain.step(2 * action[0])
        total += reward
        assert (step.rewards[0], step.terminated[0], step.truncated[0]) == (np.float32(reward), terminated, truncated)
    assert step.next_observations[0].tolist() == observation.tolist() != envs.observations[0].tolist()
    assert step.returns == [total]


def test_neighbouring_seeds_share_no_episode():
    starts = np.concatenate([make("Pendulum-v1", n=4, seed=seed).observations for seed in range(4)])
    assert len(np.unique(starts, axis=0)) == 16


@pytest.mark.parametrize(
    ("low", "high", "given", "taken"),
    [(0, 10, -1, 0), (0, 10, 0.5, 7.5), (0, 10, 3, 10), (-np.inf, np.inf, 3, 3), (0, np.inf, -0.5, 0)],
)
def test_actions_are_scaled_to_the_bounds(low, high, given, taken):
    options = EnvOptions().model_copy(update={"env_kwargs": {"low": low, "high": high}})
    envs = evaluation.SceneBatch("toys.py:Counter", options, 1, HERE)
    envs.advance(envs.scenes, envs.decode(ZERO + given, None))
    assert envs.observations[0, 2] == taken


@pytest.mark.parametrize(("env", "limit"), [("Pendulum-v1", 7), ("Pendulum-v1", 230), ("toys.py:Counter", 2)])
def test_max_episode_steps_truncates(env, limit):
    envs = make(env, max_episode_steps=limit)
    ends = [(bool(step.terminated[0]), bool(step.truncated[0])) for step in map(envs.step, [ZERO] * limit)]
    assert ends == [(False, False)] * (limit - 1) + [(False, True)]


def test_frames_are_stacked_oldest_first_and_start_afresh():
    envs, counts = make("toys.py:Counter", frame_stack=3), []
    for _ in range(4):
        counts.append(envs.observations[0, ::3].tolist())
        envs.step(ZERO)
    assert counts == [[0, 0, 0], [0, 0, 1], [0, 1, 2], [0, 0, 0]]


def test_a_repeated_action_sums_rewards_and_stops_at_the_end():
    envs = make("toys.py:Counter", action_repeat=2)
    assert [float(envs.step(ZERO).rewards[0]) for _ in range(3)] == [2, 1, 2]


def test_wrappers_change_the_rewards_but_not_the_score():
    envs = make("toys.py:Counter", wrappers=[{"toys.py:Doubled": {"factor": 8}}, {"ClipReward": {"max_reward": 5}}])
    *_, step = map(envs.step, [ZERO] * 3)
    assert (step.rewards[0], step.returns) == (5, [3])


def test_nested_observations_are_flat_and_combined_actions_are_numbered():
    envs = make("toys.py:nested")
    assert envs.observations[0] == pytest.approx([0, 0, 1, 1, 0, 1, 0.2])
    assert (envs.spaces.action_size, envs.spaces.n_states) == (6, None)
    envs.step(np.array([5]))
    assert envs.scenes[0].env.unwrapped.action.tolist() == [1, 2]


def test_discrete_observations_index_a_table():
    envs, plain = make("Blackjack-v1"), gym.make("Blackjack-v1")
    hand, _ = plain.reset(seed=int(envs.state()["episodes"][0, 0]))
    assert envs.spaces.n_states == 32 * 11 * 2
    assert envs.spaces.state_index(envs.observations) == np.ravel_multi_index(hand, (32, 11, 2))
    assert Spaces.from_json(envs.spaces.to_json()) == envs.spaces


@pytest.mark.parametrize("in_observation", [False, True])
def test_continuous_actions_take_the_highest_allowed_score(in_observation):
    envs = make("toys.py:masked", continuous_actions=True, env_kwargs={"in_observation": in_observation})
    assert (envs.spaces.discrete, envs.spaces.shape, envs.masks.tolist()) == (False, (2,), [[False, True, True]])
    envs.step(np.array([[0.9, -0.5, 0.1]]))
    assert envs.scenes[0].env.unwrapped.action == 7


def test_masks_can_be_ignored_and_are_never_empty():
    assert make("toys.py:masked", action_masks=False).masks is None
    assert make("toys.py:masked", env_kwargs={"mask": [0, 0, 0]}).masks.all()


def test_masks_follow_their_observations():
    envs = make("Taxi-v4", n=2, max_episode_steps=5)
    taxi, rng = envs.scenes[0].env.unwrapped, np.random.default_rng(0)
    for _ in range(12):
        step = envs.step(rng.integers(6, size=2))
        for observations, masks in ((step.observations, step.masks), (step.next_observations, step.next_masks)):
            assert np.array_equal(masks, [taxi.action_mask(state) for state in envs.spaces.state_index(observations)])


@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
def test_a_vector_environment_gives_true_transitions_in_every_mode(mode):
    envs = make("toys.py:vector", n=2, env_kwargs={"mode": mode})
    seen = drive(envs, 6)
    for row in (0, 2):
        moves = [(now[row][0], then[row][0], end[row]) for now, then, _, end, _, valid, *_ in seen if valid[row]]
        assert moves[:4] == [(0, 1, False), (1, 2, True)] * 2
    assert [score for step in seen for score in step[-1]][:4] == [2, 2, 3, 3]
    assert evaluator("toys.py:vector", 5, env_kwargs={"mode": mode}).episodes(still, 0).returns == [2, 3, 2, 3, 2]


def test_a_team_is_scored_by_its_mean_and_absent_agents_are_no_transitions():
    envs, rows = make("toys.py:Signals", env_kwargs={"lives": [1, 3]}), []
    for _ in range(3):
        step = envs.step(envs.observations.argmax(axis=1))
        rows.append((step.valid.tolist(), step.rewards.tolist(), step.terminated.tolist()))
    assert rows == [([1, 1], [1, 1], [1, 0]), ([0, 1], [0, 1], [1, 0]), ([0, 1], [0, 1], [1, 1])]
    assert step.returns == [2]


def test_the_options_apply_to_each_agent_of_a_team():
    options = {"frame_stack": 2, "action_repeat": 2, "max_episode_steps": 4, "task_schedule": {"set": {"prize": 0}}}
    envs = make("toys.py:Signals", env_kwargs={"lives": [3, 9]}, **options)
    first = envs.observations.copy()
    assert np.array_equal(envs.step(np.zeros(2, int)).next_observations[:, :3], first[:, 3:])
    step = envs.step(np.zeros(2, int))
    assert (step.terminated.tolist(), step.truncated.tolist(), step.returns) == ([1, 0], [0, 1], [0])


def test_attributes_change_at_their_step_within_an_episode():
    schedule = [{"step": 4, "set": {"level": 1}}, {"step": 8, "set": {"level": 2}}]
    envs = make("toys.py:Counter", n=2, env_kwargs={"length": 5}, task_schedule=schedule)
    assert [step[1][1][1] for step in drive(envs, 7)] == [0, 0, 1, 1, 2, 2, 2]


def test_a_draw_lasts_one_episode():
    envs = make("toys.py:Counter", task_schedule={"draw": {"level": [1, 2, 3]}})
    levels = np.reshape([step[1][0][1] for step in drive(envs, 60)], (20, 3))
    assert (levels == levels[:, :1]).all()
    assert set(levels.flat) == {1, 2, 3}


def test_a_longer_pole_changes_what_cartpole_derives_from_it():
    pole = make("CartPole-v1", task_schedule={"set": {"length": 2, "masspole": 0.5}}).scenes[0].env.unwrapped
    assert (pole.polemass_length, pole.total_mass) == (1, 1.5)


def test_evaluation_uses_the_task_of_its_step():
    judge = evaluator("toys.py:Counter", 2, task_schedule={"step": 100, "set": {"length": 7}})
    assert (judge.episodes(still, 99).returns, judge.episodes(still, 100).returns) == ([3, 3], [7, 7])


def test_evaluations_have_their_own_episodes_and_no_memory():
    used, fresh = (evaluator("Pendulum-v1", 11, max_episode_steps=5) for _ in range(2))
    earlier, later = used.episodes(still, 1).returns, used.episodes(still, 2).returns
    assert len({*earlier, *later}) == 22
    assert later == fresh.episodes(still, 2).returns


def test_only_an_episode_without_a_time_limit_is_cut_short(monkeypatch):
    monkeypatch.setattr(evaluation, "LONGEST_EPISODE", 10)
    endless = {"env_kwargs": {"length": 1000}}
    assert evaluator("toys.py:Counter", 1, **endless).episodes(still, 0).returns == [10]
    assert evaluator("toys.py:Counter", 1, max_episode_steps=20, **endless).episodes(still, 0).returns == [20]
