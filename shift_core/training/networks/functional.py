"""A Flax NNX module as pure functions of flat dictionaries of arrays, which are easy to store and freeze."""

import hashlib
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from shift_core.names import look_up
from shift_core.training.compiled import compiled
from shift_core.training.loop import stack_members
from shift_core.types import Params

Backbones = Mapping[str, Callable[..., nnx.Module]]


def build_backbone(model: Any, registry: Backbones, input_shape: tuple[int, ...], rngs: nnx.Rngs) -> nnx.Module:
    """`model` is a registered name, a module, or a function of `(input_shape, rngs)` that makes one."""
    if isinstance(model, nnx.Module):
        backbone = nnx.merge(*nnx.split(model), copy=True)
        nnx.reseed(backbone, **{stream: rngs() for stream in ("default", "dropout")})
        return backbone
    if not (isinstance(model, str) or callable(model)):
        raise TypeError(f"model must be a name, a Flax NNX module or a function that makes one; got {model!r}.")
    return (look_up("model", model, registry) if isinstance(model, str) else model)(input_shape, rngs)


def fingerprint(model: Any) -> str:
    """Compiled code holds a module's starting values, so a module that was changed must count as a new one."""
    if not isinstance(model, nnx.Module):
        return ""
    values = (np.asarray(variable[...]).tobytes() for variable in _variables(model).values())
    return hashlib.sha256(b"".join(values)).hexdigest()


def feature_count(backbone: nnx.Module, input_shape: tuple[int, ...]) -> int:
    graph, state = nnx.split(backbone)
    features = jax.eval_shape(lambda state: nnx.merge(graph, state, copy=True)(jnp.zeros((2, *input_shape))), state)
    if features.ndim != 2:
        raise ValueError(f"A backbone must return features of shape (rows, features); got {features.shape}.")
    return int(features.shape[1])


def can_mix(backbone: nnx.Module) -> bool:
    return "mix" in inspect.signature(type(backbone).__call__).parameters


def is_convolutional(build: Callable[[nnx.Rngs], nnx.Module]) -> bool:
    return bool(np.asarray(_builds_convolutions(build)))


# Compiled so that the answer is kept, and the next process builds no module.
@compiled(static_argnums=0)
def _builds_convolutions(build: Callable[[nnx.Rngs], nnx.Module]) -> bool:
    return any(isinstance(part, nnx.Conv | nnx.ConvTranspose) for _, part in nnx.iter_graph(build(nnx.Rngs(0))))


def initial_values(build: Callable[[nnx.Rngs], nnx.Module], seeds: np.ndarray) -> tuple[Params, Params]:
    """Parameters and statistics, with a leading axis over the seeds. `build` must be hashable."""
    return stack_members(jax.device_get([_initial_values(build, seed) for seed in seeds]))


@compiled(static_argnums=0, brief=True)
def _initial_values(build: Callable[[nnx.Rngs], nnx.Module], seed: int) -> tuple[Params, Params]:
    module = build(nnx.Rngs(jax.random.key(seed)))
    return parameters(module), statistics(module)


def parameters(module: nnx.Module) -> Params:
    return {name: variable[...] for name, variable in _variables(module).items() if isinstance(variable, nnx.Param)}


def statistics(module: nnx.Module) -> Params:
    """Variables that change without a gradient, such as batch-norm means."""
    return {name: variable[...] for name, variable in _variables(module).items() if not isinstance(variable, nnx.Param)}


def with_values(module: nnx.Module, values: Params, training: bool) -> Any:
    """Fill a freshly built module. Under `jit` the compiler drops the initial values that this replaces."""
    for name, variable in _variables(module).items():
        variable.set_value(values[name])
    module.train() if training else module.eval()
    return module


def _variables(module: nnx.Module) -> dict[str, nnx.Variable[Any]]:
    return {
        ".".join(map(str, path)): part
        for path, part in nnx.iter_graph(module)
        if isinstance(part, nnx.Variable) and not isinstance(part, nnx.RngState)
    }
