"""The GPU's solver, run on the CPU, gives what the host's does."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from dino import accelerated, kernels
from dino.covariances.plain import PlainCovariance
from dino.linalg import float64, solve
from dino.posterior import Posterior, Support

PARAMS = {"amplitude": 0.3, "scale": -0.2, "noise": -3.0, "target_noise": 0.5, "relatedness": 1.0}
COVARIANCE = PlainCovariance(kernels.NetworkKernel("matern"), transfers=True)


def _results(x, domain, y, noise_scale):
    support = Support(COVARIANCE, PARAMS, x[:300], domain[:300], noise_scale[:300])
    support = support.extended(PARAMS, x[300:], domain[300:], noise_scale[300:])
    posterior = Posterior(support, solve(support.lower, y), None)
    new = x[-9:] + 0.1, domain[-9:]
    return support, [posterior.weights, *posterior.marginals(*new), *posterior.joint(*new)]


def test_a_factor_kept_on_the_device_gives_the_hosts_posterior(monkeypatch):
    rng = np.random.default_rng(0)
    problem = rng.normal(size=(320, 3)), -(np.arange(320) >= 280).astype(int), rng.normal(size=(320, 2))
    noise_scale = rng.uniform(0.5, 2, 320)
    with float64():
        _, expected = _results(*problem, noise_scale)
        monkeypatch.setattr(accelerated, "is_worthwhile", lambda rows: True)
        support, found = _results(*problem, noise_scale)
    assert isinstance(support.lower, jax.Array)
    for ours, theirs in zip(found, expected, strict=True):
        assert isinstance(ours, np.ndarray)
        assert_allclose(ours, theirs, atol=1e-8)


def test_the_device_adds_jitter_and_leaves_errors_to_the_host(monkeypatch):
    monkeypatch.setattr(accelerated, "is_worthwhile", lambda rows: True)
    x, domain = np.ones((8, 3)), np.zeros(8, int)
    with float64():
        lower, jitter = Support(COVARIANCE, PARAMS, x, domain, np.full(8, -1e-9)).factor
        assert isinstance(lower, jax.Array)
        assert 0 < jitter < 1e-7
        with pytest.raises(FloatingPointError, match="NaN or infinity"):
            Support(COVARIANCE, PARAMS, x * np.nan, domain, np.ones(8)).factor  # noqa: B018
