import subprocess
import sys
from dataclasses import replace

import pytest

from sweep.analysis.groups import overall
from sweep.model import Scoring, Trainer
from sweep.report import best, documents, terminal
from sweep.report.labels import Labels
from sweep.search_spaces.problems import Refused
from tests.analysis.sweeps import FAILED, NAN, PENDING, config, grid, group, key, race, sweep
from tests.report.awkward import GROUPS, of_configs

LOW, CLOSE, HIGH = [-2, -1, 0, 1, 2], [-0.4, 0.6, 1.6, 2.6, 3.6], [8, 9, 10, 11, 12]


def said(*groups):
    return " ".join(terminal.summary(sweep(*groups)).split())


def names(configs, **more):
    labels = Labels(of_configs(configs, **more))
    return [labels.name(each.key) for each in configs]


def test_an_open_question_is_a_sentence_a_table_and_what_to_do():
    assert terminal.summary(sweep(group({"slow": LOW, "fast": CLOSE}))).splitlines() == [
        "fast leads (1.60, 95% interval -0.36 to 3.56, 5 seeds), but can't be told from",
        "slow. On fewer than 10 seeds this is a rough verdict.",
        "",
        "  configuration  name  seeds  mean   95% interval   IQM  worst    sd",
        "  fast           fast      5  1.60  -0.36 to 3.56  1.60  -0.40  1.58  leader",
        "  slow           slow      5  0.00  -1.96 to 1.96  0.00  -2.00  1.58  contender",
        "  Score: the number that each run gave; higher is better.",
        "  Only two configurations have several seeds, so an interval may miss a rare",
        "  failure.",
        "",
        "To find a winner, --settle adds seeds to the best few. If the differences are as",
        "they look, that takes about 20 more runs, and at most 70:",
        "  sweep run demo.yaml --settle",
    ]


@pytest.mark.parametrize(
    ("scores", "present", "absent"),
    [
        (
            {"a": [1], "b": [2]},
            ["no interval and no verdict", "from 8 to 78 more runs", "--settle"],
            ["95%", "contender"],
        ),
        ({"a": LOW[:3], "b": HIGH[:3]}, ["too few to name a winner", "8.00, 9.00, 10.00"], ["wins", "IQM", "rough"]),
        ({"a": LOW[:3], "b": HIGH}, ["5 seeds), but another configuration has 3 seeds"], ["wins"]),
        ({"a": LOW, "b": HIGH}, ["b wins", "rough", "sweep confirm demo.yaml"], ["--settle"]),
        ({"a": LOW * 2, "b": HIGH * 2}, ["b wins"], ["rough"]),
        ({"a": LOW, "b": LOW[::-1]}, ["to its limit of 40 seeds"], ["wins"]),
        (
            {"a": LOW, "b": [NAN] * 3 + [90, 99]},
            ["a leads", "b has a better mean, but diverged in 3 of 5"],
            ["--settle"],
        ),
        ({"a": [1] * 5, "b": [NAN] * 5}, ["from b (which diverged in 5 of 5 runs)"], ["--settle"]),
        ({"a": [NAN, 90, 91, 92, 93], "b": LOW}, ["a wins", "It diverged in 1 of 5 runs."], []),
        ({"a": HIGH, "b": [PENDING] * 5}, ["leads so far", "5 runs still to finish"], ["wins"]),
        ({"a": HIGH, "b": [FAILED] * 5}, ["the runs of b failed", "5 runs failed"], ["wins"]),
        ({"a": [NAN], "b": [NAN]}, ["No leader: every run diverged."], ["sweep"]),
        ({"a": [[1, 2]] * 2, "b": [[1, 2], [1, 3]]}, ["Every seed of a gave the same curve"], []),
    ],
)
def test_the_summary_claims_no_more_than_the_seeds_show(scores, present, absent):
    text = said(group(scores))
    assert [phrase for phrase in present if phrase not in text] == []
    assert [phrase for phrase in absent if phrase in text] == []


def test_flattering_scores_are_warned_of():
    assert "best value overstates" in said(group({"a": [[1, 2]]}, scoring=Scoring(reduce="best")))
    assert "5 runs never reached 5." in said(GROUPS["speed"]())
    assert "leaves out y" in said(GROUPS["an environment to come"]())


def test_the_fresh_estimate_is_the_one_to_quote():
    text = said(group({"a": LOW, "b": HIGH}, fresh={"a": LOW, "b": CLOSE}, baseline="a"))
    assert "On 5 fresh seeds it scores 1.6 (95% interval -0.4 to 3.6): quote this figure." in text
    assert "can't be told from the baseline (+1.6, 95% interval -0.7 to +3.9)" in text
    assert "sweep confirm" not in text


