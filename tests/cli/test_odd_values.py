"""Text that is not UTF-8, and scores near the largest float, from the run to every output."""

import csv
import os

import optuna
import pytest

import sweep
from sweep.cli import reading
from sweep.storage.connecting import connect
from tests.cli.training import write_function
from tests.driver import strict_json

ODD = os.fsdecode(b"caf\xe9")
BODY = r"""
odd = os.fsdecode(b"caf\xe9")
if run.params[odd] == odd:
    raise ValueError("bad map " + odd)
for step in range(1, 4):
    run.report(step, **{odd: run.params[odd] * (-1) ** (run.seed + step)})
"""


@pytest.mark.parametrize("database", ["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def test_every_output_is_written(cli, database, request, capsys, monkeypatch):
    monkeypatch.chdir(cli.folder)
    storage = request.getfixturevalue("postgres").new_database() if database == "postgres" else None
    write_function(cli, BODY, "")
    where = {"results": cli.folder / ODD, "storage": storage}
    grid = {"function": "train.py:train", "seeds": 2, "grid": {ODD: [1.7e308, ODD]}}
    found = sweep.run({"name": "odd", **grid, "score": {"metric": ODD}}, workers=1, quiet=True, **where)
    assert [run["score"] for run in found.runs()] == [-1.7e308, 1.7e308, None, None]
    assert "could not" not in capsys.readouterr().err
    assert r"bad map caf\udce9" in (found.folder / "odd.html").read_text()

    for name in ("runs.csv", "runs.json", "summary.md", "summary.tex"):
        reading.export("odd", curves=True, output=cli.folder / name, **where)
    assert strict_json((cli.folder / "runs.json").read_text())[-1]["error"] == f"ValueError: bad map {ODD}"
    *_, last = csv.DictReader((cli.folder / "runs.csv").read_text().splitlines())
    assert (last["error"], last[r"params.caf\udce9"]) == (r"ValueError: bad map caf\udce9", r"caf\udce9")
    flags = ["--results", ODD, *(["--storage", storage] if storage else [])]
    assert r"bad map caf\udce9" in cli("status", "odd", *flags).stdout

    study = optuna.load_study(study_name="odd/main", storage=connect(found.folder, storage).address)
    assert [(trial.value, trial.params) for trial in study.trials] == [
        (0, {r"caf\udce9": 1.7e308}),
        (None, {r"caf\udce9": ODD}),
    ]


def test_a_race_over_environments_promotes_the_largest_score(cli):
    scales = "score: {normalize: {a: [0, 1], b: [0, 1]}}"
    search = "search: {budget: 16, space: {x: {low: 0.6, high: 1.0}}}"
    file = write_function(cli, "return 1.7e308 * run.params['x']", f"env: [a, b]\nseeds: 2\n{scales}\n{search}")
    found = sweep.run(file, results=cli.results, workers=1, quiet=True)
    largest = max(run["params"]["x"] for run in found.runs())
    assert (found.best()["params"], found.best()["tuning"]["mean"]) == ({"x": largest}, 1.7e308 * largest)
