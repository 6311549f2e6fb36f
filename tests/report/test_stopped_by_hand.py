from dataclasses import replace

import pytest

from sweep.analysis.groups import overall
from sweep.report import best, documents, exports, figures, page, terminal
from tests.analysis.sweeps import BY_HAND, NAN, group, key, sweep

GOOD, POOR = [10, 11, 12, 13, 14], [0, 1, 2, 3, 4]


def summary(scores):
    return " ".join(terminal.summary(sweep(group(scores))).split())


def test_a_stopped_configuration_ranks_below_the_complete_ones_and_denies_no_win():
    scores = {"cut": [50, -20, 90, BY_HAND, BY_HAND], "gone": [BY_HAND] * 5, "poor": POOR, "good": GOOD}
    [entry] = documents.report_json(sweep(group(scores)))["groups"]
    rows = [(c["label"], c["mean"], c["stopped_by_hand"], c["missing"], c["contender"]) for c in entry["configs"]]
    assert rows == [
        ("good", 12, 0, 0, True),
        ("poor", 2, 0, 0, False),
        ("cut", 40, 2, 0, False),
        ("gone", None, 5, 0, False),
    ]
    assert entry["winner"] == key("good")
    text = summary(scores)
    assert "it beats every other configuration that was not stopped by hand." in text
    assert "cut has a better mean, but had 2 runs stopped by hand." in text
    assert "Warning: Runs stopped by hand (7) are left out" in text
    assert not any(word in text for word in ("failed", "to finish", "early look", "so far"))


def test_a_stopped_run_is_in_no_figure_even_if_it_has_a_score():
    whole = group({"a": [1, 3, BY_HAND], "b": [BY_HAND]})
    scored = replace(whole, runs=tuple(replace(r, score=1000.0) if r.by_hand else r for r in whole.runs))
    assert [(s.sample.mean, s.sample.early) for s in overall(scored).ranked] == [(2, None), (None, None)]


@pytest.mark.parametrize(
    ("scores", "verdict"),
    [
        ({"a": [*GOOD, BY_HAND], "b": [*POOR, BY_HAND]}, "but is no winner, since it had 1 run stopped by hand."),
        ({"a": GOOD, "b": [BY_HAND] * 5}, "and is the only configuration that was not stopped by hand."),
        ({"a": [BY_HAND], "b": [NAN]}, "No leader: every run diverged or was stopped by hand."),
    ],
)
def test_stops_can_leave_no_winner_and_more_seeds_are_then_not_advised(scores, verdict):
    assert not overall(group(scores)).winner
    assert verdict in summary(scores)
    assert "--settle" not in summary(scores)


def test_the_page_and_the_exports_show_the_run_with_its_curve():
    results = sweep(group({"a": [[1, 2], BY_HAND]}))
    assert "1 done, 1 stopped by hand" in page.render(results)
    assert "<summary>1 run stopped by hand" in page.render(results)
    lines = {(trace.line.dash, trace.line.width): trace.y[:2] for trace in figures.figures(results)["main-curves"].data}
    assert lines == {("solid", 1): (1, 2), ("dash", 1): (-7, -8), (None, 2.5): (1, 2)}
    done, stopped = exports.records(results, curves=True)
    assert (done["by_hand"], stopped["by_hand"], stopped["state"], stopped["error"]) == (False, True, "stopped", None)
    assert stopped["curve"] == [[100, -7], [200, -8]]


def test_best_passes_over_a_group_whose_leader_was_stopped():
    results = sweep(group({"a": [*GOOD, BY_HAND]}, name="cut"), group({"b": POOR}, name="whole"))
    assert best.choose(results).group.name == "whole"
