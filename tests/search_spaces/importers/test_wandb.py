import json
import math
from pathlib import Path

import pytest

from sweep.model import Run, Trainer
from sweep.planning.plan import Selection, make_plan
from sweep.search_spaces.problems import Refused
from sweep.trainers.command import build, check
from sweep.trainers.sources import Source
from tests.search_spaces.importers.converting import imported


def wandb(folder, text, **flags):
    return imported(folder, "sweep.yaml", text, **flags)


def test_a_grid_with_seeds_a_task_and_nesting(tmp_path):
    text = """
        program: train.py
        method: grid
        name: a/b
        project: mine
        early_terminate: {type: hyperband}
        metric: {name: loss}
        parameters:
          train_seed: {values: [1, 2, 3]}
          data_seed: {value: 7}
          task: {values: [a, b]}
          layers: {value: [64, 64]}
          depth: {min: 1, max: 3}
          label: {values: [yes, "no"]}
          opt: {parameters: {lr: {values: [1e-4, 1e5]}}}
    """
    document, notes = wandb(tmp_path, text)
    assert (document["name"], document["seeds"]) == ("a-b", [1, 2, 3])
    assert document["params"] == {"data_seed": 7, "layers": [64, 64]}
    assert document["grid"] == {
        "task": ["a", "b"],
        "depth": [1, 2, 3],
        "opt.lr": [1e-4, 100000],
        "label_": [True, "no"],
    }
    assert document["score"] == {"from": "wandb", "metric": "loss", "direction": "minimize"}
    assert document["args"] == {"style": "wandb", "nested": True, "names": {"seed": "train_seed", "label_": "label"}}
    for named in ("--env-param task", "project", "early_terminate", "means minimize", "reads as true", "label_"):
        assert named in notes

    document, notes = wandb(tmp_path, text, env_param="task")
    assert (document["env"], document["args"]["names"]["env"]) == (["a", "b"], "task")
    assert "--env-param" not in notes


@pytest.mark.parametrize(
    ("given", "expected", "noted"),
    [
        ("{min: 0, max: 1}", {"low": 0, "high": 1}, True),
        ("{min: 0, max: 0.5}", {"low": 0.0, "high": 0.5}, False),
        ("{distribution: uniform, min: 0, max: 1}", {"low": 0.0, "high": 1.0}, False),
        ("{distribution: log_uniform_values, min: 1, max: 100}", {"low": 1.0, "high": 100.0, "log": True}, False),
        ("{distribution: log_uniform, min: -2, max: 0}", {"low": math.exp(-2), "high": 1.0, "log": True}, True),
        ("{distribution: inv_log_uniform, min: 0, max: 2}", {"low": math.exp(-2), "high": 1.0, "log": True}, True),
        ("{distribution: q_uniform, min: 30, max: 70, q: 8}", {"low": 32, "high": 72, "step": 8}, False),
        ("{distribution: q_uniform, min: 0, max: 0.3, q: 0.1}", {"low": 0.0, "high": 0.3, "step": 0.1}, False),
        ("{distribution: q_log_uniform_values, min: 2, max: 64}", {"low": 2, "high": 64, "log": True}, False),
        ("{distribution: q_log_uniform_values, min: 8, max: 32, q: 8}", [8, 16, 24, 32], True),
        ("{distribution: normal, mu: 1, sigma: 2}", {"low": -3.0, "high": 5.0}, True),
        ("{distribution: log_normal}", {"low": math.exp(-2), "high": math.exp(2), "log": True}, True),
        ("{distribution: beta, a: 2, b: 5}", {"low": 0.0, "high": 1.0}, True),
        ("{values: [1, 2], probabilities: [0.9, 0.1]}", [1, 2], True),
    ],
)
def test_distributions(tmp_path, given, expected, noted):
    document, notes = wandb(tmp_path, f"method: random\nrun_cap: 7\nparameters:\n  x: {given}")
    found = document["search"]["space"]["x"]
    assert found == pytest.approx(expected)
    if isinstance(expected, dict):
        assert type(found["low"]) is type(expected["low"])
    assert (document["search"]["sampler"], document["search"]["budget"]) == ("random", 7)
    assert ("parameters.x" in notes) == noted
    assert "Mend" not in notes


