"""What is valid but can't do what was meant gets a warning, and nothing else does."""

import shlex
from pathlib import Path

import pytest

from sweep.planning.groups import GroupPlan
from sweep.search_spaces.loading import load
from sweep.search_spaces.presets import presets
from tests.search_spaces.files import AGENT, COMMAND, FUNCTION, definition

pytestmark = pytest.mark.usefixtures("in_empty_folder")

REPOSITORY = Path(__file__).resolve().parents[2]
SEARCH = """
search:
  space: {lr: {low: 0.001, high: 0.1}, act: [relu, tanh], n: {low: 2, high: 8, step: 2}, k: [{g: 1}, {g: 2}], m.a: [1]}
"""


def all_warnings(loaded):
    plans = [GroupPlan(loaded.name, group) for group in loaded.groups]
    assert not [problem for plan in plans for problem in plan.problems]
    return [warning.message for warning in (*loaded.warnings, *(each for plan in plans for each in plan.warnings))]


def assert_warns(text, said):
    found = all_warnings(definition(text))
    assert len(found) == bool(said), found
    assert all(said in message for message in found)


@pytest.mark.parametrize("key", ["exclude: [MATCH]", "overrides: [{when: MATCH, steps: 5}]"])
@pytest.mark.parametrize(
    ("match", "said"),
    [
        ("{act: rleu}", 'act is "rleu", which matches no run. Did you mean relu?'),
        ("{act: [rleu, tanh]}", "Did you mean relu?"),
        ("{act: gelu}", "matches no run"),  # params has it, but the search replaces it
        ("{lr: {low: 0.05, high: 0.1}}", "lr is drawn from 0.001 to 0.1"),
        ("{lr: '> 0.05'}", "matches no run"),
        ("{lr: 0.05}", "matches no run"),
        ("{n: 5}", "in steps of 2"),
        ("{n: 10}", "matches no run"),
        ("{n: 4.0}", "matches no run"),
        ("{k.g: 3}", "matches no run"),
        ("{m.b: 1}", "matches no run"),
        ("{act: [tanh, swish], n: [4, 5], k.g: 2, m: {a: 1}}", ""),
    ],
)
def test_a_match_in_a_search_must_be_a_value_that_it_can_propose(key, match, said):
    assert_warns(FUNCTION + "params: {act: gelu}" + SEARCH + key.replace("MATCH", match), said)


@pytest.mark.parametrize(
    ("when", "said"),
    [("{mode: fats}", "so x is never searched. Did you mean fast?"), ("{n: 9}", "never"), ("{mode: fast, n: 3}", "")],
)
def test_a_dimension_that_is_never_searched_is_named(when, said):
    space = f"{{n: {{low: 1, high: 4}}, x: {{choices: [1, 2], when: {when}}}}}"
    assert_warns(FUNCTION + f"params: {{mode: fast}}\nsearch: {{space: {space}}}", said)


@pytest.mark.parametrize(
    ("rest", "said"),
    [
        ("exclude: [{batch_size: 7}]", "matches no run"),
        ("exclude: [{bach_size: 64}]", "Did you mean batch_size?"),
        ("overrides: [{when: {agent: ppo}, steps: 9}]\ngroups: {a: {}, b: {agent: ppo}}", ""),
    ],
)
def test_a_match_is_checked_against_an_agents_default_space(rest, said):
    assert_warns(AGENT + "search: {space: default}\n" + rest, said)


@pytest.mark.parametrize(
    ("rest", "said"),
    [
        ("vary: {gamma: [0.99, 0.9]}\nexclude: [{gamma: 0.99}]", "not excluded. To match them too, write gamma: 0.99"),
        ("vary: {gamma: [0.99, 0.9]}\noverrides: [{when: {gamma: 0.99, env: Pendulum-v1}, steps: 5}]", "override"),
        ("params: {gamma: 0.99}\nvary: {gamma: [0.9]}\nexclude: [{gamma: 0.99}]", ""),
        ("vary: {gamma: [0.8, 0.9]}\nexclude: [{gamma: 0.9}]", ""),
        ("configs: [{gamma: 0.99, tau: 0.1}, {tau: 0.2}]\nexclude: [{gamma: 0.99, tau: 0.1}]", ""),
        ("grid: {gamma: [0.99, 0.9]}\nexclude: [{gamma: 0.99}]\ninclude: [{tau: 0.1}]", ""),
        ("configs: [{}, {observation: pixels, image_size: 84}]\nexclude: [{image_size: 84}]", ""),
        ("search: {space: {tau: [0.1, 0.2], gamma: [0.99, 0.9]}}\nexclude: [{gamma: 0.99}]", ""),
        (
            "search: {space: {tau: [0.1, 0.2], gamma: {choices: [0.9, 0.99], when: {tau: 0.1}}}}\n"
            "exclude: [{gamma: 0.99}]",
            "exclude[0].gamma names ddpg's default",
        ),
    ],
)
def test_a_match_that_only_a_default_would_meet_is_warned_of(rest, said):
    assert_warns(AGENT + rest, said)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (FUNCTION + "configs: [{}, {function: 'm.py:mine'}]", "still trains train.py:train. Use groups"),
        (FUNCTION + "grid: {function: ['m:a', 'm:b']}", "grid.function is passed on as a hyperparameter"),
        (FUNCTION + "search: {space: {command: [python a.py, python b.py]}}", "Use groups"),
        (COMMAND + "seeds: 1\nconfigs: [{command: './other {args}'}]", "Use groups"),
        (FUNCTION + "params: {seeds: 10}", "does not set the sweep's seeds"),
        (FUNCTION + "configs: [{params: {lr: 1}}]", "without params around them"),
        (FUNCTION + "overrides: [{when: {}, params: {score: {metric: loss}}}]", "the sweep's score"),
        (FUNCTION + "grid: {agent: [ppo, mine], function: [sphere], command: [turn left], grid: [8], score: [f1]}", ""),
        ("command: python t.py --repeats={seeds}\nseeds: 1\nparams: {seeds: 3}", ""),
    ],
)
def test_a_groups_key_among_the_hyperparameters_is_warned_of(text, said):
    assert_warns(text + ("\nscore: {from: jsonl, path: log.jsonl}" if text.startswith("command") else ""), said)


