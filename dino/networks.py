"""Finite-width networks: the distribution-informed f(x)·g(P|x), and the plain one that TL-NTK starts from."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from dino.distribution import ATTENTION_WIDTH, own_basis
from shift_core.numerics import as_float
from shift_core.storage.schema import storable
from shift_core.training.compiled import compiled, watch
from shift_core.training.loop import Members, over_members
from shift_core.training.networks import columns, functional
from shift_core.training.networks.convnet import ConvNet
from shift_core.training.networks.layers import dense
from shift_core.training.networks.mlp import MLP
from shift_core.training.padding import map_blocks
from shift_core.types import Array, Params

BACKBONES: functional.Backbones = {"mlp": MLP, "convnet": ConvNet}
watch(BACKBONES)


class DistributionInformed(nnx.Module):
    """f is a backbone φ with a linear head, and g = 1 + ⟨w, Σ_i β_i(x)·φ(x̃_i)⟩ over the domain's basis examples.

    β is an attention softmax. w starts at zero, so the network starts as the plain f.
    """

    def __init__(self, network: "FiniteNetwork", rngs: nnx.Rngs) -> None:
        self.backbone = functional.build_backbone(network.model, BACKBONES, network.input_shape, rngs)
        features = functional.feature_count(self.backbone, network.input_shape)
        self.columns = network.input_shape[0]
        self.head = dense(features, network.outputs, rngs)
        if network.informed:
            self.query, self.key = dense(features, ATTENTION_WIDTH, rngs), dense(features, ATTENTION_WIDTH, rngs)
            self.read_out = nnx.Param(jnp.zeros((features, network.outputs)))

    def embed(self, x: Array) -> jax.Array:
        if x.ndim == 2:
            x = jnp.pad(x, ((0, 0), (0, self.columns - x.shape[1])))
        return self.backbone(as_float(x))

    def __call__(self, features: jax.Array, domain: Array, basis_features: jax.Array, basis_domain: Array) -> jax.Array:
        if not hasattr(self, "read_out"):
            return self.head(features)
        scores = self.query(features) @ self.key(basis_features).T / ATTENTION_WIDTH**0.5
        weights = jax.nn.softmax(scores, where=own_basis(domain, basis_domain))
        return self.head(features) * (1 + weights @ basis_features @ self.read_out[...] / features.shape[1] ** 0.5)


@storable("dino_train.network")
@dataclass(frozen=True)
class FiniteNetwork:
    model: Any
    input_shape: tuple[int, ...]
    outputs: int
    informed: bool
    fingerprint: str

    @classmethod
    def for_rows(cls, model: Any, x: np.ndarray, outputs: int, informed: bool) -> "FiniteNetwork":
        if model is None:
            model = "convnet" if x.ndim == 4 else "mlp"
        return cls(model, columns.padded_shape(model, x.shape[1:]), outputs, informed, functional.fingerprint(model))

    def __call__(self, rngs: nnx.Rngs) -> DistributionInformed:
        return DistributionInformed(self, rngs)

    def pad(self, x: np.ndarray) -> np.ndarray:
        return columns.to_shape(x, self.input_shape)

    def initialise(self, seeds: np.ndarray, row_shape: tuple[int, ...] | None = None) -> Members:
        """For rows of this shape before `pad`."""
        params, statistics = functional.initial_values(self, seeds)
        return Members(columns.ignoring_padding(params, row_shape or self.input_shape, self.input_shape), statistics)

    def bind(self, values: Params, key: jax.Array | None = None) -> DistributionInformed:
        module = self(nnx.Rngs(0 if key is None else key))
        return functional.with_values(module, values, training=key is not None)

    def embed(self, values: Params, x: np.ndarray) -> np.ndarray:
        """Backbone features `(rows, members, features)`."""
        return map_blocks(partial(_embed, self, values), self.pad(x), 256)

    def predict(self, values: Params, basis: tuple[Array, Array], x: np.ndarray, domain: np.ndarray) -> np.ndarray:
        """Predictions `(rows, members, outputs)`, given the basis examples' `embed` and their domains."""
        return map_blocks(partial(_predict, self, values, basis), (self.pad(x), domain), 256)


@compiled(static_argnums=0)
def _embed(network: FiniteNetwork, values: Params, x: np.ndarray) -> jax.Array:
    return over_members(lambda own: network.bind(own).embed(x), values).swapaxes(0, 1)


@compiled(static_argnums=0)
def _predict(
    network: FiniteNetwork, values: Params, basis: tuple[Array, Array], rows: tuple[Array, Array]
) -> jax.Array:
    def one(own: Params, basis_features: jax.Array) -> jax.Array:
        module = network.bind(own)
        return module(module.embed(rows[0]), rows[1], basis_features, basis[1])

    return over_members(one, values, basis[0].swapaxes(0, 1)).swapaxes(0, 1)
