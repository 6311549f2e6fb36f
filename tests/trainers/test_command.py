import json
from pathlib import Path

import pytest

from sweep.model import Run, Trainer
from sweep.trainers.command import build, check, files
from sweep.trainers.sources import Source

STDOUT = Source("stdout", pattern=r"(?P<value>\S+)")


def invocation(command, params, args=None, cwd=None, dir=Path("/r/a b")):
    run = Run(Trainer("command", command, args, cwd), params, params, "ALE/Pong-v5", 3, 1000)
    return build(run, dir, Path("/my work"), STDOUT)


def argv(*given, **named):
    return list(invocation(*given, **named).argv)


def problems(
    command, args=None, names=(), envs=(None,), seeds=(0,), steps=None, unseeded=False, cwd=None, source=STDOUT
):
    return [message for _, message in check(command, args, names, envs, seeds, steps, unseeded, cwd, source)]


def test_words_are_split_before_they_are_filled():
    command = "python {here}/t.py --env {env} \\\n -s{seed} --n={steps} --out {dir} '{note} !' {{x}} {args}"
    note = "{seed} 'a' $(b)"
    assert argv(command, {"note": note, "opt.lr": 1e-4}) == [
        *("python", "/my work/t.py", "--env", "ALE/Pong-v5", "-s3", "--n=1000", "--out", "/r/a b"),
        *(f"{note} !", "{x}", "--opt.lr=0.0001"),
    ]


def test_a_null_or_absent_placeholder_takes_its_option_along():
    command = "t --clip {clip} --kl={clip} --other {other} --layers {layers} --all={layers}"
    params = {"clip": None, "layers": [64, 32]}
    assert argv(command, params) == ["t", "--layers", "64", "32", "--all=[64, 32]"]
    assert argv(command, params, {"nulls": "no", "lists": "json"})[:5] == ["t", "--clip", "no", "--kl=no", "--layers"]


def test_hydra_overrides_written_by_hand_are_quoted():
    command = "python {here}/t.py hydra.run.dir={dir} env={env} seed={seed} +tag={tag}"
    assert argv(command, {"tag": "a,b"}, "hydra")[1:] == [
        *("/my work/t.py", "hydra.run.dir='/r/a b'", "env=ALE/Pong-v5", "seed=3", "+tag='a,b'")
    ]


def test_json_goes_as_a_word_or_a_file_and_can_carry_the_seed(tmp_path):
    assert argv("t --config={args}", {"a": 1}, "json") == ["t", '--config={"a": 1}']
    _, path = argv("t {args}", {"a": "é"}, {"style": "json_file", "names": {"seed": "rng"}}, dir=tmp_path)
    assert json.loads(Path(path).read_bytes()) == {"a": "é", "rng": 3}


def test_a_nested_value_can_be_named_whole(tmp_path):
    args = {"style": "wandb", "nested": True}
    assert argv("t opt={opt} {args}", {"opt.lr": 1, "n": 2}, args, dir=tmp_path) == ["t", "opt={'lr': 1}", "--n=2"]
    assert problems("t opt={opt}", {"nested": True}, ["opt.lr"]) == []


def test_cwd_is_relative_to_the_sweep_file(tmp_path):
    assert invocation("t", {}).cwd == Path("/my work")
    assert invocation("t", {}, cwd="src").cwd == Path("/my work/src")
    assert invocation("t", {}, cwd="{dir}/work", dir=tmp_path).cwd.samefile(tmp_path / "work")


def test_the_files_that_a_command_names(tmp_path):
    (tmp_path / "pkg").mkdir()
    for name in ("t.py", "c.yaml", "out.txt", "pkg/train.py"):
        (tmp_path / name).touch()
    command = f"python {{here}}/t.py --config=c.yaml --log out.txt -m pkg.train {{x}}.py {'x' * 300}.py"
    assert files(Trainer("command", command), tmp_path) == [tmp_path / n for n in ("t.py", "c.yaml", "pkg/train.py")]


@pytest.mark.parametrize(
    ("command", "settings", "said"),
    [
        ("t", {"source": Source()}, "no source of scores"),
        ("t", {"seeds": (0, 1)}, "unseeded: true"),
        ("t", {"envs": ("a", "b")}, "no {env}"),
        ("t {env}", {}, "has no env"),
        ("t {steps}", {}, "has no steps"),
        ("t", {"names": ["lr"]}, "never receive lr"),
        ("t {gama} {args}", {"names": ["gamma"]}, "Did you mean {gamma}?"),
        ("t {", {}, "lone brace"),
        ("t --x={args}", {}, "stand alone"),
        ("t 'a", {}, "no closing quotation"),
        (" ", {}, "empty"),
        ("t | tee log", {}, "no shell runs it"),
        ("A=1 t", {}, "env A=1"),
        ("t", {"cwd": "{folder}"}, "cwd has {folder}"),
        ("t", {"args": {"names": {"sead": "s"}}}, "args.names.sead"),
        ("t", {"args": {"names": {"seed": "s"}}, "seeds": (0, 1)}, "no {seed}"),
        ("t", {"source": Source("stdout")}, "score.pattern is missing"),
        ("t", {"source": Source("stdout", "(")}, "not a regular expression"),
        ("t", {"source": Source("stdout", r"(\d+)")}, "no group called value"),
        ("t", {"source": Source("jsonl", "x")}, "no meaning"),
        ("t", {"source": Source("jsonl", path="../*.jsonl")}, "inside the run's folder"),
        ("t", {"source": Source("jsonl", path="{env}.jsonl")}, "no placeholders"),
        ("t", {"source": Source("jsonl", path="**.jsonl")}, "** must stand alone"),
    ],
)
def test_refusals(command, settings, said):
    (message,) = problems(command, **settings)
    assert said in message


def test_what_is_not_refused():
    assert problems("t '|' {{}}", seeds=(0, 1), unseeded=True) == []
    assert problems("t {args}", {"names": {"seed": "s", "env": "task"}}, envs=("a", "b"), seeds=(0, 1)) == []
    assert problems("t", "wandb", ["lr"], source=Source("jsonl", path="{dir}/**/*.jsonl")) == []
