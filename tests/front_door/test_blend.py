import lightgbm
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cross_decomposition import PLSRegression
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression

from scr_dino import ShiftRegressor, load
from scr_dino.candidates import default_candidates, learners
from scr_dino.candidates.plain import USES
from shift_core.data import training_data
from shift_core.data.rows import Rows
from shift_core.validation.plan import SplitPlan
from tests.problems import shifted, signal


def copied(learner, problem):
    return learners.LEARNERS[learner](Rows.of(problem.x, np.c_[problem.y, problem.x[:, 3]], problem.domain), 0)


def test_copied_boosted_trees_predict_as_lightgbms_do(monkeypatch):
    problem, boosters, train = shifted(unlabelled=0), [], lightgbm.train
    monkeypatch.setattr(
        lightgbm, "train", lambda *args, **kwargs: boosters.append(train(*args, **kwargs)) or boosters[-1]
    )
    trees = copied("trees", problem)
    assert_allclose(trees(problem.x_test).T, [own.predict(problem.x_test) for own in boosters[1::2]], atol=1e-9)


def test_a_copied_forest_predicts_as_scikit_learns_does(monkeypatch):
    problem, expected, fit = shifted(unlabelled=0), [], ExtraTreesRegressor.fit

    def fit_and_predict(self, *arguments):
        expected.append(fit(self, *arguments).predict(problem.x_test))
        return self

    monkeypatch.setattr(ExtraTreesRegressor, "fit", fit_and_predict)
    assert_allclose(copied("forest", problem)(problem.x_test), np.transpose(expected), atol=1e-9)


@pytest.mark.parametrize("candidate", ["dino", "nngp", *(f"ridge_{use}" for use in USES)])
def test_a_held_out_prediction_never_sees_its_own_label(candidate):
    problem, means = shifted(), []
    # Swapping two labels of one fold leaves the labels' scaling as it is.
    for swaps in (False, True):
        model, y = ShiftRegressor(candidates=[candidate], random_state=0), problem.y.copy()
        if swaps:
            y[pair] = y[pair[::-1]]  # noqa: F821
        ((_, plan, held_out),) = model._learn(model._prepare(problem.x, y, problem.domain, None, None, None))
        pair = plan.folds[0].test[:2]
        means.append(held_out.mean[:, 0])
    assert plan.checked.tolist() == list(range(180, 200))
    assert_allclose(*(own[pair - 180] for own in means), atol=1e-7)
    assert candidate == "ridge_source" or not np.allclose(*means, atol=1e-3)


def test_the_blend_is_its_weights_times_its_candidates():
    problem = shifted()
    model = ShiftRegressor(random_state=0).fit(*problem.train)
    each = model.predict_each(problem.x_test)
    assert model.validation_ == "target labels"
    assert model.summary().weight.sum() == pytest.approx(1)
    assert_allclose(model.predict(problem.x_test), sum(weight * each[name] for name, weight in model.weights_.items()))


def test_without_target_labels_whole_domains_are_held_out():
    problem = shifted(target=signal, labels=0)
    model = ShiftRegressor(random_state=0).fit(
        problem.x, problem.y, np.where(problem.domain > 0, np.arange(200) % 3, -1)
    )
    assert model.validation_note_.startswith("Held out 180 labels of 3 whole domains in 3 folds")
    assert problem.error(model) < 0.3 * problem.y_test.std()


@pytest.mark.parametrize(("rows", "domains", "joins"), [(1000, 1, True), (999, 1, False), (1000, 3, False)])
def test_a_network_joins_on_a_large_table_of_one_domain(rows, domains, joins):
    problem, model = shifted(sources=rows, labels=0, unlabelled=0), ShiftRegressor()
    data = model._prepare(problem.x, problem.y, np.arange(rows) % domains, None, None, None)
    plan = SplitPlan.make(data.rows, data.order, np.random.default_rng(0))
    assert ("scr" in default_candidates(data.rows, plan, model.encoder_, False)) == joins


