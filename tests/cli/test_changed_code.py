"""Results that other code or another score made are named, and just those can be trained again."""

import contextlib
import json
import signal
import sqlite3
import warnings

import pytest

import sweep
from tests.cli.training import called, calls, finish, write_function
from tests.driver import wait_for

FORMAT_1 = {"end", "metrics", "value", "failure", "attempts", "seconds", "source", "provenance"}
THREE = "seeds: 1\nresources: {workers: 1, retries: 0}\ngrid: {x: [1, 2, 3]}"
SCRIPT = """
    import pathlib, sys
    import helper
    dir, x = pathlib.Path(sys.argv[1]), int(sys.argv[2])
    saved = dir / "checkpoint"
    for step in range(int(saved.read_text()) + 1 if saved.exists() and x == 2 else 1, 6):
        print(f"step={step} return={x * helper.GAIN}")
        saved.write_text(str(step))
        assert step < 3 or x == 1 or helper.GAIN == 1
"""


def run(cli, **options):
    """The scores, and the warnings that `sweep.run` issued, which must be the report's."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        results = sweep.run(cli.folder / "grid.yaml", results=cli.results, quiet=True, **options)
    issued = [str(each.message) for each in caught if each.category is sweep.ResultsWarning]
    assert issued == results.report()["warnings"]
    return [each["score"] for each in results.runs()], " ".join(issued)


def test_an_edited_helper_is_named_and_only_the_runs_that_used_it_train_again(cli):
    cli.write("helper.py", "SIGN = 1")
    write_function(cli, "return __import__('helper').SIGN * 2 if run.params['x'] == 2 else run.params['x']", THREE)
    assert run(cli) == ([1, 2, 3], "")
    cli.write("helper.py", "SIGN = -1")
    assert "1 result predates a change to helper.py" in run(cli)[1]
    assert run(cli, rerun="stale") == ([1, -2, 3], "")
    assert called(cli) == [(1, 0), (2, 0), (2, 0), (3, 0)]


@pytest.mark.parametrize("kind", ["function", "command"])
def test_a_run_that_resumes_across_a_change_is_mixed_and_one_that_starts_again_is_not(cli, kind):
    cli.write("helper.py", "GAIN = 100")
    if kind == "command":
        cli.write("train.py", SCRIPT)
        pattern = r"step=(?P<step>\d+) return=(?P<value>\S+)"
        cli.write(
            "grid.yaml",
            f"command: python -B train.py {{dir}} {{x}}\nscore: {{from: stdout, pattern: '{pattern}'}}\n{THREE}",
        )
    else:
        lines = SCRIPT.replace('print(f"step={step} return={x * helper.GAIN}")', "run.report(step, x * helper.GAIN)")
        write_function(
            cli, lines.replace("pathlib.Path(sys.argv[1]), int(sys.argv[2])", "run.dir, run.params['x']"), THREE
        )
    assert run(cli)[0] == [100, None, None]
    cli.write("helper.py", "GAIN = 1")
    scores, said = run(cli)
    mixed = sweep.load(cli.folder / "grid.yaml", results=cli.results).runs()[1]["key"][:8]
    assert scores == [100, 2, 3]
    assert "1 result predates a change to helper.py" in said
    assert f"1 result is mixed: {mixed} began under other code" in said
    assert run(cli, rerun="stale") == ([1, 2, 3], "")


ENVIRONMENT = """
    import pathlib, time
    import gymnasium as gym, numpy as np
    import helper

    class Slow(gym.Env):
        observation_space, action_space = gym.spaces.Box(-1, 1, (1,)), gym.spaces.Discrete(2)

        def reset(self, seed=None, options=None):
            return np.zeros(1, np.float32), {}

        def step(self, action):
            self.steps = getattr(self, "steps", 0) + 1
            if self.steps > 20 and helper.GAIN == 100:
                pathlib.Path("begun").touch()
                time.sleep(0.05)
            return np.zeros(1, np.float32), helper.GAIN, True, False, {}
