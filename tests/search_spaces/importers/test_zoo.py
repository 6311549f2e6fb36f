import pytest

from sweep.agents.catalog import AGENTS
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
        "log_std_init": -2,
        "activation_fn": "relu",
        "net_arch": {"pi": [32], "vf": [64, 64]},
    }
    AGENTS["ppo"].config.model_validate(document["params"])
    assert "use_sde (true) is left out" in notes
    assert "policy_kwargs.ortho_init" in notes
    assert not (tmp_path / "evaluated").exists()


def test_several_environments_share_what_they_can(tmp_path):
    document, notes = imported(tmp_path, "x.yml", PPO, agent="PPO", envs=("CartPole-v1", "ALE/Pong-v5"))
    cartpole, pong = document["overrides"]
    assert (document["steps"], cartpole["params"]["norm_obs"]) == (100000, True)
    assert pong == {
        "when": {"env": "ALE/Pong-v5"},
        "steps": 10**7,
        "params": {"observation": "pixels", "frame_stack": 4},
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
