import pytest

from sweep.search_spaces.structure import SettleKeys
from tests.search_spaces.files import FUNCTION, definition, group, problems

pytestmark = pytest.mark.usefixtures("in_empty_folder")


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("", {}, None),
        ("settle: false", {}, None),
        ("settle: true", {}, SettleKeys(None, 40)),
        ("settle: {}", {}, SettleKeys(None, 40)),
        ("settle: false", {"settle": True}, SettleKeys(None, 40)),
        ("settle: {within: 2, seeds: 9}", {"settle": True}, SettleKeys(2, 9)),
        ("settle: true", {"sets": ["settle.within=0.5"]}, SettleKeys(0.5, 40)),
    ],
)
def test_the_key_and_the_flag(text, options, expected):
    assert group(FUNCTION + text, **options).settle == expected


def test_a_group_keeps_the_files_tolerance_unless_it_turns_settling_off():
    groups = "groups: {a: {settle: {seeds: 9}}, b: {settle: true}, c: {settle: false}, d: {settle: null}}"
    loaded = definition(f"{FUNCTION}settle: {{within: 2}}\n{groups}")
    assert [each.settle for each in loaded.groups] == [SettleKeys(2, 9), SettleKeys(2, 40), None, None]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("settle: {within: 0}", "grid.yaml:2: settle.within is 0"),
        ("settle: {within: 5%}", "grid.yaml:2: settle.within is"),
        ("settle: {seeds: 4}", "settle.seeds is 4; it must be at least 5"),
        ("settle: {tolerance: 1}", "Write within."),
        ("settle: 40", "grid.yaml:2: settle is 40"),
        ("within: 1", "It goes under settle."),
        ("settle: {seeds: 1e9}", "1,000,000"),
    ],
)
def test_a_mistake_is_refused(text, words):
    [problem] = problems(FUNCTION + text)
    assert words in problem


def test_over_several_environments_a_tolerance_in_the_scores_own_units_is_refused():
    envs = f"{FUNCTION}env: [A, B]\n"
    [problem] = problems(envs + "settle: {within: 25}")
    assert "grid.yaml:3: settle.within is 25, but over several environments each score is scaled" in problem
    assert group(envs + "settle: {within: 0.05}").settle.within == 0.05
    assert group(envs + "per_env: true\nsettle: {within: 25}").settle.within == 25
