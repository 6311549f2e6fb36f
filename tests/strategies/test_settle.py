"""Which configurations `settle` gives seeds to, how it ends, and how often it is wrong."""

from itertools import takewhile

import numpy as np
import pytest
from scipy import stats

from benchmarks.settling import settle
from sweep.analysis.estimates import estimate
from sweep.analysis.groups import analyse, overall
from sweep.analysis.settling import level, next_look, planned_looks, project
from sweep.model import Scoring
from tests.analysis.sweeps import BY_HAND, FAILED, NAN
from tests.strategies.settling import around, settled


def ending(scores, **more):
    """The verdict, the leader, and each configuration's seeds, whatever became of them."""
    found = settled(scores, **more)
    analysis = overall(found)
    seeds = {each.label: len({r.run.seed for r in found.runs if r.config == each.key}) for each in found.configs}
    assert analysis.winner == (analysis.settled == "winner")
    return analysis.settled, analysis.leader and analysis.leader.config.label, seeds


def test_only_the_contenders_get_more_seeds():
    scores = {"poor": around(-9), "good": around(0), "best": around(1)}
    assert ending(scores) == ("winner", "best", {"poor": 5, "good": 15, "best": 15})


def test_a_tie_is_open_at_the_limit_and_close_with_a_tolerance():
    scores = {"a": around(0.01), "b": around(0)}
    assert ending(scores, limit=13) == ("open", "a", {"a": 13, "b": 13})
    assert ending(scores, within=1) == ("close", "a", {"a": 15, "b": 15})
    assert ending(scores, within=100) == ("close", "a", {"a": 8, "b": 8})


def test_the_shortfall_is_the_end_of_welchs_interval_at_the_looks_level():
    a, b = around(0.2) * 2, around(0, scale=2) * 2
    interval = stats.ttest_ind(b, a, equal_var=False, alternative="less").confidence_interval(1 - level(10))
    assert settled({"a": a, "b": b}, limit=10).settling.shortfall == pytest.approx(interval.high)


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ({"a": around(0), "b": [NAN]}, ("winner", "a", {"a": 8, "b": 8})),
        ({"a": [1], "b": [NAN]}, ("winner", "a", {"a": 8, "b": 8})),
        ({"a": [NAN], "b": [NAN]}, ("open", None, {"a": 5, "b": 5})),
        ({"a": around(0), "b": [FAILED]}, ("open", "a", {"a": 5, "b": 5})),
        ({"a": around(0), "b": [FAILED, *around(-9) * 9]}, ("winner", "a", {"a": 8, "b": 8})),
        ({"a": around(0), "b": around(-9), "c": [*around(9)[:4], BY_HAND]}, ("winner", "a", dict.fromkeys("abc", 5))),
        ({"a": around(0), "b": [BY_HAND]}, ("open", "a", {"a": 5, "b": 5})),
    ],
)
def test_runs_that_diverge_fail_or_are_stopped(scores, expected):
    assert ending(scores) == expected


def test_a_leader_cannot_win_by_failing_on_its_bad_seeds():
    assert ending({"a": [1, 1.1, FAILED], "b": [1, 1.1, 0]})[0] == "open"


def test_those_that_a_stopped_leader_beat_come_back():
    scores = {"a": [*around(9), BY_HAND], "b": around(8, scale=9), "c": around(0, scale=0.1)}
    found = settled(scores, limit=12)
    assert {standing.config.label: standing.sample.n for standing in overall(found).ranked}["c"] > 5


def test_environments_count_alike_and_only_their_average_has_a_winner():
    scores = {"a": {"x": around(1000, 100), "y": around(0)}, "b": {"x": around(900, 100), "y": around(9)}}
    scoring = Scoring(normalize={"x": (0, 1000), "y": (0, 10)})
    x, y, both = analyse(settled(scores, scoring=scoring))
    assert [(each.leader.config.label, each.winner) for each in (x, y, both)] == [
        ("a", False),
        ("b", False),
        ("b", True),
    ]


@pytest.mark.parametrize("seed", range(10))
def test_neither_the_units_nor_the_direction_change_the_ending(seed):
    rng = np.random.default_rng(seed)
    scores = {name: np.where(rng.random(20) < 0.05, NAN, rng.normal(rng.normal(), 1, 20)) for name in "abcd"}
    plain = ending({name: own.tolist() for name, own in scores.items()}, limit=20, within=0.5)
    mirrored = {name: (7 - 1e200 * own).tolist() for name, own in scores.items()}
    assert ending(mirrored, limit=20, within=0.5e200, scoring=Scoring(direction="minimize")) == plain


def test_the_limit_is_a_look_and_moves_no_other():
    assert [next_look(seeds, 33) for seeds in (5, 6, 25, 30)] == [8, 8, 30, 33]
    assert level(33) < level(35) < level(30)


def test_all_the_looks_beyond_the_default_limit_add_little_error():
    later = [seeds for seeds in takewhile(lambda seeds: seeds < 10**6, planned_looks()) if seeds > 40]
    assert 2 * sum(map(level, later)) < 0.01


def test_identical_configurations_seldom_get_a_winner_and_different_ones_do():
    rng = np.random.default_rng(0)

    def winners(gap, times):
        pairs = ({"a": rng.normal(gap, 1, 40).tolist(), "b": rng.normal(0, 1, 40).tolist()} for _ in range(times))
        return np.mean([settle(pair)[1].verdict == "winner" for pair in pairs])

    assert winners(0, 400) < 0.07  # a test at 5% at each of these looks would give about 0.17
    assert winners(1, 50) > 0.85


def test_the_projection_is_what_settling_does_when_the_scores_go_on_as_they_began():
    scores = [around(1.2), around(0), around(-9)]
    likely = project([estimate(own * 2) for own in scores], 3, 40)
    assert (likely.settles, likely.last_look, likely.more_seeds) == (True, 10, 0)
    tied = project([estimate(around(0))] * 2, 2, 40)
    assert (tied.settles, tied.more_seeds) == (False, 70)
