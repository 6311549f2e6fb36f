from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

from sweep.agents.environments.envs import SceneBatch
from sweep.agents.environments.errors import EnvError
from sweep.agents.environments.masks import MaskReader
from sweep.agents.environments.options import EnvOptions
from tests.agents.environments.toys import HERE, Echo, Signals

PARTS = spaces.MultiDiscrete([3, 2], start=[5, -1])
FIRST_IS_LOWEST = [1, 1, 0, 0, 0, 0]


def in_info(mask=(1, 0, 0, 1, 1), space=PARTS):
    return Echo(spaces.Discrete(2), 1, space, {"action_mask": mask})


def in_observation():
    space = spaces.Dict(seen=spaces.Discrete(2), action_mask=spaces.Tuple(map(spaces.MultiBinary, (3, 2))))
    return Echo(space, {"seen": 1, "action_mask": (np.int8([1, 0, 0]), np.int8([1, 1]))}, PARTS)


def by_method(mask=(True, False, False, True, True), space=PARTS):
    env = Echo(spaces.Discrete(2), 1, space)
    env.action_masks = lambda: list(mask)
    return env


class MaskedTeam(Signals):
    def action_space(self, agent):
        return PARTS

    def reset(self, seed=None, options=None):
        return super().reset(seed)[0], {agent: {"action_mask": [1, 0, 0, 1, 1]} for agent in self.agents}


@pytest.mark.parametrize(
    ("space", "mask", "allowed"),
    [
        (PARTS, [1, 0, 0, 1, 1], FIRST_IS_LOWEST),
        (PARTS, ([1, 0, 0], np.int8([1, 1])), FIRST_IS_LOWEST),
        (PARTS, ([1, 0, 0], [0, 0]), FIRST_IS_LOWEST),
        (PARTS, np.int8([0, 1, 1, 0, 0, 1]), [0, 1, 1, 0, 0, 1]),
        (PARTS, [[0, 1], [1, 0], [0, 1]], [0, 1, 1, 0, 0, 1]),
        (PARTS, None, [1] * 6),
        (spaces.MultiDiscrete([2, 2]), ([1, 0], [0, 1]), [0, 1, 0, 0]),
        (spaces.MultiDiscrete([3, 3]), np.int8([[0, 1, 0], [1, 0, 1]]), [0, 0, 0, 1, 0, 1, 0, 0, 0]),
        (spaces.MultiDiscrete([[2], [3]]), (([0, 1],), ([1, 0, 1],)), [0, 0, 0, 1, 0, 1]),
        (spaces.MultiBinary(3), np.int8([0, 2, 1]), [0, 1, 0, 1, 0, 0, 0, 0]),
        (spaces.MultiBinary(3), [False, True, True], [1, 1, 1, 1, 0, 0, 0, 0]),
        (spaces.MultiBinary(3), [1, 0, 1, 1, 0, 1], [0, 1, 0, 1, 0, 0, 0, 0]),
    ],
)
def test_each_layout_allows_the_right_combinations(space, mask, allowed):
    assert MaskReader(space).read(mask).tolist() == allowed


@pytest.mark.parametrize(
    ("space", "mask", "said"),
    [
        (PARTS, [1, 0, 1], "5 entries for the parts .* 6 combinations"),
        (PARTS, ([1, 0], [1, 1, 1]), "does not fit the parts"),
        (PARTS, {"a": [1]}, "does not fit the parts"),
        (spaces.MultiDiscrete([2, 2]), [1, 0, 0, 1], "Give a tuple"),
        (spaces.Discrete(3), 1, "one entry for each of 3 actions"),
        (spaces.Discrete(2), [0, -np.inf], "holds -inf"),
    ],
)
def test_a_mask_that_cannot_be_read_for_sure_is_refused(built, space, mask, said):
    with pytest.raises(EnvError, match=said):
        built(lambda: in_info(mask, space))
    assert built(lambda: in_info(mask, space), action_masks=False).masks is None


@pytest.mark.parametrize("vector", [False, True])
@pytest.mark.parametrize("single", [in_info, in_observation, by_method])
def test_a_mask_is_obeyed_wherever_it_is_given(built, single, vector):
    envs = built(lambda: gym.vector.SyncVectorEnv([single] * 2) if vector else single(), continuous_actions=True)
    scores = np.tile(np.arange(6.0), (envs.n, 1))
    assert envs.step(scores).next_masks.tolist() == [FIRST_IS_LOWEST] * envs.n
    assert np.array(envs.decode(scores, envs.masks)).tolist() == [[5, 0]] * envs.n


def test_a_team_and_a_vector_of_processes_have_masks_too(built):
    assert built(MaskedTeam).masks.tolist() == [FIRST_IS_LOWEST] * 3
    envs = built(lambda: gym.vector.AsyncVectorEnv([by_method]))
    envs.close()
    assert envs.masks.tolist() == [FIRST_IS_LOWEST]


def test_the_method_lists_parts_even_where_the_length_fits_combinations(built):
    assert built(lambda: by_method([1, 0, 0, 1], spaces.MultiDiscrete([2, 2]))).masks.tolist() == [[0, 1, 0, 0]]


def test_a_mask_that_the_first_reset_did_not_give_is_refused(built):
    env = in_info(None)
    envs = built(lambda: env)
    env.info = {"action_mask": FIRST_IS_LOWEST}
    with pytest.raises(EnvError, match="Give a mask at every reset"):
        envs.step(np.zeros(1, int))


def test_a_policy_that_was_trained_without_masks_plays_without_them(built):
    trained = replace(built(in_info).spaces, masked=False)
    batch = SceneBatch("mine:make", EnvOptions(), 1, HERE, trained=trained)
    batch.advance(batch.scenes, batch.decode(np.array([5]), batch.masks))
    assert (batch.masks, batch.scenes[0].env.unwrapped.action.tolist()) == (None, [7, 0])
