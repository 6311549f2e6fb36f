import json
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from rich.cells import cell_len
from scipy import stats

from sweep.api import Comparison
from sweep.model import Scoring
from sweep.report import page, terminal
from sweep.report.comparison.page import renewed_comparison
from sweep.report.comparison.plots import plots
from sweep.report.comparison.view import view_of
from sweep.search_spaces.problems import Refused
from tests.analysis.sweeps import FAILED, NAN, PENDING, grid, group, imported, race, sweep, tuned
from tests.report.awkward import GROUPS, MARKUP, of_configs, with_markup
from tests.report.test_page import visit
from tests.strategies.settling import around, settled

TEN = np.linspace(-0.1, 0.1, 10)
ENVS = ("Pendulum-v1", "Hopper-v5", "Ant-v5")


def comparison(*groups):
    return Comparison(view_of(sweep(*groups)))


def fixed(name, scores, **more):
    return group({"a": scores if isinstance(scores, dict) else list(scores)}, name=name, **more)


def two_grids():
    ours, theirs = grid(2, ENVS, fresh=6), grid(2, ENVS, rates=(1e-5, 3e-5, 1e-4), fresh=6)
    return replace(ours, name="ours"), replace(theirs, name="theirs")


@pytest.mark.parametrize(
    ("other", "start"),
    [
        (fixed("B", TEN), "A is better than B. A run of A beats one of B with probability 1.00 (95% interval 0.7"),
        (fixed("B", 7 + TEN), "As tuned here, A beats B, but luck in tuning could explain a gap of this size."),
        (fixed("B", 9.99 + TEN), "A can't be told from B."),
        (
            fixed("B", [0, 0, 0, 0]),
            "There is no verdict on A against B, because a verdict needs 5 runs of each method.",
        ),
    ],
)
def test_the_verdict_claims_no_more_than_the_seeds_and_the_tuning_show(other, start):
    found = comparison(other, tuned("A", [10, 9, 8, 7, 6], 10 + TEN, space={}))
    assert found.verdict.startswith(start)
    assert found.verdict.endswith("This compares the best configurations found; more tuning could change it.")
    assert found.report()["winner"] == ("A" if "better" in start else None)


def test_the_verdict_tells_of_an_environment_on_which_the_leader_loses():
    first = fixed("A", {env: (TEN + (env != "z")).tolist() for env in "wxyz"})
    second = fixed("B", {env: (TEN + 0.5).tolist() for env in "wxyz"})
    assert re.fullmatch(
        r"A is better than B\..* However, B has the higher mean on z\.", comparison(first, second).verdict
    )


def test_the_verdict_tells_of_a_method_whose_figures_are_mostly_stand_ins_for_diverged_runs():
    steady = fixed("A", [500] * 10)
    found = comparison(steady, fixed("B", [NAN] * 10))
    assert found.report()["methods"][1]["aggregate"]["iqm"] == 500
    assert found.verdict.endswith("At least half the runs of B diverged, so its figures are no guide.")
    assert "diverged" not in comparison(steady, fixed("B", [NAN] * 4 + [500] * 6)).verdict
    on_two = comparison(fixed("A", {"x": TEN, "y": TEN}), fixed("B", {"x": TEN, "y": [NAN, 1] * 5}))
    assert "the runs of B diverged on y, so" in on_two.verdict


def test_configurations_whose_seeds_settling_chose_get_a_warning_even_if_they_have_equally_many():
    [warning] = comparison(settled({"a": around(0.8), "b": around(0)})).report()["warnings"]
    assert warning.startswith("Settling chose the numbers of seeds")


@pytest.mark.parametrize(
    ("second", "warning"),
    [
        (tuned("B", [1, 2, 3], TEN), "The tuning budgets differ: 2 runs for A and 3 runs for B."),
        (fixed("B", TEN), "The tuning budgets differ: 2 runs for A and none for B."),
        (tuned("B", [1, 2], [*TEN, NAN]), "Diverged runs count at the worst score"),
        (tuned("B", [1, 2], [*TEN, FAILED]), "Runs that failed, were stopped or are unfinished are left out"),
        (tuned("B", [1, 2], TEN, scoring=Scoring(window=1)), "The score of B is not defined as that of A is."),
        (imported(group({"a": [1, 2], "b": [2, 1]}, name="B")), "The imported results of B have no fresh seeds."),
    ],
)
def test_a_reason_for_doubt_is_in_every_output(second, warning):
    first = tuned("A", [1, 2], TEN)
    assert comparison(first, replace(first, name="B")).report()["warnings"] == []
    view = view_of(sweep(first, second))
    found = Comparison(view)
    outputs = [found.report()["warnings"][0], found.summary(), found.latex(), page.render(view.results, {}, view)]
    assert [warning in " ".join(text.split()) for text in outputs] == [True] * 4


