import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.gaussian_process.kernels import Matern

from dino import distribution, empirical_mmd_ntk, infinite_mmd_ntk, kernels, stax
from dino.kernels import NetworkKernel
from dino.limit import gradient_flow_moments
from dino.linalg import factorise, float64, gaussian_cost
from tests.gp import reference

RNG = np.random.default_rng(0)
A, B = RNG.normal(size=(7, 4)), RNG.normal(0.5, size=(5, 4))


@pytest.fixture(autouse=True)
def in_float64():
    with float64():
        yield


@pytest.mark.parametrize(("get", "which"), [("nngp", 0), ("ntk", 1)])
def test_relu_kernels_follow_the_recursion(get, which):
    assert_allclose(NetworkKernel("relu", get)(A, B), reference.relu_kernels(A, B)[which], rtol=1e-10)


def test_matern_equals_scikit_learns():
    assert_allclose(NetworkKernel("matern")(A, B), Matern(2.0, nu=1.5)(A, B), rtol=1e-10)


@pytest.mark.parametrize("kernel", [NetworkKernel("relu"), NetworkKernel("relu", "ntk"), NetworkKernel("matern")])
def test_finite_at_identical_opposite_and_zero_rows(kernel):
    value, gradient = jax.jit(jax.value_and_grad(lambda x: kernel(x, x).sum()))(np.r_[A[:1], A[:1], -A[:1], 0 * A[:2]])
    assert np.isfinite(value)
    assert np.isfinite(gradient).all()


def test_the_softmax_beta_stays_in_its_domain_and_gives_a_unit_diagonal():
    basis_domain, domain = np.array([0, 0, 0, -1, -1]), np.array([0, 0, 0, -1, -1, -1, 5])
    weights = distribution.neighbour_weights(A, domain, B, basis_domain, 2.0)
    expected = np.exp(-2 * np.mean((A[:, None] - B) ** 2, axis=-1)) * (
        (domain[:, None] == basis_domain) | (domain[:, None] == 5)
    )
    assert_allclose(weights, expected / expected.sum(1, keepdims=True), atol=1e-12)
    embedding = distribution.embed(weights, reference.relu_kernels(B, B)[0], unit=True)
    assert_allclose(np.diag(distribution.distribution_kernel(embedding, embedding)), 1)


def test_the_basis_prefers_unlabelled_target_rows_and_covers_every_source():
    domain, labelled = np.repeat([0, 1, 2, -1], [50, 2, 9, 10]), np.arange(71) < 65
    chosen = distribution.choose_basis(domain, labelled, 6, RNG)
    assert np.bincount(domain[chosen[:6]]).tolist() == [2, 2, 2]
    assert sorted(chosen[6:]) == list(range(65, 71))


def test_the_likelihoods_closed_form_gradient_equals_autodiff():
    def through(cost):
        return jax.jit(jax.value_and_grad(lambda x, y: cost(x @ x.T + jnp.eye(7), y), (0, 1)))(A, A[:, :2])

    expected = through(lambda c, y: 0.25 * jnp.linalg.slogdet(c)[1] + jnp.trace(y.T @ jnp.linalg.solve(c, y)) / 2)
    jax.tree.map(assert_allclose, through(lambda c, y: gaussian_cost(c, y, 0.25)), expected)


def test_jitter_grows_until_the_matrix_factorises():
    matrix = A @ A.T - 1e-7 * np.eye(7)
    lower, jitter = factorise(matrix.copy)
    assert 1e-7 < jitter < 1e-4
    assert_allclose(np.tril(lower) @ np.tril(lower).T, matrix + jitter * np.eye(7), atol=1e-12)
    with pytest.raises(np.linalg.LinAlgError, match="not positive definite"):
        factorise(lambda: -np.eye(3))


