"""Stored curves give back every point, from wherever they still are, or say why they can't."""

import contextlib
import math
import pickle
import shutil
import struct
import tracemalloc
from dataclasses import replace

import pytest
from sqlalchemy import func, select, update

import sweep
from sweep import merging
from sweep.analysis.scores import judge
from sweep.cli import upkeep
from sweep.model import Curve, CurveMissing, Outcome, Scoring
from sweep.planning.plan import open_store
from sweep.storage import columns, tables
from sweep.storage.folders import RunFolder, size_on_disk
from sweep.storage.locks import writing
from sweep.storage.store import StoredSweep
from tests.storage.recording import file, noisy, run

LONG = noisy(10_000, 20)  # too long to be kept twice
KEY = run(0).key
SWEEP = {"name": "long", "function": "train.py:train", "seeds": 1}


def record(store, outcome, *scorings, filed=True):
    with writing(store, "long"):
        if filed:
            file(store.results, run(0), outcome)
        store.save_sweep(StoredSweep("long", SWEEP, here=str(store.results.parent)))
        return store.record("long", [(run(0), outcome)], {KEY: "c" * 32}, scorings or [Scoring()])[KEY]


def count_columns(store):
    return store.database.transact(
        lambda connection: connection.scalar(select(func.count()).select_from(tables.curves))
    )


