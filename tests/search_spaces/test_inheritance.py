from pathlib import Path

import pytest

from sweep.search_spaces.expansion import expand
from sweep.search_spaces.loading import load
from tests.search_spaces.files import AGENT, COMMAND, FUNCTION, configs, definition, group, problems, write

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def test_a_group_merges_params_score_and_evaluation_and_replaces_the_rest():
    text = """
        params: {a: 1, b: 1}
        grid: {x: [1, 2]}
        score: {window: 0.5, metric: m}
        evaluation: {episodes: 2, count: 4}
        groups:
          same:
          other: {params: {b: 2}, grid: {y: [3]}, score: {window: 1}, evaluation: {every: 9}, seeds: [7]}
          bare: {grid: null}
        """
    write(AGENT, "base.yaml")
    same, other, bare = definition(text + "extends: base.yaml").groups
    assert (len(expand(same)), same.seeds, same.evaluation) == (2, (0, 1, 2, 3, 4), {"episodes": 2, "count": 4})
    assert [candidate.params for candidate in expand(other)] == [{"a": 1, "b": 2, "y": 3}]
    assert (other.score.window, other.score.metric, other.seeds) == (1, "m", (7,))
    assert other.evaluation == {"episodes": 2, "every": 9}
    assert len(expand(bare)) == 1


def test_another_trainer_drops_what_only_the_first_one_had():
    loaded = group(COMMAND + "args: tyro\nscore: {from: jsonl, window: 1}\ngroups: {g: {function: 'f:g'}}")
    assert (loaded.command, loaded.args, loaded.score.from_, loaded.score.window) == (None, None, None, 1)


def test_a_whole_mapping_replaces_inherited_dotted_names():
    assert configs(FUNCTION + "params: {k.g: 1}\ngroups: {g: {params: {k: {g: 2}}}}") == [{"k": {"g": 2}}]


def test_extends_merges_groups_by_name_and_leaves_name_and_results_behind():
    write(FUNCTION + "name: base\nresults: out\ngroups:\n  a: {grid: {x: [1, 2]}}\n  b: {}", "base.yaml")
    loaded = definition("extends: base.yaml\ngroups:\n  a: {seeds: 2}\n  c: {}")
    assert (loaded.name, loaded.results, [g.name for g in loaded.groups]) == ("grid", None, ["a", "b", "c"])
    first = loaded.groups[0]
    assert (first.seeds, str(expand(first)[1].place("x")), str(first.place("seeds"))) == (
        (0, 1),
        "base.yaml:5",
        "grid.yaml:3",
    )


def test_a_problem_in_an_extended_file_is_placed_there_once():
    write(FUNCTION + "seeds: 0", "shared/base.yaml")
    found = problems("extends: shared/base.yaml\ngroups: {a: {}, b: {}}")
    assert found == ["shared/base.yaml:2: seeds is 0; it must be at least 1."]


def test_paths_stay_relative_to_the_file_that_states_them():
    write("function: train.py:train\nenv: [envs.py:make, Pendulum-v1]\nparams: {note: a.py:b}", "a/b/base.yaml")
    write("extends: b/base.yaml", "a/middle.yaml")
    loaded = group("extends: a/middle.yaml")
    assert (loaded.function, loaded.envs) == ("a/b/train.py:train", ("a/b/envs.py:make", "Pendulum-v1"))
    assert loaded.params == {"note": "a.py:b"}


def test_an_inherited_command_runs_beside_its_own_file():
    write("command: python {here}/t.py {args}", "my base/base.yaml")
    loaded = definition("extends: my base/base.yaml\ngroups: {old: {}, new: {command: python t.py}}")
    assert [(g.command, g.cwd) for g in loaded.groups] == [
        ("python '{here}/my base/t.py' '{args}'", "{here}/my base"),
        ("python t.py", None),
    ]
    assert load(loaded.document, here=loaded.here).groups == loaded.groups


