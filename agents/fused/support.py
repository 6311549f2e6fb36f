"""Which runs the fused engine can do, and which it does faster than torch. Asking imports no compiler."""

from sweep.agents.configs.base import AgentConfig, NetworkConfig
from sweep.agents.environments.spaces import Spaces

WIDEST = 1024  # beyond this a layer's weights leave the CPU's cache, and torch's blocked products win


def unsupported(config: AgentConfig, spaces: Spaces | None) -> str | None:
    """Why the fused engine can't do this run, if it can't. `spaces` is None until the environment is made."""
    if not isinstance(config, NetworkConfig):
        return "this agent has no network"
    if spaces is not None and spaces.image:
        return "the observations are images, which need convolutions"
    return None


def outpaced(config: AgentConfig, spaces: Spaces | None) -> bool:
    """Whether torch would be the faster engine."""
    widths = (*config.actor_arch, *config.critic_arch) if isinstance(config, NetworkConfig) else ()
    return any(width > WIDEST for width in (*widths, *(spaces.shape if spaces else ())))
