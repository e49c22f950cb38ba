"""GPyTorch on generated rows."""

from pathlib import Path

import gpytorch
import pandas as pd
import torch

from benchmarks.peers import gp
from benchmarks.peers.encoding import on_numbers
from benchmarks.suite.splits import Split
from benchmarks.works import data
from benchmarks.works.data import NOISE, Run

INDUCING_ROWS = 1024


def sparse(data_dir: Path) -> Run:
    table = data.generated(200_000)
    split = Split(pd.DataFrame(table.x), table.y, table.domain, pd.DataFrame(table.x_test), table.y_test)
    return lambda: table.error(on_numbers(lambda rows: gp.predict(rows, INDUCING_ROWS), split))


class _Matern(gpytorch.models.ExactGP):
    def __init__(self, x: torch.Tensor, y: torch.Tensor) -> None:
        super().__init__(x, y, gpytorch.likelihoods.GaussianLikelihood())
        self.kernel = gpytorch.kernels.MaternKernel(1.5)
        self.kernel.lengthscale, self.likelihood.noise = x.shape[1] ** 0.5, NOISE

    def forward(self, x: torch.Tensor) -> gpytorch.distributions.MultivariateNormal:
        return gpytorch.distributions.MultivariateNormal(torch.zeros_like(x[:, 0]), self.kernel(x))


def _exact_matern(rows: int, cached_root: bool) -> Run:
    """Mean and variance by Cholesky in float64. GPyTorch's default, conjugate gradients, is approximate."""
    table, device = data.generated(rows, target_rows=0), "cuda" if torch.cuda.is_available() else "cpu"

    def run() -> float:
        x, y, x_test = (torch.tensor(array, device=device) for array in (table.x, table.y, table.x_test))
        model = _Matern(x, y).to(device, torch.float64).eval()
        with (
            torch.no_grad(),
            gpytorch.settings.max_cholesky_size(2 * rows),
            gpytorch.settings.fast_pred_var(cached_root),
        ):
            posterior = model.likelihood(model(x_test))
            return table.error(torch.stack([posterior.mean, posterior.variance]).cpu().numpy()[0])

    return run


def exact_matern(data_dir: Path, rows: int = 20_000) -> Run:
    return _exact_matern(rows, False)
