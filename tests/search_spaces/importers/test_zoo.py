import math
from pathlib import Path

import gymnasium as gym
import pytest
import yaml

from sweep.agents.catalog import AGENTS
from sweep.search_spaces.importers.zoo_atari import is_atari
from sweep.search_spaces.loading import load
from sweep.search_spaces.presets import presets
from sweep.search_spaces.problems import Refused
from tests.search_spaces.importers.converting import imported

PPO = """
    atari:
      policy: CnnPolicy
      env_wrapper: [stable_baselines3.common.atari_wrappers.AtariWrapper]
      frame_stack: 4
      n_timesteps: !!float 1e7
    CartPole-v1: &small
      policy: 'MlpPolicy'
      n_timesteps: !!float 1e5
      learning_rate: lin_7.3e-4
      clip_range: lin_0.2
      normalize: True
    Pendulum-v1:
      <<: *small
      n_timesteps: 2000
      use_sde: True
      normalize: "{'norm_obs': False}"
      env_wrapper: {gymnasium.wrappers.ClipReward: {min_reward: -1}}
      policy_kwargs: "dict(log_std_init=-2, activation_fn=nn.ReLU,
                           net_arch=[dict(pi=[32], vf=[64, 64])],
                           ortho_init=open('MARK', 'w'))"
"""


def test_settings_become_a_built_in_agents(tmp_path):
    text = PPO.replace("MARK", str(tmp_path / "evaluated"))
    document, notes = imported(tmp_path, "ppo.yml", text, envs=("Pendulum-v1",))
    assert (document["agent"], document["env"], document["steps"]) == ("ppo", "Pendulum-v1", 2000)
    assert document["params"] == {
        "learning_rate": 7.3e-4,
        "lr_schedule": "linear",
        "clip_range": 0.2,
        "clip_range_schedule": "linear",
        "norm_obs": False,
        "norm_reward": True,
        "wrappers": [{"ClipReward": {"min_reward": -1}}],
        "activation_fn": "relu",
        "net_arch": {"pi": [32], "vf": [64, 64]},
    }
    AGENTS["ppo"].config.model_validate(document["params"])
    assert "use_sde (true) is left out" in notes
    assert "log_std_init (-2) is left out: it scales gSDE's noise" in notes
    assert "policy_kwargs.ortho_init" in notes
    assert not (tmp_path / "evaluated").exists()


def test_several_environments_share_what_they_can(tmp_path):
    document, notes = imported(tmp_path, "x.yml", PPO, agent="PPO", envs=("CartPole-v1", "ALE/Pong-v5"))
    cartpole, pong = document["overrides"]
    assert (document["steps"], cartpole["params"]["norm_obs"]) == (100000, True)
    assert pong == {
        "when": {"env": "ALE/Pong-v5"},
        "steps": 10**7,
        "params": {
            "observation": "pixels",
            "frame_stack": 4,
            "wrappers": [{"ClipReward": {"min_reward": -1, "max_reward": 1}}],
        },
    }
    assert "env_wrapper" in notes
    assert "ALE/Pong-v5 has no entry of its own, so it gets the settings under atari" in notes


@pytest.mark.parametrize(
    ("agent", "settings", "params", "noted"),
    [
        ("td3", "buffer_size: !!float 1e6", {"noise": "none", "buffer_size": 1000000}, ""),
        ("ddpg", "noise_type: ornstein-uhlenbeck, noise_std: 0.5", {"noise": "ou", "noise_scale": 0.5}, ""),
        ("td3", "train_freq: [1, episode], noise_type: normal", {"noise": "gaussian"}, "not episodes"),
        ("sac", "ent_coef: auto_0.1, normalize: false", {"ent_coef": "auto", "initial_ent_coef": 0.1}, ""),
        ("sac", "train_freq: [8, step], normalize: true", {"train_freq": 8}, "sac has no norm_obs"),
        ("dqn", "gamma: 0.9, policy_kwargs: 'dict(net_arch=[1'", {"gamma": 0.9}, "policy_kwargs"),
        ("dqn", "policy_kwargs: {net_arch: [8]}, tau: 2", {"net_arch": [8]}, "tau (2) is left out"),
    ],
)
def test_translations(tmp_path, agent, settings, params, noted):
    document, notes = imported(tmp_path, f"{agent}.yml", f"Env-v0: {{n_timesteps: 10, {settings}}}")
    assert repr(document["params"]) == repr(params)
    assert noted in notes
    assert ("left out" in notes) == bool(noted)


