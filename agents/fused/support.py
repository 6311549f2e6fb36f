"""Which runs the fused engine can do. Asking imports no compiler."""

from sweep.agents.configs.base import AgentConfig, NetworkConfig
from sweep.agents.environments.spaces import Spaces


def unsupported(config: AgentConfig, spaces: Spaces | None) -> str | None:
    """Why the fused engine can't do this run, if it can't. `spaces` is None until the environment is made."""
    if not isinstance(config, NetworkConfig):
        return "this agent has no network"
    if spaces is not None and spaces.image:
        return "the observations are images, which need convolutions"
    return None
