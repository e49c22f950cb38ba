"""What each subcommand does."""

import sys
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from dino import DINORegressor, DINOTrainRegressor
from scr_dino.comparison import compare
from scr_dino.estimator import ShiftRegressor
from scr_dino.loading import load
from scr_dino.reading.problems import Layout, Problem, domain_labels, read_inputs, read_problem
from scr_dino.reading.sheets import Sheet, read_sheet
from scr_dino.reading.values import Spelling
from scr_dino.wording import figure, some_of
from scr_dino.writing import check_output, write_rows
from scr_jax import SCRRegressor
from shift_core.training.cache import reuse_compiled_code

ESTIMATORS: dict[str, Callable[..., Any]] = {
    "auto": ShiftRegressor,
    "dino": DINORegressor,
    "dino_train": DINOTrainRegressor,
    "scr": SCRRegressor,
    "ridge": partial(ShiftRegressor, candidates=["ridge_pooled"]),
    "trees": partial(ShiftRegressor, candidates=["trees_pooled"]),
}


def run(options: Namespace) -> None:
    reuse_compiled_code()
    {"fit": _fit, "predict": _predict, "compare": _compare, "suggest": _suggest}[options.command](options)


def _fit(options: Namespace) -> None:
    check_output(options.model, options.files)
    problem = _problem(options)
    model = ESTIMATORS[options.method](
        target_domain=problem.target_domain, progress=sys.stderr.isatty(), random_state=options.seed
    )
    if isinstance(model, ShiftRegressor):
        model.set_params(time_budget=options.time_budget)
    model.fit(problem.x, problem.y.squeeze("columns"), problem.sample_domain)
    model.label_names_, model.domain_column_ = list(problem.y), problem.domain_column
    model.save(options.model)
    if isinstance(model, ShiftRegressor):
        print(f"Validated on held-out {model.validation_}:\n{model.summary().to_string(float_format=figure)}")
    if not problem.target_labels:
        print("With no labels from a target, the intervals allow only for as much shift as the training rows show.")
    print(f"Saved {options.model}")


def _compare(options: Namespace) -> None:
    if options.report:
        check_output(options.report, options.files)
    problem = _problem(options)
    table = compare(
        problem.x,
        problem.y,
        problem.sample_domain,
        target_domain=problem.target_domain,
        report=options.report,
        progress=sys.stderr.isatty(),
        random_state=options.seed,
    )
    print(f"{table.to_string(float_format=figure, na_rep='')}\n\n{table.attrs['verdict']}")
    if options.report:
        print(f"Report: {options.report}")


def _predict(options: Namespace) -> None:
    model, sheet, x, decimal = _model_and_rows(options)
    domain = _row_domains(model, sheet)
    lower, upper = model.predict_interval(x, options.coverage, domain)
    # Intervals are symmetric, which saves a second pass over the rows.
    parts = {"prediction": (lower + upper) / 2, "lower": lower, "upper": upper}
    outputs = lower[0].size
    prefixes = [""] if outputs == 1 else [f"{name}_" for name in getattr(model, "label_names_", range(outputs))]
    added = {
        prefix + part: values.reshape(len(x), -1)[:, k]
        for k, prefix in enumerate(prefixes)
        for part, values in parts.items()
    }
    write_rows(sheet, pd.DataFrame(added, x.index), options.output, decimal)


def _suggest(options: Namespace) -> None:
    model, sheet, x, decimal = _model_and_rows(options)
    if not hasattr(model, "suggest"):
        raise ValueError("suggest needs a model fitted with --method=auto or --method=dino.")
    domain = _row_domains(model, sheet)
    open_rows = np.ones(len(x), bool) if domain is None else model.domains_.encode(domain, len(x)) < 0
    if labels := [found for name in getattr(model, "label_names_", ()) if (found := sheet.find(name))]:
        open_rows &= read_inputs(sheet, labels, _spelling(options), ())[0].isna().all(axis=1).to_numpy()
    if not open_rows.any():
        raise ValueError(f"{options.file} has no unlabelled row of the target domain.")
    chosen = x.index[open_rows][model.suggest(x[open_rows], options.n)]
    write_rows(
        sheet,
        pd.DataFrame({"priority": np.arange(1, len(chosen) + 1), x.index.name: chosen}, chosen),
        options.output,
        decimal,
    )


def _spelling(options: Namespace) -> Spelling:
    return Spelling(options.decimal, options.date_order)


def _problem(options: Namespace) -> Problem:
    layout = Layout(
        options.label,
        options.domain,
        options.target_domain,
        options.drop,
        options.categories,
        options.sheet,
        _spelling(options),
    )
    problem = read_problem(options.files, layout)
    summary = (
        f"Read {len(problem.x):,} rows, {problem.labelled.sum():,} of them labelled, "
        f"with {problem.x.shape[1]:,} input columns: {some_of(list(problem.x))}."
    )
    if problem.target_domain is not None:
        rows, labels = np.sum(problem.sample_domain == problem.target_domain), problem.target_labels
        summary += f" The target, {problem.target_domain!r}, has {rows:,} rows and {labels:,} labels."
    if problem.ignored_ids:
        summary += f" Left out as identifiers: {', '.join(problem.ignored_ids)}."
    print(summary, file=sys.stderr)
    return problem


def _model_and_rows(options: Namespace) -> tuple[Any, Sheet, pd.DataFrame, str]:
    if options.output:
        check_output(options.output, [options.file, options.model])
    model = load(options.model)
    table = model.encoder_.table
    if table is None or table.names is None:
        raise ValueError(
            f"{options.model} was fitted on an array without column names, so it can only be used from Python."
        )
    sheet = read_sheet(options.file, options.sheet, table.names)
    missing = [name for name in table.names if sheet.find(name) is None]
    if 0 < len(missing) < len(table.names):
        raise ValueError(
            f"{options.file} lacks columns that the model was fitted on: {some_of(missing)}. "
            "Add or rename them, or fit again with --drop."
        )
    categories = [table.names[position] for position in table.categories]
    return model, sheet, *read_inputs(sheet, table.names, _spelling(options), categories)


def _row_domains(model: Any, sheet: Sheet) -> np.ndarray | None:
    """The file's own domain column if it has one, with empty cells meaning the target."""
    name = getattr(model, "domain_column_", None)
    if name is None or (column := sheet.find(name)) is None:
        return None
    labels = domain_labels(sheet.cells[column], model.domains_.sources + model.domains_.targets)
    labels[labels == ""] = -1
    return labels
