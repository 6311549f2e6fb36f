"""A run's score on logs as people really write them, against the mean that a plain computation gives."""

import json
import os
import random
import subprocess
import sys
from statistics import fmean

import pytest

from sweep.analysis.scores import judge
from sweep.model import Outcome, Scoring
from sweep.trainers import wandb_runs
from sweep.trainers.reports import read_journal
from sweep.trainers.sources import Source, clear, read

SOURCES = {
    "stdout": Source("stdout", r"global_step=(?P<step>\d+), episodic_return=(?P<value>\S+)"),
    "jsonl": Source("jsonl"),
    "tensorboard": Source("tensorboard"),
    "wandb": Source("wandb", step="global_step"),
}


def in_wandb(dir, script):
    pytest.importorskip("wandb")
    variables = os.environ | wandb_runs.offline_in(dir) | {"HOME": str(dir)}
    subprocess.run(
        [sys.executable, "-c", f"import json, wandb\nrun = wandb.init()\n{script}\nrun.finish()"],
        env=variables,
        cwd=dir,
        check=True,
    )


def write(kind, dir, episodes):
    if kind == "stdout":
        (dir / "output.log").write_text("".join(f"global_step={s}, episodic_return=[{v}]\n" for s, v in episodes))
    elif kind == "jsonl":
        (dir / "log.jsonl").write_text("".join(json.dumps({"step": s, "return": v}) + "\n" for s, v in episodes))
    elif kind == "tensorboard":
        writer = pytest.importorskip("tensorboard.summary").Writer(str(dir / "runs"))
        for step, value in episodes:
            writer.add_scalar("return", value, step)
        writer.close()
    else:
        (dir / "episodes.json").write_text(json.dumps(episodes))
        in_wandb(dir, "for s, v in json.load(open('episodes.json')): run.log({'global_step': s, 'return': v})")


def curve_from(kind, dir, episodes):
    write(kind, dir, episodes)
    curves, failure = read(SOURCES[kind], dir)
    assert failure is None
    return curves["return"]


def score(curve, window=0.1):
    return judge(Outcome("finished", {"return": curve}), Scoring(window=window)).score


