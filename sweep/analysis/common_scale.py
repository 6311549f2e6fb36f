"""How a comparison measures all its methods alike on one environment."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sweep.analysis.aggregates import Scores
from sweep.analysis.intervals import Peers, peers_of
from sweep.analysis.magnitudes import normalized
from sweep.analysis.methods import Env
from sweep.analysis.samples import percentile_bounds
from sweep.analysis.scores import larger_is_better
from sweep.model import GroupResults, RunResult

NEAR = 0.1  # a configuration is near the best if it is within this share of the environment's range of scores
FARTHEST = 1e100  # scaled scores stop here, so that their sums and squares stay finite


@dataclass(frozen=True)
class EnvScale:
    worst: float  # the score at which a diverged run counts
    bounds: tuple[float, float]  # the scores that become 0 and 1
    given: bool  # whether `score.normalize` gave the bounds
    near: float  # `NEAR`, in scaled units
    peers: Peers

    def scores(self, runs: Sequence[RunResult]) -> list[float]:
        """The unscaled scores of the runs that are done or diverged."""
        return _scores(runs, self.worst)

    def scaled(self, scores: Sequence[float]) -> Scores:
        return np.clip([normalized(score, *self.bounds) for score in scores], -FARTHEST, FARTHEST)

    @property
    def scaled_peers(self) -> Peers:
        peers = self.peers
        lowest, highest, reach = self.scaled([peers.lowest, peers.highest, peers.lowest + peers.widest]).tolist()
        return Peers(lowest, highest, reach - lowest)


def common_scales(groups: Sequence[GroupResults]) -> dict[Env, EnvScale]:
    """A scale for each environment on which some run has a finite score. It rests on the runs of all the groups.

    A single environment keeps its own units, unless `score.normalize` gives it a scale.
    """
    scored = {result.run.env for group in groups for result in group.runs if result.state == "done"}
    envs = list(dict.fromkeys(env for group in groups for env in group.envs if env in scored))
    return {env: _scale(groups, env, several=len(envs) > 1) for env in envs}


def _scale(groups: Sequence[GroupResults], env: Env, several: bool) -> EnvScale:
    samples = defaultdict(list)
    for group in groups:
        for result in (result for result in group.runs if result.run.env == env):
            samples[group.name, result.config, result.phase].append(result)
    distinct = {(r.run.key, r.score) for runs in samples.values() for r in runs if r.state == "done"}
    done = [score for _, score in distinct if score is not None]
    worst = (min if larger_is_better(groups[0].scoring) else max)(done)
    given = next(filter(None, (group.scoring.normalize.get(env or "") for group in groups)), None)
    low, high = given or percentile_bounds(done)
    peers = peers_of(_scores(runs, worst) for runs in samples.values())
    if given or several:
        return EnvScale(worst, (low, high), given is not None, NEAR, peers)
    return EnvScale(worst, (0.0, 1.0), False, NEAR * high - NEAR * low, peers)


def _scores(runs: Sequence[RunResult], worst: float) -> list[float]:
    ended = (result for result in runs if result.state in ("done", "diverged"))
    return [worst if result.score is None else result.score for result in ended]
