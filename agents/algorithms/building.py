"""From an agent's name to its class, and from the class to an agent with its first weights."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from sweep.agents.algorithms.a2c import A2C
from sweep.agents.algorithms.agent import Agent
from sweep.agents.algorithms.dqn import DQN
from sweep.agents.algorithms.ppo import PPO
from sweep.agents.algorithms.sac import SAC
from sweep.agents.algorithms.td3 import DDPG, TD3
from sweep.agents.declarations import AgentError
from sweep.agents.environments.references import resolve
from sweep.agents.environments.spaces import Spaces

if TYPE_CHECKING:
    from sweep.agents.jobs import Job

OURS: dict[str, type[Agent]] = {"ddpg": DDPG, "td3": TD3, "sac": SAC, "dqn": DQN, "ppo": PPO, "a2c": A2C}
ATTRIBUTES = {"config", "spaces", "training", "actor", "critic", "critics", "q", "optimizer", "log_std"}


def build_agent(name: str, here: Path, config: Any, spaces: Spaces, seeds: np.random.SeedSequence) -> Agent:
    """An agent on the CPU. For `file.py:Class` this runs the user's file."""
    if name in OURS:
        return OURS[name](config, spaces, np.random.default_rng(seeds))
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)  # so that what the file draws as it is imported is the same each time
        kind = _users_class(name, here, config.declared)
        torch.default_generator.manual_seed(torch_seed(seeds))  # torch's own layers draw from it
        agent = kind(config, spaces, np.random.default_rng(seeds))
    _register_tensors(agent)
    return agent


def agent_of(job: "Job", spaces: Spaces) -> Agent:
    """The agent with which the job starts. Its learner takes the same seeds for the first weights."""
    return build_agent(job.agent, job.here, job.config, spaces, *job.seeds()[2].spawn(1))


def torch_seed(seeds: np.random.SeedSequence, purpose: int = 0) -> int:
    return int(seeds.generate_state(purpose + 1)[purpose])


def _users_class(reference: str, here: Path, declared: tuple[str, ...]) -> type[Agent]:
    kind = resolve(reference, here)
    if not (isinstance(kind, type) and issubclass(kind, Agent)):
        raise AgentError(f"{reference} is not a class that extends one of our agents once its file has run.")
    if kind.__init__ is not Agent.__init__:
        raise AgentError(f"{reference} has an __init__. Make its networks in build(self), and call super().build().")
    ours = [base for base in kind.__mro__ if base.__module__.startswith("sweep.agents.")]
    for name in declared:
        # Our classes never call `self.record`, so an agent that has another use for that name may keep it.
        if name in ATTRIBUTES or (name != "record" and any(hasattr(base, name) for base in ours)):
            cure = "Write it without a type" if name == "noise_draws" else "Choose another name"
            raise AgentError(f"{reference} declares {name} as a hyperparameter, but our class uses that name. {cure}.")
    return kind


def _register_tensors(agent: Agent) -> None:
    """Makes each plain tensor attribute a buffer, so that it is saved, stacked and moved to the device."""
    for module in agent.modules():
        for name, value in list(vars(module).items()):
            if isinstance(value, Tensor) and value.grad_fn is None:
                delattr(module, name)
                module.register_buffer(name, value)
