"""How often `compare` calls a difference clear when there is none: python -m benchmarks.verdicts

The first column is its paired test on two simulated methods that are equally good. The second is all of
`compare`, with the default blend, on labels that are pure noise; it counts the verdicts that the old data helped.
"""

import argparse
import warnings

import numpy as np
import pandas as pd

from scr_dino import compare
from shift_core.validation.paired import paired_test

LABELS, SOURCE_ROWS, SIMULATIONS = (6, 10, 20, 50), 120, 10_000


def differs(labels: int, rng: np.random.Generator) -> bool:
    common, first, second = rng.normal(size=(3, labels))
    return bool(paired_test(common + first, common + second, np.ones(labels), np.arange(labels)).sign)


def helps(labels: int, rng: np.random.Generator) -> bool:
    x, y = rng.normal(size=(SOURCE_ROWS + labels, 4)), rng.normal(size=SOURCE_ROWS + labels)
    return "data helped" in compare(x, y, np.repeat([1, -1], [SOURCE_ROWS, labels])).attrs["verdict"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=40, help="runs of compare for each number of labels")
    draws, rng = parser.parse_args().draws, np.random.default_rng(0)
    warnings.simplefilter("ignore")
    rates = {
        name: {labels: np.mean([alarm(labels, rng) for _ in range(count)]) for labels in LABELS}
        for name, alarm, count in (("paired test", differs, SIMULATIONS), ("compare on noise", helps, draws))
    }
    print(pd.DataFrame(rates).rename_axis("labels").to_string(float_format="{:.1%}".format))


if __name__ == "__main__":
    main()
