import os
import socket
import subprocess
import sys

SCRIPT = """
import sys, jax, numpy
address, number = sys.argv[1], int(sys.argv[2])
jax.distributed.initialize(address, 2, number, coordinator_bind_address=address, cluster_detection_method="deactivate")
from shift_core.training import devices
tree = numpy.arange(6.0).reshape(2, 3).T, numpy.asarray(2), jax.numpy.ones(0), numpy.array([True])
for placed, given in zip(devices.place(tree, devices.all_devices()), tree):
    assert len(placed.sharding.device_set) == 2 and numpy.array_equal(placed, given)
try:
    devices.place(numpy.full(3, number), devices.all_devices())
except AssertionError as error:
    print(error)
"""


def test_processes_place_equal_data_and_notice_unequal_data():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{free.getsockname()[1]}"
    options = {"env": os.environ | {"JAX_PLATFORMS": "cpu"}, "stdout": subprocess.PIPE, "text": True}
    workers = [subprocess.Popen([sys.executable, "-c", SCRIPT, address, str(n)], **options) for n in range(2)]
    try:
        printed = [worker.communicate(timeout=200)[0] for worker in workers]
    finally:
        for worker in workers:
            worker.kill()
    assert [worker.returncode for worker in workers] == [0, 0]
    assert any("same data and the same random_state" in text for text in printed)
