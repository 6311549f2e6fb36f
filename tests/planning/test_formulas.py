"""`derived` and `require`, from the sweep file to the runs."""

import json
from pathlib import Path

import jsonschema
import pytest
import yaml

from sweep.best_file import as_sweep_file
from sweep.planning.plan import Selection, make_plan
from sweep.planning.requirements import Removed
from sweep.search_spaces.structure import SCHEMA_FILE
from sweep.strategies.base import Decision, SeedScore
from tests.search_spaces.files import COMMAND, FUNCTION, write

PPO = "agent: ppo\nenv: CartPole-v1\nsteps: 4096\n"
SCORED = COMMAND + "unseeded: true\nscore: {from: stdout, pattern: '(?P<value>.+)'}\n"
TWO_ENVS = "agent: ppo\nenv: [CartPole-v1, Acrobot-v1]\nsteps: 4096\n"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def plan(text, *sets):
    made = make_plan(Selection(write(text), sets=sets))
    assert list(map(str, made.problems)) == []
    return made


def group(text, *sets):
    return plan(text, *sets).groups[0]


def params(planned):
    return [entry.config.params for entry in planned.entries.values()]


def runs(planned):
    return [run for entry in planned.entries.values() for run in entry.runs.values()]


def searched(planned):
    """The values of the configurations that the search asks for, and whether it found that its space had run out."""
    strategy, log, results = planned.strategy(), [], {}
    while isinstance(decision := strategy.decide(log, results), Decision):
        log.append(decision)
        results |= {request: SeedScore(*[int(request.config[:4], 16)] * 2) for request in decision.requests}
    keys = dict.fromkeys(request.config for request in results)
    return [planned.entries[key].config.params for key in keys], any(decision.exhausted for decision in log)


def test_derived_names_may_use_each_other_in_any_order_and_reach_into_mappings():
    text = "steps: 100\nparams: {net: {width: 8}}\ngrid: {k: [1, 2]}\n"
    text += "derived: {c: b + net.depth, b: steps / k, net.depth: net.width // k, off: null}"
    assert params(group(FUNCTION + text)) == [
        {"net": {"width": 8, "depth": 8}, "k": 1, "b": 100, "c": 108},
        {"net": {"width": 8, "depth": 4}, "k": 2, "b": 50, "c": 54},
    ]


def test_a_derived_value_is_the_same_run_as_a_typed_one_and_a_helper_is_no_part_of_it():
    derived = "derived: {rollout: n_steps * n_envs, batch_size: rollout // parts, gamma: 1 - 0.07}"
    planned = group(PPO + f"grid: {{parts: [4, 16]}}\n{derived}")
    typed = group(PPO + "params: {gamma: 0.93}\ngrid: {batch_size: [512, 128]}")
    assert runs(planned) == runs(typed) and list(planned.entries) == list(typed.entries)
    assert planned.samples[0].config.helpers == {"parts": 4, "rollout": 2048}


def test_the_users_code_gets_every_name_but_a_helper_with_an_underscore():
    text = "params: {_unread: 0}\ngrid: {_k: [2, 3, 4], m: 5}\nderived: {x: 'min(_k, 3) * m'}"
    assert params(group(FUNCTION + text)) == [{"_unread": 0, "m": 5, "x": 10}, {"_unread": 0, "m": 5, "x": 15}]


def test_a_command_has_placeholders_for_derived_names_and_needs_none_for_what_feeds_them():
    text = SCORED.replace("{args}", "{algo.batch}") + "grid: {n-envs: [2]}\nderived: {algo.batch: 8 * `n-envs`}"
    assert params(group(text)) == [{"n-envs": 2, "algo.batch": 16}]


def test_require_removes_from_a_grid_what_would_be_invalid_or_divide_by_zero():
    text = (
        "grid: {parts: [0, 3, 4], n_steps: [64, 96]}\ninclude: [{parts: 0}]\nderived: {batch_size: n_steps / parts}\n"
    )
    planned = group(PPO + text + "require: [batch_size % 1 == 0, parts > 0]")
    assert [(each["n_steps"], each["batch_size"]) for each in params(planned)] == [(96, 32), (64, 16), (96, 24)]
    assert planned.removed == Removed(4, 7)


