"""The kernels at the edges of float32, and the engines' state."""

import os
import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest

from sweep.agents.fused import engines
from sweep.agents.fused.arithmetic import TANH
from sweep.agents.fused.lanes import LANES
from sweep.agents.fused.networks import FusedNetwork, Tape, flatten, sizes_of, unflatten
from sweep.agents.fused.optimizers import GRADIENT, MEAN, Adam, Parameters
from tests.agents.fused.cases import CONFIGS, Case


def build(case):
    return engines.build(case.config, case.spaces, case.weights)


def tanh(values):
    identity = FusedNetwork(np.float32([1, 0]), np.zeros(2, np.float32), Tape((1, 1)), "relu")
    return identity(np.float32(values).reshape(-1, 1), last=TANH)[:, 0]


def test_tanh_is_accurate_at_every_magnitude():
    positive = np.geomspace(1e-30, 1e30, 20_000).tolist() + np.linspace(0, 12, 20_000).tolist()
    values = np.float32([*positive, *np.negative(positive)])
    np.testing.assert_allclose(tanh(values), np.tanh(values.astype(np.float64)), rtol=4e-7)
    assert np.abs(tanh(values)).max() == 1
    np.testing.assert_array_equal(tanh([np.inf, -np.inf, 10, -10, np.nan]), [1, -1, 1, -1, np.nan])


