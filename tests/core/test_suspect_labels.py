"""Bad labels are set aside and named; heavy tails and rare regimes are not."""

import numpy as np
import pytest

from scr_dino import ShiftRegressor
from shift_core.data.suspect_labels import SuspectLabelWarning, find_codes, find_wild
from tests.problems import shifted, signal

RNG = np.random.default_rng(0)
X, SOURCE = RNG.normal(size=(1000, 4)), np.zeros(1000, int)
NO_GAPS = np.zeros((1000, 4), bool)
HONEST = {
    "log-normal": np.exp(1.5 * X[:, 0] + RNG.normal(size=1000)),
    "counts": RNG.poisson(np.exp(X[:, 0])).astype(float),
    "mostly zero": (RNG.random(1000) < 0.04) * RNG.gamma(2, 100, 1000),
    "rare regime": 500.0 * (X[:, 0] > 1.7) + RNG.normal(size=1000),
    "exact": X[:, 0] ** 3 + X[:, 1],
    "capped": np.minimum(np.round(80 + 15 * X[:, 0]), 99),
    "two values": 100.0 * (X[:, 0] > 0),
    "whole numbers around zero": np.round(4 * X[:, 0]),
}


def fit(x, y, domain):
    return ShiftRegressor(candidates=["dino"], random_state=0).fit(x, y, domain)


@pytest.mark.parametrize("name", HONEST)
def test_honest_labels_are_all_kept(name):
    assert not find_codes(HONEST[name], SOURCE).any()
    assert not find_wild(X, HONEST[name], SOURCE, NO_GAPS).any()


def test_heavy_tailed_noise_loses_next_to_nothing():
    assert find_wild(X, X[:, 0] + RNG.standard_t(3, 1000), SOURCE, NO_GAPS).sum() <= 1


def test_a_rare_category_or_a_gap_excuses_a_large_error_but_not_an_absurd_label():
    is_rare, gap = np.arange(1000) < 2, np.arange(1000)[:, None] == [9]
    y = 3 * X[:, 0] + 0.1 * X[:, 1] ** 2 + 15 * (is_rare | gap[:, 0])
    assert not find_wild(np.c_[X, is_rare], y, SOURCE, gap).any()
    assert np.flatnonzero(find_wild(np.c_[X, is_rare], y + 900 * gap[:, 0], SOURCE, gap)).tolist() == [9]


@pytest.mark.parametrize(("code", "every"), [(-200, 13), (-999, 1000), (9999, 3), (-1, 10)])
def test_codes_are_found(code, every):
    is_code = np.arange(1000) % every == 0
    assert np.array_equal(find_codes(np.where(is_code, code, 50 + 5 * X[:, 0]), SOURCE), is_code)


@pytest.mark.parametrize("rows", [[185], [3], [3, 50, 99, 185]])
@pytest.mark.parametrize("factor", [10, 0.1])
def test_a_typo_is_named_and_does_no_harm(rows, factor):
    problem = shifted(source=lambda x: 50 + signal(x), target=lambda x: 51 + signal(x))
    typed, left_out = problem.y.copy(), problem.y.copy()
    typed[rows], left_out[rows] = factor * typed[rows], np.nan
    with pytest.warns(SuspectLabelWarning, match=f"at row {rows[0]} is far from"):
        model = fit(problem.x, typed, problem.domain)
    assert [own.row for own in model.suspect_labels_] == rows
    assert problem.error(model) == pytest.approx(problem.error(fit(problem.x, left_out, problem.domain)))


def test_a_mistake_within_the_labels_range_is_found_by_the_fitted_model():
    problem = shifted(target=signal, noise=0.01, sources=400)
    with pytest.warns(SuspectLabelWarning, match="at row 405"):
        model = fit(problem.x, problem.y + 3 * (np.arange(440) == 405), problem.domain)
    assert np.diff(model.predict_interval(problem.x_test), axis=0).mean() < 0.6


def test_masked_labels_are_missing_labels():
    problem = shifted(source=lambda x: 9 + x[:, 0], target=lambda x: 9 + x[:, 0], unlabelled=0)
    y, in_target = problem.y.round(), problem.domain < 0
    model = ShiftRegressor(candidates=["ridge_pooled"], random_state=0)
    expected = model.fit(problem.x, np.where(in_target, np.nan, y), problem.domain).predict(problem.x_test)
    assert np.array_equal(
        model.fit(problem.x, np.ma.masked_array(y, in_target), problem.domain).predict(problem.x_test), expected
    )
    with pytest.warns(SuspectLabelWarning, match="-1 at row 180 is a code"):
        model.fit(problem.x, np.where(in_target, -1, y).astype(int), problem.domain)
    assert np.allclose(model.predict(problem.x_test), expected)


def test_domains_are_matched_as_a_person_would_and_negative_temperatures_are_pointed_out():
    problem, model = shifted(), ShiftRegressor(candidates=["ridge_pooled"], target_domain="south")
    names = np.where(problem.domain < 0, np.resize(["South", "south", "South "], 220), "north")
    assert model.fit(problem.x, problem.y, names).independent_labels_ == 20
    with pytest.warns(UserWarning, match=r"domains \[-80, -20\] are all taken as the target"):
        model.set_params(target_domain=None).fit(problem.x, problem.y, np.resize([4, -80, -20], 220))
