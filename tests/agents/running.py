"""Short runs of the built-in agents, and the list of them that the contract tests cover."""

import itertools
from pathlib import Path

import numpy as np
import pytest

from sweep.agents.catalog import AGENTS
from sweep.agents.policy import load_policy
from sweep.agents.training import Job, train

HERE = Path(__file__).parent
NETWORK_AGENTS = ("ddpg", "td3", "sac", "dqn", "ppo", "a2c")

_REPLAY = {"net_arch": [8], "batch_size": 8, "learning_starts": 20}
TINY = {
    "ddpg": _REPLAY,
    "td3": _REPLAY,
    "sac": _REPLAY,
    "dqn": _REPLAY
    | {"train_freq": 1, "target_update_interval": 10, "learning_rate": 0.01, "exploration_fraction": 0.6},
    "ppo": {"net_arch": [8], "n_steps": 16, "batch_size": 8, "n_epochs": 2, "learning_rate": 0.03},
    "a2c": {"net_arch": [8]},
    "qlearning": {"exploration_fraction": 0.6},
    "random": {},
}


def cases(agents=tuple(TINY), slow_in_torch=()):
    """Parametrises a test over agents, each on every engine that it has."""
    found = []
    for agent in agents:
        for engine in ("fused", "torch") if agent in NETWORK_AGENTS else ("auto",):
            slow = engine == "torch" and agent in slow_in_torch
            found.append(pytest.param(agent, engine, marks=[pytest.mark.slow] if slow else []))
    return pytest.mark.parametrize(("agent", "engine"), found)


def toy_job(folder, agent, engine="auto", params=None, toy="Walk", steps=60, seed=0, evaluation=None, **others):
    """A job on one of toys.py, with continuous actions if the agent needs them."""
    params = TINY[agent] | (params or {})
    if AGENTS[agent].config.actions == "continuous":
        params["env_kwargs"] = {"continuous": True} | params.get("env_kwargs", {})
    evaluation = evaluation or {"count": 2, "episodes": 2}
    return Job(agent, params, f"toys.py:{toy}", seed, steps, evaluation, folder, HERE, engine, **others)


def run(job, polls=None):
    """Trains, and interrupts after the loop has asked `polls` times whether to stop."""
    asked = itertools.count(1)
    return train(job, lambda: polls is not None and next(asked) > polls, lambda step: None)


def repeatable(metrics):
    """All the metrics but the one that depends on the clock."""
    return {name: points for name, points in metrics.items() if name != "steps_per_second"}


def bits(job, trained=None):
    """All that a finished run leaves: its curves and its weights."""
    trained = trained or run(job)
    assert trained.end == "finished"
    return repeatable(trained.metrics), {name: array.tobytes() for name, array in load_policy(job.dir).weights.items()}


def torch_engine(config, spaces, weights):
    """The torch engine of a built-in agent, with these weights in its networks and their targets."""
    import torch

    from sweep.agents.algorithms.building import build_agent
    from sweep.agents.algorithms.engines import build_engine
    from sweep.agents.algorithms.saving import attribute_name

    name = type(config).__name__.removesuffix("Config").lower()
    agent = build_agent(name, HERE, config, spaces, np.random.SeedSequence(0))
    named = {attribute_name(key): torch.tensor(array) for key, array in weights.items()}
    agent.load_state_dict({key: named[key.removeprefix("target_")] for key in agent.state_dict()})
    return build_engine(agent)
