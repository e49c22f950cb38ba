"""Eight daily exchange rates (Lai et al. 2018), forecast 12 days ahead from 168."""

import numpy as np

from experiments.datasets.sources import Source
from experiments.datasets.tasks import Labelled, Request, Task, three_way

RATES = Source(
    "exchange_rate/exchange_rate.txt.gz",
    "https://github.com/laiguokun/multivariate-time-series-data/raw/master/exchange_rate/exchange_rate.txt.gz",
    "6a4fbb561dcdee43f071a83badbeec9223a335552278348656738b556f1c2e9d",
)
WINDOW, HORIZON = 168, 12


def tasks(request: Request) -> dict[str, Task]:
    """Models see each series over its training maximum. Errors are in the paper's unit, the overall maximum."""
    rates = np.loadtxt(RATES.fetch(request.data_dir), delimiter=",")
    validation_day, test_day = int(0.6 * len(rates)), int(0.8 * len(rates))
    rates /= np.abs(rates[:validation_day]).max(axis=0)
    day = np.arange(WINDOW + HORIZON - 1, len(rates))
    windows = rates.astype(np.float32)[day[:, None] - HORIZON + np.arange(1 - WINDOW, 1)]
    split = three_way(
        Labelled(windows, rates[day]), day < validation_day, (day >= validation_day) & (day < test_day), day >= test_day
    )
    return {"exchange_rate": lambda rng: split._replace(error_scale=np.abs(rates).max(axis=0))}
