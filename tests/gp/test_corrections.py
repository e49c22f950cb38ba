import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from dino import DINORegressor
from dino.features.corrections import tabulate
from shift_core.numerics import soft_clip


def corrected(column, new):
    centre, scale = column.mean(), column.std() or 1.0
    clipped = soft_clip((new - centre) / scale, 6.0)
    return clipped + np.interp(clipped, *tabulate((column - centre) / scale, -centre / scale, 6.0))


def test_a_skewed_amount_becomes_its_logarithm_past_the_data_too():
    column = np.random.default_rng(0).lognormal(2, 1, 300)
    new = np.geomspace(column.min() / 2, 5 * column.max())
    assert_allclose(corrected(column, new), (np.log(new) - np.log(column).mean()) / np.log(column).std(), atol=0.01)


@given(st.lists(st.one_of(st.just(0.0), st.floats(1e-6, 1e9), st.integers(-1, 3)), min_size=1, max_size=40))
def test_any_column_gets_a_finite_table_in_ascending_order(values):
    column = np.array(values, float)
    scale = column.std() or 1.0
    knots, corrections = tabulate((column - column.mean()) / scale, -column.mean() / scale, 6.0)
    assert np.isfinite([knots, corrections]).all()
    assert (np.diff(knots) >= 0).all()


def test_a_power_law_holds_for_larger_things_than_any_in_training():
    errors = []
    for rng in map(np.random.default_rng, range(3)):
        x = rng.lognormal(0, 0.6, (220, 4))
        x[np.argsort(x[:, 0])[-8:], 0] *= 1.5
        y, large = x[:, 0] ** 0.5 * x[:, 1] ** 0.3, x[:, 0] >= np.sort(x[:, 0])[-8]
        model = DINORegressor(random_state=0).fit(x[~large], (y * rng.lognormal(0, 0.03, 220))[~large])
        errors.append(np.mean(model.predict(x[large]) / y[large]))
    assert np.mean(errors) == pytest.approx(1, abs=0.07)
