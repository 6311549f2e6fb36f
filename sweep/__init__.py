"""Hyperparameter sweeps for reinforcement learning. What this module exports is the whole public API."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sweep.agents.policy import Policy, load_policy
    from sweep.api import Results, ResultsWarning, confirm, load, run
    from sweep.search_spaces.problems import Refused
    from sweep.trainers.function import TrainingRun

__all__ = ["Policy", "Refused", "Results", "ResultsWarning", "TrainingRun", "confirm", "load", "load_policy", "run"]

# Imported on first use: every slot process and `sweep --help` come through here.
_HOMES = {
    "Policy": "sweep.agents.policy",
    "load_policy": "sweep.agents.policy",
    "Refused": "sweep.search_spaces.problems",
    "TrainingRun": "sweep.trainers.function",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'sweep' has no attribute {name!r}")
        return getattr(importlib.import_module(_HOMES.get(name, "sweep.api")), name)

    def __dir__():
        return [*globals(), *__all__]
