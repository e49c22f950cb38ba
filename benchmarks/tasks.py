"""Accuracy tasks that the defaults were not developed on: other labels, domains and label counts."""

import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import loadmat

from experiments.datasets.tasks import Split

MAX_ROWS = 2000
Task = Callable[[np.random.Generator], Split]


def _adapt(x: pd.DataFrame, y: pd.Series, source: pd.Series, target: pd.Series, labels: int) -> Task:
    def split(rng: np.random.Generator) -> Split:
        old, new = rng.permutation(np.flatnonzero(source))[:MAX_ROWS], rng.permutation(np.flatnonzero(target))
        seen = labels + min(300, (len(new) - labels) // 3)
        train, test = np.r_[old, new[:seen]], new[seen:][:MAX_ROWS]
        shown = np.where(np.arange(len(train)) < len(old) + labels, y.iloc[train], np.nan)
        return Split(
            x.iloc[train], shown, np.repeat([1, -1], [len(old), seen]), None, x.iloc[test], y.iloc[test].to_numpy(float)
        )

    return split


def _generalise(x: pd.DataFrame, y: pd.Series, group: pd.Series, unseen: pd.Series) -> Task:
    def split(rng: np.random.Generator) -> Split:
        train, test = (rng.permutation(np.flatnonzero(mask))[:MAX_ROWS] for mask in (~unseen, unseen))
        domain = pd.factorize(group.iloc[train])[0] + 1
        return Split(
            x.iloc[train], y.iloc[train].to_numpy(float), domain, None, x.iloc[test], y.iloc[test].to_numpy(float)
        )

    return split


def _corn(data: Path, trait: int) -> Task:
    """Both instruments measured every sample, so each sample serves one side only."""
    file = loadmat(data / "corn/corn.mat")
    first, second, traits = (file[key]["data"][0, 0] for key in ("mp5spec", "mp6spec", "propvals"))

    def split(rng: np.random.Generator) -> Split:
        is_new = pd.Series(rng.permutation(len(traits)) % 2 == 0)
        x = pd.DataFrame(np.where(is_new.to_numpy()[:, None], second, first))
        return _adapt(x, pd.Series(traits[:, trait]), ~is_new, is_new, 8)(rng)

    return split


def _kinases(data: Path) -> pd.DataFrame:
    drugs, proteins = (
        list(json.loads((data / "davis" / name).read_text())) for name in ("ligands_can.txt", "proteins.txt")
    )
    affinity = np.loadtxt(next((data / "davis").glob("drug-target*")))[:, :60]
    index = pd.MultiIndex.from_product([[f"drug {name}" for name in drugs], proteins[:60]], names=["drug", "protein"])
    return pd.DataFrame({"pkd": 9 - np.log10(affinity.ravel())}, index).reset_index()


def load(data: Path) -> dict[str, dict[str, Task]]:
    voices = pd.read_csv(data / "parkinsons/parkinsons_updrs.data")
    voice = voices.drop(columns=["subject#", "sex", "motor_UPDRS", "total_UPDRS"])
    shells = pd.read_csv(data / "abalone/abalone.data", header=None)
    homes = pd.read_csv(data / "california_housing/housing.csv")
    home, coast = homes.drop(columns=["median_income", "ocean_proximity"]), homes.ocean_proximity
    rides = pd.read_csv(data / "bike_sharing/hour.csv")
    ride = rides[["dteday", "hr", "temp", "hum", "windspeed"]].assign(
        **{
            name: name + rides[name].astype(str)
            for name in ("season", "weekday", "weathersit", "holiday", "workingday")
        }
    )
    colours = {
        colour: pd.read_csv(data / f"wine_quality/winequality-{colour}.csv", sep=";").drop_duplicates()
        for colour in ("red", "white")
    }
    wines = pd.concat(colours, names=["colour"]).reset_index("colour").reset_index(drop=True)
    wine, is_red = wines.drop(columns=["colour", "alcohol"]), wines.colour == "red"
    leaves = pd.read_csv(data / "leaf_spectra/ely_plsr_data.csv")
    late_species = leaves.Species_Code >= sorted(set(leaves.Species_Code))[5]
    players = pd.read_csv(data / "skillcraft/SkillCraft1_Dataset.csv", na_values="?")
    player = players.drop(columns=["GameID", "LeagueIndex", "APM", "SelectByHotkeys"])
    kinases = _kinases(data)
    late_protein = kinases.protein.isin(kinases.protein.unique()[40:])
    return {
        "adapt": {
            "parkinsons_by_sex": _adapt(voice, voices.total_UPDRS, voices.sex == 0, voices.sex == 1, 100),
            "abalone_meat": _adapt(shells[[1, 2, 3, 8]], shells[5], shells[0] == "I", shells[0] == "F", 15),
            "income_inland": _adapt(home, homes.median_income, coast == "<1H OCEAN", coast == "INLAND", 30),
            "casual_riders": _adapt(ride, rides.casual, rides.yr == 0, rides.yr == 1, 200),
            "wine_alcohol": _adapt(wine, wines.alcohol, ~is_red, is_red, 25),
            "player_speed": _adapt(player, players.APM, players.LeagueIndex >= 5, players.LeagueIndex <= 2, 10),
            "kinases_as_text": _adapt(kinases[["drug", "protein"]], kinases.pkd, ~late_protein, late_protein, 150),
            "corn_moisture": _corn(data, 0),
            "corn_starch": _corn(data, 3),
            "leaf_mass": _adapt(leaves.filter(like="Wave_"), leaves.LMA_g_m2, ~late_species, late_species, 12),
        },
        "generalise": {
            "parkinsons_new_people": _generalise(
                voice, voices.total_UPDRS, voices["subject#"], voices["subject#"] % 4 == 0
            ),
            "abalone_infants": _generalise(shells.loc[:, 1:7], shells[8], shells[0], shells[0] == "I"),
            "income_bay": _generalise(home, homes.median_income, coast, coast == "NEAR BAY"),
            "riders_next_quarter": _generalise(
                ride, rides.registered, rides.yr * 4 + (rides.mnth - 1) // 3, rides.dteday >= "2012-10"
            ),
            "leaf_water": _generalise(leaves.filter(like="Wave_"), leaves.H20_g_m2, leaves.Species_Code, late_species),
        },
    }
