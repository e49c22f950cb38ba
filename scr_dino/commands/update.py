"""take in new labels from the target, without tuning again"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from scr_dino.commands.options import add_model_and_file


def add_arguments(parser: ArgumentParser) -> None:
    add_model_and_file(parser)
    parser.add_argument(
        "--model", dest="updated", type=Path, required=True, metavar="FILE", help="the new model file to write"
    )


def run(options: Namespace) -> None:
    from dataclasses import replace

    import pandas as pd

    from scr_dino.commands.batch import read_batch
    from scr_dino.commands.outcome import print_suspects, print_validation
    from shift_core.data.reading.problems import check_weights, group_labels

    batch = read_batch(options, options.updated)
    model, sheet, labels = batch.model, batch.sheet, batch.labels()
    if labels.isna().all(axis=None):
        wanted = " or ".join(map(repr, labels)) or "a column that the model knows"
        raise ValueError(f"{options.file} has no labels in {wanted}.")
    if batch.domain is not None and (is_source := pd.Series(batch.domain).isin(model.domains_.sources)).any():
        first = is_source.argmax()
        raise ValueError(
            f"{options.file}, line {labels.index[first]}: {batch.domain[first]!r} is a source domain, "
            "and update takes only rows of the target. Remove those rows, or fit again with all."
        )
    places = pd.MultiIndex.from_product([[str(options.file)], labels.index])
    group, weight = (getattr(model, name, None) for name in ("group_column_", "weight_column_"))
    groups = weights = None
    if group and sheet.find(group):
        groups = group_labels(sheet, group).to_numpy(object)
    if weight:
        sheet.column(weight)
        weights = check_weights(batch.numbers([weight])[weight], labels, places)
    model.update(batch.x, labels, groups=groups, sample_weight=weights)
    if batch.domain is not None:
        # A model for an unseen domain learns here what that domain is called.
        targets = list(dict.fromkeys([*model.domains_.targets, *batch.domain]))
        model.domains_ = replace(model.domains_, targets=targets)
    model.save(options.updated)
    print_suspects(model.suspect_labels_, list(labels), places)
    print(f"Took in {len(labels):,} rows, {labels.notna().any(axis=1).sum():,} of them labelled.")
    print_validation(model)
    print(f"Saved {options.updated}")
