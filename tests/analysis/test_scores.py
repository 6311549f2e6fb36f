from dataclasses import replace
from math import inf

import pytest

from sweep.analysis.scores import Judged, judge, larger_is_better
from sweep.model import Failure, Outcome, Scoring
from tests.analysis.sweeps import FAILED, NAN, curve


def finished(values, steps=None, **more):
    return Outcome("finished", {"return": curve(values, steps)}, **more)


@pytest.mark.parametrize(
    ("steps", "values", "window", "score"),
    [
        ([250, 500, 750, 1000], [1, 2, 3, 4], 0.1, 4),
        ([250, 500, 750, 1000], [1, 2, 3, 4], 0.5, 3.5),
        ([250, 500, 750, 1000], [1, 2, 3, 4], 0.3, (50 * 3 + 250 * 4) / 300),
        ([100, 400, 1000], [10, 20, 30], 1, (100 * 10 + 300 * 20 + 600 * 30) / 1000),
        ([0, 10], [99, 1], 1, 1),
        ([0], [7], 0.1, 7),
    ],
)
def test_each_value_is_weighted_by_its_steps_within_the_window(steps, values, window, score):
    assert judge(finished(values, steps), Scoring(window=window)).score == pytest.approx(score)


def test_many_short_episodes_do_not_outweigh_a_few_long_ones():
    steps = [*range(10, 50_001, 10), *range(50_500, 250_001, 500)]
    assert judge(finished([10] * 5000 + [500] * 400, steps), Scoring()).score == 500


@pytest.mark.parametrize("points", range(10, 200, 10))
def test_a_value_that_ends_where_the_window_starts_is_outside_it(points):
    values = [NAN] * (points * 7 // 10) + [0.1] * (points * 3 // 10)
    steps = [0.7 * step for step in range(1, points + 1)]
    assert judge(finished(values, steps), Scoring(window=0.3)).score == 0.1


@pytest.mark.parametrize(("direction", "score"), [("maximize", 9), ("minimize", 1)])
def test_best_follows_the_direction(direction, score):
    assert judge(finished([NAN, 3, 9, 1, 4]), Scoring(reduce="best", direction=direction)).score == score


def test_steps_to_is_the_first_step_at_the_threshold_and_fewer_is_better():
    scoring = Scoring(reduce="steps_to", threshold=5)
    assert judge(finished([1, 5, 2, 9]), scoring) == Judged("done", 200)
    assert judge(finished([9, 8, 5, 1]), replace(scoring, direction="minimize")) == Judged("done", 300)
    assert judge(finished([1, 2, 3]), scoring) == Judged("done", 300, censored=True)
    assert judge(finished([1, inf, NAN]), scoring) == Judged("diverged")
    assert not larger_is_better(scoring)
    assert not larger_is_better(replace(scoring, direction="minimize"))


def test_a_returned_number_stands_for_the_return_but_not_for_another_metric_or_for_steps():
    outcome = Outcome("finished", {"return": curve([1, 2]), "loss": curve([5, 4])}, value=42)
    assert judge(outcome, Scoring()).score == 42
    assert judge(outcome, Scoring(metric="loss")).score == 4
    assert judge(outcome, Scoring(reduce="steps_to", threshold=2)).score == 200


@pytest.mark.parametrize(
    "outcome",
    [finished([1, NAN]), finished([1, inf]), finished([1], value=-inf), replace(finished([1, 2]), end="diverged")],
)
def test_what_is_not_finite_has_diverged(outcome):
    assert judge(outcome, Scoring()) == Judged("diverged")


def test_a_run_without_the_metric_fails_and_names_those_it_has():
    judged = judge(finished([1]), Scoring(metric="reward"))
    assert (judged.state, judged.failure.reason) == ("failed", "no score")
    assert "'reward'" in judged.failure.message
    assert "Did you mean score.metric: return?" in judged.failure.message
    unread = Failure("no score", "The pattern matched nothing.")
    assert judge(Outcome("finished", failure=unread), Scoring()).failure == unread
    assert judge(FAILED, Scoring()) == Judged("failed", failure=FAILED.failure)


@pytest.mark.parametrize("end", ["finished", "diverged", "failed"])
def test_an_early_look_is_the_same_whatever_the_run_did_afterwards(end):
    stopped = Outcome("stopped", {"return": curve([1, 2, 3])}, stopped_at=250)
    continued = Outcome(end, {"return": curve([1, 2, 3, 8, NAN])}, value=99)
    assert judge(stopped, Scoring()) == Judged("stopped", 3)
    assert judge(continued, Scoring(), until=250).score == 3


def test_a_run_that_diverged_before_the_look_has_no_score_there():
    assert judge(replace(finished([1]), end="diverged"), Scoring(), until=250) == Judged("diverged")
