"""Copies of an environment behind one batch of rows, which can be saved and restored exactly."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete, Space
from numpy.typing import NDArray

from sweep.agents.environments import generators
from sweep.agents.environments.actions import decoding, describe_actions, described_actions
from sweep.agents.environments.bounds import opened
from sweep.agents.environments.building import build_scene, explained
from sweep.agents.environments.errors import NotRestorable
from sweep.agents.environments.masks import MASKABLE, MaskReader
from sweep.agents.environments.options import EnvOptions
from sweep.agents.environments.scenes import Scene, Solo, Step, VectorScene
from sweep.agents.environments.spaces import Spaces
from sweep.agents.environments.tasks import Clock

LONGEST_REPLAY = 100_000  # actions kept per copy; it bounds the memory and the time of a checkpoint


class SceneBatch:
    """Scenes that share arrays: `observations` and `masks` are what to act on now.

    `trained` is what a saved policy saw in training. It then plays with masks only if it had them.
    """

    def __init__(
        self,
        env: str,
        options: EnvOptions,
        copies: int,
        here: Path,
        *,
        most_rows: int = 0,
        render: bool = False,
        trained: Spaces | None = None,
    ) -> None:
        self.clock = Clock()
        with explained(f"{env} can't be made"):
            first = build_scene(env, options, self.clock, here, render=render)
            if most_rows:
                copies = max(1, min(copies, most_rows // first.size))
            others = [build_scene(env, options, self.clock, here, render=render) for _ in range(copies - 1)]
            self.scenes = [first, *others]
            space = _action_space(first.action_space, trained)
            actions = decoding(space, options.continuous_actions)
            obeys = options.action_masks and isinstance(space, MASKABLE) and (trained is None or trained.masked)
            masked = obeys and first.offers_masks()
        stack, frame = options.frame_stack, first.frame
        shape = (frame.shape[0] * stack, *frame.shape[1:])
        codes, described = frame.state_sizes * stack, describe_actions(space)
        self.spaces = Spaces(shape, actions.discrete, actions.size, masked, stack, codes, described)
        self.n = copies * first.size
        self.ragged = not isinstance(first, Solo)
        self.self_starting = isinstance(first, VectorScene)
        self.out = Step.allocate(self.n, self.spaces)
        self.observations = self.out.observations.copy()
        self.masks = None if self.out.masks is None else self.out.masks.copy()
        self.decode = actions.decode
        for index, scene in enumerate(self.scenes):
            scene.attach(self.out, index * first.size)
            scene.reader = MaskReader(space) if obeys else None

    def advance(self, scenes: Sequence[Scene], decoded: Any) -> list[Scene]:
        """Steps these scenes with the environment's own actions, and returns those that now need a reset."""
        self._before()
        ended = [scene for scene in scenes if scene.step(decoded[scene.rows])]
        self._after(scenes)
        return ended

    def close(self) -> None:
        for scene in self.scenes:
            scene.env.close()

    def _before(self) -> None:
        out = self.out
        if out.returns:
            del out.returns[:], out.lengths[:], out.successes[:]
        out.observations[...] = self.observations
        if out.masks is not None:
            out.masks[...] = self.masks

    def _after(self, scenes: Sequence[Scene]) -> None:
        self.observations[...] = self.out.next_observations
        if self.masks is not None:
            self.masks[...] = self.out.next_masks
        if self.self_starting:
            for scene in scenes:
                self._restarts(scene)

    def _restarts(self, scene: Scene) -> None:
        if isinstance(scene, VectorScene):
            scene.restarts(self.observations, self.masks)


def _action_space(declared: Space[Any], trained: Spaces | None) -> Space[Any]:
    """A policy that was saved with bounds at the largest float was scaled to them in training, so it still is."""
    if trained is not None and "low" in trained.env_actions:
        saved = described_actions(trained.env_actions)
        if opened(saved) is not saved and opened(saved) == opened(declared):
            return saved
    return opened(declared)


@dataclass(slots=True)
class _Episode:
    """All that it takes to bring a scene back to where it is."""

    seed: int
    began: int
    actions: list[Any] = field(default_factory=list)


