"""Environments as people really write them: they train exactly, or are refused before the run."""

from dataclasses import replace

import pytest

from sweep.agents.training import probe
from tests.agents.playback.policies import job
from tests.agents.running import bits, run


@pytest.mark.parametrize(
    ("env", "keywords", "message"),
    [
        ("toys.py:Faulty", {"fault": "reset"}, "reset() must return (observation, info)"),
        ("toys.py:Faulty", {"fault": "step"}, "step() must return (observation, reward, terminated, truncated, info)"),
        ("toys.py:Faulty", {"fault": "shape"}, "shape (3,), but observation_space declares (4,)"),
        ("Pendulum-v1", {"g": "low"}, "Pendulum-v1 fails at its first step: TypeError"),
        ("CartPole-v1", {"max_episode_steps": 5}, "move it out of env_kwargs"),
    ],
)
def test_an_environment_that_cannot_work_is_refused_before_the_run(env, keywords, message, tmp_path):
    assert message in probe(job(tmp_path, "random", env, 10, {"env_kwargs": keywords})).problem


def test_a_reset_needs_no_options(tmp_path):
    assert probe(job(tmp_path, "random", "toys.py:Faulty", 10, {"env_kwargs": {"fault": None}})).problem is None


def test_an_unknown_attribute_is_answered_with_those_there_are(tmp_path):
    schedule = {"task_schedule": {"set": {"gravity": 5}}}
    assert "dt, g, m, l" in probe(job(tmp_path, "random", "Pendulum-v1", 10, schedule)).problem


def test_a_rollout_of_nothing_but_resets_is_passed_over(tmp_path):
    assert run(job(tmp_path, "a2c", "toys.py:in_step", 20, {"n_steps": 1}, engine="fused")).end == "finished"


@pytest.mark.parametrize("polls", [7, 12, 20])  # in training, in the first evaluation, and after it
def test_draws_from_the_global_generators_resume_exactly(polls, tmp_path):
    whole = job(tmp_path / "whole", "random", "toys.py:Globals", 20, {}, evaluation={"count": 2, "episodes": 2})
    broken = replace(whole, dir=tmp_path / "broken")
    assert run(broken, polls).end == "interrupted"
    assert bits(broken) == bits(whole)


def test_evaluation_takes_none_of_trainings_draws_from_the_global_generators(tmp_path):
    seldom, often = (job(tmp_path, "random", "toys.py:Globals", 20, {}, evaluation={"count": n}) for n in (1, 4))
    assert run(seldom).metrics["train_return"] == run(often).metrics["train_return"]
