import gzip
import math
import textwrap

import pytest

from sweep.search_spaces.importers import tables
from sweep.search_spaces.importers.runs import Columns, ImportedRun, read_runs
from sweep.search_spaces.problems import Refused


def runs_of(folder, text, **columns):
    path, notes = folder / "runs.csv.gz", []
    path.write_bytes(gzip.compress(textwrap.dedent(text).encode()))
    return read_runs(tables.read(path, notes.append), Columns(**columns), notes.append), "\n".join(notes)


def test_curves_in_the_layout_of_arlbench(tmp_path):
    text = """\
        run_id,budget,performance,hp_config.lr,hp_config.alpha,hp_config.target,seed
        0,2000,-5.5,0.1,,False,9
        0,1000,-9.5,0.1,,False,9
        1,1000,-1,0.2,0.5,True,9
        1,2000,,0.2,0.5,True,9
    """
    (first, second), notes = runs_of(tmp_path, text, config=("run_id",), score="performance", step="Budget")
    assert first == ImportedRun({"run_id": 0, "lr": 0.1, "target": False}, None, 9, ((1000, -9.5), (2000, -5.5)), None)
    assert second.params == {"run_id": 1, "lr": 0.2, "alpha": 0.5, "target": True}
    assert math.isnan(second.points[-1][1])
    assert "empty in 1 of the rows" in notes
    assert runs_of(tmp_path, text, score="performance", step="budget")[0][0] == first


def test_final_scores_from_a_spreadsheet(tmp_path):
    text = (
        "Results\n\nConfig;lr;Env;Seed;Score;seconds\nbig;0,1;A;0;1.234,5;3\nbig;0,1;A;1;−2,5;4\nsmall;0,1;A;0;nan;5\n"
    )
    runs, notes = runs_of(tmp_path, text)
    assert runs[:2] == [
        ImportedRun({"Config": "big", "lr": 0.1}, "A", seed, (), s) for seed, s in enumerate((1234.5, -2.5))
    ]
    assert math.isnan(runs[2].score)
    assert "left out: seconds" in notes


def test_without_a_configuration_column_the_others_are_the_configuration(tmp_path):
    runs, _ = runs_of(tmp_path, ",lr,net,seed,score\n0,1e-3,[8],0,1\n1,0.001,[8],1,2\n2,0.1,[8],0,3\n3,0.1,[8],1,3\n")
    assert [(run.params["lr"], run.seed) for run in runs] == [(0.001, 0), (0.001, 1), (0.1, 0), (0.1, 1)]
    assert runs[0].params == {"lr": 0.001, "net": [8]}


@pytest.mark.parametrize(
    ("text", "columns", "said"),
    [
        ("a,seed,reward\nx,0,1", {}, "no column score; name it with --score-column. It has a, seed and reward"),
        ("a,seed,reward\nx,0,1", {"score": "rewards"}, "Did you mean reward"),
        ("config,seed,score,t\nx,0,1,1\nx,0,2,2", {}, ":3: This row and line 2 give one run two scores"),
        ("a,seed,score,time\nx,0,1,5\nx,1,2,6", {}, "each with --config-column"),
        ("config,seed,score\nx,0,good", {}, ':2: score is "good"; it must be a number'),
        ("config,seed,score\nx,,1", {}, "whole number"),
        ("config,seed,step,score\nx,0,,1", {}, ':2: step is ""'),
        ("config;seed;score\nx;0;1,234", {}, "thousands or a fraction"),
    ],
)
def test_refusals(tmp_path, text, columns, said):
    with pytest.raises(Refused, match=said):
        runs_of(tmp_path, text, **columns)
