"""Times scr-dino and a peer on the same work, each in a process of its own: python -m benchmarks.speed DATA_DIR

Cold is from the process's start to its first result, with no compilation cache. Warm is the best repeat.
"""

import argparse
import json
import os
import pkgutil
import resource
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple


class Work(NamedTuple):
    """Each side is a function of the data folder that prepares and returns a function that does the work.

    That one returns the error reached, or None. Times are divided by `units`, and a peer that does only
    part of the work is multiplied by `peer_factor`.
    """

    ours: str
    peer: str
    units: int = 1
    peer_factor: int = 1
    needs_gpu: bool = False


WORKS = {
    "scr_paper": Work("scr:paper_recipe", "torch_scr:paper_recipe"),
    "scr_default": Work("scr:default_on_2000_rows", "torch_scr:paper_recipe_on_2000_rows"),
    "dino_default": Work("gp:default_recipe", "torch_gp:pooled"),
    "dino_7_tables": Work("yardstick:dino_on_tables", "yardstick:peer_on_tables"),
    "dino_4_spectra": Work("yardstick:dino_on_spectra", "yardstick:peer_on_spectra"),
    "exact_nngp": Work("gp:exact_nngp", "gp:neural_tangents_nngp"),
    "large_gp": Work("gp:large", "torch_gp:sparse"),
    "mmd_ntk": Work("mmd:one_gradient", "mmd:per_example_jacobians"),
    "one_row_dino": Work("latency:dino", "latency:lightgbm", units=1000),
    "one_row_scr": Work("latency:scr", "latency:lightgbm", units=1000),
    "one_row_blend": Work("latency:blend", "latency:lightgbm", units=1000),
    "256_models_in_turn": Work("scr:many_models", "torch_scr:one_of_many_models", peer_factor=256, needs_gpu=True),
    "256_models_vmap": Work("scr:many_models", "torch_scr:many_models", needs_gpu=True),
    "resnet_step": Work("scr:resnet_steps", "torch_resnet:steps", units=1000, needs_gpu=True),
}
SECONDS_OF_REPEATS, MAX_REPEATS = 5.0, 5


def measure(side: str, data_dir: Path, started: float) -> dict[str, float | None]:
    work = pkgutil.resolve_name(f"benchmarks.works.{side}")(data_dir)
    error = work()
    cold, repeats = time.time() - started, list[float]()
    while sum(repeats) < SECONDS_OF_REPEATS and len(repeats) < MAX_REPEATS:
        start = time.perf_counter()
        work()
        repeats.append(time.perf_counter() - start)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    return {"cold": cold, "warm": min(repeats), "gigabytes": peak, "error": error}


def _in_new_process(side: str, data_dir: Path) -> dict[str, float]:
    command = [sys.executable, "-m", "benchmarks.speed", str(data_dir), f"--side={side}", f"--started={time.time()}"]
    result = subprocess.run(
        command, check=True, stdout=subprocess.PIPE, env=os.environ | {"JAX_ENABLE_COMPILATION_CACHE": "0"}
    )
    return json.loads(result.stdout.splitlines()[-1])


def _row(name: str, work: Work, ours: dict[str, float], peer: dict[str, float]) -> str:
    warm = ours["warm"] / work.units, work.peer_factor * peer["warm"] / work.units
    cold = (
        f"{ours['cold']:.1f} / {peer['cold']:.1f} | {peer['cold'] / ours['cold']:.1f}x"
        if work.units * work.peer_factor == 1
        else "– | –"
    )
    errors = "–" if ours["error"] is None else f"{ours['error']:.4g} / {peer['error']:.4g}"
    memory = f"{ours['gigabytes']:.1f} / {peer['gigabytes']:.1f}"
    return f"| {name} | {warm[0]:.3g} / {warm[1]:.3g} | {warm[1] / warm[0]:.2f}x | {cold} | {memory} | {errors} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("--works", nargs="+", choices=WORKS, default=list(WORKS))
    parser.add_argument("--side", help=argparse.SUPPRESS)
    parser.add_argument("--started", type=float, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.side:
        print(json.dumps(measure(options.side, options.data_dir, options.started)))
        return
    print(
        "| Work | Warm s, ours / peer | Speed-up | Cold s | Speed-up | Peak GB | Error |\n|---|---|---|---|---|---|---|"
    )
    measured: dict[str, dict[str, float]] = {}
    for name in options.works:
        work = WORKS[name]
        if work.needs_gpu and not shutil.which("nvidia-smi"):
            print(f"| {name} | not measured: no GPU | | | | | |")
            continue
        measured |= {
            side: _in_new_process(side, options.data_dir) for side in (work.ours, work.peer) if side not in measured
        }
        print(_row(name, work, measured[work.ours], measured[work.peer]), flush=True)


if __name__ == "__main__":
    main()
