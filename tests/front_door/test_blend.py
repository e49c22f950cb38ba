import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor

from scr_dino import ShiftRegressor
from scr_dino.candidates import learners
from scr_dino.candidates.plain import USES, PlainRegressor
from tests.problems import shifted, signal


@pytest.mark.parametrize(
    ("learner", "theirs"), [("trees", HistGradientBoostingRegressor), ("forest", ExtraTreesRegressor)]
)
def test_copied_trees_predict_as_scikit_learns_do(monkeypatch, learner, theirs):
    problem, expected, fit = shifted(unlabelled=0), [], theirs.fit

    def fit_and_predict(self, *arguments):
        expected.append(fit(self, *arguments).predict(problem.x_test))
        return self

    monkeypatch.setattr(theirs, "fit", fit_and_predict)
    trees = learners.LEARNERS[learner](problem.x, np.c_[problem.y, problem.x[:, 3]], np.ones(200), 0)
    assert_allclose(trees(problem.x_test), np.transpose(expected), atol=1e-9)


@pytest.mark.parametrize("use", USES)
def test_a_held_out_prediction_never_sees_its_own_label(use):
    problem = shifted()
    changed = problem.y + 50 * (np.arange(220) == 180)
    fits = [
        PlainRegressor("ridge", use, random_state=0).fit(problem.x, y, problem.domain) for y in (problem.y, changed)
    ]
    assert fits[0].held_out_.rows.tolist() == list(range(180, 200))
    assert_allclose(*(model.scaler_.restore(model.held_out_.mean)[0] for model in fits), atol=0.01)


def test_the_blend_is_its_weights_times_its_candidates():
    problem = shifted()
    model = ShiftRegressor(random_state=0).fit(*problem.train)
    each = model.predict_each(problem.x_test)
    assert model.validation_ == "target labels"
    assert model.summary().weight.sum() == pytest.approx(1)
    assert_allclose(model.predict(problem.x_test), sum(weight * each[name] for name, weight in model.weights_.items()))


def test_without_target_labels_whole_domains_are_held_out_and_scr_joins():
    problem = shifted(target=signal, labels=0)
    domain = np.where(problem.domain > 0, np.arange(200) % 3, -1)
    model = ShiftRegressor(random_state=0).fit(problem.x, problem.y, domain)
    assert model.validation_ == "domains"
    assert problem.error(model) < 0.3 * problem.y_test.std()
    assert (
        np.sqrt(np.mean((model.predict_each(problem.x_test)["scr"] - problem.y_test) ** 2)) < 0.3 * problem.y_test.std()
    )


def test_a_spent_time_budget_leaves_the_first_candidate():
    assert ShiftRegressor(time_budget=1e-6, random_state=0).fit(*shifted().train).weights_ == {"dino": 1.0}
