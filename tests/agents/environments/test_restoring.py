import numpy as np
import pytest

from sweep.agents.environments import envs as module
from sweep.agents.environments.errors import NotRestorable
from tests.agents.environments.driving import drive, make

CHANGES = [{"draw": {"gravity": [5, 9, 15]}}, {"step": 30, "set": {"length": 1}, "draw": {"force_mag": [5, 10]}}]


def through_a_file(state, folder):
    np.savez(folder / "state.npz", **state)
    return dict(np.load(folder / "state.npz"))


@pytest.mark.parametrize(
    ("env", "options"),
    [
        ("Pendulum-v1", {"max_episode_steps": 9, "frame_stack": 2, "action_repeat": 2}),
        ("CartPole-v1", {"task_schedule": CHANGES, "continuous_actions": True}),
        ("Taxi-v4", {"max_episode_steps": 11}),
        ("toys.py:nested", {}),
        ("toys.py:Signals", {"frame_stack": 2}),
        *(("toys.py:vector", {"env_kwargs": {"mode": mode}}) for mode in ("NextStep", "SameStep", "Disabled")),
    ],
)
def test_restored_environments_go_on_as_the_originals_do(env, options, tmp_path):
    for seed, steps in enumerate([0, *np.random.default_rng(0).integers(1, 40, 3)]):
        original, restored = (make(env, n=3, seed=seed, **options) for _ in range(2))
        drive(original, steps)
        restored.restore(through_a_file(original.state(), tmp_path))
        assert drive(restored, 25, seed) == drive(original, 25, seed)
        assert all(np.array_equal(value, restored.state()[name]) for name, value in original.state().items())


def test_an_environment_that_ignores_its_seed_is_not_restored():
    with pytest.raises(NotRestorable, match="somewhere else"):
        make("toys.py:Unseeded").restore(make("toys.py:Unseeded").state())


def test_a_wrapper_with_a_memory_of_earlier_episodes_is_not_restored():
    original, restored = (make("CartPole-v1", wrappers=["NormalizeReward"]) for _ in range(2))
    drive(original, 70)
    with pytest.raises(NotRestorable):
        restored.restore(original.state())


def test_an_endless_episode_keeps_a_bounded_history(monkeypatch):
    monkeypatch.setattr(module, "LONGEST_REPLAY", 5)
    envs = make("toys.py:nested")
    drive(envs, 20)
    assert len(envs.state()["actions"]) == 6
    with pytest.raises(NotRestorable, match="more than 5 steps"):
        make("toys.py:nested").restore(envs.state())
