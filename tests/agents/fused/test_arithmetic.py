"""The kernels at the edges of float32, and the engines' state."""

import numpy as np
import pytest

from sweep.agents.fused import engines
from sweep.agents.fused.arithmetic import TANH
from sweep.agents.fused.networks import Network, Tape
from sweep.agents.fused.optimizers import GRADIENT, MEAN, Adam, Parameters
from tests.agents.fused.cases import CONFIGS, Case


def build(case):
    return engines.build(case.config, case.spaces, case.weights)


def tanh(values):
    identity = Network(np.float32([1, 0]), np.zeros(2, np.float32), Tape((1, 1)), "relu")
    return identity(np.float32(values).reshape(-1, 1), last=TANH)[:, 0]


def test_tanh_is_accurate_at_every_magnitude():
    positive = np.geomspace(1e-30, 1e30, 20_000).tolist() + np.linspace(0, 12, 20_000).tolist()
    values = np.float32([*positive, *np.negative(positive)])
    np.testing.assert_allclose(tanh(values), np.tanh(values.astype(np.float64)), rtol=4e-7)
    assert np.abs(tanh(values)).max() == 1
    np.testing.assert_array_equal(tanh([np.inf, -np.inf, 10, -10, np.nan]), [1, -1, 1, -1, np.nan])


@pytest.mark.parametrize("activation", ["relu", "tanh"])
@pytest.mark.parametrize("agent", CONFIGS)
def test_nan_in_any_weight_or_input_reaches_the_loss(agent, activation):
    def case():
        return Case(agent, 2, activation_fn=activation, net_arch=[7, 7], max_grad_norm=1)

    for name in case().weights:
        spoiled = case()
        update = spoiled.update(build(spoiled))
        spoiled.weights[name].flat[-1 if name.endswith(".0.weight") else 0] = np.nan
        engine = build(spoiled)
        assert not np.isfinite(engine.update(*update)), name
    spoiled = case()
    engine = build(spoiled)
    update = spoiled.update(engine)
    update[0].observations[..., 0] = np.nan
    assert np.isnan(engine.update(*update))
    assert any(np.isnan(array).any() for array in engine.weights().values())


@pytest.mark.parametrize("decay", [0, 0.1])
def test_an_idle_weight_and_its_moments_never_decay_into_denormals(decay):
    parameters = Parameters({"idle": np.float32([0.5, -0.01, 0.2])})
    adam, state = Adam(parameters, 1e-2, None, decay), parameters.parts["idle"]
    state[GRADIENT] = 1, 1e-12, 1e-18
    for _ in range(3000):
        adam.step(1.0)
        parameters.move_target(0.1)
        state[GRADIENT] = 0
        assert not ((state != 0) & (np.abs(state) < np.finfo(np.float32).tiny)).any()
    assert not state[MEAN].any()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("agent", CONFIGS)
def test_a_loaded_engine_goes_on_with_the_same_bits(agent, seed):
    case = Case(agent, seed)
    original, loaded = build(case), build(case)
    for _ in range(3):
        original.update(*case.update(original))
    loaded.load(original.save())
    for _ in range(3):
        update = case.update(original)
        assert original.update(*update) == loaded.update(*update)
    for name, array in original.save().items():
        assert array.tobytes() == loaded.save()[name].tobytes(), name


@pytest.mark.parametrize("agent", CONFIGS)
def test_a_row_is_acted_on_alike_whatever_rows_surround_it(agent):
    case = Case(agent, 5)
    engine, observations = build(case), case.normal(600, *case.spaces.shape)
    together = engine.act(observations).copy()
    for rows in (slice(0, 1), slice(13, 30), slice(255, 600)):
        np.testing.assert_array_equal(engine.act(observations[rows]), together[rows])
