"""The weights β and the distribution kernel K_P, as pure functions.

A row x of domain d stands for that domain through Φ_x = Σ_i β_i(x)·K(·, x̃_i), a weighted mean of its
basis examples. All domains' examples sit in one array, and β is zero on the other domains'.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from shift_core.data.domains import TARGET
from shift_core.numerics import exact_dot, squared_distances
from shift_core.types import Array, Params

ATTENTION_WIDTH = 8


class Embedding(NamedTuple):
    """β `(rows, basis)`, and its product with the basis examples' Gram matrix."""

    weights: jax.Array
    projected: jax.Array


def own_basis(domain: Array, basis_domain: Array) -> jax.Array:
    """Which basis examples each row may use: its own domain's, or all if that has none."""
    # Imported here, because predicting from kept programs traces nothing and need not wait for it.
    import chex

    chex.assert_rank([domain, basis_domain], 1)
    own = jnp.asarray(domain)[:, None] == basis_domain
    return own | ~own.any(axis=1, keepdims=True)


def initial_attention(rng: np.random.Generator, inputs: int, domains: int) -> Params:
    """One affine map for all domains and a head for each; the last head is the target's."""

    def uniform(fan_in: int, *shape: int) -> np.ndarray:
        return rng.uniform(-(fan_in**-0.5), fan_in**-0.5, shape)

    return {
        "map": uniform(inputs, inputs, ATTENTION_WIDTH),
        "map_bias": uniform(inputs, ATTENTION_WIDTH),
        "query": uniform(2 * ATTENTION_WIDTH, domains, ATTENTION_WIDTH),
        "key": uniform(2 * ATTENTION_WIDTH, domains, ATTENTION_WIDTH),
        "head_bias": uniform(2 * ATTENTION_WIDTH, domains),
    }


def attention_weights(params: Params, x: Array, domain: Array, basis: Array, basis_domain: Array) -> jax.Array:
    """The authors' β: ELU scores divided by their mean. They sum to the basis size and may be negative."""
    hidden, basis_hidden = (exact_dot(rows, params["map"]) + params["map_bias"] for rows in (x, basis))
    query, key, bias = (jnp.asarray(params[name]) for name in ("query", "key", "head_bias"))
    row_scores = jnp.sum(hidden * query[domain], axis=1) + bias[domain]
    scores = jax.nn.elu(row_scores[:, None] + jnp.sum(basis_hidden * key[basis_domain], axis=1))
    own = own_basis(domain, basis_domain)
    return scores * own / jnp.mean(scores, axis=1, where=own, keepdims=True)


def neighbour_weights(
    x: Array, domain: Array, basis: Array, basis_domain: Array, sharpness: Array | float
) -> jax.Array:
    """β as a softmax over minus the mean squared difference from each basis example."""
    distances = squared_distances(basis, x).T / x.shape[1]
    return jax.nn.softmax(-sharpness * distances, where=own_basis(domain, basis_domain))


def embed(weights: Array, basis_gram: Array, unit: bool = False) -> Embedding:
    """With `unit`, scale each Φ_x to length one, so that K_P is a correlation."""
    projected = exact_dot(weights, basis_gram)
    scale = jax.lax.rsqrt(jnp.sum(weights * projected, axis=1, keepdims=True) + 1e-30) if unit else 1
    return Embedding(jnp.asarray(weights * scale), projected * scale)


def distribution_kernel(a: Embedding, b: Embedding) -> jax.Array:
    """K_P(x, x') = β(x)ᵀ K(X̃, X̃) β(x'). A gradient through `a` alone does not pass the costly product with K."""
    return exact_dot(a.weights, b.projected.T)


def choose_basis(domain: np.ndarray, labelled: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Up to `size` target rows, unlabelled ones if there are any, and `size` rows spread evenly over the sources."""
    in_target = domain == TARGET
    spare = in_target & ~labelled
    target = rng.permutation(np.flatnonzero(spare if spare.any() else in_target))[:size]
    source = rng.permutation(np.flatnonzero(~in_target))
    source = source[np.argsort(domain[source], kind="stable")]
    place_in_domain = np.arange(len(source)) - np.searchsorted(domain[source], domain[source])
    return np.r_[source[np.argsort(place_in_domain, kind="stable")[:size]], target]
