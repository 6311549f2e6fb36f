"""Makes environments and drives them at random."""

import numpy as np

from sweep.agents.environments.envs import Envs
from sweep.agents.environments.options import EnvOptions
from tests.agents.environments.toys import HERE


def make(env, n=1, seed=0, here=HERE, **options):
    return Envs(env, EnvOptions(**options), n, np.random.SeedSequence(seed), here)


def random_actions(envs, rng):
    if envs.spaces.discrete:
        return rng.integers(envs.spaces.action_size, size=envs.n)
    return rng.uniform(-1, 1, (envs.n, envs.spaces.action_size)).astype(np.float32)


def drive(envs, steps, seed=0):
    """Everything that `steps` random steps give, as plain lists."""
    rng, seen = np.random.default_rng(seed), []
    for _ in range(steps):
        step = envs.step(random_actions(envs, rng))
        arrays = (step.observations, step.next_observations, step.rewards, step.terminated, step.truncated, step.valid)
        masks = None if envs.masks is None else envs.masks.tolist()
        seen.append([*(array.tolist() for array in arrays), masks, list(step.returns)])
    return seen
