"""Episodes as NumPy arrays: recording them, their file, and the check that they reproduce."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.agents import archives
from sweep.agents.environments.envs import SceneBatch
from sweep.agents.environments.evaluation import play
from sweep.agents.environments.options import EnvOptions
from sweep.agents.environments.spaces import Spaces
from sweep.agents.playback.episodes import EnvSetting, seeds_for
from sweep.agents.policy import Policy
from sweep.files import replacing

FORMAT = 1
ABOUT = "about"
COLUMNS = (
    *("episodes", "agents", "steps", "observations", "actions", "policy_actions"),
    *("rewards", "next_observations", "terminated", "truncated"),
)
Columns = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Recording:
    """`columns` have a row per transition, in order of episode, agent and step; `masks` joins them if there are any."""

    setting: EnvSetting
    spaces: Spaces
    seeds: NDArray[np.int64]  # of each episode's reset
    columns: Columns

    def tracks(self) -> list[slice]:
        """The rows of each agent's part in each episode."""
        changes = np.diff(self.columns["episodes"]).astype(bool) | np.diff(self.columns["agents"]).astype(bool)
        return [slice(*pair) for pair in pairwise([0, *(np.flatnonzero(changes) + 1).tolist(), len(changes) + 1])]

    def save(self, path: Path) -> None:
        setting = self.setting
        about = {"format": FORMAT, "env": setting.env, "options": setting.options.model_dump(mode="json")}
        about |= {"step": setting.step, "spaces": self.spaces.to_json()}
        arrays: dict[str, Any] = {ABOUT: json.dumps(about), "seeds": self.seeds, **self.columns}
        with replacing(path) as partial, partial.open("wb") as file:
            np.savez_compressed(file, **arrays)


def record(policy: Policy, setting: EnvSetting, episodes: int, seed: int | np.random.SeedSequence) -> Recording:
    seeds = seeds_for(episodes, seed)
    with setting.opened(policy.spaces, seeds[0]) as batch:
        parts = [_episode(policy, batch, index, each) for index, each in enumerate(seeds)]
    return Recording(setting, batch.spaces, np.array(seeds), _joined(parts))


def load_recording(path: Path, here: Path = Path()) -> Recording:
    """Raises ValueError for any other file. Nothing is unpickled."""
    if not path.is_file():
        raise ValueError(f"There is no file {path}.")
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            about = json.loads(arrays[ABOUT].item())
            if about["format"] == FORMAT:
                setting = EnvSetting(about["env"], EnvOptions(**about["options"]), about["step"], here)
                spaces = Spaces.from_json(about["spaces"])
                columns = {name: arrays[name] for name in (*COLUMNS, *["masks"] * spaces.masked)}
                _check(columns, spaces, len(arrays["seeds"]))
                return Recording(setting, spaces, arrays["seeds"], columns)
    except (*archives.DAMAGE, TypeError) as error:
        raise ValueError(f"{path} is not a file that sweep record wrote, or is damaged ({error}).") from None
    raise ValueError(f"{path} has format {about['format']}, and this rl-sweep reads {FORMAT}; upgrade it.")


def first_difference(recording: Recording) -> str | None:
    """Takes the recorded actions again from the recorded seeds, and says where the outcome first differs."""
    with recording.setting.opened(recording.spaces, int(recording.seeds[0])) as batch:
        [scene] = batch.scenes
        for episode, seed in enumerate(recording.seeds.tolist()):
            scene.reset(seed, batch.observations, batch.masks)
            for step, expected in _moments(recording.columns, episode):
                actions = expected["actions"][:1].repeat(batch.n, axis=0)  # absent agents' are never used
                actions[expected["agents"]] = expected["actions"]
                batch.advance([scene], actions.tolist() if actions.ndim == 1 else actions)
                for name, values in _outcome(batch, expected["agents"]).items():
                    if not np.array_equal(values, expected[name], equal_nan=True):
                        return f"episode {episode} (seed {seed}) differs at step {step}, in its {name}"
    return None


def _episode(policy: Policy, batch: SceneBatch, index: int, seed: int) -> Columns:
    policy.reset()
    moments, over = [], np.zeros(batch.n, bool)
    for step, (chosen, taken) in enumerate(play(batch, policy.act, [seed])):
        rows = np.flatnonzero(batch.out.valid & ~over)
        place = {"episodes": np.full(len(rows), index), "agents": rows, "steps": np.full(len(rows), step)}
        moments.append(
            place | {"policy_actions": chosen[rows], "actions": np.array(taken)[rows]} | _outcome(batch, rows)
        )
        if batch.self_starting:
            over |= batch.out.terminated | batch.out.truncated
    columns = _joined(moments)
    order = np.argsort(columns["agents"], kind="stable")
    return {name: column[order] for name, column in columns.items()}


def _outcome(batch: SceneBatch, rows: NDArray[np.intp]) -> Columns:
    names = ("observations", "masks", "rewards", "next_observations", "terminated", "truncated")
    return {name: array[rows] for name in names if (array := getattr(batch.out, name)) is not None}


def _joined(parts: list[Columns]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _moments(columns: Columns, episode: int) -> Iterator[tuple[int, Columns]]:
    rows = np.flatnonzero(columns["episodes"] == episode)
    rows = rows[np.argsort(columns["steps"][rows], kind="stable")]
    steps, starts = np.unique(columns["steps"][rows], return_index=True)
    for step, together in zip(steps.tolist(), np.split(rows, starts)[1:], strict=True):
        yield step, {name: column[together] for name, column in columns.items()}


def _check(columns: Columns, spaces: Spaces, episodes: int) -> None:
    count = len(columns["rewards"])
    if not count or any(len(column) != count for column in columns.values()):
        raise ValueError("its arrays are empty or differ in length")
    if columns["observations"].shape[1:] != spaces.shape:
        raise ValueError(f"its observations don't have the shape {spaces.shape}")
    if set(columns["episodes"].tolist()) != set(range(episodes)):
        raise ValueError("its episodes don't match its seeds")
