"""Which run gets which GPU. The cards are a stand-in for nvidia-smi, and CUDA is a stand-in for the driver."""

import os
import random
import shutil
import subprocess
import sys
from collections import Counter

import pytest

from sweep.execution import cards
from sweep.execution.cards import cards_for, why_no_card
from sweep.execution.resources import default_workers
from sweep.search_spaces.structure import Cluster
from sweep.trainers.task import Imports
from tests.cli.training import write_function

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="CUDA's driver and the locks are Linux's")
ORDER = {"CUDA_DEVICE_ORDER": "PCI_BUS_ID"}


@pytest.fixture(autouse=True)
def three_cards(cli, monkeypatch):
    tool = cli.write("bin/nvidia-smi", "#!/bin/sh\nprintf '0, GPU-aa11\\n1, GPU-bb22\\n2, GPU-cc33\\n'")
    tool.chmod(0o755)
    cli.env["PATH"] = f"{tool.parent}{os.pathsep}{cli.env['PATH']}"
    cli.env.pop(cards.VISIBLE, None)
    monkeypatch.setenv("PATH", cli.env["PATH"])
    monkeypatch.delenv(cards.VISIBLE, raising=False)
    cards._listed.cache_clear()
    yield
    cards._listed.cache_clear()


@pytest.mark.parametrize(
    ("visible", "device", "exported", "reordered"),
    [
        (None, "cuda", ["0", "1", "2"], True),
        (None, "cuda:1", ["1"], True),
        (None, "cpu", [], False),
        ("GPU-cc33, GPU-aa", "cuda", ["2", "0"], True),
        ("2,0", "cuda", ["2", "0"], False),  # the user's indices keep their meaning
        ("2,0", "cuda:1", ["0"], False),
        ("MIG-dd44,MIG-ee55", "cuda", ["MIG-dd44", "MIG-ee55"], False),
        ("1,-1,2", "cuda", ["1"], False),
        ("1,7,2", "cuda", ["1"], False),  # there is no card 7
        ("NoDevFiles", "cuda", [], False),
    ],
)
def test_cards_are_exported_as_indices(monkeypatch, visible, device, exported, reordered):
    if visible is not None:
        monkeypatch.setenv(cards.VISIBLE, visible)
    expected = [{cards.VISIBLE: name} | (ORDER if reordered else {}) for name in exported]
    assert [card.variables for card in cards_for(device)] == expected


def test_one_named_card_gets_the_workers_of_one_card():
    assert [default_workers(1, device, 5) for device in ("cuda", "cuda:1")] == [15, 5]


def test_a_card_that_is_not_there_is_named():
    assert why_no_card("cuda:2") is None
    assert "the last visible GPU is cuda:2" in why_no_card("cuda:3")


def test_a_function_sees_only_the_card_that_the_file_names(bench):
    bench.write(
        "train.py", "import os\ndef train(run): print(run.device, os.environ['CUDA_VISIBLE_DEVICES']); return 0"
    )
    bench.train(task := bench.task("function", "train.py:train", device="cuda:1"))
    assert bench.folder(task).log.read_text() == "cuda 1\n"


@pytest.mark.parametrize(
    ("directives", "device", "expected"),
    [
        (["--gres=gpu:2"], "cpu", 8),
        (["--gres=gpu:2"], "cuda", 6),
        (["--gres=gpu:2"], "cuda:1", 3),
        (["--gres=gpu"], "cuda", 3),
        (["--gres=gpu:a100"], "cuda", 3),
        (["--gres=gpu:2080ti"], "cuda", 3),
        (["--qos=long", "--gres tmp:10G,gpu:2080ti:4"], "cuda", 12),
        (["--gpus=a100:2"], "cuda", 6),
        (["--gpus-per-node 4"], "cuda", 12),
        (["-G 2"], "cuda", 6),
        (["--mem-per-gpu=4G", "--partition=short,gpu"], "cuda", 8),
    ],
)
def test_a_slurm_job_takes_runs_per_gpu_for_each_of_its_cards(directives, device, expected):
    clients = pytest.importorskip("sweep.execution.cluster.clients")
    assert clients.tasks_per_job(Cluster(cores=16, directives=tuple(directives)), 2, device, 3) == expected


