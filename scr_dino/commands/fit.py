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


def run(options: Namespace) -> None:
    from scr_dino.commands.outcome import print_suspects, print_validation
    from scr_dino.commands.training_files import describe_columns, read_training_files, remember_files
    from scr_dino.writing import check_output

    check_output(options.model, options.files)
    if options.candidates and options.method != "auto":
        raise ValueError("--candidates chooses what --method=auto blends. Give only one of the two.")
    problem = read_training_files(options)
    package, name, arguments = METHODS[options.method]
    if package == "scr_dino":
        arguments = {"candidates": options.candidates, "time_budget": options.time_budget} | arguments
    model = getattr(import_module(package), name)(
        target_domain=problem.target_domain, progress=sys.stderr.isatty(), random_state=options.seed, **arguments
    )
    y = problem.y.squeeze("columns")
    model.fit(problem.x, y, problem.sample_domain, groups=problem.groups, sample_weight=problem.weights)
    remember_files(model, problem)
    model.save(options.model)
    print(describe_columns(model.encoder_.table), file=sys.stderr)
    print_suspects(model.suspect_labels_, list(problem.y), problem.places)
    print_validation(model)
    if not problem.target_labels:
        print("With no labels from a target, the intervals allow only for as much shift as the training rows show.")
    print(f"Saved {options.model}")
