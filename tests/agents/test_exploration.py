"""Noise, random choices and running statistics have the distributions that they claim."""

import numpy as np
import pytest

from sweep.agents.configs.off_policy import DDPGConfig, DQNConfig
from sweep.agents.engine import Diverged
from sweep.agents.environments.scenes import Step
from sweep.agents.environments.spaces import Spaces
from sweep.agents.learners.exploration import ActionNoise, ContinuousChoice, DiscreteChoice
from sweep.agents.learners.normalization import ObservationNormalizer, RewardScaler

ROWS = 40_000
SPACES = Spaces((2,), discrete=False, action_size=1)


def seeds():
    return np.random.SeedSequence(0)


def rows(values, dtype=np.float32):
    return np.tile(np.array(values, dtype), (ROWS, 1))


def frequencies(actions):
    return np.bincount(actions, minlength=4) / ROWS


def noise(**params):
    return ActionNoise(DDPGConfig.model_validate(params), ROWS, 1, seeds())


@pytest.mark.parametrize("alpha", [0.5, 1.0, 1.5, 2.0])
def test_levy_noise_has_the_stable_characteristic_function(alpha):
    draws, points = noise(noise="levy", levy_alpha=alpha).draw(), np.array([0.3, 1.0, 2.0])
    assert np.exp(1j * np.outer(points, draws)).mean(1) == pytest.approx(np.exp(-(points**alpha)), abs=0.015)


def test_ou_noise_is_correlated_settles_and_restarts_with_the_episode():
    process, step = noise(noise="ou", ou_theta=0.4, ou_dt=0.5), Step.allocate(ROWS, SPACES)
    *_, earlier, later = (process.draw().copy() for _ in range(30))
    assert np.corrcoef(earlier, later)[0, 1] == pytest.approx(0.8, abs=0.01)
    assert later.var() == pytest.approx(0.5 / (1 - 0.8**2), rel=0.03)
    step.truncated[: ROWS // 2] = True
    process.forget_ended(step)
    assert process.draw().reshape(2, -1).var(1) == pytest.approx([0.5, later.var()], rel=0.05)


def test_scales_and_epsilon_move_linearly():
    assert [noise(noise_scale=0.5, noise_final_scale=0.1).scale(at) for at in (0, 0.5, 1)] == pytest.approx(
        [0.5, 0.3, 0.1]
    )
    config = DQNConfig(exploration_fraction=0.5, exploration_final_eps=0.2)
    assert [config.epsilon(at) for at in (0, 0.25, 0.5, 1)] == pytest.approx([1, 0.6, 0.2, 0.2])


def test_epsilon_greedy_shares_out_ties_and_explores_among_the_allowed():
    actions = DiscreteChoice(ROWS, 4, seeds()).epsilon_greedy(rows([9, 2, 1, 2]), rows([0, 1, 1, 1], bool), 0.3)
    assert frequencies(actions) == pytest.approx([0, 0.45, 0.1, 0.45], abs=0.01)
    assert 0 not in actions


def test_sampling_follows_the_softmax_of_the_allowed_logits():
    actions = DiscreteChoice(ROWS, 4, seeds()).sample(rows(500 + np.log([1, 50, 3, 4])), rows([1, 0, 1, 1], bool))
    assert frequencies(actions) == pytest.approx([1 / 8, 0, 3 / 8, 4 / 8], abs=0.01)
    assert 1 not in actions


def test_continuous_actions_have_the_mean_and_deviation_asked_for():
    choice, gaussian = ContinuousChoice(ROWS, 1, seeds()), noise().draw()
    drawn = {
        "PPO": choice.sample(rows([0.3]), np.log([0.2], dtype=np.float32)).copy(),
        "SAC": np.arctanh(choice.squash(rows([0.3, np.log(0.2)]), gaussian, 0.0)),
        "DDPG": choice.squash(rows([np.arctanh(0.3)]), gaussian, 0.2).copy(),
    }
    for name, actions in drawn.items():
        assert (actions.mean(), actions.std()) == pytest.approx((0.3, 0.2), abs=0.005), name
    assert np.abs(choice.squash(rows([0]), gaussian, 5.0)).max() == 1


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_an_output_that_is_not_finite_never_becomes_an_action(bad):
    discrete, continuous = DiscreteChoice(ROWS, 2, seeds()), ContinuousChoice(ROWS, 1, seeds())
    for choose in (
        lambda: discrete.epsilon_greedy(rows([0, bad]), None, 0.1),
        lambda: discrete.sample(rows([bad, 0]), None),
        lambda: continuous.sample(rows([bad]), np.zeros(1, np.float32)),
        lambda: continuous.squash(rows([bad]), np.zeros(ROWS, np.float32), 0.0),
    ):
        with pytest.raises(Diverged):
            choose()


def test_running_statistics_are_those_of_the_real_rows():
    rng, step = np.random.default_rng(0), Step.allocate(3, SPACES)
    normalizer, scaler = ObservationNormalizer(3, 2), RewardScaler(3, 0.5)
    observations, rewards = rng.normal([5, -1], [3, 0.1], (200, 3, 2)), rng.normal(2, 4, (200, 3))
    step.valid[:] = True, True, False
    for time in range(200):
        step.observations[:], step.rewards[:], step.truncated[:] = observations[time], rewards[time], time % 2
        normalizer.after(step)
        scaled = scaler.scale(step)
    seen, frozen = observations[:, :2].reshape(-1, 2), normalizer.frozen()
    assert frozen["observation_mean"] == pytest.approx(seen.mean(0), rel=1e-4)
    assert frozen["observation_std"] == pytest.approx(seen.std(0), rel=1e-3)
    returns = np.concatenate([rewards[::2, :2], 0.5 * rewards[::2, :2] + rewards[1::2, :2]])
    assert scaled == pytest.approx(rewards[-1] / returns.std(), rel=1e-4)
    assert normalizer.before(np.tile(np.float32([1e6, -1e6]), (3, 1)))[0].tolist() == [10, -10]
