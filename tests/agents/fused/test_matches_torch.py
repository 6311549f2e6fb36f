"""From the same weights, experience and noise, the fused engine computes what its torch twin does."""

import numpy as np
import pytest

from sweep.agents.algorithms.saving import attribute_name
from sweep.agents.engine import Batches
from sweep.agents.fused import engines as fused_engines
from sweep.agents.fused.optimizers import GRADIENT, TARGET
from sweep.agents.measures import means
from tests.agents.fused.cases import CONFIGS, Case
from tests.agents.running import torch_engine

UPDATES = 4


def assert_close(ours, theirs, what, tolerance=2e-5, floor=1e-6):
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    assert ours.shape == theirs.shape, what
    assert np.linalg.norm(ours - theirs) <= tolerance * np.linalg.norm(theirs) + floor, what


def flat(named, names):
    return np.concatenate([named[name] for name in names], axis=None)


def assert_same_gradients(fused, twin):
    """Torch leaves each optimiser's gradient clipped, and the fused engine leaves it whole."""
    gradients = {attribute_name(name): array for name, array in fused.named(GRADIENT).items()}
    for what, optimizer in enumerate(twin.agent._optimizers):
        owned = {id(parameter) for parameter in optimizer.parameters}
        theirs = {
            name: np.zeros(parameter.shape) if parameter.grad is None else parameter.grad.numpy()
            for name, parameter in twin.agent.named_parameters()
            if id(parameter) in owned
        }
        ours = flat(gradients, theirs)
        if optimizer.max_grad_norm:
            ours *= min(1, optimizer.max_grad_norm / (np.linalg.norm(ours) + 1e-6))
        assert_close(ours, flat(theirs, theirs), f"optimiser {what}'s gradient", tolerance=2e-4)


def assert_same_moves(ours, theirs, start, what):
    """Judged by the distance moved, since weights that have hardly moved agree whatever the update did."""
    for network in {name.split(".")[0] for name in theirs}:
        names = [name for name in theirs if name.split(".")[0] == network]
        before = flat(start, names)
        floor = 3e-7 * np.linalg.norm(before)
        assert_close(flat(ours, names) - before, flat(theirs, names) - before, f"{what} of {network}", 1e-3, floor)


def assert_twins_agree(case, **twins_own):
    fused = fused_engines.build(case.config, case.spaces, case.weights)
    twin = torch_engine(case.config.model_copy(update=twins_own), case.spaces, case.weights)
    for _ in range(UPDATES):
        experience, *rest = case.update(twin)
        copy = type(experience)(*(array.copy() for array in experience))
        assert_close(fused.update(experience, *rest, 2), twin.update(copy, *rest, 2), "the loss", floor=1e-5)
        measured, expected = means(fused.take_measures()), means(twin.take_measures())
        assert measured.keys() == expected.keys()
        for name, values in expected.items():
            assert_close(measured[name], values, name, tolerance=2e-4, floor=1e-5)
        for name, ours, theirs in zip(experience._fields, experience, copy, strict=True):
            if isinstance(experience, Batches) and name == "errors":
                assert_close(ours, theirs, "the TD errors", floor=1e-5)
            else:
                np.testing.assert_array_equal(ours, theirs)
        if hasattr(fused, "update_target") and case.pick([False, True]):
            fused.update_target()
            twin.update_target()
        assert_same_gradients(fused, twin)
        assert_same_moves(fused.weights(), twin.weights(), case.weights, "the weights")
        state = twin.agent.state_dict()
        targets = {
            name: state[key].numpy() for name in case.weights if (key := f"target_{attribute_name(name)}") in state
        }
        assert_same_moves(fused.named(TARGET), targets, case.weights, "the target")
    observations = case.normal(case.pick([1, 7, 300]), *case.spaces.shape)
    assert_close(fused.act(observations), twin.act(observations), "acting", floor=1e-5)
    if hasattr(twin, "values"):
        assert_close(fused.values(observations), twin.values(observations), "values", floor=1e-5)
        assert_close(fused.log_std(), twin.log_std(), "log_std")


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("agent", CONFIGS)
def test_losses_gradients_and_weights_match_over_several_updates(agent, seed):
    assert_twins_agree(Case(agent, seed))


@pytest.mark.parametrize("agent", ["ddpg", "dqn"])
def test_layers_and_batches_too_large_for_the_cache_match(agent):
    assert_twins_agree(Case(agent, 0, net_arch=[400, 300], batch_size=300, activation_fn="tanh"))


@pytest.mark.parametrize("log_std", [-25, 2.5])
def test_a_clamped_deviation_of_sac_matches(log_std):
    case = Case("sac", 0, net_arch=[], batch_size=40)
    case.weights["actor.0.bias"][case.spaces.action_size :] = log_std
    draw = case.update
    case.update = lambda engine: [0.2 * part if index == 1 else part for index, part in enumerate(draw(engine))]
    assert_twins_agree(case)


def test_identical_critics_of_sac_share_one_gradient():
    case = Case("sac", 0, n_critics=2)
    case.weights |= {
        name.replace("critic0", "critic1"): case.weights[name] for name in case.weights if "critic0" in name
    }
    assert_twins_agree(case)


@pytest.mark.parametrize(
    ("agent", "name", "ours", "theirs"),
    [("ddpg", "weight_decay", 0.1, 0.09), ("td3", "tau", 0.3, 0.29), ("ppo", "vf_coef", 0.5, 0.51)],
)
def test_the_comparison_notices_a_small_difference(agent, name, ours, theirs):
    with pytest.raises(AssertionError):
        assert_twins_agree(Case(agent, 1, **{name: ours}), **{name: theirs})
