"""DeepDTA (Öztürk et al. 2018), in the form that the SCR paper's code uses."""

import string
from collections.abc import Iterable
from functools import partial
from typing import cast

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from scr_jax.models.convolution import Convolution
from shift_core.training.networks.layers import Mix, dense, no_mix, uniform

DRUG_LENGTH, PROTEIN_LENGTH = 100, 1000
DRUG_SYMBOLS = string.digits + "#%()+-.=[]_" + "ABCDEFGHIKLMNOPRSTUVWYZ" + "abcdefghilmnorstuy"
PROTEIN_SYMBOLS = string.ascii_uppercase.replace("J", "")
_CHANNELS = (32, 64, 96)


def encode_pairs(smiles: Iterable[str], proteins: Iterable[str]) -> np.ndarray:
    """DeepDTA's input: `(rows, 1100, 1)` uint8 symbol numbers, where 0 is padding or an unknown symbol."""
    drugs = _encode(smiles, DRUG_SYMBOLS, DRUG_LENGTH)
    return np.c_[drugs, _encode(map(str.upper, proteins), PROTEIN_SYMBOLS, PROTEIN_LENGTH)][..., None]


def _encode(texts: Iterable[str], symbols: str, length: int) -> np.ndarray:
    numbers = np.zeros(256, np.uint8)
    numbers[list(symbols.encode())] = np.arange(1, len(symbols) + 1)
    padded = b"".join(text[:length].ljust(length).encode("ascii", "replace") for text in texts)
    return numbers[np.frombuffer(padded, np.uint8)].reshape(-1, length)


class Branch(nnx.Module):
    """Three convolutions and a global maximum. In training, mixing follows a random one of the three."""

    def __init__(self, symbols: int, widths: tuple[int, ...], rngs: nnx.Rngs) -> None:
        self.symbols, self.rngs = symbols, rngs.fork()
        convolutions = []
        for inputs, outputs, width in zip((symbols, *_CHANNELS), _CHANNELS, widths, strict=False):
            start = uniform((inputs * width) ** -0.5)
            convolutions.append(Convolution((width, inputs, outputs), start, rngs, has_bias=True))
        self.convolutions = nnx.List(convolutions)
        self.top = dense(_CHANNELS[-1], 256, rngs)

    def __call__(self, tokens: jax.Array, mix: Mix) -> jax.Array:
        hidden = jax.nn.one_hot(tokens, self.symbols)
        mixed_after = jax.random.randint(self.rngs(), (), 0, len(_CHANNELS))
        *inner, last = self.convolutions
        for number, convolution in enumerate(inner):
            hidden = _mix_in_place(nnx.relu(convolution(hidden)), mix, mixed_after == number)
        return self.top(_highest_responses(last, hidden, mix, mixed_after == len(inner)))


def _highest_responses(convolution: Convolution, hidden: jax.Array, mix: Mix, now: jax.Array) -> jax.Array:
    """Each channel's maximum along the sequence, after the convolution, a ReLU and any mixing.

    The maxima are found without a gradient and then computed again, so the backward pass visits one window for
    each channel and not the whole sequence.
    """
    rows, kept = len(hidden), len(jax.eval_shape(mix, hidden))
    responses = _mix_in_place(nnx.relu(jax.lax.stop_gradient(convolution(hidden))), mix, now)[-kept:]
    is_highest = responses == responses.max(axis=1, keepdims=True)
    position = jnp.max(is_highest * jnp.arange(responses.shape[1], dtype=float)[:, None], axis=1).astype(int)
    # Mixing an identity matrix shows which two rows make up each mixed one.
    weights, parents = jax.lax.top_k(_mix_in_place(jnp.eye(rows), mix, now)[-kept:], 1 if mix is no_mix else 2)
    kernel, bias = convolution.kernel[...], cast(nnx.Param, convolution.bias)[...]

    def window(row: jax.Array, start: jax.Array) -> jax.Array:
        return jax.lax.dynamic_slice(hidden, (row, start, 0), (1, *kernel.shape[:2]))[0]

    windows = jnp.vectorize(window, signature="(),()->(w,i)")(parents, position.T[..., None])
    highest = nnx.relu(jnp.einsum("orpwi,wio->orp", windows, kernel) + bias[:, None, None])
    return jnp.sum(weights * highest, axis=-1).T


def _mix_in_place(hidden: jax.Array, mix: Mix, now: jax.Array) -> jax.Array:
    """Mixed rows replace the last rows, so that the shape is the same whether or not they were mixed."""
    if mix is no_mix:
        return hidden
    mixed = mix(hidden)
    return jnp.where(now, hidden.at[-len(mixed) :].set(mixed), hidden)


class DeepDTA(nnx.Module):
    """A drug branch and a protein branch, joined by linear layers. Its input comes from `encode_pairs`."""

    frozen = ("drug", "protein")

    def __init__(self, input_shape: tuple[int, ...], rngs: nnx.Rngs) -> None:
        if input_shape != (DRUG_LENGTH + PROTEIN_LENGTH, 1):
            raise ValueError(
                f"DeepDTA needs the output of scr_jax.models.deepdta.encode_pairs; got rows of {input_shape}."
            )
        self.drug = Branch(len(DRUG_SYMBOLS) + 1, (4, 6, 8), rngs)
        self.protein = Branch(len(PROTEIN_SYMBOLS) + 1, (4, 8, 12), rngs)
        layer = partial(dense, rngs=rngs)
        self.joined = nnx.Sequential(layer(512, 256), layer(256, 128), layer(128, 128))

    def __call__(self, x: jax.Array, mix: Mix = no_mix) -> jax.Array:
        # Every uint8 input reaches a backbone divided by 255.
        tokens = jnp.round(x[..., 0] * 255).astype(int)
        branches = self.drug(tokens[:, :DRUG_LENGTH], mix), self.protein(tokens[:, DRUG_LENGTH:], mix)
        return self.joined(jnp.concatenate(branches, axis=1))
