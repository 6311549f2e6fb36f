from dataclasses import replace

import pytest
from gymnasium import spaces

from sweep.agents.environments import building
from sweep.agents.playback.episodes import EnvSetting
from sweep.agents.playback.trajectories import first_difference, record
from tests.agents.environments.toys import Echo
from tests.agents.playback.policies import linear


@pytest.fixture
def policy(monkeypatch):
    """It prefers the last combination, [2, 1]. The mask allows only 0 in the first part."""
    parts, info = spaces.MultiDiscrete([3, 2]), {"action_mask": [1, 0, 0, 1, 1]}
    monkeypatch.setattr(building, "create", lambda *_, **__: Echo(spaces.Discrete(2), 1, parts, info))
    return linear("mine:make", [[0, score] for score in range(6)], max_episode_steps=1)


def test_predict_takes_a_mask_in_any_layout_and_refuses_others(policy):
    for mask in ([1, 0, 0, 1, 1], ([1, 0, 0], [1, 1]), [1, 1, 0, 0, 0, 0]):
        assert policy.predict([0, 1], mask).tolist() == [0, 1]
    with pytest.raises(ValueError, match="5 entries"):
        policy.predict([0, 1], [1])


@pytest.mark.parametrize(("masked", "action"), [(True, [0, 1]), (False, [2, 1])])
def test_a_saved_policy_plays_with_masks_only_if_it_was_trained_with_them(policy, masked, action):
    policy = replace(policy, spaces=replace(policy.spaces, masked=masked))
    recording = record(policy, EnvSetting.of(policy), 1, 0)
    assert (recording.columns["actions"].tolist(), first_difference(recording)) == ([action], None)
