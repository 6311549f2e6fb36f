"""Which runs can share a stack, and how large one should be. The coordinator imports this, so it imports no torch."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from sweep.agents.configs.base import AgentConfig, NetworkConfig
from sweep.agents.configs.off_policy import ContinuousConfig, DiscreteConfig, OffPolicyConfig, TD3Config
from sweep.agents.configs.on_policy import OnPolicyConfig, PPOConfig

if TYPE_CHECKING:
    from sweep.agents.environments.spaces import Spaces
    from sweep.agents.jobs import Job

# The runs of a stack may differ in these in any way: each run's own loop reads them, or they are numbers or null.
FREE: Mapping[type[AgentConfig], set[str]] = {
    NetworkConfig: {"max_grad_norm", "lr_schedule", "max_episode_steps", "action_repeat", "task_schedule"},
    OffPolicyConfig: {"buffer_size", "learning_starts", "n_steps", "replay"},
    ContinuousConfig: {"lr_actor", "lr_critic", "noise", "noise_final_scale"},
    DiscreteConfig: {"target_update_interval"},
    OnPolicyConfig: {"ortho_init", "norm_obs", "norm_reward"},
    PPOConfig: {"clip_range_schedule"},
}

LARGEST_STACK = 128
WORKERS_PER_CARD = 4
USABLE_MEMORY = 0.8  # of what is free: the allocator rounds up, and a stack that shrinks is briefly held twice
BYTES_PER_WORKER = 1 << 30  # CUDA's context and libraries


class Alone(NamedTuple):
    """A job can't be stacked. `reason` completes the sentence "It trains alone because ..."."""

    reason: str


class CardPlan(NamedTuple):
    stack: int  # the most runs in one stack
    workers: int  # stacks that share one card at a time


def stack_key(job: "Job") -> str | Alone:
    """A text that is equal for jobs that can share a stack, or why this one can't. A probe may find another reason."""
    config = job.config
    if job.engine == "fused":
        return Alone("resources.engine is fused")
    if reason := why_alone(config):
        return Alone(reason)
    return json.dumps([job.agent, job.env, str(job.here), job.device, shared_values(config)], sort_keys=True)


def why_alone(config: AgentConfig, spaces: "Spaces | None" = None, ragged: bool = False) -> str | None:
    """What the hyperparameters and the environment tell. With `ragged`, some rows of a step may be no transitions."""
    if not isinstance(config, NetworkConfig):
        return "only the agents that train networks by reinforcement are stacked"
    if config.observation == "pixels" or (spaces is not None and spaces.image):
        return "its observations are images"
    if ragged and not isinstance(config, OffPolicyConfig):
        return "the rollouts of a vector or multi-agent environment vary in length"
    return None


def shared_values(config: AgentConfig) -> Mapping[str, Any]:
    """What the runs of a stack have in common: every hyperparameter but for the values of real numbers."""
    free = {name for kind, names in FREE.items() if isinstance(config, kind) for name in names}
    values = {
        name: "a number" if isinstance(value, float) else value
        for name, value in config.values().items()
        if name not in free
    }
    return values | ({"smoothing": config.target_policy_noise > 0} if isinstance(config, TD3Config) else {})


def card_plan(run_bytes: int, free_bytes: int, workers: int | None = None) -> CardPlan:
    """The default stack and workers for a card, from a probe's `card_bytes` and `free_card_bytes`."""
    usable = int(USABLE_MEMORY * free_bytes)
    workers = workers or max(1, min(WORKERS_PER_CARD, usable // (BYTES_PER_WORKER + 8 * run_bytes)))
    return CardPlan(max(1, min(LARGEST_STACK, (usable // workers - BYTES_PER_WORKER) // max(run_bytes, 1))), workers)
