"""Plays whole episodes with a policy, apart from training."""

import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from sweep.agents.environments import generators
from sweep.agents.environments.envs import SceneBatch
from sweep.agents.environments.options import EnvOptions
from sweep.agents.environments.scenes import EpisodeEnd, Scene, VectorScene

Act = Callable[[NDArray[Any], NDArray[np.bool_] | None], NDArray[Any]]

MOST_ROWS = 8
LONGEST_EPISODE = 27_000  # where there is no time limit: a greedy policy may walk in circles. Atari's own is this long.


class PlayedEpisodes(NamedTuple):
    returns: list[float]
    lengths: list[float]
    successes: list[float]  # 1 or 0, for each episode of which the environment said it


class Evaluator:
    """Keeps no state between evaluations: their episodes' seeds follow from `seeds` and the step."""

    def __init__(self, env: str, options: EnvOptions, episodes: int, seeds: np.random.SeedSequence, here: Path) -> None:
        self.batch = SceneBatch(env, options, episodes, here, most_rows=MOST_ROWS)
        self._episodes, self._seeds = episodes, seeds

    def episodes(self, act: Act, step: int, begin: Callable[[], None] = lambda: None) -> PlayedEpisodes:
        """Plays on the task that `task_schedule` sets at `step`. It calls `begin` before each batch of episodes."""
        batch, returns, endings = self.batch, list[float](), list[EpisodeEnd]()
        batch.clock.step = step
        sequence = np.random.SeedSequence(self._seeds.entropy, spawn_key=(*self._seeds.spawn_key, step))
        seeds = episode_seeds(sequence, self._episodes)
        while len(returns) < self._episodes:
            chosen = seeds[len(returns) :][: len(batch.scenes)]
            begin()
            with generators.apart(chosen[0]):
                for _ in play(batch, act, chosen):
                    pass
            returns += [score for scene in batch.scenes[: len(chosen)] for score in scene.scores()]
            endings += [ending for scene in batch.scenes[: len(chosen)] for ending in scene.endings()]
        lengths, successes = zip(*endings[: self._episodes], strict=True)
        return PlayedEpisodes(
            returns[: self._episodes], list(lengths), [each for each in successes if each is not None]
        )

    def close(self) -> None:
        self.batch.close()


def episode_seeds(sequence: np.random.SeedSequence, count: int) -> list[int]:
    return [int(word) >> 1 for word in sequence.generate_state(count)]


def play(batch: SceneBatch, act: Act, seeds: Sequence[int]) -> Iterator[tuple[NDArray[Any], Any]]:
    """Plays an episode from each seed, and after every step yields the policy's actions and the environment's."""
    playing = batch.scenes[: len(seeds)]
    for scene, seed in zip(playing, seeds, strict=True):
        scene.reset(seed, batch.observations, batch.masks)
    for _ in range(_step_limit(playing[0])):
        actions = act(batch.observations, batch.masks)
        decoded = batch.decode(actions, batch.masks)
        ended = batch.advance(playing, decoded)
        yield actions, decoded
        if ended or batch.self_starting:
            playing = [scene for scene in playing if scene not in ended and not _played_out(scene)]
            if not playing:
                return


def _played_out(scene: Scene) -> bool:
    """Only a vector environment's first episodes count: later ones would favour those that end soon."""
    return isinstance(scene, VectorScene) and not scene.in_first_episode.any()


def _step_limit(scene: Scene) -> int:
    env = scene.env
    while isinstance(env, gym.Wrapper):
        if isinstance(env, gym.wrappers.TimeLimit):
            return sys.maxsize
        env = env.env
    return LONGEST_EPISODE
