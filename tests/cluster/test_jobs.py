"""When a lost run is given up, and how SLURM's durations are read."""

import random
from math import inf

import pytest

from sweep.execution.cluster.losses import OUT_OF_TIME, WORKER_GONE, Losses
from sweep.execution.cluster.squeue import Queued, seconds


def attempts_until_failure(attempts, cause):
    """Each attempt is the steps that it reports. None if the run is never given up."""
    losses = Losses()
    for number, steps in enumerate(attempts, 1):
        for step in (0, *steps):
            losses.advance("run", step)
        losses.lose("run", cause)
        losses.lose("run", cause)  # a job's end may be noticed twice
        if failure := losses.failure("run"):
            assert failure == cause
            return number
    return None


@pytest.mark.parametrize(
    ("steps", "fails_at"),
    [
        ([0, 0], None),
        ([0, 0, 0], 3),
        ([500, 490, 500, 20], 4),
        ([0, 0, 10, 10, 10, 20, 20, 20], None),
        (range(1, 50), None),
    ],
)
def test_a_run_fails_after_three_lost_workers_in_a_row_on_which_it_got_no_further(steps, fails_at):
    assert attempts_until_failure([[step] for step in steps], WORKER_GONE) == fails_at


@pytest.mark.parametrize("seed", range(20))
def test_a_run_that_starts_afresh_in_each_job_gets_three_and_one_that_resumes_gets_all(seed):
    rng, afresh, resuming, saved = random.Random(seed), [], [], 0
    every = rng.choice([1, 100, 300, 600])  # steps between checkpoints; a job has time for 700 to 1,300
    for _ in range(30):
        first, last = rng.randint(1, 30), rng.randint(700, 1300)
        afresh.append([first, last])
        resuming.append([saved + first, saved + last])
        saved += last // every * every
    assert attempts_until_failure(afresh, OUT_OF_TIME) == 3
    assert attempts_until_failure(resuming, OUT_OF_TIME) is None


def test_a_run_that_reports_once_a_job_or_stops_saving_is_judged_by_where_it_begins():
    assert attempts_until_failure([[1000]] * 9, OUT_OF_TIME) == 3
    assert attempts_until_failure([[1000 * job] for job in range(1, 9)], OUT_OF_TIME) is None
    assert attempts_until_failure([[1, 900], *[[801, 1700 + job] for job in range(9)]], OUT_OF_TIME) == 5


def test_a_time_limit_is_final_only_in_a_single_partition():
    assert Queued(1800, 1800, "debug", "PartitionTimeLimit").is_too_long
    assert not Queued(1800, 1800, "debug,long", "PartitionTimeLimit").is_too_long
    assert not Queued(1800, 1800, "debug", "QOSMaxJobsPerUserLimit").is_too_long


@pytest.mark.parametrize(
    ("text", "value"), [("0:07", 7), ("4:30", 270), ("2:00:01", 7201), ("1-02:00:00", 93600), ("UNLIMITED", inf)]
)
def test_squeues_durations_are_read(text, value):
    assert seconds(text) == value
