"""Scoring a batch, drift, and the advice to recalibrate."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist, pdist

from scr_dino import ShiftRegressor
from shift_core.validation.drift import mmd_test
from tests.batches import RIDGE, draw, linear, spectra

X, Y = linear().x_test, linear().y_test


@pytest.fixture(scope="module")
def model():
    return ShiftRegressor(**RIDGE).fit(*linear().train)


def test_the_figures_equal_their_definitions(model):
    predicted, (lower, upper) = model.predict(X), model.predict_interval(X)
    errors = predicted - Y
    assert model.evaluate(X, Y).loc["y"].to_dict() == pytest.approx(
        {
            "rmse": errors.pow(2).mean() ** 0.5,
            "mae": errors.abs().mean(),
            "bias": errors.mean(),
            "sep": errors.std(),
            "slope": np.polyfit(predicted, Y, 1)[0],
            "r2": 1 - errors.pow(2).mean() / Y.var(ddof=0),
            "rpd": Y.std() / errors.std(),
            "coverage": Y.between(lower, upper).mean(),
            "n": 300,
        }
    )


def test_each_output_and_domain_is_scored_on_its_own_labels():
    x, y, domain = linear().train
    model = ShiftRegressor(**RIDGE).fit(x, pd.DataFrame({"small": y, "large": 1000 * y}), domain)
    labels = pd.DataFrame({"large": 1000 * Y, "small": Y.mask(Y.index < 100)})
    table = model.evaluate(X, labels, np.repeat([1, -1], 150))
    assert table.n.to_dict() == {
        ("all", "small"): 200,
        ("all", "large"): 300,
        (1, "small"): 50,
        (1, "large"): 150,
        (-1, "small"): 150,
        (-1, "large"): 150,
    }
    assert table.rmse[-1, "large"] == pytest.approx(1000 * table.rmse[-1, "small"])
    assert table.rmse[-1, "small"] == pytest.approx(np.sqrt(np.mean((model.predict(X)[:, 0] - Y)[150:] ** 2)))
    with pytest.raises(ValueError, match="1 outputs, but the model predicts 2"):
        model.evaluate(X, Y)


def test_false_alarms_are_rare():
    alarms = []
    for seed in range(20):
        model, rng = ShiftRegressor(**RIDGE).fit(*linear(seed, labels=25).train), np.random.default_rng(100 + seed)
        alarms += [model.evaluate(*draw(rng, rows)).attrs for rows in (10, 15, 30, 60, 150)]
    assert (pd.DataFrame(alarms)[["drift", "recalibrate"]].mean() <= 0.05).all()


@pytest.mark.parametrize("y", [None, np.full(300, np.nan)])
def test_drift_is_found_without_labels(model, y):
    table = model.evaluate(X.assign(c=X.c + 1), y)
    assert table.rmse.isna().all()
    assert (table.attrs["drift"], table.attrs["recalibrate"], table.attrs["drifted_columns"]) == (True, True, ["c"])
    assert not model.evaluate(X, y).attrs["recalibrate"]


def test_labels_overrule_harmless_drift(model):
    found = model.evaluate(X.assign(e=X.e + 1), Y).attrs
    assert (found["drift"], found["recalibrate"]) == (True, False)


@pytest.mark.parametrize(("change", "words"), [(1.0, "too low"), (np.resize([-3, 3], 300), "intervals cover")])
def test_a_changed_relation_calls_for_recalibration(model, change, words):
    found = model.evaluate(X, Y + change).attrs
    assert (found["drift"], found["recalibrate"]) == (False, True)
    assert words in found["verdict"]


def test_replicates_are_not_drift(model):
    rows, noise = np.repeat(range(6), 20), np.random.default_rng(0).normal(size=(120, 5))
    assert not model.evaluate(X.iloc[rows] + 0.01 * noise).attrs["drift"]
    assert model.evaluate(X.iloc[rows] + 0.2 * noise).attrs["drift"]
    assert not model.evaluate(X.iloc[rows] + 0.2 * noise, groups=rows).attrs["drift"]


def test_a_mistyped_label_is_named_and_hides_no_bias(model):
    table = model.evaluate(X, (Y + 1).mask(Y.index == 4, 5000))
    assert [own[:3] for own in table.attrs["suspect_labels"]] == [(4, 0, 5000)]
    assert table.rmse.iloc[0] > 200
    assert "too low" in table.attrs["verdict"]


def test_labels_in_another_order_are_refused(model):
    with pytest.raises(ValueError, match="in another order"):
        model.evaluate(X, Y[::-1])


def test_later_dates_are_not_drift():
    x, y, domain = linear().train
    model = ShiftRegressor(**RIDGE).fit(x.assign(day=pd.date_range("2022-01-01", periods=len(x))), y, domain)
    assert not model.evaluate(X.assign(day=pd.date_range("2023-06-01", periods=len(X)))).attrs["drift"]


def test_many_categories_are_not_drift_but_a_new_mix_is():
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"shop": [f"shop {own:x}x" for own in rng.integers(0, 600, 2400)], "a": rng.normal(size=2400)})
    x["kind"] = rng.choice(["p", "q"], 2400)
    model = ShiftRegressor(**RIDGE).fit(x[:2000], x.a[:2000] + rng.normal(size=2000))
    assert not model.evaluate(x[2000:]).attrs["drift"]
    assert model.evaluate(x[2000:].assign(kind="q")).attrs["drifted_columns"] == ["kind"]


def test_drift_in_a_spectrum_is_named_by_its_bands():
    x, heights = spectra(240)
    model = ShiftRegressor(**RIDGE).fit(x[:160], heights[:160, 0])
    assert not model.evaluate(x[160:]).attrs["drift"]
    step = 0.1 * x.columns.astype(int).isin(range(1650, 1700))
    assert model.evaluate(x[160:] + step).attrs["drifted_columns"] == ["1650 to 1690"]


def test_one_row_can_be_scored(model):
    table = model.evaluate(X[:1], Y[:1])
    assert table.rmse.iloc[0] == pytest.approx(abs(model.predict(X[:1])[0] - Y[0]))
    assert "too little to judge drift" in table.attrs["verdict"]


def test_mmd_equals_its_definition_and_its_test_is_calibrated():
    rng = np.random.default_rng(0)
    x, second = rng.normal(size=(50, 3)) + (np.arange(50) >= 30)[:, None], np.arange(50) >= 30
    width = np.median(pdist(x, "sqeuclidean"))
    within = sum(np.exp(-pdist(side, "sqeuclidean") / width).mean() for side in (x[:30], x[30:]))
    mmd, p_value = mmd_test(x, second, rng)
    assert mmd**2 == pytest.approx(within - 2 * np.exp(-cdist(x[:30], x[30:], "sqeuclidean") / width).mean())
    assert p_value < 0.01
    p_values = [mmd_test(rng.normal(size=(50, 3)), second, rng)[1] for _ in range(60)]
    assert np.mean(p_values) == pytest.approx(0.5, abs=0.1)
