"""What a run records beside its returns: the right values, at no change to its training."""

from dataclasses import replace

import numpy as np
import pytest

from sweep.agents import runs
from sweep.agents.catalog import AGENTS, find_agent
from sweep.agents.engine import LOG_STD_RANGE
from sweep.agents.fused import engines as fused_engines
from sweep.agents.fused.optimizers import GRADIENT
from sweep.agents.learners.off_policy import OffPolicyLearner
from sweep.agents.learners.on_policy import OnPolicyLearner, explained_variance
from sweep.agents.measures import means
from sweep.agents.training import Job, probe
from tests.agents.fused.cases import Case
from tests.agents.running import HERE, NETWORK_AGENTS, TINY, bits, cases, run, toy_job
from tests.agents.stacking import Stacked, assert_as_alone

ONLY_SOME_RUNS = {"success_rate", "train_success_rate"}


def unmeasured(monkeypatch):
    monkeypatch.setattr(runs, "next_diagnostic", lambda after, steps: steps)
    for learner in (OffPolicyLearner, OnPolicyLearner):
        monkeypatch.setattr(learner, "measure_before", lambda self, steps: None)


@cases(NETWORK_AGENTS)
def test_measuring_changes_no_bit_of_training(agent, engine, tmp_path, monkeypatch):
    job = toy_job(tmp_path, agent, engine, {"max_grad_norm": 0.5})
    curves, weights = bits(job)
    unmeasured(monkeypatch)
    bare_curves, bare_weights = bits(job)
    assert "critic_loss" in curves.keys() - bare_curves.keys()
    assert weights == bare_weights
    assert all(curves[name] == bare_curves[name] for name in ("return", "train_return"))


@pytest.mark.parametrize("agent", ["td3", "ppo"])
def test_measuring_changes_no_bit_of_a_stack(agent, tmp_path, monkeypatch):
    jobs = [toy_job(tmp_path / str(seed), agent, "torch", steps=36, seed=seed) for seed in (0, 1)]
    curves, weights = bits(jobs[1], Stacked(jobs).results[1])
    unmeasured(monkeypatch)
    bare_curves, bare_weights = bits(jobs[1], Stacked(jobs).results[1])
    assert "critic_loss" in curves.keys() - bare_curves.keys()
    assert weights == bare_weights


@pytest.mark.parametrize("agent", TINY)
def test_an_agent_records_the_metrics_that_the_catalog_and_the_manual_list(agent, tmp_path):
    recorded = run(toy_job(tmp_path, agent, params={"noise": "gaussian"} if agent == "sac" else {})).metrics
    assert recorded.keys() == set(AGENTS[agent].metrics) - ONLY_SOME_RUNS
    manual = (HERE.parents[1] / "docs/agents.md").read_text()
    assert [name for name in AGENTS[agent].metrics if f"`{name}`" not in manual] == []


def test_a_short_run_has_twenty_points_and_one_at_each_evaluation(tmp_path):
    params = {"learning_starts": 0, "exploration_fraction": 0.5, "exploration_final_eps": 0.2}
    recorded = run(toy_job(tmp_path, "dqn", params=params, steps=2000, evaluation={"count": 3})).metrics
    for name in ("critic_loss", "q_mean", "grad_norm", "exploration_rate", "steps_per_second"):
        assert [step for step, _ in recorded[name]] == sorted([*range(100, 2001, 100), 667, 1334])
    assert [dict(recorded["exploration_rate"])[step] for step in (500, 2000)] == pytest.approx([0.6, 0.2])


@pytest.mark.parametrize(("steps", "first"), [(39_000, 1950), (40_000, 1000), (100_000, 1000), (10**7, 10**5)])
def test_a_longer_run_has_more_points_up_to_a_hundred(steps, first):
    assert runs.next_diagnostic(0, steps) == first


@pytest.mark.parametrize("rounds", [{}, {"train_freq": 4}, {"train_freq": 10, "gradient_steps": 25, "batch_size": 999}])
def test_a_point_is_the_mean_of_the_last_ten_gradient_steps(rounds, tmp_path, monkeypatch):
    kind, losses = fused_engines.load("dqn"), []
    step = kind.step
    monkeypatch.setattr(kind, "step", lambda *arguments: losses.append(step(*arguments)) or losses[-1])
    job = toy_job(tmp_path, "dqn", "fused", rounds, steps=10_000, evaluation={"every": 100}, stop_at=100)
    assert run(job).metrics["critic_loss"] == [(100, pytest.approx(np.mean(losses[-10:])))]
    assert len(losses) > 10


def test_the_value_and_the_gradient_norm_of_a_linear_network_are_those_on_paper():
    case = Case("dqn", 0, net_arch=[], dueling=False, loss="squared", max_grad_norm=0.05, batch_size=16)
    engine, batches = fused_engines.build(case.config, case.spaces, case.weights), case.batches((1, 16))
    batches.discounts[:] = 0
    seen, actions = batches.observations[0], batches.actions[0, :, 0].astype(int)
    values = (seen * case.weights["q.0.weight"][actions]).sum(1) + case.weights["q.0.bias"][actions]
    errors, gradient = values - batches.rewards[0], np.zeros((case.spaces.action_size, seen.shape[1] + 1))
    np.add.at(gradient, actions, (2 * batches.weights[0] * errors / 16)[:, None] * np.c_[seen, np.ones(16)])
    engine.update(batches, np.zeros((1, 0, 16, case.spaces.action_size), np.float32), 1.0, 1)
    expected = {"critic_loss": np.mean(batches.weights[0] * errors**2), "grad_norm": np.linalg.norm(gradient)}
    assert means(engine.take_measures()) == pytest.approx(expected | {"q_mean": values.mean()}, rel=1e-4)
    assert expected["grad_norm"] > 0.05  # so it is the norm before clipping


