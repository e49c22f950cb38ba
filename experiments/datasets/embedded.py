"""Data that needs no download."""

from functools import partial

from sklearn.datasets import load_diabetes

from experiments.datasets.tasks import Labelled, Request, Task, adaptation

OLDER_FROM_AGE = 55


def diabetes(request: Request) -> dict[str, Task]:
    """Disease progression (Efron et al. 2004), from younger to older patients. It ships with scikit-learn."""
    patients = Labelled(*load_diabetes(return_X_y=True, scaled=False))
    older = patients.x[:, 0] >= OLDER_FROM_AGE
    return {"younger>older": partial(adaptation, patients.take(~older), patients.take(older), request)}
