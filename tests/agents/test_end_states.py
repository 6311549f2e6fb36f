"""A run that continues a shorter one goes on from where that ended."""

from dataclasses import replace

import numpy as np
import pytest

from sweep.agents import end_states
from sweep.agents.learners.priorities import ROOT, Priorities
from tests.agents.running import bits, run, toy_job
from tests.agents.stacking import Stacked, assert_as_alone

EVERY = {"every": 25, "episodes": 1}
CONSTANT = {  # with no schedule, and as much to remember as they can have
    "ddpg": {"noise": "ou", "n_steps": 3},
    "sac": {"buffer_size": 30, "replay": "prioritized", "priority_beta": 1},
    "dqn": {"exploration_fraction": 0, "exploration_final_eps": 0.5},
    "ppo": {"norm_obs": True, "n_steps": 64},
    "qlearning": {"exploration_fraction": 0, "exploration_final_eps": 0.5},
}


def family(folder, agent, engine="auto", toy="Walk"):
    """A run of 50 steps, and one of 75 that continues it."""
    parent = toy_job(folder / "parent", agent, engine, CONSTANT[agent], toy, 50, evaluation=EVERY)
    return parent, replace(parent, dir=folder / "child", steps=75, parent=parent.dir)


@pytest.mark.parametrize("agent", CONSTANT)
def test_without_schedules_a_continued_run_is_one_long_run(agent, tmp_path, capsys):
    parent, child = family(tmp_path, agent)
    run(parent)
    before = {path: path.read_bytes() for path in parent.dir.iterdir()}
    assert run(child, polls=5).end == "interrupted"
    trained = run(child)
    assert (trained.resumed, trained.from_parent) == (True, True)
    (curves, weights), long = bits(child, trained), bits(replace(child, dir=tmp_path / "long", parent=None))
    assert (curves.keys(), weights) == (long[0].keys(), long[1])
    assert all(curves[name] == long[0][name] for name in ("return", "train_return", "episode_length"))
    assert {path: path.read_bytes() for path in parent.dir.iterdir()} == before
    assert capsys.readouterr().out == "Continued from step 50, where the shorter run ended.\nResumed at step 55.\n"


def test_priorities_keep_their_slots_in_a_larger_tree():
    small, large = Priorities(5, alpha=1, epsilon=0), Priorities(12, alpha=1, epsilon=0)
    small.revise(np.array([0, 3, 4]), np.float32([1, 2, 4]))
    large.restore(small.state())
    assert (large.tree[ROOT], large.tree[12:17].tolist()) == (7, [1, 0, 0, 2, 4])


def test_a_stack_keeps_and_continues_end_states(tmp_path):
    parent, child = family(tmp_path, "sac", "torch")
    Stacked([parent])
    trained = Stacked([child]).results[0]
    assert trained.from_parent
    # The diagnostics of the shorter run are at other steps than those of one long run.
    assert_as_alone(replace(child, parent=None), trained, only=("return", "train_return", "episode_length"))


def test_an_environment_that_cannot_be_restored_is_reset(tmp_path, capsys):
    parent, child = family(tmp_path, "ddpg", toy="Unseeded")
    first, second = run(parent), run(child)
    assert second.from_parent
    assert second.metrics["return"][:2] == first.metrics["return"]
    assert "resetting it" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("parents", "said"),
    [
        ({"end_state_bytes": 0}, "kept no end state"),
        ({"end_state_bytes": 1000}, "MB and was not kept; resources.end_state_mb"),
        ({"engine": "torch"}, "had another engine"),
        ({"seed": 1}, "had another job"),
        ({}, "is damaged"),
    ],
)
def test_without_a_usable_end_state_it_trains_from_the_start_and_says_so(parents, said, tmp_path, capsys):
    parent, child = family(tmp_path, "dqn")
    run(replace(parent, **parents))
    if not parents:
        (parent.dir / end_states.NAME).write_bytes(b"cut short")
    trained = run(child)
    assert not trained.from_parent
    assert bits(child, trained) == bits(replace(child, dir=tmp_path / "long", parent=None))
    assert said in capsys.readouterr().out
