"""Reading a run's metrics while it writes them."""

import json
import os
import subprocess
import sys

import pytest

from sweep.analysis.curves import Point
from sweep.trainers import live, reports, wandb_runs
from sweep.trainers.following import MOST_BYTES, GrowingFile
from sweep.trainers.source_feed import SourceFeed
from sweep.trainers.sources import Source, clear, read_so_far
from tests.driver import wait_for


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


def test_each_line_is_read_once_when_it_is_whole(tmp_path):
    path = tmp_path / "log"
    file = GrowingFile(path)
    assert file.lines(100) == []
    append(path, b"one\n\x1b[31mtwo\rthr")
    assert file.lines(100) == ["one", "two"]
    append(path, b"ee\n")
    assert (file.lines(100), file.lines(100)) == (["three"], [])
    path.write_text("new\n")
    assert file.lines(100) == ["new"]
    append(path, b"1234567\n" * (MOST_BYTES // 8 + 1))
    assert [len(file.lines(100)) for _ in range(2)] == [MOST_BYTES // 8, 1]


def test_a_row_without_a_step_keeps_the_step_of_an_earlier_look(tmp_path):
    feed = SourceFeed(Source("jsonl"), tmp_path)
    append(tmp_path / "log.jsonl", b'{"step": 7, "loss": 1}\n{"return": }\n')
    assert feed.read() == ([("loss", 7, 1)], 7)
    append(tmp_path / "log.jsonl", b'{"return": 2}\n')
    assert feed.read() == ([("return", 7, 2)], 7)


def test_tensorboard_records_are_read_once_they_are_whole(tmp_path):
    protos = pytest.importorskip("tensorboard.compat.proto.event_pb2")

    def record(tag, step):
        body = protos.Event(step=step, summary={"value": [{"tag": tag, "simple_value": 1}]}).SerializeToString()
        return len(body).to_bytes(8, "little") + bytes(4) + body + bytes(4)

    path, feed = tmp_path / "events.out.tfevents.1", SourceFeed(Source("tensorboard"), tmp_path)
    append(path, record("return", 10) + record("loss", 3) + record("return", 20)[:15])
    assert feed.read() == ([("return", 10, 1), ("loss", 3, 1)], 10)
    append(path, record("return", 20)[15:])
    assert feed.read() == ([("return", 20, 1)], 20)


@pytest.mark.slow
def test_a_wandb_history_is_read_while_its_script_runs(tmp_path):
    pytest.importorskip("wandb")
    program = """
import sys, wandb
with wandb.init() as run:
    for step in range(1, 2001):
        run.log({"return": 2 * step, "steps": step})
    sys.stdin.read()
"""
    source = Source("wandb", step="steps")
    variables = os.environ | wandb_runs.offline_in(tmp_path) | {"HOME": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", program], env=variables, stdin=subprocess.PIPE):
        wait_for(lambda: any(path.stat().st_size > 50_000 for path in tmp_path.rglob("run-*.wandb")))
        follower = live.Follower(SourceFeed(source, tmp_path), "return")
        assert follower.read()["return"][:2] == [Point(1, 2), Point(2, 4)]
        assert follower.value() == 2 * follower.step
        follower.close()
        assert read_so_far(source, tmp_path)["return"].values[:2] == (2, 4)


def test_an_attempt_that_has_just_begun_shows_the_curve_of_the_one_before(tmp_path):
    append(tmp_path / "log.jsonl", b'{"step": 1, "return": 5}\n')
    clear(Source("jsonl"), tmp_path)
    assert read_so_far(Source("jsonl"), tmp_path)["return"].values == (5,)


@pytest.mark.parametrize(("steps", "expected"), [((100, 200, 300, 400), 4), ((100, 370, 380, 400), 3)])
def test_the_latest_value_is_an_evaluation_or_the_mean_of_recent_episodes(tmp_path, steps, expected):
    follower = live.Follower(reports.JournalFeed(tmp_path), "return")
    assert follower.value() is None
    lines = [json.dumps([step, {"return": value}]) for value, step in enumerate(steps, 1)]
    reports.append(tmp_path / reports.JOURNAL, "\n".join([*lines, '{"not": "ours"}', ""]))
    follower.read()
    assert (follower.step, follower.value()) == (400, expected)


def test_a_batch_is_bounded_and_keeps_the_mean():
    gained = {name: [Point(step, step % 2) for step in range(1, 10_001)] for name in ("return", "loss")}
    lines = live.batch(gained).splitlines()
    curve = reports.read_journal(lines)["return"]
    assert (len(lines), curve.steps[-1], sum(curve.counts)) == (live.MOST_POINTS, 10_000, 10_000)
    assert curve.values == pytest.approx([0.5] * 500)
