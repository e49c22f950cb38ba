"""ResNet-18 (He et al. 2016), with its parts named as in timm so that weights map one to one."""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import safetensors.numpy
from flax import nnx

from scr_jax.models.convolution import Convolution
from scr_jax.models.pooling import max_pool
from shift_core.training.networks.layers import Mix, no_mix

_IMAGENET_MEAN, _IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_NORM_PARTS = {"weight": "scale", "bias": "bias", "running_mean": "mean", "running_var": "var"}


def _convolution(inputs: int, outputs: int, size: int, stride: int, rngs: nnx.Rngs) -> Convolution:
    start = nnx.initializers.variance_scaling(2.0, "fan_out", "normal")
    return Convolution((size, size, inputs, outputs), start, rngs, stride, padding=size // 2)


def _norm(channels: int, dtype: str, rngs: nnx.Rngs) -> nnx.BatchNorm:
    return nnx.BatchNorm(channels, momentum=0.9, dtype=dtype, rngs=rngs)


class Block(nnx.Module):
    def __init__(self, inputs: int, outputs: int, dtype: str, rngs: nnx.Rngs) -> None:
        stride = outputs // inputs
        self.conv1, self.bn1 = _convolution(inputs, outputs, 3, stride, rngs), _norm(outputs, dtype, rngs)
        self.conv2, self.bn2 = _convolution(outputs, outputs, 3, 1, rngs), _norm(outputs, dtype, rngs)
        self.downsample = nnx.List(
            [_convolution(inputs, outputs, 1, stride, rngs), _norm(outputs, dtype, rngs)] if stride > 1 else []
        )

    def __call__(self, x: jax.Array) -> jax.Array:
        residual = self.bn2(self.conv2(nnx.relu(self.bn1(self.conv1(x)))))
        for layer in self.downsample:
            x = layer(x)
        return nnx.relu(x + residual)


class ResNet18(nnx.Module):
    """Pooled features of images in [0, 1], resized to `side` if given. Mixing follows the last stage.

    On an accelerator the layers compute in bfloat16 unless `dtype` says otherwise.
    """

    frozen = ("conv1", "bn1", "layer1", "layer2", "layer3")

    def __init__(
        self, input_shape: tuple[int, ...], rngs: nnx.Rngs, side: int | None = None, dtype: str | None = None
    ) -> None:
        if len(input_shape) != 3 or input_shape[2] not in (1, 3):
            raise ValueError(f"ResNet-18 needs images (height, width, 1 or 3 channels); got {input_shape}.")
        self.side = side
        self.dtype = dtype or ("float32" if jax.default_backend() == "cpu" else "bfloat16")
        self.conv1 = _convolution(3, 64, 7, 2, rngs)
        self.bn1 = _norm(64, self.dtype, rngs)
        self.layer1, self.layer2, self.layer3, self.layer4 = (
            nnx.List([Block(inputs, outputs, self.dtype, rngs), Block(outputs, outputs, self.dtype, rngs)])
            for inputs, outputs in ((64, 64), (64, 128), (128, 256), (256, 512))
        )

    def __call__(self, x: jax.Array, mix: Mix = no_mix) -> jax.Array:
        x = ((x - jnp.array(_IMAGENET_MEAN)) / jnp.array(_IMAGENET_STD)).astype(self.dtype)
        if self.side:
            x = jax.image.resize(x, (len(x), self.side, self.side, 3), "bilinear")
        x = nnx.relu(max_pool(self.bn1(self.conv1(x))))
        for block in (*self.layer1, *self.layer2, *self.layer3, *self.layer4):
            x = block(x)
        return mix(x.mean(axis=(1, 2), dtype=jnp.float32))


def pretrained_values(source: str) -> dict[str, np.ndarray]:
    """The variables of `ResNet18` from `model.safetensors` in a folder or a Hugging Face repository."""
    values = {}
    for name, array in safetensors.numpy.load_file(weights_file(source)).items():
        layer, _, part = name.rpartition(".")
        if array.ndim == 4:
            values[f"{layer}.kernel"] = array.transpose(2, 3, 1, 0)
        elif layer != "fc" and part in _NORM_PARTS:
            values[f"{layer}.{_NORM_PARTS[part]}"] = array
    return values


def weights_file(source: str) -> str:
    if Path(source).is_dir():
        return str(Path(source, "model.safetensors"))
    import huggingface_hub

    try:
        return huggingface_hub.hf_hub_download(source, "model.safetensors")
    except (OSError, ValueError) as error:
        raise OSError(
            f"{source!r} is not a folder, and https://huggingface.co/{source}/resolve/main/model.safetensors "
            "could not be fetched. Put that file in a folder and give the folder as `weights`."
        ) from error
