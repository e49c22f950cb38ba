"""Images as the frozen network sees them: its patch tokens at several depths, pooled on a coarse grid."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import safetensors
import safetensors.numpy

from shift_core.data.memo import ArrayMemo
from shift_core.numerics import reciprocal
from shift_core.pretrained.weights import Weights
from shift_core.storage.schema import storable
from shift_core.training.padding import pad_rows

if TYPE_CHECKING:
    from shift_core.pretrained.dinov2 import Dinov2

SIDE = 112
GRID = 3
BLOCKS = (3, 6, 9, 12)
COMPONENTS = 64
IMAGES_AT_ONCE = 16
_pooled_tokens = ArrayMemo(2**30)


@storable("pretrained_features")
@dataclass(frozen=True)
class PretrainedFeatures:
    """For each of `blocks`, `axes` holds the directions in which the training images' pooled tokens vary most."""

    weights: Weights
    side: int
    grid: int
    blocks: tuple[int, ...]
    axes: list[np.ndarray]

    @classmethod
    def fit(cls, batches: Iterable[np.ndarray], weights: Weights) -> "PretrainedFeatures":
        unfitted = cls(weights, SIDE, GRID, BLOCKS, [])
        tokens = np.concatenate([unfitted._tokens(images) for images in batches], axis=1)
        return replace(unfitted, axes=[_principal_axes(own) for own in tokens])

    def __call__(self, images: np.ndarray) -> list[np.ndarray]:
        """A matrix for each block, from grey or RGB images `(n, height, width, channels)` of any size and range."""
        pairs = zip(self._tokens(images), self.axes, strict=True)
        return [(tokens @ axes).reshape(len(images), -1) for tokens, axes in pairs]

    def _tokens(self, images: np.ndarray) -> np.ndarray:
        """`(blocks, images, cells, channels)`. The network sees an image only the first time that it comes."""
        file = self.weights.file()
        stretched = [_stretch(image) for image in images]
        setting = (self.weights.sha256, self.side, self.grid, self.blocks, images.shape[1:])
        keys = [(setting, hashlib.sha256(image.tobytes()).digest()) for image in stretched]
        known = {key: tokens for key in keys if (tokens := _pooled_tokens.get(key)) is not None}
        new = list({key: image for key, image in zip(keys, stretched, strict=True) if key not in known}.items())
        for start in range(0, len(new), IMAGES_AT_ONCE):
            batch = dict(new[start : start + IMAGES_AT_ONCE])
            for key, tokens in zip(batch, self._run(file, list(batch.values())), strict=True):
                known[key] = _pooled_tokens.put(key, tokens)
        return np.stack([known[key] for key in keys], axis=1, dtype=np.float32)

    def _run(self, file: Path, images: list[np.ndarray]) -> np.ndarray:
        network = _network(file, self.weights.sha256, self.side, max(self.blocks))
        resized = np.stack([_resize(image, self.side) for image in images])
        outputs = enumerate(network(pad_rows(resized, 1 if len(images) == 1 else IMAGES_AT_ONCE)), 1)
        pooled = [_pool(np.asarray(tokens)[:, 1:], self.grid) for block, tokens in outputs if block in self.blocks]
        return np.stack(pooled, axis=1)[: len(images)]


@lru_cache(maxsize=1)
def _network(file: Path, sha256: str, side: int, depth: int) -> "Dinov2":
    from shift_core.pretrained.dinov2 import Dinov2

    try:
        return Dinov2(safetensors.numpy.load_file(file), side, depth)
    except (KeyError, safetensors.SafetensorError) as error:
        raise ValueError(f"{file} is damaged, or does not hold DINOv2's weights ({error!r}).") from error


def _stretch(image: np.ndarray) -> np.ndarray:
    """Each image fills 0 to 255, so that a dim one, or 12 bits in a 16-bit file, looks like a photograph."""
    values = np.asarray(image, float) - image.min()
    # Rounding just off the half keeps whole-numbered pixels clear of ties, which float error would break either way.
    return np.ascontiguousarray(values * (255 / (values.max() or 1)) + 0.499, np.uint8)


def _resize(image: np.ndarray, side: int) -> np.ndarray:
    from PIL import Image

    rgb = Image.fromarray(np.broadcast_to(image, (*image.shape[:2], 3)))
    return np.asarray(rgb.resize((side, side), Image.Resampling.BICUBIC), np.float32) / 255


def _pool(patches: np.ndarray, grid: int) -> np.ndarray:
    """The mean standardised token in each cell. A patch that straddles two cells counts in both, by area."""
    across = round(patches.shape[1] ** 0.5)
    area = np.repeat(np.eye(across, dtype=np.float32), grid, axis=0).reshape(grid, across, across).mean(axis=1)
    centred = patches - patches.mean(axis=-1, keepdims=True)
    return np.kron(area, area) @ (centred / np.sqrt(centred.var(axis=-1, keepdims=True) + 1e-6))


def _principal_axes(tokens: np.ndarray) -> np.ndarray:
    """Channels are standardised first, since a few of a transformer's are far larger than the rest."""
    cells = (tokens - tokens.mean(axis=0, dtype=float)).reshape(-1, tokens.shape[-1])
    gain = reciprocal(cells.std(axis=0), 1e-6)
    cells *= gain
    directions = np.linalg.eigh(cells.T @ cells)[1][:, ::-1]
    return (gain[:, None] * directions[:, :COMPONENTS]).astype(np.float32)