@pytest.fixture
def results(tmp_path, monkeypatch):
    """A results folder with one finished run of long curves."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "train.py").write_text("def train(run): ...")
    with contextlib.closing(open_store(tmp_path / "results", None)) as store:
        record(store, LONG)
    return store.results


@pytest.mark.parametrize("counting", [False, True])
@pytest.mark.parametrize(
    "numbers", [(), (7,), (-5, 3.0, 2**52), (1, 2.5), (0, 2.0**70), (math.nan, -math.inf, -0.0, 5e-324, 1.7e308)]
)
def test_a_column_keeps_every_bit(numbers, counting):
    back = columns.unpack(columns.pack(numbers, counting=counting)[1])
    assert [struct.pack("d", number) for number in back] == [struct.pack("d", number) for number in numbers]


def test_every_part_of_a_curve_comes_back_from_the_database_and_from_the_folder(store):
    odd = {"é\0": Curve((1, 2.5), (0.1, -math.inf), (3, 1), 0.5, "restarted", 9.0), "empty": Curve(summary=1.0)}
    outcome = replace(LONG, metrics={**LONG.metrics, **odd})
    assert record(store, outcome) == store.outcomes([KEY])[KEY] == RunFolder.of(store.results, KEY).outcome() == outcome


def test_a_long_run_takes_under_two_megabytes_and_little_memory(results):
    assert 1.4e6 < size_on_disk(results) < 2e6
    with contextlib.closing(open_store(results, None)) as store:
        store.outcomes([KEY])
        tracemalloc.start()
        outcomes = store.outcomes([KEY])[KEY], RunFolder.of(results, KEY).outcome(), record(store, LONG)
        assert all(len(outcome.metrics["m1"].values) == 10_000 for outcome in outcomes)
        held, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert held < 400_000


def test_without_the_folder_a_scored_metric_stays_exact_and_another_fails_by_name(store):
    record(store, LONG, Scoring(metric="m1"))
    shutil.rmtree(store.results / "runs")
    outcome = store.outcomes([KEY])[KEY]
    for scoring in (Scoring(metric="m1"), Scoring(metric="m1", window=0.37), Scoring(metric="m1", reduce="best")):
        assert judge(outcome, scoring) == judge(LONG, scoring)
        assert judge(outcome, scoring, until=5000) == judge(LONG, scoring, until=5000) != judge(LONG, scoring)
    lost = judge(outcome, Scoring(metric="m2"))
    assert (lost.state, lost.score) == ("failed", None)
    assert f"{store.results}/runs/{KEY}/curves." in lost.failure.message
    with pytest.raises(CurveMissing, match="'m2' can't be read"):
        outcome.metrics.get("m2")


def test_after_an_edit_of_the_score_the_database_takes_in_the_new_metric(store):
    record(store, LONG)
    store.keep_scores("long", [Scoring(metric="m2")])
    shutil.rmtree(store.results / "runs")
    for scoring in (Scoring(), Scoring(metric="m2", window=0.5)):
        assert judge(store.outcomes([KEY])[KEY], scoring) == judge(LONG, scoring)


@pytest.mark.parametrize("case", ["short enough", "no outcome file"])
def test_the_database_alone_has_every_curve_that_is_short_enough_or_has_no_file(store, case):
    outcome = noisy(5000, 20) if case == "short enough" else LONG
    record(store, outcome, filed=case == "short enough")
    shutil.rmtree(store.results / "runs")
    assert store.outcomes([KEY])[KEY] == outcome


def test_a_recorded_score_needs_no_curve_and_a_damaged_column_is_read_from_the_folder(store):
    record(store, LONG)
    store.database.transact(lambda connection: connection.execute(update(tables.curves).values(numbers=b"damaged")))
    assert store.outcomes([KEY])[KEY].metrics["return"] == LONG.metrics["return"]
    [path] = store.results.glob("runs/*/curves.*.zip")
    path.write_bytes(path.read_bytes()[:1000])
    outcome = store.outcomes([KEY])[KEY]
    assert judge(outcome, Scoring()) == judge(LONG, Scoring())
    assert "is missing or damaged" in judge(outcome, Scoring(window=0.2)).failure.message


def test_a_pickled_outcome_needs_neither_the_folder_nor_the_database(results):
    with contextlib.closing(open_store(results, None)) as store:
        sent = pickle.dumps([store.outcomes([KEY])[KEY], RunFolder.of(results, KEY).outcome()])
    shutil.rmtree(results)
    assert pickle.loads(sent) == [LONG, LONG]


def test_a_replaced_outcome_can_be_read_until_the_writer_leaves_and_then_takes_no_room(store):
    stopped, finished = noisy(3000, 2, end="stopped"), noisy(4000, 2, seed=1)
    earlier = record(store, stopped)
    with writing(store, "long"):
        folder = file(store.results, run(0), finished)
        store.record("long", [(run(0), finished)], {})
        assert earlier == stopped
    assert (count_columns(store), len(list(folder.path.iterdir()))) == (3, 2)
    shutil.rmtree(folder.path)
    assert store.outcomes([KEY])[KEY] == finished
    store.forget("long", [KEY], [KEY])
    assert count_columns(store) == 0


def test_a_reruns_outcome_follows_its_folder_into_place(results):
    home, outcome = RunFolder.of(results, KEY), noisy(3000, 2)
    rerun = home.replacement("abc")
    rerun.create()
    rerun.write_outcome(outcome)
    read = rerun.outcome()
    home.replace_with(rerun)
    assert read == outcome


def test_the_run_folder_alone_restores_every_curve(results):
    loaded = sweep.load(SWEEP)
    for path in results.glob("sweep.db*"):
        path.unlink()
    expected = [list(point) for point in zip(LONG.metrics["m7"].steps, LONG.metrics["m7"].values, strict=True)]
    assert loaded.runs(metric="m7")[0]["curve"] == expected
    assert not (results / "sweep.db").exists()
    assert sweep.load(SWEEP).runs(metric="m7")[0]["curve"] == expected


def test_merging_a_database_alone_names_the_curves_that_its_folder_then_brings(results, tmp_path, capsys):
    def merge(*source):
        warnings = []
        with contextlib.closing(open_store(*source)) as theirs, contextlib.closing(open_store(new, None)) as ours:
            list(merging.merge(theirs, ours, warnings.append))
        return " ".join(warnings)

    new = tmp_path / "new"
    assert "came without its curves of m1, m2, m3 and 16 others" in merge(new, f"sqlite:///{results}/sweep.db")
    assert sweep.load(SWEEP, results=new).runs(curves=True) == sweep.load(SWEEP).runs(curves=True)
    upkeep.status("long", sets=["score.metric=m1"], results=new)
    printed = capsys.readouterr().out
    assert ("'m1' can't be read" in printed, "Fix `score`" in printed) == (True, False)
    with pytest.raises(sweep.Refused, match="'m1' can't be read"):
        sweep.load(SWEEP, results=new).runs(metric="m1")
    assert merge(results, None) == ""
    assert sweep.load(SWEEP, results=new).runs(metric="m1") == sweep.load(SWEEP).runs(metric="m1")
    assert size_on_disk(new) < 2e6


def test_short_curves_stay_plain_in_the_outcome_file(tmp_path):
    folder = file(tmp_path, run(0), Outcome("finished", {"return": Curve((1, 2), (0.5, 0.25))}))
    assert '"steps":[1,2],"values":[0.5,0.25]' in (folder.path / "outcome.json").read_text()
    assert len(list(folder.path.iterdir())) == 1
