import tracemalloc

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import boxcox, multivariate_normal

from dino import (
    ATGPRegressor,
    DINOLimitRegressor,
    DINORegressor,
    NNGPRegressor,
    TLNTKRegressor,
    evidence,
    kernels,
    variances,
)
from dino._neural_tangents import predict
from dino.covariances.plain import NOISE_FLOOR, PlainCovariance
from dino.kernels import NetworkKernel
from dino.limit import gradient_flow_moments
from dino.linalg import float64
from dino.posterior import posterior_moments
from dino.selection import most_informative
from dino.solvers import condition, extend
from dino.solvers.exact import solve_exact
from dino.solvers.inducing import solve_inducing
from dino.warp import LabelMap
from shift_core.data.rows import Rows
from tests.gp import reference
from tests.problems import shifted, signal

NOISE = 0.05
PARAMS = {"amplitude": 0.0, "scale": 0.0, "noise": np.log(NOISE - NOISE_FLOOR), "target_noise": 0.0, "relatedness": 0.7}
NNGP = PlainCovariance(NetworkKernel())


def make_rows(count, seed=0):
    x = np.random.default_rng(seed).normal(size=(count, 4))
    return Rows.of(x, np.c_[signal(x), x[:, 3]], np.where(np.arange(count) < 0.9 * count, 0, -1))


@pytest.mark.parametrize(("train", "test"), [(263, 1), (1, 263), (31, 31)])
def test_blocked_posterior_equals_numpy_and_neural_tangents(train, test):
    rows, new = make_rows(train), make_rows(test, 1)
    blocks = [reference.relu_kernels(a.x, b.x)[0] for a, b in ((rows, rows), (new, rows), (new, new))]
    blocks[0] += NOISE * np.eye(train)
    with float64():
        posterior = solve_exact(NNGP, PARAMS, rows)
        (mean, variance), (covariance, _) = posterior.marginals(new.x, new.domain), posterior.joint(new.x, new.domain)
        theirs = predict.gradient_descent_mse_ensemble(
            kernels.relu(), rows.x, rows.y, diag_reg=NOISE, diag_reg_absolute_scale=True
        )
        answers = [
            reference.posterior(*blocks, rows.y),
            theirs(x_test=new.x, get="nngp", compute_cov=True),
            jax.jit(posterior_moments)(*blocks, rows.y),
        ]
    for expected_mean, expected_covariance in answers:
        assert_allclose(mean, expected_mean, atol=1e-7)
        assert_allclose(covariance, expected_covariance, atol=1e-7)
        assert_allclose(variance, np.diag(expected_covariance) + NOISE, atol=1e-7)


def test_the_gradient_flow_limit_equals_neural_tangents():
    rows, new = make_rows(31), make_rows(31, 1)
    nngp, ntk = zip(
        *(reference.relu_kernels(a.x, b.x) for a, b in ((rows, rows), (new, rows), (new, new))), strict=True
    )
    with float64():
        theirs = predict.gradient_descent_mse_ensemble(kernels.relu(), rows.x, rows.y)(
            x_test=new.x, get="ntk", compute_cov=True
        )
        jax.tree.map(
            lambda a, b: assert_allclose(a, b, atol=1e-5), gradient_flow_moments(ntk[:2], nngp, rows.y), tuple(theirs)
        )


@pytest.mark.parametrize("limit", [100, 27], ids=["exact", "inducing"])
def test_extending_a_weighted_posterior_equals_conditioning_on_everything(limit):
    rows, new = make_rows(31)._replace(weight=np.linspace(0.2, 3, 31)), make_rows(31, 1)
    blocks = [reference.relu_kernels(a.x, b.x)[0] for a, b in ((rows, rows), (new, rows), (new, new))]
    mean, covariance = reference.posterior(blocks[0] + np.diag(NOISE / rows.weight), *blocks[1:], rows.y)
    first, rest, rng = rows.take(np.arange(27)), rows.take(np.arange(27, 31)), np.random.default_rng(0)
    with float64():
        start = solve_exact(NNGP, PARAMS, first) if limit > 31 else solve_inducing(NNGP, PARAMS, first, limit, rng)
        ours = extend(start, PARAMS, rest, rng).marginals(new.x, new.domain)
    assert_allclose(ours[0], mean, atol=1e-5)
    assert_allclose(ours[1], np.diag(covariance) + NOISE, atol=1e-5)


