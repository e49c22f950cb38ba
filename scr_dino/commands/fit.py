"""learn from labelled rows and save a model"""

import sys
from argparse import ArgumentParser, Namespace
from importlib import import_module
from pathlib import Path
from typing import Any

from scr_dino.commands.options import add_training_options

# The package and class of each method, and its arguments.
METHODS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "auto": ("scr_dino", "ShiftRegressor", {}),
    "dino": ("dino", "DINORegressor", {}),
    "dino_train": ("dino", "DINOTrainRegressor", {}),
    "scr": ("scr_jax", "SCRRegressor", {}),
    "ridge": ("scr_dino", "ShiftRegressor", {"candidates": ["ridge_pooled"]}),
    "trees": ("scr_dino", "ShiftRegressor", {"candidates": ["trees_pooled"]}),
}


def add_arguments(parser: ArgumentParser) -> None:
    add_training_options(parser)
    parser.add_argument("--model", type=Path, required=True, help="the model file to write")
    parser.add_argument(
        "--method", choices=METHODS, default="auto", help="auto, the default, validates several and blends them"
    )
    parser.add_argument(
        "--time_budget", type=float, metavar="SECONDS", help="for auto: start no further candidate after this"
    )


def run(options: Namespace) -> None:
    from scr_dino.commands.training_files import describe_columns, read_training_files, remember_files
    from scr_dino.wording import figure
    from scr_dino.writing import check_output

    check_output(options.model, options.files)
    problem = read_training_files(options)
    package, name, arguments = METHODS[options.method]
    model = getattr(import_module(package), name)(
        target_domain=problem.target_domain, progress=sys.stderr.isatty(), random_state=options.seed, **arguments
    )
    is_blend = package == "scr_dino"
    if is_blend:
        model.set_params(time_budget=options.time_budget)
    model.fit(problem.x, problem.y.squeeze("columns"), problem.sample_domain)
    remember_files(model, problem)
    print(describe_columns(model.encoder_.table), file=sys.stderr)
    model.save(options.model)
    if is_blend:
        print(f"Validated on held-out {model.validation_}:\n{model.summary().to_string(float_format=figure)}")
    if not problem.target_labels:
        print("With no labels from a target, the intervals allow only for as much shift as the training rows show.")
    print(f"Saved {options.model}")
