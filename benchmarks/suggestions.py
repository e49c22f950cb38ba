"""Ten suggested labels against ten random ones, on the tables suite: python -m benchmarks.suggestions

A model is fitted with no target label. It is updated with ten rows from one half of the test rows and scored on the
other half. Each figure is the RMSE with suggested rows over the mean RMSE with random ones.
"""

import argparse
import warnings
from copy import copy

import numpy as np
import pandas as pd

from benchmarks.suite import tables
from benchmarks.suite.splits import Split
from scr_dino import ShiftRegressor

LABELS, MAX_ROWS = 10, 600


def ratio(split: Split, draws: int) -> float:
    y = np.where(split.sample_domain < 0, np.nan, split.y)
    model = ShiftRegressor(random_state=0).fit(split.x, y, split.sample_domain)
    rng, ratios = np.random.default_rng(0), []

    def error(chosen: np.ndarray, scored: np.ndarray) -> float:
        updated = copy(model).update(split.x_test.iloc[chosen], split.y_test[chosen])
        return float(np.sqrt(np.mean((updated.predict(split.x_test.iloc[scored]) - split.y_test[scored]) ** 2)))

    for _ in range(draws):
        pool, scored = np.array_split(rng.permutation(len(split.y_test))[:MAX_ROWS], 2)
        ratios.append(
            [error(pool[model.suggest(split.x_test.iloc[pool], LABELS)], scored), error(pool[:LABELS], scored)]
        )
    return float(np.divide(*np.mean(ratios, axis=0)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=4, help="splits of the test rows into pool and scored rows")
    parser.add_argument("--set", choices=tables.SETS, default="first")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    names = tables.recorded_errors("adapt", options.set).index
    ratios = pd.Series({name: ratio(tables.split("adapt", name, 0), options.draws) for name in names})
    print(f"{ratios.round(3).to_string()}\ngeometric mean {np.exp(np.log(ratios).mean()):.3f}")


if __name__ == "__main__":
    main()
