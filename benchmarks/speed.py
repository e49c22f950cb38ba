"""Times scr-dino and a peer on the same work, each in a process of its own: python -m benchmarks.speed DATA_DIR

"First use" is a whole process with an empty cache of compiled code, and "used before" one whose cache was filled on
other tables. "Warm" is the best repeat within a process. Times are means over the tables. Under 1x is a loss.
"""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.timing import clock, commands
from benchmarks.timing.bench import Bench
from benchmarks.timing.in_python import SideBySide, first_fit
from benchmarks.works.networks import SHAPES

Work = Callable[[Bench], Iterator[clock.Row]]

EVERYDAY: dict[str, Work] = {
    "fit_adapt": partial(commands.fit, "adapt"),
    "fit_generalise": partial(commands.fit, "generalise"),
    "first_fit": first_fit,
    "predict": commands.predict,
    "compare": commands.compare,
    "dino_tables": SideBySide("splits:dino", "splits:gpytorch", "adapt", before="splits:blend"),
    "dino_spectra": SideBySide("splits:dino", "splits:gpytorch", "spectra", before="splits:dino"),
    "one_row_blend": SideBySide("latency:blend", "latency:lightgbm", units=1000),
}
METHODS: dict[str, Work] = {
    "scr_paper": SideBySide("scr:paper_recipe", "torch_scr:paper_recipe", before="scr:paper_recipe_on_no2"),
    "scr_default": SideBySide("scr:default_on_2000_rows", "torch_scr:paper_recipe_on_2000_rows"),
    "exact_nngp": SideBySide("gp:exact_nngp", "gp:neural_tangents_nngp"),
    "large_gp": SideBySide("gp:large", "torch_gp:sparse"),
    "mmd_ntk": SideBySide("mmd:one_gradient", "mmd:per_example_jacobians"),
    "one_row_dino": SideBySide("latency:dino", "latency:lightgbm", units=1000),
    "one_row_scr": SideBySide("latency:scr", "latency:lightgbm", units=1000),
}
STEPS: dict[str, Work] = {
    f"{name}_step": SideBySide(f"networks:{name}", f"torch_networks:{name}", units=shape.steps)
    for name, shape in SHAPES.items()
}
GPU: dict[str, Work] = {
    "gpu_exact_gp": SideBySide("gp:exact_matern", "torch_gp:exact_matern", needs_gpu=True),
    "gpu_resnet_step": SideBySide("scr:resnet_steps", "torch_resnet:steps", units=1000, needs_gpu=True),
    "gpu_256_in_turn": SideBySide("scr:many_models", "torch_scr:one_of_many_models", peer_factor=256, needs_gpu=True),
    "gpu_256_vmap": SideBySide("scr:many_models", "torch_scr:many_models", needs_gpu=True),
}
GROUPS = {"everyday": EVERYDAY, "methods": METHODS, "steps": STEPS, "gpu": GPU}
WORKS = EVERYDAY | METHODS | STEPS | GPU
# Both are unseen and have both kinds of task. One has under 1,000 source rows, and one as many as a task takes.
TABLES = ["pig_weight", "storm_wind"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("--works", nargs="+", choices=[*GROUPS, *WORKS], default=["everyday"], help="works or groups")
    parser.add_argument("--tables", nargs="+", default=TABLES, metavar="NAME", help="from suite/tables.csv")
    parser.add_argument("--other_tables", type=int, default=10, metavar="COUNT", help="how many fill a used cache")
    parser.add_argument("--autogluon", type=Path, metavar="PYTHON", help="the Python of AutoGluon's environment")
    options = parser.parse_args()
    print(clock.HEADER)
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options.data_dir, Path(scratch), options.tables, options.other_tables, options.autogluon)
        for name in (name for chosen in options.works for name in GROUPS.get(chosen, [chosen])):
            try:
                for row in WORKS[name](bench):
                    notes = bench.misses() if row.condition == "used before" else row.notes
                    print(row._replace(notes=notes).format(name), flush=True)
            except clock.UnavailableError as reason:
                print(f"| `{name}` | not measured: {reason} | | | | | |")


if __name__ == "__main__":
    main()
