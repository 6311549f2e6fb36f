"""A group's ranking, and what its seeds allow one to say: contenders, a winner, differences from the baseline."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sweep.analysis.estimates import ALPHA, Contrast, holm, probability_above, welch
from sweep.analysis.samples import OVERALL, SeedScores, is_whole_group, samples
from sweep.analysis.scores import sign_of
from sweep.analysis.settling import price_of_looking
from sweep.model import Config, GroupResults, Settled, Settling

SEEDS_FOR_A_VERDICT = 5
SEEDS_FOR_A_FIRM_VERDICT = 10


@dataclass(frozen=True)
class Standing:
    config: Config
    sample: SeedScores
    contender: bool
    eliminated: bool

    @property
    def key(self) -> str:
        return self.config.key


@dataclass(frozen=True)
class Difference:
    """A configuration's score minus the baseline's."""

    contrast: Contrast
    adjusted_p: float  # by Holm's method, and under `settle` for its repeated looks too
    real: bool  # significant after that correction, on enough seeds for a verdict
    probability_better: float | None  # that one of its seeds beats one of the baseline's


@dataclass(frozen=True)
class Analysis:
    """A group on one environment, or over all of them."""

    env: str | None
    ranked: tuple[Standing, ...]  # best first
    leader: Standing | None
    winner: bool
    # Those that the leader can't be told from; the best that keeps it from winning is first.
    rivals: tuple[Standing, ...]
    passed_over: Standing | None  # has a better mean than the leader, but has diverged, missing or stopped runs
    finished: bool
    differences: Mapping[str, Difference]
    fresh: Mapping[str, SeedScores]  # of the configurations that have fresh seeds, finished or not
    settled: Settled | None = None

    @property
    def finalists(self) -> list[Standing]:
        return [standing for standing in self.ranked if not standing.eliminated]

    @property
    def compared(self) -> list[Standing]:
        """The finalists that the verdict is about. A configuration with a run that was stopped by hand is left out."""
        return [standing for standing in self.finalists if not standing.sample.stopped]

    @property
    def other_contenders(self) -> list[Standing]:
        """Those of `compared`, apart from the leader, that may still be the best."""
        return [standing for standing in self.compared if standing.contender and standing is not self.leader]


def analyse(group: GroupResults) -> list[Analysis]:
    """One analysis per environment, then one over all if there are several. The last is the group's answer."""
    envs = [*group.envs, OVERALL] if len(group.envs) > 1 else group.envs
    return [analyse_env(group, env) for env in envs]


def overall(group: GroupResults) -> Analysis:
    return analyse_env(group, OVERALL if len(group.envs) > 1 else group.envs[0])


def leader(group: GroupResults) -> str | None:
    """The key of the group's leading configuration, over all its environments."""
    standing = overall(group).leader
    return standing.key if standing else None


def analyse_env(group: GroupResults, env: str | None) -> Analysis:
    sign = sign_of(group.scoring)
    tuning = samples(group, env)
    order = _rank(group, env, tuning, sign)
    finalists = [config.key for config in order if config.key not in group.eliminated]
    first = next((key for key in finalists if tuning[key].done and tuning[key].estimate), None)
    compared = [key for key in finalists if not tuning[key].stopped]
    p = {key: _p_ahead(tuning[first], tuning[key], sign) for key in compared if key != first} if first else {}
    if settling := settling_on(group, env):
        dismissed = set(settling.beaten)
        unbeaten = p.keys() - dismissed
    else:
        p = {key: p[key] * _price_of_looking(group, tuning[key]) for key in p}
        dismissed = {key for key in p if p[key] < ALPHA / len(p)}
        unbeaten = {key for key in p if 2 * p[key] >= ALPHA}
    contenders = set(compared) - dismissed
    standings = {
        config.key: Standing(
            config,
            tuning[config.key],
            contender=config.key == first or config.key in contenders,
            eliminated=config.key in group.eliminated,
        )
        for config in order
    }
    finished = not any(sample.pending for sample in tuning.values()) and group.decided
    enough = all(tuning[key].n >= SEEDS_FOR_A_VERDICT for key in compared)
    winner = bool(p) and not unbeaten and finished and enough and first in compared
    settled = settling.verdict if settling and finished else None
    winner = settled == "winner" if group.settling else winner
    merit = {key: sign * mean for key in finalists if (mean := tuning[key].mean) is not None}
    better = [key for key in merit if first and merit[key] > merit[first]]
    close = [key for key in p if (key in unbeaten or key not in dismissed) and key not in better]
    close.sort(key=lambda key: key not in unbeaten)
    rivals = () if winner else tuple(standings[key] for key in close)
    return Analysis(
        env=env,
        ranked=tuple(standings.values()),
        leader=standings[first] if first else None,
        winner=winner,
        rivals=rivals,
        passed_over=standings[max(better, key=merit.__getitem__)] if better else None,
        finished=finished,
        differences=_differences(group, tuning, finalists, sign),
        fresh={key: sample for key, sample in samples(group, env, "confirm").items() if sample != SeedScores()},
        settled=settled,
    )


