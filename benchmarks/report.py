"""How long a large report takes to write, how big it is, and how it behaves in a browser.

python benchmarks/report.py [--configs 500] [--seeds 20] [--points 100] [--metrics 1] [--no-browser]
"""

import argparse
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import cycle
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))  # so that this file runs as a script from any folder

from sweep.analysis.scores import judge
from sweep.model import Config, Curve, GroupResults, Outcome, Run, RunResult, Scoring, SweepResults, Trainer
from sweep.report import page, terminal


def noisy_sweep(configs: int, seeds: int, points: int, metrics: int) -> SweepResults:
    """Every value has noise of its own, so the curves compress no better than real ones.

    The other metrics are drawn from a pool of curves, which is too large for compression to notice.
    """
    rng, trainer = np.random.default_rng(0), Trainer("function", "train.py:train")
    steps = np.arange(1, points + 1) * 1000.0
    losses = np.exp(np.random.default_rng(1).normal(-5 * steps / steps[-1], 0.3, (997, points)))
    pool = cycle([Curve(tuple(steps.tolist()), tuple(loss)) for loss in losses.tolist()])
    made, runs = [], []
    for index in range(configs):
        params = {"learning_rate": float(f"{10 ** (-5 + index // 20 / 8):.2g}"), "tau": (1 + index % 20) / 1000}
        made.append(config := Config(trainer, params, params))
        for seed in range(seeds):
            level = 1100 - 300 * abs(np.log10(params["learning_rate"]) + 3) - 9000 * params["tau"] + rng.normal(0, 80)
            values = -1250 + level * (1 - np.exp(-5 * steps / steps[-1])) + rng.normal(0, 60, points)
            curves = {"return": Curve(tuple(steps.tolist()), tuple(values.tolist()))}
            curves |= {f"loss_{number}": next(pool) for number in range(1, metrics)}
            outcome = Outcome("finished", curves, seconds=60 + values[0] / 50)
            judged = judge(outcome, Scoring())
            run = Run(trainer, params, params, "Pendulum-v1", seed, points * 1000)
            runs.append(RunResult(run, config.key, "tune", judged.state, judged.score, outcome=outcome))
    group = GroupResults("main", ("Pendulum-v1",), tuple(made), tuple(runs), baseline=made[0].key)
    return SweepResults("large", (group,), Path("results"))


def timed(what: str, action: Callable[[], object], cpu: Callable[[], float] = time.process_time) -> None:
    wall, used = time.perf_counter(), cpu()
    action()
    print(f"{what:<28}{time.perf_counter() - wall:6.2f} s ({cpu() - used:.2f} s of CPU)")


def browse(path: Path, chromium: str) -> None:
    from playwright.sync_api import sync_playwright

    from benchmarks.chromium import launch

    with sync_playwright() as playwright:
        browser = launch(playwright, chromium)
        tab, session = browser.new_page(), browser.new_browser_cdp_session()
        tab.set_default_timeout(120_000)
        painted = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
        first = "() => document.querySelector('.main-svg') !== null"
        drawn = "() => [...document.querySelectorAll('.plot')].every(plot => plot.querySelector('.main-svg'))"

        def cpu() -> float:
            processes = session.send("SystemInfo.getProcessInfo")["processInfo"]
            return sum(process["cpuTime"] for process in processes if process["type"] == "renderer")

        def click(selector: str) -> None:
            tab.evaluate("selector => document.querySelector(selector).click()", selector)
            tab.evaluate(painted)

        def add_curves() -> None:
            legend = "document.querySelectorAll('[data-name=curves] .legendtext').length"
            before = tab.evaluate(legend)
            click(".tick input:not(:checked)")
            tab.wait_for_function(f"() => {legend} > {before}")

        timed("open, to the first figure", lambda: (tab.goto(path.as_uri()), tab.wait_for_function(first)), cpu)
        timed("draw all the other figures", lambda: tab.wait_for_function(drawn, polling=100), cpu)
        timed("sort the table", lambda: click("th button[title^='The mean']"), cpu)
        tab.locator("[data-name=curves]").scroll_into_view_if_needed()
        timed("add a configuration's curves", add_curves, cpu)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--configs", type=int, default=500)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--points", type=int, default=100)
    parser.add_argument("--metrics", type=int, default=1)
    parser.add_argument("--no-browser", action="store_true")
    options = parser.parse_args()
    results = noisy_sweep(options.configs, options.seeds, options.points, options.metrics)
    print(f"{len(results.groups[0].runs):,} runs of {options.points} points")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "report.html"
        timed("terminal summary", lambda: terminal.summary(results))
        timed("write the page", lambda: page.write(results, path))
        print(f"{'size':<28}{path.stat().st_size / 1e6:6.2f} MB")
        if not options.no_browser:
            browse(path, shutil.which("chromium") or parser.error("no chromium on PATH; pass --no-browser"))


if __name__ == "__main__":
    main()
