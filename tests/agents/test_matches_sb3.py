"""From the same weights, batch and noise, our torch updates are Stable-Baselines3's, and so are the defaults."""

import inspect

import gymnasium as gym
import numpy as np
import pytest

from sweep.agents.catalog import AGENTS
from sweep.agents.engine import Batches, Rollout
from sweep.agents.environments.spaces import Spaces
from sweep.agents.measures import means
from tests.agents.running import NETWORK_AGENTS, torch_engine

SIZE, UPDATES = 16, 4


def sb3_model(agent, discrete, **params):
    sb3 = pytest.importorskip("stable_baselines3")
    model = getattr(sb3, agent.upper())(
        "MlpPolicy", gym.make("CartPole-v1" if discrete else "Pendulum-v1"), seed=0, **params
    )
    model.set_logger(sb3.common.logger.Logger(None, []))
    return model


def sb3_weights(agent, model):
    """Their weights, under our names."""
    policy, scalars = model.policy, {}
    if agent == "dqn":
        networks = {"q": [policy.q_net]}
    elif agent in ("ppo", "a2c"):
        hidden = policy.mlp_extractor
        networks = {"actor": [hidden.policy_net, policy.action_net], "critic": [hidden.value_net, policy.value_net]}
        scalars = {"log_std": getattr(policy, "log_std", None)}
    else:
        networks = {"actor": [policy.actor]} | {f"critic{i}": [q] for i, q in enumerate(policy.critic.q_networks)}
        scalars = {"log_ent_coef": getattr(model, "log_ent_coef", None)}
    weights = {name: value.detach().numpy().copy() for name, value in scalars.items() if value is not None}
    for name, modules in networks.items():
        arrays = [parameter.detach().numpy().copy() for module in modules for parameter in module.parameters()]
        if agent == "sac" and name == "actor":  # their two heads are our one
            arrays[-4:] = np.concatenate(arrays[-4::2]), np.concatenate(arrays[-3::2])
        weights |= {f"{name}.{index // 2}.{('weight', 'bias')[index % 2]}": array for index, array in enumerate(arrays)}
    return weights


def twins(agent, discrete, params):
    model = sb3_model(agent, discrete, policy_kwargs={"net_arch": [12, 9]}, learning_rate=0.01, **params)
    config = AGENTS[agent].config.model_validate({"net_arch": [12, 9], "learning_rate": 0.01} | params)
    spaces = Spaces(model.observation_space.shape, discrete, 2 if discrete else 1)
    return model, torch_engine(config, spaces, sb3_weights(agent, model)), spaces


def assert_same_weights(engine, theirs, start):
    ours = engine.weights()
    assert ours.keys() == theirs.keys()
    for name in ours:
        assert np.abs(theirs[name] - start[name]).max() > 2e-4, name  # it moved by ten times the tolerance
        assert ours[name] == pytest.approx(theirs[name], abs=2e-5), name


def assert_as_logged(engine, model, **names):
    """What we have measured is what their logger holds. `names` has their name for each of our metrics."""
    logged = {name.removeprefix("train/"): value for name, value in model.logger.name_to_value.items()}
    logged["entropy"] = -logged.get("entropy_loss", np.nan)
    ours = means(engine.take_measures())
    shared = {name: logged[theirs] for name, theirs in names.items()}
    assert {name: ours[name] for name in shared} == pytest.approx(shared, rel=1e-3, abs=1e-5)
    model.logger.name_to_value.clear()


