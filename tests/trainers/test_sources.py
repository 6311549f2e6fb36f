import json
import math
import os
import subprocess
import sys
import tracemalloc

import pytest

from sweep.model import Curve, Run, Trainer
from sweep.trainers.command import build
from sweep.trainers.sources import MOST_METRICS, Source, clear, read

CLEANRL = Source("stdout", r"global_step=(?P<step>\S+), episodic_return=(?P<value>\S+)")
PLAIN = Source("stdout", r"return=(?P<value>\S+)")
JSONL = Source("jsonl")


def printed(dir, output, source=PLAIN):
    (dir / "output.log").write_bytes(output)
    return read(source, dir)


def write_rows(path, *rows):
    path.parent.mkdir(exist_ok=True)
    with path.open("a") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)


def test_printed_scores_with_steps(tmp_path):
    output = b"global_step=200, episodic_return=[-979.0]\r\nnoise\nglobal_step=1,000, episodic_return=[-9.5]"
    assert printed(tmp_path, output, CLEANRL) == ({"return": Curve((200, 1000), (-979.0, -9.5))}, None)


def test_numbers_as_libraries_print_them_among_other_bytes(tmp_path):
    output = b"return=None\n\xff\xfe\x00return=\x1b[1;32m1\x1b[0m\r10%\rreturn=tensor([2.]) return=np.float32(3e0),\n"
    curves, _ = printed(tmp_path, output + b"return=-inf\nreturn=[nan]\n")
    assert curves["return"].steps == (1, 2, 3, 4, 5)
    assert repr(curves["return"].values) == "(1.0, 2.0, 3.0, -inf, nan)"


def test_a_value_that_is_not_one_number_is_not_passed_over(tmp_path):
    curves, failure = printed(tmp_path, b"return=999.5\nreturn=1,024.5\n")
    assert curves == {}
    assert "'1,024.5'" in failure.message


def test_no_match_shows_the_pattern_and_the_last_lines(tmp_path):
    _, failure = printed(tmp_path, b"".join(b"reward %d\n" % index for index in range(100)) + b"\x07" * 5000)
    assert (failure.reason, PLAIN.pattern in failure.message) == ("no score", True)
    assert "reward 99" in failure.tail
    assert "\x07" not in failure.tail
    assert len(failure.tail) < 1000


