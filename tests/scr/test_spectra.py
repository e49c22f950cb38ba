import numpy as np

import scr_dino
from scr_jax import SCRRegressor
from shift_core.validation.metrics import rmse
from tests.spectra_problems import samples, scan


def test_a_short_fit_calibrates_a_spectrum_and_survives_saving(tmp_path):
    rng = np.random.default_rng(0)
    known = samples(rng, 160)
    x, y = scan(rng, known), known[:, 0]
    model = SCRRegressor(method="erm", steps=200, n_members=1, settings={"candidates": ()}, random_state=0)
    model.fit(x[:100], y[:100]).save(tmp_path / "model")
    predicted = scr_dino.load(tmp_path / "model").predict(x[100:])
    np.testing.assert_array_equal(predicted, model.predict(x[100:]))
    assert rmse(y[100:], predicted) < 0.15
