"""Policies whose weights are written by hand, and short real runs."""

import numpy as np

from sweep.agents.environments.options import EnvOptions
from sweep.agents.policy import Policy
from sweep.agents.training import Job, train
from tests.agents.environments.driving import make
from tests.agents.environments.toys import HERE


def linear(env, weight=None, **options):
    """A policy of one layer; without `weight`, a random one."""
    spaces = make(env, **options).spaces
    if weight is None:
        weight = np.random.default_rng(0).normal(size=(spaces.action_size, *spaces.shape))
    weights = {"actor.0.weight": np.array(weight, np.float32), "actor.0.bias": np.zeros(len(weight), np.float32)}
    params = EnvOptions(**options).model_dump(mode="json") | {"activation_fn": "relu"}
    return Policy("ppo", params, env, 0, 100, spaces, weights)


def balancer(**options):
    """Keeps CartPole up for all 500 steps."""
    return linear("CartPole-v1", [[0, 0, 0, 0], [0.1, 0.5, 10, 2]], **options)


def job(folder, agent, env, steps, params, **more):
    settings = {"evaluation": {"count": 1, "episodes": 20}, "here": HERE, "engine": "torch"} | more
    return Job(agent, params, env, 0, steps, dir=folder, **settings)


def trained(*arguments, **more):
    return train(job(*arguments, **more), lambda: False, lambda step: None)
