import shutil
import stat
import urllib.request

import pytest

from tests.cli.training import calls, write_function

COUNTING = "print('hello'); return len(Path('calls.jsonl').read_text().splitlines())"


def scores(cli, *flags):
    return [run["score"] for run in cli.export("grid.yaml", *flags)]


@pytest.mark.slow
def test_merge_adds_what_is_missing_overwrites_nothing_and_can_be_repeated(cli):
    write_function(cli, COUNTING, "seeds: 3\nresources: {workers: 1}")
    cli("run", "grid.yaml", "--set", "seeds=[0, 1]")
    cli("run", "grid.yaml", "--set", "seeds=[1, 2]", "--results", "laptop")
    assert "1 runs added, 1 already here" in cli("merge", "laptop").stdout
    assert "0 runs added" in cli("merge", "laptop").stdout
    assert scores(cli) == [1, 2, 4]
    assert cli("logs", cli.export("grid.yaml")[2]["key"]).stdout == "hello\n"
    assert "Nothing to train" in cli("run", "grid.yaml").stderr
    assert "no results in" in cli("merge", "nowhere", code=2).stderr


@pytest.mark.slow
def test_a_folder_follows_its_row_and_a_rerun_that_was_never_recorded_comes_whole(cli):
    write_function(cli, COUNTING, "seeds: 1")
    laptop = cli.folder / "laptop"
    cli("run", "grid.yaml", "--results", laptop)
    recorded = f"sqlite:///{shutil.copytree(laptop, cli.folder / 'before')}/sweep.db"
    assert "no folder" in cli("merge", "typo", "--from-storage", recorded, code=2).stderr
    cli("merge", recorded)
    [folder] = cli.folder.glob("before/runs/*")
    folder.chmod(0o555)
    cli("merge", "before")
    assert (cli.results / "runs" / folder.name / "output.log").read_text() == "hello\n"
    assert (cli.results / "runs" / folder.name).stat().st_mode & stat.S_IWUSR

    cli("run", "grid.yaml", "--results", laptop, "--rerun")
    cli("merge", laptop, "--from-storage", recorded, "--results", "whole")
    assert scores(cli, "--results", "whole") == [2]


@pytest.mark.slow
def test_merge_moves_a_search_to_postgresql_and_back(cli, postgres):
    write_function(cli, COUNTING, "seeds: 2\nconfirm: 1\nsearch: {budget: 6, space: {x: {low: 0.0, high: 1.0}}}")
    cli("run", "grid.yaml")
    before, trained, url = cli.export("grid"), len(calls(cli)), postgres.new_database()
    cli("merge", "results", "--storage", url)
    cli("run", "grid.yaml", "--storage", url)
    cli("merge", "results", "--from-storage", url, "--results", "back")
    assert cli.export("grid", "--storage", url) == cli.export("grid", "--results", "back") == before
    assert len(calls(cli)) == trained

    dashboard = cli.start("dashboard", "--port", 0, "--storage", url)
    address = dashboard.stdout.readline().split()[-1]
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{address}api/studies") as answer:
        assert b"grid/main" in answer.read()
