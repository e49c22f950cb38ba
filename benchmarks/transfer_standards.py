"""Transfer standards with no reference values: python -m benchmarks.transfer_standards DATA_DIR [--picture FILE]

Each figure is the RMSE on the second instrument, for samples that neither instrument has shown, averaged over seeds.
The rivals are PLS after piecewise direct standardisation (PDS) or external parameter orthogonalisation (EPO). Their
pretreatment, window, penalty and rank are picked per task in hindsight, which favours them.
"""

import argparse
import itertools
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.io import loadmat
from scipy.signal import savgol_filter
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import KFold

from experiments.tables import as_markdown
from scr_dino import ShiftRegressor
from shift_core.validation.metrics import rmse

MAX_COMPONENTS = 20
PDS_REACHES, PDS_PENALTIES = (0, 2, 7), (1e-4, 1e-2, 1.0)


class Task(NamedTuple):
    """The same samples on two instruments, and how many of them calibrate the first."""

    old: np.ndarray
    new: np.ndarray
    y: np.ndarray
    calibrating: int


def load(data: Path) -> dict[str, Task]:
    corn = loadmat(data / "corn/corn.mat")
    m5, mp5, traits = (corn[key]["data"][0, 0] for key in ("m5spec", "mp5spec", "propvals"))
    names = ("moisture", "oil", "protein", "starch")
    tasks = {f"corn {name}": Task(m5, mp5, y, 55) for name, y in zip(names, traits.T, strict=True)}
    first, second = (pd.read_csv(data / f"tablets/Pharma_Instrument{number}.csv") for number in (1, 2))
    bands = first.columns[4:604]
    tasks["tablets"] = Task(first[bands].to_numpy(), second[bands].to_numpy(), first["assay"].to_numpy(), 255)
    wheat = (
        pd.read_csv(data / "wheat_idrc2016/wheat_idrc2016.csv.gz").set_index(["instrument", "sample_id"]).sort_index()
    )
    for name, pair in {"wheat, other maker": ("A1", "B_test"), "wheat, other unit": ("A3", "A_test")}.items():
        old, new = (wheat.loc[own].filter(like="x_").to_numpy() for own in pair)
        tasks[name] = Task(old, new, wheat.loc[pair[0], "protein"].to_numpy(), 148)
    return tasks


