"""Inferring the variances of a small GP's parts from a few labels, by weighing draws from their prior."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import logit, logsumexp, softmax

DRAWS = 160
PRIOR_FREEDOM, MAX_DEVIATIONS = 5, 4.5
# More labels than this say little more about a handful of variances.
MAX_ROWS = 128
MIN_OWN_NOISE = 0.03


class Weighed(NamedTuple):
    """The log marginal likelihood, each draw's posterior probability, and the slope's posterior mean."""

    log_evidence: float
    probability: np.ndarray
    slope: float


def prior_draws(table: dict[str, tuple[float, float]]) -> dict[str, np.ndarray]:
    """Fixed draws from a Student's t prior with each centre and width. Rare large ones stand for large shifts."""
    return {
        name: centre + width * own
        for (name, (centre, width)), own in zip(table.items(), _draws(len(table)), strict=True)
    }


@cache
def _draws(count: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    half = rng.standard_normal((count, DRAWS // 2)) / np.sqrt(rng.chisquare(PRIOR_FREEDOM, DRAWS // 2) / PRIOR_FREEDOM)
    return np.clip(np.c_[half, -half], -MAX_DEVIATIONS, MAX_DEVIATIONS)


def correlation_logits(noise: np.ndarray, within: float, typical: float) -> np.ndarray:
    """For each draw of the whole noise, the correlation that leaves each row the variance seen `within` groups.

    Drawn freely, it would be pinned so sharply by close replicates that it alone decided among the draws.
    """
    return logit(np.clip(1 - max(within, MIN_OWN_NOISE * typical) / noise, 1e-13, 1))


def weigh(
    parts: np.ndarray, variances: np.ndarray, problems: list[tuple[np.ndarray, np.ndarray]], slope_width: float
) -> list[Weighed]:
    """Score each problem, residuals = slope·regressor + GP, under every draw, with the slope integrated out.

    Args:
        parts: Kernel matrices `(parts, rows, rows)`.
        variances: Their coefficients `(draws, parts)`.
        problems: Pairs of residuals and a regressor, each `(rows, outputs)`. They share the factorisations.
        slope_width: The standard deviation of the slope's prior, which is centred on zero.
    """
    rows, outputs = problems[0][0].shape
    vectors = np.hstack([own for problem in problems for own in problem])
    # Bordering a matrix with the vectors makes one batched Cholesky whiten them too.
    bordered = np.zeros((len(parts) + 1, *[rows + vectors.shape[1]] * 2))
    bordered[:-1, :rows, :rows] = parts + 1e-9 * np.eye(rows) * np.einsum("kii->k", parts)[:, None, None] / rows
    bordered[-1, rows:] = np.c_[vectors.T, 1e100 * np.eye(vectors.shape[1])]
    lower = np.linalg.cholesky(np.tensordot(np.c_[variances, np.ones(len(variances))], bordered, 1))
    log_determinant = np.log(np.einsum("dii->di", lower)[:, :rows]).sum(axis=1)
    results = []
    for residual, regressor in lower[:, rows:, :rows].reshape(len(lower), len(problems), 2, -1).transpose(1, 2, 0, 3):
        precision = 1 + slope_width**2 * np.sum(regressor**2, axis=1)
        projection = np.sum(regressor * residual, axis=1)
        slope = slope_width**2 * projection / precision
        cost = outputs * log_determinant + (np.sum(residual**2, axis=1) - slope * projection + np.log(precision)) / 2
        probability = softmax(-cost)
        results.append(Weighed(float(logsumexp(-cost) - np.log(len(cost))), probability, float(probability @ slope)))
    return results
