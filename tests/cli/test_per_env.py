"""`per_env: true`, and one environment's leader."""

import pytest
import yaml

import sweep
from tests.cli.training import calls, write_function

PEAKS = "return -abs(run.params['x'] - {'near': 1, 'far': 8, '7': 5}[run.env]) + run.seed % 10 / 100"


def test_each_environment_has_its_own_leader_and_its_own_fresh_seeds(cli):
    file = write_function(cli, PEAKS, "env: [near, far]\nseeds: 2\nconfirm: 2\nper_env: true\ngrid: {x: [1, 8]}")
    found = sweep.run(file, results=cli.results, quiet=True)
    fresh = {(run["env"], run["params"]["x"]) for run in found.runs() if run["phase"] == "confirm"}
    assert fresh == {("near", 1), ("far", 8)}
    assert [(entry["name"], entry["env"]) for entry in found.report()["groups"]] == [("main", "near"), ("main", "far")]
    assert (found.best(env="near")["params"], found.best(env="far")["fresh"]["n"]) == ({"x": 1}, 2)
    assert "main on far: x=8 leads" in found.summary()
    assert {"main-near-seeds", "main-far-seeds"} <= found.figures().keys()
    assert found.score_arrays()["x=8"].shape == (2, 2)
    with pytest.raises(sweep.Refused, match="Choose one with --env: near, far"):
        found.best()
    with pytest.raises(sweep.Refused, match="Did you mean near"):
        found.best(env="neer")
    cli("best", "grid.yaml", "--env", "far", "--output", "best.yaml")
    best = yaml.safe_load((cli.folder / "best.yaml").read_text())
    assert (best["env"], best["params"]) == ("far", {"x": 8})


def test_each_environment_gets_the_whole_budget_and_a_new_one_leaves_the_others_alone(cli):
    search = "per_env: true\nconfirm: 0\nseeds: 2\nsearch: {budget: 8, space: {x: {low: 0.0, high: 9.0}}}"
    file = write_function(cli, PEAKS, f"env: [near, far]\n{search}")
    before = sweep.run(file, results=cli.results, quiet=True).runs()
    assert sorted(run["env"] for run in before) == ["far"] * 8 + ["near"] * 8
    file.write_text(file.read_text().replace("[near, far]", "[7, near, far]"))
    after = sweep.run(file, results=cli.results, quiet=True).runs()
    assert [run["key"] for run in after if run["env"] != "7"] == [run["key"] for run in before]
    assert len(calls(cli)) == 24


def test_a_group_that_is_tuned_over_all_environments_also_has_a_leader_on_each(cli):
    file = write_function(cli, PEAKS, "env: [near, far]\nseeds: 1\ngrid: {x: [1, 8]}")
    found = sweep.run(file, results=cli.results, quiet=True)
    assert [(found.best(env=env)["env"], found.best(env=env)["params"]["x"]) for env in ("near", "far")] == [
        ("near", 1),
        ("far", 8),
    ]
