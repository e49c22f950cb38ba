"""The blocks of features that a kernel takes from images, whether those came as an array or as a column of paths."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from dino.features.pixels import ColourAndContrast
from shift_core.data.images import MAX_FITTING_IMAGES
from shift_core.data.inputs import InputEncoder
from shift_core.pretrained.features import PretrainedFeatures
from shift_core.pretrained.weights import Weights, WeightsSetting
from shift_core.storage.schema import storable

# A larger array would keep a CPU busy for many minutes, and has rows enough to train a network of its own.
MAX_ROWS_FOR_DEFAULT_WEIGHTS = 10_000
IMAGES_AT_ONCE = 256


@storable("gp.image_columns")
@dataclass(frozen=True)
class ImageColumns:
    """Where the blocks start and stop among an encoded table's features."""

    spans: list[tuple[int, int]]

    def __call__(self, x: np.ndarray) -> list[np.ndarray]:
        return [x[:, start:stop] for start, stop in self.spans]


@storable("gp.pretrained_images")
@dataclass(frozen=True)
class PretrainedImages:
    """An array's `pixels`, then its pretrained features. `spread` and `centre` undo the encoder's scaling."""

    pixels: ColourAndContrast | None
    features: PretrainedFeatures
    spread: np.ndarray
    centre: np.ndarray

    def __call__(self, x: np.ndarray) -> list[np.ndarray]:
        batches = [self.features(images * self.spread + self.centre) for images in _batches(x)]
        blocks = [np.concatenate(block, dtype=float) for block in zip(*batches, strict=True)]
        return self.pixels(x) + blocks if self.pixels else blocks


def has_images(encoder: InputEncoder) -> bool:
    return len(encoder.shape) == 3 if encoder.table is None else bool(encoder.table.images)


def pretrained_weights(x: np.ndarray, encoder: InputEncoder, setting: WeightsSetting) -> Weights | None:
    """The weights that these rows would be described with. A table's were chosen when it was encoded."""
    if setting is None or not has_images(encoder):
        return None
    if encoder.table is not None:
        return next((own.pretrained.weights for own in encoder.table.images.values() if own.pretrained), None)
    is_too_large = setting == "auto" and len(x) > MAX_ROWS_FOR_DEFAULT_WEIGHTS
    return None if is_too_large or x.shape[-1] not in (1, 3) else Weights.find(setting)


def image_blocks(
    x: np.ndarray, encoder: InputEncoder, side: int, setting: WeightsSetting, with_pixels: bool = True
) -> Callable[[np.ndarray], list[np.ndarray]] | None:
    """None if there are no images. Without pretrained weights, the blocks are the pixels' in any case."""
    if not has_images(encoder):
        return None
    weights = pretrained_weights(x, encoder, setting)
    if encoder.table is None:
        if weights is None:
            return ColourAndContrast(side)
        sample = x[:: 1 + len(x) // MAX_FITTING_IMAGES]
        features = PretrainedFeatures.fit((own * encoder.spread + encoder.centre for own in _batches(sample)), weights)
        return PretrainedImages(
            ColourAndContrast(side) if with_pixels else None, features, encoder.spread, encoder.centre
        )
    spans = []
    for position, images in encoder.table.images.items():
        start = np.argmax(encoder.table.origin == position)
        own = list(pairwise(np.cumsum([start, *images.sizes]).tolist()))
        pixels, pretrained = own[: images.n_pixel_groups], own[images.n_pixel_groups :]
        spans += pixels if weights is None else pixels * with_pixels + pretrained
    return ImageColumns(spans)


def _batches(x: np.ndarray) -> list[np.ndarray]:
    """Fewer at a time if the images are large."""
    rows = int(np.clip(2**23 // x[0].size, 1, IMAGES_AT_ONCE))
    return [x[start : start + rows] for start in range(0, len(x), rows)]