def pls(x: np.ndarray, y: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    errors = np.zeros(MAX_COMPONENTS)
    for seen, held in KFold(5).split(x):
        model = PLSRegression(MAX_COMPONENTS, scale=False).fit(x[seen], y[seen])
        path = y[seen].mean() + np.cumsum(model.transform(x[held]) * model.y_loadings_[0], axis=1)
        errors += np.sum((path - y[held, None]) ** 2, axis=0)
    return PLSRegression(errors.argmin() + 1, scale=False).fit(x, y).predict


def pds(old: np.ndarray, new: np.ndarray, x: np.ndarray, reach: int, penalty: float) -> np.ndarray:
    """Each old band from a window of new ones and an offset, by ridge regression towards no change."""

    def windows(spectra: np.ndarray) -> np.ndarray:
        padded = np.pad(spectra - new.mean(axis=0), ((0, 0), (reach, reach)), "edge")
        return np.lib.stride_tricks.sliding_window_view(padded, 2 * reach + 1, axis=1)

    near = windows(new)
    gram = np.einsum("nbi,nbj->bij", near, near)
    gram += penalty * np.einsum("bii->b", gram)[:, None, None] * np.eye(2 * reach + 1)
    slopes = np.linalg.solve(gram, np.einsum("nbi,nb->bi", near, old - new)[..., None])[..., 0]
    return x + np.mean(old - new, axis=0) + np.einsum("nbi,bi->nb", windows(x), slopes)


def rivals(x: np.ndarray, y: np.ndarray, new: np.ndarray, test: np.ndarray) -> dict[tuple[str, str], np.ndarray]:
    """Predictions by method and setting. The standards are the first rows of `x`."""
    found = {}
    for order in (0, 1):
        own, standards, unseen = (savgol_filter(spectra, 15, 2, order) for spectra in (x, new, test))
        old, plain = own[: len(new)], pls(own, y)
        found["no transfer", f"{order}"] = plain(unseen)
        for setting in itertools.product(PDS_REACHES, PDS_PENALTIES):
            found["PDS", f"{order} {setting}"] = plain(pds(old, standards, unseen, *setting))
        directions = np.linalg.svd(standards - old, full_matrices=False)[2]
        for rank in (2, len(new) // 2 + 1, len(new)):
            # The coefficients then lie in the remaining space, so new spectra need no projection.
            predict = pls(own - own @ directions[:rank].T @ directions[:rank], y)
            found["EPO", f"{order} {rank}"] = predict(unseen) - np.mean(predict(standards) - predict(old))
    return found


def trial(
    task: Task, standards: int, seed: int
) -> tuple[np.ndarray, ShiftRegressor, dict[tuple[str, str], np.ndarray]]:
    """The test samples, our model, and every method's predictions."""
    known, test = np.split(np.random.default_rng(seed).permutation(len(task.y)), [task.calibrating])
    x, y, new = task.old[known], task.y[known], task.new[known[:standards]]
    model = ShiftRegressor(random_state=seed).fit(
        np.r_[x, new],
        np.r_[y, np.full(standards, np.nan)],
        np.repeat([1, -1], [len(x), standards]),
        groups=np.r_[known, known[:standards]],
    )
    return test, model, rivals(x, y, new, task.new[test]) | {("ShiftRegressor", ""): model.predict(task.new[test])}


def score(task: Task, standards: int, seeds: list[int]) -> pd.Series:
    runs = []
    for seed in seeds:
        test, model, predictions = trial(task, standards, seed)
        y, (lower, upper) = task.y[test], model.predict_interval(task.new[test])
        errors = {key: rmse(y, own) for key, own in predictions.items()}
        runs.append(pd.Series(errors | {("coverage", ""): np.mean((lower <= y) & (y <= upper))}))
    return pd.concat(runs, axis=1).mean(axis=1).groupby(level=0, sort=False).min()


def draw(task: Task, path: Path) -> None:
    from matplotlib.figure import Figure

    test, model, predictions = trial(task, 10, 0)
    figure = Figure((9, 3.4), layout="constrained")
    left, right = figure.subplots(1, 2)
    for spectra, colour, label in ((task.old, "C0", "old instrument"), (task.new, "C1", "new instrument")):
        left.plot(np.arange(1100, 2500, 2), spectra[test[:3]].T, colour, linewidth=0.8)[0].set_label(label)
    left.set(xlabel="Wavelength (nm)", ylabel="Absorbance", title="Three corn samples")
    y, predicted = task.y[test], predictions["ShiftRegressor", ""]
    bars = np.abs(np.array(model.predict_interval(task.new[test])) - predicted)
    right.axline((y.mean(), y.mean()), slope=1, color="0.7", linewidth=0.8)
    right.errorbar(y, predicted, bars, fmt="C2o", markersize=3, linewidth=0.8, label="ten standards, 90% interval")
    right.plot(y, predictions["no transfer", "0"], "C3x", markersize=4, label="the old PLS calibration")
    right.set(xlabel="Reference moisture (%)", ylabel="Predicted (%)", title="On the new instrument")
    left.legend(frameon=False)
    right.legend(frameon=False, fontsize="small", loc="upper left")
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[10, 11, 12, 13, 14])
    parser.add_argument("--picture", type=Path, help="only draw the corn transfer, into this file")
    options = parser.parse_args()
    tasks = load(options.data_dir)
    if options.picture:
        draw(tasks["corn moisture"], options.picture)
        return
    for standards in (5, 10):
        table = pd.DataFrame({name: score(task, standards, options.seeds) for name, task in tasks.items()}).T
        ratios = table.drop(columns="coverage").div(table["ShiftRegressor"], axis=0)
        table.loc["over ShiftRegressor (geometric mean)"] = np.exp(np.log(ratios).mean())
        shown = table.map("{:.3f}".format, na_action="ignore").fillna("").rename_axis(f"{standards} standards")
        print(as_markdown(shown.reset_index()), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