def test_a_circle_of_extends_is_refused():
    write("extends: grid.yaml", "other.yaml")
    [problem] = problems("extends: other.yaml")
    assert problem.startswith("other.yaml:1: extends goes in a circle: grid.yaml → other.yaml → grid.yaml.")


def test_a_long_chain_of_extends_is_refused():
    for n in range(20):
        write(f"extends: {n + 1}.yaml", f"{n}.yaml")
    assert "more than 16 files" in problems("extends: 0.yaml")[0]


def test_a_misspelled_preset_is_named():
    assert problems("extends: ddpg-stdy")[0].endswith("Did you mean ddpg-study?")


BASE = "function: f:g\nparams: {a: 1, k: {g: 1}}\nconfigs: [{c: 1}, {c: 2}]\ngroups: {v1.0: {seeds: 2}, two: {}}\n"


@pytest.mark.parametrize(
    ("edit", "old", "new"),
    [
        ("params.a=1e-2", "a: 1", "a: 0.01"),
        ("params.a=[64, 64]", "a: 1", "a: [64, 64]"),
        ("params.a=x=y", "a: 1", "a: x=y"),
        ("params.k.h=2", "g: 1", "g: 1, h: 2"),
        ("params.algo.lr=2", "g: 1}", "g: 1}, algo.lr: 2"),
        ("configs[1].c=3", "c: 2", "c: 3"),
        ("configs.1.d.e=3", "c: 2", "c: 2, d.e: 3"),
        ("groups.v1.0.seeds=[4]", "seeds: 2", "seeds: [4]"),
        ("groups.two.grid.x=[1,2]", "two: {}", "two: {grid: {x: [1, 2]}}"),
        ("version=1.10", "groups", "version: '1.10'\ngroups"),
        ("configs=null", "configs: [{c: 1}, {c: 2}]", ""),
    ],
)
def test_set_acts_as_that_edit_of_the_file(edit, old, new):
    assert definition(BASE, sets=[edit]).document == definition(BASE.replace(old, new)).document


def test_set_edits_one_use_of_an_anchor():
    text = FUNCTION + "groups: {a: &g {params: {x: 1}}, b: *g}"
    assert [g.params for g in definition(text, sets=["groups.b.params.x=2"]).groups] == [{"x": 1}, {"x": 2}]


def test_set_reaches_what_is_inherited_and_can_choose_it():
    sets = ["search.budget=7", "search.space.k.g.low=1", "search.space.k.g.high=2", "extends=ddpg-search"]
    loaded = group("seeds: 3", sets=sets)
    assert (loaded.search.budget, loaded.search.space["k.g"].high, "tau" in loaded.search.space) == (7, 2, True)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ("seeds", "--set seeds is not PATH=VALUE"),
        ("seeds=0", "--set seeds: seeds is 0; it must be at least 1."),
        ("parms.a=1", "--set parms.a: parms is not a key of a sweep file. Did you mean params?"),
        ("groups.twoo.seeds=1", "there is no group twoo. Did you mean two?"),
        ("configs[2].c=1", "configs is a list of 2"),
        ("function.x=1", "which has no keys"),
        ("params.a=[1", "--set params.a: This is not valid YAML"),
        ("grid.x=1,2", "could be one value or several"),
    ],
)
def test_a_bad_set_names_the_flag(edit, message):
    [problem] = problems(BASE, sets=[edit])
    assert message in problem


def test_min_seeds_raises_each_group_and_keeps_listed_seeds():
    text = FUNCTION + "seeds: 2\ngroups: {few: , many: {seeds: 5}, listed: {seeds: [42, 1]}}"
    loaded = definition(text, min_seeds=4)
    assert [g.seeds for g in loaded.groups] == [(0, 1, 2, 3), (0, 1, 2, 3, 4), (42, 1, 0, 2)]
    assert load(loaded.document, here=Path()).groups == loaded.groups
    assert len(group(FUNCTION, min_seeds=2).seeds) == 5
    assert len(group(FUNCTION, min_seeds=6).seeds) == 6
    assert "--min-seeds is 0" in problems(FUNCTION, min_seeds=0)[0]
