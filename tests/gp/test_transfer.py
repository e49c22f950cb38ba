"""What the DINO estimators should achieve on problems whose answer is known."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import scr_dino
from dino import DINORegressor, DINOTrainRegressor, NNGPRegressor, stax
from scr_dino import ShiftRegressor
from tests.problems import blobs, shifted, signal

SOURCES = {
    "unrelated": lambda x: 2 * np.cos(2 * x[:, 3]) - x[:, 2],
    "flipped": lambda x: -signal(x),
    "identical": signal,
}


@pytest.mark.parametrize("estimator", [DINORegressor, ShiftRegressor])
@pytest.mark.parametrize("relation", SOURCES)
def test_a_useless_source_does_no_harm_and_an_identical_one_is_pooled(estimator, relation):
    ours, bound = [], []
    for seed in range(3):
        problem = shifted(seed, SOURCES[relation], signal, labels=40, noise=0.3)
        ours.append(problem.error(estimator(random_state=0).fit(*problem.train)))
        rows = (problem.domain < 0) | (relation == "identical")
        candidates = (
            {"candidates": ["dino", "ridge_pooled", "trees_pooled", "forest_pooled"]}
            if estimator is ShiftRegressor
            else {}
        )
        bound.append(problem.error(estimator(random_state=0, **candidates).fit(problem.x[rows], problem.y[rows])))
    assert np.mean(ours) < 1.05 * np.mean(bound)


@pytest.mark.parametrize("estimator", [DINORegressor, ShiftRegressor])
def test_source_rows_are_still_predicted_from_an_unrelated_source(estimator):
    problem = shifted(0, SOURCES["unrelated"], signal, labels=40)
    predicted = estimator(random_state=0).fit(*problem.train).predict(problem.x_test, np.ones(300, int))
    assert np.corrcoef(predicted, SOURCES["unrelated"](problem.x_test))[0, 1] > 0.9


def test_a_target_in_other_units_still_gains_from_the_source():
    problem = shifted(target=lambda x: 5000 + 100 * signal(x))
    assert problem.error(DINORegressor(random_state=0).fit(*problem.train)) < 0.3 * problem.y_test.std()


def test_each_source_keeps_its_own_offset():
    problem = shifted()
    domain = np.where(problem.domain > 0, np.arange(220) % 3, -1)
    model = DINORegressor(random_state=0).fit(problem.x, problem.y + 2 * np.maximum(domain, 0), domain)
    first, last = (model.predict(problem.x_test, np.full(300, number)).mean() for number in (0, 2))
    assert last - first == pytest.approx(4, abs=0.3)


def test_intervals_for_an_unseen_domain_follow_how_much_the_sources_differ():
    problem, domain = shifted(target=signal, labels=0, unlabelled=0), np.arange(180) % 6
    # As numbers, these would be taken as steps in time.
    names = np.array(list("abcdef"))[domain]
    alike, apart = (DINORegressor(random_state=0).fit(problem.x, problem.y + gap * domain, names) for gap in (0, 1))
    assert np.diff(alike.predict_interval(problem.x_test), axis=0).mean() < 1.5
    assert np.diff(apart.predict_interval(problem.x_test), axis=0).mean() > 4


def test_past_the_exact_limit_the_solver_switches_by_itself():
    problem = shifted(sources=600)
    exact, sparse = (DINORegressor(max_exact_rows=limit, random_state=0).fit(*problem.train) for limit in (6000, 300))
    assert len(sparse.components_[0].posterior.support.x) == 300
    assert problem.error(sparse) < 1.25 * problem.error(exact)


@pytest.mark.parametrize("model", [DINORegressor(), DINORegressor("paper"), NNGPRegressor()], ids=repr)
def test_dense_noise_free_and_duplicated_rows(model):
    x = np.tile(np.linspace(-1, 1, 100), 2)[:, None]
    mean, std = model.set_params(random_state=0).fit(x, np.sin(3 * x[:, 0])).predict(x, return_std=True)
    assert np.abs(mean - np.sin(3 * x[:, 0])).mean() < 0.1
    assert np.all((std >= 0) & np.isfinite(std))


@pytest.mark.parametrize(("train_on", "hidden"), [("source", -1), ("target", 1)])
def test_labels_that_a_method_must_not_see_change_nothing(train_on, hidden):
    problem = shifted()
    fits = [
        NNGPRegressor(train_on=train_on, random_state=0).fit(
            problem.x, problem.y + change * (problem.domain == hidden), problem.domain
        )
        for change in (0, 99)
    ]
    assert_array_equal(*(model.predict_interval(problem.x_test) for model in fits))


def test_any_stax_architecture_fits_and_reloads(tmp_path):
    residual = stax.serial(
        stax.FanOut(2),
        stax.parallel(stax.serial(stax.Dense(1), stax.Erf(), stax.Dense(1)), stax.Dense(1)),
        stax.FanInSum(),
    )
    kernel_fn, problem = stax.serial(residual, stax.Dense(1))[2], shifted()
    model = DINORegressor(kernel_fn=kernel_fn, random_state=0).fit(*problem.train)
    assert problem.error(model) < 0.5 * problem.y_test.std()
    model.save(tmp_path / "m.model")
    assert_array_equal(
        scr_dino.load(tmp_path / "m.model", kernel_fn=kernel_fn).predict(problem.x_test), model.predict(problem.x_test)
    )


@pytest.mark.parametrize(
    "model",
    [DINORegressor(), NNGPRegressor(kernel_fn="convolutional", image_side=4), DINOTrainRegressor(steps=200)],
    ids=lambda model: type(model).__name__,
)
def test_images_go_straight_in(model):
    (x, y), (x_test, y_test) = blobs(120), blobs(60, seed=1)
    x[90:] = 30 + x[90:] // 2
    model.set_params(random_state=0).fit(x, y, np.repeat([1, -1], [90, 30]))
    assert model.score(30 + x_test // 2, y_test) > 0.7


def test_the_mmd_term_pulls_the_domains_together_without_target_labels():
    problem = shifted(target=signal, unlabelled=60)
    x = problem.x + np.outer(problem.domain < 0, [0, 0, 0, 3])
    hidden = np.where(problem.domain < 0, np.nan, problem.y)
    plain, pulled = (
        DINOTrainRegressor("paper", mu=mu, steps=500, random_state=0).fit(x, hidden, problem.domain)
        for mu in (1e-9, 0.1)
    )
    assert pulled.history_[0].keys() == {"source_mse", "mmd"}
    before, after = (model.bound_terms(x, problem.y, problem.domain) for model in (plain, pulled))
    assert after.mmd < 0.5 * before.mmd
    source_error = np.mean(((pulled.predict(x, problem.domain) - problem.y)[:180] / pulled.scaler_.scale) ** 2)
    assert after.weighted_error == pytest.approx((source_error + after.target_error) / 2, rel=1e-4)
    assert after.discrepancy == pytest.approx(4 * after.mmd)
