import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from dino import kernels, stax
from dino.linalg import float64


@pytest.mark.parametrize(("get", "tolerance"), [("nngp", 1e-7), ("ntk", 1e-5)])
def test_the_relu_kernel_and_its_gradient_equal_neural_tangents_at_every_angle(get, tolerance):
    angles = np.linspace(0, np.pi, 31)
    x = np.r_[np.c_[np.cos(angles), np.sin(angles)] * np.linspace(0.1, 3, 31)[:, None], [[0, 0]]]
    layer = stax.Dense(1, 1.5, 0.05)

    def value_and_gradient(kernel_fn):
        def total(scale):
            matrix = kernel_fn(scale * x, scale * x, get)
            return matrix.mean(), matrix

        return jax.jit(jax.grad(total, has_aux=True))(0.7)

    with float64():
        expected = value_and_gradient(stax.serial(*[layer, stax.Relu()] * 2, layer)[2])
        for ours, theirs in zip(value_and_gradient(kernels.relu(2)), expected, strict=True):
            assert_allclose(ours, theirs, atol=tolerance)
