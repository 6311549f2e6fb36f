import random

from sweep.report.numbers import Precision
from sweep.report.progress import ProgressDisplay, Tally


def test_a_value_far_larger_than_the_others_does_not_get_their_decimals():
    assert Precision(6).interval((-36626.381406, -0.000045)) == "-36626.4 to -0.000045"


def test_a_bound_is_never_rounded_down():
    rng = random.Random(0)
    for _ in range(2000):
        bound = 10 ** rng.uniform(-6, 9)
        assert float(Precision(rng.randint(0, 7)).at_most(bound)) >= bound


def test_the_sweeps_time_left_is_no_less_than_that_of_its_slowest_run():
    display = ProgressDisplay()
    display.show(tally := Tally(total=10, ended=9, failed=0, running=1, partial=0.5, longest=600.0))
    assert display.seconds_left(tally) == 600