def test_sensitivity_says_when_an_adaptive_search_biases_it():
    found = comparison(tuned("A", [1, 2], TEN, space={}, adaptive=True), tuned("B", [1, 2], TEN))
    assert [method["sensitivity"]["adaptive"] for method in found.report()["methods"]] == [True, False]
    assert "The search for A was adaptive" in " ".join(found.summary().split())


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ([fixed("A", TEN)], "needs two methods, and demo has only one configuration"),
        ([race()], "is a search, and so it is a single method"),
        ([fixed("A", TEN), fixed("B", [1, PENDING])], "B has runs left to train.*sweep run demo.yaml"),
        ([fixed("A", TEN), fixed("B", [FAILED])], "two methods with results, and there is none for B"),
        ([fixed("A", {"x": [1]}), fixed("B", {"y": [1]})], "no environment in common"),
        ([fixed("A", TEN), fixed("B", TEN, scoring=Scoring(direction="minimize"))], "differ in score.direction"),
        (
            [fixed(str(n), {"x": [1]}, scoring=Scoring(normalize={"x": (0, n)})) for n in (1, 2)],
            "score.normalize for x",
        ),
        ([fixed("A", TEN), imported(group({"a": [1], "b": [2]}))], "main have no seeds to spare"),
        ([group({str(n): [n] for n in range(51)})], "at most 50 methods"),
    ],
)
def test_what_cannot_be_compared_is_refused(groups, message):
    with pytest.raises(Refused, match=message):
        comparison(*groups)


def test_the_json_and_the_arrays_for_rliable_hold_the_same_fresh_seeds():
    groups = two_grids()
    found = comparison(*groups)
    report, raw, scaled = found.report(), found.score_arrays(), found.score_arrays(normalized=True)
    assert report["envs"] == list(ENVS)
    for method, whole in zip(report["methods"], groups, strict=True):
        name, leader = method["name"], method["envs"]["Ant-v5"]["config"]
        fresh = [r.score for r in whole.runs if (r.config, r.phase, r.run.env) == (leader, "confirm", "Ant-v5")]
        assert (raw[name].shape, raw[name][:, 2].tolist()) == ((6, 3), fresh)
        assert [each["mean"] for each in method["envs"].values()] == pytest.approx(raw[name].mean(axis=0))
        assert method["envs"]["Ant-v5"]["ci"] == pytest.approx(
            stats.t.interval(0.95, 5, np.mean(fresh), stats.sem(fresh))
        )
        assert method["aggregate"]["iqm"] == pytest.approx(stats.trim_mean(scaled[name], 0.25, axis=None))
    (pair,) = report["pairs"]
    wins = stats.mannwhitneyu(raw[pair["a"]], raw[pair["b"]]).statistic
    assert pair["probability"] == pytest.approx(wins.mean() / 36)


def test_the_curves_have_a_panel_for_each_environment_with_every_method_and_its_band():
    found = comparison(*two_grids())
    figures = found.figures()
    assert list(figures) == ["curves", "iqm", "improvement", "profiles", "budget", "sensitivity"]
    assert [title.text for title in figures["curves"].layout.annotations] == list(ENVS)
    drawn = {(trace.xaxis, trace.name, trace.fill) for trace in figures["curves"].data}
    assert drawn == {
        (x, name, fill) for x in ("x", "x2", "x3") for name in ("ours", "theirs") for fill in (None, "toself")
    }


def test_a_band_is_students_interval_at_each_step():
    found = comparison(fixed("A", [[0, 4, 9], [0, 5, 9], [0, 6, 9]]), fixed("B", [1]))
    low, high = stats.t.interval(0.95, 2, 5, stats.sem([4, 5, 6]))
    assert found.report()["methods"][0]["envs"][""]["curve"][1] == pytest.approx([200, 5, low, high])


@pytest.mark.parametrize(("direction", "marked"), [("maximize", []), ("minimize", ["iqm", "budget"])])
def test_a_figure_of_scores_says_if_lower_is_better(direction, marked):
    view = view_of(sweep(*(tuned(name, [1, 2], TEN, scoring=Scoring(direction=direction)) for name in "AB")))
    assert [plot.name for plot in plots(view) if "Lower is better." in plot.caption] == marked


def test_every_figure_in_the_caption_is_in_the_table():
    ours, theirs = two_grids()
    for found in (comparison(ours, theirs), comparison(theirs.on(ENVS[0]), race())):
        caption, table = found.latex().replace("$-$", "-").split(r"\toprule")
        quoted = re.findall(r"(?<![\w-])-?\d[\d.]*\b(?!\\%|th| environments)", caption.split(r"\label")[0])
        assert len(quoted) >= 5
        assert set(quoted) <= set(re.findall(r"-?\d[\d.]*", table))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", GROUPS)