@linux_only
def test_a_lock_is_on_the_least_used_card_and_no_card_is_overfull(cli):
    from sweep.execution.cluster.card_locks import lock_card

    rng, held = random.Random(0), []
    for _ in range(300):
        if held and rng.random() < 0.45:
            held.pop(rng.randrange(len(held))).holder.close()
            continue
        loads = Counter({0: 0, 1: 0, 2: 0})
        loads.update(lock.card for lock in held)
        lock = lock_card(cli.mark, cards_for("cuda"), 2, ())
        assert (lock is None) == (len(held) == 6)
        if lock:
            assert loads[lock.card] == min(loads.values())
            held.append(lock)
    for lock in held:
        lock.holder.close()


@linux_only
def test_two_jobs_that_each_call_their_card_0_do_not_wait_for_each_other(cli):
    from sweep.execution.cluster.card_locks import lock_card

    first, second = (cards._card("0", {"0": uuid}) for uuid in ("GPU-aa11", "GPU-bb22"))
    with lock_card(cli.mark, [first], 1, ()).holder, lock_card(cli.mark, [second], 1, ()).holder:
        assert lock_card(cli.mark, [first], 1, ()) is None


@linux_only
@pytest.mark.slow
def test_dask_workers_of_one_host_take_a_card_each_and_their_spare_threads_wait(cli, dask):
    body = """
        card = Path("card" + os.environ["CUDA_VISIBLE_DEVICES"])
        card.mkdir()  # fails if another run has it
        while len(Path("calls.jsonl").read_text().splitlines()) < 3:
            time.sleep(0.01)
        time.sleep(0.3)
        card.rmdir()
        return int(card.name[-1])
    """
    write_function(cli, body, "seeds: 6\nresources: {device: cuda, retries: 0}")
    dask.add_worker(2), dask.add_worker(2)
    cli("run", "grid.yaml", "--scheduler", dask.address)
    assert {run["score"] for run in cli.export("grid")} == {0, 1, 2}
    refusal = cli(
        "run", "grid.yaml", "--scheduler", dask.address, "--set", "resources.device=cuda:3", "--rerun", code=1
    )
    assert "the last visible GPU is cuda:2" in " ".join(refusal.output.split())


DRIVER = """
#include <unistd.h>
static int starter;
int cuInit(int flags) { if (!starter) starter = getpid(); return starter == getpid() ? 0 : 3; }
int cuDeviceGetCount(int *count) { *count = 1; return starter == getpid() ? 0 : 3; }
"""
LIBRARIES = {
    "quiet": "import os\nloaded_by = os.getpid()",
    "asking": "import os, driver\nloaded_by = os.getpid()\n"
    "os.getenv('PYTORCH_NVML_BASED_CUDA_CHECK') or driver.start()",
    "starting": "import os, driver\nloaded_by = os.getpid()\ndriver.start()",
    "dependent": "import os, starting\nloaded_by = os.getpid()",
}


@linux_only
@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_a_library_that_starts_cuda_is_left_for_each_run_to_import(bench, monkeypatch):
    """As with the real driver, a fork of the process that has started this one can't use it."""
    folder = bench.here / "site"
    folder.mkdir()
    compiling = ["cc", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-xc", "-", "-o", folder / "libcuda.so.1"]
    subprocess.run(compiling, input=DRIVER, text=True, check=True)
    bench.write("site/driver.py", f"import ctypes\nstart = lambda: ctypes.CDLL('{folder}/libcuda.so.1').cuInit(0)")
    for name, text in LIBRARIES.items():
        bench.write(f"site/{name}.py", text)
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
    bench.write(
        "train.py",
        """
        import os, driver, asking, starting, dependent, quiet
        def train(run):
            print(*(each.loaded_by == os.getpid() for each in (asking, starting, dependent, quiet)))
            return driver.start()
        """,
    )
    imports = Imports(("asking", "starting", "dependent", "quiet"))
    for seed in range(2):
        [outcome] = bench.train(task := bench.task("function", "train.py:train", seed=seed, imports=imports, retries=0))
        assert (outcome.value, bench.folder(task).log.read_text()) == (0, "False True True False\n")
    assert [notice.split()[0] for notice in bench.notices()] == ["starting", "dependent"]
