"""`jax.jit` whose programs outlive the process, without changing a JAX setting.

A program is stored under a hash of its traced form. A call that involves only our own code also leaves a pointer to
its program, so the next process neither traces it nor imports the libraries that tracing needs.
"""

import inspect
import os
import pickle
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, lru_cache, partial, update_wrapper, wraps
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.experimental import serialize_executable

from shift_core.training import program_keys, program_store
from shift_core.training.program_keys import watch
from shift_core.types import PyTree

__all__ = ["compiled", "watch"]

MAX_VARIANTS = 128
_BRIEF_OPTIONS = {"xla_backend_optimization_level": 1, "xla_cpu_use_fusion_emitters": False}
_JIT_ONLY_OPTIONS = ("jax_default_device", "jax_disable_jit", "jax_debug_nans", "jax_debug_infs")


def compiled(
    function: Callable[..., Any] | None = None,
    *,
    static_argnums: int | Sequence[int] = (),
    static_argnames: str | Sequence[str] = (),
    brief: bool = False,
    **options: Any,
) -> Any:
    """Use as `@compiled` or `@compiled(static_argnums=0)`, on a module-level function; `options` go to `jax.jit`.

    The result must follow from the arguments, the source code and tables passed to `watch`. Under another JAX
    transformation, on several devices or while debugging, this is plain `jax.jit`. A `brief` program is one that
    runs for less time than it takes to compile. On a CPU it compiles in half the time, and runs somewhat slower.
    """
    if function is None:
        return partial(compiled, static_argnums=static_argnums, static_argnames=static_argnames, brief=brief, **options)
    names = list(inspect.signature(function).parameters)
    static = {*np.atleast_1d(static_argnums).tolist(), *map(names.index, np.atleast_1d(static_argnames))}
    return _CompiledFunction(function, tuple(sorted(static)), brief, options)


class _Pointer(NamedTuple):
    program_key: str
    out_tree: jax.tree_util.PyTreeDef
    module_states: dict[str, str]

    def fits(self, states: dict[str, str]) -> bool:
        """A module that is not imported yet cannot have been patched."""
        return all(states.get(name, own) == own for name, own in self.module_states.items())


class _Variant(NamedTuple):
    """For one set of static arguments: the function under `jax.jit`, and its programs by type of argument."""

    jitted: Any
    programs: dict[Any, Callable[..., Any]]
    # Held so that no other object takes the identity by which the variant is found.
    registered: tuple[tuple[str, Any], ...]


