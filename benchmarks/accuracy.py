"""Scores the defaults on `benchmarks.tasks`: python -m benchmarks.accuracy DATA_DIR

Each figure is an RMSE over that of the best ridge or tree model, picked per task in hindsight.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import tasks
from experiments.baselines import Constant
from experiments.tables import as_markdown
from scr_dino import ShiftRegressor
from shift_core.validation.metrics import rmse

OURS = ("blend", "dino", "scr")


def score(task: tasks.Task, seed: int) -> dict[str, float]:
    split = task(np.random.default_rng(seed))
    model = ShiftRegressor(random_state=seed).fit(split.x, split.y, split.sample_domain)
    constant = Constant().fit(split.x, split.y, split.sample_domain, None)
    predictions = {"blend": model.predict(split.x_test), "constant": constant.predict(split.x_test)}
    errors = {name: rmse(split.y_test, own) for name, own in (predictions | model.predict_each(split.x_test)).items()}
    lower, upper = model.predict_interval(split.x_test)
    return errors | {"coverage": float(np.mean((lower <= split.y_test) & (split.y_test <= upper)))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[10, 11, 12])
    options = parser.parse_args()
    for kind, named in tasks.load(options.data_dir).items():
        means = pd.DataFrame(
            {name: pd.DataFrame([score(task, seed) for seed in options.seeds]).mean() for name, task in named.items()}
        ).T
        plain = means.drop(columns=[*OURS, "constant", "coverage"], errors="ignore")
        table = means.filter([*OURS, "constant"]).div(plain.min(axis=1), axis=0)
        table.loc["geometric mean"] = np.exp(np.log(table).mean())
        shown = table.map("{:.3f}".format).assign(
            coverage=means["coverage"].map("{:.2f}".format), best_plain=plain.idxmin(axis=1)
        )
        print(as_markdown(shown.fillna("").rename_axis(kind).reset_index()), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
