"""How far an agent's actions are stretched on their way to an environment."""

from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from sweep.agents.environments.envs import SceneBatch
from sweep.agents.environments.errors import EnvError
from sweep.agents.environments.options import EnvOptions
from sweep.agents.environments.sources import current_id


def action_scales(env: str, params: Mapping[str, Any]) -> list[float] | None:
    """Returns half the range of each continuous action: 1 where it has no bounds, and an empty list for discrete ones.

    The result is None if the environment can't be made, or only by running the user's code. An outdated id is measured
    on its successor.
    """
    options = EnvOptions(**{name: params[name] for name in ("env_kwargs", "wrappers") if name in params})
    if options.user_files(env):
        return None
    try:
        with closing(SceneBatch(current_id(env), options, 1, Path())) as batch:
            described = batch.spaces.env_actions
    except EnvError:
        return None
    halves = (np.ravel(described.get("high", [])) - np.ravel(described.get("low", []))) / 2
    return [float(half) if 0 < half < np.inf else 1.0 for half in halves]
