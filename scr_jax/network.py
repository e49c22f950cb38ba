"""A backbone with a linear head, as pure functions that are compiled once per architecture."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from scr_jax.models import MODELS
from scr_jax.models.resnet import pretrained_values
from scr_jax.trend import Trend
from shift_core.numerics import as_float
from shift_core.storage.schema import storable
from shift_core.training.compiled import compiled
from shift_core.training.loop import over_members
from shift_core.training.networks import columns, functional
from shift_core.training.networks.layers import Mix, dense, no_mix
from shift_core.training.padding import map_blocks
from shift_core.types import Array, Params


class Regressor(nnx.Module):
    def __init__(self, network: "Network", rngs: nnx.Rngs) -> None:
        registry = {name: partial(model, **dict(network.options)) for name, model in MODELS.items()}
        self.backbone = functional.build_backbone(network.model, registry, network.input_shape, rngs)
        self.head = dense(functional.feature_count(self.backbone, network.input_shape), network.outputs, rngs)
        self.trend = Trend(network.input_shape[0], network.outputs) if network.has_trend else None
        self.sigmoid = network.sigmoid
        if self.sigmoid:
            self.head.kernel[...] = 0.01 * jax.random.normal(rngs.params(), self.head.kernel.shape)
            self.head.bias = nnx.Param(jnp.zeros(network.outputs))

    def __call__(
        self, x: Array, mix: Mix = no_mix, mix_at: str = "input", adjust: Callable[[jax.Array], jax.Array] = no_mix
    ) -> tuple[jax.Array, jax.Array]:
        """Features and predictions. A backbone with no hidden mixing point has its input mixed."""
        x = as_float(x)
        hidden = mix_at == "hidden" and functional.can_mix(self.backbone)
        features = self.backbone(x, mix=mix) if hidden else self.backbone(mix(x))
        predictions = self.head(adjust(features))
        if self.trend is not None:
            predictions = mix(self.trend(x)) + self.trend.residual[...] * predictions
        if hasattr(self.backbone, "shortcut") and x.shape[-1] == predictions.shape[-1]:
            predictions += self.backbone.shortcut(mix(x))
        return features, nnx.sigmoid(predictions) if self.sigmoid else predictions


@storable("scr.network")
@dataclass(frozen=True)
class Network:
    model: Any
    options: tuple[tuple[str, Any], ...]
    input_shape: tuple[int, ...]
    outputs: int
    sigmoid: bool
    fingerprint: str = ""
    has_trend: bool = False

    @classmethod
    def for_rows(cls, model: Any, options: Mapping[str, Any], x: np.ndarray, outputs: int, sigmoid: bool) -> "Network":
        hashable = tuple((name, tuple(value) if isinstance(value, list) else value) for name, value in options.items())
        shape = columns.padded_shape(model, x.shape[1:])
        return cls(model, hashable, shape, outputs, sigmoid, functional.fingerprint(model))

    def __call__(self, rngs: nnx.Rngs) -> Regressor:
        return Regressor(self, rngs)

    def bind(self, values: Params, key: jax.Array | None = None) -> Regressor:
        """The module with these values; in training mode if given a key for its dropout."""
        module = self(nnx.Rngs(0 if key is None else key))
        return functional.with_values(module, values, training=key is not None)

    @property
    def outline(self) -> Regressor:
        """The module with shapes in place of values."""
        return nnx.eval_shape(lambda: self(nnx.Rngs(0)))

    @property
    def is_convolutional(self) -> bool:
        return functional.is_convolutional(self)

    @property
    def frozen(self) -> tuple[str, ...]:
        """How the names of the parameters that fine-tuning leaves alone begin."""
        return tuple(_frozen(self))

    def pad(self, x: np.ndarray) -> np.ndarray:
        return columns.to_shape(x, self.input_shape)

    def initialise(
        self, seeds: np.ndarray, weights: str | None, row_shape: tuple[int, ...] | None = None
    ) -> tuple[Params, Params]:
        """Parameters and statistics, with a leading axis over the seeds, for rows of this shape before `pad`."""
        params, statistics = functional.initial_values(self, seeds)
        groups = columns.ignoring_padding(params, row_shape or self.input_shape, self.input_shape), statistics
        for short_name, array in (pretrained_values(weights) if weights else {}).items():
            name = f"backbone.{short_name}"
            group = next((group for group in groups if name in group and group[name].shape[1:] == array.shape), None)
            if group is None:
                raise ValueError(
                    f"The weights {weights!r} do not fit this model: it has no {short_name} of {array.shape}."
                )
            group[name] = np.repeat(array[None].astype(np.float32), len(seeds), axis=0)
        return groups

    def predict(self, values: Params, x: np.ndarray) -> np.ndarray:
        """Predictions `(rows, members, outputs)`."""
        return self._in_blocks(1, values, x)

    def features(self, values: Params, x: np.ndarray) -> np.ndarray:
        """Features `(rows, members, features)`."""
        return self._in_blocks(0, values, x)

    def _in_blocks(self, output: int, values: Params, x: np.ndarray) -> np.ndarray:
        largest = 512 if x.ndim == 2 else 128
        if len(x) > largest:
            values = jax.device_put(values)
        return map_blocks(partial(_forward, self, output, values), self.pad(x), largest)


@compiled(static_argnums=0)
def _frozen(network: Network) -> dict[str, None]:
    """The answer is in the keys. As a compiled function it is kept, so the next process builds no module."""
    return {f"backbone.{name}.": None for name in getattr(network(nnx.Rngs(0)).backbone, "frozen", ())}


@compiled(static_argnums=(0, 1))
def _forward(network: Network, output: int, values: Params, x: np.ndarray) -> jax.Array:
    return over_members(lambda own: network.bind(own)(x)[output], values).swapaxes(0, 1)
