import numpy as np

from sweep.analysis.collapses import FallFinder, Falls
from sweep.model import Scoring
from tests.analysis.sweeps import NAN, config, result

LEARNS = [-1200, -900, -500, -200, -160, -150, -155, -150, -150, -152]


def runs(*curves):
    return [result(config(), seed, list(values)) for seed, values in enumerate(curves)]


def test_the_fall_is_from_an_earlier_peak_in_the_metrics_direction():
    three = runs([0, 9, 2, 10], [1, 2, 3], [5, 1, NAN])
    assert FallFinder(Scoring(), []).falls(three) == Falls((7, 0, 4), 1)
    assert FallFinder(Scoring(direction="minimize"), []).falls(three).sizes == (10, 2, 0)
    assert FallFinder(Scoring(), []).falls([result(config(), 0, 1.0)]) == Falls()


def test_seeds_that_lose_what_they_learned_have_collapsed():
    falls = FallFinder(Scoring(), runs(LEARNS)).falls(runs(*[LEARNS] * 3, *[[*LEARNS[:7], -1100, -1100, -1100]] * 2))
    assert (falls.collapsed, max(falls.sizes)) == (2, 950)


def test_a_run_that_drifts_and_never_learned_has_not_collapsed():
    assert FallFinder(Scoring(), runs(LEARNS)).falls(runs(np.linspace(-1100, -1400, 10))).collapsed == 0


def test_noise_and_single_bad_episodes_are_hardly_ever_a_collapse():
    rng = np.random.default_rng(0)
    for points in (20, 400):
        groups = (runs(*rng.normal(size=(5, points))) for _ in range(100))
        assert sum(FallFinder(Scoring(), own).falls(own).collapsed for own in groups) <= 5  # of 500
    episodes = np.where(rng.random(1000) < 0.05, 10, np.minimum(np.arange(1000), 500))
    assert FallFinder(Scoring(), []).falls(runs(episodes)).collapsed == 0
