"""Data sets by name. Each maps the flags to its named tasks."""

from functools import partial

from experiments.datasets import (
    drugs,
    dsprites,
    embedded,
    exchange_rate,
    mpi3d,
    plants,
    rcf_mnist,
    table,
    tabular,
    tfds,
)
from experiments.datasets.tasks import Dataset
from shift_core.names import look_up

DATASETS: dict[str, Dataset] = {
    "temperatures": embedded.temperatures,
    "diabetes": embedded.diabetes,
    "airfoil": tabular.airfoil,
    "no2": tabular.no2,
    "crime": tabular.crime,
    "skillcraft": tabular.skillcraft,
    "exchange_rate": exchange_rate.tasks,
    "rcf_mnist": rcf_mnist.tasks,
    "dti": drugs.patents,
    "davis": drugs.davis,
    "leaf": plants.leaf,
    "cassava": plants.cassava,
    "dsprites": dsprites.pairs,
    "dsprites_dg": dsprites.generalisation,
    "mpi3d_dino": mpi3d.pairs,
    "mpi3d": mpi3d.generalisation,
}


def find_dataset(name: str) -> Dataset:
    kind, _, which = name.partition(":")
    if which:
        return partial(look_up("kind of data set", kind, {"table": table.tasks, "tfds": tfds.pairs}), which)
    return look_up("data set", name, DATASETS)