def test_a_line_with_no_end_costs_no_memory(tmp_path):
    with (tmp_path / "output.log").open("wb") as file:
        file.write(b"return=1 ")
        file.seek(100_000_000)
        file.write(b" return=2")
    tracemalloc.start()
    curves, _ = read(PLAIN, tmp_path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert curves["return"].values == (1, 2)
    assert peak < 20_000_000


def test_no_line_is_lost_between_chunks(tmp_path):
    output = b"".join(b"x" * 997 + b"\xc3\xa9 return=%d\r\n" % index for index in range(2000))
    assert printed(tmp_path, output)[0]["return"].values == tuple(range(2000))


def test_json_lines(tmp_path):
    (tmp_path / "m.jsonl").write_text('\ufeff{"step": 5, "return": 0}\r\n[1]\n{"cut\n' + "[" * 5000 + "\n")
    write_rows(
        tmp_path / "m.jsonl",
        {"step": 10, "return": [1.5], "eval": {"loss": "NaN"}, "name": "x", "ok": True},
        {"step": 20, "return": None},
        {"return": 3},
    )
    curves, failure = read(JSONL, tmp_path)
    assert (failure, sorted(curves)) == (None, ["eval.loss", "return"])
    assert curves["return"] == Curve((5, 10, 20), (0, 1.5, 3))
    assert math.isnan(curves["eval.loss"].values[0])


def test_a_score_in_a_line_that_is_not_json_is_not_passed_over(tmp_path):
    (tmp_path / "m.jsonl").write_text('{"return": 1}\n{"return": nan}\n')
    assert "Line 2 of m.jsonl is not JSON" in read(JSONL, tmp_path)[1].message


def test_what_is_missing_is_named(tmp_path):
    assert "no file that matches *.jsonl" in read(JSONL, tmp_path)[1].message
    write_rows(tmp_path / "m.jsonl", {"reward": 1, "loss": 2})
    assert "only loss, reward. Did you mean score.metric: reward?" in read(JSONL, tmp_path)[1].message
    assert "step field t" in read(Source("jsonl", step="t"), tmp_path)[1].message


def test_two_files_with_the_metric_are_ambiguous_unless_they_follow_each_other(tmp_path):
    write_rows(tmp_path / "eval/b.jsonl", {"step": 1, "return": 1}, {"step": 2, "return": 2})
    write_rows(tmp_path / "eval/a.jsonl", {"step": 3, "return": 3})
    write_rows(tmp_path / "train.jsonl", {"step": 2, "return": 9})
    assert "eval/b.jsonl and train.jsonl" in read(JSONL, tmp_path)[1].message
    for path in ("eval", "{dir}/eval/*.jsonl"):
        assert read(Source("jsonl", path=path), tmp_path)[0]["return"].values == (1, 2, 3)


def test_the_wanted_metric_is_read_however_many_there_are(tmp_path):
    write_rows(tmp_path / "m.jsonl", {f"m{index}": index for index in range(500)})
    curves, _ = read(Source("jsonl", metric="m499"), tmp_path)
    assert (len(curves), curves["m499"].values) == (MOST_METRICS + 1, (499,))


def test_an_earlier_attempt_supplies_only_the_steps_before_a_resumption(tmp_path):
    def attempt(value, *steps):
        clear(JSONL, tmp_path)
        write_rows(tmp_path / "logs/m.jsonl", *({"step": step, "return": value} for step in steps))
        return read(JSONL, tmp_path)[0].get("return")

    (tmp_path / "checkpoint.pt").touch()
    attempt(1, 10, 20, 35, 90)
    assert attempt(2, 30, 40) == Curve((10, 20, 30, 40), (1, 1, 2, 2))
    assert attempt(3) is None
    assert attempt(4, 10, 50) == Curve((10, 50), (4, 4))
    assert (tmp_path / "checkpoint.pt").exists()


def test_only_event_files_are_set_aside(tmp_path):
    (tmp_path / "runs").mkdir()
    for name in ("events.out.tfevents.1", "model.pt"):
        (tmp_path / "runs" / name).touch()
    clear(Source("tensorboard", path="runs/*"), tmp_path)
    assert [path.name for path in (tmp_path / "runs").iterdir()] == ["model.pt"]


def test_tensorboard_scalars_in_both_encodings_up_to_a_torn_record(tmp_path):
    pytest.importorskip("tensorboard")
    from tensorboard.compat.proto import event_pb2, summary_pb2, tensor_pb2
    from tensorboard.summary import Writer
    from tensorboard.summary.writer.event_file_writer import EventFileWriter

    writer = EventFileWriter(str(tmp_path / "runs/x"))
    packed = tensor_pb2.TensorProto(dtype=1, tensor_content=b"\x00\x00\x20\x40")
    picture = summary_pb2.Summary.Image(encoded_image_string=bytes(100))
    for step, value in enumerate([{"simple_value": 0}, {"image": picture}, {"tensor": packed}, {"simple_value": 9}]):
        writer.add_event(event_pb2.Event(step=step, summary={"value": [{"tag": "charts/return", **value}]}))
    writer.close()
    (file,) = (tmp_path / "runs/x").iterdir()
    file.write_bytes(file.read_bytes()[:-6])
    other = Writer(str(tmp_path / "runs/y"))
    other.add_scalar("loss", 0.5, 7)
    other.close()
    curves, failure = read(Source("tensorboard", metric="charts/return"), tmp_path)
    assert (curves, failure) == ({"charts/return": Curve((0, 2), (0, 2.5)), "loss": Curve((7,), (0.5,))}, None)


WANDB_SCRIPT = """
import wandb
run = wandb.init(config={"lr": 1.0, "other": 2})
assert run.offline
assert dict(run.config) == {"lr": 1e-5, "word": "no", "note": "é", "other": 2, "rng": 3}, run.config
for step in (100, 200):
    run.log({"global_step": step, "eval": {"return": step / 8}, "loss": float("nan"), "note": "text"})
run.summary["best"] = 4
"""


@pytest.mark.slow
def test_a_wandb_script_gets_its_config_stays_in_its_folder_and_is_read(tmp_path):
    pytest.importorskip("wandb")
    here, dir = tmp_path / "here", tmp_path / "run"
    here.mkdir()
    dir.mkdir()
    (here / "t.py").write_text(WANDB_SCRIPT, encoding="utf-8")
    source = Source("wandb", step="global_step", metric="eval.return")
    params = {"lr": 1e-5, "word": "no", "note": "é"}
    trainer = Trainer("command", f"'{sys.executable}' t.py", {"names": {"seed": "rng"}})
    call = build(Run(trainer, params, params, None, 3, None), dir, here, source)
    subprocess.run(call.argv, cwd=call.cwd, env={**os.environ, "HOME": str(here), **call.env}, check=True)
    curves, failure = read(source, dir)
    assert (failure, sorted(curves)) == (None, ["best", "eval.return", "loss"])
    assert (curves["eval.return"], curves["best"]) == (Curve((100, 200), (12.5, 25)), Curve((200,), (4,), summary=4))
    assert math.isnan(curves["loss"].values[0])
    assert [path.name for path in here.rglob("*") if path.is_file()] == ["t.py"]
