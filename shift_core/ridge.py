"""Ridge regression: with the penalty that held-out error picks, or Bayesian and averaged over the penalty."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh
from scipy.special import softmax

from shift_core.data.rows import Rows, group_sizes
from shift_core.data.standards import group_means
from shift_core.storage.schema import storable

PENALTIES = np.logspace(-10, 1, 34)
# Held-out errors choose a penalty as if there were at most this many, so that near ties are averaged.
MAX_EVIDENCE_ROWS = 100
MIN_ROWS_FOR_SLOPES = 3


def cross_validated_ridge(rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """The slopes `(features, outputs)` and the intercepts.

    Leaving out one row would leave its replicates in, so the penalty is chosen on one row of each group.
    """
    from sklearn.linear_model import Ridge, RidgeCV

    single = rows.take(np.unique(rows.group, return_index=True)[1])
    if len(single.y) < MIN_ROWS_FOR_SLOPES:
        return np.zeros((rows.x.shape[1], rows.y.shape[1])), np.average(rows.y, axis=0, weights=rows.weight)
    model = RidgeCV(np.logspace(-6, 6, 25)).fit(single.x, single.y, single.weight)
    if len(single.y) < len(rows.y):
        model = Ridge(model.alpha_, solver="svd").fit(rows.x, rows.y, rows.weight / group_sizes(rows.group))
    return model.coef_.reshape(rows.y.shape[1], -1).T, np.ravel(model.intercept_)


@storable("ridge.fit")
class Fit(NamedTuple):
    """A posterior over the intercept and the coefficients.

    Attributes:
        noise: The variance of a label around the true function.
        prior: The prior variance of each coefficient.
        error: The mean squared error on held-out groups, and on held-out standards if there are any.
    """

    mean: np.ndarray
    covariance: np.ndarray
    noise: float
    prior: float
    error: float


class Design:
    """Labelled rows, rewritten as group means and deviations from them, which leaves least squares as it was.

    Leaving out one mean then leaves out a whole sample, where leaving out a scan would leave its replicates in.
    """

    def __init__(self, y: np.ndarray, weight: np.ndarray, group: np.ndarray) -> None:
        self.y, self.weight = y, weight / weight.mean()
        self.average, self.position = group_means(group, self.weight)
        self.mass = np.bincount(self.position, self.weight)
        self.repeated = np.flatnonzero(np.bincount(self.position)[self.position] > 1)

    def fit(self, features: np.ndarray, differences: np.ndarray | None = None) -> Fit:
        """`differences` are those of the standards between the instruments, to which the fit is made insensitive.

        They enter with the weight that they would have if every source spectrum had such an error added.
        """
        return self.fit_and_check(features, differences)[0]

    def fit_and_check(self, features: np.ndarray, differences: np.ndarray | None = None) -> tuple[Fit, np.ndarray]:
        """The fit, and each row's held-out residual."""
        rows, groups, width = len(self.y), len(self.mass), features.shape[1]
        both = np.c_[features, self.y]
        centre, means = self.weight @ both / rows, self.average @ both
        parts = [means - centre, both[self.repeated] - means[self.position[self.repeated]]]
        weights = [self.mass, self.weight[self.repeated]]
        # What each row's leverage would be if only the means were fitted.
        leverages = [self.mass / rows, weights[1] / self.mass[self.position[self.repeated]]]
        if differences is not None and (count := len(differences)) > 1:
            parts.append(np.c_[differences - differences.mean(axis=0), np.zeros(count)])
            weights.append(np.full(count, rows / (count - 1)))
            leverages.append(np.full(count, 1 / count))
        root, least = np.sqrt(np.concatenate(weights)), np.concatenate(leverages)
        scaled = np.concatenate(parts) * root[:, None]
        design, labels = scaled[:, :-1], scaled[:, -1]

        values, vectors = eigh(design.T @ design, driver="evd")
        scores = design @ vectors
        inverse = 1 / (np.maximum(values, 0) + rows * PENALTIES[:, None])
        coefficients = inverse * (labels @ scores)
        fitted = labels - coefficients @ scores.T
        held_out = fitted / np.maximum(1 - least - inverse @ (scores**2).T, 1e-12)
        # A handful of labels can agree by chance.
        floor = max(0.1 ** (rows - 1), 1e-12)
        errors = held_out**2 @ np.r_[np.ones(groups), 1 - least[groups:]] / rows + floor
        probability = softmax(-min(groups, MAX_EVIDENCE_ROWS) / 2 * np.log(errors))

        error = float(probability @ errors)
        # For each penalty, the noise with which the posterior expects held-out errors of the size that they have.
        noises = np.sum(held_out * fitted, axis=1) / rows + floor
        # Replicates share their error, so they do not narrow the posterior as independent rows would.
        between = probability @ np.sum(held_out[:, :groups] ** 2, axis=1) / rows / error
        scales = probability * noises * max(1.0, between * rows / groups)
        to_origin = np.r_[-centre[None, :-1], np.eye(width)] @ vectors
        mean, covariance = to_origin @ (probability @ coefficients), (to_origin * (scales @ inverse)) @ to_origin.T
        mean[0] += centre[-1]
        covariance[0, 0] += scales.sum() / rows
        own = probability @ held_out / root
        residuals = own[self.position]
        residuals[self.repeated] += own[groups : groups + len(self.repeated)]
        prior = scales @ (1 / PENALTIES) / rows
        # A fit that interpolates would claim no noise at all.
        noise = max(float(probability @ noises), error / 2)
        return Fit(mean, covariance, noise, float(prior), error), residuals
