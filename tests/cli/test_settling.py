"""`settle` with real runs: following the advice, interruptions, a raised limit, and a search's finalists."""

import shlex
import signal
from collections import Counter

import pytest

import sweep
from tests.cli.training import called, calls, finish, wait_for_calls, write_function

BODY = """
    if run.seed == 6 and Path("hold").exists():
        wait_until("never")
    return run.params["x"] + [-1.2, 1.2, 0, -0.6, 0.6][run.seed % 5]
"""
GRID = "resources: {workers: 1}\ngrid: {x: [-9, 0, 1]}\n"


def run(cli, **options):
    return sweep.run(cli.folder / "grid.yaml", results=cli.results, quiet=True, **options)


def seeds(cli):
    return Counter(x for x, _ in called(cli))


def verdict(results):
    entry = results.report()["groups"][-1]
    assert entry["winner"] == (entry["leader"] if entry["settled"] == "winner" else None)
    return entry["settled"]


@pytest.mark.slow
def test_the_advice_settles_a_grid_across_an_interruption(cli):
    write_function(cli, BODY, GRID)
    first = cli("run", "grid.yaml").stdout
    assert len(calls(cli)) == 15
    [advice] = [shlex.split(line)[1:] for line in first.splitlines() if line.startswith("  sweep ")]
    assert advice == ["run", "grid.yaml", "--settle"]

    cli.write("hold", "")
    process = cli.start(*advice)
    wait_for_calls(cli, 17)
    process.send_signal(signal.SIGINT)
    finish(process, 130)
    assert verdict(sweep.load("grid", results=cli.results)) is None
    with pytest.raises(sweep.Refused, match="has runs left to train"):
        sweep.confirm("grid", results=cli.results, quiet=True)

    (cli.folder / "hold").unlink()
    (cli.results / "sweep.db").unlink()
    assert "x=1 wins" in cli(*advice).stdout
    assert Counter(x for x, _ in set(called(cli))) == {-9: 5, 0: 15, 1: 15}
    assert [seed for (_, seed), times in Counter(called(cli)).items() if times > 1] == [6]
    assert sweep.load("grid", results=cli.results).best()["settled"] == "winner"
    without = sweep.load(cli.folder / "grid.yaml", results=cli.results).report()
    assert without["groups"][0]["settled"] is None
    assert "add --settle" in without["warnings"][0]


def test_a_command_that_trains_does_not_drop_settling_in_silence(cli):
    write_function(cli, BODY, "resources: {workers: 1}\ngrid: {x: [-9, 1]}")
    assert verdict(run(cli, settle=True)) == "winner"
    with pytest.raises(sweep.Refused, match=r"last run with `settle`.*Add --settle"):
        sweep.confirm(cli.folder / "grid.yaml", results=cli.results, quiet=True)
    assert verdict(sweep.load("grid", results=cli.results)) == "winner"
    with pytest.warns(sweep.ResultsWarning, match="To include them, add --settle"):
        assert run(cli).report()["groups"][0]["settled"] is None
    assert run(cli).report()["warnings"] == []
    assert len(calls(cli)) == 10


def test_a_raised_limit_goes_on_from_where_it_was_open(cli):
    write_function(cli, BODY, f"{GRID}settle: {{seeds: 6}}")
    found = run(cli)
    assert (verdict(found), seeds(cli)) == ("open", {-9: 5, 0: 6, 1: 6})
    *_, flag, edit = shlex.split(found.summary().splitlines()[-1].replace(f"--results {cli.results}", ""))
    assert flag == "--set"
    assert (verdict(run(cli, set=edit)), seeds(cli)) == ("winner", {-9: 5, 0: 15, 1: 15})
    assert verdict(run(cli, set=[edit, "settle.within=5"])) == "close"
    assert verdict(run(cli, set=[edit, "score.direction=minimize"])) == "winner"
    assert len(calls(cli)) == 35


def test_a_searchs_finalists_are_settled_and_the_winner_is_confirmed(cli):
    search = "seeds: 3\nconfirm: 2\nresources: {workers: 1}\nsearch: {budget: 10, space: {x: {low: 0.0, high: 99.0}}}"
    write_function(cli, BODY, search)
    before = run(cli)
    after = run(cli, settle=True)
    eliminated = [each for each in before.report()["groups"][0]["configs"] if each["eliminated"]]
    still = {each["config"]: each["n"] for each in after.report()["groups"][0]["configs"] if each["eliminated"]}
    assert still == {each["config"]: each["n"] for each in eliminated} != {}
    best = after.best()
    assert (verdict(after), best["params"]["x"], best["fresh"]["n"]) == ("winner", max(seeds(cli)), 2)
    assert best["tuning"]["n"] >= 5
    assert len(set(called(cli))) == len(calls(cli))


def test_over_environments_the_average_is_settled_and_with_per_env_each_one(cli):
    body = "return run.params['x'] * {'a': 30, 'b': -20}[run.env] + run.seed % 3"
    scale = "score: {normalize: {a: [0, 10], b: [0, 10]}}"
    write_function(cli, body, f"env: [a, b]\nsettle: true\nresources: {{workers: 1}}\ngrid: {{x: [0, 1]}}\n{scale}")
    assert [(entry["env"], entry["settled"]) for entry in run(cli).report()["groups"]] == [
        ("a", None),
        ("b", None),
        ("*", "winner"),
    ]
    each = run(cli, set="per_env=true")
    assert [(each.best(env=env)["params"]["x"], each.best(env=env)["settled"]) for env in "ab"] == [
        (1, "winner"),
        (0, "winner"),
    ]
    assert len(calls(cli)) == 20
