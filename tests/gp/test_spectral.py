import itertools

import numpy as np
import pytest
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal
from sklearn.linear_model import RidgeCV

import scr_dino
from dino import DINORegressor
from dino.estimators.spectral import SpectralGPRegressor
from dino.spectra.transfer import DEPARTURES, EXTRA_NOISE, Moments, transfer
from shift_core.ridge import Fit
from shift_core.validation.metrics import rmse
from tests import spectra_problems as problems
from tests.spectra_problems import samples, scan


def error(model, rng, **instrument):
    unseen = samples(rng, 200)
    return rmse(unseen[:, 0], model.predict(scan(rng, unseen, True, **instrument)))


@pytest.mark.parametrize("count", [3, 12])
def test_transfer_matches_a_mixture_of_dense_gps(count):
    rng = np.random.default_rng(0)
    root, x, y, weight = (
        rng.normal(size=(4, 4)),
        rng.normal(size=(count + 2, 3)),
        rng.normal(size=count),
        np.ones(count),
    )
    weight[0] = 3
    fit = Fit(rng.normal(size=4), 0.01 * root @ root.T, noise=0.1, prior=0.5, error=0.2)
    moments, design = Moments(rng.normal(size=3), np.ones(3)), np.c_[np.ones(len(x)), x]
    centred, prior_mean, logs, means, variances = x - moments.mean, design @ fit.mean, [], [], []
    for (offset, slope, function, fraction, first), (extra, second) in itertools.product(DEPARTURES, EXTRA_NOISE):
        kernel = design @ fit.covariance @ design.T + offset**2 + np.outer(*[slope * centred @ fit.mean[1:]] * 2)
        kernel += (function**2 / 3 + fraction**2 * fit.prior) * centred @ centred.T
        seen = kernel[:count, :count] + np.diag((fit.noise + extra * fit.error) / weight)
        logs.append(np.log(first * second) + multivariate_normal(prior_mean[:count], seen).logpdf(y))
        gain = np.linalg.solve(seen, kernel[:count, count:]).T
        means.append(prior_mean[count:] + gain @ (y - prior_mean[:count]))
        variances.append(np.diag(kernel[count:, count:] - gain @ kernel[:count, count:]))
    mean = softmax(logs) @ means

    posterior, evidence = transfer(fit, moments, x[:count], y, weight)
    np.testing.assert_allclose(design[count:] @ posterior.mean, mean)
    np.testing.assert_allclose(
        np.diag(design[count:] @ posterior.covariance @ design[count:].T),
        softmax(logs) @ (variances + (means - mean) ** 2),
    )
    assert evidence + np.sum(np.log(weight / (2 * np.pi))) / 2 == pytest.approx(logsumexp(logs))


def test_five_labels_move_a_calibration_with_honest_intervals():
    errors, plain, covered = [], [], []
    for rng in map(np.random.default_rng, range(6)):
        x, y, domain = problems.transfer(rng, samples(rng, 60), samples(rng, 20), labels=5)
        model, unseen = DINORegressor(random_state=0).fit(x, y, domain), samples(rng, 200)
        lower, upper = model.predict_interval(scan(rng, unseen, True))
        covered.append(np.mean((lower <= unseen[:, 0]) & (unseen[:, 0] <= upper)))
        errors.append(error(model, rng))
        plain.append(error(RidgeCV(np.logspace(-6, 1, 8)).fit(x[:60], y[:60]), rng))
    assert np.mean(errors) < min(0.08, np.mean(plain) / 3)
    assert np.mean(covered) > 0.85


def test_standards_without_labels_cancel_what_varies_on_the_new_instrument():
    errors = []
    for rng in map(np.random.default_rng, range(3)):
        old = samples(rng, 60)
        data, groups = problems.transfer(rng, old, old[:8], stray=0.05), np.r_[:60, :8]
        models = (SpectralGPRegressor(random_state=0).fit(*data, groups=own) for own in (groups, None))
        errors.append([error(model, rng, stray=0.05) for model in models])
    paired, unpaired = np.mean(errors, axis=0)
    assert paired < unpaired / 2


