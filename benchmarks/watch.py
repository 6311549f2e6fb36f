"""How soon the live page of a large sweep opens, and what it costs while runs report.

    python benchmarks/watch.py [--runs 1000] [--metrics 20] [--running 64] [--seconds 120]

A real `sweep run` trains a function that only reports. Its first runs end at once. The others report every metric once
a second, and last from one to three minutes, so that runs also end and begin during the measurement.
"""

import argparse
import contextlib
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import psutil
from playwright.sync_api import Browser, sync_playwright

SEEDS = 4
REPORTER = """
import math, random, time

def train(run):
    rng, slow = random.Random(f"{run.params} {run.seed}"), run.params["x"] >= run.params["quick"]
    pause = slow * rng.uniform(0.6, 1.8)
    for step in range(1, 101):
        others = {f"metric_{i}": math.exp(-step / 30 + rng.gauss(0, 0.2)) for i in range(1, run.params["metrics"])}
        run.report(step * 1000, (run.params["x"] % 37 + 50) * (1 - math.exp(-step / 30)) + rng.gauss(0, 3), **others)
        time.sleep(pause)
"""
DRAWN = "() => document.querySelector('[data-name=curves] .js-line') && document.querySelector('#run-table td')"


@contextlib.contextmanager
def started(folder: Path, *arguments: object) -> Iterator[subprocess.Popen[str]]:
    command = [sys.executable, "-m", "sweep", *map(str, arguments)]
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def browser_cpu(browser: Browser) -> Callable[[], float]:
    """The CPU seconds of all the browser's processes. Without a GPU, they include the painting."""
    session = browser.new_browser_cdp_session()
    return lambda: sum(process["cpuTime"] for process in session.send("SystemInfo.getProcessInfo")["processInfo"])


def measure(url: str, server: psutil.Process, seconds: float) -> None:
    with sync_playwright() as playwright:
        flags = [
            "--disable-gpu",
            "--disable-software-rasterizer",
            "--disable-quic",
            "--disable-background-networking",
            "--disable-component-update",
        ]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        in_browser = browser_cpu(browser)

        @contextlib.contextmanager
        def timed(what: str, share: bool = False) -> Iterator[None]:
            began, before = time.perf_counter(), (sum(server.cpu_times()[:2]), in_browser())
            yield
            wall, used = (
                time.perf_counter() - began,
                (sum(server.cpu_times()[:2]) - before[0], in_browser() - before[1]),
            )
            costs = [f"{cpu / wall:.1%} of a core" if share else f"{cpu:.2f} s of CPU" for cpu in used]
            print(f"{what}: {wall:.2f} s; server {costs[0]}, browser {costs[1]}", flush=True)

        for what in ("First opening", "Opening in a second browser profile"):
            tab = browser.new_page(viewport={"width": 1366, "height": 900})
            tab.set_default_timeout(120_000)
            time.sleep(2)
            with timed(what):
                tab.goto(url)
                tab.wait_for_function(DRAWN, polling=50)
            if what == "First opening":
                tab.close()
        tab.click("[data-ticks=running]")
        tab.locator("[data-name=curves]").scroll_into_view_if_needed()
        asked = []
        tab.on("request", lambda request: "/curves?" in request.url and asked.append(time.perf_counter()))
        tab.wait_for_timeout(10_000)
        asked.clear()
        with timed("Following every running run", share=True):
            tab.wait_for_timeout(1000 * seconds)
        print(f"The curves grew every {seconds / len(asked):.1f} s. At the end: {tab.inner_text('#status').strip()}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000, help="that have finished when the page opens")
    parser.add_argument("--metrics", type=int, default=20)
    parser.add_argument("--running", type=int, default=64)
    parser.add_argument("--seconds", type=float, default=120)
    options = parser.parse_args()
    quick, slow = options.runs // SEEDS, 5 * options.running // SEEDS
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "train.py").write_text(REPORTER)
        for configs, workers in ((quick, 2), (quick + slow, options.running)):
            (folder / "large.yaml").write_text(
                f"function: train.py:train\nsteps: 100000\nseeds: {SEEDS}\nresources: {{workers: {workers}}}\n"
                f"params: {{quick: {quick}, metrics: {options.metrics}}}\ngrid: {{x: {list(range(configs))}}}\n"
            )
            if configs == quick:
                with started(folder, "run", "large.yaml") as process:
                    process.communicate()
        with started(folder, "run", "large.yaml"):
            while len(list(folder.glob("results/runs/*/reports.jsonl"))) < options.running:
                time.sleep(1)
            time.sleep(20)
            began = time.perf_counter()
            with started(folder, "watch", "large.yaml", "--port", 0) as server:
                url = server.stdout.readline().split()[-1]
                print(f"From the command to its address: {time.perf_counter() - began:.2f} s")
                measure(url, psutil.Process(server.pid), options.seconds)


if __name__ == "__main__":
    main()
