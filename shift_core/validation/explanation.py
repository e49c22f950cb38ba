"""What predictions rest on, and where the target's relation differs from the source's, by shuffling each input."""

from collections.abc import Callable
from itertools import pairwise, product

import numpy as np
import pandas as pd

from shift_core.data.inputs import InputEncoder
from shift_core.data.rows import sample_rows
from shift_core.numerics import reciprocal
from shift_core.validation.features import as_features, grid_edges
from shift_core.validation.reference import WILD_RANGES, Reference, Scores
from shift_core.validation.widening import PredictMean

MAX_PARTS = 2000
MIN_ROWS, MAX_ROWS, MAX_PREDICTIONS, MAX_VALUES = 32, 400, 30_000, 5_000_000
REGIONS_A_SIDE = 4
# The singular values of white noise stay below this multiple of their median.
NOISE_CEILING = 3
NOTABLE, MAX_NAMED = 0.1, 3


def explain_rows(
    predict_mean: PredictMean,
    reference: Reference,
    encoder: InputEncoder,
    x: np.ndarray,
    domain: int,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """`importance` and `shift` of each input, for encoded rows predicted in the domain with this code.

    Both are in units of the predictions' standard deviation. A term `b * column` of a linear model has importance
    `|b| * std(column)`, and shift the same with `b` replaced by its difference between the domains.
    """
    from sklearn.dummy import DummyRegressor
    from sklearn.inspection import permutation_importance

    parts = reference.layout.parts() if x.ndim == 2 else _array_parts(x.shape[1:])
    if len(parts) > MAX_PARTS:
        raise ValueError(f"explain takes at most {MAX_PARTS:,} columns besides a spectrum; there are {len(parts):,}.")
    wanted = int(np.clip(min(MAX_PREDICTIONS // len(parts), MAX_VALUES // x[0].size), MIN_ROWS, MAX_ROWS))
    x = x[sample_rows(rng, np.ones(len(x), bool), wanted)]
    # One value in the wrong units would make its column look all-important.
    outside = reference.envelope.furthest_outside(reference.envelope.coordinates(as_features(x))[0])
    x = x[outside <= max(Scores(*reference.limits).outside, WILD_RANGES * np.median(outside))]
    if x.ndim == 2 and len(x) < MIN_ROWS:
        x = np.r_[x, reference.typical[: MIN_ROWS - len(x)]]
    if len(x) < 2:
        raise ValueError("explain shuffles rows among themselves, so it needs at least two.")
    flat, own = x.reshape(len(x), -1), np.arange(len(x))
    bands = reference.layout.joint
    denoise = (
        _signal_filter(reference.sample[:, bands], encoder.spread[bands]) if reference.layout.has_spectrum else None
    )

    def respond(lenders: np.ndarray) -> dict[str, np.ndarray]:
        """`lenders` says from which row each row takes each part, so that a part's features move together."""
        mixed = flat.copy()
        for features, rows in zip(parts.values(), lenders.T, strict=True):
            if (rows != own).any():
                mixed[:, features] = flat[np.ix_(rows, features)]
        if denoise is not None:
            mixed[:, bands] = flat[:, bands] + denoise(mixed[:, bands] - flat[:, bands])
        predicted = predict_mean(mixed.reshape(x.shape), np.full(len(x), domain))
        if reference.main_source is None:
            return {"importance": predicted}
        as_source = predict_mean(mixed.reshape(x.shape), np.full(len(x), reference.main_source))
        return {"importance": predicted, "shift": predicted - as_source}

    unshuffled = np.tile(own[:, None], len(parts))
    before = respond(unshuffled)
    weight = reciprocal(before["importance"].std(axis=0), 1e-9)

    def score(_: object, lenders: np.ndarray, __: object) -> dict[str, float]:
        # A shuffle moves a value by twice its variance.
        return {name: -np.mean(((after - before[name]) * weight) ** 2) / 2 for name, after in respond(lenders).items()}

    results = permutation_importance(
        DummyRegressor(), unshuffled, own, scoring=score, n_repeats=max(1, wanted // len(x)), random_state=0
    )
    table = pd.DataFrame(np.nan, pd.Index(parts, name="input"), ["importance", "shift"])
    for name, result in results.items():
        table[name] = np.sqrt(np.abs(result.importances_mean))
    table.attrs["verdict"] = _in_words(table)
    return table


def _signal_filter(spectra: np.ndarray, spread: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Keeps the part of a change that lies along components above the noise.

    A shuffled range leaves steps that no real spectrum has, and a model's response to those is arbitrary.
    """
    _, sizes, components = np.linalg.svd((spectra - spectra.mean(axis=0)) * spread, full_matrices=False)
    signal = components[: max(1, np.sum(sizes > NOISE_CEILING * np.median(sizes)))]
    return lambda change: (change * spread) @ signal.T @ signal * reciprocal(spread)


def _in_words(table: pd.DataFrame) -> str:
    def leading(values: pd.Series) -> str:
        notable = values[values >= max(NOTABLE * max(1, table.importance.max()), values.max() / 3)]
        return ", ".join(map(repr, notable.nlargest(MAX_NAMED).index))

    important = leading(table.importance)
    first = f"The predictions rest most on {important}." if important else "No one input moves the predictions much."
    if table["shift"].isna().all():
        return f"{first} Comparing the domains' relations takes labels from both."
    if shifted := leading(table["shift"]):
        return f"{first} The target's relation differs from the source's most in {shifted}."
    return f"{first} Beyond any offset, the model has found little difference between the domains' relations."


def _array_parts(shape: tuple[int, ...]) -> dict[str, np.ndarray]:
    """A window's series, or an image's regions."""
    positions = np.arange(np.prod(shape)).reshape(shape)
    if len(shape) == 2:
        return {f"series {number}": own for number, own in enumerate(positions.T)}
    return {
        f"rows {top} to {bottom - 1}, columns {left} to {right - 1}": positions[top:bottom, left:right].ravel()
        for (top, bottom), (left, right) in product(*map(pairwise, grid_edges(shape, REGIONS_A_SIDE)))
    }
