import pytest

from sweep.search_spaces.loading import load
from sweep.search_spaces.problems import Refused
from sweep.search_spaces.spaces import Dimension, parse_space


@pytest.mark.parametrize(
    ("written", "dimension"),
    [
        ([1, 1.0, True, [64], 1], Dimension(choices=(1, 1.0, True, [64]))),
        ("relu", Dimension(choices=("relu",))),
        ({"choices": [None, {"a": 1}]}, Dimension(choices=(None, {"a": 1}))),
        ({"low": 0, "high": 1}, Dimension(low=0, high=1, integer=True)),
        ({"low": 0, "high": 1.0}, Dimension(low=0.0, high=1.0)),
        ({"low": 1e-5, "high": 1, "log": True}, Dimension(low=1e-5, high=1.0, log=True)),
        ({"low": 8, "high": 512, "log": True, "step": 1}, Dimension(low=8, high=512, log=True, integer=True)),
        ({"low": 0, "high": 1, "step": 0.25}, Dimension(low=0.0, high=1.0, step=0.25)),
        ({"low": 0.1, "high": 0.3, "step": 0.1}, Dimension(low=0.1, high=0.3, step=0.1)),
        ({"low": 1, "high": 10, "step": 4}, Dimension(low=1, high=9, step=4, integer=True)),
    ],
)
def test_each_kind_of_dimension(written, dimension):
    assert repr(parse_space({"x": written})["x"]) == repr(dimension)


def test_conditions_come_after_what_they_depend_on():
    space = parse_space(
        {
            "c": {"choices": [1], "when": {"b": [1, 2], "fixed": "on"}},
            "b": {"choices": [1, 2, 3], "when": {"a": [64, 64]}},
            "a": [[64, 64], 64],
        }
    )
    assert [(name, dimension.when) for name, dimension in space.items()] == [
        ("a", {}),
        ("b", {"a": ([64, 64],)}),
        ("c", {"b": (1, 2), "fixed": ("on",)}),
    ]


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ([], "x is empty"),
        ({"low": 1}, "needs either choices, or both low and high"),
        ({"min": 1, "high": 2}, "x.min is not a key of a dimension. Write low."),
        ({"choices": [1], "low": 1}, "has both choices and low"),
        ({"low": 2, "high": 1}, "has low 2 above high 1"),
        ({"low": 0, "high": 1, "log": True}, "above 0 on a log scale"),
        ({"low": 1, "high": 9, "log": True, "step": 2}, "has both log and step"),
        ({"low": 0, "high": 1, "step": 2}, "at most the distance"),
        ({"low": 0.9, "high": 1, "log": True, "near": 1}, "x.near is 1; it must be below low or above high"),
        ({"low": 0.9, "high": 0.99, "log": False, "near": 1}, "has log: false, but near is a log scale"),
        ({"low": 2, "high": 8, "step": 2, "powers_of": 2}, "has step and powers_of. Keep one."),
        ({"low": 33, "high": 63, "powers_of": 2}, "has no power of 2 from 33 to 63"),
        ({"low": 0, "high": 8, "powers_of": 2}, "above 0 on a log scale"),
        ({"low": 1, "high": 8, "powers_of": 1}, "x.powers_of is 1; it must be at least 2"),
        ({"low": True, "high": 2}, "x.low is true; it must be a number"),
        ({"choices": [1], "when": {"y": "c"}}, 'one of the choices of y: ["a", "b"]'),
        ({"choices": [1], "when": {"x": 1}}, "depends on itself"),
    ],
)
def test_a_bad_dimension_is_refused(written, message):
    with pytest.raises(Refused) as refusal:
        parse_space({"x": written, "y": ["a", "b"]})
    assert message in str(refusal.value)


def test_agents_in_a_space_are_in_lower_case():
    space = {"agent": ["DDPG", "TD3"], "x": {"choices": [1], "when": {"agent": "Td3"}}}
    loaded = load({"env": "A", "steps": 1, "search": {"space": space}})
    found = loaded.groups[0].search.space
    assert (loaded.problems, found["agent"].choices, found["x"].when) == ((), ("ddpg", "td3"), {"agent": ("td3",)})
