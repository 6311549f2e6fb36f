"""What is said of a sweep that has not finished, and of one whose seeds fell or crashed."""

from dataclasses import replace

import pytest

from sweep.analysis.groups import overall
from sweep.model import Outcome
from sweep.report import page, terminal
from sweep.report.plots import catalog
from sweep.report.plots.style import GREY
from sweep.report.tables import Ranking
from tests.analysis.sweeps import FAILED, NAN, PENDING, config, curve, group, key, result, sweep
from tests.report.awkward import of_configs

BASE, AHEAD = [-2, -1, 0, 1, 2], [1, 2, 3, 4, 5]
LEARNS = [-1200, -900, -500, -200, -160, -150, -155, -150, -150, -152]
FALLS = [*LEARNS[:7], -1100, -1100, -1100]


def test_the_runs_that_a_search_has_yet_to_ask_for_are_still_to_finish():
    results = sweep(group({"a": [1] * 20, "b": [PENDING] * 4}, runs_to_come=36))
    assert "40 runs still to finish" in terminal.summary(results)
    assert "60 runs: 40 pending, 20 done" in page.render(results)


def test_holms_correction_counts_the_comparisons_that_have_not_begun():
    def difference(others, **more):
        return overall(group({"base": BASE, "a": AHEAD} | others, baseline="base", **more)).differences[key("a")]

    alone, waiting = difference({}), difference({f"c{i}": [PENDING] * 5 for i in range(9)})
    assert (alone.real, waiting.real) == (True, False)
    assert waiting.adjusted_p == pytest.approx(10 * alone.adjusted_p) == difference({}, configs_to_come=9).adjusted_p
    assert not difference({"a": [*AHEAD, PENDING]}).real


def test_the_line_by_a_hyperparameter_compares_like_with_like():
    def line(waiting):
        configs = [config(x=x, y=y) for x in (1, 2) for y in (0, 100)]
        scores = [PENDING if tuple(c.params.values()) in waiting else c.params["y"] for c in configs]
        runs = tuple(result(each, 0, score) for each, score in zip(configs, scores, strict=True))
        plots = catalog.plots(catalog.views(replace(of_configs(configs), runs=runs))[0])
        plot = next(plot for plot in plots if plot.name == "by-x")
        return next(trace["y"] for trace in plot.figure["data"] if trace["mode"] == "lines"), plot.caption

    assert line([])[0] == [50, 50]  # x has no effect
    assert line([(2, 100)])[0] == [0, 0]
    heights, caption = line([(1, 0), (2, 100)])
    assert (heights, "There is no line" in caption) == ([], True)


def stability_row(results, name):
    view = catalog.views(results)[0]
    rows = [row for row in view.analysis.ranked if row.key == key(name)]
    return {c.title: c.cells[0].text for c in Ranking(results, view.analysis, view.labels, rows).stability()}


def test_two_collapsed_seeds_of_five_are_counted_and_give_the_largest_fall():
    results = group({"steady": [LEARNS] * 5, "falls": [LEARNS] * 3 + [FALLS] * 2})
    row = stability_row(results, "falls")
    assert (row["largest fall"], row["median fall"], row["collapsed"]) == ("950", "5", "2/5")
    assert "2 collapsed" in terminal.summary(sweep(results))


def test_a_crashed_seed_leaves_the_stability_row_filled_and_its_curve_drawn():
    results = group({"a": [1, 2, 3, 4, Outcome("failed", {"return": curve([5, 6])}, failure=FAILED.failure)]})
    row = stability_row(results, "a")
    assert (row["sd"], row["worst"], row["failed"]) == ("1.29", "1.00", "1")
    curves = next(plot for plot in catalog.plots(catalog.views(results)[0]) if plot.name == "curves")
    assert [(t["x"], t["y"]) for t in curves.figure["data"] if t.get("text") == ["seed 4 failed"]] == [([200], [6])]


def test_unstable_configurations_get_colours_of_their_own_though_they_rank_last():
    steady = {f"c{i}": [[value + i for value in LEARNS]] * 2 for i in range(20)}
    view = catalog.views(group(steady | {"diverges": [[1, NAN]] * 2, "falls": [FALLS] * 2}))[0]
    assert len({GREY, view.colour(key("diverges")), view.colour(key("falls"))}) == 3
    assert "falls" in catalog.plots(view)[0].figure["layout"]["yaxis"]["ticktext"]


def test_a_configuration_keeps_its_colour_when_the_ranks_change():
    before = catalog.views(group({"a": [2], "b": [1]}))[0].colours
    assert catalog.views(group({"a": [2], "b": [3]}), before)[0].colours == before
