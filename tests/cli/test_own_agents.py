"""The user's own agent, and stacks, through the command line."""

import shutil
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
SWEEP = """
    env: Pendulum-v1
    steps: 300
    seeds: 2
    evaluation: {count: 2, episodes: 1}
    resources: {stack: 4, workers: 1}
    params: {net_arch: [8], batch_size: 8, learning_starts: 250}
    grid:
      agent: [random, sac, mine.py:Scaled]
      tau: [0.01, 0.02]
"""


@pytest.mark.slow
def test_it_stands_beside_built_in_agents_and_trains_in_a_stack(cli):
    shutil.copy(EXAMPLES / "layer_norm_sac.py", cli.folder / "mine.py")
    cli.write("grid.yaml", SWEEP.replace("Scaled", "LayerNormSAC"))
    assert "random trains alone, and not in a stack, because" in " ".join(cli.json("plan", "grid.yaml")["warnings"])
    cli("run", "grid.yaml")
    runs = cli.export("grid")
    assert {(run["trainer"], run["state"], run["engine"]) for run in runs} == {
        ("random", "done", "numpy"),
        ("sac", "done", "torch"),
        ("mine.py:LayerNormSAC", "done", "torch"),
    }
    assert "in a stack of 4 runs" in cli("logs", runs[-1]["key"]).stdout
    cli.write("mine.py", (cli.folder / "mine.py").read_text() + "# edited\n")
    assert "4 results predate a change to mine.py" in cli("status", "grid.yaml").stdout


def test_a_class_that_is_not_there_is_refused_with_its_place(cli):
    shutil.copy(EXAMPLES / "layer_norm_sac.py", cli.folder / "mine.py")
    cli.write("grid.yaml", SWEEP)
    assert (
        'grid.yaml:8: grid.agent[2] is "mine.py:Scaled", which can\'t be used.'
        in cli("plan", "grid.yaml", code=2).stderr
    )
