"""The kernel baselines of the DINO paper, on DINO-INIT's posterior and with hyperparameters learned the same way."""

from typing import Any, ClassVar

import numpy as np

from dino.components import Prior
from dino.covariances import plain
from dino.covariances.plain import PlainCovariance
from dino.estimators.gaussian_process import GaussianProcessEstimator
from dino.evidence import Evidence, Hyperprior, learn, random_batches
from dino.kernels import KernelFn
from dino.solvers import MAX_EXACT_ROWS
from dino.warp import LabelMap
from shift_core.data.domains import TARGET
from shift_core.data.rows import Rows
from shift_core.names import look_up
from shift_core.storage.schema import storable
from shift_core.training.loop import History
from shift_core.validation.plan import MIN_TARGET_LABELS

STEPS, BATCH_ROWS = 40, 256


class _PlainGP(GaussianProcessEstimator):
    _get: ClassVar[str] = "nngp"
    _transfers: ClassVar[bool] = False
    # So few hyperparameters cannot fit the held-out labels' noise.
    _max_labels_retuned = 0

    def __init__(
        self,
        *,
        train_on: str = "pooled",
        kernel_fn: str | KernelFn = "relu",
        image_side: int = 16,
        max_exact_rows: int = MAX_EXACT_ROWS,
        target_domain: Any = None,
        progress: bool = False,
        random_state: Any = None,
    ) -> None:
        """`train_on` is "pooled", "source" or "target". The other arguments are `DINORegressor`'s."""
        self.train_on = train_on
        self.kernel_fn = kernel_fn
        self.image_side = image_side
        self.max_exact_rows = max_exact_rows
        self.target_domain = target_domain
        self.progress = progress
        self.random_state = random_state

    def _visible_labels(self, domain: np.ndarray) -> np.ndarray:
        in_target = domain == TARGET
        masks = {"pooled": np.ones_like(in_target), "source": ~in_target, "target": in_target | ~in_target.any()}
        return look_up("train_on", self.train_on, masks)

    def _learn_prior(self, rows: Rows, rng: np.random.Generator) -> tuple[Prior, History]:
        training = rows.take(np.flatnonzero(rows.trainable))
        transfers = self._transfers and training.in_target.any()
        covariance = PlainCovariance(self._kernel(self.kernel_fn, self._get), bool(transfers))
        objective = Evidence(covariance, conditional=bool(transfers and training.in_target.sum() >= MIN_TARGET_LABELS))
        batches = random_batches(training, rng, STEPS, BATCH_ROWS)
        params, history = learn(objective, training, batches, {}, Hyperprior.of(plain.PRIOR), progress=self.progress)
        return Prior(covariance, params, LabelMap.fit(training.y)), history


@storable("gp.nngp")
class NNGPRegressor(_PlainGP):
    """GP regression with the kernel of an infinitely wide network at initialisation (Lee et al. 2018)."""


@storable("gp.ntkgp")
class NTKGPRegressor(_PlainGP):
    """GP regression with the neural tangent kernel (He et al. 2020)."""

    _get = "ntk"


@storable("gp.atgp")
class ATGPRegressor(_PlainGP):
    """Adaptive transfer GP (Cao et al. 2010): source and target correlate by a λ that maximises p(Y_T | Y_S)."""

    _transfers = _tunes_on_target = True

    @property
    def correlation_(self) -> float:
        """λ."""
        return float(np.tanh(self._models[0].components_[0].posterior.support.params["relatedness"]))
