"""Each loss against plain float64 NumPy written from its formula."""

from itertools import combinations, permutations

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.linalg import norm
from numpy.testing import assert_allclose
from scipy.ndimage import convolve1d
from scipy.stats import rankdata

from scr_jax import losses, smoothing

RNG = np.random.default_rng(0)
F, G, Y = RNG.normal(size=(8, 12)), RNG.normal(0.3, 1.2, size=(8, 12)), RNG.normal(size=8)
TIED = np.array([0.0, 1, 1, 2.5, 4.2, 4.2, 7.9, -3.3])


def reference_std(features, labels):
    pairs = [(i, j) for i, j in permutations(range(len(labels)), 2) if norm(labels[i] - labels[j]) > 1e-12]
    return np.std([norm(features[i] - features[j]) / norm(labels[i] - labels[j]) for i, j in pairs], ddof=1)


@pytest.mark.parametrize("labels", [Y, TIED, RNG.normal(size=(8, 3))], ids=["scalar", "tied", "vector"])
def test_l_std(labels):
    assert_allclose(jax.jit(losses.relational_std_loss)(F, labels), reference_std(F, labels), rtol=1e-4)


def test_l_std_gradient_matches_finite_differences():
    step = 1e-6 * G
    expected = (reference_std(F + step, TIED) - reference_std(F - step, TIED)) / 2e-6
    assert_allclose(np.sum(jax.jit(jax.grad(losses.relational_std_loss))(F, TIED) * G), expected, rtol=1e-3)


def test_l_std_names_mismatched_shapes():
    with pytest.raises(AssertionError, match=r"\(8,\), \(7,\)"):
        losses.relational_std_loss(F, Y[:7])


spectral_norm = jax.jit(losses.spectral_norm)


@given(gap=st.floats(0, 0.5), exponent=st.integers(-8, 8))
def test_spectral_norm_holds_when_the_top_two_values_are_close(gap, exponent):
    left, _, right = np.linalg.svd(F, full_matrices=False)
    values = 10.0**exponent * np.array([1, 1 - gap, 0.4, 0.3, 0.2, 0.1, 0, 0])
    assert_allclose(spectral_norm(left * values @ right), values[0], rtol=3e-4)


@pytest.mark.parametrize(
    ("loss", "order"),
    [
        (losses.spectral_alignment_loss, 2),
        (losses.nuclear_alignment_loss, "nuc"),
        (losses.frobenius_alignment_loss, "fro"),
    ],
)
def test_alignment_values_and_gradients(loss, order):
    def reference(features):
        return abs(norm(features, order) - norm(G, order))

    value, gradient = jax.jit(jax.value_and_grad(loss))(F, G)
    assert_allclose(value, reference(F), rtol=1e-4)
    assert_allclose(np.sum(gradient * G), (reference(F + 1e-6 * G) - reference(F - 1e-6 * G)) / 2e-6, rtol=1e-3)


def test_scale_free_forms_ignore_the_feature_scale():
    @jax.jit
    def both(scale):
        return losses.relational_std_loss(scale * F, Y, True), losses.spectral_alignment_loss(
            scale * F, scale * G, True
        )

    assert_allclose(both(1e-3), both(1e4), rtol=1e-3)


HARD_FEATURES = np.stack([0 * F, np.tile(F[0], (8, 1)), np.tile(F[:4], (2, 1)), np.eye(8, 12), F])
PAIR_LOSSES = {
    "l_std": lambda f, y: losses.relational_std_loss(f, y) + losses.relational_std_loss(f, y, scale_free=True),
    "l_svd": lambda f, y: losses.spectral_alignment_loss(f, G) + losses.spectral_alignment_loss(f, f, scale_free=True),
    "nuclear": lambda f, y: losses.nuclear_alignment_loss(f, G),
    "frobenius": lambda f, y: losses.frobenius_alignment_loss(f, G),
    "rml": lambda f, y: losses.rml_loss(f, y)[0],
    "ranksim": losses.ranksim_loss,
    "rank_n_contrast": losses.rank_n_contrast_loss,
    "rsd": lambda f, y: losses.rsd_loss(f, G) + losses.rsd_loss(f, f),
    "dare_gram": lambda f, y: losses.dare_gram_loss(f, G) + losses.dare_gram_loss(f, f),
}


@pytest.mark.parametrize("name", PAIR_LOSSES)
def test_finite_on_zero_duplicate_and_orthonormal_features_with_tied_labels(name):
    batched = jax.jit(jax.vmap(jax.value_and_grad(PAIR_LOSSES[name]), (0, None)))
    for labels in (TIED, 0 * TIED):
        values, gradients = batched(HARD_FEATURES, labels)
        assert np.isfinite(values).all()
        assert np.isfinite(gradients).all()


def test_rml():
    gaps = np.abs(Y[:, None] - Y)
    weights = np.exp(-(gaps**2) / 2) + 0.2
    errors = weights * np.abs(norm(F[:, None] - F, axis=-1) - gaps)
    for before, after in ((-1.0, errors.mean()), (2.0, 1.8 + 0.1 * errors.mean())):
        expected = errors[errors > after].sum() / weights[errors > after].sum()
        assert_allclose(jax.jit(losses.rml_loss)(F, Y, before), (expected, after), rtol=1e-3)


