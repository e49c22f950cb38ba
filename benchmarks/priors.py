"""Fits the priors of the target's departures over the tables suite: python -m benchmarks.priors

Each table gives the likelihood of up to 100 target labels under its own source GP. Expectation-maximisation then finds
the centres and widths under which those are most likely. To show what carries over to other tables, each third of the
tables is also scored under priors from the other two, beside those in `dino.covariances.adaptive`.
"""

import warnings

import numpy as np
import pandas as pd

from benchmarks.suite import tables
from dino import DINORegressor, variances
from dino.adaptation import TargetLabels
from dino.covariances.adaptive import DEPARTURES, TARGET_PRIOR
from dino.linalg import float64
from shift_core.data.rows import Rows

LABELS, ROUNDS, FOLDS = 100, 4, 3
Table = dict[str, tuple[float, float]]
FITTED = (*DEPARTURES, "target_noise")


def target_labels(name: str) -> TargetLabels:
    """The labels are the task's own and its first test rows', so these priors are fitted on the suite."""
    split = tables.split("adapt", name, 0)
    model = DINORegressor(random_state=0).fit(split.x, split.y, split.sample_domain)
    assert model.training_ is not None
    x, domain = model._encode(split.x_test[:LABELS], None)
    rows = model.training_.rows.followed_by(Rows.of(x, model.scaler_.transform(split.y_test[:LABELS]), domain))
    return model._target_labels(rows.with_labels(np.cumsum(rows.labelled & rows.in_target) <= LABELS))


def weigh(target: TargetLabels, prior: Table) -> tuple[dict[str, np.ndarray], variances.Weighed]:
    with float64():
        draws, (result,) = target.weigh(np.arange(len(target.rows.y)), prior, [(0.0, 1.0)])
    return draws, result


def fit(targets: list[TargetLabels]) -> Table:
    prior = dict(TARGET_PRIOR)
    spread = np.std(variances.prior_draws({"any": (0.0, 1.0)})["any"])
    for _ in range(ROUNDS):
        results = [weigh(target, prior) for target in targets]
        weights = np.concatenate([result.probability for _, result in results])
        for name in FITTED:
            values = np.concatenate([draws[name] for draws, _ in results])
            centre = np.average(values, weights=weights)
            prior[name] = centre, np.sqrt(np.average((values - centre) ** 2, weights=weights)) / spread
    return prior


def main() -> None:
    warnings.simplefilter("ignore")
    targets = [target_labels(name) for name in tables.recorded_errors("adapt").index]
    gains = []
    for fold in range(FOLDS):
        prior = fit([own for number, own in enumerate(targets) if number % FOLDS != fold])
        gains += [
            weigh(own, prior)[1].log_evidence - weigh(own, TARGET_PRIOR)[1].log_evidence for own in targets[fold::FOLDS]
        ]
    both = {"fitted": fit(targets), "in use": TARGET_PRIOR}
    print(
        pd.concat(
            {name: pd.DataFrame(own, ["centre", "width"]).T.loc[list(FITTED)] for name, own in both.items()}, axis=1
        ).round(2)
    )
    error = np.std(gains) / len(gains) ** 0.5
    print(f"On held-out tables, fitted priors gain {np.mean(gains):.2f} ± {error:.2f} nats a table.")


if __name__ == "__main__":
    main()
