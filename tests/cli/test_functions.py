"""A function runs as it would in a script of its own."""

import gzip
import os
import subprocess
import sys
import zipfile

import pytest

from tests.cli.training import write_function

HABITS = """
    import os
    os.environ["MKL_CBWR"] = os.environ.get("MKL_CBWR", "") + "COMPATIBLE"
    os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = "2"
    import atexit, gzip, random, zipfile
    from concurrent.futures import ThreadPoolExecutor
    import gymnasium, numpy, torch
    from agents import VALUE

    NET = torch.nn.Linear(2, 1)
    POOL = ThreadPoolExecutor(1)
    POOL.submit(int).result()
    kept = []

    def train(run):
        global archive
        kept.extend([open(run.dir / "open.txt", "w"), gzip.open(run.dir / "open.gz", "wt")])
        for file in kept:
            file.write("unclosed")
        archive = zipfile.ZipFile(run.dir / "open.zip", "w")
        archive.writestr("a", "unclosed")
        atexit.register((run.dir / "at-exit").touch)
        assert os.environ["MKL_CBWR"] == "COMPATIBLE"
        loader = torch.utils.data.DataLoader(range(4), num_workers=1)
        envs = gymnasium.make_vec("CartPole-v1", 2, vectorization_mode="async")
        envs.reset(seed=0)
        envs.close()
        run.report(1, POOL.submit(lambda: VALUE).result() + sum(loader), weight=NET.weight[0, 0])
        run.report(1, python=random.random(), numpy=numpy.random.rand(), torch=torch.rand(1))
        run.report(1, threads=torch.get_num_threads())
"""


@pytest.mark.slow
def test_a_module_with_every_habit_of_a_script_works(cli):
    import sweep

    cli.write("code/train.py", HABITS)
    cli.write("code/agents/__init__.py", "VALUE = 10")
    cli.write("grid.yaml", "function: code/train.py:train\nseeds: 2\ngrid: {x: [1, 2]}\nresources: {workers: 1}")
    cli("run", "grid.yaml")

    def scores(metric):
        return [run["score"] for run in sweep.load("grid", results=cli.results, set=f"score.metric={metric}").runs()]

    assert scores("return") == [16] * 4
    assert scores("threads") == [min(2, os.cpu_count())] * 4  # torch was loaded under the variable that it set
    for metric in ("weight", "python", "numpy", "torch"):
        seed_0, seed_1, *other_config = scores(metric)
        assert seed_0 != seed_1
        assert other_config == [seed_0, seed_1]
    for folder in (cli.results / "runs").iterdir():
        assert (folder / "open.txt").read_text() == "unclosed"
        assert gzip.decompress((folder / "open.gz").read_bytes()) == b"unclosed"
        assert zipfile.ZipFile(folder / "open.zip").read("a") == b"unclosed"
        assert (folder / "at-exit").exists()


def test_libraries_imported_inside_the_function_are_seeded_and_use_one_thread(cli):
    module = """
        import os

        def train(run):
            import numpy
            numpy.ones((300, 300)) @ numpy.ones((300, 300))
            assert len(os.listdir("/proc/self/task")) == 1
            return numpy.random.rand() - numpy.random.RandomState(run.seed).rand()
    """
    cli.write("lab/__init__.py", "")
    cli.write("lab/training.py", module)
    cli.write("grid.yaml", "function: lab.training:train\nseeds: 2")
    cli.env |= {"OMP_NUM_THREADS": "8", "OPENBLAS_NUM_THREADS": "8"}
    cli("run", "grid.yaml")
    assert [run["score"] for run in cli.export("grid")] == [0, 0]


def test_values_reach_the_function_with_their_types(cli):
    write_function(cli, "(run.dir / 'x').write_text(repr(run.params['x'])); return 1", "seeds: 1")
    cli("run", "grid.yaml", "--set", 'grid.x=[4, 4.0, "4", true, null, 1e5, 1e-4, 1_000, [64, 64], [256]]')
    received = [(cli.results / run["dir"] / "x").read_text() for run in cli.export("grid")]
    assert received == ["4", "4.0", "'4'", "True", "None", "100000", "0.0001", "1000", "[64, 64]", "[256]"]


@pytest.mark.parametrize(
    "source, reason",
    [
        ("import no_such_library", "No module named 'no_such_library'"),
        ("def trian(run): pass", "has no attribute 'train'"),
        ("def train(lr, seed): pass", "must take one argument"),
    ],
)
def test_a_function_that_cannot_be_imported_is_refused_once(cli, source, reason):
    cli.write("train.py", source)
    cli.write("grid.yaml", "seeds: 3\nfunction: train.py:train\nsteps: -1")
    message = cli("run", "grid.yaml", code=2).stderr
    assert message.count("grid.yaml:2: function train.py:train can't be imported") == 1
    assert reason in message
    assert "grid.yaml:3: steps" in message
    assert not cli.results.exists()


NOTEBOOK = """
import enum, pickle, numpy, sweep
print("top level")

class Model:
    scale = 3

def train(run):
    return pickle.loads(pickle.dumps(Model())).scale * run.params["x"] + run.seed

definition = {"name": "cell", "function": train, "seeds": 2, "grid": {"x": numpy.arange(1, 3)}}
definition["version"] = enum.Enum("Version", {"FIRST": "first"}, type=str).FIRST
results = sweep.run(definition | {"seeds": 1}, min_seeds=numpy.int64(2), time_limit="1h")
assert results.complete and [run["score"] for run in results.runs()] == [3, 4, 6, 7]
assert sweep.load("cell").runs() == sweep.run(definition).runs() == results.runs()
assert results.best()["params"] == {"x": 2}
assert list(results.frame()["score"]) == [3, 4, 6, 7]
assert [scores.shape for scores in results.score_arrays().values()] == [(2, 1)] * 2
try:
    sweep.run({"function": lambda run: 1})
except sweep.Refused as refusal:
    print(refusal)
"""


@pytest.mark.parametrize("how", [["script.py"], ["-c", NOTEBOOK]], ids=["script", "no file"])
@pytest.mark.slow
def test_a_function_from_main_needs_no_guard(cli, how):
    cli.write("script.py", NOTEBOOK)
    done = subprocess.run([sys.executable, *how], cwd=cli.folder, env=cli.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("top level") == 1
    assert "define it with def" in done.stdout
    assert "Pass it to sweep.run again" in cli("run", "cell", "--min-seeds", 3, code=2).stderr