@pytest.mark.parametrize("target", [lambda x: 1 + 1.2 * signal(x), lambda x: 50 - 9 * signal(x)])
def test_the_quick_folds_equal_conditioning_again(target):
    problem = shifted(target=target)
    model = DINORegressor(random_state=0)
    weight, groups = np.random.default_rng(0).uniform(0.5, 2, 220), np.arange(220) // 2
    ((rows, plan, quick),) = model._learn(model._prepare(*problem.train, None, groups, weight))
    slow = plan.collect(lambda fold: model._predict_fold(rows, plan, fold, np.random.default_rng(0), False))
    assert_allclose(quick, slow, rtol=1e-5, atol=1e-6)


def test_weighed_draws_give_the_marginal_likelihood_and_the_slope():
    rng = np.random.default_rng(0)
    roots, draws = rng.normal(size=(2, 9, 9)), rng.uniform(0.1, 2, (5, 2))
    parts, (residual, regressor) = roots @ roots.swapaxes(1, 2), rng.normal(size=(2, 9, 1))
    matrices = np.tensordot(draws, parts, 1) + 0.25 * regressor @ regressor.T
    densities = np.array([multivariate_normal(np.zeros(9), own).pdf(residual[:, 0]) for own in matrices])
    slopes = [0.25 * regressor[:, 0] @ np.linalg.solve(own, residual[:, 0]) for own in matrices]
    (found,) = variances.weigh(parts, draws, [(residual, regressor)], 0.5)
    assert found.log_evidence - 4.5 * np.log(2 * np.pi) == pytest.approx(np.log(densities.mean()))
    assert found.slope == pytest.approx(np.average(slopes, weights=densities))


@pytest.mark.parametrize(("size", "tolerance"), [(500, 1e-4), (300, 0.15)])
def test_the_inducing_solver_approaches_the_exact_one_and_keeps_the_target(size, tolerance):
    rows, new = make_rows(500), make_rows(31, 1)
    with float64():
        sparse = solve_inducing(NNGP, PARAMS, rows, size, np.random.default_rng(0))
        for ours, exact in zip(
            sparse.marginals(new.x, new.domain),
            solve_exact(NNGP, PARAMS, rows).marginals(new.x, new.domain),
            strict=True,
        ):
            assert np.abs(ours - exact).mean() < tolerance * np.abs(exact).mean()
    assert np.sum(sparse.support.domain == -1) == rows.in_target.sum()


def test_a_kernel_too_large_for_memory_is_refused_before_it_is_built():
    with pytest.raises(MemoryError, match="Lower max_exact_rows"):
        condition(NNGP, PARAMS, make_rows(1_000_000), 10**7, np.random.default_rng(0))


@pytest.fixture(scope="module")
def published():
    problem = shifted(sources=600)
    y = np.c_[problem.y, -2 * problem.y]
    domain = np.where(problem.domain > 0, 1 + np.arange(len(y)) % 2, -1)
    return problem, y, domain, DINORegressor("paper", basis_size=12, random_state=0).fit(problem.x, y, domain)


def published_blocks(support, x_new, which=0):
    old, new = (support.x, support.domain), (x_new, np.full(len(x_new), -1))
    noise = np.clip([support.params["source_noise"], support.params["target_noise"]], 1e-5, 1)
    blocks = [reference.adapted_kernel(support.params, *a, *b, which) for a, b in ((old, old), (new, old), (new, new))]
    return blocks, np.diag(noise[(support.domain == -1).astype(int)]), noise[1]


def labels_of(support, model, problem, y):
    return y[[np.flatnonzero((model.encoder_.transform(problem.x) == row).all(1))[0] for row in support.x]]


