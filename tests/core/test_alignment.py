import numpy as np
import pytest
from scipy.linalg import null_space
from scipy.signal import savgol_filter
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

from shift_core import ridge
from shift_core.data.alignment import Alignment
from shift_core.data.inputs import InputEncoder
from shift_core.data.rows import Rows
from shift_core.data.spectra import Spectrum
from shift_core.data.spectra.pretreatments import offered
from shift_core.data.spectra.scores import SpectrumScores
from shift_core.data.standards import Standards
from tests.spectra_problems import samples, scan


def encode(x, y, domain, group=None):
    encoder = InputEncoder.fit(x, "standard")
    rows = Rows.of(encoder.transform(x), y[:, None], np.minimum(domain, 0))
    return rows if group is None else rows._replace(group=group), encoder


def table(old, new):
    counts = [len(old), len(new)]
    return np.r_[old, new], np.r_[old[:, 0], np.full(len(new), np.nan)], np.repeat([1, -1], counts)


@pytest.mark.parametrize(("name", "order"), [("slope", 1), ("curvature", 2)])
def test_derivatives_are_savitzky_golay_filters(name, order):
    x, pretreatment = np.random.default_rng(0).normal(size=(3, 200)), offered(200)[name]
    ratio = pretreatment(x) / savgol_filter(x, len(pretreatment.taps), 2, order, mode="nearest")
    np.testing.assert_allclose(ratio, ratio[0, 0])


def test_wavelength_names_reveal_a_short_spectrum():
    rng = np.random.default_rng(0)
    x = scan(rng, samples(rng, 30)).iloc[:, :25]
    x.insert(0, "mass", rng.normal(size=30))
    found = [Spectrum.find(np.asarray(x), InputEncoder.fit(own, "none")) for own in (x, x.to_numpy())]
    assert (found[0].start, found[0].stop, found[1]) == (1, 26, None)


def test_ridge_leaves_out_all_replicates_of_a_sample(monkeypatch):
    monkeypatch.setattr(ridge, "PENALTIES", np.array([0.05]))
    rng = np.random.default_rng(0)
    group = np.repeat(np.arange(12), rng.integers(1, 4, 12))
    x, y, weight = rng.normal(size=(12, 5))[group], rng.normal(size=12)[group], rng.uniform(0.5, 2, len(group))
    fit, residuals = ridge.Design(y, weight, group).fit_and_check(x)
    plain = Ridge(0.05 * weight.sum())
    held_out = cross_val_predict(plain, x, y, groups=group, cv=LeaveOneGroupOut(), params={"sample_weight": weight})
    np.testing.assert_allclose(fit.mean[1:], plain.fit(x, y, weight).coef_)
    np.testing.assert_allclose(residuals, y - held_out)


@pytest.mark.parametrize("instrument_changed", [True, False])
def test_a_change_of_instrument_is_undone_and_a_change_of_samples_is_not(instrument_changed):
    errors = []
    for rng in map(np.random.default_rng, range(8)):
        old, new = samples(rng, 100), samples(rng, 100) + (not instrument_changed) * np.r_[1, 0.5, -0.5, 0, 0.5, 0]
        x = np.r_[scan(rng, old), scan(rng, new, instrument_changed)]
        rows, encoder = encode(x, *table(old, new)[1:])
        x, plain = rows.x[100:], Ridge(1e-2).fit(rows.x[:100], old[:, 0])
        versions = Alignment.fit(rows, encoder)(rows.x, rows.domain)[100:], x, x - x.mean(0) + rows.x[:100].mean(0)
        errors.append([abs(np.mean(plain.predict(own) - new[:, 0])) for own in versions])
    aligned, untouched, recentred = np.mean(errors, axis=0)
    assert aligned < (untouched if instrument_changed else recentred) / 4


def test_a_tables_rows_move_only_when_a_sensor_leaves_the_others():
    rng = np.random.default_rng(0)
    mixing = rng.normal(size=(2, 8))
    old, new = rng.normal(size=(2, 400, 2)) @ mixing + rng.normal(0, 0.1, (2, 400, 8))
    drift, offsets = np.eye(8)[0], []
    for shift in (mixing.sum(axis=0), drift):
        rows, encoder = encode(*table(old, new + shift))
        offsets.append(Alignment.fit(rows, encoder).offset * encoder.spread)
    np.testing.assert_allclose(offsets[0], 0, atol=0.02)
    # Only the part of a drift that no samples could cause can be known, and the prior hedges even on that.
    left, whole = np.linalg.norm(np.array([drift - offsets[1], drift]) @ null_space(mixing), axis=1)
    assert left < whole / 2


def test_intervals_widen_with_the_shift_and_target_labels_switch_the_alignment_off():
    old, new = np.random.default_rng(0).normal(size=(2, 300, 4))
    same, moved = (Alignment.fit(*encode(*table(old, new + shift))).variance[0] for shift in (0, 1))
    assert same < 0.02
    assert moved > 0.2
    x, y, domain = table(old, new + 1)
    y[-1] = 0.0
    assert Alignment.fit(*encode(x, y, domain)) is None


def test_standards_give_a_sensors_gain_and_offset_unless_they_are_subjects():
    old = np.random.default_rng(0).normal(size=(40, 3))
    rows, encoder = encode(*table(old, old[:6] * [1.5, 1, 0.8] + [2, 0, -1]), np.r_[:40, :6])
    np.testing.assert_allclose(Alignment.fit(rows, encoder)(rows.x, rows.domain)[40:], rows.x[:6], atol=1e-9)
    assert Standards.find(rows._replace(group=rows.group // 2)) is None


def test_scores_of_labelled_rows_are_held_out():
    rng = np.random.default_rng(0)
    known = samples(rng, 40)
    for y, is_learnable in ((known[:, 0], True), (rng.normal(size=40), False)):
        rows, encoder = encode(scan(rng, known), y, np.ones(40, int))
        scores, held_out = SpectrumScores.fit(Spectrum.find(rows.x, encoder), rows)
        fitted, unseen = (np.mean((own[:, 0] - y) ** 2) / y.var() for own in (scores(rows.x), held_out))
        assert fitted < unseen
        assert unseen < 0.01 if is_learnable else unseen > 0.8