def test_expressions_are_worked_out_on_each_environment_after_overrides():
    text = """
grid: {parts: [1, 2, 8]}
params: {n_steps: 128}
derived: {batch_size: 'min(n_steps * n_envs // parts, 64)', n_epochs: steps // 1024}
overrides:
  - {when: {env: Acrobot-v1}, steps: 8192, params: {n_steps: 64}}
  - {when: {parts: 2}, params: {n_epochs: 1}}
require: batch_size >= 16
"""
    made = plan(TWO_ENVS + text)
    [planned] = made.groups
    assert [(run.params["batch_size"], run.params["n_epochs"]) for run in runs(planned)] == [
        *[(64, 4), (64, 8)],
        *[(64, 1), (32, 1)],
    ]
    for keys in (list(planned.entries), list(planned.entries)[1:]):
        best = as_sweep_file(made, planned, keys, Path())
        assert [run.key for run in runs(group(best))] == [
            run.key for key in keys for run in planned.entries[key].runs.values()
        ]


def test_an_absent_name_meets_a_requirement_and_derives_nothing():
    space = "{replay: [uniform, prioritized], priority_alpha: {choices: [0.3, 0.9], when: {replay: prioritized}}}"
    text = f"search: {{space: {space}}}\nrequire: priority_alpha < 0.5\nderived: {{tau: priority_alpha}}"
    found, _ = searched(group(PPO.replace("ppo", "dqn") + text))  # its default of 0.6 must not remove uniform replay
    assert sorted((each["replay"], each["tau"]) for each in found) == [("prioritized", 0.3), ("uniform", 1.0)]


@pytest.mark.parametrize("sampler", ["random", "qmc", "tpe"])
def test_a_search_spends_its_budget_in_a_small_share_of_the_space(sampler):
    space = "{x: {low: 0.0, high: 1.0}, y: {low: 0.0, high: 1.0}}"
    text = f"seeds: 1\nsearch: {{budget: 6, sampler: {sampler}, space: {space}}}\nrequire: x + y > 1.95"
    planned = group(FUNCTION + text)
    found, exhausted = searched(planned)
    assert len(found) == 6 and not exhausted
    assert all(each["x"] + each["y"] > 1.95 for each in found)
    assert planned.key_of({"x": 0.5, "y": 0.5}) is None
    assert planned.removed.sampled and 0.99 < planned.removed.count / planned.removed.total < 1


def test_a_search_finds_the_few_that_are_allowed_among_too_many_to_list():
    space = "{a: {low: 1, high: 50}, b: {low: 1, high: 50}}"
    planned = group(FUNCTION + f"search: {{budget: 20, sampler: random, space: {space}}}\nrequire: a * b == 49")
    assert sorted(each["a"] for each in searched(planned)[0]) == [1, 7, 49]
    assert planned.removed == Removed(2497, 2500)


def test_a_baseline_that_fails_is_not_run_and_the_search_keeps_its_log():
    text = PPO + "search: {budget: 9, sampler: random, space: {n_steps: {low: 64, high: 4096, powers_of: 2}}}\n"
    made = plan(text + "require: n_steps < 512")
    assert made.warnings == [
        "grid.yaml:5: require is false for the baseline, so the baseline is not run. "
        "To compare with one, give values in params that meet it."
    ]
    assert sorted(each["n_steps"] for each in searched(made.groups[0])[0]) == [64, 128, 256]
    assert made.groups[0].scope == group(text).scope
    assert "baseline" in plan(PPO + "vary: {n_steps: [64]}\nrequire: n_steps < 512").warnings[0]


