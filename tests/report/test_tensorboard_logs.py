"""The event files, as TensorBoard's own reader and server see them."""

import json
import math
import re
import subprocess
import sys
from dataclasses import replace
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from sweep.model import Curve, Outcome
from sweep.report import tensorboard_logs
from sweep.search_spaces.problems import Refused
from tests.analysis.sweeps import BY_HAND, NAN, PENDING, config, group, result, sweep
from tests.driver import wait_for
from tests.report.awkward import of_configs

pytest.importorskip("tensorboard")


def read(folder):
    """Each run's curves and hyperparameters, by its folder."""
    from tensorboard.backend.event_processing.event_multiplexer import EventMultiplexer
    from tensorboard.plugins.hparams.metadata import parse_session_start_info_plugin_data

    logs, found = EventMultiplexer(size_guidance={"scalars": 0}).AddRunsFromDirectory(str(folder)).Reload(), {}
    for run, tags in logs.Runs().items():
        curves = {tag: [(each.step, each.value) for each in logs.Scalars(run, tag)] for tag in tags["scalars"]}
        (content,) = logs.GetAccumulator(run).PluginTagToContent("hparams").values()
        values = parse_session_start_info_plugin_data(content).hparams
        found[run] = curves, {name: getattr(value, value.WhichOneof("kind")) for name, value in values.items()}
    return found


def test_each_run_has_its_curves_its_score_and_its_hyperparameters(tmp_path):
    both = Outcome("finished", {"return": Curve((100, 200), (1.0, 3.0)), "loss": Curve((50.4, 1e30), (0.5, 9.0))})
    made = group({"a": [both, [1, NAN], 7, PENDING, BY_HAND]})
    assert tensorboard_logs.save(sweep(made), tmp_path) == 4
    runs = read(tmp_path)
    assert runs.keys() == {f"a/seed={seed}" for seed in (0, 1, 2, 4)}
    curves, values = runs["a/seed=0"]
    assert curves == {"return": [(100, 1), (200, 3)], "loss": [(50, 0.5)], "sweep/score": [(200, 3)]}
    assert values.items() >= {"name": "a", "seed": 0, "state": "done", "key": made.runs[0].run.key}.items()
    curves, values = runs["a/seed=1"]
    assert (list(curves), math.isnan(curves["return"][1][1]), values["state"]) == (["return"], True, "diverged")
    assert (runs["a/seed=2"][0], runs["a/seed=4"][0]) == ({"sweep/score": [(0, 7)]}, {"return": [(100, -7), (200, -8)]})


def test_odd_names_stay_inside_the_folder_and_apart_and_odd_values_become_text(tmp_path):
    labels = ["../../up", "/root", "a/b", "a_b", "A_B", "..", "é" * 400, "caf\udce9"]
    odd = {"seed": "mine", "net": [64, 64], "opt": {"lr": 0.1, "on": True}, "none": None, "big": 2**70, "top": math.inf}
    made = of_configs([config(label, x=x, **odd) for x, label in enumerate(labels)])
    written = tensorboard_logs.save(sweep(made), tmp_path / "in" / "here")
    runs = read(tmp_path)
    assert len(runs) == written == len(made.runs) == len({run.casefold() for run in runs})
    assert all(re.fullmatch(r"in/here/[^/]+/seed=[^/]+", run) for run in runs)
    texts = {"seed": "mine", "net": "[64,64]", "none": "null", "big": str(2**70), "top": "Infinity"}
    assert runs["in/here/up/seed=0"][1].items() >= (texts | {"opt.lr": 0.1, "opt.on": True, "sweep/seed": 0}).items()


def test_an_export_replaces_the_sweeps_last_one_and_nothing_else(tmp_path):
    tensorboard_logs.save(replace(sweep(group({"theirs": [1]})), name="other"), tmp_path)
    tensorboard_logs.save(sweep(group({"a": [1], "b": [2]})), tmp_path)
    old = result(config(name="gone"), 0, 7)
    tensorboard_logs.save(sweep(group({"a": [5]}), group({"a": [5], "c": [6]}, name="more")), tmp_path, None, [old])
    scores = {run: curves["sweep/score"][0][1] for run, (curves, _) in read(tmp_path).items()}
    left = f"left-behind/{old.config[:8]}/seed=0"
    assert scores == {"theirs/seed=0": 1, "main/a/seed=0": 5, "more/c/seed=0": 6, left: 7}
    assert not (tmp_path / "b").exists()


def test_what_cannot_be_written_is_refused_with_the_cure(tmp_path, monkeypatch):
    with pytest.raises(Refused, match="has a curve or a score yet"):
        tensorboard_logs.save(sweep(group({"a": [PENDING]})), tmp_path)
    with pytest.raises(Refused, match="Did you mean return"):
        tensorboard_logs.save(sweep(group({"a": [[1, 2]]})), tmp_path, "retrun")
    monkeypatch.setitem(sys.modules, "tensorboard", None)
    with pytest.raises(Refused, match=r"\[tensorboard\]"):
        tensorboard_logs.save(sweep(group({"a": [1]})), tmp_path)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_tensorboard_serves_the_export_with_a_row_of_hyperparameters_for_each_run(cli):
    cli.write("train.py", "def train(run):\n    run.report(10, run.params['lr'] + run.seed, loss=2.0)\n")
    cli.write("demo.yaml", "{function: 'train.py:train', grid: {lr: [1, 5]}, seeds: 2}")
    cli("run", "demo.yaml", "--workers", 1)
    assert "is a folder" in cli("export", "demo", "--format", "tensorboard", "--output", "-", code=2).output
    assert "Can't write" in cli("export", "demo", "--format", "tensorboard", "--output", "train.py", code=2).output
    folder = cli("export", "demo", "--format", "tensorboard", "--metric", "loss").stdout.split()[-1]
    assert read(cli.folder / folder)["lr=5/seed=1"][0] == {"loss": [(10, 2)], "sweep/score": [(10, 6)]}

    command = [sys.executable, "-m", "tensorboard.main", "--logdir", folder, "--host", "127.0.0.1", "--port", "0"]
    options = {"cwd": cli.folder, "env": cli.env, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, "--load_fast", "false"], **options) as server:
        try:
            address = next(found[0] for line in server.stderr if (found := re.search(r"http://127.0.0.1:\d+", line)))
            statuses = ["STATUS_UNKNOWN", "STATUS_SUCCESS"]
            asked = json.dumps({"allowedStatuses": statuses, "sliceSize": 9}).encode()
            request = Request(f"{address}/data/plugin/hparams/session_groups", asked, {"Content-Type": "text/plain"})

            def scores():
                with build_opener(ProxyHandler({})).open(request) as got:
                    rows = json.load(got).get("sessionGroups", [])
                found = {
                    (row["hparams"]["lr"], row["hparams"]["seed"]): metric["value"]
                    for row in rows
                    for metric in row["metricValues"]
                    if metric["name"]["tag"] == "sweep/score"
                }
                return len(found) == 4 and found

            assert wait_for(scores, "TensorBoard to load") == {(1, 0): 1, (1, 1): 2, (5, 0): 5, (5, 1): 6}
        finally:
            server.kill()
