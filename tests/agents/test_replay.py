"""What replay hands to an engine, against the formulas."""

import numpy as np
import pytest

from sweep.agents.configs.off_policy import DQNConfig
from sweep.agents.environments.scenes import Step
from sweep.agents.environments.spaces import Spaces
from sweep.agents.learners.on_policy import estimate_advantages
from sweep.agents.learners.priorities import Priorities
from sweep.agents.learners.replay import Replay
from sweep.agents.learners.transitions import Transitions

NUMBERED = Spaces((1,), discrete=True, action_size=3, masked=True)


def make_replay(spaces, rows, **params):
    return Replay(DQNConfig.model_validate(params), spaces, rows, 1000, np.random.SeedSequence(0))


def fill(stored, rows, length, rng):
    """Adds random transitions, whose observation is their number. Returns each with the numbers that follow it."""
    step, records, episodes = Step.allocate(rows, NUMBERED), [], [[] for _ in range(rows)]
    for _ in range(length):
        step.valid[:], step.rewards[:] = rng.random(rows) < 0.9, rng.normal(size=rows)
        step.terminated[:], step.truncated[:] = (rng.random(rows) < 0.15) | ~step.valid, rng.random(rows) < 0.15
        step.next_masks[:], actions = rng.random((rows, 3)) < 0.5, rng.integers(3, size=(rows, 1)).astype(np.float32)
        for row in range(rows):
            if step.valid[row]:
                step.observations[row], step.next_observations[row] = len(records), len(records) + 0.5
                record = {"reward": step.rewards[row], "alive": not step.terminated[row], "action": actions[row, 0]}
                records.append(record | {"mask": step.next_masks[row].tolist(), "chain": []})
                episodes[row].append(records[-1])
                for earlier in episodes[row]:
                    earlier["chain"].append(len(records) - 1)
            if step.terminated[row] or step.truncated[row]:
                episodes[row] = []
        stored.add(step, step.observations, step.next_observations, actions, step.next_masks, step.rewards)
    return records


@pytest.mark.parametrize("seed", range(30))
def test_n_step_returns_follow_one_episode_of_one_row_around_the_ring(seed):
    rng = np.random.default_rng(seed)
    rows, n_steps, capacity = int(rng.integers(1, 5)), int(rng.integers(1, 6)), int(rng.choice([1, 2, 3, 7, 30, 500]))
    kind = ("uniform", "prioritized")[seed % 2]
    replay = make_replay(NUMBERED, rows, buffer_size=capacity, n_steps=n_steps, gamma=0.9, batch_size=2000, replay=kind)
    records = fill(replay.stored, rows, 25, rng)
    batch = replay.sample(1, 0.0).batches
    numbers, places = np.unique(batch.observations[0, :, 0].astype(int), return_index=True)
    assert numbers.tolist() == list(range(len(records)))[-capacity:]
    for number, place in zip(numbers, places, strict=True):
        chain = records[number]["chain"][:n_steps]
        reward = sum(0.9**k * records[each]["reward"] for k, each in enumerate(chain))
        assert batch.rewards[0, place] == pytest.approx(reward, abs=1e-5)
        assert batch.discounts[0, place] == pytest.approx(0.9 ** len(chain) * records[chain[-1]]["alive"])
        assert batch.actions[0, place, 0] == records[number]["action"]
        assert batch.next_observations[0, place, 0] == chain[-1] + 0.5
        assert batch.next_masks[0, place].tolist() == records[chain[-1]]["mask"]


@pytest.mark.parametrize("seed", range(5))
def test_an_advantage_is_the_discounted_sum_of_the_td_errors_that_follow(seed):
    rng, stored = np.random.default_rng(seed), Transitions(NUMBERED, 60, 3)
    records = fill(stored, 3, 20, rng)
    values, next_values, found = rng.normal(size=(3, len(records))).astype(np.float32)
    estimate_advantages(stored.table, stored.following, values, next_values, 0.9, 0.7, found)
    errors = [each["reward"] + 0.9 * each["alive"] * next_values[i] - values[i] for i, each in enumerate(records)]
    expected = [sum(0.63**k * errors[number] for k, number in enumerate(each["chain"])) for each in records]
    assert found == pytest.approx(expected, abs=1e-5)