def test_the_entropy_of_sac_and_its_actors_gradient_norm_are_those_on_paper():
    case = Case("sac", 0, net_arch=[], batch_size=16)
    engine, batches = fused_engines.build(case.config, case.spaces, case.weights), case.batches((1, 16))
    noise = 0.3 * case.normal(1, 2, 16, case.spaces.action_size)
    mean, log_std = np.split(engine.act(batches.observations[0]).astype(float), 2, axis=1)
    log_std = log_std.clip(*LOG_STD_RANGE)
    squashed = np.tanh(mean + np.exp(log_std) * noise[0, 0])
    density = np.exp(-0.5 * noise[0, 0] ** 2) / np.sqrt(2 * np.pi) / np.exp(log_std) / (1 - squashed**2)
    engine.update(batches, noise, 1.0, 1)
    measured, gradient = means(engine.take_measures()), engine.parts["actor"][GRADIENT]
    assert measured["entropy"] == pytest.approx(-np.log(density).sum(1).mean(), abs=1e-3)
    assert measured["actor_grad_norm"] == pytest.approx(np.linalg.norm(gradient), rel=1e-4)


def test_explained_variance_is_that_of_stable_baselines3():
    theirs = pytest.importorskip("stable_baselines3.common.utils").explained_variance
    values, noise = np.random.default_rng(0).normal(100, 3, (2, 50)).astype(np.float32)
    assert explained_variance(values, values + noise) == pytest.approx(theirs(values, values + noise), rel=1e-4)
    assert np.isnan(explained_variance(values, np.ones_like(values)))


ENVS = """
import gymnasium as gym

class Errand(gym.Env):
    '''An episode takes `length` steps, and its last step says `outcome`.'''
    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(2)

    def __init__(self, length, outcome, key="is_success"):
        self.length, self.outcome, self.key = length, outcome, key

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return 0, {}

    def step(self, action):
        self.time += 1
        return 0, 0.0, self.time == self.length, False, {self.key: self.time == self.length and self.outcome}

def pair(mode):
    return gym.vector.SyncVectorEnv([lambda: Errand(2, True), lambda: Errand(6, False)], autoreset_mode=mode)
"""


@pytest.mark.parametrize(
    ("env", "keywords", "length", "success"),
    [
        ("Errand", {"length": 3, "outcome": True}, 3, 1),
        ("Errand", {"length": 5, "outcome": 0.0, "key": "success"}, 5, 0),
        ("Errand", {"length": 3, "outcome": "a text"}, 3, None),
        *(("pair", {"mode": mode}, 4, 0.5) for mode in ("NextStep", "SameStep", "Disabled")),
    ],
)
def test_episodes_have_a_length_and_a_success_where_the_environment_says(env, keywords, length, success, tmp_path):
    (tmp_path / "errands.py").write_text(ENVS)
    job = Job("random", {"env_kwargs": keywords}, f"errands.py:{env}", 0, 60, {"episodes": 4}, tmp_path, tmp_path)
    values = {name: {point[1] for point in points} for name, points in run(job).metrics.items()}
    assert (values["episode_length"], values.get("success_rate", {None})) == ({length}, {success})
    in_training = (values["train_episode_length"], values.get("train_success_rate", {None}))
    if env != "pair":
        assert in_training == ({length}, {success})
    else:  # the long episode ends with a short one: always, or sometimes if each reset takes a step
        assert in_training == (({2, 4, 6}, {1, 0.5, 0}) if keywords["mode"] == "NextStep" else ({2, 4}, {1, 0.5}))


AGENT = """
import sweep

class Mine(sweep.TD3):
    scale: float = 1.0

    def critic_loss(self, batch, values, target):
        self.record({name!r}, self.scale * batch.weights)
        self.record('constant', 3)
        return super().critic_loss(batch, values, target)

class Namesake(sweep.TD3):
    record: bool = True
"""


def own_job(folder, name="scaled", kind="Mine", **params):
    (folder / "mine.py").write_text(AGENT.format(name=name))
    return Job(
        f"mine.py:{kind}", TINY["td3"] | params, "Pendulum-v1", 0, 30, {"count": 1, "episodes": 1}, folder, folder
    )


def test_an_agent_of_the_users_records_its_own_metrics_alone_and_in_a_stack(tmp_path):
    jobs = [replace(own_job(tmp_path, scale=scale), dir=tmp_path / str(scale)) for scale in (2.0, 5.0)]
    stacked = Stacked(jobs)
    assert not stacked.alone
    for index, scale in enumerate((2, 5)):
        recorded = stacked.results[index].metrics
        assert (recorded["scaled"][-1], recorded["constant"][-1]) == ((30, scale), (30, 3))
    assert_as_alone(jobs[1], stacked.results[1])
    assert {"scaled", "constant", "q_mean"} < set(find_agent("mine.py:Mine", tmp_path).metrics)


def test_a_metric_of_the_loop_is_refused_before_any_run(tmp_path):
    assert "self.record can't take the name 'return'" in probe(own_job(tmp_path, "return")).problem


def test_an_agent_may_have_another_use_for_the_name_record(tmp_path):
    assert "q_mean" in run(own_job(tmp_path, kind="Namesake")).metrics
