import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

from experiments.datasets import tfds as loader
from experiments.datasets.sources import DataError
from experiments.datasets.tasks import Request
from tests.runner.server import serving
from tests.runner.test_datasets import split_of

tfds = pytest.importorskip("tensorflow_datasets", reason="needs the tfds extra")


class GeneratedSites(tfds.core.GeneratorBasedBuilder):
    VERSION = tfds.core.Version("1.0.0")

    def _info(self):
        reading = tfds.features.Tensor(shape=(3,), dtype=np.float32)
        features = {"reading": reading, "total": np.float32, "site": tfds.features.Text()}
        return tfds.core.DatasetInfo(builder=self, features=tfds.features.FeaturesDict(features))

    def _split_generators(self, manager):
        return {"train": self._generate_examples()}

    def _generate_examples(self):
        for n, row in enumerate(np.random.default_rng(0).random((60, 3), np.float32)):
            yield n, {"reading": row, "total": row.sum() + n % 2, "site": "ab"[n % 2]}


@pytest.fixture(autouse=True)
def local_only(tmp_path, monkeypatch):
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "default"))
    monkeypatch.setattr("tensorflow_datasets.core.constants.DATA_DIR", str(tmp_path / "default"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("tensorflow_datasets.core.utils.gcs_utils._is_gcs_disabled", True)


@pytest.mark.parametrize("has_array_record", [True, False])
def test_a_set_is_prepared_once_and_read(tmp_path, monkeypatch, has_array_record):
    if not has_array_record:
        monkeypatch.setattr(loader, "find_spec", lambda name: None)
    request = Request(tmp_path, target_labels=5, input_key="reading", label_key="total", domain_key="site")
    for _ in range(2):
        split = split_of("tfds:generated_sites", request, "a>b")
        assert_allclose(split.y_test[:, 0], split.x_test.sum(1) + 1, rtol=1e-6)
        assert np.sum(split.sample_domain > 0) == 30
        monkeypatch.setattr(GeneratedSites, "_generate_examples", None)


@pytest.fixture
def dsprites_host(tmp_path, monkeypatch):
    (tmp_path / "sprites.hdf5").write_bytes(b"not read")
    with serving(tmp_path) as server:
        monkeypatch.setattr(sys.modules[tfds.builder_cls("dsprites").__module__], "_URL", f"{server.url}/sprites.hdf5")
        yield tmp_path / "sprites.hdf5"


def test_a_missing_dependency_gets_one_line(tmp_path, dsprites_host, monkeypatch):
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(DataError, match=r"^Could not prepare dsprites: it needs h5py\. [^\n]*$"):
        split_of("tfds:dsprites", Request(tmp_path))


@pytest.mark.parametrize("has_data_dir", [True, False])
def test_the_catalogues_dsprites_builder_on_a_stand_in(tmp_path, dsprites_host, has_data_dir):
    pytest.importorskip("tensorflow", reason="needs the whole tfds extra")
    import h5py

    classes = np.random.default_rng(0).integers(3, size=(90, 6))
    with h5py.File(dsprites_host, "w") as file:
        file["imgs"] = np.broadcast_to(np.arange(64) == classes[:, 4, None, None], (90, 64, 64)).astype(np.uint8)
        file["latents/classes"], file["latents/values"] = classes, classes / 2
    keys = {"label_key": "value_x_position", "domain_key": "label_shape"}
    split = split_of("tfds:dsprites", Request(tmp_path if has_data_dir else None, target_labels=5, **keys), "0>2")
    assert_allclose(split.x_test[:, 0, :, 0].argmax(axis=1), 2 * split.y_test[:, 0])
    assert (tmp_path / ("dsprites" if has_data_dir else "default/dsprites")).is_dir()
