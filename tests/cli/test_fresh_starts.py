"""The `cli` fixture forks a process that has imported nearly everything, which would hide a circular import."""

import pytest
from typer.main import get_command

from sweep.cli import app
from tests.cli.training import finish

SERVERS = {"watch", "dashboard"}  # their own tests start them afresh


@pytest.mark.slow
def test_every_command_works_in_a_new_interpreter(cli):
    pytest.importorskip("imageio_ffmpeg")
    cli.write("s.yaml", "{agent: random, env: CartPole-v1, steps: 30, seeds: 2, confirm: 2, evaluation: {count: 1}}")
    cli.write("t.csv", "algo,lr,seed,score\n" + "".join(f"{a},1,{seed},{seed}\n" for a in "ab" for seed in range(3)))
    cli("run", "s.yaml", "--workers", 1)
    key = cli.export("s")[0]["key"]
    lines = [
        *("init", "presets", "plan s", "run s", "confirm s --workers 1", "status s", "report s", "best s", "export s"),
        *(f"logs {key}", "evaluate s", "video s", "record s", f"stop {key} --config"),
        *("import --runs t.csv --group-column algo", "compare t", "merge results --results other", "clean s"),
    ]
    assert {line.split()[0] for line in lines} | SERVERS == get_command(app).commands.keys()
    for line in lines:
        finish(cli.start(*line.split()), 0)
