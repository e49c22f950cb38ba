"""The paper recipe in eager PyTorch, tuned: data on the device, one partner draw an epoch, fused Adam, one thread."""

import copy
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu, linear, mse_loss

from benchmarks.works import data
from benchmarks.works.data import Run

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
BATCH, RATE, ALPHA = 16, 5e-3, 1e-3
Weights = list[Tensor]


def relational_std(features: Tensor, labels: Tensor) -> Tensor:
    gaps = torch.cdist(labels, labels, compute_mode="donot_use_mm_for_euclid_dist")
    counted = gaps > 1e-12
    lengths = features.square().sum(1)
    ratios = (lengths[:, None] + lengths - 2 * features @ features.T).clamp_min(1e-12).sqrt() / torch.where(
        counted, gaps, 1
    )
    mean = (ratios * counted).sum() / counted.sum()
    return (((ratios - mean).square() * counted).sum() / (counted.sum() - 1)).sqrt()


def scr_loss(features: Tensor, predictions: Tensor, labels: Tensor, alpha: float, beta: float) -> Tensor:
    """Real rows above mixed ones."""
    halves = features.unflatten(0, (2, -1))
    largest = torch.linalg.eigvalsh(halves @ halves.mT)[:, -1].sqrt()
    spread = sum(relational_std(*half) for half in zip(halves, labels.chunk(2), strict=True))
    return 2 * mse_loss(predictions, labels) + alpha * spread + beta * (largest[0] - largest[1]).abs()


def _initial(inputs: int) -> Weights:
    layers = nn.Sequential(nn.Linear(inputs, 128), nn.Linear(128, 128), nn.Linear(128, 1))
    return [weight.detach().to(DEVICE) for weight in layers.parameters()]


def _forward(weights: Weights, x: Tensor, mix: Callable[[Tensor], Tensor]) -> tuple[Tensor, Tensor]:
    features = leaky_relu(linear(mix(leaky_relu(linear(x, *weights[:2]), 0.1)), *weights[2:4]), 0.1)
    return features, linear(features, *weights[4:])


def _loss(weights: Weights, x: Tensor, y: Tensor, share: Tensor, fine_tuning: bool) -> Tensor:
    def mix(stacked: Tensor) -> Tensor:
        mixed = torch.lerp(stacked[BATCH:], stacked[:BATCH], share)
        return torch.cat([stacked[:BATCH], mixed]) if fine_tuning else mixed

    features, predictions = _forward(weights, x, mix)
    return scr_loss(features, predictions, mix(y), ALPHA, 1.0) if fine_tuning else mse_loss(predictions, mix(y))


def _epoch(chances: Tensor, models: int) -> Iterator[tuple[Tensor, Tensor]]:
    steps = len(chances) // BATCH
    anchors = torch.rand(models, len(chances), device=DEVICE).argsort()[:, : steps * BATCH]
    partners = torch.searchsorted(chances, torch.rand(len(chances), models, device=DEVICE)).T.gather(1, anchors)
    rows = torch.cat(
        [anchors.view(models, steps, BATCH), partners.clamp_max(len(chances) - 1).view(models, steps, BATCH)], 2
    )
    return zip(rows.unbind(1), torch.distributions.Beta(2.0, 2.0).sample((steps, models)).to(DEVICE), strict=True)


def _recipe(table: data.Table, bandwidth: float, epochs: int, stages: tuple[bool, ...], models: int = 1) -> Run:
    torch.set_num_threads(1)
    low, high = table.x[~table.marked].min(0), table.x[~table.marked].max(0)
    scaled, labels = (table.x - low) / (high - low), table.y[:, None]
    arrays = (
        scaled[~table.marked],
        labels[~table.marked],
        scaled[table.marked],
        labels[table.marked],
        (table.x_test - low) / (high - low),
    )
    x, y, x_check, y_check, x_test = (torch.tensor(array, dtype=torch.float32, device=DEVICE) for array in arrays)

    def over_models(function: Callable[..., Tensor], *arguments: object) -> Tensor:
        if models > 1:
            return torch.func.vmap(function)(*arguments).sum()
        return function(arguments[0], *(argument[0] for argument in arguments[1:]))  # type: ignore[index]

    def run() -> float | None:
        torch.manual_seed(0)
        chances = torch.softmax(-((y - y.T) ** 2) / (2 * bandwidth**2), 1).cumsum(1)
        starts = [_initial(x.shape[1]) for _ in range(models)]
        best = starts[0] if models == 1 else [torch.stack(parts) for parts in zip(*starts, strict=True)]
        for fine_tuning in stages:
            weights, lowest = [weight.requires_grad_() for weight in best], torch.inf
            optimiser = torch.optim.Adam(weights, RATE, fused=True)
            for _ in range(epochs):
                for rows, share in _epoch(chances, models):
                    optimiser.zero_grad()
                    over_models(
                        lambda *own, both=fine_tuning: _loss(*own, both), weights, x[rows], y[rows], share
                    ).backward()
                    optimiser.step()
                with torch.no_grad():
                    error = over_models(
                        lambda own: mse_loss(_forward(own, x_check, torch.clone)[1], y_check), weights
                    ).item()
                if error < lowest:
                    best, lowest = copy.deepcopy(weights), error
        return table.error(_forward(best, x_test, torch.clone)[1].detach().cpu().numpy()) if len(stages) > 1 else None

    return run


def paper_recipe(data_dir: Path) -> Run:
    return _recipe(data.airfoil(data_dir), 1.75, 100, (False, True))


def paper_recipe_on_2000_rows(data_dir: Path) -> Run:
    table = data.abalone(data_dir)
    return _recipe(table, float(table.y.std() / 4), 100, (False, True))


def many_models(data_dir: Path, models: int = 256, epochs: int = 10) -> Run:
    return _recipe(data.airfoil(data_dir), 1.75, epochs, (True,), models)


def one_of_many_models(data_dir: Path) -> Run:
    return many_models(data_dir, 1)
