"""False alarms, and what wider intervals cost and buy, on the tables suite: python -m benchmarks.checking adapt

Each table is fitted once. "plain" is the same model without its record of the training rows. "gap" has the most
important column emptied. The batches are random draws from the test rows.
"""

import argparse
from copy import copy

import numpy as np
import pandas as pd

from benchmarks.suite import tables
from benchmarks.suite.splits import Split
from experiments.tables import as_markdown
from scr_dino import ShiftRegressor

MAX_ROWS, BATCHES, BATCH_ROWS = 400, 5, 30


def measure(split: Split) -> dict[str, float]:
    model = ShiftRegressor(random_state=0).fit(split.x, split.y, split.sample_domain)
    plain, x, y = copy(model), split.x_test[:MAX_ROWS], split.y_test[:MAX_ROWS]
    plain.reference_ = None

    def intervals(own: ShiftRegressor, rows: pd.DataFrame) -> tuple[float, float]:
        lower, upper = own.predict_interval(rows)
        miss = np.abs(y - np.clip(y, lower, upper))
        return np.mean(upper - lower + 20 * miss), np.mean(miss == 0)

    gapped = x.assign(**{model.explain(x[:50]).importance.idxmax(): np.nan})
    (score, covered), (plain_score, plain_covered) = intervals(model, x), intervals(plain, x)
    batches = [np.random.default_rng(seed).permutation(len(x))[:BATCH_ROWS] for seed in range(BATCHES)]
    verdicts = pd.DataFrame([model.evaluate(x.iloc[rows], y[rows]).attrs for rows in batches])
    return {
        "unusual": model.check(x).unusual.mean(),
        "drift": verdicts.drift.mean(),
        "recalibrate": verdicts.recalibrate.mean(),
        "interval score / plain": score / plain_score,
        "coverage": covered,
        "plain": plain_covered,
        "gap": intervals(model, gapped)[1],
        "gap, plain": intervals(plain, gapped)[1],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=tables.SEEDS)
    kind = parser.parse_args().kind
    table = pd.DataFrame({name: measure(tables.split(kind, name, 0)) for name in tables.recorded_errors(kind).index}).T
    table = pd.concat([table, table.agg(["mean", "min", "max"])])
    print(as_markdown(table.map("{:.3f}".format).rename_axis(kind).reset_index()))


if __name__ == "__main__":
    main()
