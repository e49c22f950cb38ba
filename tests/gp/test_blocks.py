import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.gaussian_process.kernels import Matern

from dino import posterior
from dino.covariances.plain import PlainCovariance
from dino.kernels import NetworkKernel
from dino.linalg import float64

PARAMS = {"amplitude": 0.0, "scale": 0.0, "noise": -3.0, "target_noise": 0.0}


@pytest.mark.parametrize("rows", [1, 2, 64, 65, 128, 129, 257])
def test_every_number_of_rows_gets_the_plain_kernel_and_mean(rows):
    rng = np.random.default_rng(0)
    x, known, weights = rng.normal(size=(rows, 4)), rng.normal(size=(100, 4)), rng.normal(size=(100, 2))
    support = posterior.Support(PlainCovariance(NetworkKernel("matern")), PARAMS, known, np.zeros(100, int), None)
    expected, domain = Matern(2.0, nu=1.5)(x, known), np.zeros(rows, int)
    with float64():
        assert_allclose(support.gram(support.embed(x, domain), support.points), expected)
        assert_allclose(posterior.Posterior(support, weights, None).mean(x, domain), expected @ weights)
