"""One run of an agent, and whether and on which engine it can go ahead. It loads neither torch nor Numba."""

import math
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from sweep.agents.catalog import AGENTS, AgentError, AgentSpec, find_agent, is_custom
from sweep.agents.cloning.teachers import load_teacher
from sweep.agents.configs.base import AgentConfig, NetworkConfig, RandomConfig
from sweep.agents.configs.cloning import BCConfig
from sweep.agents.configs.off_policy import OffPolicyConfig
from sweep.agents.configs.on_policy import OnPolicyConfig
from sweep.agents.configs.tabular import QLearningConfig
from sweep.agents.engine import Actions
from sweep.agents.environments.building import explained
from sweep.agents.environments.envs import Envs
from sweep.agents.environments.errors import EnvError
from sweep.agents.environments.references import describe
from sweep.agents.environments.spaces import Spaces
from sweep.agents.findings import Probe
from sweep.agents.fused.support import outpaced, unsupported
from sweep.agents.stacks.sharing import why_alone

LARGEST_TABLE = 100_000_000


@dataclass(frozen=True)
class Job:
    agent: str
    params: Mapping[str, Any]
    env: str
    seed: int
    steps: int
    evaluation: Mapping[str, Any]  # episodes, and count or every, where not default
    dir: Path  # the run's own folder
    here: Path  # the folder that the user's files are relative to
    engine: str = "auto"
    device: str = "cpu"
    stop_at: int | None = None  # stop at the first evaluation at or after this step
    stack: int = 1  # resources.stack: above 1, `auto` picks torch even for a run that is left to train alone
    parent: Path | None = None  # the folder of a shorter run, from whose end state this one starts
    end_state_bytes: int = 25_000_000  # the largest end state that it keeps

    @cached_property
    def spec(self) -> AgentSpec:
        return find_agent(self.agent, self.here)

    @cached_property
    def config(self) -> AgentConfig:
        return self.spec.config.model_validate(self.params)

    def seeds(self) -> list[np.random.SeedSequence]:
        """Those of the training environments, of the evaluations and of the learner."""
        return np.random.SeedSequence(self.seed).spawn(3)

    def __getstate__(self) -> dict[str, Any]:
        """The class of a user's configuration is made as their file is read, and can't be pickled."""
        return {name: value for name, value in vars(self).items() if name not in ("spec", "config")}


def choose_engine(job: Job, spaces: Spaces | None = None) -> str:
    """`fused`, `torch`, or `numpy` for an agent without a network. Without `spaces`, by the hyperparameters alone."""
    if isinstance(job.config, RandomConfig | QLearningConfig):
        return "numpy"
    if job.engine == "torch":
        return "torch"
    reason = _beyond_fused(job, spaces)
    if reason and job.engine == "fused":
        raise ValueError(f"The fused engine can't do this run: {reason}. Set resources.engine to auto or torch.")
    return "torch" if reason or (job.engine == "auto" and (job.stack > 1 or outpaced(job.config, spaces))) else "fused"


def _beyond_fused(job: Job, spaces: Spaces | None) -> str | None:
    if job.device != "cpu":
        return f"it has no {job.device} kernels"
    if is_custom(job.agent):
        return "it has only the built-in agents"
    if isinstance(job.config, BCConfig):
        return "it has no behaviour cloning"
    if job.config.observation == "pixels":
        return "it has no convolutions for images"
    return unsupported(job.config, spaces)


def misfit(job: Job, spaces: Spaces) -> str | None:
    """Why this agent can't learn on such an environment."""
    kind = "discrete" if spaces.discrete else "continuous"
    if job.config.actions not in ("any", kind):
        fitting = ", ".join(
            name for name, spec in AGENTS.items() if spec.config.actions in ("any", kind) and spec.space
        )
        cure = f"use one of {fitting}"
        if spaces.discrete:
            cure += ", or set continuous_actions: true"
        elif job.config.continuous_actions:
            cure = "leave continuous_actions out"
        return f"{job.agent} needs {job.config.actions} actions, and {job.env} has {kind} ones; {cure}."
    if isinstance(job.config, BCConfig):
        try:
            load_teacher(job.config, job.here, spaces)
        except EnvError as error:
            return str(error)
    if isinstance(job.config, QLearningConfig):
        if spaces.n_states is None:
            return f"qlearning needs discrete observations, which {job.env} does not have; use dqn."
        if spaces.n_states * spaces.action_size > LARGEST_TABLE:
            return f"qlearning's table for {job.env} would have over {LARGEST_TABLE:,} values; use dqn."
    return None


def memory_bytes(job: Job, spaces: Spaces, rows: int) -> int:
    config, size = job.config, math.prod(spaces.shape)
    # An image costs one new frame, and the references to those of its two stacks.
    observations = size // spaces.frame_stack + 16 * spaces.frame_stack + 120 if spaces.image else 8 * size
    each = observations + 16 + 4 * (1 + spaces.masked * spaces.action_size if spaces.discrete else spaces.action_size)
    if isinstance(config, OffPolicyConfig):
        return min(config.buffer_size, job.steps) * (each + 16 * (config.replay == "prioritized"))
    if isinstance(config, OnPolicyConfig):  # an update holds the rollout's observations unpacked as well
        return min(config.n_steps * rows, job.steps) * (each + 2 * size * np.dtype(spaces.dtype).itemsize)
    return 4 * (spaces.n_states or 0) * spaces.action_size if isinstance(config, QLearningConfig) else 0


def probe(job: Job) -> Probe:
    """Tries the environment and the agent, which runs the user's code: call it in a throwaway process."""
    try:
        envs = Envs(job.env, job.config, 1, np.random.SeedSequence(job.seed), job.here)
        with closing(envs), explained(f"{job.env} fails at its first step"):
            envs.step(_any_actions(envs))
    except (EnvError, AgentError) as error:
        return Probe(str(error))
    try:
        engine = choose_engine(job, envs.spaces)
    except ValueError as error:
        return Probe(str(error))
    rows, stacked = envs.n * job.config.n_envs, job.stack > 1 or job.device != "cpu"
    if problem := misfit(job, envs.spaces) or _missing_torch(engine, stacked) or _missing_device(job):
        return Probe(problem)
    found = Probe(None, memory_bytes(job, envs.spaces, rows), engine)
    if stacked:
        found = replace(found, alone=why_alone(job.config, envs.spaces, envs.ragged))
    if engine == "torch" and isinstance(job.config, NetworkConfig) and (stacked or is_custom(job.agent)):
        from sweep.agents.stacks.probing import probe_agent

        return probe_agent(job, envs.spaces, rows, found)
    return found


def _any_actions(envs: Envs) -> Actions:
    if not envs.spaces.discrete:
        return np.zeros((envs.n, envs.spaces.action_size), np.float32)
    return np.zeros(envs.n, np.int64) if envs.masks is None else envs.masks.argmax(1)


def _missing_torch(engine: str, stacked: bool) -> str | None:
    """Importing torch takes seconds, so one that is installed is tried only for a stack, whose probe needs it."""
    if engine != "torch" or (not stacked and find_spec("torch")):
        return None
    try:
        import_module("torch")
    except Exception as error:
        return f"This run needs torch, which can't be imported ({describe(error)}); install a torch that works here."
    return None


def _missing_device(job: Job) -> str | None:
    if not job.device.startswith("cuda") or not isinstance(job.config, NetworkConfig | BCConfig):
        return None
    import torch

    if torch.cuda.is_available():
        return None
    return f"resources.device is {job.device}, but torch sees no GPU; install a CUDA build of torch, or use cpu."