def received(folder, document, params):
    args = document["args"]
    faults = check(document["command"], args, params, (None,), (0, 1), None, False, None, Source("jsonl"))
    assert faults == []
    run = Run(Trainer("command", document["command"], args), params, params, None, 1, None)
    return list(build(run, folder, folder, Source("wandb")).argv)


@pytest.mark.parametrize(
    "macro",
    [
        *("args", "args_no_hyphens", "args_no_boolean_flags", "args_no_equals"),
        *("args_json", "args_json_file", "args_append_hydra", "args_override_hydra"),
    ],
)
def test_each_macro_gives_what_the_agent_of_wandb_gives(tmp_path, macro):
    utils = pytest.importorskip("wandb.sdk.launch.sweeps.utils")
    params = {"lr": 1e-5, "on": True, "off": False, "none": None, "names": ["a", "b"], "note": "a 'b' {c} $(d)"}
    parameters = {name: {"value": value} for name, value in params.items()}
    command = ["${env}", "${interpreter}", "${program}", "--x", 'a "{b}"', "|", 1.5, "${" + macro + "}"]
    sweep = {"program": "my t.py", "command": command, "parameters": parameters | {"rng_seed": {"values": [0, 1]}}}
    document, _ = wandb(tmp_path, json.dumps(sweep))
    argv = received(tmp_path, document, document["params"])
    if macro == "args_json_file":
        argv[-1], macro = Path(argv[-1]).read_text(), "args_json"
    theirs = utils.create_sweep_command_args({"args": parameters | {"rng_seed": {"value": 1}}})[macro]
    assert argv == ["python", "my t.py", "--x", 'a "{b}"', "|", "1.5", *theirs]


def test_what_real_files_lack_is_named(tmp_path):
    text = "command: [python, '${program}', '--data=${envvar:HOME}', '${arg}']\nparameters: {x: {min: 1, max: 2}}"
    document, notes = wandb(tmp_path, "method: bayes\n" + text)
    assert (document["command"], document["seeds"]) == ("python train.py --data={HOME}", 1)
    for named in (
        "program is missing",
        "metric.name is missing",
        "run_cap is missing",
        "envvar:HOME",
        "${arg} is left",
    ):
        assert named in notes


def test_the_command_runs_where_the_program_is(tmp_path):
    (tmp_path / "configs").mkdir()
    (tmp_path / "train.py").touch()
    text = "program: train.py\nparameters: {x: {values: [1, 2]}}"
    assert wandb(tmp_path / "configs", text)[0]["cwd"] == ".."
    assert wandb(tmp_path, text, command="uv run t.py")[0]["command"] == "uv run t.py {args}"


def test_every_fault_is_refused_at_once_with_its_line(tmp_path):
    text = """\
        method: grid
        parameters:
          a: 3
          b: {min: 0.1, max: 0.9}
          c: {distribution: loguniform, min: 1, max: 2}
          d: {distribution: log_uniform, min: 1, max: 1e5}
          e: {min: 1, max: 1e9}
          f: {min: 3, max: 1}
    """
    with pytest.raises(Refused) as refusal:
        wandb(tmp_path, text)
    expected = ["wants value", "continuous", "Did you mean log_uniform?", "log_uniform_values", "limit", "Swap"]
    for line, (problem, said) in enumerate(zip(refusal.value.problems, expected, strict=True), 3):
        assert (problem.place.line, said in problem.message) == (line, True)


def test_a_flag_that_has_no_meaning_is_refused(tmp_path):
    with pytest.raises(Refused, match="--agent has no meaning"):
        wandb(tmp_path, "parameters: {x: {value: 1}}", agent="ppo")
    with pytest.raises(Refused, match="Did you mean task"):
        wandb(tmp_path, "parameters: {task: {value: a}}", env_param="tsk")


