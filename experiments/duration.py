"""Telling the user beforehand that a run would take days without an accelerator."""

import os
from collections.abc import Sequence

import jax

from experiments.entry import packaged_flag_files
from experiments.methods import MethodSpec
from scr_jax.methods import parse_method

# ResNet-18's training step on one 2.6 GHz core, for each pixel of each image.
CORE_SECONDS_PER_PIXEL = 3.4e-6
MOST_USEFUL_CORES = 8
WORTH_A_WARNING_HOURS = 2


def cpu_warning(dataset: str, methods: Sequence[MethodSpec], repeats: int) -> str | None:
    """For the rows that train a ResNet at a stated size for a stated number of steps, each `repeats` times."""
    cores = min(os.cpu_count() or 1, MOST_USEFUL_CORES)
    hours = repeats * sum(map(_pixels, methods)) * CORE_SECONDS_PER_PIXEL / cores / 3600
    if hours < WORTH_A_WARNING_HOURS or jax.default_backend() != "cpu":
        return None
    length = f"{hours / 24:.0f} days" if hours > 48 else f"{hours:.0f} hours"
    warning = f"JAX finds no GPU or TPU. On {cores} CPU cores the paper rows would take at least {length}."
    reduced = f"{dataset}_reduced.flags"
    if (packaged_flag_files() / reduced).is_file():
        warning += f" With --flagfile={reduced}, a laptop trains a few of them briefly, within an hour."
    return warning


def _pixels(method: MethodSpec) -> float:
    settings = method.arguments.get("settings", {})
    side = settings.get("model_options", {}).get("side")
    if not (side and settings.get("steps") and "batch_size" in settings):
        return 0
    parsed = parse_method(method.name)
    batches = 2 if parsed.partners or parsed.needs("target") else 1
    return settings["steps"] * batches * settings["batch_size"] * side**2
