import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

# Only the tests of pretrained features fetch and run that network.
os.environ["SCR_DINO_IMAGE_WEIGHTS"] = "none"

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
# Compiling takes nearly half of the tests' time, and these flags shorten it. XLA aborts on a flag that it has retired.
QUICK_COMPILING = "--xla_cpu_use_fusion_emitters=false --xla_backend_optimization_level=1"


def pytest_configure():
    if "XLA_FLAGS" not in os.environ:
        probe, flags = [sys.executable, "-c", "import jax; jax.devices()"], {"XLA_FLAGS": QUICK_COMPILING}
        if not subprocess.run(probe, env=os.environ | flags, capture_output=True).returncode:
            os.environ.update(flags)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests and their subprocesses share compiled code with one another, and never touch the user's cache.

    Name a folder in `SCR_DINO_TEST_CACHE` to keep that code from one run to the next.
    """
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache"
    os.environ["SCR_DINO_CACHE"] = os.environ.get("SCR_DINO_TEST_CACHE") or str(folder)


@pytest.fixture
def data_dir():
    if not SHARED_DATA.is_dir():
        if os.environ.get("CI") and SHARED_DATA.parent.is_dir():
            pytest.fail(f"CI should have the real data sets in {SHARED_DATA}")
        pytest.skip("needs the real data sets in ../shared/data")
    return SHARED_DATA
