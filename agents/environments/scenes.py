"""One copy of an environment, of any kind, which fills one or more rows of a batch."""

from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import iterate
from numpy.typing import NDArray

from sweep.agents.environments.errors import EnvError
from sweep.agents.environments.masks import MaskReader, from_method, unannounced_mask, vector_method
from sweep.agents.environments.observations import MASK, Encoding, encoding, mask_of
from sweep.agents.environments.scalars import one_each
from sweep.agents.environments.spaces import Spaces
from sweep.agents.environments.teams import Team

SUCCESS = ("is_success", "success")  # the keys of `info` under which environments say it


class EpisodeEnd(NamedTuple):
    """How an episode ended, or how it stands so far."""

    length: int
    success: float | None  # None if the environment does not say


def success_in(info: Any, copy: int | None = None) -> float | None:
    """1 or 0, if the info of an environment, or of one `copy` in a vector environment, has such a flag."""
    for key in SUCCESS:
        if key in info:
            with suppress(LookupError, TypeError, ValueError):  # the environment means something else by that key
                if copy is None or f"_{key}" not in info or info[f"_{key}"][copy]:
                    return float(np.asarray(info[key] if copy is None else info[key][copy]).item() > 0)
    return None


@dataclass(frozen=True, slots=True)
class Step:
    """A transition for each row. The arrays are overwritten by the next step."""

    observations: NDArray[Any]  # those that were acted on
    masks: NDArray[np.bool_] | None
    next_observations: NDArray[Any]  # at an episode's end, its last
    next_masks: NDArray[np.bool_] | None
    rewards: NDArray[np.float32]
    terminated: NDArray[np.bool_]
    truncated: NDArray[np.bool_]
    valid: NDArray[np.bool_]  # False where nobody acted: that row is terminated, unpaid and no transition
    returns: list[float] = field(default_factory=list)  # of the episodes that just ended
    lengths: list[float] = field(default_factory=list)
    successes: list[float] = field(default_factory=list)  # of those for which the environment says it

    def add_episode(self, score: float, ending: EpisodeEnd) -> None:
        self.returns.append(score)
        self.lengths.append(ending.length)
        if ending.success is not None:
            self.successes.append(ending.success)

    @classmethod
    def allocate(cls, rows: int, spaces: Spaces) -> Self:
        observations = np.zeros((2, rows, *spaces.shape), spaces.dtype)
        masks = np.ones((2, rows, spaces.action_size), bool) if spaces.masked else (None, None)
        ends = np.zeros((2, rows), bool)
        rewards, valid = np.zeros(rows, np.float32), np.ones(rows, bool)
        return cls(observations[0], masks[0], observations[1], masks[1], rewards, ends[0], ends[1], valid)


class Scene(ABC):
    """`reset` and `step` write the scene's rows: of the arrays given, and of `out`."""

    rows: Any  # an index or a slice
    out: Step
    _first_row: int

    def __init__(self, env: Any, size: int, frame: Encoding, action_space: gym.Space[Any]) -> None:
        self.env, self.size, self.frame, self.action_space = env, size, frame, action_space
        self.total = 0.0  # of the rewards since the last reset
        self.length = 0  # the steps since then
        self.info: Any = {}  # of the latest step
        self.reader: MaskReader | None = None  # None if masks are to be ignored

    def attach(self, out: Step, first_row: int) -> None:
        self.out, self._first_row, self.rows = out, first_row, slice(first_row, first_row + self.size)

    @abstractmethod
    def offers_masks(self) -> bool:
        """Resets the environment to find out."""

    @abstractmethod
    def reset(self, seed: int, observations: NDArray[Any], masks: NDArray[np.bool_] | None) -> None: ...

    @abstractmethod
    def step(self, action: Any) -> bool:
        """Whether the scene now needs a reset."""

    def scores(self) -> list[float]:
        """The return, so far, of each episode that the last reset began."""
        return [self.total]

    def endings(self) -> list[EpisodeEnd]:
        """Of the same episodes as `scores`."""
        return [EpisodeEnd(self.length, success_in(self.info))]

    def _write_mask(self, masks: NDArray[np.bool_] | None, index: int, mask: Any) -> None:
        """Writes the mask of the scene's row number `index`."""
        if self.reader is None:
            return
        if masks is not None:
            masks[self._first_row + index] = self.reader.read(mask)
        elif mask is not None:
            raise unannounced_mask()


