"""What a run was computed with, beyond the user's own files: the libraries' versions and the git commit."""

import contextlib
import os
import sys
from collections.abc import Collection, Sequence
from functools import cache
from pathlib import Path

from sweep.trainers.task import Checkout
from sweep.version import VERSION

# Each library's name in `import`, and the distributions that may provide it.
LIBRARIES = {
    name: (name,)
    for name in (
        *("gymnasium", "gym", "pettingzoo", "ale_py", "mujoco", "mujoco_py", "dm_control", "pybullet", "minigrid"),
        *("envpool", "procgen", "brax", "gymnax", "jumanji", "metaworld", "robosuite", "minari", "d4rl", "mpe2"),
        *("stable_baselines3", "sb3_contrib", "rl_zoo3", "tianshou", "torchrl", "ray", "skrl", "d3rlpy", "rejax"),
        *("torch", "jax", "flax", "optax", "tensorflow", "numpy"),
    )
} | {"Box2D": ("box2d", "box2d-py"), "sbx": ("sbx-rl",)}
_LOADS = dict.fromkeys(("stable_baselines3", "sb3_contrib", "rl_zoo3", "tianshou"), ("gymnasium", "torch"))


@cache
def versions(*libraries: str) -> dict[str, str]:
    return {"python": sys.version.split()[0], "rl-sweep": VERSION, **_versions(libraries)}


def loaded_versions(known: Collection[str]) -> dict[str, str]:
    """Of the RL libraries that this process has imported, apart from the `known` ones."""
    return _versions([name for name in LIBRARIES if name in sys.modules and name not in known])


def script_versions(interpreter: Path | None, imported: Collection[str], python_path: Sequence[Path]) -> dict[str, str]:
    """Of the RL libraries that a script imports, as `python_path` or else its Python holds them."""
    ours = {"rl-sweep": VERSION}
    names = sorted({*imported, *(loaded for name in imported for loaded in _LOADS.get(name, ()))} & LIBRARIES.keys())
    if interpreter is None:
        return ours
    ahead = _versions(names, list(map(str, python_path)))
    if interpreter.parent == Path(sys.executable).parent:
        return versions(*names) | ahead
    return ours | _installed_under(interpreter.parent.parent, tuple(names)) | ahead


@cache
def _installed_under(prefix: Path, names: tuple[str, ...]) -> dict[str, str]:
    folders = {folder.resolve() for folder in prefix.glob("lib/python3*/site-packages")}
    if len(folders) != 1:
        return {}
    [folder] = folders
    return {"python": folder.parent.name.removeprefix("python")} | _versions(names, [str(folder)])


def _versions(names: Sequence[str], path: list[str] = sys.path) -> dict[str, str]:
    if not names:
        return {}
    from importlib import metadata

    return {
        name: distribution.version
        for name in names
        for provider in LIBRARIES.get(name, (name,))
        for distribution in list(metadata.distributions(name=provider, path=path))[:1]
    }


def checkout_of(folder: Path) -> Checkout:
    """The commit of the repository that holds the folder. A changed file, or a new Python file, makes it dirty."""
    import subprocess

    status = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "-z"]
    with contextlib.suppress(OSError, subprocess.SubprocessError):  # no git, or no repository
        output = subprocess.run(status, cwd=folder, capture_output=True, check=True, timeout=10).stdout
        head, *entries = os.fsdecode(output).split("\0")
        if (commit := head.removeprefix("# branch.oid ")) != "(initial)":
            changed = (entry.endswith(".py") if entry[0] == "?" else entry[0] != "#" for entry in entries if entry)
            return Checkout(commit, any(changed))
    return Checkout()