def settling_on(group: GroupResults, env: str | None) -> Settling | None:
    """The group's settling, if it has begun and judges `env`. Of several environments it judges only the average."""
    settling = group.settling
    return settling if settling and settling.contenders and (env == OVERALL or settling.envs == (env,)) else None


def _price_of_looking(group: GroupResults, *tested: SeedScores) -> float:
    return price_of_looking(min(sample.n for sample in tested)) if group.settling else 1.0


def _rank(group: GroupResults, env: str | None, tuning: Mapping[str, SeedScores], sign: int) -> list[Config]:
    """Best first. Ties keep the order of definition."""
    reached = {key: index for index, stage in enumerate(group.rounds) for key in stage.entrants} | {**group.eliminated}
    favourites = group.model.favourites if group.model and is_whole_group(group, env) else ()
    settling = settling_on(group, env)
    beaten = settling.beaten if settling else {}
    chosen = settling.contenders[0] if settling and settling.verdict else None
    favourites = () if settling else favourites  # its further seeds outweigh what the model expected

    def badness(config: Config) -> tuple[float, ...]:
        sample = tuning[config.key]
        score = sample.mean if sample.estimate else sample.early
        return (
            config.key in group.eliminated,
            -reached.get(config.key, 0),
            config.key != chosen,
            config.key in beaten,
            score is None and not sample.diverged,
            sample.stopped > 0,
            sample.unstable,
            sample.estimate is None,
            favourites.index(config.key) if config.key in favourites else len(favourites),
            sample.missing > 0,
            math.inf if score is None else -sign * score,
            sample.diverged + sample.censored,
        )

    return sorted(group.configs, key=badness)


def _contrast(first: SeedScores, second: SeedScores) -> Contrast | None:
    return welch(first.estimate, second.estimate) if first.estimate and second.estimate else None


def _p_ahead(first: SeedScores, second: SeedScores, sign: int) -> float:
    """The one-sided p that the first is the better; 1 if it isn't ahead or can't be tested."""
    contrast = _contrast(first, second)
    return contrast.p / 2 if contrast and sign * contrast.difference > 0 else 1.0


def _differences(
    group: GroupResults, tuning: Mapping[str, SeedScores], keys: Sequence[str], sign: int
) -> dict[str, Difference]:
    if (baseline := group.baseline) is None or baseline not in tuning:
        return {}
    base = tuning[baseline]
    contrasts = {key: contrast for key in keys if key != baseline and (contrast := _contrast(tuning[key], base))}
    # The comparisons that have not begun count too, or a half-done sweep would be corrected for too few.
    to_come = group.configs_to_come + sum(bool(tuning[key].pending) for key in {*keys} - {baseline, *contrasts})
    p_values = [each.p * _price_of_looking(group, tuning[key], base) for key, each in contrasts.items()]
    adjusted = holm(p_values, to_come)
    return {
        key: Difference(
            contrast,
            p,
            real=p < ALPHA and all(s.n >= SEEDS_FOR_A_VERDICT and not s.pending for s in (tuning[key], base)),
            probability_better=_probability_better(tuning[key], base, sign),
        )
        for (key, contrast), p in zip(contrasts.items(), adjusted, strict=True)
    }


def _probability_better(first: SeedScores, second: SeedScores, sign: int) -> float | None:
    if not first.scores or not second.scores:  # over environments, no seed may have finished on all of them
        return None
    above = probability_above(list(first.scores.values()), list(second.scores.values()))
    return above if sign > 0 else 1 - above


def fresh_contrast(analysis: Analysis, baseline: str | None) -> Contrast | None:
    """Returns the leader's mean minus the baseline's, on fresh seeds alone. None if there are too few for a verdict."""
    if analysis.leader is None or baseline is None or analysis.leader.key == baseline:
        return None
    first, second = (analysis.fresh.get(key, SeedScores()) for key in (analysis.leader.key, baseline))
    return _contrast(first, second) if min(first.n, second.n) >= SEEDS_FOR_A_VERDICT else None
