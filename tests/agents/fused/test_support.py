"""Which engine a run gets."""

from pathlib import Path

import pytest

from sweep.agents.environments.spaces import Spaces
from sweep.agents.jobs import Job, choose_engine


@pytest.mark.parametrize(
    ("asked", "net_arch", "shape", "chosen"),
    [
        ("auto", [1024, 1024], (1024,), "fused"),
        ("auto", [], (3,), "fused"),
        ("auto", [64, 1025], (3,), "torch"),
        ("auto", {"pi": [64], "qf": [2048]}, (3,), "torch"),
        ("auto", [64], (1025,), "torch"),
        ("auto", [64], (3, 32, 32), "torch"),
        ("fused", [2048], (2048,), "fused"),
    ],
)
def test_auto_picks_the_faster_engine_and_a_choice_is_obeyed(asked, net_arch, shape, chosen):
    job = Job("ddpg", {"net_arch": net_arch}, "Pendulum-v1", 0, 100, {}, Path(), Path(), asked)
    assert choose_engine(job, Spaces(shape, False, 1)) == chosen