@pytest.mark.parametrize("copies", [1, 2])
def test_every_output_is_whole_and_free_of_nan_or_the_sweep_is_refused(name, copies):
    whole = GROUPS[name]()
    try:
        view = view_of(sweep(*(replace(whole, name=f"g{index}") for index in range(copies))))
    except Refused:
        assert name not in ("grid", "environments", "constant", "largest floats")
        return
    found = Comparison(view)
    assert max(map(cell_len, found.summary().splitlines())) <= 80
    assert json.loads(json.dumps(found.report(), allow_nan=False))["verdict"] == found.verdict
    assert not re.search(r"\b(nan|NaN|None)\b", found.summary() + found.latex())
    assert {"iqm", "improvement", "profiles"} <= found.figures().keys()


def test_the_summary_points_to_compare_if_the_groups_have_different_trainers():
    first, second = fixed("A", TEN), fixed("B", TEN)
    assert "sweep compare demo.yaml" in terminal.summary(sweep(first, imported(second)))
    assert "sweep compare" not in terminal.summary(sweep(first, second))


def test_the_summary_points_to_compare_if_the_groups_tune_the_same_names():
    rates, taus = grid(2, taus=(0.01,)), grid(2, rates=(1e-3,))
    assert "sweep compare demo.yaml" in terminal.summary(sweep(rates, replace(rates, name="ours")))
    assert "sweep compare" not in terminal.summary(sweep(rates, replace(taus, name="taus")))


def test_a_page_that_has_a_comparison_keeps_it_while_there_is_one(tmp_path):
    results, path = sweep(fixed("A", TEN), fixed("B", TEN)), tmp_path / "demo.html"
    assert renewed_comparison(path, results) is None
    page.write(results, path)
    assert renewed_comparison(path, results) is None
    page.write(results, path, comparison=view_of(results))
    assert renewed_comparison(path, results).results == results
    assert renewed_comparison(path, sweep(fixed("A", TEN), fixed("B", [PENDING]))) is None


def with_odd_names():
    whole = with_markup().groups[1]
    fresh = tuple(replace(result, phase="confirm") for result in whole.runs if result.config != whole.baseline)
    other = of_configs(whole.configs[:1], MARKUP)
    return sweep(replace(whole, name=MARKUP, runs=whole.runs + fresh), replace(other, name=r"[λ_1] \end{table} 5% ~^#"))


@pytest.mark.slow
def test_the_page_draws_the_comparison_and_keeps_names_as_text(browser_page, tmp_path):
    view = view_of(with_odd_names())
    browser_page.set_viewport_size({"width": 375, "height": 700})
    visit(browser_page, view.results, tmp_path, comparison=view)
    assert browser_page.inner_text("#comparison .verdict") == Comparison(view).verdict
    assert browser_page.locator("#comparison figure").count() == 6
    assert browser_page.locator("body img, .plot text a, a[href=x]").count() == 0
    assert browser_page.evaluate("document.documentElement.scrollWidth") == 375
    assert browser_page.errors == []


@pytest.mark.slow
def test_the_tables_and_figures_compile_from_a_folder_beside_the_paper(tmp_path):
    pytest.importorskip("kaleido")
    if not (shutil.which("pdflatex") and shutil.which("chromium")):
        pytest.skip("no pdflatex or no chromium on PATH")
    paths = Comparison(view_of(with_odd_names())).save(tmp_path / "paper")
    (tmp_path / "wide.tex").write_text(comparison(*two_grids()).latex())
    inputs = "".join(rf"\input{{paper/{path.name}}}" for path in paths if path.suffix == ".tex") + r"\input{wide}"
    start = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "main.tex").write_text(rf"{start}{inputs}\end{{document}}")
    done = subprocess.run(["pdflatex", "-halt-on-error", "main"], cwd=tmp_path, input=b"", capture_output=True)
    log = done.stdout.decode(errors="replace").replace("\n", "")
    assert done.returncode == 0, log
    assert [path.name for path in paths if path.name not in log] == []
    for path in (path for path in paths if path.suffix == ".pdf" and shutil.which("pdftotext")):
        words = subprocess.run(["pdftotext", "-bbox", path, "-"], capture_output=True, text=True, check=True).stdout
        lowest = max(map(float, re.findall(r'yMax="([\d.]+)">[^<\s]', words)))
        assert lowest < float(re.search(r'height="([\d.]+)"', words)[1]) - 6.75, f"the margin hides part of {path.name}"