def test_the_paper_recipe_predicts_by_the_papers_formulas(published):
    problem, y, _, model = published
    support = model.components_[0].posterior.support
    assert (np.sum(support.domain >= 0), np.sum(support.domain < 0)) == (500, 20)
    (train, cross, test), noise, new_noise = published_blocks(support, model.encoder_.transform(problem.x_test[:9]))
    mean, covariance = reference.posterior(train + noise, cross, test, labels_of(support, model, problem, y))
    ours = model.predict(problem.x_test[:9], return_cov=True)
    assert_allclose(ours[0], mean, rtol=1e-5, atol=1e-6)
    own = ours[1][..., 1] / model.calibration_.scale[1] ** 2
    assert_allclose(own, covariance + new_noise * np.eye(9), rtol=1e-4, atol=1e-5)


def test_the_paper_recipe_minimises_the_authors_loss(published):
    problem, y, _, model = published
    support = model.components_[0].posterior.support
    rows = Rows.of(support.x, labels_of(support, model, problem, y), support.domain)
    (matrix, _, _), noise, _ = published_blocks(support, support.x[:1])
    matrix += noise
    mean, spread = reference.posterior(matrix[:500, :500], matrix[500:, :500], matrix[500:, 500:], rows.y[:500])
    gap = rows.y[500:] - mean
    expected = np.linalg.slogdet(spread)[1] / 4 + np.trace(gap.T @ np.linalg.solve(spread, gap)) / 2
    objective, start = evidence.Evidence(support.covariance, True, True), {"map": support.params["map"]}
    with float64():
        _, history = evidence.learn(
            objective, rows, np.arange(520)[None], support.params, evidence.Hyperprior({}, {}), start
        )
    assert history["likelihood"].item() == pytest.approx(expected, rel=1e-3)


def test_the_limit_estimator_follows_the_gradient_flow_formulas(published):
    problem, y, domain, _ = published
    model = DINOLimitRegressor(basis_size=12, random_state=0).fit(problem.x, y, domain)
    support, new = model.posterior_.support, model.encoder_.transform(problem.x_test[:9])
    (nngp, _, _), (ntk, noise, new_noise) = published_blocks(support, new), published_blocks(support, new, which=1)
    with float64():
        moments = gradient_flow_moments(
            (ntk[0] + noise, ntk[1]), nngp, model.scaler_.transform(labels_of(support, model, problem, y))
        )
    mean, std = model.predict(problem.x_test[:9], return_std=True)
    assert_allclose(mean, model.scaler_.restore(np.asarray(moments[0])), atol=1e-4)
    assert_allclose(
        std,
        np.sqrt(np.diag(moments[1]) + new_noise)[:, None] * model.scaler_.scale * model.calibration_.scale,
        rtol=1e-4,
    )


def test_at_gp_scores_the_conditional_likelihood():
    rows, correlation = make_rows(30), np.tanh(PARAMS["relatedness"])
    matrix = reference.relu_kernels(rows.x, rows.x)[0] + NOISE * np.eye(30)
    mean, spread = reference.posterior(matrix[:27, :27], correlation * matrix[27:, :27], matrix[27:, 27:], rows.y[:27])
    expected = -sum(multivariate_normal(mean[:, k], spread).logpdf(rows.y[27:, k]) for k in range(2)) - 3 * np.log(
        2 * np.pi
    )
    objective = evidence.Evidence(PlainCovariance(NetworkKernel(), True), conditional=True)
    prior = evidence.Hyperprior.of({name: (value, 1) for name, value in PARAMS.items()})
    with float64():
        _, history = evidence.learn(objective, rows, np.arange(30)[None], {}, prior)
    assert history["likelihood"].item() == pytest.approx(expected, rel=1e-5)


def test_at_gp_learns_the_sign_of_the_relation():
    same, flipped = (
        ATGPRegressor(random_state=0).fit(*shifted(target=lambda x, s=s: s * signal(x)).train) for s in (1, -1)
    )
    assert same.correlation_ > 0.8
    assert flipped.correlation_ < -0.5