@pytest.mark.parametrize(
    ("name", "values", "seeds", "noted"),
    [
        ("NUM_SEEDS", [5], 1, "No parameter is a seed"),
        ("train.n_eval_seeds", [3, 5], 1, "No parameter is a seed"),
        ("train_seed", [3, 5], [3, 5], "train_seed is taken to be the seed"),
        ("seed", [1, 2345678901], 1, "seed stays a hyperparameter, whose luckiest value would win"),
        ("env", [1, 2], 1, "The values of env become text"),
    ],
)
def test_only_a_seed_becomes_seeds_and_no_role_is_given_in_silence(tmp_path, name, values, seeds, noted):
    document, notes = imported(tmp_path, "w.yaml", f"parameters: {{{name}: {{values: {values}}}}}")
    assert document["seeds"] == seeds
    assert noted in notes


def one_parameter(tmp_path, method, name, described):
    return imported(tmp_path, "w.yaml", f"method: {method}\nparameters: {{{name}: {{{described}}}}}")


@pytest.mark.parametrize(
    ("bounds", "values"),
    [
        ("min: 16, max: 128, q: 32", [16, 48, 80, 112]),
        ("min: 0, max: 64, q: 32.0", [0, 32]),
        ("min: 0.1, max: 0.5, q: 0.1", [0.1, 0.2, 0.3, 0.4]),
        ("min: 0.1, max: 0.4, q: 0.1", [0.1, 0.2, 0.3, 0.4]),  # NumPy's arange overshoots here, so W&B does
        ("min: 0.5, max: 3", [0.5, 1.5, 2.5]),
    ],
)
def test_a_quantized_grid_steps_from_min_and_stops_before_max(tmp_path, bounds, values):
    document, _ = one_parameter(tmp_path, "grid", "x", f"distribution: q_uniform, {bounds}")
    assert repr(document["grid"]["x"]) == repr(values)


@pytest.mark.parametrize(
    ("described", "dimension"),
    [
        ("q_uniform, min: 16, max: 112, q: 32", {"low": 32, "high": 96, "step": 32}),
        ("q_uniform, min: 0.05, max: 0.35, q: 0.1", {"low": 0.1, "high": 0.3, "step": 0.1}),
        ("q_log_uniform_values, min: 16, max: 128, q: 32", [32, 64, 96, 128]),
        ("q_log_uniform, min: 1, max: 3, q: 1.0", {"low": 3, "high": 20, "log": True}),
        ("q_normal, mu: 10, sigma: 2.5, q: 2", {"low": 6, "high": 14, "step": 2}),
    ],
)
def test_a_quantized_search_has_only_the_multiples_that_draws_round_to(tmp_path, described, dimension):
    document, _ = one_parameter(tmp_path, "random", "x", f"distribution: {described}")
    assert document["search"]["space"]["x"] == dimension


@pytest.mark.parametrize(
    ("name", "values", "noted"),
    [
        ("config_path", "tasks/easy_maze.yaml, tasks/hard_maze.yaml", True),
        ("cfg", "conf/a.json, conf/b.json", True),
        ("source", "levels/one, levels/two", True),
        ("id", "Hopper-v5, ALE/Pong-v5", True),
        ("map_name", "3m, 8m", True),
        ("env_config", "small, large", True),
        ("log_level", "info, debug", False),
        ("num_envs", "4, 8", False),
        ("checkpoint", "runs/a.pt, runs/b.pt", False),
        ("activation", "relu, tanh", False),
    ],
)
def test_a_task_is_recognised_by_its_name_or_its_values(tmp_path, name, values, noted):
    _, notes = one_parameter(tmp_path, "grid", name, f"values: [{values}]")
    assert (f"--env-param {name}" in notes) == noted


def test_many_multiples_on_a_log_scale_are_drawn_and_then_rounded(tmp_path):
    one_parameter(tmp_path, "random", "x", "distribution: q_log_uniform_values, min: 32, max: 1024, q: 8")
    plan = make_plan(Selection(tmp_path / "imported.yaml", tmp_path / "results"))
    [group] = plan.groups
    assert not plan.problems and group.domain.decode([0.5]) == {"_x": 181.02}
    assert repr(group.entries[group.key_of({"_x": 181.02})].config.params) == "{'x': 184}"