def draw(priorities, batch, beta, rng):
    slots, weights = np.zeros(batch, np.int64), np.zeros(batch, np.float32)
    priorities.draw(rng.random(batch), beta, slots, weights)
    return slots, weights


@pytest.mark.parametrize(("capacity", "size"), [(1, 1), (8, 8), (11, 11), (37, 13)])
@pytest.mark.parametrize(("alpha", "beta"), [(0.6, 0.4), (1.0, 1.0), (0.0, 0.5)])
def test_frequencies_and_weights_follow_the_priorities(capacity, size, alpha, beta):
    rng, priorities = np.random.default_rng(size), Priorities(capacity, alpha, 0.05)
    errors = rng.exponential(size=size).astype(np.float32) * (np.arange(size) != 2)
    priorities.admit(size)
    priorities.revise(np.arange(size), errors.astype(np.float32))
    chances = (errors + 0.05) ** alpha / ((errors + 0.05) ** alpha).sum()
    counts, draws = np.zeros(size), 2000 * 5
    for _ in range(2000):
        slots, weights = draw(priorities, 5, beta, rng)
        counts += np.bincount(slots, minlength=size)
    assert (np.abs(counts - draws * chances) <= 4 * np.sqrt(draws * chances * (1 - chances)) + 1e-3).all()
    slots, weights = draw(priorities, 64, beta, rng)
    expected = (size * chances[slots]) ** -beta
    assert weights == pytest.approx(expected / expected.max(), rel=1e-5)


def test_a_new_transition_has_the_highest_priority_so_far():
    priorities = Priorities(3, 1.0, 0.0)
    priorities.admit(3)
    priorities.revise(np.arange(3), np.array([1, 6, 3], np.float32))
    priorities.admit(4)  # which overwrites the first
    assert np.bincount(draw(priorities, 150, 1.0, np.random.default_rng(0))[0]).tolist() == [60, 60, 30]


def test_the_last_of_the_mass_never_lands_on_an_empty_slot():
    rng = np.random.default_rng(0)
    for size in range(1, 40):
        priorities, slots = Priorities(41, 1.0, 1e-9), np.zeros(3, np.int64)
        priorities.admit(size)
        priorities.revise(np.arange(size), (10 ** rng.uniform(-8, 8, size)).astype(np.float32))
        priorities.draw(np.full(3, np.nextafter(1, 0)), 1.0, slots, np.zeros(3, np.float32))
        assert slots.max() < size


@pytest.mark.parametrize(("progress", "beta"), [(0.0, 0.4), (0.5, 0.7), (1.0, 1.0)])
def test_beta_rises_to_one_over_the_run(progress, beta):
    replay = make_replay(NUMBERED, 1, buffer_size=2, replay="prioritized", priority_alpha=1, priority_epsilon=1)
    fill(replay.stored, 1, 9, np.random.default_rng(0))
    sample = replay.sample(1, progress)
    sample.batches.errors[0] = 3 * sample.slots
    replay.revise(sample)
    assert np.unique(replay.sample(1, progress).batches.weights) == pytest.approx([4**-beta, 1])


def test_each_frame_is_stored_once_and_stacks_come_back_whole():
    spaces, rng = Spaces((4, 8, 8), discrete=True, action_size=2, frame_stack=4), np.random.default_rng(0)
    film = rng.integers(256, size=(2, 64, 8, 8), dtype=np.uint8)
    replay, step = make_replay(spaces, 2, buffer_size=40, n_steps=2), Step.allocate(2, spaces)
    step.valid[:] = True
    for time in range(60):
        step.observations[:], step.next_observations[:] = film[:, time : time + 4], film[:, time + 1 : time + 5]
        labels = np.array([[time], [100 + time]], np.float32)
        replay.stored.add(step, step.observations, step.next_observations, labels, None, step.rewards)
    assert len({id(frame) for slot in replay.stored.frames.slots for frame in slot}) == 40 + 2 * 4
    batch = replay.sample(1, 0.0).batches
    for label, seen, following in zip(batch.actions[0], batch.observations[0], batch.next_observations[0], strict=True):
        row, time = divmod(int(label[0]), 100)
        assert np.array_equal(seen, film[row, time : time + 4])
        assert np.array_equal(following, film[row, min(time + 2, 60) :][:4])