class Envs(SceneBatch):
    """The training environments. A finished episode's successor starts within the same step.

    They are reset and ready once they are made. Making them raises EnvError if that fails.
    """

    def __init__(self, env: str, options: EnvOptions, copies: int, seeds: np.random.SeedSequence, here: Path) -> None:
        self._users_code = bool(options.user_files(env))
        if self._users_code:
            generators.seed_all(int(seeds.generate_state(1)[0]))
        super().__init__(env, options, copies, here)
        self._seeds = np.random.PCG64(seeds)
        self._drawn = 0
        self._episodes: dict[Scene, _Episode] = {}
        with explained(f"{env} can't be reset"):
            for scene in self.scenes:
                self._begin(scene, self._next_seed())

    def step(self, actions: NDArray[Any]) -> Step:
        """Takes an integer for each row, or numbers in [-1, 1]."""
        decoded = self.decode(actions, self.masks)
        self._before()
        ended = []
        for scene, episode in self._episodes.items():
            action = decoded[scene.rows]
            if len(episode.actions) <= LONGEST_REPLAY:
                episode.actions.append(action)
            if scene.step(action):
                ended.append(scene)
        self._after(self.scenes)
        self.clock.step += self.n
        for scene in ended:
            self._begin(scene, self._next_seed())
        return self.out

    def state(self) -> dict[str, NDArray[Any]]:
        """Each unfinished episode's seed and actions, and what replaying them must lead to."""
        episodes = self._episodes.values()
        return {
            "counts": np.array([self.clock.step, self._drawn]),
            "episodes": np.array([(each.seed, each.began, len(each.actions)) for each in episodes]),
            "actions": np.array([action for each in episodes for action in each.actions]),
            "observations": self.observations.copy(),
            "totals": np.array([scene.total for scene in self.scenes]),
        } | ({"generators": np.array(generators.state())} if self._users_code else {})

    def restore(self, state: Mapping[str, NDArray[Any]]) -> None:
        """Brings newly made environments to `state`. After NotRestorable they are of no use."""
        step, drawn = state["counts"].tolist()
        lengths = state["episodes"][:, 2]
        if len(lengths) != len(self.scenes) or state["observations"].shape != self.observations.shape:
            raise NotRestorable("the environment's observations have changed shape")
        if lengths.max() > LONGEST_REPLAY:
            raise NotRestorable(f"the environment has gone more than {LONGEST_REPLAY:,} steps without a seeded reset")
        histories = np.split(state["actions"], lengths.cumsum()[:-1])
        for scene, (seed, began, _), actions in zip(self.scenes, state["episodes"].tolist(), histories, strict=True):
            self._replay(scene, seed, began, actions)
        self.clock.step = step
        self._seeds.advance(drawn - self._drawn)
        self._drawn = drawn
        now = self.state()
        if not all(np.array_equal(now[name], state[name], equal_nan=True) for name in ("observations", "totals")):
            raise NotRestorable("replaying an episode's actions from its seed led somewhere else")
        if "generators" in state:
            generators.restore(state["generators"].item())

    def skip_to(self, state: Mapping[str, NDArray[Any]]) -> None:
        """Begins new episodes at the step of `state`, with the seeds that would have come next."""
        self.clock.step, drawn = state["counts"].tolist()
        self._seeds.advance(drawn - self._drawn)
        self._drawn = drawn
        for scene in self.scenes:
            self._begin(scene, self._next_seed())

    def _next_seed(self) -> int:
        self._drawn += 1
        return self._seeds.random_raw() >> 33  # 31 bits, which every library takes

    def _begin(self, scene: Scene, seed: int) -> None:
        self._episodes[scene] = _Episode(seed, self.clock.step)
        scene.reset(seed, self.observations, self.masks)

    def _replay(self, scene: Scene, seed: int, began: int, actions: NDArray[Any]) -> None:
        self.clock.step = began
        self._begin(scene, seed)
        for action in actions.tolist() if isinstance(scene.action_space, Discrete) else actions:
            self._episodes[scene].actions.append(action)
            if scene.step(action):
                raise NotRestorable("replaying an episode's actions from its seed ended it early")
            self.observations[scene.rows] = self.out.next_observations[scene.rows]
            if self.masks is not None and self.out.next_masks is not None:
                self.masks[scene.rows] = self.out.next_masks[scene.rows]
            self._restarts(scene)
            self.clock.step += self.n
