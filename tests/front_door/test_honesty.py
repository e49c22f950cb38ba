"""Errors and intervals stay true when rows depend on each other. Each claim is a mean over draws."""

import numpy as np
import pytest

from scr_dino import ShiftRegressor
from tests.problems import blobs, shifted

DRAWS = 8


def fit(x, y, domain, **extra):
    return ShiftRegressor(random_state=0).fit(x, y, domain, **extra)


def coverage(model, x, y):
    lower, upper = model.predict_interval(x)
    return np.mean((lower <= y) & (y <= upper))


@pytest.mark.parametrize(
    ("rows", "jitter", "independent"),
    [
        (np.r_[0:190, 180:190], 0, 10),
        (np.r_[0:160, 180:200, 180:200], 0, 20),
        (np.r_[0:180, np.repeat(np.r_[180:185], 4)], 0.02, 5),
    ],
    ids=["entered twice", "also in the source", "replicate scans"],
)
def test_undeclared_copies_do_not_shrink_the_intervals(rows, jitter, independent):
    covered = []
    for seed in range(DRAWS):
        problem, rng = shifted(seed, noise=0.5), np.random.default_rng(seed)
        x, y = problem.x[rows] + jitter * rng.normal(size=(200, 4)), problem.y[rows] + jitter * rng.normal(size=200)
        model = fit(x, y, np.repeat([1, -1], [180, 20]))
        assert model.independent_labels_ <= independent
        covered.append(coverage(model, problem.x_test, problem.y_test))
    assert np.mean(covered) > 0.83


def test_a_row_entered_twice_counts_once():
    problem = shifted(unlabelled=0)
    twice = np.r_[0:200, 0:200]
    model = fit(problem.x[twice], problem.y[twice], problem.domain[twice])
    assert model.validation_note_ == "Held out 20 target labels in 5 folds: 20 independent labels."
    once = fit(problem.x[twice], np.r_[problem.y, np.nan * problem.y], problem.domain[twice])
    assert model.predict(problem.x_test) == pytest.approx(once.predict(problem.x_test), abs=1e-3)


def test_the_reported_error_holds_for_new_patients():
    reported, delivered = [], []
    for seed in range(4):
        rng, patient = np.random.default_rng(seed), np.repeat(np.arange(90), 6)
        x = np.c_[rng.normal(size=(90, 2))[patient], rng.normal(size=(540, 2))]
        y = x[:, 2] + 3 * rng.normal(size=90)[patient] + 0.1 * rng.normal(size=540)
        model = fit(x[:180], y[:180], None, groups=patient[:180])
        assert model.independent_labels_ == 30
        reported.append(model.held_out_rmse_[0])
        delivered.append(np.sqrt(np.mean((model.predict(x[180:]) - y[180:]) ** 2)))
    assert np.mean(reported) == pytest.approx(np.mean(delivered), rel=0.2)


def test_coverage_on_25_target_labels():
    problems = [shifted(seed, labels=25, noise=0.5) for seed in range(40)]
    assert 0.88 <= np.mean([coverage(fit(*own.train), own.x_test, own.y_test) for own in problems]) <= 0.93


def test_counts_get_intervals_that_lean_upwards_and_never_go_below_zero():
    problem = shifted(labels=40, unlabelled=0)
    model = fit(problem.x, np.random.default_rng(0).poisson(np.exp(problem.x[:, 0])), problem.domain)
    (lower, upper), mean = model.predict_interval(problem.x_test), model.predict(problem.x_test)
    assert min(lower.min(), mean.min()) == 0
    assert np.mean(upper - mean) > 1.2 * np.mean(mean - lower)


def test_images_unlike_any_in_training_get_intervals_that_allow_for_any_label():
    (x, y), (new, truth) = blobs(120), blobs(100, seed=1)
    model = ShiftRegressor(candidates=["ridge_pooled"], image_weights=None, random_state=0).fit(x, y)
    cluttered = np.maximum(
        new, np.random.default_rng(0).integers(256, size=(100, 4, 4, 1), dtype=np.uint8).repeat(4, 1).repeat(4, 2)
    )
    assert np.diff(model.predict_interval(new), axis=0).mean() < y.std()
    assert coverage(model, cluttered, truth) > 0.85
