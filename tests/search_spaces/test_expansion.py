import itertools
import random

import pytest

from sweep.search_spaces.expansion import apply_overrides, baseline, expand, with_values
from sweep.search_spaces.groups import count_runs
from sweep.search_spaces.loading import load
from tests.search_spaces.files import AGENT, COMMAND, FUNCTION, configs, definition, group, problems

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def rows(text):
    return [tuple(params.values()) for params in configs(text)]


def test_configs_grid_and_vary_multiply():
    text = FUNCTION + "params: {a: 0, b: 0, c: 0, d: 0}\nconfigs: [{a: 1}, {}]\ngrid: {b: [2]}\nvary: {c: [3, 0], d: 4}"
    assert rows(text) == [(1, 2, 0, 0), (1, 2, 3, 0), (1, 2, 0, 4), (0, 2, 0, 0), (0, 2, 3, 0), (0, 2, 0, 4)]


def test_names_on_one_axis_change_together():
    assert rows(FUNCTION + 'grid: {"a, b": [[1, 2], [3, [4]]], c: [5]}') == [(1, 2, 5), (3, [4], 5)]


def test_a_list_in_params_or_configs_is_one_value():
    assert rows(FUNCTION + "params: {a: [1, 2]}\nconfigs: [{b: [3, 4]}]") == [([1, 2], [3, 4])]


def test_equal_looking_values_stay_apart_and_true_duplicates_merge():
    values = [x for [x] in rows(FUNCTION + 'grid: {x: [4, 4.0, "4", true, 1, null, 4e0]}')]
    assert repr(values) == "[4, 4.0, '4', True, 1, None]"


def test_a_merged_duplicate_keeps_its_label():
    [only] = expand(group(FUNCTION + "configs: [{a: 1, b: 2}, {b: 2, a: 1, label: mine}]"))
    assert (only.params, only.label) == ({"a": 1, "b": 2}, "mine")


def test_include_follows_exclude():
    text = FUNCTION + "grid: {a: [1, 2], b: [1, 2]}\nexclude: [{a: 1}]\ninclude: [{a: 1, b: 2}, {a: 2, b: 1}]"
    assert rows(text) == [(2, 1), (2, 2), (1, 2)]


@pytest.mark.parametrize(
    ("trainer", "axis", "dropped", "kept"),
    [
        (FUNCTION, "[1, 1.0, true]", "1", [1.0, True]),
        (AGENT, "[1, 1.0, true]", "1", [True]),
        (FUNCTION, "[1, 2, 3]", "[1, 3]", [2]),
        (FUNCTION, "[64, [64, 64], [64]]", "[64, 64]", [64, [64]]),
        (FUNCTION, "[[1], [2], [3]]", "[[1], [3]]", [[2]]),
        (FUNCTION, "[null, 0]", "null", [0]),
    ],
)
def test_what_exclude_matches(trainer, axis, dropped, kept):
    assert repr([x for [x] in rows(f"{trainer}grid: {{x: {axis}}}\nexclude: {{x: {dropped}}}")]) == repr(kept)


def test_a_dotted_name_reaches_into_a_value_without_changing_its_neighbours():
    text = FUNCTION + "params: {k.j: 0, k: {g: 1, h: 2}}\nvary: {k.g: [3, 4]}\nexclude: [{k.g: 4}]"
    assert configs(text) == [{"k": {"g": 1, "h": 2, "j": 0}}, {"k": {"g": 3, "h": 2, "j": 0}}]


def test_a_commands_names_are_flat_and_verbatim():
    text = COMMAND + "params: {algo: sac, algo.lr: 1, env.id: x, +a/b@c: 2}\ngrid: {agent: [DQN]}"
    assert configs(text) == [{"algo": "sac", "algo.lr": 1, "env.id": "x", "+a/b@c": 2, "agent": "DQN"}]


def test_agents_on_an_axis_are_in_lower_case_and_the_files_own_is_no_duplicate():
    text = AGENT + "vary: {agent: [DDPG, TD3, Sac]}\nexclude: [{agent: SAC}]"
    assert configs(text) == [{"agent": "ddpg"}, {"agent": "td3"}]


