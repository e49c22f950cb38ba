import jax
import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from scr_jax.mixing import c_mixup_partners, proportion_quantiles, transport_partners

draw = jax.jit(c_mixup_partners)


@pytest.mark.parametrize(("rows", "outputs", "anchor"), [(40, 1, 7), (40, 3, 20), (5000, 1, 2500), (5000, 1, 20)])
def test_partners_follow_the_gaussian_label_kernel(rows, outputs, anchor):
    labels = np.random.default_rng(0).normal(size=(rows, outputs))
    labels = labels[np.argsort(labels[:, 0])]
    chance = np.exp(-np.sum((labels - labels[anchor]) ** 2, axis=1) / (2 * 0.6**2))
    padded = np.r_[labels, np.full((9, outputs), np.inf)]
    partners = draw(jax.random.key(0), np.tile(labels[anchor], (20_000, 1)), padded, 0.6)
    seen = np.bincount(partners, minlength=rows) / len(partners)
    assert np.abs(np.cumsum(seen) - np.cumsum(chance / chance.sum())).max() < 0.02


def test_a_million_rows_need_no_table():
    labels = np.sort(np.random.default_rng(0).normal(size=1_000_000)).astype(np.float32)
    anchors = labels[::1000]
    compiled = draw.lower(jax.random.key(0), anchors, labels, 0.05).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < 20e6
    assert np.std(labels[compiled(jax.random.key(0), anchors, labels, 0.05)] - anchors) == pytest.approx(0.05, rel=0.1)


def test_shares_have_the_beta_distributions_moments():
    assert (proportion_quantiles(2).mean(), proportion_quantiles(2).var()) == pytest.approx((0.5, 0.05), rel=1e-3)


def test_k_mixup_finds_the_optimal_assignment():
    first, second = np.random.default_rng(0).normal(size=(2, 8, 5))
    assert (
        jax.jit(transport_partners)(first, second).tolist()
        == linear_sum_assignment(cdist(first, second, "sqeuclidean"))[1].tolist()
    )
