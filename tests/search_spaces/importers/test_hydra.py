import json
import random

import pytest

from sweep.search_spaces.importers.hydra_grammar import parse
from sweep.search_spaces.problems import Refused
from sweep.trainers.arguments import hydra_text
from tests.search_spaces.importers.converting import imported
from tests.trainers.test_arguments import random_value


def sweeping(folder, params, top=None, **sweeper):
    return imported(
        folder, "config.yaml", json.dumps({**(top or {}), "hydra": {"sweeper": {**sweeper, "params": params}}})
    )


@pytest.mark.parametrize(
    "text",
    [
        "a,b",
        "1, 2.0 ,1e-3,1e5,1_000,007,-.5,+3,inf",
        "True,NULL,'true',\"it's\",two words",
        "[64,64],[256, [1]],[]",
        "{a:1,b:{c:[x]}},{}",
        r"a\,b,c\ ,d\\e,'f\\','g\'h',x:y/z",
        "${oc.env:USER,me}/x,${a}",
        "choice(0.1, [1,2], 'a,b')",
        "range(4)",
        "range(1, 10, 3)",
        "range(start=5, stop=0, step=-2)",
        "range(0, 1, 0.25)",
        "float(range(1,4))",
        "int(1.5,'2')",
        "str(choice(1,true))",
        "bool(0,'True')",
        "str(1),int('2')",
        "tag(a, choice(1,2))",
        "sort(1,2,3)",
    ],
)
def test_values_are_those_that_hydra_sweeps(tmp_path, text):
    hydra = pytest.importorskip("hydra.core.override_parser.overrides_parser").OverridesParser.create()
    from hydra.core.override_parser.types import Transformer

    override = hydra.parse_override(f"x={text}")
    theirs = [override._convert_value(value) for value in override.sweep_iterator(Transformer.identity)]
    assert repr(sweeping(tmp_path, {"x": text})[0]["grid"]["x"]) == repr(theirs)


def test_any_value_written_for_hydra_is_read_back():
    rng = random.Random(2)
    for value in (random_value(rng) for _ in range(1000)):
        assert repr(parse(hydra_text(value))) == repr(value)


def test_the_basic_sweeper_gives_a_grid(tmp_path):
    (tmp_path / "app.py").write_text("@hydra.main()")
    params = {"+seed": "range(3)", "env": "a,b", "algo": "ppo,sac", "algo.lr": 0.1, "db": "glob(*)"}
    document, notes = sweeping(tmp_path, params, {"gamma": 0.9}, max_batch_size=2)
    assert document["command"] == "python app.py env={env} +seed={seed} {args} hydra.run.dir={dir}"
    assert (document["env"], document["seeds"]) == (["a", "b"], 3)
    assert (document["params"], document["grid"]) == ({"algo.lr": 0.1}, {"algo": ["ppo", "sac"]})
    for named in ("db (glob(*))", "max_batch_size", "load config.yaml, for its gamma", 'print(f"score={score}")'):
        assert named in notes
    assert "Mend" not in notes


def test_the_optuna_sweeper_gives_a_search(tmp_path):
    params = {
        "lr": "tag(log, interval(1e-5, 1))",
        "size": "tag(log, int(interval(8, 64)))",
        "x": "range(-5, 5, 0.5)",
        "y": "choice(1, 2)",
    }
    defaults = {"defaults": [{"override hydra/sweeper": "optuna"}, {"override hydra/sweeper/sampler": "random"}]}
    document, notes = sweeping(tmp_path, params, defaults, n_trials=30, sampler={"seed": 4, "multivariate": True})
    space = {
        "lr": {"low": 1e-5, "high": 1.0, "log": True},
        "size": {"low": 8, "high": 64, "log": True},
        "x": {"low": -5.0, "high": 5.0, "step": 0.5},
        "y": [1, 2],
    }
    assert repr(document["search"]) == repr({"sampler": "random", "seed": 4, "budget": 30, "space": space})
    assert document["score"]["direction"] == "minimize"
    assert "multivariate" in notes
    assert "Mend" not in notes


@pytest.mark.parametrize(
    ("text", "sampler", "values"),
    [
        ("range(1,3)", "TPESampler", [1, 2, 3]),
        ("sort(range(1,3))", "TPESampler", [1, 2, 3]),
        ("shuffle(range(1,3))", "TPESampler", [1, 2]),
        ("range(1,3)", "GridSampler", [1, 2]),
    ],
)
def test_where_a_range_of_the_optuna_sweeper_ends(tmp_path, text, sampler, values):
    document, _ = sweeping(tmp_path, {"x": text}, n_trials=9, sampler={"_target_": f"optuna.samplers.{sampler}"})
    assert (document.get("grid") or document["search"]["space"]) == {"x": values}


def test_the_older_search_space_in_a_file_of_the_group_hydra(tmp_path):
    text = """
        defaults: [{override sweeper/sampler: random}]
        sweeper:
          search_space:
            lr: {type: float, low: 1e-5, high: 1, log: true}
            layers: {type: int, low: 1, high: 4}
            width: {type: int, low: 32, high: 96, step: 32}
            act: {type: categorical, choices: [relu, tanh]}
    """
    document, notes = imported(tmp_path, "default.yaml", text)
    space = {
        "lr": {"low": 1e-5, "high": 1.0, "log": True},
        "layers": {"low": 1, "high": 4},
        "width": [32, 64, 96],
        "act": ["relu", "tanh"],
    }
    assert repr(document["search"]) == repr({"sampler": "random", "budget": 20, "space": space})
    assert "left out" not in notes
    with pytest.raises(Refused, match='act has the type "word"'):
        imported(tmp_path, "default.yaml", text.replace("categorical", "word"))


def test_keys_that_look_like_another_tools_dont_hide_hydra(tmp_path):
    top = {"parameters": {"a": 1}, "algo": {"policy": "mlp"}, "grid": 5}
    assert sweeping(tmp_path, {"x": "1,2"}, top)[0]["grid"] == {"x": [1, 2]}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("choice(1,2", "goes wrong at its end"),
        ("range(1e12)", "from 1 to 10,000"),
        ("range(1,2,0)", "would refuse too"),
        ("range(a,b)", "would refuse too"),
        ("interval(1)", "would refuse too"),
        ("open(x)", "calls open"),
        ("[" * 100, "nested more than"),
    ],
)
def test_refusals(tmp_path, text, said):
    with pytest.raises(Refused, match=r"hydra\.sweeper\.params\.x .*" + said):
        sweeping(tmp_path, {"x": text})
