"""No TPU is needed: JAX can lower a program for one on any machine."""

import jax
import pytest

from dino import DINOTrainRegressor
from dino.linalg import float64
from scr_jax import SCRRegressor
from shift_core.training import loop as training
from tests.problems import blobs, shifted


class CapturedError(Exception):
    pass


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (SCRRegressor(), shifted().train),
        (SCRRegressor("paper"), shifted().train),
        (SCRRegressor(), blobs(40)),
        (DINOTrainRegressor(), shifted().train),
    ],
)
def test_a_training_round_lowers_for_a_tpu_without_float64_or_host_libraries(model, data, monkeypatch):
    real = training._scanned_round

    def capture(*arguments):
        raise CapturedError(real.trace(*arguments).lower(lowering_platforms=("tpu",)).as_text())

    monkeypatch.setattr(training, "_scanned_round", capture)
    with pytest.raises(CapturedError, match="dot_general") as captured:
        model.fit(*data)
    assert "xf64>" not in str(captured.value)
    assert "custom_call" not in str(captured.value)


def test_gp_algebra_moves_to_the_host_of_a_tpu(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "tpu")
    with float64():
        assert jax.config.jax_default_device.platform == "cpu"
    assert jax.config.jax_default_device is None
