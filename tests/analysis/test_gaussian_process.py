"""The model, against the textbook formulas and against data with known settings."""

import numpy as np
from scipy.optimize import approx_fprime

from sweep.analysis import gaussian_process
from sweep.analysis.gaussian_process import Kernel, Model, Observations, Sites, fit

KERNEL = Kernel((0, 0, 3))


def observed(configs=40, seeds=3, noise=0.5):
    rng = np.random.default_rng(0)
    points = rng.random((configs, 3))
    rows = np.repeat(np.arange(configs), seeds)
    truth = 1.3 * np.sin(5 * points[:, 0])
    sites, scores = Sites(KERNEL.embed(points), np.arange(configs)), truth[rows] + rng.normal(0, noise, len(rows))
    return sites, rows, scores, truth


def test_the_fit_finds_the_noise_and_the_one_hyperparameter_that_matters():
    sites, rows, scores, truth = observed()
    seen = Observations.of(sites, rows, scores)
    settings = fit(KERNEL, seen, 50).settings
    model = Model(KERNEL, seen, settings)
    assert settings[0] > max(settings[1:3]) + 2 and abs(model.noise**0.5 - 0.5) < 0.08
    assert np.abs(model.mean(sites) - truth).mean() < 0.6 * np.abs(seen.means - truth).mean()


def test_a_configurations_mean_and_count_say_all_that_its_single_scores_do():
    sites, rows, scores, _ = observed(configs=6)
    settings = KERNEL.priors()[0]
    singly = Observations(sites.take(rows), scores, np.ones(len(rows), int), np.zeros(len(rows)))
    together = Model(KERNEL, Observations.of(sites, rows, scores), settings)
    for one, other in zip(Model(KERNEL, singly, settings).joint(sites), together.joint(sites), strict=True):
        np.testing.assert_allclose(one, other, atol=1e-9)
    np.testing.assert_allclose(together.marginal(sites)[1] ** 2, together.joint(sites)[1].diagonal(), atol=1e-9)


def test_the_gradient_of_the_loss_matches_finite_differences(monkeypatch):
    losses, minimize = [], gaussian_process.minimize
    monkeypatch.setattr(gaussian_process, "minimize", lambda f, *a, **k: (losses.append(f), minimize(f, *a, **k))[1])
    fit(KERNEL, Observations.of(*observed(configs=12)[:3]), 1)
    at = np.random.default_rng(1).normal(-1, 0.5, 7)
    np.testing.assert_allclose(losses[0](at)[1], approx_fprime(at, lambda x: losses[0](x)[0], 1e-7), atol=1e-3)
