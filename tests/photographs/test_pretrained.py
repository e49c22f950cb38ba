import json
import os
import shutil
import socket
import subprocess
import sys

import numpy as np
import pytest
import safetensors.numpy

from shift_core.pretrained import features
from shift_core.pretrained.dinov2 import Dinov2
from shift_core.pretrained.features import PretrainedFeatures
from shift_core.pretrained.weights import DEFAULT_WEIGHTS, VARIABLE, Weights, weights_file
from tests.photographs.samples import REFERENCE, discs, excerpt, miniature_weights, probe


@pytest.mark.parametrize("name", ["miniature", DEFAULT_WEIGHTS])
def test_the_network_computes_what_transformers_does(name, miniature):
    try:
        file = weights_file(str(miniature) if name == "miniature" else name)
    except FileNotFoundError:
        pytest.skip(f"needs {name} from Hugging Face")
    blocks = list(Dinov2(safetensors.numpy.load_file(file), 112, 12)(probe()))
    np.testing.assert_allclose(excerpt(blocks), json.loads(REFERENCE.read_text())[name], atol=2e-4)


def test_pooling_averages_standardised_patches_by_area():
    patches = np.random.default_rng(0).normal(2, 3, (2, 64, 5)).astype(np.float32)
    standard = (patches - patches.mean(-1, keepdims=True)) / patches.std(-1, keepdims=True)
    enlarged = standard.reshape(2, 8, 8, 5).repeat(3, axis=1).repeat(3, axis=2)
    expected = enlarged.reshape(2, 3, 8, 3, 8, 5).mean(axis=(2, 4)).reshape(2, 9, 5)
    np.testing.assert_allclose(features._pool(patches, 3), expected, atol=1e-5)


def test_the_range_and_type_of_the_pixels_do_not_matter(miniature):
    images = discs(6)[0]
    fitted = PretrainedFeatures.fit([images], Weights.find(miniature))
    for same in (images.astype(np.uint16) * 16, (images / 255 - 0.4).astype(np.float32)):
        np.testing.assert_array_equal(fitted(same), fitted(images))
    assert np.isfinite(fitted(np.zeros((1, 9, 30, 1)))).all()


def test_weights_must_be_the_same_ones_but_may_move(miniature, tmp_path, monkeypatch):
    folder = shutil.copytree(miniature, tmp_path / "first")
    weights = Weights.find(folder)
    miniature_weights(folder, seed=1)
    with pytest.raises(ValueError, match=f"{weights.sha256[:12]}.*holds other weights"):
        weights.file()
    shutil.rmtree(folder)
    with pytest.raises(FileNotFoundError, match=f"needs the pretrained weights.*first.*{VARIABLE}"):
        weights.file()
    monkeypatch.setenv(VARIABLE, str(miniature))
    assert weights.file() == miniature / "model.safetensors"


def test_the_argument_comes_before_the_environment(miniature, monkeypatch):
    monkeypatch.setenv(VARIABLE, str(miniature))
    assert Weights.find("auto") == Weights.find(miniature)
    assert Weights.find(None) is None
    monkeypatch.setenv(VARIABLE, "none")
    assert Weights.find("auto") is None
    assert Weights.find(miniature).name == str(miniature)


def test_named_weights_that_are_absent_or_foreign_are_refused(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"no file .*model\.safetensors"):
        Weights.find(tmp_path)
    for content in (b"half a download", safetensors.numpy.save({"conv1.weight": np.zeros(3)})):
        (tmp_path / "model.safetensors").write_bytes(content)
        with pytest.raises(ValueError, match="does not hold DINOv2's weights"):
            PretrainedFeatures.fit([discs(2)[0]], Weights.find(tmp_path))


def test_offline_the_default_weights_are_given_up_with_a_warning(tmp_path):
    program = "from shift_core.pretrained.weights import Weights; print(Weights.find('auto'))"
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{refusing.getsockname()[1]}", "HF_HUB_CACHE": str(tmp_path)}
        environment = os.environ | hub | {VARIABLE: "", "no_proxy": "127.0.0.1"}
        done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    assert done.stdout == "None\n"
    assert "Fitting without pretrained image features" in done.stderr
    assert "Retrying" not in done.stderr
