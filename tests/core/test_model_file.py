import json
import os
from pathlib import Path

import numpy as np
import pytest
import safetensors
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from scr_dino import ShiftRegressor, load
from shift_core.data.rows import Prediction
from shift_core.storage import model_file
from shift_core.storage.migrations import format_2_models, map_records
from shift_core.storage.model_file import FORMAT_VERSION, ModelFileError
from shift_core.storage.schema import declared_fields
from shift_core.validation.calibration import Calibration
from tests.problems import shifted
from tests.saved_models.make import CASES, current_schema

SAVED = Path(__file__).parents[1] / "saved_models"


@pytest.fixture(scope="module")
def model():
    return ShiftRegressor(candidates=["ridge_pooled"], random_state=0).fit(*shifted().train)


@pytest.fixture(scope="module")
def saved(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "m.model"
    model.save(path)
    return path


@pytest.mark.parametrize(
    ("version", "name", "expected"),
    [
        pytest.param(version, name, expected, id=f"v{version}-{name}")
        for version in range(1, FORMAT_VERSION + 1)
        for name, expected in json.loads((SAVED / f"v{version}" / "intervals.json").read_text()).items()
    ],
)
def test_files_of_every_format_version_still_predict_the_same(version, name, expected):
    assert_allclose(
        load(SAVED / f"v{version}" / f"{name}.model").predict_interval(CASES[name][1][0][:3]), expected, rtol=1e-3
    )


def test_the_classes_write_what_the_schema_declares():
    """If this fails, the format has changed, and needs a new version and a migration."""
    assert current_schema() == declared_fields()


@pytest.mark.parametrize("path", sorted(SAVED.glob("v*/*.model")), ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_file_of_any_version_is_saved_again_within_the_schema(path, tmp_path):
    def check(record):
        assert set(record.fields) <= set(declared_fields()[record.kind])

    load(path).save(tmp_path / "m")
    with safetensors.safe_open(tmp_path / "m", "numpy") as file:
        description, arrays = json.loads(file.metadata()["model"]), dict.fromkeys(file.keys())
    map_records(model_file._parse(description, arrays, {}), check)


@pytest.mark.parametrize("count", [0, 12, 199, 500])
@pytest.mark.parametrize("coverage", [0.5, 0.8, 0.9, 0.95, 0.999])
def test_an_old_calibration_keeps_its_multiplier(count, coverage):
    scores = np.sort(np.abs(np.random.default_rng(0).standard_t(3, (count, 1))), axis=0)
    rank = int(np.ceil((count + 1) * coverage))
    expected = stats.t(count + 2).ppf((1 + coverage) / 2) * np.sqrt((np.sum(scores**2) + 2) / (count + 2))
    if count >= 100 and rank <= count:
        expected = scores[rank - 1, 0]
    elif 0 < count < rank:
        expected = max(expected, scores[-1, 0])
    migrated = Calibration(**format_2_models.REWRITES["Calibration"]({"scores": scores}).fields)
    levels, unit = np.array([1 - coverage, 1 + coverage]) / 2, Prediction(np.zeros((1, 1)), np.ones((1, 1)))
    assert_allclose(
        migrated.quantiles(unit, levels, np.array([[-np.inf], [np.inf]])).ravel(), [-expected, expected], rtol=1e-4
    )


@given(share=st.floats(0, 0.999))
def test_a_truncated_file_is_refused(saved, share):
    content = saved.read_bytes()
    saved.with_name("cut").write_bytes(content[: int(share * len(content))])
    with pytest.raises(ModelFileError, match="truncated"):
        load(saved.with_name("cut"))


def test_a_flipped_bit_is_refused(saved, tmp_path):
    content = bytearray(saved.read_bytes())
    content[-20] ^= 1
    (tmp_path / "m").write_bytes(content)
    with pytest.raises(ModelFileError, match="checksum"):
        load(tmp_path / "m")


def test_newer_and_foreign_files_are_refused(tmp_path):
    for metadata, message in (
        ({"format": "scr-dino", "version": str(FORMAT_VERSION + 1)}, "Upgrade scr-dino"),
        (None, "not a scr-dino model"),
    ):
        safetensors.numpy.save_file({"a": np.zeros(1)}, tmp_path / "m", metadata)
        with pytest.raises(ModelFileError, match=message):
            load(tmp_path / "m")


def test_a_file_can_name_only_registered_classes(tmp_path):
    description = json.dumps({"class": "pathlib.Path", "fields": {}})
    metadata = {
        "format": "scr-dino",
        "version": "1",
        "model": description,
        "sha256": model_file._digest(description, {}),
    }
    safetensors.numpy.save_file({}, tmp_path / "m", metadata)
    with pytest.raises(ModelFileError, match="not a part of any scr-dino model"):
        load(tmp_path / "m")


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_save_keeps_the_old_file(model, tmp_path, monkeypatch, failure):
    def fail(descriptor):
        raise failure

    (tmp_path / "m").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        model.save(tmp_path / "m")
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("m", b"old")]