def test_groups_extends_and_set_inherit_and_replace():
    write(FUNCTION + "params: {a: 2, c: 0}\nderived: {b: a * 2}\nrequire: [k != 1]", "base.yaml")
    text = """
        extends: base.yaml
        derived: {c: a + 1}
        groups:
          same: {grid: {k: [1, 2]}}
          typed: {params: {b: 9}, derived: {c: null, d.e: a}}
          bare: {derived: null, require: null, params: {k: 1}}
    """
    made = plan(text, "groups.typed.derived.d.f=b + 1", "require[0]=k != 2")
    assert list(map(params, made.groups)) == [
        [{"a": 2, "k": 1, "b": 4, "c": 3}],
        [{"a": 2, "b": 9, "d": {"e": 2, "f": 10}}],
        [{"a": 2, "k": 1}],
    ]
    again = make_plan(Selection(made.definition.document))
    assert list(map(params, again.groups)) == list(map(params, made.groups))
    jsonschema.validate(yaml.safe_load(Path("grid.yaml").read_text()), json.loads(SCHEMA_FILE.read_text()))


def test_a_helper_that_looks_like_a_typo_gets_a_warning():
    [warning] = plan(PPO + "params: {n_env: 8}\nderived: {batch_size: 16 * n_env}").warnings
    assert "params.n_env is not a hyperparameter of the agent" in warning and "Did you mean n_envs?" in warning


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (PPO + "require: [batch_size <= n_step]", "4: require[0] has n_step, which this sweep never sets. Did you"),
        (PPO + "derived: {batch_sise: 2 * n_envs}", "derived.batch_sise is not a hyperparameter of ppo. Did you"),
        (PPO + "grid: {batchsize: [1, 2]}\nrequire: batchsize > 0", "grid.batchsize is not a hyperparameter"),
        (PPO + "derived: {batch_size: n_steps / 3}", "it must be a whole number"),
        (PPO + "derived: {agent: 1}", "can't be derived"),
        (PPO + "require: lr_schedule == linear", 'or write "linear" if it is text'),
        (FUNCTION + "derived: {a: b + 1, b: c, c: a}", "depends on itself (a → b → c → a)"),
        (FUNCTION + "derived: {a: steps}", "Add the key steps."),
        (FUNCTION + "derived: {seed: 1}", "no hyperparameter may be called seed"),
        (FUNCTION + "derived: {a: 1 +, b: a}", "not an expression"),
        (FUNCTION + "derived: {a: [1, 2]}", "Quote text that starts with"),
        (FUNCTION + "derived: {a: 1}\ngrid: {a: [1]}", "grid.a sets what derived.a computes."),
        (FUNCTION + "derived: {a: 1}\nexclude: {a: 1}", "derived values are not matched"),
        (FUNCTION + "params: {a: 1}\nderived: {a.b: 1}", "can't reach into a"),
        (FUNCTION + "grid: {a: [0], b: [1, 2]}\nderived: {c: b / a, d: c}", "by zero. It does so with b = 1 and a = 0"),
        (FUNCTION + "grid: {a: [null, 1]}\nrequire: a < 2", "or write: a == null or ..."),
        (FUNCTION + "grid: {a: [4]}\nrequire: a % 3", "gives 1, and not true or false"),
        (FUNCTION + "grid: {a-b: [4]}\nrequire: a-b > 1", "Write `a-b`, in backticks."),
        (FUNCTION + "grid: {a: [1, 2]}\nrequire: a > 2", "removes every configuration of the group main"),
        (FUNCTION + "search: {space: {a: [1, 2]}}\nrequire: a > 2", "the first fails a > 2."),
        (FUNCTION + "search: {space: {a: {low: 0.0, high: 1}}}\nrequire: a > 2", "all of 20,000 random draws"),
        (FUNCTION + "search: {space: {a: [1, 0]}}\nderived: {b: 1 / a}", "divides by zero"),
        (FUNCTION + "search: {space: {a: [1]}, require: [a > 0]}", "It goes beside search"),
        (PPO + "search: {space: {activation_fn: [rleu, tanh], n_envs: [1, 2]}}\nrequire: n_envs > 1", '"rleu"'),
    ],
)
def test_refusals(text, said):
    [problem] = make_plan(Selection(write(text))).problems
    assert said in str(problem)
