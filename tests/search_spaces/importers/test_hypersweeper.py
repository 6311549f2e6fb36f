import json
import textwrap

import pytest

from sweep.search_spaces.problems import Refused
from tests.search_spaces.importers.converting import imported

SPACE = """
    seed: 7
    hyperparameters:
      lr: {type: uniform_float, lower: 1e-4, upper: 1, log: true}
      depth: {type: uniform_int, lower: 1, upper: 4.0}
      optimizer: {type: categorical, choices: [sgd, adam, lion]}
      size: {type: ordinal, sequence: [small, medium, large]}
      widths: {type: categorical, choices: ["[8, 8]", "[16]"]}
      gamma: {type: constant, value: "${agent.gamma}"}
"""


def convert(folder, optimizer="HyperRS", sweeper="n_trials: 4", space=SPACE, **flags):
    files = {"search_space/mine": space, "task/walk": "# @package _global_\nagent: {gamma: 0.9}\nlength: 1e3"}
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / f"{name}.yaml").write_text(textwrap.dedent(text))
    text = f"""
        defaults: [_self_, task: walk, search_space: mine, override hydra/sweeper: {optimizer}]
        agent: {{gamma: 0.5}}
        hydra:
          sweeper: {{search_space: "${{search_space}}", {sweeper}}}
    """
    return imported(folder, "conf.yaml", text, **flags)


def test_a_space_in_its_own_file_becomes_a_search_that_minimizes(tmp_path):
    document, _ = convert(tmp_path)
    space = {
        "lr": {"low": 1e-4, "high": 1.0, "log": True},
        "depth": {"low": 1, "high": 4},
        "optimizer": ["sgd", "adam", "lion"],
        "size": ["small", "medium", "large"],
        "widths": [[8, 8], [16]],
    }
    assert repr(document["search"]) == repr({"sampler": "random", "seed": 7, "budget": 4, "space": space})
    assert (document["params"], document["seeds"], document["score"]["direction"]) == ({"gamma": 0.9}, 1, "minimize")
    assert document["command"] == "python train.py --config-name=conf {args} hydra.run.dir={dir}"


def test_each_trial_gets_every_seed_and_the_largest_budget(tmp_path):
    kwargs = "{maximize: true, seeds: [42, 43], optimizer_kwargs: {scenario: {max_budget: '${length}'}}}"
    sweeper = f"n_trials: 9, budget: 3000, budget_variable: epochs, sweeper_kwargs: {kwargs}"
    document, notes = convert(tmp_path, "HyperSMAC", sweeper)
    assert (document["seeds"], document["search"]["budget"], document["params"]["epochs"]) == ([42, 43], 6, 1000)
    assert (document["score"]["direction"], document["search"]["sampler"]) == ("maximize", "gp")
    assert " seed={seed} " in document["command"]
    assert "HyperSMAC becomes the sampler gp" in notes


@pytest.mark.parametrize(
    ("condition", "when"),
    [
        ("type: EQ, parent: optimizer, value: sgd", {"optimizer": "sgd"}),
        ("type: IN, parent: depth, values: [1, 2]", {"depth": [1, 2]}),
        ("type: NEQ, parent: optimizer, value: sgd", {"optimizer": ["adam", "lion"]}),
        ("type: GT, parent: size, value: small", {"size": ["medium", "large"]}),
        (
            "type: AND, conditions: [{type: GT, parent: depth, value: 1}, {type: LT, parent: depth, value: 4}]",
            {"depth": [2, 3]},
        ),
        (
            "type: OR, conditions: [{type: EQ, parent: depth, value: 1}, {type: EQ, parent: depth, value: 4}]",
            {"depth": [1, 4]},
        ),
        ("type: OR, conditions: [{type: EQ, parent: depth, value: 1}, {type: EQ, parent: size, value: large}]", None),
        ("type: LT, parent: lr, value: 0.1", None),
    ],
)
def test_a_condition_becomes_when_or_is_noted(tmp_path, condition, when):
    document, notes = convert(tmp_path, space=SPACE + f"    conditions: [{{child: gamma, {condition}}}]")
    assert document["search"]["space"].get("gamma") == (when and {"choices": [0.9], "when": when})
    assert ("The condition on gamma is left out" in notes) == (when is None)
    assert "Mend" not in notes


