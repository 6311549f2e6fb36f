"""A teacher's episodes, from a policy or a recording, divided into those to learn from and those held out."""

import zipfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sweep.agents.configs.cloning import TEACHER_EPISODES, BCConfig
from sweep.agents.environments.errors import EnvError
from sweep.agents.environments.options import EnvOptions
from sweep.agents.environments.spaces import Spaces
from sweep.agents.playback.episodes import EnvSetting, mismatch
from sweep.agents.playback.trajectories import ABOUT, Columns, Recording, load_recording, record
from sweep.agents.policy import Policy, load_policy


@dataclass(frozen=True)
class Demonstrations:
    columns: Columns
    training: list[slice]  # of the columns' rows: each an agent's part in an episode
    held_out: list[slice]


def load_teacher(config: BCConfig, here: Path, spaces: Spaces) -> Policy | Recording:
    """Raises EnvError unless the teacher sees and acts as the student will."""
    teacher = _read(config.teacher_file(here), here)
    if difference := mismatch(teacher.spaces, spaces):
        theirs = EnvSetting.of(teacher) if isinstance(teacher, Policy) else teacher.setting
        names = [name for name in EnvOptions.model_fields if name != "n_envs"]
        differing = [name for name in names if getattr(theirs.options, name) != getattr(config, name)]
        cure = f"use its environment, {theirs.env}" + (f", with its {' and '.join(differing)}" if differing else "")
        raise EnvError(f"The teacher {config.teacher} has {difference}; {cure}.")
    if isinstance(teacher, Policy) and ":" in teacher.agent:
        raise EnvError(
            f"The teacher {config.teacher} acts with the code of {teacher.agent}, which a sweep does not run unasked; "
            "record it with sweep record, and give the recording as the teacher."
        )
    if isinstance(teacher, Recording):
        needed, held = config.teacher_episodes or 2, len(teacher.seeds)
        if held < needed:
            raise EnvError(f"bc needs {needed} episodes, and {config.teacher} holds {held}; record more.")
    return teacher


def demonstrations(
    config: BCConfig, setting: EnvSetting, spaces: Spaces, seeds: np.random.SeedSequence
) -> Demonstrations:
    """A policy plays in the student's environment. A team's episode falls on one side of the divide, whole."""
    teacher = load_teacher(config, setting.here, spaces)
    episode_seeds, split_seeds = seeds.spawn(2)
    if isinstance(teacher, Policy):
        teacher = replace(teacher, spaces=replace(teacher.spaces, masked=spaces.masked))
        teacher = record(teacher, setting, config.teacher_episodes or TEACHER_EPISODES, episode_seeds)
    count = config.teacher_episodes or len(teacher.seeds)
    held = min(max(round(config.held_out * count), 1), count - 1)
    order = np.random.default_rng(split_seeds).permutation(count)
    tracks = teacher.tracks()
    numbers = teacher.columns["episodes"][[track.start for track in tracks]]
    training, held_out = (np.flatnonzero(np.isin(numbers, part)) for part in (order[held:], order[:held]))
    columns = {name: column for name, column in teacher.columns.items() if name != "masks" or spaces.masked}
    return Demonstrations(columns, [tracks[each] for each in training], [tracks[each] for each in held_out])


def _read(path: Path, here: Path) -> Policy | Recording:
    if not path.is_file():
        raise EnvError(f"The teacher {path} does not exist; paths are relative to the sweep file.")
    try:
        with zipfile.ZipFile(path) as archive:
            recorded = f"{ABOUT}.npy" in archive.namelist()
        return load_recording(path, here) if recorded else load_policy(path)
    except zipfile.BadZipFile:
        raise EnvError(f"The teacher {path} is neither a policy.npz nor a file from sweep record.") from None
    except (OSError, ValueError) as error:
        raise EnvError(f"The teacher can't be read: {error}") from None
