"""SCR's ResNet-18 step in PyTorch, with bfloat16, channels last and `torch.compile`."""

from collections import OrderedDict
from itertools import pairwise
from pathlib import Path

import torch
from torch import Tensor, nn

from benchmarks.works.data import Run
from benchmarks.works.torch_scr import DEVICE, scr_loss

BATCH = 36


def _convolution(inputs: int, outputs: int, size: int, stride: int) -> nn.Module:
    return nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = _convolution(inputs, outputs, 3, outputs // inputs), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = _convolution(outputs, outputs, 3, 1), nn.BatchNorm2d(outputs)
        shortcut = [] if inputs == outputs else [_convolution(inputs, outputs, 1, 2), nn.BatchNorm2d(outputs)]
        self.downsample = nn.Sequential(*shortcut)

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(self.downsample(x) + self.bn2(self.conv2(torch.relu(self.bn1(self.conv1(x))))))


def resnet18() -> nn.Module:
    """Pooled features, with the parts named as in timm's weight files."""
    parts = OrderedDict(conv1=_convolution(3, 64, 7, 2), bn1=nn.BatchNorm2d(64), relu=nn.ReLU())
    parts["maxpool"] = nn.MaxPool2d(3, 2, 1)
    for number, (inputs, outputs) in enumerate(pairwise((64, 64, 128, 256, 512)), 1):
        parts[f"layer{number}"] = nn.Sequential(_Block(inputs, outputs), _Block(outputs, outputs))
    parts["pool"] = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten())
    return nn.Sequential(parts).to(DEVICE, memory_format=torch.channels_last)


def steps(data_dir: Path, steps: int = 1000, side: int = 224) -> Run:
    torch.backends.cudnn.benchmark = True
    backbone, head = resnet18(), nn.Linear(512, 2).to(DEVICE)
    optimiser = torch.optim.SGD(
        [*backbone.parameters(), *head.parameters()], 1e-3, momentum=0.9, nesterov=True, fused=True
    )
    x, y = torch.randint(256, (2048, 64, 64, 3), dtype=torch.uint8, device=DEVICE), torch.rand(2048, 2, device=DEVICE)

    def mix(stacked: Tensor, share: Tensor) -> Tensor:
        return torch.cat([stacked[:BATCH], torch.lerp(stacked[BATCH:], stacked[:BATCH], share)])

    @torch.compile(disable=DEVICE == "cpu")
    def loss(rows: Tensor, share: Tensor) -> Tensor:
        images = nn.functional.interpolate(mix(x[rows] / 255, share).permute(0, 3, 1, 2), side, mode="bilinear")
        with torch.autocast(DEVICE, torch.bfloat16):
            features = backbone(images).float()
        return scr_loss(features, head(features).sigmoid(), mix(y[rows], share), 1e-12, 0.01)

    def run() -> None:
        shares = torch.distributions.Beta(2.0, 2.0).sample((steps,)).to(DEVICE)
        for rows, share in zip(torch.randint(len(x), (steps, 2 * BATCH), device=DEVICE), shares, strict=True):
            optimiser.zero_grad()
            loss(rows, share).backward()
            optimiser.step()
        head.bias.cpu()

    return run
