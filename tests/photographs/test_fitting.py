import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern

from scr_dino import ShiftRegressor, load
from scr_dino.candidates import images, output_kernel
from scr_dino.cli import main
from shift_core.data import image_files
from shift_core.data.memo import ArrayMemo
from shift_core.data.rows import Prediction, Rows
from shift_core.pretrained import features
from shift_core.pretrained.features import PretrainedFeatures
from shift_core.pretrained.weights import VARIABLE
from shift_core.validation.plan import SplitPlan
from tests.photographs.samples import discs, miniature_weights


def quick(weights):
    return ShiftRegressor(candidates=["output_kernel_pretrained"], image_weights=weights, random_state=0)


def mae(predicted, y):
    return np.mean(np.abs(predicted - np.asarray(y)))


def test_each_image_is_read_and_described_once(album, miniature, monkeypatch):
    folder, table = album
    read, described, reader, run = [], [], image_files._read, PretrainedFeatures._run
    monkeypatch.setattr(image_files, "_thumbnails", ArrayMemo(2**30))
    monkeypatch.setattr(features, "_pooled_tokens", ArrayMemo(2**30))
    monkeypatch.setattr(image_files, "_read", lambda path, *rest: read.append(path) or reader(path, *rest))
    monkeypatch.setattr(PretrainedFeatures, "_run", lambda *given: described.extend(given[-1]) or run(*given))
    X, y = pd.DataFrame({"photo": folder / table["path"]}), table["right"]
    model = quick(miniature).fit(X[:24], y[:24], np.repeat(["old", "older"], 12))
    model.predict(X[24:32]), model.predict_interval(X[24:32]), model.check(X[24:32]), model.update(X[24:32], y[24:32])
    assert len(read) == len(described) == 32


def test_an_array_is_learned_and_its_model_file_names_the_weights(miniature, tmp_path):
    X, y = discs(80)
    folder = shutil.copytree(miniature, tmp_path / "weights")
    model = quick(folder).fit(X[:64], y[:64])
    assert mae(model.predict(X[64:]), y[64:]) < 0.5 * mae(y.mean(), y[64:])
    model.save(tmp_path / "m.model")
    assert (tmp_path / "m.model").stat().st_size < (folder / "model.safetensors").stat().st_size / 2
    np.testing.assert_allclose(load(tmp_path / "m.model").predict(X[64:]), model.predict(X[64:]), atol=1e-12)
    miniature_weights(folder, seed=1)
    with pytest.raises(ValueError, match="holds other weights"):
        load(tmp_path / "m.model").predict(X[64:])


def test_the_default_blend_uses_both_the_photograph_and_the_other_columns(album, miniature):
    folder, table = album
    dose = np.random.default_rng(0).uniform(0, 0.5, len(table))
    X, y = pd.DataFrame({"photo": folder / table["path"], "dose": dose}), table["right"] + dose
    model = ShiftRegressor(image_weights=miniature, random_state=0).fit(X[:64], y[:64], validation=np.arange(64) >= 48)
    assert set(model.weights_) == {*images.PRETRAINED, *images.ON_PIXELS, "ridge_pooled"}
    # Either input alone leaves a mean error of 0.125.
    assert mae(model.predict(X[64:]), y[64:]) < 0.06


def test_the_command_finds_images_beside_each_table(album, tmp_path, monkeypatch, capsys):
    folder, table = album
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(VARIABLE, "none")
    table[:64].assign(camera=["A", "B"] * 32).to_csv(folder / "photos.csv", index=False)
    shutil.copytree(folder / "pictures", tmp_path / "new" / "elsewhere")
    table[64:].replace("pictures/", "elsewhere/", regex=True).to_csv("new/rows.csv", index=False)
    training = [str(folder / "photos.csv"), "--label=right", "--domain=camera", "--target_domain=B"]

    assert main(["fit", *training, "--model=m.model"]) == 1
    assert "--images=path" in capsys.readouterr().err
    assert main(["compare", *training, "--images=path", "--candidates=output_kernel", "--report=r.html"]) == 0
    assert main(["fit", *training, "--images=path", "--method=ridge", "--model=m.model"]) == 0
    assert main(["predict", "m.model", "new/rows.csv", "--output=out.csv"]) == 0
    out = pd.read_csv("out.csv")
    assert out["path"][0] == "elsewhere/64.JPG"
    assert mae(out["prediction"], out["right"]) < 0.5 * mae(out["right"].mean(), out["right"])

    (tmp_path / "new" / "elsewhere" / "65.tiff").unlink()
    assert main(["predict", "m.model", "new/rows.csv"]) == 1
    assert "65.tiff (new/rows.csv, column 'path' at line 3)" in capsys.readouterr().err


def test_output_kernel_regression_matches_a_gp_on_likenesses():
    rng = np.random.default_rng(0)
    x, y, new = rng.normal(size=(30, 3)), rng.normal(size=(30, 2)), rng.normal(size=(5, 3))
    kernel = ConstantKernel(1.0) + Matern(output_kernel.INPUT_LENGTH_SCALE, nu=1.5)
    distance = cdist(y, y, "seuclidean", V=y.var(axis=0)) / output_kernel.LABEL_LENGTH_SCALE
    gp = GaussianProcessRegressor(kernel, alpha=output_kernel.PENALTY, optimizer=None)
    weights = gp.fit(x, np.exp(-(distance**2) / 2)).predict(new).clip(0) ** output_kernel.SHARPNESS
    fitted = output_kernel.Likeness.fit([Rows.of(x, y, np.zeros(30, int))])
    np.testing.assert_allclose(fitted(new), weights @ y / weights.sum(axis=1, keepdims=True), atol=1e-5)


@pytest.mark.parametrize(
    ("count", "error", "is_skipped"), [(50, 0.5, True), (50, 0.9, False), (900, 0.9, True), (3000, 0.5, False)]
)
def test_a_network_is_skipped_only_for_a_clear_lead_on_few_images(count, error, is_skipped):
    rows = Rows.of(np.zeros((count, 1)), np.zeros((count, 1)), np.zeros(count, int))
    plan = SplitPlan.make(rows, None, np.random.default_rng(0))
    ones = np.ones((len(plan.checked), 1))
    held_out = {"dino": Prediction(ones, ones), "dino_pretrained": Prediction(error * ones, ones)}
    assert images.is_outclassed("scr", held_out, rows, plan) == is_skipped
    assert not images.is_outclassed("scr", {"dino": held_out["dino"]}, rows, plan)
