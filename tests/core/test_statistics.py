import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as theirs

from shift_core.data.rows import Prediction
from shift_core.validation import metrics
from shift_core.validation.calibration import Calibration
from shift_core.validation.noise import NoiseModel
from shift_core.validation.paired import paired_test, rmse_range
from shift_core.validation.stacking import stack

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


def calibrated(y, mean=0.0, std=1.0, bounds=(-np.inf, np.inf)):
    """A function from levels to quantiles `(levels, rows, outputs)` for the same predictions."""
    held_out = Prediction(mean + 0 * y, std + 0 * y)
    limits = np.outer(bounds, np.ones(y.shape[1]))
    fitted = Calibration.fit(y, held_out, np.ones(len(y)), np.arange(len(y)), limits)
    return lambda *levels: fitted.quantiles(
        Prediction(held_out.mean, fitted.scale * held_out.std), np.array(levels), limits
    )


@pytest.mark.parametrize(
    ("count", "noise"),
    [(10, stats.norm(scale=2)), (30, stats.norm(scale=0.5)), (200, stats.t(2)), (400, stats.cauchy())],
)
def test_intervals_cover_on_average_when_the_models_own_scale_is_wrong(count, noise):
    lower, upper = calibrated(noise.rvs((count, 500), random_state=0))(0.05, 0.95)[:, 0]
    assert np.mean(noise.cdf(upper) - noise.cdf(lower)) == pytest.approx(0.9, abs=0.03)


def test_quantiles_follow_skewed_errors():
    noise, levels = stats.expon(-1), (0.1, 0.5, 0.95)
    quantiles = calibrated(noise.rvs((1000, 50), random_state=0))(*levels)[:, 0]
    assert noise.cdf(quantiles).mean(axis=1) == pytest.approx(levels, abs=0.03)


def test_near_a_bound_even_a_few_labels_give_intervals_that_lean_away_from_it():
    noise = stats.gamma(2)
    lower, upper = calibrated(noise.rvs((15, 500), random_state=0), 2.0, 2**0.5, (0, np.inf))(0.05, 0.95)[:, 0]
    assert np.mean(upper - 2) > 1.5 * np.mean(2 - lower)
    assert [noise.cdf(lower).mean(), noise.sf(upper).mean()] == pytest.approx([0.05, 0.05], abs=0.025)


def test_one_wild_error_has_bounded_influence():
    y = RNG.normal(size=(60, 200))
    clean, wild, wilder = (calibrated(np.r_[y, np.full((1, 200), size)])(0.95).mean() for size in (0, 1e3, 1e9))
    assert wild == pytest.approx(wilder, rel=1e-3)
    assert wild < 1.3 * clean


def test_the_noise_model_learns_errors_that_grow_with_the_label():
    mean = RNG.uniform(0, 10, (3000, 1))
    true_std = np.sqrt(0.04 + (0.1 * mean) ** 2)
    noise = NoiseModel.fit(np.maximum(mean + true_std * RNG.normal(size=mean.shape), 0), mean)
    assert np.abs(noise.std(mean) / true_std - 1).mean() < 0.1


def test_with_many_labels_the_stacker_finds_the_least_squares_blend():
    residuals = RNG.normal(size=(4000, 1, 3)) * [1, 1.5, 10]
    inverse = np.linalg.solve(residuals[:, 0].T @ residuals[:, 0], np.ones(3))
    assert stack(residuals, np.ones(4000), np.ones(3)) == pytest.approx(inverse / inverse.sum(), abs=0.03)


def test_weights_stay_steady_on_ten_labels_and_a_lucky_fit_on_five_cannot_take_over():
    alike = [
        stack(RNG.normal(size=(10, 1, 1)) + 0.3 * RNG.normal(size=(10, 1, 3)), np.ones(10), np.ones(3))
        for _ in range(20)
    ]
    assert np.std(alike, axis=0).max() < 0.06
    lucky = RNG.normal(size=(5, 1, 1)) * [1, 1, 0.01]
    assert stack(lucky, np.ones(5), np.array([0.6, 0.3, 0.1]))[2] < 0.33


def test_one_row_that_is_hard_for_all_does_not_decide_the_weights():
    residuals = np.random.default_rng(0).normal(size=(60, 1, 2)) * [1, 3]
    residuals[0] = 60, 30
    assert stack(residuals, np.ones(60), np.ones(2))[0] > 0.6


@pytest.mark.parametrize("labels", [6, 10, 20, 50])
@pytest.mark.parametrize("noise", [stats.norm(), stats.t(3)], ids=["normal", "heavy"])
def test_equally_good_methods_differ_clearly_in_at_most_five_percent_of_draws(labels, noise):
    common, first, second = noise.rvs((3, 2000, labels), random_state=labels)
    weight, cluster = np.ones(labels), np.arange(labels)
    signs = [paired_test(a, b, weight, cluster).sign for a, b in zip(common + first, common + second, strict=True)]
    assert np.mean(np.abs(signs)) <= 0.05


def test_copies_add_no_certainty_and_a_real_difference_is_found():
    first, second = RNG.normal(size=(2, 30)) * [[1], [3]]
    once = paired_test(first, second, np.ones(30), np.arange(30))
    assert once.sign == -1
    assert once.p_value == pytest.approx(
        2 * stats.t(29).sf(-stats.ttest_rel(abs(first), abs(second)).statistic / 1.25**0.5)
    )
    assert paired_test(*np.tile([first, second], 9), np.ones(270), np.arange(270) % 30) == pytest.approx(once)


def test_the_range_of_an_rmse_covers_the_truth():
    ranges = np.array([rmse_range(own, np.ones(50), np.arange(50)) for own in RNG.normal(0, 2, (1000, 50))])
    assert np.mean((ranges[:, 1] < 2) & (ranges[:, 2] > 2)) == pytest.approx(0.95, abs=0.025)
