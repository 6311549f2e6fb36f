"""Every agent, on every engine, finds the values and actions that toys.py works out on paper."""

import numpy as np
import pytest

from sweep.agents.policy import load_policy
from sweep.agents.training import Job
from tests.agents.running import HERE, NETWORK_AGENTS, cases, run, toy_job

LEARNERS = (*NETWORK_AGENTS, "qlearning")
STATES = np.eye(2, dtype=np.float32)
CONTINUOUS = {"env_kwargs": {"continuous": True}}

_FAST = {"gamma": 0.5, "learning_rate": 0.02, "lr_schedule": "linear", "net_arch": [16]}
_REPLAY = _FAST | {"batch_size": 32, "tau": 0.3}
_ACTOR_CRITIC = _REPLAY | {"noise": "gaussian", "noise_scale": 0.6, "lr_actor": 0.005, "activation_fn": "tanh"}
SETTINGS = {
    "ddpg": (_ACTOR_CRITIC, 250),
    "td3": (_ACTOR_CRITIC, 250),
    "sac": (_ACTOR_CRITIC | {"ent_coef": 0}, 250),
    "dqn": (_REPLAY | {"target_update_interval": 1, "exploration_final_eps": 0.5}, 250),
    "ppo": (_FAST | {"n_envs": 4, "n_steps": 8, "batch_size": 32, "n_epochs": 4}, 1280),
    "a2c": (_FAST | {"n_envs": 8, "n_steps": 2, "use_rms_prop": False}, 2400),
    "qlearning": ({"gamma": 0.5, "learning_rate": 0.5, "exploration_final_eps": 0.5}, 300),
}


def learn(folder, agent, engine, toy, params=None, longer=1):
    settings, steps = SETTINGS[agent]
    job = toy_job(folder, agent, engine, settings | (params or {}), toy, steps * longer)
    assert run(job).end == "finished"
    return load_policy(folder)


def values(policy, states=STATES):
    """What the critic thinks that the greedy policy earns from each state."""
    if policy.agent == "qlearning":
        return policy.weights["table"].max(1)
    if policy.agent == "dqn":
        outputs = policy.forward("q", states)
        if policy.params["dueling"]:
            outputs = outputs[:, -1:] + outputs[:, :-1] - outputs[:, :-1].mean(1, keepdims=True)
        return outputs.max(1)
    if policy.agent in ("ppo", "a2c"):
        return policy.forward("critic", states).ravel()
    return policy.forward("critic0", states, policy.act(states)).ravel()


def assert_bootstraps_through_the_time_limit(policy):
    assert values(policy) == pytest.approx([1, 2], abs=0.1)


@cases(LEARNERS)
def test_values_are_discounted_and_end_at_termination(agent, engine, tmp_path):
    assert values(learn(tmp_path, agent, engine, "Chain")) == pytest.approx([0.5, 1], abs=0.06)


@cases(LEARNERS)
def test_values_go_on_past_truncation_from_the_final_observation(agent, engine, tmp_path):
    assert_bootstraps_through_the_time_limit(learn(tmp_path, agent, engine, "Endless"))


@cases(LEARNERS, slow_in_torch=NETWORK_AGENTS)
def test_the_truncation_check_fails_when_a_time_limit_poses_as_termination(agent, engine, tmp_path):
    policy = learn(tmp_path, agent, engine, "Endless", {"env_kwargs": {"terminal": True}})
    assert values(policy) == pytest.approx([0, 1], abs=0.1)
    with pytest.raises(AssertionError):
        assert_bootstraps_through_the_time_limit(policy)


@cases(("ddpg", "td3", "sac", "dqn"), slow_in_torch=("td3", "sac"))
def test_prioritized_n_step_replay_finds_the_same_values(agent, engine, tmp_path):
    variants = {"double": True, "dueling": True, "loss": "squared"} if agent == "dqn" else {}
    policy = learn(tmp_path, agent, engine, "Chain", {"replay": "prioritized", "n_steps": 3} | variants)
    assert values(policy) == pytest.approx([0.5, 1], abs=0.06)


