"""The commented sweep file that `sweep init` writes for an agent."""

import json
import textwrap
from typing import Any

from sweep.agents.catalog import AGENTS
from sweep.agents.environments.options import EnvOptions

_SMALL = {"net_arch": [64, 64], "batch_size": 64}
_ACTOR_CRITIC = ("Pendulum-v1", 12_000, _SMALL, {"learning_rate": [3e-4, 1e-3], "tau": [0.005, 0.02]})

# For each agent, a first sweep that learns within minutes: environment, steps, params and grid.
EXAMPLES: dict[str, tuple[str, int, dict[str, Any], dict[str, list[Any]]]] = {
    "ddpg": _ACTOR_CRITIC,
    "td3": _ACTOR_CRITIC,
    "sac": _ACTOR_CRITIC,
    "dqn": (
        "CartPole-v1",
        50_000,
        {"target_update_interval": 250, "batch_size": 64},
        {"learning_rate": [3e-4, 1e-3], "n_steps": [1, 3]},
    ),
    "ppo": ("CartPole-v1", 50_000, {"n_envs": 4}, {"learning_rate": [1e-4, 1e-3], "n_steps": [128, 512]}),
    "a2c": ("CartPole-v1", 100_000, {"n_envs": 8}, {"learning_rate": [2e-4, 7e-4], "n_steps": [5, 20]}),
    "qlearning": ("Taxi-v4", 100_000, {}, {"learning_rate": [0.1, 0.5], "gamma": [0.9, 0.99]}),
    "random": ("CartPole-v1", 1_000, {}, {}),
}


def starter(agent: str) -> str:
    """A sweep that runs as it stands, listing every other hyperparameter as a comment with its default."""
    env, steps, params, grid = EXAMPLES[agent]
    config = AGENTS[agent].config
    defaults, fields = config.model_validate({}).values(), config.model_fields
    lines = [
        f"# {config.__doc__}",
        "# `sweep plan FILE` shows what would run, and `sweep run FILE` runs it.",
        f"agent: {agent}",
        f"env: {env}",
        f"steps: {steps}",
        "seeds: 5",
    ]
    if grid:
        lines += ["", "# Every combination of these values is trained on every seed.", "grid:"]
        for name, values in grid.items():
            lines += _entry(f"{name}: {json.dumps(values)}", fields[name].description)
    lines += ["", "# Shared by every configuration. A line that is commented out shows the default.", "params:"]
    for name in sorted(fields, key=lambda name: (name not in params, name in EnvOptions.model_fields)):
        setting = f"{name}: {json.dumps(params.get(name, defaults[name]))}"
        if name not in grid:
            lines += _entry(setting if name in params else f"# {setting}", fields[name].description)
    return "\n".join(lines) + "\n"


def _entry(setting: str, description: str | None) -> list[str]:
    first, *rest = textwrap.wrap(description or "", 80)
    return [f"  {setting:<35} # {first}", *(f"{'':<38}# {line}" for line in rest)]
