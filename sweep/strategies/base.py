"""The protocol of a strategy, which decides what a group trains next. A strategy does no I/O and keeps no state."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

from sweep.model import ModelSearchStatus, Params, Round, Settling

Reading = float | Literal["diverged", "failed", "stopped"]  # a run's raw score, or the reason that it has none


class Request(NamedTuple):
    """One seed of a configuration, on each of the group's environments, trained to a fraction of the steps."""

    config: str
    seed: int
    fraction: float = 1.0


class SeedScore(NamedTuple):
    """A request's result. Larger is better, and a run that diverged, failed or was stopped gives minus infinity."""

    value: float
    area: float  # breaks ties: the mean of the learning curve, or with `gp` the mean of its second half
    by_env: tuple[Reading, ...] = ()  # for settling, which treats each kind of lost run in its own way


@dataclass(frozen=True)
class Decision:
    """The next requests, and what is needed to replay them. Most strategies set only `requests` and `saw`."""

    requests: tuple[Request, ...] = ()
    saw: tuple[tuple[Request, SeedScore], ...] = ()  # the results that it read, and that no earlier decision read
    entrants: Mapping[str, Params] = field(default_factory=dict)  # new configurations: their searched values, by key
    proposals: tuple[Params, ...] = ()  # the entrants that a sampler has just proposed
    round: Round | None = None  # the round of a race that the requests are for
    exhausted: bool = False  # the search space has no new configuration left
    parallel: int | None = None  # `gp` only: the value of `parallel` at this decision
    fits: Mapping[str, tuple[float, ...]] = field(default_factory=dict)  # `gp` only: each model's fitted settings
    favourites: tuple[str, ...] = ()  # a model's best configurations, if they have changed
    headroom: float | None = None  # in a model's last decision; `ModelSearchStatus` says what it is
    settling: Settling | None = None  # where settling stands after this decision


@dataclass(frozen=True)
class Wait:
    """The next decision needs these results."""

    requests: tuple[Request, ...]


@dataclass(frozen=True)
class Outlook:
    """What the report shows of a strategy's progress. The numbers to come count what is not in the log yet."""

    rounds: tuple[Round, ...] = ()
    eliminated: Mapping[str, int] = field(default_factory=dict)  # each configuration's last round, counted from 0
    configs_to_come: int = 0
    requests_to_come: int = 0
    model: ModelSearchStatus | None = None
    settling: Settling | None = None


class Strategy(Protocol):
    """Decides what a group trains next. tests/strategies/test_contract.py tests the promises of every strategy."""

    learns: bool  # whether it reads results. If not, its decisions follow from the sweep file, and are not logged

    def decide(self, log: Sequence[Decision], results: Mapping[Request, SeedScore]) -> Decision | Wait | None:
        """The decision that follows those in `log`, or the results to wait for, or None if it will ask for no more.

        `results` holds the scores of the requests that have ended so far. That set depends on timing, so a decision
        must wait for every result that it reads. It lists them in `saw`, unless an earlier decision has.
        """

    def outlook(self, log: Sequence[Decision]) -> Outlook:
        """Where it stands after the decisions in `log`."""


def furthest(log: Sequence[Decision]) -> list[Request]:
    """Returns one request for each seed in the log, at its largest fraction. They are grouped by configuration."""
    fractions: dict[str, dict[int, float]] = {}
    for config, seed, fraction in (request for decision in log for request in decision.requests):
        seeds = fractions.setdefault(config, {})
        seeds[seed] = max(fraction, seeds.get(seed, 0))
    return [Request(config, *seed) for config, seeds in fractions.items() for seed in seeds.items()]
