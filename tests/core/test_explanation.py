"""`explain` on generated data with a known answer."""

import numpy as np
import pandas as pd
import pytest

from scr_dino import ShiftRegressor
from shift_core.validation.explanation import explain_rows
from tests.batches import RIDGE, linear, reference_of, spectra

ADAPTIVE = {"candidates": ["ridge_pooled", "ridge_residual"], "random_state": 0}


def test_importance_and_shift_equal_a_linear_model_s_terms():
    x = linear().x
    reference, encoder = reference_of(x, 60)

    def predict(x, domain):
        return np.c_[4 * x[:, 0] + 3 * x[:, 1] * (domain < 0) + 7 * (domain < 0)]

    x.loc[0, "b"] = 1e4
    table = explain_rows(predict, reference, encoder, encoder.transform(x), -1, np.random.default_rng(0))
    assert table.importance.tolist() == pytest.approx([0.8, 0.6, 0, 0, 0], abs=0.06)
    assert table["shift"].tolist() == pytest.approx([0, 0.6, 0, 0, 0], abs=0.06)


def test_it_finds_the_columns_that_matter_and_the_one_that_changed():
    problem = linear(change=3.0)
    table = ShiftRegressor(**ADAPTIVE).fit(*problem.train).explain(problem.x_test)
    assert set(table.importance.nlargest(3).index) == {"a", "b", "c"}
    assert table.importance[["d", "e"]].max() < 0.1
    assert table["shift"]["b"] > 3 * table["shift"].drop("b").max()
    assert table.attrs["verdict"].endswith("most in 'b'.")


def test_it_finds_the_bands_that_matter_and_those_that_changed():
    x, heights = spectra(240)
    in_target = np.arange(240) >= 120
    y = heights[:, 1] + 0.6 * heights[:, 2] * in_target
    table = ShiftRegressor(**ADAPTIVE).fit(x[:170], y[:170], 1 - 2 * in_target[:170]).explain(x[170:])
    assert len(table) == 20
    assert table.importance.idxmax() in ("1450 to 1490", "1500 to 1540")
    assert table["shift"].idxmax() in ("1800 to 1840", "1850 to 1890")


def test_text_and_dates_are_one_row_each_and_outputs_can_be_chosen():
    x, y, _ = linear().train
    x = x.assign(kind=np.resize(list("pqr"), len(x)), day=pd.date_range("2020-01-01", periods=len(x), freq="3D"))
    model = ShiftRegressor(**RIDGE).fit(x, pd.DataFrame({"y": y, "z": 5.0 * (x.kind == "q") + x.e / 10}))
    assert model.explain(x).index.tolist() == list(x)
    assert model.explain(x)["shift"].isna().all()
    assert [model.explain(x[:1], output).importance.idxmax() for output in (0, "z")] == ["a", "kind"]
    with pytest.raises(ValueError, match="Unknown output 'w'"):
        model.explain(x, "w")


@pytest.mark.parametrize(
    ("shape", "cell", "name"), [((8, 8, 1), (1, 6, 0), "rows 0 to 1, columns 6 to 7"), ((12, 3), (5, 2), "series 2")]
)
def test_images_and_windows_are_explained_by_region_and_series(shape, cell, name):
    x = np.random.default_rng(0).normal(size=(100, *shape))
    table = explain_rows(lambda x, _: x[:, *cell, None], *reference_of(x, 0), x, 0, np.random.default_rng(0))
    assert table.importance[name] == pytest.approx(1, abs=0.1)
    assert not table.importance.drop(name).any()
