"""DINO-INIT as in its authors' code: ten Adam steps on p(Y_T | Y_S), then a GP on the last batch."""

import numpy as np

from dino import distribution
from dino.covariances.base import embed_points, gram
from dino.covariances.plain import PlainCovariance
from dino.covariances.published import PublishedCovariance
from dino.evidence import Evidence, Start, learn
from dino.experts import Hypothesis
from dino.kernels import NetworkKernel
from dino.warp import LabelMap
from shift_core.data.rows import Rows, sample_rows
from shift_core.training.loop import History

STEPS = 10
SOURCE_ROWS = 500
MAX_TARGET_ROWS = 2000
BASIS_SIZE = 5000


def propose(
    covariance: PublishedCovariance, rows: Rows, basis_size: int | None, rng: np.random.Generator, progress: bool
) -> tuple[list[Hypothesis], History]:
    basis = rows.take(distribution.choose_basis(rows.domain, rows.labelled, basis_size or BASIS_SIZE, rng))
    constants = {"basis": basis.x, "basis_domain": basis.domain, "basis_gram": _gram(covariance.kernel, basis)}
    initial = distribution.initial_attention(rng, rows.x.shape[1], rows.domain.max() + 2)
    initial |= {"source_noise": np.ones(()), "target_noise": np.ones(())}

    source, target = (
        rows.trainable & ~rows.in_target,
        sample_rows(rng, rows.trainable & rows.in_target, MAX_TARGET_ROWS),
    )
    batches = np.stack([np.r_[sample_rows(rng, source, SOURCE_ROWS), target] for _ in range(STEPS)])
    objective = Evidence(covariance, conditional=len(target) > 0, published=True)
    (learned,), history = learn(objective, rows, batches, constants, [Start(initial, {}, {}, rows.y)], progress)
    uses = np.isin(np.arange(len(rows.x)), batches[-1])
    return [Hypothesis(covariance, constants | learned, LabelMap.fit(rows.y[uses]), uses)], history


def _gram(kernel: NetworkKernel, rows: Rows) -> np.ndarray:
    covariance = PlainCovariance(kernel)
    neutral = dict.fromkeys(("amplitude", "scale", "noise", "target_noise"), 0.0)
    points = embed_points(covariance, neutral, rows.x, rows.domain)
    return gram(covariance, neutral, points, points)