def test_forbidden_combinations_are_excluded(tmp_path):
    space = """
        hyperparameters:
          a: {type: uniform_int, lower: 1, upper: 3}
          b: {type: categorical, choices: [2, 3]}
        forbiddens:
          - {type: AND, clauses: [{type: EQUALS, name: b, value: 3}, {type: IN, name: a, values: [1, 2]}]}
          - {type: RELATION_GT, left: a, right: b}
    """
    assert convert(tmp_path, space=space)[0]["exclude"] == [{"b": 3, "a": [1, 2]}, {"a": 3, "b": 2}]


def test_a_relation_on_a_continuous_range_is_required_and_ordinal_powers_keep_their_order(tmp_path):
    space = """
        hyperparameters:
          lr-actor: {type: uniform_float, lower: 0.1, upper: 1}
          lambda: {type: uniform_float, lower: 0.1, upper: 1}
          batch: {type: ordinal, sequence: [32, 64, 128]}
        forbiddens:
          - type: AND
            clauses: [{type: RELATION_GT, left: lr-actor, right: lambda}, {type: IN, name: batch, values: [32, 64]}]
    """
    document, notes = convert(tmp_path, space=space)
    assert document["require"] == ["not (`lr-actor` > lambda and (batch == 32 or batch == 64))"]
    assert document["search"]["space"]["batch"] == {"low": 32, "high": 128, "powers_of": 2}
    assert "Mend" not in notes


def test_a_space_in_json_and_a_distribution_that_we_lack(tmp_path):
    normal = {"name": "x", "type": "normal_float", "mu": 1, "sigma": 1, "lower": 0, "upper": 9, "default_value": 1}
    (tmp_path / "cs.json").write_text(
        json.dumps({"hyperparameters": [normal], "conditions": [], "format_version": 0.4})
    )
    text = "defaults: [override hydra/sweeper: HyperSobol]\nhydra: {sweeper: {n_trials: 2, search_space: cs.json}}"
    document, notes = imported(tmp_path, "conf.yaml", text)
    assert document["search"] == {"sampler": "qmc", "budget": 2, "space": {"x": {"low": 0.0, "high": 3.0}}}
    assert "x was normal_float, which we lack" in notes


def test_a_grid_takes_evenly_spaced_values(tmp_path):
    document, _ = convert(tmp_path, "HyperGrid", "sweeper_kwargs: {optimizer_kwargs: {configs_per_hp: 2}}")
    assert [document["grid"][name] for name in ("lr", "depth", "optimizer")] == [[1e-4, 1], [1, 4], ["sgd", "lion"]]


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"optimizer": "HyperPBT"}, "changes hyperparameters while a run trains"),
        ({"sweeper": "budget: 100"}, "n_trials is missing"),
        ({"sweeper": "n_trials: '${hydra.sweeper.n_trials}'"}, "leads back to itself"),
        ({"space": "hyperparameters: {x: {type: uniform_flaot}}"}, r"mine.yaml:1: .* Did you mean uniform_float"),
        ({"space": "hyperparameters: {x: {type: constant, value: '${oc.env:HOME}'}}"}, "only Hydra can work out"),
        ({"space": ""}, "hydra.sweeper.search_space is .* empty"),
        ({"space": "defaults: [mine]"}, "go in a circle"),
        ({"space": SPACE + "    forbiddens: [{type: RELATION_LT, left: lr, right: size}]"}, "can't be kept"),
        ({"space": SPACE + "    conditions: [{child: lr, parent: size, type: EQ, value: huge}]"}, "no value of size"),
    ],
)
def test_refusals(tmp_path, changes, said):
    with pytest.raises(Refused, match=said):
        convert(tmp_path, **changes)


def test_a_missing_file_of_the_defaults_is_named(tmp_path):
    text = "defaults: [search_space: gone, override hydra/sweeper: HyperRS]\nhydra: {sweeper: {n_trials: 2}}"
    with pytest.raises(Refused, match=r"search_space/gone\.yaml, which must be there too"):
        imported(tmp_path, "conf.yaml", text)
