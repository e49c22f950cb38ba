"""From a posterior on the source to one on the target, averaged over how far the target may have departed."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shift_core.ridge import Fit
from shift_core.storage.schema import storable

# Standard deviations, in those of the labels: of the offset, of the change of slope, and of a new linear function of
# the features. Then the coefficients' change as a fraction of their prior's, and the row's prior probability.
DEPARTURES = np.array(
    [
        (0.1, 0.02, 0.0, 0.0, 0.15),
        (1.5, 0.02, 0.0, 0.0, 0.3),
        (1.5, 0.05, 0.05, 0.03, 0.23),
        (1.5, 0.12, 0.15, 0.1, 0.15),
        (2.0, 0.3, 0.4, 0.3, 0.11),
        (3.0, 0.6, 1.0, 1.0, 0.06),
    ]
)
# The target's further noise, in held-out errors of the source, and its prior probability.
EXTRA_NOISE = np.array([(0.0, 0.3), (0.5, 0.3), (2.0, 0.2), (8.0, 0.1), (32.0, 0.07), (256.0, 0.03)])


@storable("spectral_gp.posterior")
class Posterior(NamedTuple):
    """The first two moments of the intercept and the coefficients, and the variance of a label around the function."""

    mean: np.ndarray
    covariance: np.ndarray
    noise: float


@storable("spectral_gp.moments")
class Moments(NamedTuple):
    """Of the features in the target. A change of slope turns about their mean."""

    mean: np.ndarray
    variance: np.ndarray


def mixture(parts: Sequence[Posterior], probability: np.ndarray) -> Posterior:
    """One Gaussian with the moments of a mixture. A part with fewer coefficients has zeros for the last ones."""
    size = max(len(part.mean) for part in parts)
    means, covariance = np.zeros((len(parts), size)), np.zeros((size, size))
    for mean, part, own in zip(means, parts, probability, strict=True):
        mean[: len(part.mean)] = part.mean
        covariance[: len(part.mean), : len(part.mean)] += own * part.covariance
    away = means - probability @ means
    noise = float(probability @ [part.noise for part in parts])
    return Posterior(probability @ means, covariance + (away.T * probability) @ away, noise)


def transfer(
    fit: Fit, moments: Moments, features: np.ndarray, y: np.ndarray, weight: np.ndarray
) -> tuple[Posterior, float]:
    """The posterior given labelled target rows, and their log evidence. `fit` may use only the first features."""
    used = slice(len(fit.mean) - 1)
    features, centre, spread = features[:, used], moments.mean[used], moments.variance[used].sum() + 1e-12
    observed = np.column_stack([np.ones(len(y)), features, y - fit.mean[0] - features @ fit.mean[1:]])
    observed *= np.sqrt(weight)[:, None]
    if len(observed) > observed.shape[1]:
        # The triangular factor holds all that the rows say, so the cost stops growing with them.
        observed = np.asarray(np.linalg.qr(observed, mode="r"))
    design, residuals = observed[:, :-1], observed[:, -1]

    offset, slope, function, fraction, probability = DEPARTURES.T
    # A change of the coefficients moves the intercept too, so that it turns the function about the centre.
    turned, centred = _about(centre, fit.mean[1:]), (design[:, 1:] - design[:, :1] * centre).T
    changes = np.zeros((4, *design.T.shape))
    changes[0], changes[1, 0] = fit.covariance @ design.T, design[:, 0]
    changes[2], changes[3] = np.outer(turned, design @ turned), _about(centre, centred)
    sizes = np.array([np.ones(len(offset)), offset**2, slope**2, function**2 / spread + fraction**2 * fit.prior]).T
    crossed = (sizes @ changes.reshape(4, -1)).reshape(len(sizes), *design.T.shape)
    values, vectors = np.linalg.eigh(design @ crossed)

    noise = fit.noise + fit.error * EXTRA_NOISE[:, 0]
    variances = np.maximum(values, 0)[:, None] + noise[:, None]
    rotated = (residuals @ vectors)[:, None]
    misfit = np.sum(rotated**2 / variances + np.log(variances), axis=-1) + (len(y) - len(design)) * np.log(noise)
    joint = np.log(np.outer(probability, EXTRA_NOISE[:, 1])) - misfit / 2
    evidence = float(np.logaddexp.reduce(joint, axis=None))
    posterior = np.exp(joint - evidence)

    gains = crossed @ vectors
    steps = ((rotated / variances) @ gains.swapaxes(1, 2)).reshape(posterior.size, -1)
    step = posterior.ravel() @ steps
    explained = np.hstack(list(gains * np.sqrt(np.sum(posterior[..., None] / variances, axis=1))[:, None]))
    _, by_offset, by_slope, by_change = posterior.sum(axis=1) @ sizes
    added = np.column_stack([(steps - step).T * np.sqrt(posterior.ravel()), np.sqrt(by_slope) * turned])
    covariance = fit.covariance + np.hstack([added, explained]) @ np.hstack([added, -explained]).T
    covariance[np.diag_indices(len(covariance))] += by_change
    covariance[0, 0] += by_offset + by_change * (centre @ centre - 1)
    covariance[0, 1:] -= by_change * centre
    covariance[1:, 0] -= by_change * centre
    return Posterior(fit.mean + step, covariance, float(posterior.sum(axis=0) @ noise)), evidence


def _about(centre: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    return np.concatenate([[-centre @ coefficients], coefficients])
