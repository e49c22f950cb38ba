"""The four tables of the SCR paper. Gaps and scaling are left to the estimators, which see training rows only."""

from functools import partial

import pandas as pd

from experiments.datasets.sources import Source
from experiments.datasets.tasks import Labelled, Request, Task, random_three_way, three_way

_UCI = "https://archive.ics.uci.edu/ml/machine-learning-databases"
AIRFOIL = Source(
    "airfoil/airfoil_self_noise.dat",
    f"{_UCI}/00291/airfoil_self_noise.dat",
    "74c75fd71783f1e6b71f8a622b993dc592897a97cd689c5090a07147a1b097b3",
)
NO2 = Source("no2/NO2.dat", "https://lib.stat.cmu.edu/datasets/NO2.dat")
CRIME = Source(
    "crime/communities.data",
    f"{_UCI}/communities/communities.data",
    "09e0b5c07eae24c1efab19b2edee05e160e7f5743b6f31e31eec3d73624da2ea",
)
SKILLCRAFT = Source(
    "skillcraft/SkillCraft1_Dataset.csv",
    f"{_UCI}/00272/SkillCraft1_Dataset.csv",
    "9201edfe8fa842a9a5a53ed2952a2d630cb42b2e7dca6ce982e99455f82abc8b",
)


def airfoil(request: Request) -> dict[str, Task]:
    table = pd.read_csv(AIRFOIL.fetch(request.data_dir), sep=r"\s+", header=None).to_numpy(float)
    return {"airfoil": partial(random_three_way, Labelled(table[:, :-1], table[:, -1]), 1003, 300)}


def no2(request: Request) -> dict[str, Task]:
    """The paper's fixed split is not published, so the rows are split 300 / 100 / 100 at random."""
    table = pd.read_csv(NO2.fetch(request.data_dir), sep=r"\s+", header=None).to_numpy(float)
    return {"no2": partial(random_three_way, Labelled(table[:, 1:], table[:, 0]), 300, 100)}


def crime(request: Request) -> dict[str, Task]:
    frame = pd.read_csv(CRIME.fetch(request.data_dir), header=None, na_values="?")
    data, state = Labelled(frame.iloc[:, 5:-1].to_numpy(float), frame.iloc[:, -1].to_numpy(float)), frame[0].to_numpy()
    return {"crime": lambda rng: three_way(data, state < 40, (state >= 40) & (state < 47), state >= 47, state)}


def skillcraft(request: Request) -> dict[str, Task]:
    frame = pd.read_csv(SKILLCRAFT.fetch(request.data_dir), na_values="?").drop(columns="GameID")
    league, latency = frame.pop("LeagueIndex").to_numpy(), frame.pop("ActionLatency").to_numpy(float)
    data = Labelled(frame.to_numpy(float), latency)
    return {"skillcraft": lambda rng: three_way(data, league < 5, league == 5, league > 5, league)}
