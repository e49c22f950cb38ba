"""Color, Noisy and Scream dSprites, rendered from the real masks (Matthey et al. 2017)."""

from functools import cache, partial
from pathlib import Path

import numpy as np
from PIL import Image

from experiments.datasets.archives import array_shape, read_rows
from experiments.datasets.image_domains import disjoint_choices, domain_pairs, leave_one_domain_out
from experiments.datasets.sources import Source
from experiments.datasets.tasks import Labelled, Request, Task

OFFICIAL = Source(
    "dsprites/dsprites_ndarray_co1sh3sc6or40x32y32_64x64.npz",
    "https://github.com/google-deepmind/dsprites-dataset/raw/master/dsprites_ndarray_co1sh3sc6or40x32y32_64x64.npz",
)
SUBSET = Source(
    "dsprites/dsprites_subset.npz",
    "https://github.com/colleenjg/neuromatch_ssl_tutorial/raw/main/dsprites/dsprites_subset.npz",
    "32e7cb03fbab06c521df18877073c8d8508877ccecf27d98a9815fa2d4856567",
)
PAINTING = Source("scream/scream.jpg", "https://upload.wikimedia.org/wikipedia/commons/f/f4/The_Scream.jpg")
DOMAINS = ("color", "noisy", "scream")
POOL_ROWS = 40_000


def pairs(request: Request) -> dict[str, Task]:
    return domain_pairs(DOMAINS, partial(_sample, request.data_dir), request)


def generalisation(request: Request) -> dict[str, Task]:
    return leave_one_domain_out(DOMAINS, partial(_sample, request.data_dir), request)


def render(masks: np.ndarray, domain: str, painting: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """uint8 images from boolean masks `(n, side, side)`."""
    rows, side, _ = masks.shape
    sprite = masks[..., None]
    if domain == "color":
        images = sprite * rng.uniform(0.5, 1, (rows, 1, 1, 3)).astype(np.float32)
    elif domain == "noisy":
        images = np.minimum(sprite + rng.random((rows, side, side, 3), np.float32), 1)
    else:
        corners = rng.integers(0, np.array(painting.shape[:2]) - side + 1, (rows, 2))
        crops = np.stack([painting[top : top + side, left : left + side] for top, left in corners])
        background = (crops + rng.random((rows, 1, 1, 3), np.float32)) / 2
        images = np.where(sprite, 1 - background, background)
    return np.rint(255 * images).astype(np.uint8)


def _sample(data_dir: Path | None, wanted: list[tuple[str, int]], rng: np.random.Generator) -> list[Labelled]:
    masks, labels = _masks(data_dir)
    with Image.open(PAINTING.fetch(data_dir)) as picture:
        picture.thumbnail((350, 274))
        painting = np.asarray(picture.convert("RGB"), np.float32) / 255
    choices = disjoint_choices(len(masks), [rows for _, rows in wanted], rng)
    return [
        Labelled(render(masks[rows], domain, painting, rng), labels[rows])
        for (domain, _), rows in zip(wanted, choices, strict=True)
    ]


@cache
def _masks(data_dir: Path | None) -> Labelled:
    """Distinct masks, with scale, x and y in [0, 1]. Symmetric shapes repeat, and a repeat would leak."""
    path = OFFICIAL.local(data_dir) or SUBSET.local(data_dir) or OFFICIAL.fetch(data_dir)
    rows = np.sort(np.random.default_rng(0).permutation(array_shape(path, "imgs")[0])[:POOL_ROWS])
    masks = read_rows(path, "imgs", rows) > 0
    with np.load(path) as file:
        # The official file has an extra first factor, so count from the end.
        labels = (file["latents_values"][rows][:, [-4, -2, -1]] - [0.5, 0, 0]) / [0.5, 1, 1]
    packed = np.packbits(masks.reshape(len(masks), -1), axis=1)
    _, distinct = np.unique(packed.view(f"V{packed.shape[1]}"), return_index=True)
    return Labelled(masks, labels).take(np.sort(distinct))
