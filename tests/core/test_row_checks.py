"""Rows unlike those in training are marked, and get intervals that allow for it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from scr_dino import ShiftRegressor, load
from shift_core.validation.row_checks import find_reasons
from shift_core.validation.widening import TREND_CONTINUES, added_variance
from tests.batches import RIDGE, linear, reference_of, spectra
from tests.problems import blobs


@pytest.fixture(scope="module", params=["ridge_pooled", "trees_pooled"])
def model(request):
    return ShiftRegressor(candidates=[request.param], random_state=0).fit(*linear().train)


X, Y = linear().x_test, linear().y_test


def covered(model, x, y):
    lower, upper = model.predict_interval(x)
    return np.mean((lower <= y) & (y <= upper))


def reasons(train, batch, targets=20):
    reference, encoder = reference_of(train, targets)
    return pd.Series(find_reasons(reference, encoder, batch, encoder.transform(batch)))


def test_intervals_allow_for_gaps(model):
    assert covered(model, X.assign(a=np.nan), Y) >= 0.8
    assert covered(model, X * np.nan, Y) >= 0.8


def test_a_gap_in_a_worthless_column_costs_little(model):
    usual, gapped = (model.predict(x, return_std=True)[1].mean() for x in (X, X.assign(e=np.nan)))
    assert gapped == pytest.approx(usual, rel=0.1)


def test_intervals_cover_a_trend_that_continues(model):
    assert covered(model, X.assign(a=X.a + 6), Y + 24) >= 0.8


def test_intervals_allow_for_rare_and_unseen_categories():
    rates = []
    for rng in map(np.random.default_rng, range(4)):
        effect, shop = rng.normal(0, 10, 400), rng.zipf(1.3, 800) % 300
        x = pd.DataFrame({"shop": [f"shop {number:x}x" for number in shop], "a": rng.normal(size=800)})
        model = ShiftRegressor(**RIDGE).fit(x, effect[shop] + x.a + rng.normal(size=800))
        new = pd.DataFrame({"shop": [f"shop {number:x}x" for number in range(200, 400)], "a": 0.0})
        rates.append(covered(model, new, effect[200:] + rng.normal(size=200)))
    assert np.mean(rates) >= 0.85


def test_a_row_is_judged_alone(model):
    x = pd.concat([X[:2], X[2:4].assign(a=np.nan), X[4:6].assign(c=50.0), X[6:8].assign(a=np.nan, c=-9.0)])
    alone = [x[row : row + 1] for row in range(len(x))]
    assert_allclose(np.hstack([model.predict_interval(row) for row in alone]), model.predict_interval(x), rtol=1e-6)
    pd.testing.assert_frame_equal(pd.concat(map(model.check, alone)), model.check(x))


def test_the_added_variance_of_known_functions():
    train = pd.DataFrame(np.random.default_rng(0).normal(size=(2000, 2)), columns=["a", "b"])
    reference, encoder = reference_of(train, 0)

    def added(function, **row):
        row = pd.DataFrame([row])
        x = encoder.transform(row)
        return added_variance(lambda x, _: function(x[:, :1]), reference, x, np.zeros(1), encoder.unknown(row))[0, 0]

    assert added(None, a=1.0, b=1.0) == 0
    assert added(lambda a: 3 * a, a=np.nan, b=0.0) == pytest.approx(9, rel=0.15)
    assert added(lambda a: 3 * a, a=0.0, b=np.nan) == 0
    top = encoder.transform(train)[:, 0].max()
    beyond = 3 * (encoder.transform(train[:1].assign(a=9.0))[0, 0] - top)
    assert added(lambda a: 3 * np.minimum(a, top), a=9.0, b=0.0) == pytest.approx(sum(TREND_CONTINUES) * beyond**2)


def test_a_gap_that_means_something_is_not_uncertain():
    x, y, domain = linear().train
    absent = np.arange(len(x)) % 4 == 0
    model = ShiftRegressor(**RIDGE).fit(x.assign(e=x.e.mask(absent)), y + 100 * absent, domain)
    assert model.predict(X.assign(e=np.nan), return_std=True)[1].mean() < 3


def test_reasons_name_the_column_and_survive_saving(tmp_path):
    x, y, domain = linear().train
    extra = {"kind": np.resize(["p", "q"], len(x)), "mode": 3.0, "day": pd.date_range("2024-01-01", periods=len(x))}
    ShiftRegressor(**RIDGE).fit(x.assign(**extra), y, domain).save(tmp_path / "m")
    rows = pd.DataFrame(dict.fromkeys("abcde", 0.0) | {"kind": "p", "mode": 3.0}, index=list("uvwxyz"))
    rows["day"] = pd.Timestamp("2026-01-01")
    rows.loc["v", "a"], rows.loc["w", "b"], rows.loc["x", "kind"] = 1234.0, np.nan, "r"
    rows.loc["y", "day"], rows.loc["z", "mode"] = pd.Timestamp("1970-01-01"), 4.0
    checked = load(tmp_path / "m").check(rows)
    assert checked.unusual.to_dict() == {row: row != "u" for row in rows.index}
    assert checked.reason.tolist() == [
        "",
        f"'a' is 1234, outside the usual range of {x.a.min():.5g} to {x.a.max():.5g}",
        "'b' is empty",
        "'kind' has a rare or unseen category",
        "'day' is 1970-01-01, outside the usual range of 2024-01-01 to 2024-12-25",
        "'mode' is 4, but was always 3 in training",
    ]


@pytest.mark.parametrize("factor", [1000, 0.001])
def test_wrong_units_are_marked_despite_a_wild_training_value(factor):
    train = linear().x + 20
    train.iloc[[5, -1], 0] = 1e6
    assert reasons(train, (X + 20).assign(a=(X.a + 20) * factor)).str.startswith("'a' is").all()


@pytest.mark.parametrize(("rows", "columns"), [(30, 3), (60, 300), (300, 40), (1000, 300)])
@pytest.mark.parametrize("tails", ["normal", "lognormal"])
def test_false_alarms_are_rare_however_many_columns(rows, columns, tails):
    rates = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        x = getattr(rng, tails)(size=(rows + 200, columns))
        x[rows - 10 :] += 0.5
        x[rng.random(x.shape) < 0.003] = np.nan
        rates.append(np.mean(reasons(x[:rows], x[rows:], targets=10) != ""))
    assert np.mean(rates) <= 0.05


def test_a_foreign_peak_is_marked_with_its_bands():
    x, _ = spectra(300)
    train, batch = x[:150], x[150:]
    assert np.mean(reasons(train, batch) != "") <= 0.05
    peak = 0.05 * np.exp(-(((x.columns.astype(float) - 1700) / 15) ** 2))
    named = reasons(train, batch + peak).str.extract(r"bands (\d+) to (\d+) are not explained").astype(int)
    assert named[0].between(1650, 1700).all()
    assert named[1].between(1700, 1750).all()
    assert reasons(train, 100 * batch).str.contains("beyond the range").all()


def test_images_and_windows_are_checked():
    images, _ = blobs(300)
    assert np.mean(reasons(images[:200], images[200:]) != "") <= 0.05
    assert reasons(images[:200], 255 - images[200:]).str.contains("level of channel").all()
    windows = np.random.default_rng(0).normal(size=(300, 24, 3)).cumsum(axis=1)
    assert np.mean(reasons(windows[:200], windows[200:]) != "") <= 0.05
    assert reasons(windows[:200], windows[200:] * [1, 100, 1]).str.contains("of series 1").all()


def test_a_model_without_a_record_says_so():
    model = ShiftRegressor(**RIDGE).fit(*linear().train)
    model.reference_ = None
    for method in (model.check, model.explain):
        with pytest.raises(ValueError, match="Fit the model again"):
            method(X)
    table = model.evaluate(X, Y)
    assert table.attrs["drift"] is None
    assert table.rmse.iloc[0] < 2