"""


@pytest.mark.slow
def test_an_agent_that_resumes_on_a_changed_environment_is_mixed(cli):
    cli.write("helper.py", "GAIN = 100")
    cli.write("world.py", ENVIRONMENT)
    cli.write("grid.yaml", "agent: random\nenv: world.py:Slow\nsteps: 5000\nseeds: 1")
    process = cli.start("run", "grid.yaml")
    wait_for((cli.folder / "begun").exists)
    process.send_signal(signal.SIGINT)
    finish(process, 130)
    cli.write("helper.py", "GAIN = 1")
    assert "1 result is mixed" in cli.json("run", "grid.yaml")["warnings"][0]
    assert cli.json("run", "grid.yaml", "--rerun-stale")["warnings"] == []


def test_a_function_that_loads_its_checkpoint_is_mixed_though_its_counter_starts_again(cli):
    body = """
        import helper
        saved = run.dir / "checkpoint"
        total = int(saved.read_text()) if saved.exists() else 0
        for step in range(1, 4):
            saved.write_text(str(total := total + helper.GAIN))
            run.report(step, total)
        assert helper.GAIN == 1
    """
    cli.write("helper.py", "GAIN = 100")
    write_function(cli, body, "seeds: 1\nresources: {retries: 0}")
    run(cli)
    cli.write("helper.py", "GAIN = 1")
    assert "1 result is mixed" in run(cli)[1]


def test_a_mistyped_metric_trains_nothing_and_one_that_was_never_written_trains_once_the_code_has_it(cli):
    write_function(cli, "run.report(1, run.params['x'])", THREE)
    run(cli)
    write_function(cli, "run.report(1, run.params['x'], success=-run.params['x'])", THREE)
    assert "Did you mean score.metric: return?" in run(cli, set="score.metric=retrun")[1]
    run(cli, set="score.metric=sucess_rate")
    assert len(calls(cli)) == 3
    assert run(cli, set="score.metric=success") == ([-1, -2, -3], "")


@pytest.mark.slow
def test_a_script_that_never_wrote_the_metric_is_not_told_to_mend_score(cli):
    cli.write(
        "grid.yaml", "command: echo SPS 900\nseeds: 1\nscore: {from: stdout, pattern: 'episodic_return=(?P<value>.*)'}"
    )
    output = cli("run", "grid.yaml", code=1).output
    assert ("never printed episodic_return" in output, "Fix `score`" in output) == (True, False)
    assert "Fix `score`" in cli("run", "grid.yaml", "--set", "score.pattern='SPS=(?P<value>.*)'", code=1).output


@pytest.mark.slow
def test_a_search_with_another_score_trains_what_the_new_promotions_need(cli):
    body = "run.report(1, run.params['x'] + run.seed / 100, other=-run.params['x'] + run.seed / 100)"
    write_function(cli, body, "confirm: 0\nsearch: {budget: 12, sampler: random, space: {x: {low: 0.0, high: 1.0}}}")
    run(cli)
    assert "changes who is promoted" in sweep.load(
        cli.folder / "grid.yaml", results=cli.results, set="score.metric=other"
    ).summary(999)
    results = sweep.run(cli.folder / "grid.yaml", results=cli.results, set="score.metric=other")
    assert results.complete
    assert results.best()["params"]["x"] == min(call["params"]["x"] for call in calls(cli))


EPISODES = """
    step, x = 0, run.params["x"]
    for length in ([20, 500] if x == "flaky" else [x + run.seed, x + 30]) * 100:
        step += length
        run.report(step, length)
"""


@pytest.mark.slow
def test_a_race_that_the_last_release_decided_says_that_a_corrected_score_changes_it(cli, monkeypatch, capsys):
    write_function(cli, EPISODES, "race: true\nseeds: 2\ngrid: {x: [flaky, 300, 280, 100]}")
    with monkeypatch.context() as old:
        old.setattr("sweep.planning.course.REVISION", 1)
        run(cli)
    assert ("flaky", 1) in [(call["params"]["x"], call["seed"]) for call in calls(cli)]
    before = len(calls(cli))

    results = sweep.run(cli.folder / "grid.yaml", results=cli.results)
    assert "A correction to how scores are worked out changes who is promoted" in capsys.readouterr().err
    assert [(call["params"]["x"], call["seed"]) for call in calls(cli)[before:]] == [(280, 1)]
    assert (results.complete, len(results.report()["warnings"]), run(cli)[1]) == (True, 1, "")
    assert len(cli.export("grid.yaml", "--all")) == before + 1


@pytest.mark.slow
def test_output_that_the_last_release_read_is_read_again_and_its_scores_stand_if_the_output_is_gone(cli):
    pattern = r"(?P<step>\d+):(?P<value>\d+)"
    cli.write(
        "grid.yaml",
        f"command: echo 5:100 5:{{x}}\nseeds: 1\nscore: {{from: stdout, pattern: '{pattern}'}}\ngrid: {{x: [10, 20]}}",
    )
    assert run(cli)[0] == [55, 60]
    with contextlib.closing(sqlite3.connect(cli.results / "sweep.db")) as database, database:
        for key, text in database.execute("SELECT key, outcome FROM sweep_runs").fetchall():
            older = json.loads(text) | {"metrics": {"return": {"steps": [5], "values": [1]}}}
            older = {name: value for name, value in older.items() if name in FORMAT_1}
            database.execute("UPDATE sweep_runs SET outcome = ? WHERE key = ?", (json.dumps(older), key))
    (cli.results / cli.export("grid.yaml")[1]["dir"] / "output.log").unlink()
    assert run(cli)[0] == [55, 1]
