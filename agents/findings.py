"""What trying a job has shown. It imports no Gymnasium, so that the coordinator can read it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Probe:
    problem: str | None  # why the job can't run, with the cure
    memory_bytes: int = 0  # of its stored experience, at the fullest
    engine: str | None = None  # the one that it will run on
    alone: str | None = None  # why it can't be stacked, completing "It trains alone because ..."; asked if it might be
    card_bytes: int = 0  # what it takes of a GPU's memory in a stack
    free_card_bytes: int = 0  # what the GPU has free