class Solo(Scene):
    def attach(self, out: Step, first_row: int) -> None:
        self.out, self._first_row, self.rows = out, first_row, first_row

    def offers_masks(self) -> bool:
        return self.env.reset(seed=0)[1].get(MASK) is not None

    def reset(self, seed: int, observations: NDArray[Any], masks: NDArray[np.bool_] | None) -> None:
        observations[self.rows], info = self.env.reset(seed=seed)
        self.total, self.length = 0.0, 0
        self._write_mask(masks, 0, info.get(MASK))

    def step(self, action: Any) -> bool:
        out, row = self.out, self.rows
        out.next_observations[row], reward, terminated, truncated, info = self.env.step(action)
        out.rewards[row], out.terminated[row], out.truncated[row] = reward, terminated, truncated
        self.total += float(reward)
        self.length += 1
        self.info = info or {}
        if self.reader is not None:
            self._write_mask(out.next_masks, 0, info.get(MASK))
        if terminated or truncated:  # as `add_episode` does, but faster, since an episode may be only a few steps
            out.returns.extend(self.scores())
            out.lengths.append(self.length)
            if info and (success := success_in(info)) is not None:
                out.successes.append(success)
            return True
        return False


class WrappedSolo(Solo):
    """Under the `wrappers` option."""

    def scores(self) -> list[float]:
        return [self.env.get_wrapper_attr("paid_in_episode")]


class TeamScene(Scene):
    def __init__(self, env: gym.Env[Any, Any], team: Team) -> None:
        super().__init__(env, team.size, team.encoding, team.action_space)
        self._team = team

    def offers_masks(self) -> bool:
        self.env.reset(seed=0)
        return any(mask is not None for mask in self._team.masks)

    def reset(self, seed: int, observations: NDArray[Any], masks: NDArray[np.bool_] | None) -> None:
        observations[self.rows], _ = self.env.reset(seed=seed)
        self.total, self.length = 0.0, 0
        self._write_masks(masks)

    def step(self, action: Any) -> bool:
        out, rows, team = self.out, self.rows, self._team
        acted = team.present.copy()
        team.rewards.fill(0)
        out.next_observations[rows], reward, empty, cut, _ = self.env.step(action)
        out.valid[rows], out.rewards[rows] = acted, team.rewards * acted
        out.terminated[rows] = team.terminated | ~acted
        out.truncated[rows] = ~out.terminated[rows] & (cut | ~team.present)
        self.total += reward
        self.length += 1
        self._write_masks(out.next_masks)
        if empty or cut:
            out.add_episode(self.total, self.endings()[0])
        return bool(empty or cut)

    def _write_masks(self, masks: NDArray[np.bool_] | None) -> None:
        for index, mask in enumerate(self._team.masks):
            self._write_mask(masks, index, mask)