@pytest.mark.parametrize(
    ("env", "settings", "bound", "sigma"),
    [
        ("Humanoid-v3", "policy_kwargs: 'dict(log_std_init=-2)'", 0.4, 0.1353),
        ("Pendulum-v1", "use_sde: false", 2, 1),
        ("MountainCarContinuous-v0", "policy_kwargs: {log_std_init: -1}", 1, 0.3679),
    ],
)
def test_the_first_sigma_is_the_zoos_in_the_environments_units(tmp_path, env, settings, bound, sigma):
    if env.startswith("Humanoid"):
        pytest.importorskip("mujoco")
    document, _ = imported(tmp_path, "a2c.yml", f"{env}: {{n_timesteps: 10, {settings}}}")
    assert bound * math.exp(document["params"]["log_std_init"]) == pytest.approx(sigma, rel=1e-3)


@pytest.mark.parametrize("env", ["Unknown-v0", "mine.py:make"])
def test_a_sigma_that_cannot_be_converted_is_noted_and_no_code_runs(tmp_path, monkeypatch, env):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text("open('ran', 'w')")
    document, notes = imported(
        tmp_path, "ppo.yml", f"'{env}': {{n_timesteps: 10, policy_kwargs: {{log_std_init: -2}}}}"
    )
    assert (document["params"], (tmp_path / "ran").exists()) == ({"log_std_init": -2}, False)
    assert "set log_std_init to -2 - ln(B)" in notes


def test_atari_ids_are_those_that_ale_registers():
    pytest.importorskip("ale_py")
    assert [
        name for name, spec in gym.registry.items() if is_atari(name) != ("AtariEnv" in str(spec.entry_point))
    ] == []


@pytest.mark.parametrize(("env", "skips"), [("Pong-v4", "2 to 4"), ("ALE/Pong-v5", "4"), ("PongNoFrameskip-v4", None)])
def test_every_atari_id_gets_the_atari_entry_and_its_own_skipping_is_noted(tmp_path, env, skips):
    text = PPO + "    default: {policy: MlpPolicy, n_timesteps: 10}"
    document, notes = imported(tmp_path, "ppo.yml", text, envs=(env,))
    _, scripts_notes = imported(tmp_path, "qrdqn.yml", text, envs=(env,))
    assert (document["steps"], document["params"]["observation"]) == (10**7, "pixels")
    assert (f"skips {skips} frames by itself. That is switched off" in notes) == bool(skips)
    assert ("repeats each such step 4 times" in scripts_notes) == bool(skips)


def test_another_algorithm_goes_to_the_zoos_own_script(tmp_path):
    document, _ = imported(tmp_path, "tqc.yml", PPO, envs=("CartPole-v1",))
    assert document["command"].startswith("python -m rl_zoo3.train --algo tqc --env {env}")
    assert (document["args"], document["params"]["learning_rate"]) == ("zoo", "lin_7.3e-4")


@pytest.mark.parametrize(("steps", "every"), [(2000, 200), (10**6, 25000)])
def test_the_zoos_script_evaluates_even_a_short_run(tmp_path, steps, every):
    document, _ = imported(tmp_path, "tqc.yml", PPO, envs=("CartPole-v1",), steps=steps)
    assert f" --eval-freq {every} " in document["command"]


@pytest.mark.parametrize(
    ("name", "flags", "said"),
    [
        ("ppo.yml", {}, "Choose one or more with --env"),
        ("ppo.yml", {"envs": ("CartPole-v0",)}, "Did you mean CartPole-v1"),
        ("mine.yml", {"envs": ("CartPole-v1",)}, "Give --agent"),
    ],
)
def test_refusals(tmp_path, name, flags, said):
    with pytest.raises(Refused, match=said):
        imported(tmp_path, name, PPO, **flags)


@pytest.mark.parametrize("agent", ["dqn", "td3", "sac"])
def test_a_zoo_preset_is_what_the_zoos_settings_import_as(tmp_path, agent):
    settings = yaml.safe_load(Path(__file__).with_name("zoo_settings.yaml").read_bytes())[agent]
    document, _ = imported(tmp_path, f"{agent}.yml", yaml.safe_dump(settings), envs=tuple(settings))
    preset = load(presets()[f"zoo-{agent}"]).document
    assert {key: value for key, value in preset.items() if key not in ("name", "seeds", "evaluation")} == {
        key: value for key, value in document.items() if key not in ("name", "seeds")
    }
