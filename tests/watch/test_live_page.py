"""`sweep watch` in a real browser, beside a real `sweep run`."""

import http.client
import signal
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest

from tests.cli.training import finish, write_function
from tests.driver import strict_json, wait_for
from tests.report.browsing import CURVES, drawn_seeds, expect, wait_for_seeds

BODY = """
    x = run.params["x"]
    print("hello from", x)
    for step in range(1, 7):
        run.report(step, 10 * x + step, loss=-step)
        if x > 1 and step in (2, 4):
            wait_until(f"gate{step}")
    if x == 4:
        raise MemoryError("<b>no room</b>")
"""
GRID = "steps: 6\nseeds: 1\nresources: {workers: 1, retries: 0}\ngrid: {x: [1, 2, 3, 4]}"


def watch(cli, *arguments):
    process = cli.start("watch", *arguments, "--port", 0)
    line = process.stdout.readline()
    assert line.startswith("Watching: http://127.0.0.1:"), line + process.stderr.read()
    return process, line.split()[-1]


def ask(url, path, method="GET", **headers):
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=120)
    connection.request(method, path, headers={name.replace("_", "-"): value for name, value in headers.items()})
    response = connection.getresponse()
    return response.status, response.read().decode()


@pytest.mark.slow
def test_the_page_follows_a_sweep_that_runs_is_killed_and_is_resumed(cli, browser_page):
    write_function(cli, BODY, GRID)
    watching, url = watch(cli, "grid.yaml")
    page, status = browser_page, browser_page.locator("#status")
    page.set_default_timeout(120_000)
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(url)
    page.evaluate("window.neverReloaded = true")
    expect(status).to_contain_text("To begin: sweep run grid.yaml")
    assert not cli.results.exists()

    training = cli.start("run", "grid.yaml")
    expect(status).to_contain_text("1 of 1 worker busy, about")
    page.locator(CURVES).scroll_into_view_if_needed()
    wait_for_seeds(page, {"x=1 seed 0": [11, 12, 13, 14, 15, 16], "x=2 seed 0": [21, 22]})

    # The curve grows, and the zoom, the metric, the ticks and the table's order all stay.
    page.select_option(f"{CURVES} [name=metric]", "loss")
    page.locator(".ranking tr", has_text="leader").locator("input").uncheck()
    page.click(".ranking th button:text-is('x')")
    page.click(".ranking th button:text-is('x')")
    wait_for_seeds(page, {"x=2 seed 0": [-1, -2]})
    page.locator(f"{CURVES} .plot").scroll_into_view_if_needed()
    box = page.locator(f"{CURVES} .nsewdrag").bounding_box()
    page.mouse.move(box["x"] + 100, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + 300, box["y"] + 150, steps=3)
    page.mouse.up()
    zoom = partial(page.locator(f"{CURVES} .plot").evaluate, "plot => plot._fullLayout.xaxis.range")
    wait_for(lambda: zoom()[0] > 1)
    zoomed = zoom()
    cli.write("gate2", "")
    wait_for_seeds(page, {"x=2 seed 0": [-1, -2, -3, -4]})

    training.kill()
    expect(status).to_contain_text("the coordinator is gone, with 3 runs still to finish. To go on: sweep run grid")
    expect(page.locator("#run-table [data-state=pending]")).to_have_count(3)
    assert drawn_seeds(page) == {"x=2 seed 0": [-1, -2, -3, -4]}
    assert zoom() == zoomed
    assert page.locator(".ranking tbody td:nth-child(3)").all_inner_texts() == ["4", "3", "2", "1"]

    training = cli.start("run", "grid.yaml")
    page.locator("#run-table [data-state=running]", has_text="x=2").locator(".link").click()
    expect(page.locator("#run-log")).to_contain_text("hello from 2")
    expect(page.locator("#run-params")).to_have_text("params: x: 2")
    expect(page.locator("#run-metrics b")).to_have_text(["return", "loss"])
    page.click("#run .stop")
    expect(page.locator("#run-facts")).to_contain_text("stopped by hand")
    page.keyboard.press("Escape")
    expect(page.locator("#run-table [data-state=running]")).to_contain_text("x=3")
    cli.write("gate4", "")
    finish(training, 1)
    expect(status).to_contain_text("Finished, but 1 run failed.")
    expect(page.locator(".answer .verdict")).to_contain_text("x=3 leads")
    page.click("#mishaps details:has-text('MemoryError') .link")
    expect(page.locator("#run-error")).to_contain_text("MemoryError: <b>no room</b>")
    page.keyboard.press("Escape")

    page.click("#run-table .stop:text('Undo')")
    expect(status).to_contain_text("1 run still to finish")
    assert (page.evaluate("window.neverReloaded"), page.errors) == (True, [])
    watching.send_signal(signal.SIGINT)
    assert finish(watching, 130) == ""
    expect(status).to_contain_text("sweep watch has ended or can't be reached. This page shows the sweep as it was at")


@pytest.fixture
def other_site(tmp_path_factory):
    server = ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path_factory.mktemp("site"))
    )
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield f"http://127.0.0.1:{server.server_port}/"
    server.shutdown()
    server.server_close()


FROM_ANOTHER_SITE = """async ([url, stop]) => {
    const read = (path, options) => fetch(url + path, options).then(answer => answer.text(), () => "");
    const loaded = (tag, src) => new Promise(done => {
        document.body.append(Object.assign(document.createElement(tag), {src, onload: done, onerror: done}));
    });
    await loaded("iframe", url);
    return [
        await read(""),
        await read("runs?sweep=grid"),
        await read(stop, {method: "POST", mode: "no-cors"}),
        await read(stop, {method: "POST", headers: {"X-Sweep-Watch": "1"}}),
    ];
}"""


@pytest.mark.slow
def test_a_folders_sweeps_are_listed_and_no_other_site_can_read_or_stop_them(cli, browser_page, other_site):
    write_function(cli, BODY, GRID)
    _, url = watch(cli)
    assert "No sweep is stored here yet" in ask(url, "/")[1]
    cli.start("run", "grid.yaml")
    wait_for(lambda: "1 running" in ask(url, "/")[1])
    key = next(run[0] for run in strict_json(ask(url, "/runs?sweep=grid")[1])["runs"] if run[5] == "pending")
    stop = f"stop?sweep=grid&id=0-{key}"

    browser_page.goto(other_site)
    assert browser_page.evaluate(FROM_ANOTHER_SITE, [url, stop]) == [""] * 4
    assert "Sweeps in" not in browser_page.frames[1].content()
    assert ask(url, "/", Host="rebound.example")[0] == 403  # a site that has pointed its own name at this machine
    assert ask(url, f"/{stop}", "POST")[0] == 403
    assert ask(url, f"/{stop}", "POST", X_Sweep_Watch="1", Origin=other_site[:-1])[0] == 403
    assert ask(url, f"/{stop}")[0] == 405
    assert not (cli.results / "stops").exists()
    assert ask(url, f"/{stop}", "POST", X_Sweep_Watch="1")[0] == 200
    assert len(list((cli.results / "stops").iterdir())) == 1

    browser_page.evaluate("url => { location = url }", url)  # a link from elsewhere may open it
    browser_page.click("a:text-is('grid')")
    expect(browser_page.locator("#run-table [data-state='stopped by hand']")).to_have_count(1)
    assert ask(url, "/state?sweep=grod") == (409, f"No sweep called grod is stored in {cli.results}.")
    assert "is in use" in cli("watch", "--port", urlsplit(url).port, code=2).stderr