@cases(("sac",))
def test_soft_values_include_the_entropy_to_come(agent, engine, tmp_path):
    # No action matters, so the best policy is uniform on [-1, 1], whose entropy is log 2.
    policy = learn(tmp_path, agent, engine, "Chain", {"ent_coef": 1.0, "lr_actor": 0.02})
    assert values(policy) == pytest.approx([0.5 * (1 + np.log(2)), 1], abs=0.07)


@cases(("dqn", "ppo", "a2c", "qlearning"))
def test_the_best_discrete_action_follows_the_observation(agent, engine, tmp_path):
    assert learn(tmp_path, agent, engine, "Match").act(STATES).tolist() == [0, 1]


@cases(("ddpg", "td3", "sac", "ppo", "a2c"), slow_in_torch=("td3", "sac"))
def test_the_best_continuous_action_follows_the_observation(agent, engine, tmp_path):
    policy = learn(tmp_path, agent, engine, "Match", CONTINUOUS, longer=3)
    assert policy.act(STATES).ravel() == pytest.approx([-0.5, 0.5], abs=0.2)


@cases(("dqn", "ppo", "a2c", "qlearning"))
def test_a_forbidden_action_is_never_taken_and_the_best_allowed_is_found(agent, engine, tmp_path):
    policy = learn(tmp_path, agent, engine, "Gates")  # which raises on a forbidden action
    assert policy.act(np.ones((2, 1), np.float32), np.array([[1, 0, 0], [0, 1, 1]], bool)).tolist() == [0, 2]


def test_random_actions_obey_masks(tmp_path):
    returns = run(toy_job(tmp_path, "random", toy="Gates", steps=400)).metrics["train_return"]
    assert np.mean([point[1] for point in returns]) == pytest.approx(1.25, abs=0.06)


@cases(("dqn", "qlearning"))
@pytest.mark.parametrize("masked", [True, False])
def test_targets_leave_out_forbidden_actions(agent, engine, masked, tmp_path, monkeypatch):
    if not masked:  # the control: acting obeys the masks, and the targets see none
        from sweep.agents.environments.envs import Envs

        def step(self, actions, step=Envs.step):
            result = step(self, actions)
            result.next_masks.fill(True)
            return result

        monkeypatch.setattr(Envs, "step", step)
    policy = learn(tmp_path, agent, engine, "Gates", {"double": True} if agent == "dqn" else {})
    assert values(policy, np.ones((1, 1), np.float32)) == pytest.approx([1.25 if masked else 2], abs=0.1)


@pytest.mark.parametrize(
    "agent", [pytest.param(a, marks=[] if a in ("dqn", "ppo") else [pytest.mark.slow]) for a in NETWORK_AGENTS]
)
def test_it_learns_from_pixels(agent, tmp_path):
    params = {"learning_rate": 0.002, "frame_stack": 2}
    if agent in ("ddpg", "td3", "sac"):
        params |= {"lr_actor": 3e-4, "activation_fn": "relu", "net_arch": [64], "learning_starts": 150}
    settings, steps = SETTINGS[agent]
    steps = {"ddpg": 450, "sac": 450, "td3": 750}.get(agent, steps // 2)
    job = toy_job(tmp_path, agent, "auto", settings | params, "Lights", steps, evaluation={"count": 1, "episodes": 16})
    trained = run(job)
    assert trained.engine == "torch"
    assert trained.metrics["return"][-1][1] > 0.75  # ignoring the picture earns 0


@pytest.mark.parametrize("agent", ["dqn", "ppo"])
def test_agents_that_share_a_policy_learn_together(agent, tmp_path):
    def score(name, params, steps):
        job = Job(
            name, params, "toys.py:Signals", 0, steps, {"count": 1, "episodes": 40}, tmp_path, HERE / "environments"
        )
        return run(job).metrics["return"][-1][1]

    assert score(agent, SETTINGS[agent][0], 3000) > 1.6 * score("random", {}, 3)


@cases(("ddpg",), slow_in_torch=("ddpg",))
def test_ddpg_learns_pendulum(agent, engine, tmp_path):
    params = {"net_arch": [64, 64], "batch_size": 64, "gamma": 0.98, "learning_rate": 2e-3}
    job = Job(agent, params, "Pendulum-v1", 0, 8000, {"count": 1, "episodes": 16}, tmp_path, HERE, engine)
    assert run(job).metrics["return"][-1][1] > -350  # random actions get about -1200
