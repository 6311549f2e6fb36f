"""The strategies that ask for all their runs at once: a grid, and the confirmation of a leader."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sweep.analysis.groups import leader
from sweep.model import FIRST_FRESH_SEED, GroupResults
from sweep.strategies.base import Decision, Outlook, Request, SeedScore


@dataclass
class Grid:
    """Every configuration on every seed."""

    configs: Sequence[str]
    seeds: Sequence[int]
    learns = False

    def decide(self, log: Sequence[Decision], results: Mapping[Request, SeedScore]) -> Decision | None:
        return None if log else Decision(tuple(Request(config, seed) for config in self.configs for seed in self.seeds))

    def outlook(self, log: Sequence[Decision]) -> Outlook:
        return Outlook()


def confirmation(tuning: GroupResults, seeds: int) -> Grid:
    """The leader and the baseline on so many fresh seeds."""
    first = leader(tuning)
    configs = [key for key in dict.fromkeys((first, tuning.baseline)) if key and first]
    return Grid(configs, range(FIRST_FRESH_SEED, FIRST_FRESH_SEED + seeds))
