import base64

import pytest

from sweep.model import Failure, Outcome
from sweep.report import page
from tests.analysis.sweeps import group, half_done, sweep
from tests.report.awkward import MARKUP, with_markup
from tests.report.browsing import visit


def test_failures_that_differ_only_in_a_runs_folder_share_a_heading():
    failed = [Outcome("failed", failure=Failure("exception", f"OSError: runs/{digit * 32}")) for digit in "12"]
    assert "<summary>2 runs failed: OSError" in page.render(sweep(group({"a": failed})))


def test_a_half_done_sweep_draws_offline_sorts_and_fits_a_phone(browser_page, tmp_path):
    film = tmp_path / "leader.gif"
    film.write_bytes(base64.b64decode("R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7"))
    browser_page.set_viewport_size({"width": 375, "height": 700})
    visit(browser_page, sweep(half_done(), definition="name: demo"), tmp_path, videos={"main": film})
    text = browser_page.inner_text("body")
    phrases = ["leads so far", "13 runs still to finish", "3 runs diverged", "1 run failed: MemoryError", "name: demo"]
    assert [text.index(phrase) for phrase in phrases] == sorted(text.index(phrase) for phrase in phrases)
    assert "2.13.0" in text
    assert browser_page.evaluate("document.documentElement.scrollWidth") == 375
    assert browser_page.evaluate("document.querySelector('figure img').naturalWidth") == 1
    assert browser_page.locator("[data-name=seeds] .point").count() == 16 + 4  # the seeds, and their means

    means = browser_page.locator(".ranking tbody td:nth-child(6)")
    browser_page.click("th button:text-is('mean')")
    assert means.all_inner_texts() == ["-647", "-633", "-469", "-349", "–", "–"]
    browser_page.click("th button:text-is('mean')")
    assert means.all_inner_texts() == ["-349", "-469", "-633", "-647", "–", "–"]

    assert not browser_page.is_visible("text=3/5 (15–95%)")
    browser_page.click(".tabs button:text-is('Stability')")
    assert browser_page.is_visible("text=3/5 (15–95%)")
    assert browser_page.errors == []


@pytest.mark.slow
def test_any_configurations_curves_can_be_added_from_the_table(browser_page, tmp_path):
    visit(browser_page, sweep(group({f"c{i}": [[0, i], [1, i + 1]] for i in range(30)})), tmp_path)
    legend = browser_page.locator("[data-name=curves] .legendtext")
    assert legend.all_text_contents() == [f"c{i}" for i in range(29, 21, -1)]
    browser_page.locator(".tick input").last.check()
    legend.filter(has_text="c0").wait_for()
    assert browser_page.errors == []


def test_users_text_stays_text_in_the_page_and_its_figures(browser_page, tmp_path):
    visit(browser_page, with_markup(), tmp_path)
    assert browser_page.inner_text("h1") == MARKUP
    assert browser_page.locator("body img, .plot text a, a[href=x]").count() == 0
    ticks = "".join(browser_page.locator("[data-name=seeds] .ytick").all_text_contents())
    assert "</script><imgsrc=x" in ticks.replace(" ", "")
    assert "$x$%{x}&amp;</a>" in ticks.replace(" ", "")
    assert browser_page.evaluate("window.hit") is None
    assert browser_page.errors == []
