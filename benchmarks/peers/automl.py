"""Running `autogluon_script` with another environment's Python."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.suite.splits import Split


def fit_command(python: Path, split: Split, folder: Path) -> list[str | Path]:
    x, y, _ = split.flagged()
    x.assign(_y=y).to_csv(folder / "pooled.csv", index=False)
    return [python, Path(__file__).with_name("autogluon_script.py"), folder / "pooled.csv", folder / "autogluon"]


def predict(python: Path, split: Split) -> np.ndarray:
    with tempfile.TemporaryDirectory() as scratch:
        test, predictions = Path(scratch, "test.csv"), Path(scratch, "predictions.csv")
        split.flagged()[2].to_csv(test, index=False)
        subprocess.run([*fit_command(python, split, Path(scratch)), test, predictions], check=True)
        return pd.read_csv(predictions).to_numpy()
