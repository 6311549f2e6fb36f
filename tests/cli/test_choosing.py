"""Choosing a configuration, and checking the choice."""

import csv
import io

import pytest

from tests.cli.training import called, calls, write_function

NOISY = "import random; return run.params['x'] + random.random()"


def test_neither_a_lucky_seed_nor_a_diverging_configuration_wins(cli):
    body = """
        scores = {"steady": [50, 51, 52, 53, 54], "lucky": [1, 2, 3, 4, 99], "nan": ["nan", "nan", "nan", 500, 600]}
        return float(scores[run.params["x"]][run.seed])
    """
    write_function(cli, body, "grid: {x: [nan, lucky, steady]}")
    assert "steady" in cli("run", "grid.yaml").stdout.strip().splitlines()[0]
    [group] = cli.json("report", "grid")["groups"]
    ranking = [(config["params"]["x"], config["diverged"]) for config in group["configs"]]
    assert ranking == [("steady", 0), ("lucky", 0), ("nan", 3)]
    assert cli.json("best", "grid")["tuning"]["mean"] == 52


@pytest.mark.slow
def test_confirm_trains_the_leader_and_the_baseline_on_fresh_seeds_that_change_no_rank(cli):
    body = "return run.params['x'] * (1 if run.seed < 10**9 else -1) + run.seed % 10 / 100"
    write_function(cli, body, "seeds: 3\nparams: {x: 1}\nvary: {x: [2, 3]}")
    assert "Finish it first" in cli("confirm", "grid.yaml", code=2).stderr
    cli("run", "grid.yaml")
    assert cli.json("best", "grid")["fresh"] is None
    cli("confirm", "grid")
    assert called(cli) == sorted(
        [(x, seed) for x in (1, 2, 3) for seed in range(3)] + [(x, 10**9 + i) for x in (1, 3) for i in range(10)]
    )
    best = cli.json("best", "grid.yaml")
    assert (best["params"], best["tuning"]["n"], best["fresh"]["n"]) == ({"x": 3}, 3, 10)
    assert best["fresh"]["mean"] < 0 < best["tuning"]["mean"]
    cli("run", "grid.yaml", "--set", "confirm=11")
    assert len(calls(cli)) == 31
    rows = list(csv.DictReader(io.StringIO(cli("export", "grid", "--format", "csv").stdout)))
    assert sum(row["phase"] == "confirm" for row in rows) == 22


@pytest.mark.slow
def test_the_leader_written_elsewhere_gives_the_same_scores_in_an_empty_folder(cli):
    sweep = """
        env: [Pendulum-v1, MountainCarContinuous-v0]
        steps: 300
        seeds: [3, 7]
        evaluation: {count: 1, episodes: 1}
        params: {net_arch: [8], batch_size: 8, max_episode_steps: 30, tau: 0.1}
        grid: {agent: [ddpg, td3]}
        overrides:
          - {when: {env: Pendulum-v1}, steps: 200, params: {gamma: 0.9}}
    """
    cli.write("grid.yaml", sweep)
    cli("run", "grid.yaml")
    leader = cli.json("best", "grid", "--output", "out/best.yaml")["config"]
    cli("run", "best.yaml", cwd=cli.folder / "out")

    def scores(runs):
        return {run["key"]: run["score"] for run in runs if run["config"] == leader}

    again = scores(cli.export("best.yaml", cwd=cli.folder / "out"))
    assert len(again) == 4
    assert again == scores(cli.export("grid"))


@pytest.mark.slow
def test_best_says_which_group_it_chose_and_its_file_finds_the_function(cli):
    write_function(cli, NOISY, "seeds: 2\ngroups: {low: {grid: {x: [1, 3]}}, high: {grid: {x: [5, 7]}}}")
    cli("run", "grid.yaml", "--group", "low")
    assert len(calls(cli)) == 4
    cli("run", "grid.yaml")
    assert "high" in cli("best", "grid").stdout
    assert cli.json("best", "grid", "--group", "low", "--output", "out/best.yaml")["params"] == {"x": 3}
    cli("run", "out/best.yaml", "--results", "empty")
    original = [run["score"] for run in cli.export("grid") if run["params"] == {"x": 3}]
    assert [run["score"] for run in cli.export("grid-best", "--results", "empty")] == original
    assert "Did you mean high?" in cli("best", "grid", "--group", "hihg", code=2).stderr