def exact_gradients(weights, inputs, of_outputs):
    """Those of a ReLU network's weights and inputs, in float64."""
    layers = [f"net.{index}" for index in range(len(weights) // 2)]
    values, gradients, gradient = [np.float64(inputs)], {}, np.float64(of_outputs)
    for layer in layers[:-1]:
        values.append(np.maximum(values[-1] @ weights[f"{layer}.weight"].T + weights[f"{layer}.bias"], 0))
    for layer, x in reversed(list(zip(layers, values, strict=True))):
        gradients |= {f"{layer}.weight": gradient.T @ x, f"{layer}.bias": gradient.sum(0)}
        gradient = gradient @ weights[f"{layer}.weight"] * (layer == "net.0" or x > 0)
    return gradients, gradient


class Fenced:
    """A ReLU network whose buffers lie between margins, which show a write out of bounds."""

    def __init__(self, weights):
        self.sizes, self.margins = sizes_of(weights, "net"), []
        flat, tape = flatten(weights, "net"), Tape(self.sizes)
        tape.resize(600)
        tape.rows, tape.live, tape.spare = map(self.fence, (tape.rows, tape.live, tape.spare))
        tape.resize(600)
        self.network = FusedNetwork(flat, self.fence(np.full_like(flat, np.nan)), tape, "relu")

    def fence(self, array):
        before, inside, after = np.split(np.pad(array.ravel(), 8192, constant_values=77), [8192, -8192])
        self.margins += [before, after]
        return inside.reshape(array.shape)

    def check(self, weights, inputs, of_outputs):
        network, observations, actions = self.network, inputs[:, :-1].copy(), inputs[:, -1:]
        network.weights = flatten(weights, "net")
        of_weights, of_inputs = exact_gradients(weights, inputs, of_outputs)
        network(observations, actions)[:] = of_outputs
        network.backward()
        np.testing.assert_equal(unflatten(network.gradient, "net", self.sizes), of_weights)
        network(observations, actions)[:] = of_outputs
        np.testing.assert_array_equal(network.backward_to_actions(1), of_inputs[:, -1:])
        assert all((margin == 77).all() for margin in self.margins)


def whole(rng, *shape):
    """Small whole numbers, which make every sum exact in float32, in any order."""
    return np.float32(rng.integers(-1, 2, shape))


def whole_weights(rng, sizes, dead):
    weights = {}
    for index, (inputs, units) in enumerate(pairwise(sizes)):
        weights[f"net.{index}.weight"] = whole(rng, units, inputs)
        weights[f"net.{index}.bias"] = whole(rng, units) - np.float32(1e4) * dead[index]
    return weights


@pytest.mark.parametrize("seed", range(60))
def test_gradients_are_exact_whichever_units_are_dead_at_any_width_and_batch(seed):
    rng = np.random.default_rng(seed)
    sizes = tuple(int(rng.choice([2, 5, 6, 15, 16, 31, 32, rng.integers(2, 70)])) for _ in range(rng.integers(2, 5)))
    fenced = None
    for n in rng.permutation([1, 17, 256, 257, 600]):  # on one tape, which must keep nothing of an earlier pass
        dead = [rng.random(units) < rng.choice([0, 0, 0.1, 0.5, 0.9, 1]) for units in sizes[1:]]
        weights, of_outputs = whole_weights(rng, sizes, dead), whole(rng, n, sizes[-1]) * ~dead[-1]
        of_outputs[: rng.choice([0, n - 1])] = 0  # a unit may be live for the last sample alone
        fenced = fenced or Fenced(weights)
        fenced.check(weights, whole(rng, n, sizes[0]), of_outputs)


OTHER_LANES = """
import sys, pytest
from unittest.mock import patch

wanted = int(sys.argv[1])
features = patch("numba.core.codegen.get_host_cpu_features", return_value="+avx512f" if wanted == 32 else "")
with features, patch("numba.core.config.CPU_FEATURES", None):
    from sweep.agents.fused.lanes import LANES
assert LANES == wanted
sys.exit(pytest.main(sys.argv[2:]))
"""


@pytest.mark.slow
def test_the_passes_are_exact_with_the_lanes_of_the_other_kind_of_cpu(tmp_path):
    """Only the width is the other CPU's. The instructions are this one's."""
    chosen = "gradients_are_exact or room_to_close or infinite_input or tanh_is_accurate"
    command = [sys.executable, "-c", OTHER_LANES, str({16: 32, 32: 16}[LANES]), __file__, "-k", chosen]
    done = subprocess.run(command, env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_there_is_room_to_close_up_a_large_layer_with_one_dead_unit():
    rng = np.random.default_rng(0)
    weights = whole_weights(rng, (3, 40, 200), [False, False])
    Fenced(weights).check(weights, whole(rng, 64, 3), whole(rng, 64, 200) * (np.arange(200) != 7))


@pytest.mark.filterwarnings("ignore:invalid value")
def test_an_infinite_input_shows_in_the_gradient_though_it_kills_every_unit_and_not_in_that_of_a_later_batch():
    rng = np.random.default_rng(0)
    weights = whole_weights(rng, (2, 3, 1), [True, False]) | {"net.0.weight": -np.ones((3, 2), np.float32)}
    fenced, inputs = Fenced(weights), whole(rng, 16, 2)
    inputs[10, 0] = np.inf
    fenced.check(weights, inputs, np.ones((16, 1)))
    assert np.isnan(fenced.network.gradient).sum() == 3
    fenced.check(weights, inputs[:5], np.ones((5, 1)))
    assert np.isfinite(fenced.network.gradient).all()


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


@pytest.mark.parametrize("padding", [0, 80])
@pytest.mark.parametrize("agent", CONFIGS)
def test_state_from_a_cpu_with_other_lanes_loads_whole(agent, padding):
    case = Case(agent, 0)
    original, loaded = build(case), build(case)
    original.update(*case.update(original))
    saved = dict(original.save())
    for name, parameters in original.parameters.items():
        saved[f"{name}/state"] = np.pad(parameters.state[:, : parameters.size], [(0, 0), (0, padding)])
    loaded.load(saved)
    np.testing.assert_equal(loaded.save(), original.save())


@pytest.mark.parametrize("agent", CONFIGS)
def test_a_row_is_acted_on_alike_whatever_rows_surround_it(agent):
    case = Case(agent, 5)
    engine, observations = build(case), case.normal(600, *case.spaces.shape)
    together = engine.act(observations).copy()
    for rows in (slice(0, 1), slice(13, 30), slice(255, 600)):
        np.testing.assert_array_equal(engine.act(observations[rows]), together[rows])
