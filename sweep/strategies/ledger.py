"""The runs that a contest has asked for, what they cost, and how they rank its entrants."""

import math
from collections.abc import Iterable

from sweep.analysis.magnitudes import mean
from sweep.model import Round
from sweep.strategies.contest import Ask, Score, Scores
from sweep.strategies.rounds import depth

Standing = tuple[float, float, float]  # larger is better
HOPELESS: Standing = (-1.0, -math.inf, -math.inf)


class Ledger:
    """It reads only the scores that it has asked for, so a run that exists for another reason changes no decision."""

    def __init__(self, seeds: tuple[int, ...], score: Scores) -> None:
        self._seeds = seeds
        self._score = score
        self._scores: dict[Ask, Score] = {}
        self._awaited: list[Ask] = []
        self.reached: dict[str, Round] = {}  # each entrant's furthest round, in order of entry

    def price(self, config: str, round_: Round) -> float:
        """The runs, on each environment, that would bring a configuration up to a round."""
        return max(0, depth(round_) - depth(self.reached.get(config, Round(0, 0))))

    def spent(self) -> float:
        return math.fsum(map(depth, self.reached.values()))

    def enter(self, config: str, round_: Round) -> None:
        self._awaited += self._asks(config, round_)
        if self.price(config, round_):
            self.reached[config] = round_

    def entrants(self, round_: Round) -> tuple[str, ...]:
        """Those that have reached a round or passed it."""
        return tuple(config for config in self.reached if not self.price(config, round_))

    def wanted(self) -> tuple[Ask, ...]:
        return tuple(ask for config, round_ in self.reached.items() for ask in self._asks(config, round_))

    def collect(self) -> bool:
        """Read the scores asked for since the last call, and say whether all are in."""
        for ask in self._awaited:
            if ask not in self._scores:
                if (score := self._score(*ask)) is None:
                    return False
                self._scores[ask] = score
        self._awaited.clear()
        return True

    def standings(self, round_: Round) -> dict[str, Standing]:
        """A round's entrants, judged at the early look if that is the round, and otherwise on all their seeds."""
        scores = {}
        for config in self.entrants(round_):
            asks = self._asks(config, round_ if round_.fraction < 1 else self.reached[config])
            scores[config] = [self._scores[ask] for ask in asks]
        finite = [score for row in scores.values() for score in row if math.isfinite(score.value)]
        worst = min(finite, default=Score(0, 0))
        return {config: _standing(row, worst) for config, row in scores.items()}

    def _asks(self, config: str, round_: Round) -> Iterable[Ask]:
        return (Ask(config, seed, round_.fraction) for seed in self._seeds[: round_.seeds])


def _standing(scores: list[Score], worst: Score) -> Standing:
    """As in the report, a lost run counts as the worst one, and losing half ranks below all who didn't."""
    lost = sum(not math.isfinite(score.value) for score in scores)
    if lost == len(scores):
        return HOPELESS
    counted = [score if math.isfinite(score.value) else worst for score in scores]
    areas = [score.area if math.isfinite(score.area) else score.value for score in counted]
    return (2 * lost < len(scores), mean([score.value for score in counted]), mean(areas))
