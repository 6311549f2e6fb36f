"""Kernels compile once, wherever the package is installed. Each test works on a copy of it, in new processes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numba.core.errors import NumbaError

from sweep.agents.fused import compiling
from sweep.agents.fused.compiling import Vector, kernel

MODULE = """
from installed.compiling import Vector, kernel
from installed.constants import OFFSET
from installed.lanes import add, address_of, load, store

@kernel
def double(values: Vector) -> None:
    store(address_of(values), add(load(address_of(values)), load(address_of(values))))
    values[0] += OFFSET
"""
SCRIPT = """
import numpy as np
from installed.module import double
values = np.full(32, 3, np.float32)
double(values)
print(values[0], "loaded" if double.stats.cache_hits else "compiled")
"""


class Installation:
    def __init__(self, root):
        self.root, self.package, self.home = root, root / "installed", root / "home"
        self.package.mkdir()
        for name in ("compiling.py", "lanes.py"):
            shutil.copy(Path(compiling.__file__).with_name(name), self.package)
        (self.package / "module.py").write_text(MODULE)
        (self.package / "constants.py").write_text("OFFSET = 0")

    def make_read_only(self):
        (self.package / "__pycache__").touch()  # a file in the folder's place, since root ignores permissions

    def start(self):
        env = {name: value for name, value in os.environ.items() if name not in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")}
        env["HOME"] = str(self.home)
        return subprocess.Popen(
            [sys.executable, "-c", SCRIPT], cwd=self.root, env=env, stdout=subprocess.PIPE, text=True
        )

    def run(self):
        return self.start().communicate()[0].strip()


@pytest.fixture
def installation(tmp_path):
    return Installation(tmp_path)


@pytest.mark.slow
def test_a_read_only_installation_caches_in_the_home_folder(installation):
    installation.make_read_only()
    assert [installation.run(), installation.run()] == ["6.0 compiled", "6.0 loaded"]
    assert list(installation.home.rglob("*.nbc"))


def test_a_switched_off_compiler_is_named_as_the_cause():
    command = [sys.executable, "-c", "import sweep.agents.fused.compiling"]
    done = subprocess.run(command, env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, capture_output=True, text=True)
    assert "NUMBA_DISABLE_JIT is set" in done.stderr.splitlines()[-1]


def test_with_nowhere_to_write_it_still_compiles(installation):
    installation.make_read_only()
    installation.home.touch()
    assert installation.run() == "6.0 compiled"


@pytest.mark.slow
def test_an_edit_to_what_a_kernel_uses_from_another_file_is_noticed(installation):
    assert installation.run() == "6.0 compiled"
    lanes = installation.package / "lanes.py"
    lanes.write_text(lanes.read_text().replace("return builder.fadd(a, b)", "return builder.fmul(a, b)  # edited"))
    assert installation.run() == "9.0 compiled"
    (installation.package / "constants.py").write_text("OFFSET = 10")
    assert installation.run() == "19.0 compiled"


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["nbc", "nbi"])
def test_a_cache_file_that_was_cut_short_is_replaced(installation, suffix):
    installation.run()
    [file] = installation.package.rglob(f"*.{suffix}")
    file.write_bytes(file.read_bytes()[:100])
    assert [installation.run(), installation.run()] == ["6.0 compiled", "6.0 loaded"]


@pytest.mark.slow
def test_processes_that_start_together_on_an_empty_cache_leave_a_good_one(installation):
    processes = [installation.start() for _ in range(4)]
    assert [process.communicate()[0].split()[0] for process in processes] == ["6.0"] * 4
    assert installation.run() == "6.0 loaded"


def test_a_kernel_that_allocates_does_not_compile():
    def allocating(values: Vector) -> float:
        return np.zeros(len(values))[0]

    with pytest.raises(NumbaError, match="zeros"):
        kernel(allocating)