def test_tl_ntk_is_a_gp_on_the_source_networks_gradients():
    problem = shifted()
    model = TLNTKRegressor(steps=100, random_state=0).fit(*problem.train)
    support = model.components_[0].posterior.support

    def network(weights, x):
        for name in ("backbone.layers.0", "backbone.layers.1"):
            x = jax.nn.leaky_relu(x @ weights[f"{name}.kernel"] + weights[f"{name}.bias"], 0.1)
        return x @ weights["head.kernel"] + weights["head.bias"]

    x = support.covariance.network.pad(model.encoder_.transform(np.r_[problem.x[180:200], problem.x_test[:5]]))
    gradients = np.hstack(
        [np.reshape(part, (25, -1)) for part in jax.jacrev(network)(support.params["weights"], x).values()]
    )
    matrix = gradients.astype(float) @ gradients.T
    mean, _ = reference.posterior(
        matrix[:20, :20] + support.params["noise"] * np.eye(20),
        matrix[20:, :20],
        0,
        model.scaler_.transform(problem.y[180:200]),
    )
    assert_allclose(model.predict(problem.x_test[:5]), model.scaler_.restore(mean), atol=1e-3)


def test_the_warp_is_box_cox_and_its_moments_match_sampling():
    y = np.linspace(-1, 6, 50)[:, None]
    labels = LabelMap(np.zeros(1), np.ones(1), y[0], y[-1]).warped({"power": np.array([0.5]), "gap": np.array([-1.0])})
    reach = 1.05 + np.exp(-1)
    assert_allclose(labels.forward(y), reach * boxcox(1 + y / reach, 0.5))
    assert_allclose(labels.mean(labels.forward(y), np.zeros(50)), y, atol=1e-9)
    draws = reach * ((1 + 0.5 * np.random.default_rng(0).normal(1, 0.4, 400_000) / reach) ** 2 - 1)
    assert_allclose(
        np.ravel(labels.prediction(np.ones((1, 1)), *np.full((2, 1), 0.16))), [draws.mean(), draws.std()], rtol=5e-3
    )


def test_std_covariance_and_samples_agree():
    problem = shifted()
    model = DINORegressor(random_state=0).fit(problem.x, np.exp(problem.y / 2), problem.domain)
    new = np.r_[problem.x_test[:4], problem.x_test[:4]]
    (mean, std), (_, covariance) = model.predict(new, return_std=True), model.predict(new, return_cov=True)
    samples = model.sample_y(new, 50_000)
    assert_allclose(np.sqrt(np.diag(covariance)), std)
    assert_allclose((samples.mean(1) - mean) / std, 0, atol=0.03)
    assert_allclose(np.cov(samples) / np.outer(std, std), covariance / np.outer(std, std), atol=0.03)


def test_return_std_builds_no_test_by_test_matrix():
    model = NNGPRegressor(random_state=0).fit(*shifted().train)
    tracemalloc.start()
    model.predict(make_rows(20_000).x, return_std=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6


def test_suggestions_are_the_greedy_optimum():
    x = make_rows(12).x
    covariance, chosen = reference.relu_kernels(x, x)[0], []

    def left(rows):
        return np.trace(
            reference.posterior(
                covariance[np.ix_(rows, rows)] + NOISE * np.eye(len(rows)), covariance[:, rows], covariance, x[rows]
            )[1]
        )

    for _ in range(4):
        chosen.append(min(set(range(12)) - set(chosen), key=lambda row: left([*chosen, row])))
    assert most_informative(covariance, np.full(12, NOISE), 4).tolist() == chosen


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_one_side_of_the_matrix_gives_the_whole_gradient(recipe):
    support = DINORegressor(recipe, basis_size=8, random_state=0).fit(*shifted().train).components_[0].posterior.support
    covariance, x, domain = support.covariance, support.x[-24:], support.domain[-24:]
    varied = {name: own + 0.0 for name, own in support.params.items() if name in ("gate", "column_scale", "map")}
    symmetric = np.cov(np.random.default_rng(0).normal(size=(24, 30)))

    def total(varied, sides):
        params = support.params | varied
        return (symmetric * covariance.between(params, *sides(covariance.embed(params, x, domain)))).sum()

    with float64():
        gradient = jax.jit(jax.grad(total), static_argnums=1)
        ours, expected = gradient(varied, evidence._one_sided), gradient(varied, lambda points: (points, points))
    assert expected
    for name in expected:
        assert_allclose(ours[name], expected[name], rtol=1e-7, atol=1e-12)
