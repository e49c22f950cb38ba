"""MMD-NTK: the distance between two domains as a network's gradients see it, and the error bound built on it."""

from collections.abc import Callable
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp

from shift_core.numerics import safe_sqrt
from shift_core.types import Array, PyTree, Scalar


def empirical_mmd_ntk(
    apply: Callable[[PyTree, PyTree], jax.Array], params: PyTree, source: PyTree, target: PyTree
) -> jax.Array:
    """MMD² = ‖∇(mean_source f − mean_target f)‖², summed over the outputs.

    That equals the Gram form under the empirical NTK, but takes one reverse pass per output and no
    per-example Jacobians. It can be differentiated.

    Args:
        apply: `apply(params, rows)` gives `(rows,)` or `(rows, outputs)`.
        params: The network's parameters.
        source: A batch of source rows.
        target: A batch of target rows, of any size.
    """
    gap, pull_back = jax.vjp(lambda own: jnp.ravel(apply(own, source).mean(0) - apply(own, target).mean(0)), params)
    gradients = [pull_back(output) for output in jnp.eye(len(gap), dtype=gap.dtype)]
    return jnp.stack([jnp.sum(leaf**2) for leaf in jax.tree.leaves(gradients)]).sum()


def gram_mmd(source: Array, target: Array, cross: Array) -> jax.Array:
    """MMD² from the kernel blocks Θ(S, S), Θ(T, T) and Θ(S, T)."""
    chex.assert_shape([source, target, cross], [(len(source),) * 2, (len(target),) * 2, (len(source), len(target))])
    return jnp.maximum(jnp.mean(source) + jnp.mean(target) - 2 * jnp.mean(cross), 0)


def infinite_mmd_ntk(kernel_fn: Callable[..., jax.Array], source: Array, target: Array) -> jax.Array:
    """MMD² under the infinite-width NTK of a `dino.stax` architecture."""
    chex.assert_shape(target, (None, *source.shape[1:]))
    with jax.default_matmul_precision("highest"):
        return gram_mmd(*(kernel_fn(a, b, "ntk") for a, b in ((source, source), (target, target), (source, target))))


class BoundTerms(NamedTuple):
    """Target error ≤ `weighted_error` + M₀·`discrepancy` + Ω. The paper's M₀ and Ω cannot be computed."""

    source_error: Scalar
    target_error: Scalar
    mmd: Scalar
    weighted_error: Scalar
    discrepancy: Scalar


def bound_terms(source_residuals: Array, target_residuals: Array, squared_mmd: Scalar, alpha: float) -> BoundTerms:
    """α·(source MSE) + (1 − α)·(labelled-target MSE), and 8α·MMD."""
    chex.assert_shape(target_residuals, (None, *source_residuals.shape[1:]))
    source_error, target_error = jnp.mean(source_residuals**2), jnp.mean(target_residuals**2)
    mmd = safe_sqrt(jnp.asarray(squared_mmd))
    return BoundTerms(
        source_error, target_error, mmd, alpha * source_error + (1 - alpha) * target_error, 8 * alpha * mmd
    )
