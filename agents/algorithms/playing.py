"""The saved policy of a user's agent, which acts with their own class."""

from pathlib import Path

import numpy as np
import torch
from pydantic import ValidationError

from sweep.agents.algorithms.building import build_agent
from sweep.agents.algorithms.engines import TorchEngine
from sweep.agents.algorithms.off_policy import ContinuousOffPolicy
from sweep.agents.catalog import AgentError, find_agent
from sweep.agents.engine import Floats, Observations
from sweep.agents.policy import Policy

STATISTICS = ("observation_mean", "observation_std")  # the weights that norm_obs adds


class Player:
    """Imports the agent's file from `here`. Raises AgentError if the class no longer fits the policy."""

    def __init__(self, policy: Policy, here: Path) -> None:
        misfit = f"{policy.agent} has changed since this policy was trained: {{}}. Use the file as it was then."
        try:
            config = find_agent(policy.agent, here).config.model_validate(policy.params)
        except ValidationError as error:
            raise AgentError(misfit.format(f"it no longer takes the run's {error.errors()[0]['loc'][0]}")) from None
        agent = build_agent(policy.agent, here, config, policy.spaces, np.random.SeedSequence(policy.seed))
        now = {name: tuple(tensor.shape) for name, tensor in agent.state_dict().items()}
        then = {name: array.shape for name, array in policy.weights.items() if name not in STATISTICS}
        if differing := now.items() ^ then.items():
            raise AgentError(misfit.format(f"its tensor {min(differing)[0]} is new, gone or of another shape"))
        agent.load_state_dict({name: torch.tensor(policy.weights[name]) for name in now})
        self.squashes = isinstance(agent, ContinuousOffPolicy)
        self.engine = TorchEngine(agent, "cpu", policy.steps)

    def act(self, observations: Observations) -> Floats:
        return self.engine.act(np.array(observations, self.engine.agent.spaces.dtype))
