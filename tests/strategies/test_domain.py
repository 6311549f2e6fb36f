import random
from collections import Counter
from statistics import median

import pytest

from sweep.search_spaces.spaces import canonical, parse_space
from sweep.strategies.domain import Domain

MIXED = {
    "real": {"low": -1.0, "high": 1.0},
    "narrow": {"low": 0.99999, "high": 0.999991, "log": True},
    "log": {"low": 1e-8, "high": 1.0, "log": True},
    "whole": {"low": 1, "high": 3},
    "size": {"low": 1, "high": 1_000_000, "log": True},
    "stepped": {"low": 0.0, "high": 0.35, "step": 0.1},
    "constant": {"low": 0.5, "high": 0.5},
    "gamma": {"low": 0.0, "high": 0.999999, "log": True, "near": 1},
    "short": {"low": 1, "high": 9, "log": True, "near": 9.1},
    "power": {"low": 1e-9, "high": 1e9, "powers_of": 3},
    "choice": [[64, 64], {"a": 1}, None, 1, 1.0, True, "1"],
}


def domain(space, **fixed):
    return Domain(parse_space(space), fixed)


def test_every_kind_of_dimension_gives_its_own_values_evenly():
    mixed, rng = domain(MIXED), random.Random(0)
    drawn = [mixed.decode([rng.random() for _ in MIXED]) for _ in range(600)]
    column = {name: [values[name] for values in drawn] for name in MIXED}
    assert set(column["stepped"]) == {0.0, 0.1, 0.2, 0.3}
    assert set(map(canonical, column["choice"])) == set(map(canonical, MIXED["choice"]))
    assert all(160 < count < 240 for count in Counter(column["whole"]).values())
    assert {type(value) for value in column["whole"] + column["size"]} == {int}
    assert 3e-5 < median(column["log"]) < 3e-4 and 300 < median(column["size"]) < 2000
    assert len(set(column["narrow"])) > 550


def test_a_decoded_point_is_in_the_space_and_encodes_to_the_same_configuration():
    mixed, rng = domain(MIXED), random.Random(1)
    for _ in range(200):
        values = mixed.decode([rng.choice([0, 1, rng.random()]) for _ in MIXED])
        assert mixed.holds(values)
        assert canonical(mixed.decode(mixed.encode(values))) == canonical(values)


def test_a_name_exists_only_while_its_conditions_hold():
    space = {
        "beta": {"choices": [1, 2], "when": {"alpha": 0.6}},
        "alpha": {"choices": [0.4, 0.6], "when": {"prioritized": True}},
        "prioritized": [False, True],
        "tau": {"low": 0.0, "high": 1.0, "when": {"agent": "sac"}},
    }
    assert domain(space, agent="dqn", alpha=0.6).listing == [
        {"prioritized": False},
        {"prioritized": True, "alpha": 0.4},
        {"prioritized": True, "alpha": 0.6, "beta": 1},
        {"prioritized": True, "alpha": 0.6, "beta": 2},
    ]
    assert domain(space, agent="sac").listing is None


@pytest.mark.parametrize(
    ("values", "held"),
    [
        ({"n": 4, "tau": 0.5}, True),
        ({"n": 4}, True),  # tau has joined the space since, and the group's value lies inside
        ({"tau": 0.5}, False),  # n has joined, and has no value
        ({"n": 4, "gamma": 0.9}, True),  # gamma has left, and is now fixed at this value
        ({"n": 4, "gamma": 0.8}, False),
        ({"n": 5}, False),
        ({"n": 10}, False),
        ({"n": "4"}, False),
        ({"n": 4, "tau": True}, False),
    ],
)
def test_which_earlier_proposals_an_edited_space_still_holds(values, held):
    space = {"n": {"low": 2, "high": 8, "step": 2}, "tau": {"low": 0.0, "high": 1.0}}
    assert domain(space, tau=0.1, gamma=0.9).holds(values) is held


def test_near_spreads_the_distance_from_its_number_evenly_in_the_logarithm():
    below = domain({"gamma": {"low": 0.9, "high": 0.9999, "log": True, "near": 1}})
    assert [below.decode([third / 3])["gamma"] for third in range(4)] == [0.9, 0.99, 0.999, 0.9999]
    assert below.encode({"gamma": 0.99}) == [pytest.approx(1 / 3)] and below.encode({"gamma": 1.0}) == [None]
    above = domain({"x": {"low": 1.001, "high": 1.1, "near": 1}})
    assert above.decode([0.5]) == {"x": 1.01}


@pytest.mark.parametrize(
    ("low", "high", "base", "expected"),
    [
        (32, 256, 2, [32, 64, 128, 256]),
        (20, 127, 2, [32, 64]),
        (0.25, 2, 2, [0.25, 0.5, 1.0, 2.0]),
        (1e-5, 1e-3, 10, [1e-5, 1e-4, 1e-3]),
        (1000, 1000, 10, [1000]),
    ],
)
def test_powers_are_in_order_and_each_owns_an_equal_part(low, high, base, expected):
    powers = domain({"n": {"low": low, "high": high, "powers_of": base}})
    assert canonical(powers.listing) == canonical([{"n": value} for value in expected])
    middles = [[(index + 0.5) / len(expected)] for index in range(len(expected))]
    assert list(map(powers.encode, powers.listing)) == middles
    assert not powers.holds({"n": expected[0] * 1.5})