def random_episodes(rng, count, offset=0):
    """Copies of an environment that step together. A return is the episode's length, and long ones grow commoner."""
    copies, episodes = rng.choice([1, 4, 16]), []
    for _ in range(copies):
        step = 0
        for number in range(count // copies + 1):
            length = rng.choice([50, 500]) if rng.random() < number * copies / count else rng.choice([10, 20])
            step += length * copies
            episodes.append((offset + step, length))
    return sorted(episodes, key=lambda episode: episode[0])


def plain_mean(episodes, window, start=0):
    end = episodes[-1][0]
    tenths = [[v for s, v in episodes if tenth < 10 * (s - start) / (end - start) <= tenth + 1] for tenth in range(10)]
    return fmean(map(fmean, tenths[-round(10 * window) :]))


@pytest.mark.parametrize(
    ("kind", "count"),
    [
        *((kind, count) for kind in ("stdout", "jsonl") for count in (400, 1500, 2500, 9000, 25_000)),
        *(("tensorboard", count) for count in (400, 3000)),
        *(pytest.param("wandb", count, marks=pytest.mark.slow) for count in (400, 3000)),
    ],
)
def test_the_score_is_the_mean_episode_at_any_length(tmp_path, kind, count):
    episodes = random_episodes(random.Random(f"{kind} {count}"), count)
    curve = curve_from(kind, tmp_path, episodes)
    assert curve.order == "forward"
    for window in (0.1, 0.3, 1):
        assert score(curve, window) == pytest.approx(plain_mean(episodes, window), rel=1e-9)


@pytest.mark.parametrize("count", [1000, 10_000])
def test_a_late_start_changes_nothing(tmp_path, count):
    episodes = random_episodes(random.Random(count), count, offset=10**9)
    assert score(curve_from("jsonl", tmp_path, episodes)) == pytest.approx(plain_mean(episodes, 0.1, 10**9), rel=0.02)


def test_a_late_start_of_evaluations_scores_as_one_from_zero(tmp_path):
    late = curve_from("jsonl", tmp_path, [(1_000_000 + 1000 * i, i) for i in range(1, 51)])
    assert (score(late), score(late, 1)) == (48, pytest.approx(25.5))


def test_a_final_evaluation_that_comes_early_keeps_the_weights_of_evaluations(tmp_path):
    evaluations = [*((step, step / 100) for step in range(1000, 10_001, 1000)), (10_240, 200)]
    assert score(curve_from("jsonl", tmp_path, evaluations)) == pytest.approx((784 * 100 + 240 * 200) / 1024)


def test_every_episode_that_ends_at_one_step_counts(tmp_path):
    episodes = [(step, value) for step in range(800, 16_001, 800) for value in (100, 100, 100, 10)]
    assert score(curve_from("stdout", tmp_path, episodes)) == 77.5


def phase(first, last, value, gap=500):
    return [(step, value) for step in range(first, last + 1, gap)]


@pytest.mark.parametrize(
    ("episodes", "order", "expected"),
    [
        (phase(500, 10_000, 5) + phase(500, 5000, 100), "restarted", 100),
        (phase(500, 10_000, 5) + phase(500, 1000, 100), "restarted", 100),
        (phase(500, 6000, 5) + phase(500, 100_000, 100), "restarted", 100),  # a short phase of pretraining
        (phase(500, 9000, 5) + phase(5500, 10_000, 100), "restarted", 52.5),  # resumed from a checkpoint
        (phase(1, 30_000, 5, 1) + phase(1, 9000, 6, 1) + phase(1, 4000, 100, 1), "restarted", 100),
        (phase(100, 10_000, 0, 100) + phase(9200, 10_000, 100, 100), "restarted", 9),
        (phase(500, 10_000, 5)[::-1], "unordered", 5),
        ([*phase(500, 10_000, 5), (0, 5)], "unordered", 5),
    ],
)
def test_a_counter_that_goes_back_keeps_its_latest_phase(tmp_path, episodes, order, expected):
    curve = curve_from("jsonl", tmp_path, episodes)
    assert (curve.order, score(curve, 1)) == (order, pytest.approx(expected))
    reported = read_journal(json.dumps([step, {"return": value}]) for step, value in episodes)["return"]
    assert (reported.order == "restarted", score(reported, 1)) == (order == "restarted", pytest.approx(expected))


def test_workers_that_log_a_little_out_of_order_lose_no_episode(tmp_path):
    rng = random.Random(0)
    episodes = random_episodes(rng, 1000)
    logged = [episode for _, episode in sorted((i + rng.uniform(0, 8), e) for i, e in enumerate(episodes))]
    curve = curve_from("jsonl", tmp_path, logged)
    assert (curve.order, score(curve)) == ("forward", pytest.approx(plain_mean(episodes, 0.1)))


def test_a_function_may_report_a_step_again():
    reports = [*phase(1, 10, 1, 1), (10, 7), (3, 9)]
    curve = read_journal(json.dumps([step, {"return": value}]) for step, value in reports)["return"]
    assert (curve.order, curve.values) == ("forward", (1, 1, 9, 1, 1, 1, 1, 1, 1, 7))


@pytest.mark.parametrize("kind", ["stdout", "jsonl"])
def test_a_script_that_resumes_scores_as_if_it_had_not_stopped(tmp_path, kind):
    episodes = random_episodes(random.Random(1), 500)
    cut = next(i for i in range(400, 500) if episodes[i][0] > episodes[i - 1][0])
    write(kind, tmp_path, episodes[: cut + 20])
    clear(SOURCES[kind], tmp_path)
    curve = curve_from(kind, tmp_path, episodes[cut:])
    assert (curve.order, score(curve)) == ("forward", pytest.approx(plain_mean(episodes, 0.1)))


def test_values_near_the_largest_float_have_a_finite_mean(tmp_path):
    episodes = [(step * step, value) for step in range(1, 40) for value in (1.7e308, -1.7e308, 1.7e308)]
    assert score(curve_from("jsonl", tmp_path, episodes), 1) == pytest.approx(1.7e308 / 3)


SUMMARIES = """
run.define_metric("top", summary="max")
run.define_metric("val/*", summary="min,mean")
run.summary["placeholder"] = -1
for step in range(3):
    run.log({"tested": step, "top": 5 - step, "val/x": step, "placeholder": step, "plain": step, "e": {"r": step}})
run.log({"held": 1}, step=5)
run.log({"held": 2}, step=6)
run.summary["held"] = 77
run.log({"stepped": 1}, step=10)
run.summary.update({"tested": 90, "e": {"r": 7}, "stepped": 33})
"""


@pytest.mark.slow
def test_a_wandb_summary_that_the_script_asked_for_is_the_score(tmp_path):
    in_wandb(tmp_path, SUMMARIES)
    outcome = Outcome("finished", read(Source("wandb", metric="tested"), tmp_path)[0])
    expected = {"tested": 90, "top": 5, "top.max": 5, "val/x.mean": 1, "e.r": 7, "stepped": 33}
    expected |= {"held": 77, "placeholder": 1.5, "plain": 1.5}
    assert {name: judge(outcome, Scoring(name, window=1)).score for name in expected} == expected
    assert "one of val/x.min, val/x.mean" in read(Source("wandb", metric="val/x"), tmp_path)[1].message
