import gzip
import math
import textwrap

import pytest

from sweep.model import FIRST_FRESH_SEED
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
    points = ((2000, -5.5), (1000, -9.5))
    assert first == ImportedRun({"run_id": 0, "lr": 0.1, "target": False}, None, 9, points, None, "run_id=0")
    assert second.params == {"run_id": 1, "lr": 0.2, "alpha": 0.5, "target": True}
    assert math.isnan(second.points[-1][1])
    assert "empty in 1 of the rows" in notes
    assert runs_of(tmp_path, text, score="performance", step="budget")[0][0].points == points


def test_final_scores_from_a_spreadsheet(tmp_path):
    text = (
        "Results\n\nConfig;lr;Env;Seed;Score;seconds\nbig;0,1;A;0;1.234,5;3\nbig;0,1;A;1;−2,5;4\nsmall;0,1;A;0;nan;5\n"
    )
    runs, notes = runs_of(tmp_path, text)
    assert runs[:2] == [
        ImportedRun({"Config": "big", "lr": 0.1}, "A", seed, (), s, "big") for seed, s in enumerate((1234.5, -2.5))
    ]
    assert math.isnan(runs[2].score)
    assert "left out: seconds" in notes


def test_without_a_configuration_column_the_others_are_the_configuration(tmp_path):
    runs, notes = runs_of(
        tmp_path, ",lr,net,seed,score\n0,1e-3,[8],0,1\n1,0.001,[8],1,2\n2,0.1,[8],0,3\n3,0.1,[8],1,3\n"
    )
    assert [(run.params["lr"], run.seed) for run in runs] == [(0.001, 0), (0.001, 1), (0.1, 0), (0.1, 1)]
    assert runs[0].params == {"lr": 0.001, "net": [8]}
    assert "told apart by lr, net." in notes


def test_large_seeds_are_not_taken_for_a_confirmations(tmp_path):
    seeds = (4_000_000_000, 1, FIRST_FRESH_SEED, FIRST_FRESH_SEED - 1)
    runs, notes = runs_of(tmp_path, "config,seed,score\n" + "".join(f"{c},{s},1\n" for c in "ab" for s in seeds))
    assert [run.seed for run in runs] == [252, 1, 63, FIRST_FRESH_SEED - 1] * 2
    assert notes.count("taken modulo 999,999,937") == 1


def test_our_export_keeps_its_labels_groups_lengths_fresh_seeds_and_text(tmp_path):
    text = f"""\
        key,groups,config,label,trainer,env,seed,steps,state,score,params.net,params.tag
        k1,"[""a"", ""b""]",c,'-x,ppo,A,0,10,done,1.5,"64,64",007
        k2,"[""c""]",c,,ppo,A,0,20,done,2,"64,64",007
        k3,"[""c""]",c,,ppo,A,{FIRST_FRESH_SEED},20,done,3,"64,64",007
        k4,[],c,,ppo,A,0,30,done,4,"64,64",007
    """
    runs, notes = runs_of(tmp_path, text)
    params = {"net": "64,64", "tag": "007"}
    assert runs == [
        ImportedRun(params, "A", 0, (), 1.5, "-x", 10, ("a", "b")),
        ImportedRun(params, "A", 0, (), 2, None, 20, ("c",)),
        ImportedRun(params, "A", FIRST_FRESH_SEED, (), 3, None, 20, ("c",)),
    ]
    assert "left behind" in notes
    assert [run.groups for run in runs_of(tmp_path, text, group="trainer")[0]] == [("ppo",)] * 3


def test_a_group_column_keeps_apart_the_methods_that_share_a_configuration(tmp_path):
    runs, _ = runs_of(tmp_path, "Algo;config;seed;score\nTD3+BC;big;0;1,5\n SAC (ours) ;big;0;2\n", group="algo")
    assert [(run.groups, run.label, run.score) for run in runs] == [
        (("TD3+BC",), "big", 1.5),
        (("SAC (ours)",), "big", 2),
    ]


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
        ("algo,seed,score\nx,0,1", {"group": "algos"}, "name it with --group-column. Did you mean algo"),
        ("algo,seed,score\nx,0,1\n,0,2", {"group": "algo"}, ":3: algo is empty; it must name the run's group"),
        ("algo,seed,score\nx,0,1\nx w/o y,0,2", {"group": "algo"}, ":3: algo names the run's group.*can't hold /"),
        ("algo,seed,score\nx,0,1", {"group": "seed"}, "seed holds the seed"),
    ],
)
def test_refusals(tmp_path, text, columns, said):
    with pytest.raises(Refused, match=said):
        runs_of(tmp_path, text, **columns)


def test_rows_at_one_step_are_episodes_unless_a_column_may_tell_runs_apart(tmp_path):
    rows = [f"x,0,{step},{value},{step + value}" for step in range(100, 1000, 100) for value in (1, 2)]
    [run], _ = runs_of(tmp_path, "\n".join(["config,seed,step,score,time", *rows]))
    assert run.points[:3] == ((100, 1), (100, 2), (200, 1))
    rows = [f"x,0,{step},1,{algo}" for step in range(100, 1000, 100) for algo in ("ppo", "sac")]
    with pytest.raises(Refused, match=r":3: This row and line 2 .* differ in algo\. If it tells runs apart"):
        runs_of(tmp_path, "\n".join(["config,seed,step,score,algo", *rows]))
