"""Data that needs no download."""

from functools import partial

import numpy as np
from sklearn.datasets import load_diabetes

from experiments.datasets.tasks import Labelled, Request, Task, adaptation

OLDER_FROM_AGE = 55


def temperatures(request: Request) -> dict[str, Task]:
    """Air temperature in °C (NOAA) by day and hour, from Seattle to San Francisco, through vega_datasets."""
    from vega_datasets import local_data

    seattle, san_francisco = (
        Labelled(np.c_[site.date.dt.dayofyear, site.date.dt.hour].astype(float), (site.temp.to_numpy() - 32) / 1.8)
        for site in (local_data.seattle_temps(), local_data.sf_temps())
    )
    return {"seattle>san_francisco": partial(adaptation, seattle, san_francisco, request)}


def diabetes(request: Request) -> dict[str, Task]:
    """Disease progression (Efron et al. 2004), from younger to older patients. It ships with scikit-learn."""
    patients = Labelled(*load_diabetes(return_X_y=True, scaled=False))
    older = patients.x[:, 0] >= OLDER_FROM_AGE
    return {"younger>older": partial(adaptation, patients.take(~older), patients.take(older), request)}
