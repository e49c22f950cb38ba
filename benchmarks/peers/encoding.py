"""A split as standardised numbers, for the tools that take nothing else."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.suite.splits import Split


class Numbers(NamedTuple):
    """The labelled rows, with the target's last."""

    x: np.ndarray
    y: np.ndarray
    in_target: np.ndarray
    x_test: np.ndarray

    def flagged(self) -> "Numbers":
        """With a standardised last column that tells the domains apart."""
        flag = (self.in_target - self.in_target.mean()) / self.in_target.std()
        return self._replace(x=np.c_[self.x, flag], x_test=np.c_[self.x_test, np.full(len(self.x_test), flag.max())])


def on_numbers(predict: Callable[[Numbers], np.ndarray], split: Split) -> np.ndarray:
    """Gaps take the median, and text is one-hot."""
    numeric = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    encoder = ColumnTransformer(
        [("numeric", numeric, split.x.select_dtypes("number").columns)],
        remainder=OneHotEncoder(drop="if_binary", handle_unknown="ignore", sparse_output=False),
    ).fit(split.x)
    labelled = ~np.isnan(split.y)
    x, x_test = (encoder.transform(rows).astype(float) for rows in (split.x[labelled], split.x_test))
    y = split.y[labelled]
    scaled = predict(Numbers(x, (y - y.mean()) / y.std(), split.sample_domain[labelled] < 0, x_test))
    return y.mean() + y.std() * np.ravel(scaled)
