"""AutoGluon's default preset without fastai, for up to a minute on one core. It needs an environment of its own.

python autogluon_script.py TRAIN.csv MODEL_DIR [TEST.csv PREDICTIONS.csv]; the label is TRAIN's last column.
"""

import sys

import pandas as pd
from autogluon.tabular import TabularPredictor

if __name__ == "__main__":
    rows = pd.read_csv(sys.argv[1])
    model = TabularPredictor(rows.columns[-1], "regression", path=sys.argv[2], verbosity=0)
    model.fit(rows, time_limit=60, num_cpus=1, excluded_model_types=["FASTAI"])
    if sys.argv[3:]:
        model.predict(pd.read_csv(sys.argv[3])).to_csv(sys.argv[4], index=False)
