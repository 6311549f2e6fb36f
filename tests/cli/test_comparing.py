"""`sweep compare` on real runs."""

import sys

import pytest

import sweep
from sweep.model import FIRST_FRESH_SEED
from tests.cli.training import calls, write_function

PEAKS = "return 9 - abs(run.params['x'] - {'near': 1, 'far': 8}[run.env]) + run.seed % 10 / 100"
METHODS = f"""
env: [near, far]
seeds: 1
groups:
  ours: {{per_env: true, grid: {{x: [1, 8]}}}}
  theirs:
    command: {sys.executable} -S script.py {{args}} --seed {{seed}} --env {{env}}
    score: {{from: stdout, pattern: 'return (?P<value>.*)'}}
    grid: {{x: [1, 2]}}
"""
SCRIPT = """
import argparse
parser = argparse.ArgumentParser()
parser.add_argument("--x", type=int)
parser.add_argument("--seed", type=int)
options, _ = parser.parse_known_args()
print("return", options.x + options.seed % 10 / 100)
"""


def fresh_calls(cli):
    return sorted((call["params"]["x"], call["seed"] - FIRST_FRESH_SEED) for call in calls(cli) if call["seed"] > 9)


@pytest.mark.slow
def test_it_trains_only_the_fresh_seeds_that_are_missing_and_an_export_compares_alike(cli):
    cli.write("script.py", SCRIPT)
    write_function(cli, PEAKS, METHODS)
    assert "Finish it first: sweep run grid.yaml" in cli("compare", "grid.yaml", code=2).output
    assert not cli.results.exists()
    assert "sweep compare grid.yaml" in cli("run", "grid.yaml").output
    assert "There is no verdict" in cli("compare", "grid.yaml", "--seeds", 2).stdout

    said = cli("compare", "grid.yaml", "--seeds", 3)
    assert said.stdout.startswith("ours is better than theirs.")
    assert "Trained 4 runs." in said.stderr
    assert fresh_calls(cli) == [(x, seed) for x in (1, 8) for seed in range(3)]
    cli("report", "grid.yaml")
    assert "ours is better than theirs." in (cli.results / "grid.html").read_text()

    found = cli.json("compare", "grid.yaml", "--seeds", 3)
    means = {each["name"]: [own["mean"] for own in each["envs"].values()] for each in found["methods"]}
    assert means == {"ours": pytest.approx([9.01, 9.01]), "theirs": pytest.approx([2.01, 2.01])}
    assert (len(fresh_calls(cli)), found["warnings"]) == (6, [])
    cli("compare", "grid.yaml", "--seeds", 3, "--output", "table.tex")
    assert r"\caption{ours is better than theirs." in (cli.folder / "table.tex").read_text()

    cli("export", "grid.yaml", "--output", "runs.csv")
    cli("import", "--runs", "runs.csv")
    again = cli.json("compare", "runs")
    assert [each["aggregate"] for each in again["methods"]] == [each["aggregate"] for each in found["methods"]]


def test_a_search_is_compared_from_python_and_a_failed_fresh_seed_is_tried_again(cli):
    body = (
        f"assert run.seed != {FIRST_FRESH_SEED} or Path('mended').exists()\nreturn run.params['x'] + run.seed % 9 / 99"
    )
    groups = """
    seeds: 2
    groups:
      searched: {confirm: 0, search: {budget: 6, space: {x: {low: 5.0, high: 6.0}}}}
      fixed: {params: {x: 1}}
    """
    where = {"sweep": write_function(cli, body, groups), "results": cli.results, "quiet": True}
    sweep.run(**where)
    with pytest.raises(sweep.Refused, match="fresh seeds is 0"):
        sweep.compare(**where, seeds=0)
    with pytest.warns(sweep.ResultsWarning) as warnings:
        assert sweep.compare(**where, seeds=3).score_arrays()["searched"].shape == (2, 1)
    assert {"6 runs for searched and none for fixed", "1 run of searched"} <= {
        str(each.message).split(": ")[-1].split(".")[0] for each in warnings
    }
    (cli.folder / "mended").touch()
    with pytest.warns(sweep.ResultsWarning):
        found = sweep.compare(**where, seeds=3)
    assert {name: len(scores) for name, scores in found.score_arrays().items()} == {"searched": 3, "fixed": 2}
    assert found.report()["methods"][0]["sensitivity"]["adaptive"]
    assert (found.score_arrays()["searched"] >= found.results.best("searched")["params"]["x"]).all()


def test_the_methods_of_an_imported_table_are_tuned_on_half_of_their_seeds(cli):
    heights = {"SAC": 5, "TD3": 3}
    rows = [
        f"{algo},{lr},{seed},{heights[algo] + lr + seed / 100}"
        for algo in heights
        for lr in (1, 2)
        for seed in range(10)
    ]
    cli.write("paper.csv", "\n".join(["algo,lr,seed,score", *rows]))
    cli("import", "--runs", "paper.csv", "--group-column", "algo")
    with pytest.warns(sweep.ResultsWarning, match="The imported results of SAC and TD3 have no fresh seeds"):
        found = sweep.compare("paper", results=cli.results)
    assert found.verdict.startswith("SAC is better than TD3.")
    assert found.score_arrays()["TD3"].ravel() == pytest.approx([5.05, 5.06, 5.07, 5.08, 5.09])
    cli.write("more.csv", "algo,seed,score\nPPO,0,1\nPPO,1,2")
    assert (
        "without a group (2) count in the first, SAC" in cli("import", "--runs", "more.csv", "--name", "paper").stderr
    )
