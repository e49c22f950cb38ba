"""The default network for tables follows trends out of its training rows."""

import numpy as np
from numpy.testing import assert_allclose

from scr_jax import SCRRegressor
from scr_jax.fitting import Member, Trainer
from scr_jax.methods import parse_method
from scr_jax.network import Network
from scr_jax.recipes import Recipe
from shift_core.data.rows import Rows

SLOPES = np.array([2.0, -1.0, 0.5, 0.0])


def small(**settings):
    return SCRRegressor(n_members=2, steps=100, settings={"candidates": ()} | settings, random_state=0)


def test_a_trend_continues_in_the_inputs_and_into_the_next_year():
    rng = np.random.default_rng(0)
    x, year, far = rng.normal(size=(200, 4)), 2001 + np.arange(200) % 5, rng.normal(3, 0.5, size=(50, 4))
    y = x @ SLOPES + (year - 2000) + 0.05 * rng.normal(size=200)
    straight, plain = (small(trend=trend).fit(x, y, year).predict(far) - (far @ SLOPES + 6) for trend in (True, False))
    assert np.abs(straight).mean() < 0.15 < np.abs(plain).mean() / 2


def test_each_members_trend_is_blind_to_its_held_out_labels():
    x, held = np.random.default_rng(0).normal(size=(40, 4)), np.arange(40) < 10
    rows = Rows.of(x, np.where(held, 50, x @ SLOPES)[:, None], np.zeros(40, int))
    network = Network("mlp", (), (4,), 1, False, has_trend=True)
    statistics = network.initialise(np.arange(3), None)[1]
    members = [Member(Recipe(trend=True), held), Member(Recipe(trend=True), ~held), Member(Recipe(), held)]
    Trainer(network, parse_method("erm"), rows, 1.0, False, None)._start_trends(members, statistics)
    assert_allclose(statistics["trend.slope"][..., 0], [SLOPES, 0 * SLOPES, 0 * SLOPES], atol=1e-3)
    assert_allclose(statistics["trend.intercept"][:, 0], [0, 50, 0], atol=1e-3)