@pytest.mark.parametrize(
    ("agent", "params"),
    [
        ("ddpg", {"tau": 0.3}),
        ("td3", {"tau": 0.3, "target_policy_noise": 0.6}),
        ("sac", {"tau": 0.3}),
        ("sac", {"ent_coef": 0.3}),
        ("dqn", {"max_grad_norm": 0.1}),
    ],
)
def test_off_policy_updates_match(agent, params, monkeypatch):
    import torch

    model, engine, spaces = twins(agent, agent == "dqn", params | {"buffer_size": 1})
    from stable_baselines3.common.type_aliases import ReplayBufferSamples

    start, rng = engine.weights(), np.random.default_rng(0)
    for update in range(UPDATES):
        seen, following = rng.normal(size=(2, SIZE, *spaces.shape)).astype(np.float32)
        actions, rewards, ended = rng.uniform([[[-1]], [[-3]], [[0]]], [[[1]], [[3]], [[1.5]]], (3, SIZE, 1)).astype(
            "f"
        )
        actions, ended = np.ceil(actions) if spaces.discrete else actions, np.floor(ended)
        theirs = ReplayBufferSamples(*map(torch.tensor, (seen, actions, following, ended, rewards)))
        monkeypatch.setattr(model.replay_buffer, "sample", lambda *_, batch=theirs, **__: batch)
        torch.manual_seed(update)
        model.train(gradient_steps=1, batch_size=SIZE)
        torch.manual_seed(update)
        noise = np.array([torch.randn(SIZE, 1).numpy() for _ in range(engine.noise_draws)], np.float32)
        ones, masks = np.ones(SIZE, np.float32), np.zeros((SIZE, 0), bool)
        ours = (seen, actions, rewards.ravel(), 0.99 * (1 - ended.ravel()), following, masks, ones, ones.copy())
        engine.update(Batches(*(array[None] for array in ours)), noise[None], 1.0, measured=1)
        names = {"critic_loss": "loss" if agent == "dqn" else "critic_loss"}
        names |= {"actor_loss": "actor_loss"} if agent in ("ddpg", "sac") or (agent == "td3" and update % 2) else {}
        assert_as_logged(engine, model, **names, **({"temperature": "ent_coef"} if agent == "sac" else {}))
    assert_same_weights(engine, sb3_weights(agent, model), start)


@pytest.mark.parametrize("discrete", [True, False])
@pytest.mark.parametrize(
    ("agent", "params"),
    [
        ("ppo", {"batch_size": SIZE, "n_epochs": 3, "ent_coef": 0.1}),
        ("ppo", {"batch_size": SIZE, "n_epochs": 3, "clip_range_vf": 0.5, "normalize_advantage": False}),
        ("ppo", {"batch_size": SIZE, "n_epochs": 1}),
        ("a2c", {"ent_coef": 0.1}),
        ("a2c", {"use_rms_prop": False, "normalize_advantage": True}),
    ],
)
def test_on_policy_updates_match(agent, params, discrete, monkeypatch):
    import torch

    model, engine, spaces = twins(agent, discrete, params | {"n_steps": SIZE})
    from stable_baselines3.common.type_aliases import RolloutBufferSamples

    start, rng = engine.weights(), np.random.default_rng(0)
    epochs = params.get("n_epochs", 1)
    for _ in range(UPDATES):
        seen = rng.normal(size=(SIZE, *spaces.shape)).astype(np.float32)
        actions = (rng.integers(2, size=(SIZE, 1)) if discrete else rng.normal(size=(SIZE, 1))).astype(np.float32)
        values, advantages, returns, log_probs = rng.normal(size=(4, SIZE)).astype(np.float32)
        log_probs = 0.3 * log_probs - 0.9
        theirs = RolloutBufferSamples(*map(torch.tensor, (seen, actions, values, log_probs, advantages, returns)))
        monkeypatch.setattr(model.rollout_buffer, "get", lambda batch_size, batch=theirs: [batch])
        model.train()
        rollout = Rollout(seen, np.zeros((SIZE, 0), bool), actions, log_probs, values, advantages, returns)
        engine.update(rollout, np.tile(np.arange(SIZE), (epochs, 1)), 1.0, 1.0, measured=1)
        names = {"approx_kl": "approx_kl", "loss": "loss"} if agent == "ppo" else {"actor_loss": "policy_loss"}
        if epochs == 1:  # they log these as means over all the passes
            names |= {"critic_loss": "value_loss", "entropy": "entropy"}
            names |= {"actor_loss": "policy_gradient_loss", "clip_fraction": "clip_fraction"} if agent == "ppo" else {}
        assert_as_logged(engine, model, **names)
    assert_same_weights(engine, sb3_weights(agent, model), start)


@pytest.mark.parametrize("agent", NETWORK_AGENTS)
def test_the_defaults_are_theirs(agent):
    model, ours = sb3_model(agent, agent == "dqn"), AGENTS[agent].config().values()
    theirs = {name: each.default for name, each in inspect.signature(type(model)).parameters.items()}
    policy, arch = model.policy, model.policy.net_arch
    theirs |= {"net_arch": arch["pi"] if isinstance(arch, dict) else arch}
    theirs |= {"activation_fn": policy.activation_fn.__name__.lower()}
    if agent in ("ppo", "a2c"):
        theirs |= {"ortho_init": policy.ortho_init, "log_std_init": policy.log_std_init}
    elif agent != "dqn":
        theirs |= {"n_critics": policy.critic.n_critics}
    shared = ours.keys() & theirs.keys()
    assert len(shared) >= 10
    assert {name: ours[name] for name in shared} == {name: theirs[name] for name in shared}