class _CompiledFunction:
    def __init__(
        self, function: Callable[..., Any], static: tuple[int, ...], brief: bool, options: dict[str, Any]
    ) -> None:
        update_wrapper(self, function)
        self._function, self._static, self._brief, self._options = function, static, brief, options
        self._variant = lru_cache(MAX_VARIANTS)(self._new_variant)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if kwargs:
            bound = inspect.signature(self._function).bind(*args, **kwargs)
            bound.apply_defaults()
            args = bound.args
        return self.specialised(*args)(*args)

    def specialised(self, *args: Any) -> Callable[..., Any]:
        """The function without its look-up, for calls with the same static arguments, types and JAX settings."""
        static, dynamic, variant = self._split(args)
        leaves, tree = jax.tree.flatten(dynamic)
        if _needs_jit(leaves):
            return variant.jitted
        key = tree, tuple(map(_quick_type, leaves)), program_keys.jax_settings()
        if (program := variant.programs.get(key)) is None:
            program = variant.programs[key] = self._program(variant, args, static, jax.tree.map(jax.typeof, dynamic))
        return lambda *args: program(*self._dynamic(args))

    def trace(self, *args: Any) -> jax.stages.Traced:
        return self._split(args)[2].jitted.trace(*args)

    def _split(self, args: tuple[Any, ...]) -> tuple[tuple[Any, ...], tuple[Any, ...], _Variant]:
        static = tuple([value for position, value in enumerate(args) if position in self._static])
        registered = tuple([(name, id(entry)) for name, entry in program_keys.registered_by_user()])
        return static, self._dynamic(args), self._variant(static, registered)

    def _dynamic(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple([value for position, value in enumerate(args) if position not in self._static])

    def _new_variant(self, static: tuple[Any, ...], registered: tuple[tuple[str, int], ...]) -> _Variant:
        # JAX remembers traces by function, so each variant has its own.
        @wraps(self._function)
        def own(*args: Any) -> Any:
            return self._function(*args)

        # With unused arguments dropped, one traced form could stand for calls that pass different ones.
        jitted = jax.jit(own, static_argnums=self._static, keep_unused=True, **self._options)
        return _Variant(jitted, {}, program_keys.registered_by_user())

    def _program(self, variant: _Variant, args: tuple[Any, ...], static: tuple[Any, ...], types: PyTree) -> Any:
        if not program_store.size_limit():
            return _compile(variant.jitted.lower(*args), self._brief)
        in_tree = jax.tree.structure((types, {}))
        identity = self._function, (static, self._brief), types
        call_key, states = program_keys.call_key(*identity), program_keys.module_states()
        pointer = program_store.read(call_key) if call_key else None
        if pointer and pointer.fits(states) and (program := _load(pointer.program_key, in_tree, pointer.out_tree)):
            return program

        lowered = variant.jitted.lower(*args)
        text = lowered.as_text()
        if "callback" in text:
            # It calls back into this process's Python objects.
            return _compile(lowered, self._brief)
        key = program_keys.program_key(lowered, text, (self._options, _tuning(self._brief)))
        if not (program := _load(key, in_tree, lowered.out_tree)):
            program = _compile_and_save(key, lowered, self._brief, uses_lapack="@lapack_" in text)
        # Tracing may have imported more modules, and a source file may have changed meanwhile.
        if call_key and program_keys.call_key(*identity):
            program_store.write(call_key, _Pointer(key, lowered.out_tree, program_keys.module_states()))
        return program


def _quick_type(leaf: Any) -> Any:
    """Tells apart whatever `jax.typeof` does, in a tenth of the time."""
    return (leaf.shape, leaf.dtype, getattr(leaf, "weak_type", False)) if hasattr(leaf, "shape") else type(leaf)


def _needs_jit(leaves: list[Any]) -> bool:
    device, *others = jax.devices()
    if others or any(getattr(jax.config, option) for option in _JIT_ONLY_OPTIONS):
        return True
    if any(issubclass(kind, jax.core.Tracer) for kind in set(map(type, leaves))):
        return True
    return device.platform != "cpu" and any(isinstance(x, jax.Array) and x.devices() != {device} for x in leaves)


def _tuning(brief: bool) -> dict[str, Any]:
    """XLA splits a CPU program in 32 to compile the parts at once, and each part adds to compiling and loading."""
    if jax.default_backend() != "cpu":
        return {}
    return {"xla_cpu_parallel_codegen_split_count": min(os.cpu_count() or 1, 8)} | (_BRIEF_OPTIONS if brief else {})


def _compile(lowered: jax.stages.Lowered, brief: bool) -> jax.stages.Compiled:
    try:
        return lowered.compile(_tuning(brief))
    except jax.errors.JaxRuntimeError as error:
        # XLA retires options from one release to the next.
        if "option" not in str(error):
            raise
        return lowered.compile()


def _compile_and_save(key: str, lowered: jax.stages.Lowered, brief: bool, uses_lapack: bool) -> jax.stages.Compiled:
    events = []

    def listen(event: str, **details: Any) -> None:
        events.append(event)

    jax.monitoring.register_event_listener(listen)
    try:
        program = _compile(lowered, brief)
    finally:
        jax.monitoring.unregister_event_listener(listen)
    # A program that came from JAX's own cache serialises without its machine code, and fails only when it is run.
    if "/jax/compilation_cache/cache_hits" not in events:
        with suppress(ValueError, TypeError, RuntimeError, pickle.PicklingError):
            program_store.write(key, (serialize_executable.serialize(program)[0], uses_lapack))
    return program


def _load(key: str, in_tree: Any, out_tree: Any) -> jax.stages.Compiled | None:
    if (entry := program_store.read(key)) is None:
        return None
    serialised, uses_lapack = entry
    if uses_lapack:
        _link_lapack()
    with suppress(RuntimeError):
        return serialize_executable.deserialize_and_load(serialised, in_tree, out_tree)
    return None


@cache
def _link_lapack() -> None:
    """JAX finds LAPACK when it first lowers a call to it. A loaded program that gets there first would crash."""
    jax.jit(partial(jax.lax.linalg.cholesky, symmetrize_input=False)).lower(np.eye(1, dtype=np.float32))
