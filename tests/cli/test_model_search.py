"""The search that a model steers, through the command line."""

from collections import Counter

import pytest

from sweep.planning.plan import Selection, make_plan
from tests.cli.training import calls, write_function

BOWL = """
    import random
    return 5 - (run.params["x"] - 0.3) ** 2 + random.gauss(0, 0.01)
"""
LINE = "space: {x: {low: 0.0, high: 1.0}}"


def test_a_grid_on_a_budget_tries_some_configurations_and_confirms_the_leader(cli):
    write_function(cli, BOWL, f"grid: {{x: {[i / 10 for i in range(40)]}}}\nrace: {{budget: 25}}\nconfirm: 3")
    cli("run", "grid.yaml")
    runs = cli.export("grid")
    assert Counter(run["phase"] for run in runs) == {"tune": 25, "confirm": 3} and len(calls(cli)) == 28
    (entry,) = cli.json("report", "grid")["groups"]
    assert entry["configs"][0]["params"]["x"] <= 0.6 and entry["configs"][0]["n"] >= 3
    assert [(each["name"], each["established"]) for each in entry["importance"]] == [("x", True)]
    assert entry["more_budget_helps"] is False


def test_plan_says_what_to_set_when_workers_would_idle(cli):
    write_function(cli, BOWL, f"search: {{budget: 100, {LINE}}}")
    assert "set search.parallel: 128" in " ".join(cli("plan", "grid.yaml", "--workers", 64).output.split())


def test_a_wrong_start_is_refused_with_its_place(cli):
    write_function(cli, BOWL, f"search: {{{LINE}, start: [{{xx: 1}}]}}")
    refusal = cli("plan", "grid.yaml", code=2).output
    assert "grid.yaml:2: search.start[0].xx is not in search.space" in refusal


def test_plan_warns_of_starts_that_the_budget_does_not_reach(cli):
    write_function(cli, BOWL, f"search: {{budget: 10, {LINE}, start: {[{'x': i / 10} for i in range(9)]}}}")
    assert "the last 2 of it will not be tried" in " ".join(cli("plan", "grid.yaml").output.split())
    assert "will not be tried" not in " ".join(cli("plan", "grid.yaml", "--set", "search.budget=20").output.split())


@pytest.mark.slow
@pytest.mark.parametrize(
    "earlier", ["seeds: 1\ngrid: {_tenths: [9, 3, 12]}", "search: {budget: 6, space: {_tenths: [9, 3, 12]}}"]
)
def test_a_search_starts_from_the_best_helpers_of_an_earlier_sweep(cli, earlier):
    shared = "confirm: 0\nderived: {x: _tenths / 10}\n"
    write_function(cli, BOWL, shared + earlier)
    cli("run", "grid.yaml", "--workers", 1)
    before, search = len(calls(cli)), "search: {budget: 4, start: grid, space: {_tenths: {low: 1, high: 99}}}"
    write_function(cli, BOWL, shared + search, "next.yaml")
    cli("run", "next.yaml", "--workers", 1)
    assert calls(cli)[before]["params"] == {"x": 0.3}


def test_a_search_learns_nothing_from_the_fresh_seeds_of_an_earlier_sweep(cli):
    disappoints = 'return run.params["x"] if run.seed < 10**9 else -100'
    write_function(cli, disappoints, "seeds: 1\nconfirm: 1\ngrid: {x: [0.25, 0.5]}")
    cli("run", "grid.yaml", "--workers", 1)
    write_function(cli, disappoints, f"search: {{budget: 4, {LINE}, start: grid}}", "next.yaml")
    [group] = make_plan(Selection(str(cli.folder / "next.yaml"), results=cli.results)).groups
    assert sorted((values["x"], scores) for values, scores in group.borrowed) == [(0.25, [-1]), (0.5, [1])]


@pytest.mark.slow
def test_a_search_starts_from_a_list_or_from_a_sweep_whose_runs_it_does_not_report(cli):
    write_function(cli, BOWL, f"confirm: 0\nsearch: {{budget: 12, {LINE}, start: [{{x: 0.3}}, {{x: 7}}]}}")
    cli("run", "grid.yaml", "--workers", 1)
    assert [call["params"]["x"] for call in calls(cli)[:2]] == [0.3, 7]
    write_function(cli, BOWL, f"confirm: 0\nversion: b\nsearch: {{budget: 6, {LINE}, start: grid}}", "next.yaml")
    cli("run", "next.yaml", "--workers", 1)
    assert calls(cli)[12]["params"]["x"] == pytest.approx(0.3, abs=0.15)
    assert len(cli.export("next")) == 6


@pytest.mark.slow
def test_a_script_that_loses_is_ended_at_a_look_and_the_leader_trains_in_full(cli):
    cli.write("train.sh", 'for s in 1 2 3 4 5 6 7 8 9 10; do echo "step=$s score=$1"; sleep 0.1; done; echo $1 >>whole')
    cli.write(
        "grid.yaml",
        f"""
        command: sh train.sh {{x}} {{seed}} {{steps}}
        steps: 10
        confirm: 0
        score: {{from: stdout, pattern: 'step=(?P<step>\\d+) score=(?P<value>\\S+)'}}
        race: {{first_look: 0.3}}
        search: {{budget: 12, {LINE}}}
        """,
    )
    cli("run", "grid.yaml", "--workers", 4)
    runs, whole = cli.export("grid"), (cli.folder / "whole").read_text().split()
    assert len(runs) > 12
    stopped = {run["params"]["x"] for run in runs if run["state"] == "stopped"}
    assert len(stopped) >= 8 and len(stopped - set(map(float, whole))) >= len(stopped) / 2  # a signal may land late
    assert cli.json("best", "grid")["params"]["x"] > 0.9
