import random

import pytest

from sweep.planning.plan import Selection, make_plan
from sweep.report import terminal
from sweep.report.labels import Labels, as_yaml
from sweep.report.plots import catalog
from sweep.report.shortening import shorten_apart
from sweep.search_spaces.loading import load
from tests.analysis.sweeps import TRAINER, config, race, sweep
from tests.report.awkward import MARKUP, of_configs


def test_texts_that_differ_in_the_middle_keep_what_differs():
    paths = [f"/data/experiments/maps/{name}/seeded/version-2/level.json" for name in ("maze", "cliff")]
    assert [("maze" in short, "cliff" in short) for short in shorten_apart(paths, 20).values()] == [
        (True, False),
        (False, True),
    ]


def test_a_word_that_tells_two_texts_apart_is_not_cut_down_to_its_last_letter():
    texts = [f"prioritized replay with a long warm up and {word} target updates" for word in ("small", "large")]
    for width in range(24, 60):
        small, large = shorten_apart(texts, width).values()
        assert ("small" in small, "large" in large) == (True, True), width


def test_shortened_texts_fit_and_are_never_equal():
    rng = random.Random(0)
    for _ in range(200):
        base, width = rng.choices("ab_ 1", k=rng.randint(5, 90)), rng.randint(8, 40)
        texts = {"".join(rng.choice("xy2") if rng.random() < 0.1 else char for char in base) for _ in range(12)}
        short = shorten_apart(sorted(texts), width)
        assert len(set(short.values())) == len(texts)
        assert max(map(len, short.values())) <= width


def test_long_labels_stay_apart_in_the_terminal_and_in_figures():
    group = of_configs([config(f"{'shared words ' * 5}{name}{' and more' * 8}", x=name) for name in ("cat", "dog")])
    view = catalog.views(group)[0]
    assert ["cat" in view.labels.legend(each.key) for each in group.configs] == [True, False]
    table = [line.split("  ")[1] for line in terminal.summary(sweep(group), 50).splitlines() if line.startswith("  sh")]
    assert len(set(table)) == 2


def test_a_searchs_configurations_are_named_by_their_first_values():
    searched = race()
    names = [Labels(searched).name(each.key) for each in searched.configs]
    assert names[0] == "baseline"
    assert len(set(names)) == 40
    assert all(name.startswith("lr_actor=") and " tau=" in name and name.endswith(" …") for name in names[1:])


def test_long_names_are_abridged_and_not_replaced_by_keys():
    prefix = "/a/very/long/folder/that/every/value/has/in/common"
    configs = [config(env_kwargs={"map_file": f"{prefix}/{x}/{prefix}"}, lr=0.1) for x in ("maze", "cliff")]
    names = [Labels(of_configs(configs)).name(each.key) for each in configs]
    assert [(name[:9], "maze" in name) for name in names] == [("map_file=", True), ("map_file=", False)]
    assert max(map(len, names)) < 40


@pytest.mark.parametrize(
    "value",
    [0.1 + 0.2, 1e-05, 1e22, 4.0, "4", "1e5", "no", "", "a: b #c", "x\n\\y\x1b", MARKUP, "学習", None, True],
)
def test_the_values_to_copy_load_as_they_were(value, tmp_path):
    params = {"plain": value, "list": [value, 1], "nested": {"in side": value}}
    (tmp_path / "s.yaml").write_text(f"function: t.py:t\n{as_yaml(TRAINER, params)}", encoding="utf-8")
    assert repr(load(tmp_path / "s.yaml").document["params"]) == repr(params)


@pytest.mark.parametrize("agent", ["ddpg", "td3", "sac", "dqn", "ppo", "a2c"])
def test_an_agents_values_to_copy_give_the_same_configuration(agent, tmp_path):
    def config_of(text):
        env = "CartPole-v1" if agent == "dqn" else "Pendulum-v1"
        (tmp_path / "s.yaml").write_text(f"env: {env}\nsteps: 100000\n{text}", encoding="utf-8")
        plan = make_plan(Selection(tmp_path / "s.yaml", tmp_path / "results"))
        assert (plan.problems, plan.warnings) == ([], [])
        return next(iter(plan.groups[0].entries.values())).config

    first = config_of(f"agent: {agent}\nparams: {{learning_rate: {1 / 3000}}}")
    assert config_of(as_yaml(first.trainer, first.params)).key == first.key