def test_a_held_out_label_has_no_say_in_its_own_prediction():
    rng = np.random.default_rng(0)
    old, held_out = samples(rng, 40), []
    x, y, domain = problems.transfer(rng, old, old[:6], labels=6)

    class Recording(SpectralGPRegressor):
        def _fit(self, rows, plan, rng):
            labels = rows.y + 0.1 * len(held_out) * (rows.group == rows.group[-1])[:, None]
            held_out.append(super()._fit(rows._replace(y=labels), plan, rng))
            return held_out[-1]

    for _ in range(2):
        Recording(random_state=0).fit(x, y, domain, groups=np.r_[:40, :6])
    moved = np.abs(held_out[0].mean - held_out[1].mean)[:, 0]
    assert moved[-1] < 1e-9 < moved[:-1].max()


def test_weights_outputs_and_other_columns():
    rng = np.random.default_rng(0)
    known, beside = samples(rng, 220), rng.normal(size=220)
    x, y = scan(rng, known).assign(temperature=beside), np.c_[known[:, 0] + beside, known[:, 3]]
    spoilt = np.arange(120) % 2 == 0
    labels = y[:120] + spoilt[:, None] * rng.normal(0.5, 0.3, (120, 2))
    model = SpectralGPRegressor(random_state=0).fit(x[:120], labels, sample_weight=np.where(spoilt, 1e-3, 1))
    assert rmse(y[120:], model.predict(x[120:])) < 0.07


def test_a_saved_model_updates_suggests_and_gives_a_covariance(tmp_path):
    rng = np.random.default_rng(0)
    model = DINORegressor(random_state=0).fit(*problems.transfer(rng, samples(rng, 60), samples(rng, 6)))
    model.save(tmp_path / "model")
    loaded, pool = scr_dino.load(tmp_path / "model"), samples(rng, 30)
    x = scan(rng, pool, True)
    mean, std = model.predict(x, return_std=True)
    again, covariance = loaded.predict(x, return_cov=True)
    np.testing.assert_allclose([again, np.diag(covariance)], [mean, std**2])
    assert np.linalg.eigvalsh(covariance).min() > 0
    chosen = loaded.suggest(x, 6)
    loaded.update(x.iloc[chosen], pool[chosen, 0])
    assert error(loaded, rng) < 0.08
    assert loaded.predict(x, return_std=True)[1].mean() < std.mean()


def test_instruments_with_other_grids():
    rng = np.random.default_rng(0)
    grid = np.arange(1033, 1650, 7.0)
    data = problems.transfer(rng, samples(rng, 60), samples(rng, 20), labels=6, wavelengths=grid)
    assert error(scr_dino.ShiftRegressor(random_state=0).fit(*data), rng, wavelengths=grid) < 0.1


def test_the_kernel_gp_joins_in_for_other_columns_but_not_for_a_gap():
    rng = np.random.default_rng(0)
    known, beside = samples(rng, 160), rng.normal(size=160)
    x, y = scan(rng, known), known[:, 0] + np.sin(2 * beside)
    x.iloc[0, 5] = np.nan
    assert len(DINORegressor(random_state=0).fit(x, known[:, 0]).spectral_) == 1
    x = x.assign(temperature=beside)
    stacked, alone = (own(random_state=0).fit(x[:120], y[:120]) for own in (DINORegressor, SpectralGPRegressor))
    assert rmse(y[120:], stacked.predict(x[120:])) < 0.7 * rmse(y[120:], alone.predict(x[120:]))


def test_a_table_without_a_spectrum_is_refused():
    x = np.random.default_rng(0).normal(size=(30, 60))
    with pytest.raises(ValueError, match="needs a spectrum"):
        SpectralGPRegressor().fit(x, x[:, 0])
