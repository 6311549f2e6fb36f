"""How runs are scored, and which seeds are fresh. Every worker imports this, so it does without pydantic."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

FIRST_FRESH_SEED = 1_000_000_000  # seeds from here on never take part in tuning

Direction = Literal["maximize", "minimize"]
Reduction = Literal["mean", "best", "steps_to"]


@dataclass(frozen=True)
class Scoring:
    """How a run's curves become one number. The defaults are those of a sweep file's `score`."""

    metric: str = "return"
    direction: Direction = "maximize"
    reduce: Reduction = "mean"
    window: float = 0.1
    threshold: float | None = None
    normalize: Mapping[str, tuple[float, float]] = field(default_factory=dict)
