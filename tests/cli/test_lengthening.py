"""`continue_from`, which trains the best few for longer from where they ended."""

import json
import shutil

import numpy as np
import pytest

import sweep
from tests.cli.training import calls, write_function

BODY = """
    saved = run.dir / "checkpoint"
    for step in range(int(saved.read_text()) + 1 if saved.exists() else 1, run.steps + 1):
        with open("steps.txt", "a") as trained:
            trained.write("x")
        saved.write_text(str(step))
        run.report(step, float("nan") if run.params["x"] == 0 else run.params["x"] * step + run.seed / 10)
"""


def run(cli, file, **options):
    return sweep.run(cli.folder / file, results=cli.results, quiet=True, **options)


def steps_trained(cli):
    return len((cli.folder / "steps.txt").read_text())


@pytest.mark.slow
def test_the_best_few_go_on_from_their_ends_and_outlive_their_parents_sweep(cli):
    write_function(cli, BODY, "steps: 4\nseeds: 1\ngrid: {x: [0.123456789, 2, 3, 0.1]}")
    parents = run(cli, "grid.yaml").runs()
    cli("best", "grid.yaml", "--top", 3, "--output", "longer/top.yaml")
    longer = {"set": ["continue_from=grid", "steps=6"], "min_seeds": 2}
    children = run(cli, "longer/top.yaml", **longer).runs(curves=True)

    assert [child["params"]["x"] for child in children[::2]] == [3, 2, 0.123456789]
    assert children[0]["curve"] == [[step, 3 * step] for step in range(1, 7)]
    assert [len(child["curve"]) for child in children] == [6] * 6
    in_longer = len((cli.folder / "longer/steps.txt").read_text())
    assert (steps_trained(cli), in_longer) == (4 * 4 + 3 * 4, 6 * 2)  # the second seeds trained their parents' parts
    assert run(cli, "grid.yaml").runs() == parents
    assert (cli.results / parents[2]["dir"] / "checkpoint").read_text() == "4"

    cli("clean", "grid", "--all", "--yes")
    assert (cli.results / parents[2]["dir"] / "checkpoint").exists()
    assert not (cli.results / parents[3]["dir"]).exists()
    assert run(cli, "longer/top.yaml", **longer).runs(curves=True) == children


@pytest.mark.filterwarnings("ignore::sweep.ResultsWarning")
def test_what_cannot_be_continued_is_refused_and_a_diverged_parent_stays_diverged(cli):
    write_function(cli, BODY, "steps: 4\nseeds: 1\ngrid: {x: [0, 1]}")
    run(cli, "grid.yaml")
    cli.write("long.yaml", "extends: grid.yaml\nname: long\nsteps: 6\ncontinue_from: grid")
    for edit, said in [
        ("continue_from=gird", "Did you mean grid"),
        ("steps=4", "must be above the 4 steps of grid"),
        ("grid.x=[1, 5]", 'has no configuration {"x": 5}'),
    ]:
        with pytest.raises(sweep.Refused, match=said):
            run(cli, "long.yaml", set=edit)
    assert len(calls(cli)) == 2
    children = run(cli, "long.yaml").runs()
    assert [each["state"] for each in children] == ["diverged", "done"]
    run(cli, "grid.yaml", set="steps=10")
    assert run(cli, "long.yaml").runs() == children
    with pytest.raises(sweep.Refused, match="is no trained sweep"):
        run(cli, "long.yaml", set="continue_from=another")


def test_each_command_continues_its_own_runs_from_any_folder(cli):
    for name in ("ppo", "sac"):
        cli.write(f"{name}/train.sh", f"echo score=1; echo {name} >> $1/trained")
    groups = {name: {"command": f"sh {{here}}/{name}/train.sh {{dir}}"} for name in ("ppo", "sac")}
    score = {"from": "stdout", "pattern": "score=(?P<value>.*)"}
    cli.write("two.yaml", json.dumps({"seeds": 1, "steps": 4, "score": score, "results": "results", "groups": groups}))
    run(cli, "two.yaml")
    cli("best", "two.yaml", "--group", "ppo", "--output", "sub/longer.yaml")
    [child] = sweep.run(cli.folder / "sub/longer.yaml", set=["continue_from=two", "steps=8"], quiet=True).runs()
    assert (cli.results / child["dir"] / "trained").read_text() == "ppo\nppo\n"


@pytest.mark.slow
def test_an_agent_goes_on_as_one_long_run_would_or_says_that_it_starts_again(cli):
    common = (
        "agent: ddpg\nenv: Pendulum-v1\nseeds: 2\nparams: {net_arch: [8], batch_size: 8}\nevaluation: {every: 200}\n"
    )
    cli.write("short.yaml", f"{common}steps: 400")
    cli.write("long.yaml", f"{common}steps: 800\ncontinue_from: short")
    cli.write("whole.yaml", f"{common}steps: 800")
    shutil.rmtree(cli.results / run(cli, "short.yaml").runs()[1]["dir"])
    assert "from the start" in cli("run", "long.yaml").stderr
    continued, whole = cli.export("long", "--curves"), run(cli, "whole.yaml").runs(curves=True)
    assert [each["curve"] for each in continued] == [each["curve"] for each in whole]
    ours, theirs = (sweep.load_policy(cli.results / runs[0]["dir"]).weights for runs in (continued, whole))
    assert all(np.array_equal(ours[name], theirs[name]) for name in theirs)
