"""Images and windows as flat vectors."""

from dataclasses import dataclass
from functools import partial

import jax
import numpy as np

from shift_core.data.pixels import colour_and_contrast, pool
from shift_core.storage.schema import storable
from shift_core.training.padding import map_blocks


@storable("gp.pooled_pixels")
@dataclass(frozen=True)
class Pooled:
    """Images averaged down to at most `side` pixels a side; other rows just flattened."""

    side: int

    def shape(self, row_shape: tuple[int, ...]) -> tuple[int, ...]:
        return (
            jax.eval_shape(partial(pool, side=self.side), np.zeros((1, *row_shape))).shape[1:]
            if len(row_shape) == 3
            else row_shape
        )

    def __call__(self, x: np.ndarray) -> np.ndarray:
        if x.ndim == 4:
            x = map_blocks(partial(pool, side=self.side), x, 256)
        return np.asarray(x / 255 if x.dtype == np.uint8 else x, float).reshape(len(x), -1)


@storable("gp.image_features")
@dataclass(frozen=True)
class ColourAndContrast:
    """The colour and contrast of an array of images."""

    side: int

    def __call__(self, x: np.ndarray) -> list[np.ndarray]:
        return [own.astype(float) for own in map_blocks(partial(colour_and_contrast, side=self.side), x, 256)]