def test_ranksim_value_and_surrogate_gradient():
    kept = np.sort(np.unique(TIED, return_index=True)[1])
    count, labels = len(kept), TIED[kept]

    def cosines(features):
        unit = features[kept] / jnp.linalg.norm(features[kept], axis=1, keepdims=True)
        return jnp.matmul(unit, unit.T, precision="highest")

    def ranks(values):
        return rankdata(-np.asarray(values), "ordinal", axis=1) / count

    similarity, pull_back = jax.vjp(cosines, F)
    gaps = ranks(similarity) - ranks(-np.abs(labels[:, None] - labels))
    surrogate = (ranks(similarity + 2 * (2 * gaps / count)) - ranks(similarity)) / 2
    value, gradient = jax.jit(jax.value_and_grad(losses.ranksim_loss))(F, TIED)
    assert_allclose(value, np.sum(np.mean(gaps**2, axis=1)), rtol=1e-5)
    assert_allclose(gradient, pull_back(surrogate.astype(np.float32))[0], atol=1e-6)
    assert np.abs(gradient).max() > 0


def test_rank_n_contrast():
    score, gap = np.exp(-norm(F[:, None] - F, axis=-1) / 2), np.abs(TIED[:, None] - TIED)
    terms = [
        -np.log(score[i, j] / sum(score[i, k] for k in range(8) if k != i and gap[i, k] >= gap[i, j]))
        for i, j in permutations(range(8), 2)
    ]
    assert_allclose(jax.jit(losses.rank_n_contrast_loss)(F, TIED), np.mean(terms), rtol=1e-4)


def test_domain_penalties():
    features, predictions, labels = RNG.normal(size=(3, 6, 5)), RNG.normal(size=(3, 6, 1)), RNG.normal(size=(3, 6, 1))

    def slope(own, true):
        return (np.mean((1.001 * own - true) ** 2) - np.mean((0.999 * own - true) ** 2)) / 0.002

    irm = np.mean([slope(p[::2], t[::2]) * slope(p[1::2], t[1::2]) for p, t in zip(predictions, labels, strict=True)])
    coral = np.mean(
        [
            np.mean((a.mean(0) - b.mean(0)) ** 2) + np.mean((np.cov(a.T) - np.cov(b.T)) ** 2)
            for a, b in combinations(features, 2)
        ]
    )
    assert_allclose(losses.irm_penalty(predictions, labels), irm, rtol=1e-4)
    assert_allclose(losses.coral_loss(features), coral, rtol=1e-4)
    assert_allclose(
        losses.feature_variance_loss(features), np.mean([np.diag(np.cov(own.T)) for own in features]), rtol=1e-5
    )


def test_group_dro_reweights_without_a_gradient_through_the_weights():
    risks, before = np.array([1.0, 30, 4]), np.array([0.2, 0.3, 0.5])
    after = before * np.exp(0.01 * risks) / np.sum(before * np.exp(0.01 * risks))
    (value, log_weights), gradient = jax.value_and_grad(losses.group_dro_loss, has_aux=True)(risks, np.log(before))
    assert_allclose([value, *np.exp(log_weights), *gradient], [after @ risks, *after, *after], rtol=1e-5)


def test_rsd():
    source, target = F[:4], G[:4]
    left, cosines, right = np.linalg.svd(np.linalg.svd(source.T, False)[0].T @ np.linalg.svd(target.T, False)[0])
    expected = np.sqrt(1 - cosines**2).sum() + 0.5 * norm(np.abs(left) - np.abs(right.T))
    assert_allclose(jax.jit(losses.rsd_loss)(source, target, 0.5), expected, rtol=1e-4)


def test_dare_gram_value_and_gradient():
    def reference(source):
        grams = [np.c_[np.ones(8), own].T @ np.c_[np.ones(8), own] for own in (source, G)]
        spectra = [np.linalg.eigvalsh(gram)[::-1] for gram in grams]
        k = max(1, *(np.flatnonzero(np.cumsum(own) / own.sum() <= 0.9)[-1] for own in spectra))
        a, b = (np.linalg.pinv(gram, 1.000001 * own[k] / own[0]) for gram, own in zip(grams, spectra, strict=True))
        return (
            0.05 * np.mean(1 - np.sum(a * b, 0) / norm(a, axis=0) / norm(b, axis=0))
            + 1e-3 * norm((spectra[0] - spectra[1])[:k]) / k
        )

    value, gradient = jax.jit(jax.value_and_grad(losses.dare_gram_loss))(F, G)
    assert_allclose(value, reference(F), rtol=1e-3)
    assert_allclose(np.sum(gradient * G), (reference(F + 1e-6 * G) - reference(F - 1e-6 * G)) / 2e-6, rtol=1e-2)


def test_fds():
    bins = np.repeat(np.arange(smoothing.BINS), 4)
    epochs = RNG.normal(size=(2, len(bins), 3))
    statistics = smoothing.BinStatistics.empty(3)
    assert_allclose(smoothing.smooth_features(epochs[0], bins, statistics), epochs[0], rtol=1e-6)
    for features in epochs:
        for half, ends_epoch in ((slice(0, None, 2), False), (slice(1, None, 2), True)):
            statistics = jax.jit(smoothing.observe)(statistics, features[half], bins[half], ends_epoch)

    grouped = epochs.reshape(2, -1, 4, 3)
    mean, variance = (np.tensordot([0.9, 0.1], moment, 1) for moment in (grouped.mean(2), grouped.var(2, ddof=1)))
    window = np.exp(-(np.arange(-2, 3) ** 2) / 8)
    smooth_mean, smooth_variance = (
        convolve1d(own, window / window.sum(), axis=0, mode="mirror") for own in (mean, variance)
    )
    expected = (epochs[0] - mean[bins]) * np.sqrt(np.clip(smooth_variance / variance, 0.1, 10))[bins] + smooth_mean[
        bins
    ]
    assert_allclose(jax.jit(smoothing.smooth_features)(epochs[0], bins, statistics), expected, atol=1e-3)
