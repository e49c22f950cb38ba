"""RCF-MNIST (Yao et al. 2022): the rotation of Fashion-MNIST images, whose colour misleads at test time."""

import gzip
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from experiments.datasets.sources import Source
from experiments.datasets.tasks import Labelled, Request, Split, Task, three_way

IMAGES = Source(
    "fashion_mnist/train-images-idx3-ubyte.gz",
    "https://github.com/zalandoresearch/fashion-mnist/raw/master/data/fashion/train-images-idx3-ubyte.gz",
    "md5:8d4fb7e6c68d591d4c3dfef9ec88bf0d",
)
DEBIAN_IMAGES = Path("/usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz")
_HEADER_BYTES, _SIDE = 16, 28
USUAL_COLOUR_SHARE = 0.8
INK_LEVEL = 5


def tasks(request: Request) -> dict[str, Task]:
    path = IMAGES.local(request.data_dir) or (
        DEBIAN_IMAGES if DEBIAN_IMAGES.is_file() else IMAGES.fetch(request.data_dir)
    )
    images = np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=_HEADER_BYTES).reshape(-1, _SIDE, _SIDE)
    return {"rcf_mnist": partial(_split, images)}


def _split(images: np.ndarray, rng: np.random.Generator) -> Split:
    """The split is 4:1:1. The groups are the usual and the reversed colouring."""
    sixth = rng.permutation(len(images)) * 6 // len(images)
    validate, test = sixth == 4, sixth == 5
    turn, usual = rng.random(len(images)), rng.random(len(images)) < USUAL_COLOUR_SHARE
    red = np.where(validate, rng.random(len(images)), np.where(usual != test, turn, 1 - turn))
    rotated = np.stack(
        [np.asarray(Image.fromarray(image).rotate(360 * own)) for image, own in zip(images, turn, strict=True)]
    )[..., None]
    tint = np.stack([red, 0 * red, 1 - red], axis=1)[:, None, None].astype(np.float32)
    coloured = np.where(rotated > INK_LEVEL, np.rint(rotated * tint).astype(np.uint8), rotated)
    return three_way(Labelled(coloured, turn), sixth < 4, validate, test, 1 + usual)
