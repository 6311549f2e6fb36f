"""A knob that does nothing ruins a sweep, and so does a key that leaves out a knob that does something."""

import numpy as np
import pytest

from sweep.agents.catalog import AGENTS
from sweep.agents.environments.options import EnvOptions
from sweep.agents.policy import load_policy
from tests.agents.running import NETWORK_AGENTS, TINY, bits, cases, run, toy_job

PRIORITIZED = {"replay": "prioritized"}
CONTINUOUS = {"env_kwargs": {"continuous": True}}
FAST = {"learning_rate": 0.03}  # for what reaches the policy only through a critic
ROUNDING = 1e-5  # a smaller change of a weight could come and go with the CPU

# Each hyperparameter's other value, and the settings that it needs in order to matter.
CHANGES = {
    "gamma": (0.5, FAST),
    "learning_rate": (0.05, {}),
    "lr_schedule": ("linear", {}),
    "net_arch": ([8, 4], {}),
    "activation_fn": ("tanh", {"activation_fn": "relu"}),
    "exploration_initial_eps": (0.2, {}),
    "exploration_final_eps": (0.8, {}),
    "exploration_fraction": (0.05, {}),
    "initial_q": (3, {}),
    "buffer_size": (15, {}),
    "learning_starts": (30, {}),
    "batch_size": (5, {}),
    "tau": (0.5, FAST),
    "train_freq": (3, {}),
    "gradient_steps": (2, {}),
    "n_steps": (3, FAST),
    "replay": ("prioritized", {}),
    "priority_alpha": (0.9, PRIORITIZED),
    "priority_beta": (0.9, PRIORITIZED | FAST),
    "priority_epsilon": (0.5, PRIORITIZED),
    "target_update_interval": (3, FAST | {"tau": 0.5}),
    "max_grad_norm": (0.01, {}),
    "double": (True, {"learning_rate": 0.1}),
    "dueling": (True, {}),
    "loss": ("squared", {}),
    "lr_actor": (0.01, {}),
    "lr_critic": (0.01, {}),
    "weight_decay": (0.1, FAST),
    "noise": ("levy", {}),
    "noise_scale": (0.5, {"noise": "gaussian"}),
    "noise_final_scale": (0.0, {"noise": "gaussian"}),
    "ou_theta": (0.9, FAST | {"noise": "ou", "ou_dt": 1.0}),
    "ou_dt": (1.0, {"noise": "ou"}),
    "levy_alpha": (1.0, {"noise": "levy"}),
    "n_critics": (3, {}),
    "policy_delay": (3, {}),
    "target_policy_noise": (0.4, FAST),
    "target_noise_clip": (0.1, FAST),
    "ent_coef": (0.2, {}),
    "initial_ent_coef": (0.1, {}),
    "target_entropy": (3.0, FAST),
    "ortho_init": (False, {}),
    "log_std_init": (-1.0, CONTINUOUS),
    "gae_lambda": (0.5, {}),
    "normalize_advantage": (True, {"normalize_advantage": False}),
    "vf_coef": (0.1, {}),
    "norm_obs": (True, {}),
    "norm_reward": (True, {}),
    "n_epochs": (3, {}),
    "clip_range": (0.01, {}),
    "clip_range_schedule": ("linear", {}),
    "clip_range_vf": (0.01, {}),
    "target_kl": (1e-5, {}),
    "use_rms_prop": (False, {}),
    "rms_prop_eps": (0.01, {}),
    "n_envs": (2, {}),
    "env_kwargs": ({"pay": 2.0}, {}),
    "max_episode_steps": (2, {}),
    "wrappers": ([{"ClipReward": {"max_reward": 0.5}}], {}),
    "frame_stack": (2, {}),
    "action_repeat": (2, {}),
    "observation": ("pixels", {"image_size": 8}),
    "image_size": (10, {"observation": "pixels", "image_size": 8}),
    "grayscale": (False, {"observation": "pixels", "image_size": 8}),
    "continuous_actions": (True, {}),
    "action_masks": (False, {}),
    "task_schedule": ([{"step": 10, "set": {"pay": 3.0}}], {}),
}
PIXELS = ("observation", "image_size", "grayscale")


def own_names(agent):
    return [name for name in AGENTS[agent].config.model_fields if name not in EnvOptions.model_fields]


