"""A GPyTorch GP with an RBF kernel, tuned by L-BFGS on the last 800 rows and then conditioned on all."""

import gpytorch
import numpy as np
import torch
from gpytorch import constraints, kernels

from benchmarks.peers.encoding import Numbers

TUNING_ROWS = 800
MAX_COLUMNS_WITH_OWN_SCALE = 30
NEARLY_LINEAR = 30.0


class GP(gpytorch.models.ExactGP):
    """Length scales and the amplitude start `smoothness` times the usual. A domain flag has a scale of its own."""

    def __init__(self, x: torch.Tensor, y: torch.Tensor, has_flag: bool, smoothness: float) -> None:
        super().__init__(x, y, gpytorch.likelihoods.GaussianLikelihood(noise_constraint=_above(1e-4)))
        columns = x.shape[1] - has_flag
        own_scales = columns if columns <= MAX_COLUMNS_WITH_OWN_SCALE else None
        shape = kernels.RBFKernel(own_scales, active_dims=range(columns), lengthscale_constraint=_above(0.01))
        shape.lengthscale = smoothness * columns**0.5
        if has_flag:
            across = kernels.RBFKernel(active_dims=[columns], lengthscale_constraint=_above(0.01))
            across.lengthscale = 2 * smoothness * np.ptp(x[:, -1].numpy())
            shape *= across
        amplitude = constraints.Interval(1e-3, 1e4, initial_value=smoothness**2)
        self.level, self.kernel = (
            gpytorch.means.ConstantMean(),
            kernels.ScaleKernel(shape, outputscale_constraint=amplitude),
        )
        self.likelihood.noise = 0.1 / smoothness

    def forward(self, x: torch.Tensor) -> gpytorch.distributions.MultivariateNormal:
        return gpytorch.distributions.MultivariateNormal(self.level(x), self.kernel(x))


def _above(floor: float) -> constraints.GreaterThan:
    return constraints.GreaterThan(floor, torch.exp, torch.log)


def _tune(model: GP) -> float:
    """Returns the lowest negative log-likelihood."""
    likelihood = gpytorch.mlls.ExactMarginalLogLikelihood(model.likelihood, model)

    def cost() -> torch.Tensor:
        model.zero_grad()
        (value := -likelihood(model(model.train_inputs[0]), model.train_targets)).backward()
        return value

    torch.optim.LBFGS(model.parameters(), max_iter=40, tolerance_change=1e-5, line_search_fn="strong_wolfe").step(cost)
    return cost().item()


def predict(rows: Numbers, inducing_rows: int | None = None) -> np.ndarray:
    """Pools the domains. With more columns than rows, as in spectra, a nearly linear start is tried too."""
    has_flag = bool(rows.in_target.any())
    x, y, _, x_test = map(torch.tensor, rows.flagged() if has_flag else rows)
    starts = [1.0] + [NEARLY_LINEAR] * (x.shape[1] > len(x))
    with gpytorch.settings.max_cholesky_size(10_000):
        model = min((GP(x[-TUNING_ROWS:], y[-TUNING_ROWS:], has_flag, start).double() for start in starts), key=_tune)
        if inducing_rows:
            model.kernel = kernels.InducingPointKernel(model.kernel, x[-inducing_rows:].clone(), model.likelihood)
        model.set_train_data(x, y, strict=False)
        with torch.no_grad(), gpytorch.settings.skip_posterior_variances():
            return model.eval()(x_test).mean.numpy()
