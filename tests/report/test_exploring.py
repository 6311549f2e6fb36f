"""What a reader can do on the page, and the tables that it does that with."""

from dataclasses import replace

import numpy as np
import pytest

from sweep.model import Outcome, Scoring
from sweep.report import explorer
from sweep.report.plots import catalog
from sweep.report.plots.curves import rounded
from tests.analysis.sweeps import NAN, config, curve, grid, group, key, result, sweep
from tests.driver import wait_for
from tests.report.awkward import of_configs
from tests.report.browsing import CURVES, expect, traces, visit, wait_for_seeds


def outcome(returns, seconds=8, **others):
    metrics = {name: curve(values) for name, values in {"return": returns, **others}.items()}
    return Outcome("finished", metrics, seconds=seconds)


def test_rounding_keeps_three_digits_of_the_range_and_of_each_value():
    rng = np.random.default_rng(0)
    for _ in range(200):
        values = rng.choice([0, 1e3]) + rng.normal(size=30) * 10.0 ** rng.uniform(*sorted(rng.uniform(-30, 30, 2)), 30)
        error = np.abs(np.array(rounded(values[None], 3)[0]) - values)
        assert (error <= 0.0051 * np.minimum(np.abs(values), np.ptp(values)) + 1e-15 * np.abs(values)).all()
    assert rounded(np.array([[0.012345, 3e9, NAN, -np.inf, 0]]), 3) == [[0.0123, 3e9, None, None, 0]]


def test_a_large_file_holds_other_metrics_only_for_the_configurations_that_are_wanted_first(monkeypatch):
    monkeypatch.setattr(explorer, "OTHER_CURVES_IN_A_FILE", 5)
    results = sweep(group({name: [outcome([1, 2], loss=[i, i])] * 2 for i, name in enumerate("abcd")}))
    filed = explorer.filed_curves(results, [[key(name) for name in "cadb"]])
    losses, returns = ([values[0] for _, values in filed.tables[place]["curves"].values()] for place in (0, 1))
    assert (filed.abridged, losses, len(returns)) == (True, [2, 2, 0, 0], 8)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_best_trade_offs_are_those_that_nothing_beats_in_both_time_and_score(sign):
    cases = {"fast": (1, 2), "waste": (1, 3), "middle": (5, 4), "slow": (9, 9), "slower": (8, 10)}
    scores = {name: [outcome([sign * score], seconds)] for name, (score, seconds) in cases.items()}
    scores["lucky"] = [outcome([sign * 30], 1), outcome([NAN], 1)]
    scoring = Scoring(direction="maximize" if sign > 0 else "minimize")
    plot = next(plot for plot in catalog.plots(catalog.views(group(scores, scoring=scoring))[0]) if plot.name == "time")
    rings = plot.figure["data"][1]
    assert (rings["x"], rings["y"]) == ([2, 4, 9], [sign, 5 * sign, 9 * sign])


def test_parallel_coordinates_space_decades_evenly_and_put_the_best_on_top():
    drawn = of_configs([config(lr=lr, kind=kind) for lr, kind in ((1e-4, "b"), (1e-2, "a"), (1e-3, "a"))])
    plot = next(plot for plot in catalog.plots(catalog.views(drawn)[0]) if plot.name == "parallel")
    assert [trace["y"][:3] for trace in plot.figure["data"]] == [[0, 1, 0], [1, 0, 0.5], [0.5, 0, 1]]


