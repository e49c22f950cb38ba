"""Head pose on unseen people: python -m benchmarks.photographs pointing04.npz

The file has `images` (n, height, width), `pan`, `tilt` and `person`. People 1 to 10 train and the rest test.
"""

import argparse
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV, GroupKFold

from scr_dino import ShiftRegressor
from shift_core.pretrained.features import PretrainedFeatures
from shift_core.pretrained.weights import DEFAULT_WEIGHTS, Weights

LAST_TRAINING_PERSON = 10
OUTPUTS = ("pan", "tilt")


def kernel_ridge(blocks: list[np.ndarray], y: np.ndarray, person: np.ndarray, train: np.ndarray) -> np.ndarray:
    """Test predictions of an RBF kernel, tuned on held-out training people."""
    x = np.hstack([(own - own[train].mean(axis=0)) / np.sqrt(own[train].var(axis=0).sum()) for own in blocks])
    grid = {"gamma": np.array([0.03, 0.1, 0.3]) / len(blocks), "alpha": [1e-3, 1e-2, 1e-1]}
    search = GridSearchCV(KernelRidge(kernel="rbf"), grid, scoring="neg_mean_absolute_error", cv=GroupKFold(5))
    centre = y[train].mean(axis=0)
    return centre + search.fit(x[train].astype(float), y[train] - centre, groups=person[train]).predict(x[~train])


def as_files(images: np.ndarray, folder: Path) -> pd.DataFrame:
    paths = [folder / f"{number}.png" for number in range(len(images))]
    for image, path in zip(images, paths, strict=True):
        Image.fromarray(image).save(path)
    return pd.DataFrame({"path": paths})


def draw(y: np.ndarray, predictions: dict[str, np.ndarray], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((9, 4.2), layout="constrained")
    for output, axes in enumerate(figure.subplots(1, 2)):
        axes.axline((0, 0), slope=1, color="0.7", linewidth=1)
        for number, (name, predicted) in enumerate(predictions.items()):
            spread = pd.Series(predicted[:, output]).groupby(y[:, output]).quantile(np.array([0.1, 0.5, 0.9]))
            angles, (low, middle, high) = np.unique(y[:, output]), spread.unstack().to_numpy().T
            bars = [middle - low, high - middle]
            axes.errorbar(angles + 3 * number - 1.5, middle, bars, fmt="os"[number], markersize=4, label=name)
        axes.set(xlabel=f"true {OUTPUTS[output]} (degrees)", ylabel="predicted: median, and middle 80%")
    axes.legend(frameon=False)
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--files", action="store_true", help="give a column of PNG files, not an array")
    parser.add_argument("--unnamed", action="store_true", help="do not tell the model who is in each picture")
    parser.add_argument("--baselines", action="store_true")
    parser.add_argument("--picture", type=Path, help="draw the blend beside kernel ridge; needs --baselines")
    options = parser.parse_args()
    with np.load(options.file) as file:
        images, person = file["images"], file["person"]
        y = np.column_stack([file[name] for name in OUTPUTS]).astype(float)
    train = person <= LAST_TRAINING_PERSON

    with tempfile.TemporaryDirectory() as folder:
        X: Any = as_files(images, Path(folder)) if options.files else images[..., None]
        model = ShiftRegressor(random_state=0).fit(X[train], y[train], None if options.unnamed else person[train])
        predictions = {"blend": model.predict(X[~train])}
        lower, upper = model.predict_interval(X[~train])
        print(f"{time.process_time():.0f} CPU seconds since the process began.\n{model.summary()}")
        print(
            f"Coverage {np.mean((lower <= y[~train]) & (y[~train] <= upper)):.1%}, width {np.mean(upper - lower):.1f}"
        )
        print(f"{model.check(X[~train])['unusual'].mean():.0%} of the test rows are marked unusual.")
        predictions |= model.predict_each(X[~train])
    if options.baselines and (weights := Weights.find(DEFAULT_WEIGHTS)):
        features = PretrainedFeatures.fit([images[train, ..., None]], weights)(images[..., None])
        predictions["constant"] = np.tile(y[train].mean(axis=0), (np.sum(~train), 1))
        predictions["kernel ridge on pixels"] = kernel_ridge([images.reshape(len(y), -1)], y, person, train)
        predictions["kernel ridge on DINOv2"] = kernel_ridge(features, y, person, train)
    errors = {name: np.abs(own - y[~train]).mean(axis=0) for name, own in predictions.items()}
    table = pd.DataFrame(errors, list(OUTPUTS)).T
    print(table.assign(MAE=table.mean(axis=1)).round(2))
    if options.picture:
        draw(y[~train], {name: predictions[name] for name in ("blend", "kernel ridge on DINOv2")}, options.picture)


if __name__ == "__main__":
    main()
