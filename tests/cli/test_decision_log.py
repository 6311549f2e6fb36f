"""A search's decisions are logged and replayed, whatever is lost or upgraded meanwhile."""

import contextlib
import json
import shutil
import sqlite3

import pytest

import sweep
from sweep.planning.plan import open_store
from sweep.storage.decisions import proposals_in
from tests.cli.training import calls, stable, write_function

BODY = """
    assert not Path("broken").exists() or run.params["x"] < 0.5
    return run.params["x"] + run.seed / 100
"""
SEARCH = "confirm: 0\nresources: {retries: 0}\nsearch: {budget: 12, sampler: random, space: {x: {low: 0.0, high: 1.0}}}"


def run(cli, **options):
    return sweep.run(cli.folder / "grid.yaml", results=cli.results, quiet=True, **options)


def log_of(cli):
    with contextlib.closing(open_store(cli.results, None)) as store:
        [log] = store.logs("grid").values()
    return log


def test_a_search_survives_the_loss_of_its_database_and_a_change_of_its_sampler(cli, monkeypatch):
    write_function(cli, BODY, SEARCH)
    before, log = run(cli).runs(), log_of(cli)
    (cli.results / "sweep.db").unlink()
    monkeypatch.setattr("sweep.strategies.samplers.sampler_for", None)
    assert run(cli).runs() == before
    assert (len(calls(cli)), log_of(cli)) == (12, log)

    shutil.rmtree(cli.results / "decisions")
    assert run(cli).runs() == before
    elsewhere = cli.results.rename(cli.folder / "elsewhere")
    (elsewhere / "sweep.db").unlink()
    cli("merge", elsewhere)
    assert (run(cli).runs(), len(calls(cli)), log_of(cli)) == (before, 12, log)


@pytest.mark.filterwarnings("ignore::sweep.ResultsWarning")
def test_a_failure_that_repeats_changes_nothing_and_one_that_is_mended_opens_an_epoch(cli):
    write_function(cli, BODY, SEARCH)
    cli.write("broken", "")
    assert run(cli).best()["params"]["x"] < 0.5
    first = log_of(cli)
    run(cli)
    assert log_of(cli) == first
    (cli.folder / "broken").unlink()
    assert run(cli).best()["params"]["x"] == max(values["x"] for values in proposals_in(first))
    assert (log_of(cli)[:-1], proposals_in(log_of(cli))) == (first, proposals_in(first))


@pytest.mark.slow
def test_a_search_that_format_1_left_half_done_finishes_as_it_would_have(cli):
    write_function(cli, BODY, SEARCH)
    whole, proposals = run(cli).runs(), proposals_in(log_of(cli))
    shutil.rmtree(cli.results / "decisions")
    history = {"proposals": proposals, "scoring": {"metric": "return", "normalize": {}}, "budgets": [12]}
    unfinished = [each for each in whole if each["seed"] > 0 or each is whole[0]]
    with contextlib.closing(sqlite3.connect(cli.results / "sweep.db")) as database, database:
        database.execute("UPDATE sweep_searches SET history = ?", [json.dumps(history)])
        for each in unfinished:
            database.execute("DELETE FROM sweep_runs WHERE key = ?", [each["key"]])
            shutil.rmtree(cli.results / each["dir"])
    assert stable(run(cli).runs()) == stable(whole)
    assert len(calls(cli)) == 12 + len(unfinished)


def test_a_script_that_never_repeats_itself_is_raced_with_an_early_look_in_one_epoch(cli):
    script = """
        echo $1 $2 >> starts
        for step in 1 2 3 4; do echo step=$step return=$(od -An -N2 -tu2 /dev/urandom | tr -d ' '); done
        test $(grep -c "^$1 $2$" starts) = 2 || test $2 != 0 || sleep 600
    """
    cli.write("train.sh", script)
    definition = r"""
        command: sh train.sh {x} {seed}
        steps: 4
        seeds: 2
        confirm: 0
        score: {from: stdout, pattern: 'step=(?P<step>\d+) return=(?P<value>\S+)'}
        search: {budget: 8, sampler: random, space: {x: {low: 0.0, high: 1.0}}}
        race: {first_look: 0.25}
    """
    cli.write("grid.yaml", definition)
    before, log = run(cli).runs(), log_of(cli)
    states = [each["state"] for each in before]
    assert len(log) == 1 and set(states) == {"stopped", "done"}
    first_seeds = sum(each["seed"] == 0 for each in before)
    assert 7 < first_seeds / 4 + states.count("done") <= 8
    assert len((cli.folder / "starts").read_text().splitlines()) == first_seeds + states.count("done")
    assert (run(cli).runs(), log_of(cli)) == (before, log)
    (cli.results / "sweep.db").unlink()
    assert (run(cli).runs(), log_of(cli)) == (before, log)
