"""Which of the user's code a result is recorded as coming from."""

import subprocess
import sys
import textwrap

import pytest

from sweep.analysis.curves import LoggedSteps
from sweep.model import Run, Trainer
from sweep.trainers import script
from sweep.trainers.code_journal import resumed
from sweep.trainers.notebooks import globals_used
from sweep.trainers.provenance import checkout_of
from sweep.trainers.task import Checkout, Task

PROJECT = {
    "scripts/train.py": """
        import importlib, os, sys, gymnasium, sibling
        from pathlib import Path
        sys.path.insert(0, str(Path(__file__).parent.parent / "lib"))
        from nets import mlp
        importlib.import_module("plugin")
        gymnasium.register("X-v0", entry_point="worlds.maze:Maze")
    """,
    "scripts/sibling.py": "def later():\n    import lazy",
    "scripts/lazy.py": "",
    "scripts/plugin.py": "this is not Python",
    "scripts/unused.py": "",
    "scripts/worlds/maze.py": "",
    "lib/nets/__init__.py": "",
    "lib/nets/mlp.py": "from . import init\nfrom .layers import *",
    "lib/nets/init.py": "",
    "lib/nets/layers.py": "",
    "lib/nets/unused.py": "",
    "go.sh": "python scripts/train.py $@",
}
USED = {name for name in PROJECT if "unused" not in name} - {"go.sh"}


def prepared(here, command):
    for name, text in PROJECT.items():
        (here / name).parent.mkdir(parents=True, exist_ok=True)
        (here / name).write_text(textwrap.dedent(text))
    return script.prepare(Task(Run(Trainer("command", command), {}, {}, None, 0, None), here, here), print)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("python scripts/train.py {args}", USED),
        ("bash go.sh", {"go.sh", *USED}),
        ("bash -c 'cd . && python scripts/train.py'", USED),
        ("bash -c 'PYTHONPATH=lib python -m nets.mlp'", {name for name in USED if name.startswith("lib")}),
        ("env PYTHONPATH=lib python -m nets.mlp", {name for name in USED if name.startswith("lib")}),
    ],
)
def test_a_command_uses_what_its_scripts_import_and_nothing_else(tmp_path, command, expected):
    assert set(prepared(tmp_path, command).code) == expected


def test_a_command_has_the_versions_of_its_own_python(tmp_path):
    import gymnasium

    assert prepared(tmp_path, f"{sys.executable} scripts/train.py").versions["gymnasium"] == gymnasium.__version__
    other = tmp_path / "venv"
    info = other / "lib/python3.9/site-packages/gymnasium-0.29.1.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: gymnasium\nVersion: 0.29.1\n")
    (other / "bin").mkdir()
    (other / "bin/python").symlink_to(sys.executable)
    found = prepared(tmp_path, "venv/bin/python scripts/train.py").versions
    assert (found["python"], found["gymnasium"]) == ("3.9", "0.29.1")
    ahead = f"env PYTHONPATH={info.parent} {sys.executable} scripts/train.py"
    assert prepared(tmp_path, ahead).versions["gymnasium"] == "0.29.1"
    assert "python" not in prepared(tmp_path, "bash go.sh").versions


NOTEBOOK = """
import dataclasses, math
import numpy as np
SCALE, NAMES, TABLE, UNUSED = 1, {"a", "b", "c"}, np.arange(3), 0
@dataclasses.dataclass
class Settings:
    rate: float = 0.5
    @property
    def twice(self):
        return 2 * self.rate * SCALE
SETTINGS = Settings()
def helper(n):
    return helper(n - 1) if n else math.sqrt(TABLE[1]) + len([name for name in NAMES])
def train(run):
    return SETTINGS.twice + helper(2)
"""


def digests_of(text, cell="<cell>"):
    namespace = {"__name__": "__main__"}
    exec(compile(text, cell, "exec"), namespace)
    return globals_used(namespace["train"])


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("= 1, {", "= -1, {", {"SCALE"}),
        ('"c"}', '"d"}', {"NAMES"}),
        ("np.arange(3)", "np.arange(3) * 2", {"TABLE"}),
        ("2 * self", "3 * self", {"SETTINGS"}),
        ("Settings()", "Settings(0.1)", {"SETTINGS"}),
        ("n - 1", "n - 2", {"helper"}),
        ("(3), 0", "(3), 1", set()),
        ("def train", "\n\n# a comment\ndef train", set()),
    ],
)
def test_a_notebook_function_depends_on_the_globals_that_it_reaches(old, new, changed):
    before, after = digests_of(NOTEBOOK), digests_of(NOTEBOOK.replace(old, new), "<another cell>")
    assert {name.removeprefix("the variable ") for name in before if before[name] != after[name]} == changed


def test_a_restarted_notebook_has_the_same_digests():
    program = f"{NOTEBOOK}\nfrom sweep.trainers.notebooks import globals_used\nprint(globals_used(train))"
    outputs = {subprocess.check_output([sys.executable, "-c", program], text=True) for _ in range(2)}
    assert len(outputs) == 1


@pytest.mark.parametrize(
    ("latest", "earlier", "found_state", "expected"),
    [
        ((9, 10, 2), (1, 8, 8), True, True),
        ((2, 4, 3), (1, 1, 1), True, True),
        ((9, 10, 2), (1, 8, 8), False, True),  # its checkpoint is outside its folder
        ((1, 10, 10), (1, 8, 8), True, False),  # it left files, but started again
        ((31, 9000, 300), (24, 500, 20), False, False),  # only its first episode was longer
        ((1, 10, 10), None, True, False),
        (None, None, True, True),
        (None, None, False, False),
    ],
)
def test_whether_an_attempt_resumed(latest, earlier, found_state, expected):
    assert resumed([steps and LoggedSteps(*steps) for steps in (latest, earlier)], found_state) == expected


def test_the_commit_and_whether_the_tree_is_dirty(tmp_path):
    def git(*words):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        return subprocess.check_output(["git", *identity, *words], cwd=tmp_path, text=True).strip()

    assert checkout_of(tmp_path) == Checkout()
    git("init", "--quiet")
    (tmp_path / "grid.yaml").write_text("a")
    git("add", ".")
    git("commit", "--quiet", "-m", "first")
    (tmp_path / "results").mkdir()
    (tmp_path / "results/sweep.db").touch()
    assert checkout_of(tmp_path) == Checkout(git("rev-parse", "HEAD"), False)
    (tmp_path / "new.py").touch()
    assert checkout_of(tmp_path).dirty
    (tmp_path / "new.py").unlink()
    (tmp_path / "grid.yaml").write_text("b")
    assert checkout_of(tmp_path).dirty
