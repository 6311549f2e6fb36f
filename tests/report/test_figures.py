from dataclasses import replace

import numpy as np
import pytest

from sweep.analysis.groups import overall
from sweep.model import GroupResults, Outcome
from sweep.report import figures
from sweep.report.labels import Labels
from sweep.report.plots import catalog
from sweep.search_spaces.spaces import parse_space
from tests.analysis.sweeps import NAN, PENDING, config, curve, grid, group, race, result, sweep
from tests.report.awkward import of_configs


def drawn(group):
    return {plot.name: plot.figure for plot in catalog.plots(catalog.views(group)[0])}


def test_scores_near_the_largest_float_are_drawn_in_a_unit_that_plotly_can_hold():
    drawn = figures.figures(sweep(group({"a": [[-1.7e308, 1.7e308]], "b": [[0, 1e308]]})))
    curves, seeds = drawn["main-curves"], drawn["main-seeds"]
    assert curves.layout.yaxis.title.text == "return (× 1e300)"
    assert (curves.data[-1].x, curves.data[-1].y) == ((100, 200), pytest.approx((-1.7e8, 1.7e8)))
    assert [trace.x[0] for trace in seeds.data] == pytest.approx([1.7e8, 1e8])


def test_every_seed_is_a_dot_beside_the_mean_and_its_interval():
    dots, mean, crossed, _ = figures.stability(group({"a": [1, 2, 3, 4, 5], "b": [NAN, 2]}), None).data
    assert (dots.x, mean.x) == ((1, 2, 3, 4, 5), (3,))
    assert mean.error_x.array == pytest.approx((1.963243,))
    assert (crossed.x, crossed.marker.symbol) == ((1, 2), ("x", "circle"))
    assert figures.stability(group({"a": [PENDING]}), None) is None
    few, many = (figures.stability(group({f"c{n}": [n] for n in range(size)}), None) for size in (10, 30))
    assert ("Only" in few.layout.title.text, "Only 10 of 30 configurations" in many.layout.title.text) == (False, True)


def test_an_interval_on_two_seeds_does_not_set_the_axis():
    assert drawn(group({"a": [0, 10], "b": [4, 5]}))["seeds"]["layout"]["xaxis"]["range"] == [-5, 15]
    assert "range" not in drawn(group({"a": [0, 3, 5, 7, 10]}))["seeds"]["layout"]["xaxis"]


def test_a_configuration_stopped_at_the_early_look_is_drawn_apart_from_the_means():
    stopped = Outcome("stopped", {"return": curve([7])}, stopped_at=100)
    rings, means = drawn(group({"a": [1], "b": [2], "c": [stopped]}))["by-name"]["data"]
    assert (rings["x"], rings["y"], means["y"]) == ([2], [7], [1, 2])


def test_too_many_seeds_to_draw_become_a_band_from_the_lowest_to_the_highest():
    band, means = drawn(group({f"c{i}": range(-i, 100 - i) for i in range(26)}))["ranking"]["data"]
    assert (band["y"][:2], band["y"][-2:], len(means["y"])) == ([0, -1], [98, 99], 26)


def test_the_mean_curve_interpolates_seeds_over_the_steps_that_they_share():
    first = Outcome("finished", {"return": curve([0, 10, 20], [0, 10, 20])})
    second = Outcome("finished", {"return": curve([100, 100], [5, 15])})
    cross, lost, seeds, mean = drawn(group({"a": [first, second, [7, NAN]]}))["curves"]["data"]
    assert seeds["y"] == [0, 10, 20, None, 100, 100, None]
    assert (lost["y"], lost["line"]["dash"]) == ([7, None, None], "dot")
    assert (cross["x"], cross["y"], cross["marker"]["symbol"]) == ([100], [7], ["x"])
    assert (mean["x"], mean["y"]) == ([5, 10, 15], [52.5, 55, 57.5])


def test_a_long_curve_is_averaged_down_and_not_sampled():
    seeds, _ = drawn(group({"a": [[0, 10] * 5000]}))["curves"]["data"]
    assert len(seeds["y"]) == 201
    np.testing.assert_allclose(seeds["y"][:-1], 5, atol=0.11)


def test_a_falling_loss_keeps_its_small_values():
    seeds, _ = drawn(group({"a": [[1000, 0.00312, 0.00123]]}))["curves"]["data"]
    assert seeds["y"][:3] == [1000, 0.00312, 0.00123]


@pytest.mark.parametrize(
    ("values", "kind"),
    [((1e-4, 1e-3), "log"), ((0.9, 0.99), "linear"), ((-1, 50), "linear"), ((0, 1e-4, 1e-2), None), (("a", 1), None)],
)
def test_an_axis_is_logarithmic_where_it_spans_decades(values, kind):
    assert drawn(of_configs([config(x=x) for x in values]))["by-x"]["layout"]["xaxis"].get("type") == kind


def test_two_hyperparameters_get_a_heat_map_of_the_means():
    heat = drawn(of_configs([config(x=x, y=y) for x, y in ((10, 1), (2, 1), (2, 5))]))["heat-map"]
    assert heat["data"][0]["z"] == [[1.5, 0.5], [2.5, None]]
    assert heat["layout"]["xaxis"]["ticktext"] == ["2", "10"]


def test_a_configuration_has_one_colour_on_every_environment():
    scores = {"a": {"x": [[9], [8]], "y": [[1], [2]]}, "b": {"x": [[1], [2]], "y": [[8], [9]]}}
    found = figures.figures(sweep(group(scores)))
    x, y = ({t.name: t.line.color for t in found[f"main-{env}-curves"].data if t.name} for env in "xy")
    assert x == y
    assert x["a"] != x["b"]
    assert found["main-y-seeds"].data[0].marker.color == x["b"]


def test_a_search_whose_scores_all_tie_has_no_importances():
    searched = race()
    assert "importance" not in drawn(replace(searched, runs=tuple(replace(r, score=0.0) for r in searched.runs)))


def test_a_search_adds_importances_and_a_best_so_far_that_ends_at_the_leader():
    searched = race()
    found = drawn(searched)
    assert found["best-so-far"]["data"][0]["y"][-1] == pytest.approx(overall(searched).leader.sample.mean)
    assert found["importance"]["layout"]["yaxis"]["ticktext"][0] == "lr_actor"
    assert len(found["by-noise_scale"]["data"][-1]["x"]) == 20  # only where its condition holds
    assert list(drawn(grid(fresh=2))) == [
        "seeds",
        "fresh",
        "curves",
        "baseline",
        "by-lr_actor",
        "by-tau",
        "heat-map",
        "time",
        "parallel",
    ]


def test_a_dimension_near_1_is_drawn_by_its_distance_and_labelled_with_its_own_values():
    gammas = [0.9, 0.99, 0.999, 0.999621, 0.9999]
    configs = tuple(config(gamma=gamma) for gamma in gammas)
    space = parse_space({"gamma": {"low": 0.9, "high": 0.9999, "log": True, "near": 1}})
    searched = GroupResults("main", (None,), configs, tuple(result(each, 0, 1.0) for each in configs), space=space)
    figure = drawn(searched)["by-gamma"]
    ticks = dict(zip(figure["layout"]["xaxis"]["ticktext"], figure["layout"]["xaxis"]["tickvals"], strict=True))
    assert ticks["0.99"] - ticks["0.9"] == pytest.approx(ticks["0.9999"] - ticks["0.999"]) == pytest.approx(np.log(10))
    assert {ticks["0.9"], ticks["0.999"]} <= set(figure["data"][-1]["x"])
    assert Labels(searched).name(configs[3].key) == "gamma=0.999621"
