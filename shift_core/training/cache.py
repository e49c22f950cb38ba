"""The per-user cache of data files and compiled code."""

import os
from pathlib import Path

import jax
import platformdirs


def cache_dir() -> Path:
    return Path(os.environ.get("SCR_DINO_CACHE") or platformdirs.user_cache_dir("scr-dino"))


def reuse_compiled_code() -> None:
    """For commands only: the library itself never changes a JAX setting."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(cache_dir() / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.0)