def test_empirical_mmd_and_its_gradient_equal_the_gram_form():
    params = RNG.normal(size=(4, 6)), RNG.normal(size=(6, 3))

    def apply(params, x):
        return jnp.tanh(x @ params[0]) @ params[1]

    def gram_form(params):
        source, target = (jnp.hstack([j.reshape(len(x), -1) for j in jax.jacobian(apply)(params, x)]) for x in (A, B))
        return (source @ source.T).mean() + (target @ target.T).mean() - 2 * (source @ target.T).mean()

    ours = jax.jit(jax.value_and_grad(lambda params: empirical_mmd_ntk(apply, params, A, B)))(params)
    jax.tree.map(assert_allclose, ours, jax.jit(jax.value_and_grad(gram_form))(params))


def test_a_wide_networks_mmd_approaches_the_infinite_one():
    init, apply, kernel_fn = stax.serial(stax.Dense(50_000, 1.5, 0.05), stax.Relu(), stax.Dense(1, 1.5, 0.05))
    blocks = [reference.relu_kernels(a, b, depth=1)[1].mean() for a, b in ((A, A), (B, B), (A, B))]
    expected = blocks[0] + blocks[1] - 2 * blocks[2]
    assert_allclose(infinite_mmd_ntk(kernel_fn, A, B), expected, rtol=1e-6)
    assert_allclose(
        jax.jit(lambda key: empirical_mmd_ntk(apply, init(key, A.shape)[1], A, B))(jax.random.key(0)),
        expected,
        rtol=0.05,
    )


def test_wide_networks_approach_k_da_at_the_start_and_the_limit_when_trained():
    x, y, domain, basis_domain = A[:6], A[:4, :1], np.array([0, 0, -1, -1, -1, -1]), np.array([0, 0, 0, -1, -1])
    weights = np.asarray(distribution.neighbour_weights(x, domain, B, basis_domain, 1.0))
    phi = weights @ np.linalg.cholesky(reference.relu_kernels(B, B)[0])
    nngp, ntk = (kernel * (phi @ phi.T) for kernel in reference.relu_kernels(x, x, depth=1))
    init, apply, _ = stax.serial(stax.Dense(256, 1.5, 0.05), stax.Relu(), stax.Dense(5, 1.5, 0.05))
    spectrum = np.linalg.eigvalsh(ntk[:4, :4])

    def network(params):
        return jnp.sum(apply(params, x) * phi, axis=1)

    def before_and_after(key):
        def descend(_, params):
            gradient = jax.grad(lambda own: jnp.sum((network(own)[:4] - y[:, 0]) ** 2) / 2)(params)
            return jax.tree.map(lambda value, slope: value - slope / spectrum[-1], params, gradient)

        start = init(key, x.shape)[1]
        return network(start), network(jax.lax.fori_loop(0, int(5 * spectrum[-1] / spectrum[0]), descend, start))

    before, after = jax.jit(jax.vmap(before_and_after))(jax.random.split(jax.random.key(0), 400))
    mean, covariance = gradient_flow_moments((ntk[:4, :4], ntk[4:, :4]), (nngp[:4, :4], nngp[4:, :4], nngp[4:, 4:]), y)
    assert np.linalg.norm(np.cov(before.T) - nngp) < 0.15 * np.linalg.norm(nngp)
    assert_allclose(after[:, 4:].mean(0), mean[:, 0], atol=0.2 * np.sqrt(covariance.max()))
    assert np.linalg.norm(np.cov(after[:, 4:].T) - covariance) < 0.25 * np.linalg.norm(covariance)


def test_a_kernel_keeps_the_grid_only_if_it_reduces_it():
    assert kernels.kernel_for_rows(kernels.convolutional(), "nngp", (8, 8, 3)).shape == (8, 8, 3)
    assert kernels.kernel_for_rows(kernels.relu(1), "nngp", (8, 8, 3)).shape == (-1,)
    with pytest.raises(TypeError, match="third item"):
        kernels.kernel_for_rows(stax.serial(stax.Dense(1)), "nngp", (4,))
