"""What tests ask of the report's page in a browser."""

import contextlib

from playwright.sync_api import expect

from sweep.report import page
from tests.driver import wait_for

ALL_DRAWN = "() => [...document.querySelectorAll('.plot')].every(plot => plot.querySelector('.main-svg'))"
CURVES = "[data-name=curves]"
expect.set_options(timeout=120_000)


def visit(browser_page, results, folder, **options):
    path, requests = folder / "new" / "report.html", []
    page.write(results, path, **options)
    browser_page.on("request", lambda request: requests.append(request.url))
    browser_page.set_default_timeout(120_000)
    browser_page.goto(path.as_uri())
    browser_page.wait_for_function(ALL_DRAWN)
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert list(path.parent.iterdir()) == [path]


def traces(browser_page):
    return browser_page.locator(f"{CURVES} .plot").first.evaluate("plot => plot.data ?? []")


def drawn_seeds(browser_page, axis="y"):
    """The values of each seed's line, by the configuration and the seed that hovering over it names."""
    found = {}
    for trace in (trace for trace in traces(browser_page) if "%{text}" in trace.get("hovertemplate", "")):
        for value, text in zip(trace[axis], trace["text"], strict=True):
            if text:
                found.setdefault(f"{trace['hovertemplate'].split('<br>')[0]} {text.split(',')[0]}", []).append(value)
    return found


def wait_for_seeds(browser_page, expected, axis="y"):
    with contextlib.suppress(AssertionError):
        wait_for(lambda: browser_page.wait_for_timeout(100) or drawn_seeds(browser_page, axis) == expected)
    assert drawn_seeds(browser_page, axis) == expected
