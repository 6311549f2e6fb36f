"""When a lost run is given up, and how SLURM's durations are read."""

from math import inf

import pytest

from sweep.execution.cluster.jobs import seconds
from sweep.execution.cluster.losses import OUT_OF_TIME, Losses


@pytest.mark.parametrize(
    ("steps", "fails"),
    [
        ([0, 0], False),
        ([0, 0, 0], True),
        ([500, 490, 500], False),
        ([500, 490, 500, 20], True),
        ([0, 0, 10, 10, 10, 20, 20, 20], False),
        (range(1, 50), False),
    ],
)
def test_a_run_fails_after_three_lost_attempts_in_a_row_that_got_no_further(steps, fails):
    losses = Losses()
    for step in steps:
        losses.advance("run", step)
        losses.lose("run", OUT_OF_TIME)
        losses.lose("run", OUT_OF_TIME)  # a job's end may be noticed twice
    assert losses.failure("run") == (OUT_OF_TIME if fails else None)


@pytest.mark.parametrize(
    ("text", "value"), [("0:07", 7), ("4:30", 270), ("2:00:01", 7201), ("1-02:00:00", 93600), ("UNLIMITED", inf)]
)
def test_squeues_durations_are_read(text, value):
    assert seconds(text) == value
