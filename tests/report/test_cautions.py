from dataclasses import replace

import pytest

from sweep.model import Curve, GroupResults, Outcome, Provenance, Scoring, Trainer
from sweep.report import documents, markup, page, terminal
from sweep.report.cautions import cautions
from sweep.report.labels import Labels
from tests.analysis.sweeps import config, curve, group, result, sweep

WHOLE = list(range(100, 1001, 100))


def warnings(results):
    return " ".join(cautions(results, Labels(results)))


def ending_at(last, seed=0, first=100, order="forward"):
    steps = tuple(range(first, last + 1, 100))
    return Outcome("finished", {"return": Curve(steps, tuple(step + seed for step in steps), order=order)})


def without_steps(results):
    return replace(results, runs=tuple(replace(each, run=replace(each.run, steps=None)) for each in results.runs))


def test_a_clean_group_has_no_warning():
    assert warnings(group({"a": [ending_at(1000, 1), ending_at(900, 2)], "b": [ending_at(1000, 3), 4]})) == ""


@pytest.mark.parametrize("prepare", [lambda results: results, without_steps])
def test_a_curve_that_ends_early_is_named(prepare):
    results = prepare(group({"a": [ending_at(1000, 1), ending_at(300, 2)], "b": [ending_at(1000, 3)]}))
    assert f"{results.runs[1].run.key[:8]} (a seed=1) ends at step 300 of 1,000." in warnings(results)


def test_an_offset_counter_is_measured_from_its_start():
    assert warnings(group({"a": [ending_at(6000, first=5100)]})) == ""
    assert "ends at step 5,300" in warnings(group({"a": [ending_at(5300, first=5100)]}))


def test_curves_that_may_end_early_are_not_named():
    assert warnings(group({"a": [ending_at(300, order="numbered")]})) == ""
    assert warnings(group({"a": [ending_at(300)]}, scoring=Scoring(reduce="steps_to", threshold=250))) == ""
    lengths = {"short": [ending_at(300, 1), ending_at(300, 2)], "long": [ending_at(1000, 3), ending_at(1000, 4)]}
    assert "ends at step 300 of 1,000" in warnings(without_steps(group(lengths)))
    own = [config(total=300), config(total=1000)]
    runs = [result(each, seed, ending_at(each.params["total"], seed)) for each in own for seed in range(2)]
    assert warnings(without_steps(GroupResults("main", (None,), tuple(own), tuple(runs)))) == ""
    growing = Outcome("finished", {"return": Curve((*range(5, 500, 5), 750), tuple(range(100)))})
    assert warnings(group({"a": [growing]})) == ""


def test_a_log_without_steps_is_compared_with_the_others():
    def of(*lengths):
        outcomes = [ending_at(last, seed, order="numbered") for seed, last in enumerate(lengths)]
        return warnings(group({"a": outcomes[:2], "b": outcomes[2:]}))

    assert "ends at step 200 of 600" in of(600, 600, 600, 200)
    assert "ends at step 200 of 1,000" in of(1000, 1000, 200, 200)
    assert of(600, 600, 200, 200) == of(600, 500, 400, 200) == ""


def compared(trainer, name, values, outcomes):
    configs = tuple(config(trainer=trainer, **{name: value}) for value in values)
    runs = tuple(result(each, seed, what) for each in configs for seed, what in enumerate(outcomes))
    return GroupResults("main", (None,), configs, runs)


@pytest.mark.parametrize(
    ("trainer", "values", "cure"),
    [
        (Trainer("command", "x"), [True, False], "{bools: negatable}"),
        (Trainer("command", "x", "wandb"), [True, False], "type=bool"),
        (Trainer("command", "x"), [[8], [8, 8]], "{lists: commas}"),
        (Trainer("command", "x"), [None, 0.5], "args.nulls"),
        (Trainer("function", "x"), [1, 2], "run.params"),
        (Trainer("agent", "dqn"), [1, 2], "had no effect"),
        (Trainer("imported", "imported"), [1, 2], "copies"),
    ],
)
def test_configurations_that_are_equal_on_every_seed_get_the_likely_cure(trainer, values, cure):
    results = compared(trainer, "v", values, [list(range(seed, seed + 10)) for seed in range(5)])
    assert "are equal on every seed" in warnings(results)
    assert cure in warnings(results)
    assert "Take the leader" not in terminal.summary(sweep(results))


def test_a_tie_that_needs_no_explanation_is_not_reported():
    assert warnings(compared(Trainer("agent", "dqn"), "v", [1, 2], [[-200] * 10] * 3)) == ""
    assert warnings(group({"a": [0, 1, 1], "b": [0, 1, 1], "c": [0, 0, 1]})) == ""
    assert warnings(group({"a": [1.5, 2.5, 3.5], "b": [1.5, 2.5, 3.6]})) == ""
    assert "a and b are equal" in warnings(group({"a": [1, 2], "b": [1, 2], "c": [3, 4], "d": [3, 4]}))
    assert warnings(group({"a": [500], "b": [500]})) == ""
    assert "a and b are equal" in warnings(group({"a": [0.123456789], "b": [0.123456789, 2], "c": [3]}))


def test_mixed_engines_and_revisions_are_named():
    def trained(score, engine, revision):
        return Outcome("finished", {"return": curve([score])}, provenance=Provenance(engine=engine, revision=revision))

    def of(*outcomes):
        return warnings(compared(Trainer("agent", "dqn"), "v", [1], outcomes))

    assert of(trained(1, "fused", 1), trained(2, "fused", 1)) == ""
    assert "mix engines: 1 on fused and 1 on torch" in of(trained(1, "fused", 1), trained(2, "torch", 1))
    assert "1 of revision 1 and 1 of revision 2" in of(trained(1, "fused", 1), trained(2, "fused", 2))


def test_every_warning_is_in_every_place():
    results = sweep(group({"a": [ending_at(1000, order="restarted")]}), notices=("Notice about the sweep.",))
    document = documents.report_json(results)
    assert document["warnings"] == document["groups"][0]["warnings"]
    assert [text[:20] for text in document["warnings"]] == ["The steps went back ", "Notice about the swe"]
    for shown in (terminal.summary(results, 500), page.render(results), markup.markdown(results)):
        assert all(text in shown for text in document["warnings"])
