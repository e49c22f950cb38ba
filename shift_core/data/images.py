"""A column of image paths as features."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from shift_core.data.image_files import check_files, read_batches
from shift_core.data.pixels import colour_and_contrast
from shift_core.numerics import reciprocal
from shift_core.pretrained.features import SIDE, PretrainedFeatures
from shift_core.pretrained.weights import Weights, WeightsSetting
from shift_core.storage.schema import storable
from shift_core.training.padding import map_blocks

POOLED_SIDE = 16
MAX_FITTING_IMAGES = 2048


@storable("image_features")
@dataclass(frozen=True)
class ImageFeatures:
    """Groups of features, of the given `sizes`: colour and contrast, then one for each pretrained block.

    A group's features share one scale, which gives them a mean variance of 1.
    """

    side: int
    pooled_side: int
    pretrained: PretrainedFeatures | None
    sizes: list[int]
    centre: np.ndarray
    gain: np.ndarray

    @classmethod
    def fit(cls, column: pd.Series, weights: WeightsSetting = "auto") -> "ImageFeatures":
        check_files(column)
        sample = column.iloc[:: 1 + len(column) // MAX_FITTING_IMAGES]
        found = Weights.find(weights)
        pretrained = PretrainedFeatures.fit(read_batches(sample, SIDE), found) if found else None
        groups = _describe(sample, SIDE, POOLED_SIDE, pretrained)
        sizes = [group.shape[1] for group in groups]
        gain = reciprocal(np.array([np.sqrt(group.var(axis=0).mean()) for group in groups]), 1e-6)
        return cls(SIDE, POOLED_SIDE, pretrained, sizes, np.hstack(groups).mean(axis=0), np.repeat(gain, sizes))

    @property
    def width(self) -> int:
        return len(self.centre)

    @property
    def n_pixel_groups(self) -> int:
        return len(self.sizes) - (len(self.pretrained.blocks) if self.pretrained else 0)

    def __str__(self) -> str:
        return f"images, with features from {self.pretrained.weights.name}" if self.pretrained else "images, as pixels"

    def __call__(self, column: pd.Series) -> np.ndarray:
        return (np.hstack(_describe(column, self.side, self.pooled_side, self.pretrained)) - self.centre) * self.gain


def _describe(
    column: pd.Series, side: int, pooled_side: int, pretrained: PretrainedFeatures | None
) -> list[np.ndarray]:
    batches = [
        map_blocks(partial(colour_and_contrast, side=pooled_side), images, 64)
        + (pretrained(images) if pretrained else [])
        for images in read_batches(column, side)
    ]
    return [np.concatenate(group, dtype=float) for group in zip(*batches, strict=True)]
