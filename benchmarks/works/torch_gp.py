"""GPyTorch GPs on pooled rows with a domain flag, tuned by L-BFGS on the last 800 rows and then conditioned on all."""

from pathlib import Path

import gpytorch
import numpy as np
import torch

from benchmarks.works import data
from benchmarks.works.data import Run

TUNING_ROWS, INDUCING_ROWS = 800, 1024


class _Model(gpytorch.models.ExactGP):
    def __init__(self, x: torch.Tensor, y: torch.Tensor) -> None:
        super().__init__(x, y, gpytorch.likelihoods.GaussianLikelihood())
        positive = gpytorch.constraints.GreaterThan(0.01, torch.exp, torch.log)
        self.kernel = gpytorch.kernels.ScaleKernel(
            gpytorch.kernels.RBFKernel(x.shape[1], lengthscale_constraint=positive)
        )
        self.kernel.base_kernel.lengthscale, self.likelihood.noise = x.shape[1] ** 0.5, 0.1
        self.level = gpytorch.means.ConstantMean()

    def forward(self, x: torch.Tensor) -> gpytorch.distributions.MultivariateNormal:
        return gpytorch.distributions.MultivariateNormal(self.level(x), self.kernel(x))


def _fit_and_score(table: data.Table, inducing: int | None) -> float:
    centre, spread = table.x.mean(0), table.x.std(0)
    x = torch.tensor(np.c_[(table.x - centre) / spread, table.marked])
    x_test = torch.tensor(np.c_[(table.x_test - centre) / spread, np.ones(len(table.x_test))])
    y = torch.tensor((table.y - table.y.mean()) / table.y.std())
    model = _Model(x[-TUNING_ROWS:], y[-TUNING_ROWS:]).double()
    likelihood = gpytorch.mlls.ExactMarginalLogLikelihood(model.likelihood, model)
    optimiser = torch.optim.LBFGS(model.parameters(), max_iter=40, tolerance_change=1e-5, line_search_fn="strong_wolfe")

    def cost() -> torch.Tensor:
        model.zero_grad()
        (value := -likelihood(model(x[-TUNING_ROWS:]), y[-TUNING_ROWS:])).backward()
        return value

    with gpytorch.settings.max_cholesky_size(10_000):
        optimiser.step(cost)
        if inducing:
            model.kernel = gpytorch.kernels.InducingPointKernel(model.kernel, x[-inducing:].clone(), model.likelihood)
        model.set_train_data(x, y, strict=False)
        with torch.no_grad(), gpytorch.settings.skip_posterior_variances():
            return table.error(table.y.mean() + table.y.std() * model.eval()(x_test).mean.numpy())


def pooled(data_dir: Path) -> Run:
    table = data.wine(data_dir)
    return lambda: _fit_and_score(table, None)


def sparse(data_dir: Path) -> Run:
    table = data.generated(200_000)
    return lambda: _fit_and_score(table, INDUCING_ROWS)