def test_curves_can_be_explored_and_a_click_opens_the_run(browser_page, tmp_path):
    speed = {"steps_per_second": [100, 100, 100, 20]}
    seeds = [outcome([0, 4, 8, 4], loss=[9, 3, 1, 1]), outcome([2, 8, 20, 30], loss=[7, 7, 7, 7], **speed)]
    exact = config(lr=0.1 + 0.2, name="a")
    runs = tuple(result(exact, seed, what) for seed, what in enumerate([*seeds, [5, 17, NAN]]))
    page = browser_page
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    visit(page, sweep(replace(of_configs([replace(exact, label="a")]), runs=runs)), tmp_path)
    lost = {"a seed 2": [5, 17, None]}
    wait_for_seeds(page, {"a seed 0": [0, 4, 8, 4], "a seed 1": [2, 8, 20, 30]} | lost)
    page.click(".answer .copy")
    assert page.evaluate("navigator.clipboard.readText()") == "params:\n  lr: 0.30000000000000004\n  name: a\n"

    page.locator(CURVES).scroll_into_view_if_needed()
    cross = page.locator(f"{CURVES} .point").bounding_box()
    page.mouse.move(cross["x"] + cross["width"] / 2, cross["y"] + cross["height"] / 2)
    expect(page.locator(f"{CURVES} .hovertext")).to_contain_text("seed 2, diverged")
    page.mouse.down()
    page.mouse.up()
    expect(page.locator("#run-title")).to_have_text("a, seed 2")
    page.keyboard.press("Escape")

    page.select_option("[name=show]", "band")
    wait_for_seeds(page, lost)  # a band hides no divergence
    found = {trace["uid"][:4]: trace["y"] for trace in traces(page)}
    assert (found["mean"], found["band"]) == ([1, 6, 14, 17], [0, 4, 8, 4, 30, 20, 8, 2])

    page.select_option("[name=show]", "seeds")
    page.select_option("[name=metric]", "loss")
    page.fill("[name=smoothing]", "0.5")
    wait_for_seeds(page, {"a seed 0": pytest.approx([9, 5, 19 / 7, 1.8]), "a seed 1": pytest.approx([7] * 4)})
    page.select_option("[name=x]", "time")
    wait_for_seeds(page, {"a seed 0": [2, 4, 6, 8], "a seed 1": [1, 2, 3, 8]}, "x")
    with page.expect_download() as download:
        page.locator(f"{CURVES} .modebar-btn").first.click()
    assert download.value.suggested_filename == "demo-curves-loss.svg"

    page.click("#theme")
    page.locator(CURVES).scroll_into_view_if_needed()
    wait_for(lambda: page.locator(f"{CURVES} .plot").evaluate("plot => plot.layout.paper_bgcolor") == "#0d1117")
    page.click("[data-ticks=none]")
    wait_for_seeds(page, {})
    assert page.errors == []


@pytest.mark.slow
def test_groups_take_turns_runs_are_filtered_and_an_axis_is_brushed(browser_page, tmp_path):
    page, rows = browser_page, browser_page.locator("#run-table tbody tr")
    visit(page, sweep(group({"a": [1], "b": [2]}, name="first"), grid(seeds=2, rates=(1e-4, 1e-3, 0.0015))), tmp_path)
    assert (page.is_visible("#group-1 .ranking"), page.is_visible("#group-2 .ranking")) == (True, False)
    page.click("nav a:text-is('main')")
    assert (page.is_visible("#group-1 .ranking"), page.is_visible("#group-2 .ranking")) == (False, True)

    page.locator("[data-name=parallel]").scroll_into_view_if_needed()
    label = page.locator("[data-name=parallel] .annotation", has_text="1e-4").bounding_box()
    x, y = label["x"] + label["width"], label["y"] + label["height"] / 2
    page.mouse.move(x - 50, y - 20)
    page.mouse.down()
    page.mouse.move(x + 50, y + 20, steps=3)
    page.mouse.up()
    expect(page.locator("#group-2 tr:has(:checked) td:nth-child(3)")).to_have_text(["1e-4"] * 2)

    for words, number in {
        "": 14,
        "lr_actor=0.001": 4,
        "lr_actor=1e-3 seed=1": 2,
        "trainer=train.py:train": 14,
        "first": 2,
    }.items():
        page.fill("[name=filter]", words)
        expect(rows).to_have_count(number)
    for order in (["1", "2"], ["2", "1"]):
        page.click("#run-table th button:text-is('score')")
        expect(rows.locator("td:nth-child(7)")).to_have_text(order)
    assert page.errors == []


@pytest.mark.slow
def test_on_a_phone_a_swipe_over_a_figure_scrolls_and_the_first_columns_stay(browser_page, tmp_path):
    phone = {"viewport": {"width": 375, "height": 700}, "is_mobile": True, "has_touch": True}
    page = browser_page.context.browser.new_page(**phone)
    visit(page, sweep(grid(rates=(1e-4, 1e-3), taus=(0.01,))), tmp_path)
    page.locator(f"{CURVES} .plot").scroll_into_view_if_needed()
    box, before = page.locator(f"{CURVES} .nsewdrag").bounding_box(), page.evaluate("scrollY")
    session = page.context.new_cdp_session(page)
    for step, kind in enumerate(["touchStart", *["touchMove"] * 6]):
        point = {"x": box["x"] + 100, "y": box["y"] + 200 - 25 * step}
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    wait_for(lambda: page.evaluate("scrollY") > before + 50, "the page to scroll")

    name, last = (page.locator(f".leader td:nth-child({place})") for place in (3, 5))
    places = name.bounding_box()["x"], last.bounding_box()["x"]
    page.locator(".scroll:has(.ranking)").evaluate("box => { box.scrollLeft = 60 }")
    assert (name.bounding_box()["x"], last.bounding_box()["x"]) == pytest.approx((places[0], places[1] - 60), abs=1)