def without_effect(names, agent, engine, folder):
    outcomes = {}

    def outcome(params):
        if repr(params) not in outcomes:
            assert run(toy_job(folder, agent, engine, params, steps=50)).end == "finished"
            weights = load_policy(folder).weights
            acting = [name for name in weights if name.startswith("actor.")] or weights  # it must reach the policy
            outcomes[repr(params)] = np.concatenate([weights[name].ravel() for name in acting])
        return outcomes[repr(params)]

    def matters(name):
        value, needs = CHANGES[name]
        before, after = outcome(needs), outcome(needs | {name: value})
        return before.shape != after.shape or (abs(before - after) > ROUNDING).any()

    return [name for name in names if not matters(name)]


@cases([*NETWORK_AGENTS, "qlearning"], slow_in_torch=("td3", "sac"))
def test_every_hyperparameter_changes_the_outcome(agent, engine, tmp_path):
    assert without_effect([*own_names(agent), "n_envs"], agent, engine, tmp_path) == []


def test_every_hyperparameter_of_the_agent_without_weights_changes_its_curves(tmp_path):
    assert own_names("random") == []
    one, two = (run(toy_job(tmp_path, "random", params={"n_envs": count})).metrics for count in (1, 2))
    assert one["train_return"] != two["train_return"]


def test_every_option_of_the_environment_changes_the_outcome(tmp_path):
    assert (
        without_effect([name for name in EnvOptions.model_fields if name not in PIXELS], "ppo", "auto", tmp_path) == []
    )


def test_every_option_of_the_picture_changes_the_outcome(tmp_path):
    pytest.importorskip("cv2")
    assert without_effect(PIXELS, "ppo", "auto", tmp_path) == []


SAME = [
    ("ddpg", {"lr_actor": 0.01, "lr_critic": 0.01}, {"learning_rate": 0.01}),
    ("sac", {"lr_actor": 0.01}, {"learning_rate": 0.01, "lr_critic": 3e-4}),
    ("sac", {"lr_actor": 0.01, "lr_critic": 0.02}, {"lr_actor": 0.01, "lr_critic": 0.02, "learning_rate": 0.5}),
    ("sac", {"ent_coef": 0.1}, {"ent_coef": 0.1, "initial_ent_coef": 3, "target_entropy": 1}),
    ("ddpg", {"noise": "none", "noise_scale": 0.5, "noise_final_scale": 1}, {"noise": "ou", "noise_scale": 0}),
    ("ddpg", {}, {"noise_final_scale": 0.1, "ou_theta": 1, "ou_dt": 1, "levy_alpha": 1}),
    ("ddpg", {"net_arch": 8}, {"net_arch": {"pi": [8], "qf": 8.0}}),
    ("td3", {"target_policy_noise": 0}, {"target_policy_noise": 0, "target_noise_clip": 3}),
    ("td3", {"target_noise_clip": 0}, {"target_policy_noise": 3, "target_noise_clip": 0}),
    ("dqn", {}, {"priority_alpha": 1, "priority_beta": 1, "priority_epsilon": 1}),
    ("dqn", PRIORITIZED | {"priority_alpha": 0}, PRIORITIZED | {"priority_alpha": 0, "priority_epsilon": 1}),
    ("qlearning", {"exploration_fraction": 0}, {"exploration_fraction": 0, "exploration_initial_eps": 0.3}),
    ("qlearning", {"exploration_final_eps": 1}, {"exploration_final_eps": 1, "exploration_fraction": 0.3}),
    ("a2c", {"use_rms_prop": False}, {"use_rms_prop": False, "rms_prop_eps": 1}),
]


@pytest.mark.parametrize(("agent", "one", "other"), SAME)
def test_spellings_that_share_a_key_compute_the_same(agent, one, other, tmp_path):
    one, other = (toy_job(tmp_path, agent, params=params) for params in (one, other))
    assert one.config.identity() == other.config.identity()
    assert bits(one) == bits(other)


@pytest.mark.parametrize("agent", TINY)
def test_every_change_that_matters_changes_the_key(agent):
    config = AGENTS[agent].config
    for name in config.model_fields:
        value, needs = CHANGES[name]
        before, after = config.model_validate(needs), config.model_validate(needs | {name: value})
        assert before.identity() != after.identity(), name


@cases([agent for agent in NETWORK_AGENTS if agent != "dqn"])
def test_actor_and_critic_may_differ_in_shape(agent, engine, tmp_path):
    part, critic = ("vf", "critic") if agent in ("ppo", "a2c") else ("qf", "critic0")
    _, weights = bits(toy_job(tmp_path, agent, engine, {"net_arch": {"pi": [], part: [5, 3]}}, steps=30))
    assert "actor.1.bias" not in weights
    assert [len(weights[f"{critic}.{layer}.bias"]) // 4 for layer in range(3)] == [5, 3, 1]
