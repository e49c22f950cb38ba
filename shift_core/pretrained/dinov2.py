"""The DINOv2 vision transformer (Oquab et al. 2023), for inference. No relation to Wu et al.'s DINO."""

from collections.abc import Iterator, Mapping

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from shift_core.numerics import exact_dot
from shift_core.training.compiled import compiled

PATCH = 14
HEAD_WIDTH = 64
_IMAGENET_MEAN, _IMAGENET_STD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)

# Arrays under the names that Hugging Face's `Dinov2Model` gives them.
Tensors = Mapping[str, np.ndarray]


class Dinov2(nnx.Module):
    """The first `depth` blocks of the network, for square images of `side` pixels."""

    def __init__(self, tensors: Tensors, side: int, depth: int) -> None:
        self.embedding = _Embedding(tensors, side // PATCH)
        self.blocks = nnx.List(_Block(tensors, f"encoder.layer.{number}") for number in range(depth))

    def __call__(self, images: np.ndarray) -> Iterator[jax.Array]:
        """From RGB values between 0 and 1, each block's tokens: the class token, then the patches by rows."""
        tokens = _apply(self.embedding, images)
        for block in self.blocks:
            tokens = _apply(block, tokens)
            yield tokens


@compiled
def _apply(part: "_Embedding | _Block", x: jax.Array) -> jax.Array:
    """The blocks differ only in their weights, so one compilation serves them all."""
    return part(x)


class _Linear(nnx.Module):
    def __init__(self, tensors: Tensors, *names: str) -> None:
        """Several layers with one input become one, with their outputs side by side."""
        weight, bias = (np.concatenate([tensors[f"{name}.{part}"] for name in names]) for part in ("weight", "bias"))
        self.kernel, self.bias = nnx.Param(jnp.asarray(weight.reshape(len(weight), -1).T)), nnx.Param(jnp.asarray(bias))

    def __call__(self, x: jax.Array) -> jax.Array:
        return exact_dot(x, self.kernel[...]) + self.bias[...]


class _LayerNorm(nnx.Module):
    def __init__(self, tensors: Tensors, name: str) -> None:
        self.scale, self.bias = (nnx.Param(jnp.asarray(tensors[f"{name}.{part}"])) for part in ("weight", "bias"))

    def __call__(self, x: jax.Array) -> jax.Array:
        return jax.nn.standardize(x, epsilon=1e-6) * self.scale[...] + self.bias[...]


class _Embedding(nnx.Module):
    def __init__(self, tensors: Tensors, grid: int) -> None:
        self.projection = _Linear(tensors, "embeddings.patch_embeddings.projection")
        positions = tensors["embeddings.position_embeddings"][0]
        trained = round((len(positions) - 1) ** 0.5)
        resize = _bicubic(trained, grid)
        resized = np.kron(resize, resize) @ positions[1:]
        self.positions = nnx.Param(jnp.asarray(resized, jnp.float32))
        self.class_token = nnx.Param(jnp.asarray(tensors["embeddings.cls_token"] + positions[0]))

    def __call__(self, images: jax.Array) -> jax.Array:
        rows, grid = len(images), images.shape[1] // PATCH
        patches = ((images - _IMAGENET_MEAN) / _IMAGENET_STD).reshape(rows, grid, PATCH, grid, PATCH, 3)
        tokens = self.projection(patches.transpose(0, 1, 3, 5, 2, 4).reshape(rows, grid**2, -1)) + self.positions[...]
        return jnp.concatenate([jnp.repeat(self.class_token[...], rows, axis=0), tokens], axis=1)


class _Block(nnx.Module):
    def __init__(self, tensors: Tensors, name: str) -> None:
        self.attention_norm, self.mlp_norm = (_LayerNorm(tensors, f"{name}.norm{k}") for k in (1, 2))
        self.attend = _Linear(tensors, *(f"{name}.attention.attention.{part}" for part in ("query", "key", "value")))
        self.combine = _Linear(tensors, f"{name}.attention.output.dense")
        self.widen, self.narrow = (_Linear(tensors, f"{name}.mlp.fc{k}") for k in (1, 2))
        self.attention_gain, self.mlp_gain = (
            nnx.Param(jnp.asarray(tensors[f"{name}.layer_scale{k}.lambda1"])) for k in (1, 2)
        )

    def __call__(self, tokens: jax.Array) -> jax.Array:
        heads = self.attend(self.attention_norm(tokens)).reshape(*tokens.shape[:2], 3, -1, HEAD_WIDTH)
        query, key, value = heads.transpose(2, 0, 3, 1, 4)
        attended = exact_dot(jax.nn.softmax(exact_dot(query, key.mT) / HEAD_WIDTH**0.5), value)
        tokens += self.attention_gain[...] * self.combine(attended.transpose(0, 2, 1, 3).reshape(tokens.shape))
        hidden = jax.nn.gelu(self.widen(self.mlp_norm(tokens)), approximate=False)
        return tokens + self.mlp_gain[...] * self.narrow(hidden)


def _bicubic(old: int, new: int) -> np.ndarray:
    """PyTorch's interpolation as a matrix `(new, old)`. Its cubic has a = -0.75, where jax.image's has -0.5."""
    a = -0.75
    centres = (np.arange(new) + 0.5) * old / new - 0.5
    taps = np.floor(centres).astype(int)[:, None] + np.arange(-1, 3)
    gap = np.abs(centres[:, None] - taps)
    weights = np.where(gap <= 1, ((a + 2) * gap - a - 3) * gap**2 + 1, a * (((gap - 5) * gap + 8) * gap - 4))
    return np.einsum("nt,nto->no", weights, np.eye(old)[taps.clip(0, old - 1)])