def test_a_leader_that_diverges_on_fresh_seeds_has_no_figure_to_quote():
    text = said(group({"a": LOW, "b": HIGH}, fresh={"a": LOW, "b": [NAN, NAN, NAN, 9, 9]}, baseline="a"))
    assert "On fresh seeds it diverged in 3 of 5 runs, so there is no figure to quote." in text
    assert "quote this" not in text


def test_lost_runs_are_told_of_though_their_rows_are_cut():
    text = said(group({f"c{i}": [i, i + 3] for i in range(20)} | {"lost": [NAN, NAN], "broken": [FAILED, 1]}))
    assert "broken" not in text
    assert "Diverged runs (2) count at the group's worst score" in text
    assert "Failed runs (1) are left out." in text


def test_a_mistyped_metric_is_named_and_no_training_is_advised():
    text = said(group({"a": [[1, 2]]}, scoring=Scoring(metric="retrun")))
    assert "never recorded 'retrun'. It recorded only return. Did you mean score.metric: return?" in text
    assert "sweep run" not in text


def test_a_command_keeps_a_chosen_group_and_raises_its_seeds_once():
    results = sweep(group({"a": [1]}, name="speed"), reference="'my file.yaml' --min-seeds 1 --results out")
    assert terminal.summary(results).endswith("sweep run 'my file.yaml' --results out --group speed --min-seeds 5")


def test_commands_name_the_group_and_none_is_offered_for_imported_runs():
    assert "sweep run demo.yaml --group 'my group' --min-seeds 5" in said(group({"a": [1]}, name="my group"), grid())
    assert "sweep " not in said(GROUPS["imported"]())


def test_500_configurations_fit_a_screen_with_the_baseline():
    lines = terminal.summary(sweep(group({f"c{i}": [i, i + 3] for i in range(500)}, baseline="c0"))).splitlines()
    assert len(lines) <= 24
    assert any(line.endswith("baseline") for line in lines)
    assert any("489 more configurations" in line for line in lines)


def test_a_race_shows_its_rounds_and_its_leaders_values():
    text = said(race())
    assert "40 × 1 seed → 10 × 3 seeds → 3 × 8 seeds" in text
    assert f"The leader has lr_actor={overall(race()).leader.config.params['lr_actor']!r} " in text


def test_scores_that_differ_in_the_fifth_digit_are_printed_apart():
    assert "0.99912" in said(group({"a": [0.99911, 0.99913], "b": [0.99901, 0.99903]}))


def test_control_codes_are_shown_and_not_obeyed():
    assert r"\x1b[2J\nx" in terminal.summary(sweep(group({"\x1b[2J\nx": [2], "b": [1]})))


def test_names_hold_only_what_differs_and_keep_types_apart():
    assert names([config(a=x, b=1) for x in (4, 4.0, "4", True, None)]) == ["a=4", "a=4.0", 'a="4"', "a=true", "a=null"]
    assert names([config(kw={"g": g, "h": 0}) for g in (1e-3, 8e-4)]) == ["kw.g=1e-3", "kw.g=8e-4"]
    assert names([config(a=a) for a in (0.12345671, 0.12345672)]) == ["a=0.12345671", "a=0.12345672"]
    assert len(set(names([config("same", a=1), config("same", a=2)]))) == 2


def test_one_change_at_a_time_is_named_by_its_change():
    configs = [config(a=1, b=1), config(a=2, b=1), config(a=1, b=3)]
    assert names(configs, baseline=configs[0].key) == ["baseline", "a=2", "b=3"]


def test_two_agents_defaults_are_not_differences():
    ddpg, td3 = config(trainer=Trainer("agent", "ddpg"), tau=1), config(trainer=Trainer("agent", "td3"), tau=2, delay=2)
    assert names([replace(ddpg, identity={}), replace(td3, identity={})]) == ["agent=ddpg", "agent=td3"]


def test_the_json_report_has_an_entry_per_environment_and_one_over_all():
    scores = {"a": {"x": LOW, "y": [*LOW[:4], FAILED]}, "b": {"x": HIGH, "y": [NAN, *HIGH[1:]]}}
    x, y, both = documents.report_json(sweep(group(scores)))["groups"]
    assert [(e["env"], e["leader"], e["winner"]) for e in (x, y, both)] == [
        ("x", key("b"), key("b")),
        ("y", key("b"), None),
        ("*", key("b"), None),
    ]
    first = {"config": key("b"), "params": {"name": "b"}, "n": 5, "mean": 10, "iqm": 10, "worst": 8, "contender": True}
    assert first.items() <= x["configs"][0].items()
    assert x["configs"][0]["ci"] == pytest.approx([8.03676, 11.96324])
    assert x["configs"][0]["sd"] == pytest.approx(2.5**0.5)
    assert [(c["diverged"], c["missing"], c["eliminated"]) for c in y["configs"]] == [(1, 0, False), (0, 1, False)]