def test_overrides_apply_in_order_and_match_the_values_before_them():
    loaded = group("""
        agent: DQN
        env: [A, B, C]
        steps: 10
        grid: {x: [1]}
        overrides:
          - {when: {env: [A, B]}, steps: 20, params: {x: 2, k.g: 1}}
          - {when: {env: B, agent: dqn, x: 1}, steps: 30, params: {k.h: 2}}
        """)
    [candidate] = expand(loaded)
    found = [apply_overrides(loaded, candidate, env) for env in loaded.envs]
    assert [(local.params, steps) for local, steps in found] == [
        ({"x": 2, "k": {"g": 1}}, 20),
        ({"x": 2, "k": {"g": 1, "h": 2}}, 30),
        ({"x": 1}, 10),
    ]
    assert found[0][0].place("x").path == "overrides[0].params.x"


def test_steps_may_come_from_overrides_alone_if_every_environment_has_some():
    text = "agent: dqn\nenv: [A, B]\noverrides:\n- {when: {env: A}, steps: 1}\n"
    assert "needs steps" in problems(text)[0]
    assert problems(text + "- {when: {env: B}, steps: 2}") == []


def test_a_match_that_can_never_hold_is_warned_of():
    [warning] = definition(AGENT + "overrides: [{when: {env: Pendulum-v0}, steps: 5}]").warnings
    assert warning.message.endswith('is "Pendulum-v0", which matches no run. Did you mean Pendulum-v1?')


def test_a_shared_match_need_fit_only_one_group():
    assert not definition(FUNCTION + "exclude: [{a: 1}]\ngroups: {x: {grid: {a: [1, 2]}}, y: {}}").warnings


def test_a_proposal_is_laid_over_params_unless_excluded():
    loaded = group(FUNCTION + "params: {k: {h: 1}}\nsearch:\n  space: {k.g: [1, 2, 3]}\nexclude: [{k.g: 1}]")
    candidate = with_values(loaded, {"k.g": 3})
    assert (candidate.params, candidate.place("k", "g").path) == ({"k": {"h": 1, "g": 3}}, "search.space.k.g[2]")
    assert with_values(loaded, {"k.g": 1}) is None
    assert baseline(loaded).params == {"k": {"h": 1}}


def test_values_keep_their_places_down_to_list_items():
    loaded = group("""
        function: f:g
        params:
          arch: &arch
            - 64
            - 32
        grid:
          "size, other":
            - [1, *arch]
        """)
    [candidate] = expand(loaded)
    places = [candidate.place("size"), candidate.name_place("size"), candidate.place("other", 1), candidate.place("x")]
    assert [(place.line, place.path) for place in places] == [
        (8, "grid.size, other[0][0]"),
        (7, "grid.size, other"),
        (5, "grid.size, other[0][1][1]"),
        (2, "params.x"),
    ]


def test_a_random_grid_is_its_filtered_product_and_never_exceeds_its_count():
    rng = random.Random(0)
    for _ in range(100):
        grid = {name: [9, *rng.choices(range(4), k=rng.randrange(1, 4))] for name in "abc"}
        exclude = [{name: rng.randrange(4) for name in rng.sample("abc", rng.randrange(1, 3))} for _ in range(2)]
        [loaded] = load({"function": "f:g", "seeds": 1, "grid": grid, "exclude": exclude}).groups
        everything = [dict(zip("abc", row, strict=True)) for row in dict.fromkeys(itertools.product(*grid.values()))]
        wanted = [params for params in everything if not any(part.items() <= params.items() for part in exclude)]
        assert [candidate.params for candidate in expand(loaded)] == wanted
        assert len(wanted) <= count_runs(loaded.source)


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("grid:\n" + "".join(f"  x{n}: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]\n" for n in range(12)), "5,000,000,000,000"),
        ("seeds: 1e12", "1,000,000,000,000"),
        ("seeds: 250001\nenv: [a, b]\ngroups: {x: {}, y: {}}", "1,000,004"),
        ("search: {space: {x: [1]}, budget: 1e6}", "1,000,010"),
    ],
)
def test_too_many_runs_are_refused_from_their_count(text, count):
    [problem] = problems(FUNCTION + text)
    assert f"The sweep has {count} runs; the limit is 1,000,000." in problem


def test_exactly_a_million_runs_are_allowed():
    assert problems(FUNCTION + f"seeds: 1000\ngrid: {{x: {list(range(1000))}}}") == []
