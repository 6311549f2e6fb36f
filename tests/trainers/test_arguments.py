"""Each style of `args`, read back by the parser that it is meant for."""

import argparse
import json
import math
import random
from dataclasses import dataclass, field

import pytest

from sweep.trainers.arguments import arguments, as_known_to_script, style_of, style_problems

AWKWARD = [
    "two words",
    "it's",
    'say "hi"',
    "{x}",
    "$(touch x)",
    "a,b",
    "a=b:c",
    "--flag",
    "",
    "é",
    "back\\",
    "\\'",
    "4",
]


def words(args, **values):
    style = style_of(args)
    return arguments(as_known_to_script(values, style), style)


def test_argparse_receives_each_type():
    parser = argparse.ArgumentParser()
    parser.add_argument("--lr", type=float)
    parser.add_argument("--size", type=int)
    parser.add_argument("--on", action="store_true")
    parser.add_argument("--off", action="store_true")
    parser.add_argument("--clip", type=float)
    parser.add_argument("--bounds", type=float, nargs="+")
    parser.add_argument("--extra", type=json.loads)
    values = {
        "lr": -1e-5,
        "size": 100000,
        "on": True,
        "off": False,
        "clip": None,
        "bounds": [-1e-5, 2.0],
        "extra": {"a": [True]},
    }
    assert vars(parser.parse_args(words(None, **values))) == values


@pytest.mark.parametrize("value", AWKWARD)
def test_argparse_receives_text_as_it_is(value):
    parser = argparse.ArgumentParser()
    parser.add_argument("--note")
    assert parser.parse_args(words("argparse", note=value)).note == value


def test_adjustments_suit_other_argparse_habits():
    parser = argparse.ArgumentParser()
    parser.add_argument("--a.b", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--layers", type=json.loads)
    parser.add_argument("--clip")
    values = {"a.b": False, "layers": [64, "x"], "clip": None}
    parsed = parser.parse_args(words({"bools": "negatable", "lists": "json", "nulls": "off"}, **values))
    assert vars(parsed) == values | {"clip": "off"}
    assert words({"bools": "value", "nulls": None}, a=False, b=None) == ["--a=False", "--b=null"]


@dataclass
class Optimizer:
    anneal_lr: bool = True


@dataclass
class Args:
    learning_rate: float = 1.0
    capture_video: bool = False
    torch_deterministic: bool = True
    target_kl: float | None = 1.0
    layers: tuple[int, ...] = (1,)
    none: tuple[int, ...] = (1,)
    kernels: tuple[tuple[int, int], ...] = ()
    weights: dict[str, float] = field(default_factory=dict)
    note: str = "x"
    optimizer: Optimizer = field(default_factory=Optimizer)


def test_tyro_receives_each_type():
    tyro = pytest.importorskip("tyro")
    argv = words(
        "tyro",
        learning_rate=1e-5,
        capture_video=True,
        torch_deterministic=False,
        target_kl=None,
        layers=[64, 64],
        none=[],
        kernels=[[8, 4], [3, 1]],
        weights={"a": -1e-7},
        **{"optimizer.anneal_lr": False},
    )
    expected = Args(1e-5, True, False, None, (64, 64), (), ((8, 4), (3, 1)), {"a": -1e-7}, "x", Optimizer(False))
    assert tyro.cli(Args, args=argv) == expected
    assert [tyro.cli(Args, args=words("tyro", note=note)).note for note in AWKWARD] == AWKWARD


def random_value(rng, depth=0):
    kind = rng.randrange(4 if depth < 2 else 2)
    if kind == 0:
        return rng.choice([None, True, False, 4, 4.0, -1e-5, 1e22, math.inf, "null", "True", "inf", "1e3", *AWKWARD])
    if kind == 1:
        return "".join(rng.choices("a1 \\'\",:=[]{}()$-.", k=rng.randrange(6)))
    items = [random_value(rng, depth + 1) for _ in range(rng.randrange(3))]
    return items if kind == 2 else {f"key {index}": item for index, item in enumerate(items)}


def test_hydra_receives_any_value():
    overrides = pytest.importorskip("hydra.core.override_parser.overrides_parser").OverridesParser.create()
    rng = random.Random(0)
    for value in [*AWKWARD, *(random_value(rng) for _ in range(200))]:
        (override,) = overrides.parse_overrides(words("hydra", **{"+algo.x": value}))
        assert (override.key_or_group, override.is_sweep_override()) == ("algo.x", False)
        assert repr(override.value()) == repr(value)


def test_zoo_and_json_receive_any_value():
    rng = random.Random(1)
    for value in (random_value(rng) for _ in range(300)):
        (word,) = words("zoo", x=value)
        name, _, code = word.partition(":")
        assert (name, repr(eval(code))) == ("x", repr(value))  # as RL Zoo reads --hyperparams
        (word,) = words("json", x=value)
        assert repr(json.loads(word)) == repr({"x": value})


def test_the_wandb_style_is_that_of_its_agent():
    utils = pytest.importorskip("wandb.sdk.launch.sweeps.utils")
    values = {
        "lr": 1e-5,
        "on": True,
        "off": False,
        "clip": None,
        "names": ["a", "b c"],
        "extra": {"x": None},
        "note": "a b",
    }
    theirs = utils.create_sweep_command_args({"args": {name: {"value": value} for name, value in values.items()}})
    assert words("wandb", **values) == theirs["args"]
    assert words({"style": "wandb", "bools": "flag"}, **values) == theirs["args_no_boolean_flags"]
    assert words("json", **values) == theirs["args_json"]


def test_names_can_be_changed_and_nested():
    args = {"style": "json", "nested": True, "names": {"rate": "opt.lr"}, "nulls": "omit"}
    shared = {"beta": 0.9}
    (word,) = words(args, opt=shared, rate=0.1, gone=None, **{"opt.deep.x": 1})
    assert json.loads(word) == {"opt": {"beta": 0.9, "lr": 0.1, "deep": {"x": 1}}}
    assert shared == {"beta": 0.9}


@pytest.mark.parametrize(
    ("args", "said"),
    [
        ("click", "one of argparse, tyro"),
        (["tyro"], "one of argparse, tyro"),
        ({"bool": "flag"}, "args.bool is not a setting"),
        ({"lists": "tabs"}, "one of json, words, commas"),
        ({"style": "hydra", "bools": "flag"}, "hydra has none"),
        ({"nulls": 0}, "in quotes"),
        ({"names": ["seed"]}, "{seed: train_seed}"),
        ({"nested": "yes"}, "true or false"),
    ],
)
def test_a_wrong_style_is_named(args, said):
    ((_, message),) = style_problems(args)
    assert said in message


def test_lists_with_commas():
    style = style_of({"lists": "commas"})
    assert arguments({"net": [8, 8], "names": ["a b"], "none": []}, style) == ["--net=8,8", "--names=a b", "--none="]
    with pytest.raises(ValueError, match=r"set args\.lists to json"):
        arguments({"names": ["a,b", "c"]}, style)
