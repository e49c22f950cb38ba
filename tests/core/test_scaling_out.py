"""Several devices, several processes and streamed data give the one-device result."""

import os
import socket
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

from dino import NNGPRegressor
from scr_jax import SCRRegressor
from shift_core.training import devices
from tests.problems import blobs, shifted


def results():
    """A data-parallel fit, an ensemble shared out by member, and a GP whose kernel has several strips."""
    problem = shifted(sources=600)
    single, ensemble = (
        SCRRegressor("paper", steps=10, n_members=count, random_state=0).fit(*problem.train) for count in (1, 4)
    )
    losses = {
        f"{len(values)} {name}": values for model in (single, ensemble) for name, values in model.history_[1].items()
    }
    return losses | {
        "scr": ensemble.predict(problem.x_test),
        "gp": NNGPRegressor(random_state=0).fit(*problem.train).predict_interval(problem.x_test),
    }


@pytest.mark.parametrize(("processes", "devices_each"), [(1, 4), (2, 1)])
def test_many_devices_equal_one(tmp_path, processes, devices_each):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{free.getsockname()[1]}"
    script = f"""
import sys, jax, numpy
if {processes} > 1:
    jax.distributed.initialize("{address}", {processes}, int(sys.argv[1]),
        coordinator_bind_address="{address}", cluster_detection_method="deactivate")
assert jax.device_count() == {processes * devices_each}
from tests.core.test_scaling_out import results
numpy.savez(sys.argv[2], **results())
"""
    environment = {key: value for key, value in os.environ.items() if key != "JAX_COMPILATION_CACHE_DIR"}
    environment |= {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices_each)}
    workers = [
        subprocess.Popen([sys.executable, "-c", script, str(n), tmp_path / f"{n}.npz"], env=environment)
        for n in range(processes)
    ]
    try:
        expected = results()
        assert [worker.wait(400) for worker in workers] == [0] * processes
    finally:
        for worker in workers:
            worker.kill()
    for number in range(processes):
        for name, values in np.load(tmp_path / f"{number}.npz").items():
            assert_allclose(values, expected[name], rtol=5e-3, atol=2e-3, err_msg=name)


@pytest.mark.parametrize("dtype", [np.uint8, np.float64])
def test_streaming_from_a_memory_map_equals_training_in_memory(tmp_path, monkeypatch, dtype):
    x, y = blobs(120)
    x = x.astype(dtype)
    np.save(tmp_path / "x.npy", x)
    model = SCRRegressor(steps=10, random_state=0)
    expected = model.fit(x, y).predict(x)
    monkeypatch.setattr(devices, "fits_on_device", lambda size: False)
    monkeypatch.setattr(devices, "HOST_BYTES_TO_COPY", 0)
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    assert_allclose(model.fit(mapped, y).predict(x), expected, atol=1e-4)
    assert not model.encoder_.transform(mapped).flags.owndata
