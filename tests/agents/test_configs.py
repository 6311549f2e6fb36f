"""Defaults are frozen, because keys leave them out. Values are read in one form or refused under their name."""

import json
from pathlib import Path

import pytest
from pydantic import ValidationError

from sweep.agents.catalog import AGENTS
from tests.agents.running import TINY

# Never edit a value here: stored results would then stand for another computation. New names may be added.
DEFAULTS = json.loads(Path(__file__).with_name("defaults.json").read_text())


def read(agent, **params):
    return AGENTS[agent].config.model_validate(params)


@pytest.mark.parametrize("agent", TINY)
def test_defaults_never_change_and_are_no_part_of_the_key(agent):
    expected = DEFAULTS["every agent"] | DEFAULTS[agent]
    assert read(agent).values() == expected
    assert read(agent, **expected).identity() == {}


@pytest.mark.parametrize(
    ("agent", "params", "identity"),
    [
        (
            "ddpg",
            {"buffer_size": 1e5, "gamma": 1, "net_arch": 64},
            '{"buffer_size": 100000, "gamma": 1.0, "net_arch": [64]}',
        ),
        ("ddpg", {"lr_actor": 1e-4, "lr_critic": 1e-4}, '{"learning_rate": 0.0001}'),
        ("ddpg", {"lr_actor": 1e-4}, '{"lr_actor": 0.0001, "lr_critic": 0.001}'),
        ("td3", {"noise_scale": 0, "weight_decay": -0.0}, '{"noise": "none"}'),
        (
            "sac",
            {"ent_coef": 1, "net_arch": {"pi": [8]}},
            '{"ent_coef": 1.0, "net_arch": {"pi": [8], "qf": [256, 256]}}',
        ),
        ("a2c", {"observation": "pixels", "norm_obs": True}, '{"observation": "pixels"}'),
        ("dqn", {"max_grad_norm": None, "priority_beta": 1}, '{"max_grad_norm": null}'),
    ],
)
def test_what_keys_cover_never_changes(agent, params, identity):
    config = read(agent, **params)
    assert json.dumps(config.identity(), sort_keys=True) == identity
    assert read(agent, **json.loads(json.dumps(config.values()))) == config


@pytest.mark.parametrize(
    ("agent", "name", "values"),
    [
        ("ddpg", "batch_size", [0, 1.5, True, "64", None, 1e300, [64]]),
        ("ddpg", "gamma", [-0.1, 1.1, float("nan"), True, "0.9"]),
        ("ddpg", "lr_actor", [0, float("inf")]),
        ("ddpg", "gradient_steps", [0, -2]),
        ("ddpg", "net_arch", [[0], [1.5], [True], "64", None, [[64]], {"vf": [64]}, [10**6], [1] * 65]),
        ("ddpg", "noise", ["pink", None]),
        ("ddpg", "policy_delay", [2]),
        ("sac", "ent_coef", [-1, "auto_0.1", True, float("nan")]),
        ("dqn", "double", [1, "yes"]),
        ("dqn", "net_arch", [{"pi": [64]}]),
        ("qlearning", "learning_rate", [1.5]),
    ],
)
def test_a_bad_value_is_refused_once_under_its_name(agent, name, values):
    for value in values:
        with pytest.raises(ValidationError) as refusal:
            read(agent, **{name: value})
        assert [error["loc"] for error in refusal.value.errors()] == [(name,)], value


@pytest.mark.parametrize(
    ("agent", "params", "names"),
    [
        ("ddpg", {"buffer_size": 999}, []),
        ("ddpg", {"buffer_size": 1000}, ["buffer_size"]),
        ("ddpg", {"buffer_size": 10, "learning_starts": 1000}, ["learning_starts"]),
        ("ddpg", {"buffer_size": 10, "train_freq": 600, "n_envs": 2}, ["train_freq"]),
        ("dqn", {"buffer_size": 10}, ["target_update_interval"]),
        ("ppo", {"n_steps": 500, "n_envs": 2}, []),
        ("ppo", {}, ["n_steps"]),
        ("random", {"task_schedule": {"step": 1000, "set": {"g": 1}}}, []),
        ("random", {"task_schedule": {"step": 1001, "set": {"g": 1}}}, ["task_schedule"]),
    ],
)
def test_settings_that_a_short_run_never_reaches_are_pointed_out(agent, params, names):
    assert [name for name, _ in read(agent, **params).warnings(1000)] == names
