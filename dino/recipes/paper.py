"""DINO-INIT as in its authors' code: ten Adam steps on p(Y_T | Y_S), then a GP on the last batch."""

import numpy as np

from dino import distribution
from dino.components import Prior
from dino.covariances.base import embed_points, gram
from dino.covariances.plain import PlainCovariance
from dino.covariances.published import PublishedCovariance
from dino.evidence import Evidence, Hyperprior, learn
from dino.kernels import NetworkKernel
from dino.warp import LabelMap
from shift_core.data.rows import Rows, nested_sample, sample_rows
from shift_core.training.loop import History

STEPS, LEARNING_RATE = 10, 0.1
SOURCE_ROWS = 500
MAX_TARGET_ROWS = 2000
BASIS_SIZE = 5000


def tune(
    covariance: PublishedCovariance, rows: Rows, basis_size: int | None, rng: np.random.Generator, progress: bool
) -> tuple[Prior, History]:
    basis = rows.take(distribution.choose_basis(rows.domain, rows.labelled, basis_size or BASIS_SIZE, rng))
    constants = {"basis": basis.x, "basis_domain": basis.domain, "basis_gram": _gram(covariance.kernel, basis)}
    initial = distribution.initial_attention(rng, rows.x.shape[1], rows.domain.max() + 2)
    initial |= {"source_noise": np.ones(()), "target_noise": np.ones(())}

    last = np.flatnonzero(last_batch(rows))
    source, target = rows.trainable & ~rows.in_target, last[rows.in_target[last]]
    batches = np.stack([*(np.r_[sample_rows(rng, source, SOURCE_ROWS), target] for _ in range(STEPS - 1)), last])
    objective = Evidence(covariance, conditional=len(target) > 0, published=True)
    learned, history = learn(
        objective, rows, batches, constants, Hyperprior({}, {}), initial, LEARNING_RATE, progress=progress
    )
    return Prior(covariance, constants | learned, LabelMap.fit(rows.y[last])), history


def last_batch(rows: Rows) -> np.ndarray:
    """A mask of the labels that the last step sees, and the posterior with it."""
    sides = (~rows.in_target, SOURCE_ROWS), (rows.in_target, MAX_TARGET_ROWS)
    chosen = np.concatenate([nested_sample(rows.trainable & side, most) for side, most in sides])
    return np.isin(np.arange(len(rows.y)), chosen)


def _gram(kernel: NetworkKernel, rows: Rows) -> np.ndarray:
    covariance = PlainCovariance(kernel)
    neutral = dict.fromkeys(("amplitude", "scale", "noise", "target_noise"), 0.0)
    points = embed_points(covariance, neutral, rows.x, rows.domain)
    return gram(covariance, neutral, points, points)
