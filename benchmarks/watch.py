"""How soon the live page of a large sweep opens, and what it costs while runs report.

    python benchmarks/watch.py [--runs 1000] [--metrics 20] [--running 64] [--seconds 120]

The server, the database and the browser are real. A thread stands in for the coordinator and its workers, since 64 real
ones would take the cores that are being measured. Each running run reports every metric once a second for 100 seconds,
and about every 1.5 seconds one ends and another begins.
"""

import argparse
import contextlib
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import psutil
from playwright.sync_api import Browser, sync_playwright

sys.path.insert(0, str(Path(__file__).parents[1]))  # so that this file runs as a script from any folder

from benchmarks.chromium import launch
from sweep.model import Curve, Outcome, RunResult
from sweep.planning.plan import Plan, Selection, make_plan
from sweep.planning.survey import survey
from sweep.storage.folders import RunFolder
from sweep.storage.locks import writing
from sweep.storage.pulse import Pulse, write_pulse
from sweep.trainers import reports

SEEDS = 4
STEPS = tuple(range(1000, 100_001, 1000))
DRAWN = "() => document.querySelector('[data-name=curves] .js-line') && document.querySelector('#run-table td')"


class StandIn:
    """Writes what `sweep run` and its workers would."""

    def __init__(self, plan: Plan, metrics: int, finished: int, running: int) -> None:
        self.plan, self.rng, self.ended = plan, np.random.default_rng(0), 0
        self.names = ["return", *(f"metric_{number}" for number in range(1, metrics))]
        self.waiting = list(survey(plan).groups[0].runs)[::-1]
        self.running: dict[str, tuple[RunResult, int]] = {}  # with how many points it has reported
        self.finish([self.waiting.pop() for _ in range(finished)])
        for place in range(running):
            self.report(self.waiting.pop(), 0, 1 + place * (len(STEPS) - 1) // running)

    def values(self, result: RunResult, steps: tuple[int, ...]) -> list[list[float]]:
        level = (50 + result.run.params["x"] % 37) * (1 - np.exp(np.divide(steps, -30_000)))
        return self.rng.normal(level, 3, (len(self.names), len(steps))).tolist()

    def finish(self, results: list[RunResult]) -> None:
        def outcome(result: RunResult) -> Outcome:
            pairs = zip(self.names, self.values(result, STEPS), strict=True)
            return Outcome("finished", {name: Curve(STEPS, tuple(values)) for name, values in pairs}, seconds=100)

        members = {result.run.key: result.config for result in results}
        self.plan.store.record(self.plan.name, ((result.run, outcome(result)) for result in results), members)
        self.ended += len(results)

    def report(self, result: RunResult, first: int, last: int) -> None:
        (folder := RunFolder.of(self.plan.store.results, result.run.key)).create()
        rows = zip(STEPS[first:last], *self.values(result, STEPS[first:last]), strict=True)
        lines = (reports.line(step, dict(zip(self.names, values, strict=True))) for step, *values in rows)
        reports.append(folder.path / reports.JOURNAL, "".join(lines))
        self.running[result.run.key] = result, last

    def train(self, over: threading.Event) -> None:
        while not over.wait(1 - time.time() % 1):
            for result, points in list(self.running.values()):
                if points < len(STEPS):
                    self.report(result, points, points + 1)
                else:
                    self.finish([self.running.pop(result.run.key)[0]])
                    self.report(self.waiting.pop(), 0, 1)
            points = {key: points for key, (_, points) in self.running.items()}
            latest = {key: (STEPS[done - 1], 0.0, len(STEPS) - done) for key, done in points.items()}
            self.plan.store.mark(self.plan.name, running=latest)
            write_pulse(self.plan.store, self.plan.name, Pulse(len(points), len(points), self.ended, None, points))


def browser_cpu(browser: Browser) -> Callable[[], float]:
    """The CPU seconds of all the browser's processes. Without a GPU, they include the painting."""
    session = browser.new_browser_cdp_session()
    return lambda: sum(process["cpuTime"] for process in session.send("SystemInfo.getProcessInfo")["processInfo"])


def measure(url: str, server: psutil.Process, seconds: float) -> None:
    with sync_playwright() as playwright:
        browser = launch(playwright, shutil.which("chromium"))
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
            tab.set_default_timeout(600_000)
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
    with tempfile.TemporaryDirectory() as name:
        folder, over = Path(name), threading.Event()
        (folder / "train.py").write_text("def train(run): ...")
        grid = list(range((options.runs + 8 * options.running) // SEEDS))
        text = f"function: train.py:train\nsteps: {STEPS[-1]}\nseeds: {SEEDS}\ngrid: {{x: {grid}}}"
        (folder / "large.yaml").write_text(text)
        plan = make_plan(Selection(folder / "large.yaml", folder / "results"))
        with writing(plan.store, plan.name):
            plan.store.save_sweep(plan.record)
            stand_in = StandIn(plan, options.metrics, options.runs, options.running)
            (training := threading.Thread(target=stand_in.train, args=(over,))).start()
            command = [sys.executable, "-m", "sweep", "watch", "large.yaml", "--port", "0"]
            with psutil.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
                try:
                    measure(server.stdout.readline().split()[-1], server, options.seconds)
                finally:
                    server.kill()
                    over.set()
                    training.join()


if __name__ == "__main__":
    main()