def test_a_trend_over_the_years_continues():
    problem, year = shifted(target=signal, labels=0, unlabelled=0), 2010 + np.arange(180) % 9
    model = ShiftRegressor(random_state=0).fit(problem.x, problem.y + year - 2010, year)
    assert model.validation_ == "later rows"
    assert np.mean(model.predict(problem.x_test) - problem.y_test) == pytest.approx(9.5, abs=1)


def test_a_spent_time_budget_leaves_the_first_candidate():
    assert ShiftRegressor(time_budget=1e-6, random_state=0).fit(*shifted().train).weights_ == {"dino": 1.0}


def test_any_scikit_learn_regressor_is_a_candidate_but_cannot_be_saved(tmp_path):
    problem = shifted(unlabelled=0)
    candidates = ["nngp", ("pls", PLSRegression(2)), ("ols", LinearRegression())]
    model = ShiftRegressor(candidates=candidates, random_state=0).fit(*problem.train)
    plain = LinearRegression().fit(np.c_[problem.x, problem.domain < 0], problem.y)
    assert_allclose(model.predict_each(problem.x_test)["ols"], plain.predict(np.c_[problem.x_test, np.ones(300)]))
    with pytest.raises(ValueError, match="your own regressor 'pls'"):
        model.save(tmp_path / "m")
    with pytest.raises(ValueError, match="a name with a scikit-learn regressor"):
        ShiftRegressor(candidates=[PLSRegression(2)]).fit(*problem.train)


@pytest.mark.parametrize("labels", [0, 10])
def test_an_update_is_as_good_as_a_refit(labels):
    ratios = []
    for seed in range(4):
        problem, new = shifted(seed, labels=labels, noise=0.3), shifted(100 + seed, noise=0.3)
        x, y = new.x_test[:20], new.y_test[:20]
        updated = ShiftRegressor(random_state=0).fit(*problem.train).update(x, y)
        refitted = ShiftRegressor(random_state=0).fit(
            np.r_[problem.x, x], np.r_[problem.y, y], np.r_[problem.domain, [-1] * 20]
        )
        assert (updated.validation_note_, updated.weights_.keys()) == (
            refitted.validation_note_,
            refitted.weights_.keys(),
        )
        ratios.append(problem.error(updated) / problem.error(refitted))
    assert np.mean(ratios) < 1.02


def test_a_model_too_large_to_keep_its_source_still_updates_or_refuses_unchanged(monkeypatch, tmp_path):
    problem, new = shifted(), shifted(1)
    expected = ShiftRegressor(random_state=0).fit(*problem.train).update(new.x_test[:9], new.y_test[:9])
    monkeypatch.setattr(training_data, "MAX_KEPT_VALUES", 400)
    ShiftRegressor(random_state=0).fit(*problem.train).save(tmp_path / "m")
    assert problem.error(load(tmp_path / "m").update(new.x_test[:9], new.y_test[:9])) == pytest.approx(
        problem.error(expected), rel=0.05
    )
    pooled = ShiftRegressor(candidates=["ridge_pooled"], random_state=0).fit(*problem.train)
    before = pooled.predict(problem.x_test)
    with pytest.raises(ValueError, match="too large to keep the rows"):
        pooled.update(new.x_test[:9], new.y_test[:9])
    assert_array_equal(pooled.predict(problem.x_test), before)


def test_an_update_with_labels_that_the_model_already_has_changes_nothing():
    problem = shifted()
    model = ShiftRegressor(candidates=["ridge_residual"], random_state=0).fit(*problem.train)
    before = model.predict(problem.x_test)
    model.update(problem.x[180:200], problem.y[180:200])
    assert model.validation_note_ == "Held out 20 target labels in 5 folds: 20 independent labels."
    assert_allclose(model.predict(problem.x_test), before)
