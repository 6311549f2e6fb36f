import json
import random
from pathlib import Path

import numpy as np
import pytest

from sweep.search_spaces.loading import load
from sweep.search_spaces.problems import Place, Refused
from sweep.search_spaces.writing import dump
from sweep.search_spaces.yaml_files import parse
from tests.search_spaces.files import AGENT, FUNCTION, configs, definition, group, problems, write

pytestmark = pytest.mark.usefixtures("in_empty_folder")

CLEAN = AGENT + "params:\n  double: true\ngrid:\n  buffer_size: [100000]\n  tau: [0.001, 0.005]\n"


@pytest.mark.parametrize(
    ("word", "value"),
    [
        *[("4", 4), ("4.0", 4.0), ('"4"', "4"), ("true", True), ("True", True), ("null", None), ("~", None)],
        *[("1e5", 100_000), ("1E+5", 100_000), ("1.0e5", 1e5), ("1e-4", 1e-4), ("1e30", 10**30), (".5", 0.5)],
        *[("1_000", 1000), ("0.000_1", 1e-4), ("64_64", "64_64"), ("010", 10), ("0x10", 16), ("-0", 0)],
        *[("no", "no"), ("none", "none"), ("2024-01-02", "2024-01-02"), ("1:30", "1:30"), ("inf", "inf")],
        *[("!!float 1e5", 1e5), ("!!str 1e5", "1e5"), ('!!int "7"', 7), ("[a.py:f, 64,64]", ["a.py:f", 64, 64])],
    ],
)
def test_a_word_reaches_the_code_with_its_type(word, value):
    assert repr(configs(f"{FUNCTION}params:\n  x: {word}\n")) == repr([{"x": value}])


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "  # größe\n\n"),
        "%YAML 1.2\n---\n" + CLEAN + "---\n",
        CLEAN.replace("ddpg", "DDPG").replace("true", "True"),
        CLEAN.replace("[100000]", "1e5").replace("steps: 1000", "steps: 1e3"),
        CLEAN.replace("Pendulum-v1", "[Pendulum-v1]").replace("steps: 1000", 'steps: "1000"'),
        CLEAN.replace("[0.001, 0.005]", "\n    - 1e-3\n    - 5e-3"),
        CLEAN.replace("double: true", "<<: &shared {double: true}"),
        CLEAN + "vary:\n  # gamma: [0.9]\nscore:\nevaluation: {episodes: 5, count: 20}\n",
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_result(saved):
    assert repr(group(saved.encode())) == repr(group(CLEAN))


def test_names_versions_and_labels_keep_their_spelling():
    loaded = definition(FUNCTION + "name: 007\nversion: 1.10\ngroups:\n  1e5: {configs: [{label: 1e-3}]}\n")
    [only] = loaded.groups
    assert (loaded.name, only.version, only.name, only.axes[0][0].label) == ("007", "1.10", "1e5", "1e-3")


def test_spaces_and_accents_work_in_names_and_paths():
    loaded = load(write(FUNCTION + "results: où ça\ngroups: {größe 学习: {}}\n", "mes essais/été 1.yaml"))
    assert (loaded.name, loaded.groups[0].name, loaded.problems) == ("été 1", "größe 学习", ())
    assert loaded.results == Path("mes essais/où ça").resolve()


def test_own_keys_beat_merged_ones_and_the_first_merge_beats_the_second():
    text = FUNCTION + "configs:\n- &a {x: 1, y: 1}\n- &b {y: 2, z: 2}\n- {x: 3, <<: [*a, *b]}\n"
    assert configs(text)[2] == {"x": 3, "y": 1, "z": 2}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("params: {x: .inf}", "2: params.x is .inf; it must be a finite number."),
        ("grid: {x: [1, [.nan]]}", "2: grid.x[1][0] is .nan; it must be a finite number."),
        ("params: {x: 1e999}", "params.x is 1e999; it must be a finite number."),
        ("params: {x: {1: a}}", "params.x.1 has a key that is not text."),
        ("params: {x: !!set {a}}", "params.x has the tag !!set"),
        ("params: {x: !!timestamp 2024-01-02}", "params.x has the tag !!timestamp"),
        ("params: {x: !!python/name:math.pi ''}", "has the tag !!python/name:math.pi, which is not read"),
        ("params: {x: !!int 0.5}", "has the tag !!int, which does not fit its value"),
        ("params:\n  x: 1\n  x: 2", "4: params.x is given twice, first on line 3."),
        ("params: {x: &loop [*loop]}", "params.x[0] is *loop, but no complete &loop comes before it."),
        ("params: {x:1}", "params.x:1 has no value. Write name: value"),
        ("params: {x: 0,5}", "params.5 has no value."),
        ("params:\n  x=1", "with a space after the colon"),
        ("grid: {x: [0,001, 0,005]}", "grid.x holds 0,001, which could be one number or two."),
        ("grid: {x: [0,9, 0,99]}", "grid.x holds 0,9,"),
        ("grid: {x: [10,000]}", "grid.x holds 10,000,"),
        ("grid:\n  x: 1, 2", "3: grid.x is 1, 2, which could be one value or several."),
        ("steps: 12,000", "it must be a whole number. Write numbers as"),
        ("params:\n  x: “a”", '3: "“a”" holds the typographic character U+201C.'),
        ("params:\n  x: −1", "U+2212"),
        ("params:\n  x: 1e–4", "U+2013"),
        ("params:\n\tx: 1", "3: This is not valid YAML: found character that cannot start any token. Indent with"),
        ("grid:\n  x: [1, 2\n  y: [3]\n", "3: This is not valid YAML"),
        ('params: {x: "\\d+"}', "single quotes"),
        ("---\nseeds: 3", "3: A second document starts here."),
        ("params:\xa0\n  x: 1", "2: This is not valid YAML: found a no-break space."),
        ("params: {x:\xa01}", "U+00A0"),
        ("```\n", "2: This is not valid YAML: found a Markdown fence."),
        ("seeds: \0", "characters that YAML forbids"),
    ],
)
def test_what_is_unclear_or_not_plain_data_gets_one_message(text, message):
    [problem] = problems(FUNCTION + text)
    assert message in problem


