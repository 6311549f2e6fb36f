import random

import pytest

from sweep.model import Run
from sweep.trainers import reports
from sweep.trainers.live import curves_so_far
from sweep.watch import growing
from sweep.watch.allowance import Allowance
from sweep.watch.growing import GrowingCurves
from tests.analysis.sweeps import TRAINER

RUN = Run(TRAINER, {}, {}, None, 0, 100)


def points(curves):
    return {name: list(zip(curve.steps, curve.values, strict=True)) for name, curve in curves.items()}


@pytest.mark.parametrize("disorder", [0, 0.03])
@pytest.mark.parametrize("name", [reports.JOURNAL, reports.RELAYED])
def test_following_a_journal_gives_what_reading_it_whole_does(name, disorder, tmp_path, monkeypatch):
    rng, wholes = random.Random(0), []
    monkeypatch.setattr(growing, "curves_so_far", lambda *given: wholes.append(1) or curves_so_far(*given))
    for trial in range(8):
        (folder := tmp_path / str(trial)).mkdir()
        followed, step = GrowingCurves(RUN, folder, None, Allowance(1000)), 0
        for _ in range(60):
            if step and rng.random() < 0.05:  # a kill cuts a line short, and the next attempt resumes further back
                step = rng.randint(0, step)
                reports.append(folder / name, '[7, {"a' + reports.NEW_ATTEMPT)
            step = rng.randint(0, step) if rng.random() < disorder else step + rng.randint(0, 3)
            values = {metric: rng.random() for metric in rng.sample("abc", rng.randint(1, 3))}
            reports.append(folder / name, reports.line(step, values))
            followed.catch_up()
            assert points(followed) == points(curves_so_far(RUN, folder, None))
    assert bool(wholes) == bool(disorder)


def test_a_journal_that_is_replaced_is_read_from_its_start(tmp_path):
    followed = GrowingCurves(RUN, tmp_path, None, Allowance(1))
    for text in (reports.line(1, {"a": 1.0}) + reports.line(2, {"b": 2.0}), reports.line(5, {"a": 3.0})):
        (tmp_path / reports.JOURNAL).write_text(text)
        followed.catch_up()
    assert points(followed) == {"a": [(5, 3)]}


def test_a_very_long_journal_is_held_averaged_down(tmp_path):
    (tmp_path / reports.JOURNAL).write_text("".join(reports.line(step, {"a": 2.0 * step}) for step in range(50_000)))
    followed = GrowingCurves(RUN, tmp_path, None, Allowance(1))
    followed.catch_up()
    curve = followed["a"]
    assert (len(curve.steps) <= growing.MOST_HELD, curve.steps[-1]) == (True, 49_999)
    assert curve.values == pytest.approx([2 * step for step in curve.steps])
