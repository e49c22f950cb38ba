from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from experiments import runner
from experiments.datasets import find_dataset
from experiments.datasets.tasks import Request
from experiments.methods import MethodSpec

REQUEST = Request(label_key="y", domain_key="site")


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"dose": rng.normal(size=120), "soil": rng.choice(["clay", "sand"], 120)})
    frame[["rain", "wind", "shade"]] = rng.normal(size=(120, 3))
    frame["site"] = np.repeat(["north", "south", "west"], 40)
    frame["y"] = (2 * frame.dose + (frame.soil == "clay") + (frame.site == "west")).where(frame.index < 100)
    return frame


def saved(frame, folder):
    frame.to_csv(folder / "trial.csv", index=False)
    return f"table:{folder / 'trial.csv'}"


def test_each_site_is_a_target_and_its_test_rows_stay_unseen(frame, tmp_path):
    frame = pd.concat([frame, frame[80:90]], ignore_index=True)
    tasks = find_dataset(saved(frame, tmp_path))(REQUEST)
    assert list(tasks) == ["others>north", "others>south", "others>west"]
    split = tasks["others>west"](np.random.default_rng(0))
    assert_array_equal(np.bincount(split.sample_domain[split.sample_domain > 0]), [0, 40, 40])
    assert (np.isnan(split.y).sum(), split.x_test.dose.nunique()) == (20, 10)
    assert not set(split.x.dose) & set(split.x_test.dose)
    assert split.y_test == pytest.approx(2 * split.x_test.dose + (split.x_test.soil == "clay") + 1)


def test_a_tested_sample_trains_in_no_domain(frame, tmp_path):
    frame["sample_id"] = np.arange(120) % 20
    split = find_dataset(saved(frame, tmp_path))(replace(REQUEST, group="sample_id"))["others>north"](
        np.random.default_rng(0)
    )
    seen, tested = (set(frame.sample_id[rows.index]) for rows in (split.x, split.x_test))
    assert (len(seen), len(tested), seen & tested) == (10, 10, set())


def test_methods_learn_from_numbers_and_text(frame, tmp_path):
    methods = [MethodSpec.parse(label, {}) for label in ("constant", "ridge", "ridge:train_on=target", "nngp")]
    experiment = runner.Experiment(saved(frame[40:], tmp_path), REQUEST, methods, [0], ["south>west"], tmp_path)
    constant, *learned = (record["metrics"]["rmse"] for record in runner.run(experiment))
    assert max(learned) < constant / 2


def test_a_column_that_is_no_domain_is_refused(frame, tmp_path):
    with pytest.raises(ValueError, match="'dose' has 120"):
        find_dataset(saved(frame, tmp_path))(Request(label_key="y", domain_key="dose"))