class VectorScene(Scene):
    """A vector environment starts its episodes by itself, so after the first reset it never needs another."""

    def __init__(self, env: VectorEnv[Any, Any, Any]) -> None:
        super().__init__(env, env.num_envs, encoding(env.single_observation_space), env.single_action_space)
        self._mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self._returns = np.zeros(self.size)
        self._first_returns = np.zeros(self.size)
        self._lengths = np.zeros(self.size, np.int64)
        self._first_endings: dict[int, EpisodeEnd] = {}
        self.in_first_episode = np.ones(self.size, bool)
        self._ended = np.zeros(self.size, bool)
        self._latest: tuple[Any, dict[str, Any]]
        self._method = vector_method(env)

    def offers_masks(self) -> bool:
        return mask_of(*self.env.reset(seed=0)) is not None or self._method is not None

    def reset(self, seed: int, observations: NDArray[Any], masks: NDArray[np.bool_] | None) -> None:
        self._returns[:], self._first_returns[:], self.in_first_episode[:], self._ended[:] = 0, 0, True, False
        self.total, self._lengths[:], self._first_endings = 0.0, 0, {}
        observation, info = self.env.reset(seed=seed)
        self._write(observation, info, observations, masks)

    def step(self, action: Any) -> bool:
        out, rows = self.out, self.rows
        valid = ~self._ended if self._mode is AutoresetMode.NEXT_STEP else np.ones(self.size, bool)
        observation, rewards, terminated, truncated, info = self.env.step(np.asarray(action))
        terminated, truncated = (one_each(flags, self.size, "flags") for flags in (terminated, truncated))
        rewards, self._ended = one_each(rewards, self.size, "rewards") * valid, np.logical_or(terminated, truncated)
        out.valid[rows], out.rewards[rows] = valid, rewards
        out.terminated[rows], out.truncated[rows] = np.logical_or(terminated, ~valid), truncated
        self._latest = observation, info
        self._write(observation, info, out.next_observations, out.next_masks)
        if self._mode is AutoresetMode.SAME_STEP and self._ended.any():
            self._write_finals(info)
        self._lengths += valid
        self.info = info.get("final_info", {}) if self._mode is AutoresetMode.SAME_STEP else info
        self._count(rewards)
        return False

    def restarts(self, observations: NDArray[Any], masks: NDArray[np.bool_] | None) -> None:
        """Writes the first observations of episodes that began within the last step."""
        if self._mode is AutoresetMode.NEXT_STEP or not self._ended.any():
            return
        same_step = self._mode is AutoresetMode.SAME_STEP
        observation, info = self._latest if same_step else self.env.reset(options={"reset_mask": self._ended})
        self._write(observation, info, observations, masks, only=self._ended)

    def scores(self) -> list[float]:
        return [float(score) for score in self._first_returns]

    def endings(self) -> list[EpisodeEnd]:
        return [self._first_endings.get(copy) or self._ending(copy) for copy in range(self.size)]

    def _ending(self, copy: int) -> EpisodeEnd:
        return EpisodeEnd(int(self._lengths[copy]), success_in(self.info, copy))

    def _count(self, rewards: NDArray[Any]) -> None:
        self.total += float(rewards.sum())
        self._returns += rewards
        self._first_returns += rewards * self.in_first_episode
        for copy in self._ended.nonzero()[0].tolist():
            self.out.add_episode(float(self._returns[copy]), ending := self._ending(copy))
            self._first_endings.setdefault(copy, ending)
            self._returns[copy] = self._lengths[copy] = 0
        self.in_first_episode &= ~self._ended

    def _write(
        self,
        observation: Any,
        info: dict[str, Any],
        observations: NDArray[Any],
        masks: NDArray[np.bool_] | None,
        only: NDArray[np.bool_] | None = None,
    ) -> None:
        given = self._given_masks(observation, info)
        for index, single in enumerate(iterate(self.env.observation_space, observation)):
            if only is None or only[index]:
                observations[self.rows][index] = self.frame.encode(single)
                self._write_mask(masks, index, mask_of(single, {MASK: given[index]}))

    def _given_masks(self, observation: Any, info: dict[str, Any]) -> list[Any]:
        if self.reader is not None and self._method is not None and mask_of(observation, info) is None:
            return [from_method(mask, self.action_space) for mask in self._method()]
        return self._masks_in(info)

    def _masks_in(self, info: dict[str, Any]) -> list[Any]:
        """Each copy's mask, or None. A vector's info fills in zeros for a copy that gave none, and flags the others."""
        masks = None if self.reader is None else info.get(MASK)
        if masks is None:
            return [None] * self.size
        if isinstance(masks, dict) or len(masks) != self.size:
            raise EnvError(f"A vector environment's {MASK} must hold one mask for each of its {self.size} copies.")
        given = info.get(f"_{MASK}", [True] * self.size)
        return [mask if flag else None for mask, flag in zip(masks, given, strict=True)]

    def _write_finals(self, info: dict[str, Any]) -> None:
        final_masks = self._masks_in(info.get("final_info", {}))
        for index in np.flatnonzero(self._ended):
            final = info["final_obs"][index]
            self.out.next_observations[self.rows][index] = self.frame.encode(final)
            self._write_mask(self.out.next_masks, int(index), mask_of(final, {MASK: final_masks[index]}))