def test_no_preset_or_example_has_a_warning():
    for path in (*presets().values(), *REPOSITORY.glob("examples/*.yaml"), REPOSITORY / "grid.yaml"):
        assert all_warnings(load(path)) == [], path


@pytest.mark.parametrize(("act", "said"), [("tanh", "k is not searched for that act"), ("relu", "")])
def test_a_match_that_a_condition_rules_out(act, said):
    space = "search: {space: {act: [relu, tanh], k: {choices: [1, 2], when: {act: relu}}}}\n"
    assert_warns(f"{FUNCTION}{space}exclude: [{{act: {act}, k: 1}}]", said)


LAYERED = """
    function: train.py:train
    env: [easy, hard]
    steps: 1000
    seeds: 2
    params: {net: {depth: 1}}
    overrides:
      - {when: {env: hard}, steps: 5000, params: {gamma: 0.9, noise.scale: 2, opt: {eps: 1}}}
    groups:
      plain: {}
      my own: {seeds: 9, params: {tau: 0.5, net.depth: 3}, derived: {rate: steps / 10}, grid: {double: [false, true]}}
"""


@pytest.mark.parametrize(
    ("edit", "rival", "cure"),
    [
        ("steps=10", "overrides[0].steps", None),
        ("groups.plain.steps=10", "overrides[0].steps", None),
        ("params.gamma=0.5", "overrides[0].params.gamma", None),
        ("params.noise={scale: 7}", "overrides[0].params.noise.scale", None),
        ("params.opt.eps=7", "overrides[0].params.opt.eps", None),
        ("seeds=1", "groups.my own.seeds", None),
        ("params.tau=0.1", "groups.my own.params.tau", None),
        ("params.net.depth=2", "groups.my own.params.net.depth", None),
        ("params.rate=2", "groups.my own.derived.rate", None),
        ("grid.n=[1, 3]", "groups.my own.grid", "groups.my own.grid.n"),
    ],
)
def test_an_edit_that_some_runs_never_get_has_a_warning_whose_cure_removes_it(edit, rival, cure):
    (warning,) = definition(LAYERED, sets=[edit]).warnings
    assert str(warning).startswith(f"--set {edit.partition('=')[0]}: ")
    assert f"because {rival} replaces it." in warning.message
    assert shlex.split(warning.message.partition("--set")[2].rstrip(".")) == [f"{cure or rival}=VALUE"]
    cured = definition(LAYERED, sets=[edit, f"{cure}=[1, 3]" if cure else f"{rival}=7"])
    assert not cured.warnings and not cured.problems


@pytest.mark.parametrize(
    "sets",
    [
        ["steps=5000"],
        ["seeds=9"],
        ["params.tau=0.5"],
        ["params.batch_size=8"],
        ["groups.my own.seeds=1"],
        ["overrides[0].steps=3"],
        ["steps=10", "env=easy"],
    ],
)
def test_an_edit_that_every_run_gets_has_no_warning(sets):
    assert not [warning for warning in definition(LAYERED, sets=sets).warnings if str(warning).startswith("--set")]


def test_an_edit_inside_a_list_that_a_group_replaces_has_a_warning():
    text = LAYERED.replace("plain: {}", "plain: {overrides: [{when: {env: easy}, steps: 1}]}")
    (warning,) = definition(text, sets=["overrides[0].steps=3"]).warnings
    assert "because groups.plain.overrides[0].steps replaces it." in warning.message
