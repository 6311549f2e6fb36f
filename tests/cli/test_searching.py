"""Searches and races through the command line."""

import json
from collections import Counter

import pytest

from tests.cli.training import calls, finish, stable, states, wait_for_calls, write_function
from tests.driver import wait_for

BOWL = """
    import random
    if Path("hold").exists() and len(Path("calls.jsonl").read_text().splitlines()) > int(Path("hold").read_text()):
        time.sleep(600)
    return -((run.params["x"] - 0.3) ** 2) + random.gauss(0, 0.01)
"""
SPACE = "{x: {low: 0.0, high: 1.0}, arch: [[8], [8, 8]]}"


def distinct(cli):
    return Counter(json.dumps([call["params"], call["seed"]]) for call in calls(cli))


def interrupt_after(cli, number):
    cli.write("hold", str(number))
    coordinator = cli.start("run", "grid.yaml", "--workers", 1)
    wait_for_calls(cli, number + 1)
    coordinator.kill()
    wait_for(lambda: not cli.processes())
    (cli.folder / "hold").unlink()


def test_a_search_interrupted_at_7_of_20_makes_13_more_and_repeats_none(cli):
    write_function(cli, BOWL, f"seeds: 1\nconfirm: 0\nrace: false\nsearch: {{budget: 20, space: {SPACE}}}")
    assert cli.json("plan", "grid.yaml")["runs"] == 20
    interrupt_after(cli, 7)
    assert states(cli) == {"total": 20, "done": 7, "pending": 13}
    assert "Trained 13 runs" in cli("run", "grid.yaml").stderr
    assert sorted(distinct(cli).values()) == [1] * 19 + [2]


@pytest.mark.slow
@pytest.mark.parametrize(("sampler", "planned"), [("tpe", "round 2"), ("gp", "30 runs, at most 5 at a time")])
def test_a_killed_search_equals_an_undisturbed_one_stays_within_budget_and_can_grow(cli, sampler, planned):
    write_function(cli, BOWL, f"search: {{budget: 30, sampler: {sampler}, space: {SPACE}}}")
    assert planned in cli("plan", "grid.yaml").stdout
    interrupt_after(cli, 22)
    cli("run", "grid.yaml")
    runs = cli.export("grid")
    assert Counter(run["phase"] for run in runs)["confirm"] == 10
    assert len(distinct(cli)) == len(runs) <= 40
    best = cli.json("best", "grid")
    assert abs(best["params"]["x"] - 0.3) < 0.15
    assert (best["fresh"]["n"], best["tuning"]["n"] > 1) == (10, True)

    cli("run", "grid.yaml", "--workers", 8, "--results", "undisturbed")
    assert stable(cli.export("grid", "--results", "undisturbed")) == stable(runs)

    cli("run", "grid.yaml", "--set", "search.budget=45", "--set", "search.space.x.high=2.0")
    tuning = {run["key"] for run in cli.export("grid", "--all") if run["phase"] == "tune"}
    assert {run["key"] for run in runs if run["phase"] == "tune"} < tuning
    assert len(tuning) <= 45


@pytest.mark.slow
def test_an_early_look_stops_runs_and_continues_those_that_are_promoted(cli):
    body = """
        saved = run.dir / "step"
        for step in range(int(saved.read_text()) + 1 if saved.exists() else 1, run.steps + 1):
            saved.write_text(str(step))
            with open("steps", "a") as steps:
                steps.write(".")
            if run.params["x"] == 7:
                raise ValueError("seven")
            run.report(step, float("nan") if run.params["x"] == 8 else run.params["x"] / step)
    """
    sweep = "steps: 10\nseeds: 2\ngrid: {x: [8, 7, 6, 5, 4, 3, 2, 1]}\nrace: {first_look: 0.3}"
    write_function(cli, body, sweep + "\nscore: {direction: minimize}\nresources: {retries: 0}")
    cli("run", "grid.yaml", code=1)
    runs = cli.export("grid", "--curves")
    first_seed = {run["params"]["x"]: (run["state"], len(run["curve"])) for run in runs if run["seed"] == 0}
    assert [first_seed[x] for x in (6, 5, 4, 1)] == [("stopped", 3)] * 2 + [("done", 10)] * 2
    assert (first_seed[8][0], first_seed[7][0]) == ("diverged", "failed")
    assert len((cli.folder / "steps").read_text()) == 1 + sum(len(run["curve"]) for run in runs)
    [group] = cli.json("report", "grid")["groups"]
    assert [config["params"]["x"] for config in group["configs"] if not config["eliminated"]] == [1, 2]
    flipped = cli.export("grid", "--set", "score.direction=maximize")
    assert [run["key"] for run in flipped] == [run["key"] for run in runs]


@pytest.mark.slow
def test_an_agent_is_searched_from_its_baseline_over_two_environments_with_an_early_look(cli):
    sweep = """
        agent: dqn
        env: [CartPole-v1, Acrobot-v1]
        steps: 300
        seeds: 2
        confirm: 0
        params: {net_arch: [8], max_episode_steps: 20}
        evaluation: {count: 3, episodes: 1}
        score: {normalize: {CartPole-v1: [0, 20], Acrobot-v1: [-20, 0]}}
        search: {space: default, budget: 12}
        race: {first_look: 0.3}
    """
    cli.write("grid.yaml", sweep)
    cli("run", "grid.yaml")
    runs = cli.export("grid", "--curves")
    assert runs[0]["params"]["learning_rate"] == 1e-4
    assert {(run["state"], len(run["curve"])) for run in runs} == {("stopped", 1), ("done", 3)}
    assert sum(0.3 if run["state"] == "stopped" else 1 for run in runs) <= 12 + 1e-9
    refusal = cli("plan", "grid.yaml", "--set", "search.space={gamma: {low: 0.9, high: 1.5}}", code=2).stderr
    assert "gamma.high is 1.5; it must be at most 1" in refusal


@pytest.mark.slow
def test_a_time_limit_stops_cleanly_with_the_best_so_far(cli):
    write_function(cli, BOWL, f"search: {{budget: 30, space: {SPACE}}}")
    interrupt_after(cli, 5)
    cli.write("hold", "0")
    output = finish(cli.start("run", "grid.yaml", "--time-limit", "2s"), 1)
    assert "time limit" in output
    assert "Report:" in output
    assert not cli.processes()
    assert cli.json("best", "grid")["winner"] is False
