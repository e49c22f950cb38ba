"""The steps of `networks` in eager PyTorch, with channels last and fused optimisers."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path

import torch
from torch import Tensor, nn

from benchmarks.works import torch_resnet
from benchmarks.works.data import Run
from benchmarks.works.networks import ROWS, SHAPES
from benchmarks.works.torch_scr import DEVICE


class _ResNet(nn.Module):
    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(torch_resnet.resnet18(), nn.Linear(512, outputs))

    def forward(self, x: Tensor) -> Tensor:
        return self.layers(x.permute(0, 3, 1, 2) / 255)


class _ConvNet(nn.Module):
    def __init__(self, outputs: int) -> None:
        super().__init__()
        halvings = [part for sizes in pairwise((3, 16, 32, 48)) for part in (nn.Conv2d(*sizes, 4, 2, 1), nn.ReLU())]
        self.layers = nn.Sequential(*halvings, nn.Conv2d(48, 64, 1)).to(memory_format=torch.channels_last)
        self.top = nn.Sequential(nn.Linear(3 + 3 * 48 + 32, 128), nn.ReLU(), nn.Linear(128, outputs))
        self.grid = nn.Buffer(torch.cartesian_prod(*[torch.linspace(-2, 2, 8)] * 2))

    def forward(self, x: Tensor) -> Tensor:
        x = x.permute(0, 3, 1, 2) / 255
        colour = x.mean((2, 3), keepdim=True)
        maps = self.layers(4 * (x - colour)).flatten(2)
        attention, values = maps[:, :16].softmax(2), maps[:, 16:].relu()
        pooled = colour, values.mean(2), attention[:, :2] @ values.mT, attention @ self.grid
        return self.top(torch.cat([part.flatten(1) for part in pooled], 1))


class _LSTNet(nn.Module):
    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.convolution, self.gru, self.skip_gru = nn.Conv1d(outputs, 50, 6), nn.GRU(50, 50), nn.GRU(50, 5)
        self.dropout, self.head, self.autoregression = nn.Dropout(0.2), nn.Linear(170, outputs), nn.Linear(24, 1)

    def forward(self, x: Tensor) -> Tensor:
        hidden = self.dropout(self.convolution(x.mT).relu()).permute(2, 0, 1).contiguous()
        skipped = self.skip_gru(hidden[-144:].reshape(6, -1, 50))[1].reshape(24, len(x), 5).transpose(0, 1)
        features = self.dropout(torch.cat([self.gru(hidden)[1][0], skipped.flatten(1)], 1))
        return self.head(features) + self.autoregression(x[:, -24:].mT)[..., 0]


class _Branch(nn.Module):
    def __init__(self, symbols: int, widths: tuple[int, ...]) -> None:
        super().__init__()
        layers = zip(pairwise((symbols, 32, 64, 96)), widths, strict=True)
        convolutions = [part for sizes, width in layers for part in (nn.Conv2d(*sizes, (1, width)), nn.ReLU())]
        self.layers = nn.Sequential(*convolutions).to(memory_format=torch.channels_last)
        self.top, self.one_hot = nn.Linear(96, 256), nn.Buffer(torch.eye(symbols))

    def forward(self, tokens: Tensor) -> Tensor:
        return self.top(self.layers(self.one_hot[tokens.long()].mT[:, :, None]).max(3).values[..., 0])


class _DeepDTA(nn.Module):
    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.drug, self.protein = _Branch(63, (4, 6, 8)), _Branch(26, (4, 8, 12))
        self.joined = nn.Sequential(*(nn.Linear(*sizes) for sizes in pairwise((512, 256, 128, 128, outputs))))

    def forward(self, x: Tensor) -> Tensor:
        return self.joined(torch.cat([self.drug(x[:, :100, 0]), self.protein(x[:, 100:, 0])], 1))


def _steps(name: str, build: Callable[[int], nn.Module], data_dir: Path) -> Run:
    shape = SHAPES[name]
    x, y = (torch.as_tensor(array, device=DEVICE) for array in shape.draw())
    kind = partial(torch.optim.SGD, momentum=0.9, nesterov=True) if shape.optimiser == "sgd" else torch.optim.Adam

    def run() -> None:
        model = build(shape.outputs).to(DEVICE)
        optimiser = kind(model.parameters(), 1e-3, fused=True)
        for rows in torch.randint(ROWS, (shape.steps, shape.batch_size), device=DEVICE):
            optimiser.zero_grad()
            nn.functional.mse_loss(model(x[rows]), y[rows]).backward()
            optimiser.step()
        next(model.parameters()).cpu()

    return run


resnet18 = partial(_steps, "resnet18", _ResNet)
convnet = partial(_steps, "convnet", _ConvNet)
lstnet = partial(_steps, "lstnet", _LSTNet)
deepdta = partial(_steps, "deepdta", _DeepDTA)
