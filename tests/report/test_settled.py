"""What the summary says about settling: before it, and after each of its endings."""

from dataclasses import replace

import pytest

from sweep.analysis.groups import overall
from sweep.report import documents, terminal
from tests.analysis.sweeps import FAILED, group, key, race, sweep
from tests.strategies.settling import around, settled

TIED, NEAR = {"a": around(0.01), "b": around(0)}, {"a": around(0.8), "b": around(0)}


def said(*groups, **more):
    return " ".join(terminal.summary(sweep(*groups, **more)).split())


@pytest.mark.parametrize(
    ("scores", "options", "present", "absent"),
    [
        (NEAR, {}, ["a wins", "settling has ruled out every other", "sweep confirm"], ["rough", "sweep run"]),
        (TIED, {"within": 1}, ["and is within 1 of the best. It can't be told from b."], ["wins", "sweep run"]),
        (TIED, {}, ["still open at the limit of 40 seeds: it can't be told from b. It is within 0."], ["sweep run"]),
        (NEAR, {"limit": 8}, ["a higher limit would settle it", "sweep run demo.yaml --set settle.seeds="], ["wins"]),
        ({"a": around(0), "b": [FAILED]}, {}, ["open since runs have failed: b had too few results"], ["within"]),
    ],
)
def test_each_ending_is_a_sentence_and_a_next_step(scores, options, present, absent):
    text = said(settled(scores, **options))
    assert [phrase for phrase in present if phrase not in text] == []
    assert [phrase for phrase in absent if phrase in text] == []


@pytest.mark.parametrize("within", [0.9, None])
def test_being_near_the_best_names_the_field_and_the_scale(within):
    finalists, whole = settled(TIED, within=within), group(TIED | {"c": [5]})
    dropped = tuple(result for result in whole.runs if result.config == key("c"))
    search = replace(finalists, configs=whole.configs, runs=finalists.runs + dropped, eliminated={key("c"): 0})
    assert "of the best finalist." in said(search)
    on_two = {name: {"x": scores, "y": scores} for name, scores in TIED.items()}
    assert "of the best in scaled score." in said(settled(on_two, within=within))
    assert "where X is a difference in scaled score" in said(group(on_two))


def test_with_per_env_a_cost_is_for_one_environment():
    part = group({"a": {"x": around(1.2)}, "b": {"x": around(0)}}, per_env=True)
    assert "that takes about 14 more runs on this environment alone, and at most 70:" in said(part)


def test_a_limit_is_raised_once_and_for_its_own_group():
    text = said(settled(NEAR, limit=8, name="g"), reference="f.yaml --set groups.g.settle.seeds=8")
    assert text.endswith("sweep run f.yaml --group g --set groups.g.settle.seeds=30")


def test_the_advice_gives_the_likely_cost():
    text = said(group({"a": around(1.2), "b": around(0), "c": around(-9)}))
    assert "that takes about 14 more runs, and at most 105: sweep run demo.yaml --settle" in text
    assert "add --set settle.within=X" in said(group(TIED))


def test_a_race_without_a_winner_is_advised_to_settle():
    assert not overall(race()).winner
    assert said(race()).endswith("sweep run demo.yaml --settle")


def test_a_difference_that_one_look_would_call_real_allows_for_all_the_looks():
    scores = {"a": around(1.5), "b": around(0)}
    once, often = group(scores, baseline="b"), settled(scores, limit=5, baseline="b")
    assert [(overall(each).winner, overall(each).differences[key("a")].real) for each in (once, often)] == [
        (True, True),
        (False, False),
    ]
    entries = [documents.report_json(sweep(each))["groups"][0] for each in (once, often)]
    assert [(entry["settled"], entry["winner"]) for entry in entries] == [(None, key("a")), ("open", None)]
