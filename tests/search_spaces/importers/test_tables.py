"""A CSV as people save it gives the clean file's result, or a message that names the cause."""

import gzip

import pytest

from sweep.search_spaces.importers import tables
from sweep.search_spaces.problems import Refused
from tests.search_spaces.importers.converting import imported

CLEAN = 'lr,size,layers,on\n0.5,100000,"[64, 64]",true\n1e-4,1024,[8],false\n'
CONFIGS = [
    {"lr": 0.5, "size": 100000, "layers": [64, 64], "on": True},
    {"lr": 1e-4, "size": 1024, "layers": [8], "on": False},
]


def table(folder, text, **flags):
    return imported(folder, "table.csv", text, **flags or {"function": "t.py:train"})


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\n" + CLEAN.replace("\n", "\n,,,\n\n"),
        "My study,,,\nExported:,2024-05-01,,\n\n" + CLEAN + "End of report\n",
        "# lr, size, layers, and the switch\n" + CLEAN + CLEAN.partition("\n")[0],
        CLEAN.replace("\n", ",,\n"),
        CLEAN + "Total,101024,,\n",
        'lr , size , layers , on\n 0.5 , 100000, "(64, 64)" , True\n0.0001,"1,024",[8],FALSE',
        "Study, first try\nlr;size;layers;on\n0,5;100.000;[64, 64];TRUE\n1,00E-04;1\u00a0024;[8];FALSE\n",
        "sep=;\nlr;size;layers;on\n0.5;1.00E+05;[64, 64];true\n1e-4;1024;[8];false\n",
        "lr\tsize\tlayers\ton\n0,5\t100000\t[64, 64]\ttrue\n0,0001\t1024\t[8]\tfalse\n",
        'lr,size,layers,on\n"0,5",100000,"[64, 64]",true\n"0,0001",1024,[8],false\n',
    ],
)
def test_spellings_of_one_table(tmp_path, text):
    assert repr(table(tmp_path, text)[0]["configs"]) == repr(CONFIGS)


def test_a_single_column_with_decimal_commas(tmp_path):
    assert table(tmp_path, "lr\n0,1\n0,25\n")[0]["configs"] == [{"lr": 0.1}, {"lr": 0.25}]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("a;b\n1;1.000\n2;5\n", r':2: b is "1.000"; that could be thousands or a fraction'),
        ('a,b\n0.5,"128,128"\n', r':2: b is "128,128"; that could be one number or several'),
        ("a,b\n1,2\n3,4\n0,5,6\n", ":4: This row has 3 cells, but the header has 2"),
        ('a,b,c\n1,2,3\n4,"5,6\n7,8,9\n', ":3: A quote in this row is never closed"),
        ('a,b\n1,2\n4,"5\n7,8\n', ":3: A quote in this row is never closed"),
        ("a,a\n1,2\n", "2 columns are called a"),
        ("a,b\n", "at least one row"),
        ("1,2\n3,4\n", "a row that names the columns"),
        ("", "a row that names the columns"),
        ("a,seeds\n1,2.5\n", "whole number"),
        ("a,steps\n1,10\n2,20\n", ":3: steps differs"),
        ("group,a\nx,1\n,2\n", ":3: group is empty"),
        ("a\n" + "1\n" * 10_001, "10,000 configurations"),
    ],
)
def test_refusals(tmp_path, text, said):
    with pytest.raises(Refused, match=said):
        table(tmp_path, text)


@pytest.mark.parametrize(
    ("name", "data", "said"),
    [
        ("t.csv", "é,b\n1,2".encode("cp1252"), "Save it as CSV UTF-8"),
        ("t.csv", "a,b\n1,2".encode("utf-16-le"), "Save it as CSV UTF-8"),
        ("t.csv.gz", gzip.compress(b"a,b\n1,2")[:-9], "can't be read"),
        ("t.csv.gz", gzip.compress(b"1" * 10**6) * 101, "more than 100 MB"),
        ("t.csv", b"a," * 2000 + b"\n1,2", "more than 1,000 columns"),
    ],
    ids=range(5),
)
def test_files_that_cant_be_read(tmp_path, name, data, said):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(Refused, match=said):
        tables.read(tmp_path / name, print)


def test_groups_seeds_labels_and_empty_cells(tmp_path):
    text = """\
        row,Group,seeds,gamma,tau,max_grad_norm,batch_size,notes
        1,clip,1,0.99,1e-3,1.0,64,first
        2,clip,1,0.99,1e-3,,64,
        3,clip,1,0.99,0.001,,64,
        4,many,25,0.99,1e-2,,,
    """
    document, notes = table(tmp_path, text, agent="DDPG", envs=("Pendulum-v1",), steps=100)
    clip = [{"label": "row 1", "max_grad_norm": 1.0}, {"label": "row 2", "max_grad_norm": None}]
    assert document == {
        "agent": "ddpg",
        "env": "Pendulum-v1",
        "steps": 100,
        "params": {"gamma": 0.99},
        "groups": {
            "clip": {"seeds": 1, "params": {"tau": 0.001, "batch_size": 64}, "configs": clip},
            "many": {"seeds": 25, "params": {"tau": 0.01, "max_grad_norm": None}, "configs": [{"label": "row 4"}]},
        },
    }
    for named in ("notes is left out", "Line 4 repeats", "batch_size is empty, it keeps its default"):
        assert named in notes
    assert "Mend" not in notes


def test_a_row_to_each_seed_and_environment(tmp_path):
    document, notes = table(tmp_path, "env,steps,seed,lr\nA,10,3,1\nA,10,4,1\nB,20,3,1\nB,20,3,2\n")
    assert (document["env"], document["seeds"], document["configs"]) == (["A", "B"], [3, 4], [{"lr": 1}, {"lr": 2}])
    assert (document["steps"], document["overrides"]) == (10, [{"when": {"env": "B"}, "steps": 20}])
    assert "Each configuration gets all of them" in notes


def test_headings_as_words_and_groups_that_look_alike(tmp_path):
    text = "group,Batch Size\ncafé,1\ncafe\u0301,2\nCafé,3\n"
    document, notes = table(tmp_path, text, agent="dqn", envs=("CartPole-v1",), steps=10)
    assert document["groups"]["café"] == {"configs": [{"batch_size": 1}, {"batch_size": 2}]}
    assert "café and Café are spelled differently" in notes


def test_what_will_not_run_is_said(tmp_path):
    _, notes = table(tmp_path, "gama,tau\n0.9,1\n0.8,99%\n", agent="td3")
    for named in ("td3 has no gama (did you mean gamma?)", '"99%" on line 3 is text', "Mend before running"):
        assert named in notes


def test_a_bare_command_is_given_the_values_of_a_table_under_any_name(tmp_path):
    document, notes = imported(tmp_path, "t.txt", "lr,env\n1,A\n2,A\n", command="python train.py")
    assert document["command"] == "python train.py --seed={seed} --env={env} {args}"
    assert "The command is given" in notes
    assert imported(tmp_path, "t.csv", "lr\n1\n", command="t {seed} {lr}")[0]["command"] == "t {seed} {lr}"


def test_an_empty_cell_is_noted_under_a_heading_in_words_too(tmp_path):
    _, notes = imported(tmp_path, "t.csv", "Tau,Max Grad Norm\n0.1,\n0.2,1\n", agent="ddpg")
    assert "Where max_grad_norm is empty, it is null." in notes
