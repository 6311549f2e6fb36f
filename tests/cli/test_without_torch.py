"""Whatever does not use torch works where torch is broken or missing."""

import os
import sys

import pytest

from tests.cli.training import states, write_function

FAULTS = {  # a file for the front of Python's path
    "broken": ("torch/__init__.py", "raise OSError('libcudnn.so.9: cannot open shared object file')"),
    "missing": (
        "sitecustomize.py",
        """
        from importlib.machinery import PathFinder

        find = PathFinder.find_spec
        PathFinder.find_spec = lambda name, *rest: None if name == "torch" else find(name, *rest)
        """,
    ),
}
AGENT = "agent: ppo\nenv: CartPole-v1\nsteps: 64\nseeds: 2\nparams: {n_steps: 32}\n"


@pytest.fixture(autouse=True, params=FAULTS)
def fault(request, cli):
    name, text = FAULTS[request.param]
    cli.write(f"site/{name}", text)
    cli.env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(cli.folder / "site"), cli.env.get("PYTHONPATH")]))


def test_a_function_is_searched_and_reported(cli):
    search = "seeds: 1\nconfirm: 0\nsearch:\n  budget: 8\n  space: {x: {low: 0.1, high: 1.0}}\n"
    write_function(cli, "return run.params['x']", search)
    cli("run", "grid.yaml")
    assert states(cli) == {"total": 8, "done": 8}
    assert (cli.results / "grid.html").exists()


def test_a_command_is_swept(cli):
    cli.write("train.py", "import sys\nprint('return', sys.argv[1])")
    score = "score: {from: stdout, pattern: 'return (?P<value>\\S+)'}"
    cli.write("grid.yaml", f"command: {sys.executable} train.py {{x}} {{seed}}\nseeds: 1\ngrid: {{x: [1, 2]}}\n{score}")
    cli("run", "grid.yaml")
    assert sorted(run["score"] for run in cli.export("grid")) == [1, 2]


def test_the_fused_engine_trains_and_its_policy_plays(cli):
    cli.write("grid.yaml", AGENT)
    cli("run", "grid.yaml")
    assert states(cli) == {"total": 2, "done": 2}
    cli("evaluate", "grid.yaml", "--episodes", 1)


@pytest.mark.parametrize(
    ("fault", "resources", "code", "said"),
    [
        ("broken", "{engine: torch}", 1, "OSError: libcudnn.so.9"),
        ("broken", "{stack: 2}", 2, "needs torch, which can't be imported (OSError: libcudnn.so.9"),
        ("missing", "{engine: torch}", 2, "needs torch, which can't be imported (ModuleNotFoundError"),
    ],
    indirect=["fault"],
)
def test_a_run_that_needs_torch_says_what_is_wrong_with_it(cli, resources, code, said):
    cli.write("grid.yaml", f"{AGENT}resources: {resources}")
    output = " ".join(cli("run", "grid.yaml", code=code).output.split())
    assert said in output
    assert "Traceback" not in output
