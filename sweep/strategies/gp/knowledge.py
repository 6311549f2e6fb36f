"""The knowledge gradient: how much one more run is expected to improve the choice of a leader."""

import numpy as np
from scipy.special import ndtr

from sweep.analysis.gaussian_process import Floats, Ints

LOOK_AHEAD = (1, 3)  # seeds. One noisy seed may be unable to change the leader, where three could
RIVALS = 8


def after_runs_in_flight(covariance: Floats, flying: Ints, noise: float) -> Floats:
    """Returns the covariance after each of those sites gets one more result. That doesn't depend on the results."""
    sites, counts = np.unique(flying, return_counts=True)
    among = covariance[np.ix_(sites, sites)] + np.diag(noise / counts)
    return np.asarray(covariance - covariance[:, sites] @ np.linalg.solve(among, covariance[sites]))


def knowledge_gradient(means: Floats, covariance: Floats, noise: float, tried: int) -> Floats:
    """The gain per run for each site, of which the first `tried` are configurations that could lead already.

    A run gains if it lifts its own configuration, or one of the leader's closest rivals, above the leader. Only the
    largest of those gains is counted, which has a closed form.
    """
    rivals = np.argsort(-means[:tried], kind="stable")[:RIVALS]
    leader, variances = rivals[0], np.maximum(covariance.diagonal(), 0)
    gaps = np.vstack([means[leader] - means, np.outer(means[leader] - means[rivals], np.ones(len(means)))])
    pulls = np.abs(np.vstack([variances, covariance[rivals]]) - covariance[leader])
    gains = [_excess(gaps, pulls / np.sqrt(variances + noise / seeds)).max(axis=0) / seeds for seeds in LOOK_AHEAD]
    return np.asarray(np.max(gains, axis=0))


def _excess(gaps: Floats, spreads: Floats) -> Floats:
    """The expected amount by which a normal variable with mean 0 exceeds the gap."""
    spreads = spreads + 1e-9
    z = -gaps / spreads
    return np.asarray(spreads * (z * ndtr(z) + np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)))