def test_best_gives_tuning_and_fresh_side_by_side():
    choice = best.choose(sweep(group({"a": LOW, "b": HIGH}, fresh={"b": [7]})))
    assert best.best_json(choice) == {
        "group": "main",
        "env": None,
        "config": key("b"),
        "params": {"name": "b"},
        "winner": True,
        "settled": None,
        "tuning": {"n": 5, "mean": 10, **dict.fromkeys(["ci", "interval"], pytest.approx([8.03676, 11.96324]))},
        "fresh": {"n": 1, "mean": 7, "ci": None, "interval": None},
        "why": None,
    }
    assert best.describe(choice).endswith("\n  name: b")


def test_best_takes_the_best_comparable_leader_and_says_why():
    results = sweep(
        group({"a": LOW}, name="low", fresh={"a": [1000]}),
        group({"b": HIGH}, name="high"),
        group({"c": [99]}, name="lucky"),
        group({"d": {"other": [500, 501]}}, name="elsewhere"),
    )
    choice = best.choose(results)
    assert choice.group.name == "high"
    assert all(words in choice.why for words in ("Chose high", "fewer seeds", "another score: elsewhere", "--group"))
    assert best.choose(results, "low").config.key == key("a")


def test_best_compares_groups_over_environments_on_one_scale():
    # On its own scale, the weak group's leader is as far ahead as can be.
    weak = group({"a": {"x": [1, 1], "y": [1, 1]}, "b": {"x": [0, 0], "y": [0, 0]}}, name="weak")
    strong = group({"c": {"x": [50, 60], "y": [50, 60]}, "d": {"x": [49, 59], "y": [49, 59]}}, name="strong")
    assert best.choose(sweep(weak, strong)).group.name == "strong"


def test_best_refuses_an_unknown_group_and_a_sweep_without_a_leader():
    with pytest.raises(Refused, match="Its groups are: main"):
        best.choose(sweep(grid()), "mian")
    with pytest.raises(Refused, match=r"sweep status demo\.yaml"):
        best.choose(sweep(group({"a": [NAN]})))


def test_a_grids_summary_and_page_import_nothing_heavy():
    code = """
import sys
from sweep.report import page, terminal
from tests.analysis.sweeps import grid, sweep
terminal.summary(sweep(grid())), page.render(sweep(grid()))
print(*{"optuna", "pandas", "plotly.basedatatypes", "scipy.stats", "torch"} & set(sys.modules))
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"


def test_the_baselines_fresh_score_is_given_even_on_too_few_seeds_for_a_test():
    text = said(group({"a": LOW, "b": HIGH}, fresh={"a": [1, 3], "b": [8, 10]}, baseline="a"))
    assert "The baseline scores 2.0 on 2 fresh seeds." in text


def test_a_lone_configuration_on_several_environments_is_given_in_their_own_units():
    scores = {"only": {"x": LOW, "y": HIGH}}
    text = said(group(scores, fresh={"only": {"x": LOW, "y": CLOSE}}))
    assert text.startswith("x: The only configuration scores 0.00, 95% interval -1.96 to 1.96, 5 seeds.")
    assert "y: The only configuration scores 10.0," in text and "On 5 fresh seeds it scores 1.6 " in text
    assert "that scale can't show how well it does." in text

    scaled = said(group(scores, scoring=Scoring(normalize={"x": (0, 1), "y": (0, 10)})))
    assert scaled.startswith("The only configuration scores 0.5") and "that scale" not in scaled


@pytest.mark.parametrize("other", [FAILED, PENDING])
def test_a_configuration_is_also_alone_while_no_other_has_a_score(other):
    text = said(group({"PPO": {"x": LOW, "y": HIGH}, "other": {"x": [other] * 5, "y": [other] * 5}}))
    assert text.startswith("x: PPO leads") and "(10.0, 95% interval 8.0 to 12.0" in text


def test_a_lone_configuration_on_many_environments_still_tells_of_its_divergence():
    text = said(group({"only": dict.fromkeys("vwxy", LOW) | {"z": [1, 2, 3, NAN, NAN]}}))
    assert "for each of its 5 environments. It diverged in 2 of 25 runs." in text
