from itertools import pairwise, product

import pytest

from sweep.strategies.rounds import costs, depth, plan_batches, plan_rounds
from sweep.strategies.search_setup import SearchSetup
from tests.strategies.playing import search, shape


@pytest.mark.parametrize(
    ("setup", "expected"),
    [
        (search(budget=1), [(1, 1)]),
        (search(budget=30), [(18, 1), (6, 2), (2, 5)]),
        (search(budget=100), [(63, 1), (13, 2), (6, 4), (3, 8)]),
        (search(budget=300), [(180, 1), (40, 2), (20, 4), (10, 8)]),
        (search(budget=302, envs=3), [(63, 1), (13, 2), (6, 4), (3, 8)]),
        (search(budget=100, first_look=0.3), [(119, 0.3), (39, 1), (13, 2), (6, 4), (3, 8)]),
        (search(budget=100, first_look=0.3, resumes=False), [(100, 0.3), (33, 1), (13, 2), (6, 4), (3, 8)]),
        (search(budget=100, first_look=0.8, resumes=False), [(63, 1), (13, 2), (6, 4), (3, 8)]),
        (search(budget=20, seeds=1), [(20, 1)]),
        (search(budget=103, seeds=5, race=False), [(20, 5)]),
        (search({"x": [1, 2, 3]}, budget=100), [(3, 1), (3, 8)]),
        (SearchSetup(tuple(range(8)), entrants=({},) * 24), [(24, 1), (12, 2), (6, 4), (3, 8)]),
        (SearchSetup(tuple(range(8)), entrants=({},) * 8, first_look=0.5), [(8, 0.5), (4, 1), (2, 8)]),
    ],
)
def test_plans_are_pinned_since_stored_searches_are_replayed_against_them(setup, expected):
    assert shape(plan_rounds(setup)) == expected


def test_every_plan_narrows_deepens_and_fits_its_budget():
    spaces = [{"x": {"low": 0.0, "high": 1.0}}, *({"x": {"low": 1, "high": high}} for high in (1, 7, 30))]
    for space, seeds, look, resumes in product(spaces, [1, 2, 5, 8, 20], [None, 0.05, 0.3, 0.9], [True, False]):
        for budget in [*range(1, 60, 2), 1000]:
            rounds = plan_rounds(search(space, seeds, budget=budget, first_look=look, resumes=resumes))
            assert sum(costs(rounds, resumes)) <= budget + 1e-9
            assert rounds[-1].fraction == 1 and rounds[-1].seeds <= seeds
            assert rounds[-1].size >= min(2, rounds[0].size) > 0
            assert all(a.size >= b.size and depth(a) < depth(b) for a, b in pairwise(rounds))


def test_a_race_in_an_endless_space_spends_its_whole_budget():
    assert all(sum(costs(plan_rounds(search(budget=budget)))) == budget for budget in range(1, 200))


@pytest.mark.parametrize(("others", "least"), [({"envs": 3}, 3), ({"race": False, "envs": 2}, 16)])
def test_a_budget_too_small_for_one_configuration_is_refused_with_the_least_that_would_do(others, least):
    with pytest.raises(ValueError, match=f"Raise it to {least} or more"):
        plan_rounds(search(budget=least - 1, **others))
    assert plan_rounds(search(budget=least, **others))[0].size == 1


def test_batches_are_few_and_even():
    assert plan_batches(63) == [16, 16, 16, 15]
    assert plan_batches(12) == [12]
    assert all(sum(plan_batches(size)) == size for size in range(500))