def test_a_file_that_is_not_utf8_names_its_line():
    assert problems(b"agent: ddpg\nname: \xe9t\xe9\n") == ["grid.yaml:2: The file is not UTF-8 text. Save it as UTF-8."]


@pytest.mark.parametrize("text", ["", "# nothing\n", "- a\n", "word"])
def test_a_file_without_keys_points_to_init(text):
    [problem] = problems(text)
    assert "sweep init" in problem


def test_a_missing_file_is_refused():
    with pytest.raises(Refused, match=r"gone\.yaml: The file can't be read: No such file"):
        load(Path("gone.yaml"))


def test_text_that_looks_like_a_boolean_is_warned_of_for_a_function():
    [warning] = definition(FUNCTION + "grid:\n  x: [no, 'off']").warnings
    assert str(warning).startswith('grid.yaml:3: grid.x[0] is the text "no". Write false')


def laughs(first, levels):
    lines = (f"  a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 30)}]\n" for n in range(1, levels))
    return f"params:\n  a0: &a0 {first}\n" + "".join(lines)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#" * 2_000_001, "larger than 2 MB"),
        ("params: {x: " + "[" * 100_000, "nested more than 32 deep"),
        ("params: {x: " + "[" * 31 + "1" + "]" * 31 + "}", "nested more than 32 deep"),
        ("params:\n  a0: &a0 1\n" + "".join(f"  a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(40)), "32 deep"),
        (laughs("x" * 200, 12), "more than 250,000 values"),
        (laughs("x" * 500_000, 2), "more than 250,000 values"),
        ("groups:\n" + "".join(f"  g{n}:\n" for n in range(1001)), "the limit is 1,000"),
    ],
    ids=["size", "endless nesting", "nesting", "nesting by aliases", "aliases", "aliases of long text", "groups"],
)
def test_a_file_past_a_limit_is_refused(text, message):
    [problem] = problems((FUNCTION + text).encode())
    assert message in problem


@pytest.mark.parametrize(
    ("name", "text", "kind"),
    [
        ("w.yaml", "name: a\nmethod: grid\ncommand: [x]\nparameters: {lr: {values: [1]}}", "a Weights & Biases sweep"),
        ("w.yaml", "parameters: {lr: {values: [1]}}", "a Weights & Biases sweep"),
        ("z.yml", "CartPole-v1:\n  n_timesteps: !!float 1e5\n  policy: MlpPolicy", "an RL Baselines3 Zoo file"),
        ("h.yaml", "lr: 1\nhydra: {sweeper: {params: {lr: '1,2'}}}", "a Hydra configuration"),
        ("h.yaml", "defaults: [_self_]\nenv: x", "a Hydra configuration"),
        ("t.CSV", "title: a\nlr;tau\n1;2", "a table"),
        ("t.txt", "lr,tau\n1,2\n", "a table"),
    ],
)
def test_another_tools_file_points_to_import(name, text, kind):
    assert problems(text, name) == [f"{name}: This is {kind}, not a sweep file. Convert it with: sweep import {name}"]


def test_python_values_become_plain_data():
    params = {"arch": (np.int64(1), 2), "data": Path("a/b"), "on": np.True_}
    loaded = load({"function": "f:g", "seeds": range(2, 4), "params": params, "grid": {"x": np.array([0.5, 1])}})
    assert json.dumps(loaded.document) == (
        '{"name": "sweep", "function": "f:g", "seeds": [2, 3], '
        '"params": {"arch": [1, 2], "data": "a/b", "on": true}, "grid": {"x": [0.5, 1.0]}}'
    )


@pytest.mark.parametrize("value", [{1, 2}, len, b"x", float("nan"), {1: 2}, [1j]])
def test_python_values_that_json_lacks_are_refused(value):
    [problem] = load({"function": "f:g", "params": {"x": value}}).problems
    assert str(problem).startswith("params.x")


def test_a_mapping_that_holds_itself_is_refused():
    source = {"function": "f:g"}
    source["params"] = source
    with pytest.raises(Refused, match="nested more than"):
        load(source)


WORDS = [
    "",
    " ",
    "1e5",
    "010",
    "null",
    "no",
    "<<",
    "a: b",
    "a,b",
    "#",
    "{x}",
    "*a",
    "é😀",
    "a\nb",
    "“a”",
    "\xa0",
    "'\"\\",
    "-",
]


def random_value(rng, depth=0):
    kind = rng.randrange(6 if depth < 3 else 4)
    if kind == 0:
        return rng.choice([None, True, False, 0, -7, 10**20])
    if kind == 1:
        return rng.choice([1.0, -1.5, rng.random()]) * 10.0 ** rng.randrange(-30, 30)
    if kind < 4:
        return "".join(rng.choices(WORDS, k=rng.randrange(1, 3)))
    values = [random_value(rng, depth + 1) for _ in range(rng.randrange(4))]
    return values if kind == 4 else {rng.choice([*WORDS, "params", "configs"]): value for value in values}


def test_what_is_dumped_is_read_back_with_the_same_types():
    rng = random.Random(0)
    for _ in range(500):
        document, found = {key: random_value(rng) for key in ("params", "configs", "other")}, []
        assert (repr(parse(dump(document), Place("x"), found).plain()), found) == (repr(document), [])
