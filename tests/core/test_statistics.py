import numpy as np
import pytest
from scipy import optimize, stats
from sklearn import metrics as theirs

from shift_core.data.rows import HeldOut
from shift_core.validation import metrics
from shift_core.validation.calibration import Calibration, Spread
from shift_core.validation.stacking import _minimise_on_simplex, steady_weights

RNG = np.random.default_rng(0)


def test_metrics_equal_scikit_learns():
    y, predicted = RNG.normal(size=(2, 30, 2))
    expected = {
        "rmse": theirs.mean_squared_error(y, predicted) ** 0.5,
        "mae": theirs.mean_absolute_error(y, predicted),
        "mape": 100 * theirs.mean_absolute_percentage_error(y, predicted),
        "r": stats.pearsonr(y.ravel(), predicted.ravel()).statistic,
        "summed_mse": theirs.mean_squared_error(y, predicted, multioutput="raw_values").sum(),
        "summed_mae": theirs.mean_absolute_error(y, predicted, multioutput="raw_values").sum(),
    }
    assert {name: metric(y, predicted) for name, metric in metrics.METRICS.items()} == pytest.approx(expected)
    assert metrics.worst_group("mae", np.zeros(3), np.array([1.0, 3, 5]), np.array([0, 0, 1])) == 5
    with pytest.raises(ValueError, match="shape"):
        metrics.rmse(y[:, 0], predicted[:, :1])


@pytest.mark.parametrize(
    ("count", "noise"), [(10, stats.norm(scale=2)), (30, stats.norm(scale=0.5)), (200, stats.cauchy())]
)
def test_intervals_cover_on_average_when_the_models_own_scale_is_wrong(count, noise):
    held_out = HeldOut(np.arange(count), np.zeros((count, 2000)), np.ones((count, 2000)))
    half_width = Calibration.fit(noise.rvs((count, 2000), random_state=0), held_out).multiplier(0.9)
    assert np.mean(2 * noise.cdf(half_width) - 1) == pytest.approx(0.9, abs=0.035)


def test_spread_learns_errors_that_grow_with_the_label():
    mean = RNG.uniform(0, 10, (3000, 1))
    true_std = np.sqrt(0.04 + (0.1 * mean) ** 2)
    spread = Spread.fit(np.maximum(mean + true_std * RNG.normal(size=mean.shape), 0), mean)
    assert np.abs(spread.std(mean) / true_std - 1).mean() < 0.1


def test_the_simplex_minimum_equals_a_general_solvers():
    root = RNG.normal(size=(9, 5)) + 1
    cost = root.T @ root / 9
    expected = optimize.minimize(
        lambda w: w @ cost @ w,
        np.full(5, 0.2),
        bounds=[(0, 1)] * 5,
        constraints=optimize.LinearConstraint(np.ones(5), 1, 1),
        tol=1e-12,
    )
    assert _minimise_on_simplex(cost) == pytest.approx(expected.x, abs=1e-4)


def test_weights_stay_steady_on_ten_labels_and_follow_clear_evidence():
    alike = [
        steady_weights(RNG.normal(size=(10, 1, 1)) + 0.3 * RNG.normal(size=(10, 1, 3)), RNG, pull=30) for _ in range(20)
    ]
    assert np.std(alike, axis=0).max() < 0.06
    assert steady_weights(RNG.normal(size=(500, 1, 3)) * [10, 1, 10], RNG, pull=30)[1] > 0.9
