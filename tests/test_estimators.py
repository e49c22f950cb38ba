"""The contract that every estimator keeps."""

import pickle
import subprocess
import sys
from functools import partial

import jax
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import dino
from scr_dino import ShiftRegressor, load, target_folds, target_scorer
from scr_jax import SCRRegressor
from tests.problems import sales, shifted, signal

QUICK = {
    "dino": dino.DINORegressor(),
    "dino_paper": dino.DINORegressor("paper", basis_size=16),
    "dino_train": dino.DINOTrainRegressor(steps=500, n_members=2),
    "dino_limit": dino.DINOLimitRegressor(basis_size=16),
    "nngp": dino.NNGPRegressor(),
    "ntkgp": dino.NTKGPRegressor(),
    "atgp": dino.ATGPRegressor(),
    "tl_ntk": dino.TLNTKRegressor(steps=200),
    "scr": SCRRegressor(steps=100, n_members=2, settings={"candidates": ()}),
    "scr_paper": SCRRegressor("paper", steps=200, beta=0.01),
    "shift": ShiftRegressor(candidates=["dino", "ridge_pooled", "trees_residual"]),
}
# The rest share their input handling and posterior with these, and compiling for every check's shape is slow.
CHECKED = [QUICK["dino"], QUICK["scr"], ShiftRegressor(candidates=["ridge_pooled", "ridge_residual"])]


def quick(name, **arguments):
    return clone(QUICK[name]).set_params(random_state=0, **arguments)


def expected_failures(estimator):
    failures = {"check_sample_weight_equivalence_on_dense_data": "a repeated row is a copy, and counts as one label"}
    if isinstance(estimator, SCRRegressor):
        failures["check_methods_subset_invariance"] = "a float32 network rounds one row differently from a block"
    return failures


@parametrize_with_checks(CHECKED, expected_failed_checks=expected_failures)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def fitted():
    problem = shifted()
    for array in problem:
        array.flags.writeable = False
    return problem, {name: quick(name).fit(*problem.train) for name in QUICK}


@pytest.mark.parametrize("name", QUICK)
def test_beats_a_constant_with_nested_intervals(fitted, name):
    problem, model = fitted[0], fitted[1][name]
    (lower, upper), (inner_lower, inner_upper) = (model.predict_interval(problem.x_test, level) for level in (0.9, 0.5))
    mean = model.predict(problem.x_test)
    assert problem.error(model) < 0.9 * problem.y_test.std()
    assert np.all((lower < inner_lower) & (inner_lower < mean) & (mean < inner_upper) & (inner_upper < upper))
    assert_allclose(model.predict(problem.x_test, return_std=True)[0], mean, atol=1e-9)
    assert_allclose(model.predict(problem.x_test[7:8]), mean[7:8], atol=1e-3)


@pytest.mark.parametrize("name", QUICK)
def test_intervals_cover_on_average_over_draws(name):
    """One fit's coverage on 20 labels varies by 0.07, so the mean of six has a standard error of 0.03."""
    # SCR ignores the domain. A shift would leave it one steady error, which a bell-shaped interval covers too often.
    draw, covered = partial(shifted, target=signal) if name.startswith("scr") else shifted, []
    for problem in map(draw, range(6)):
        model = quick(name).fit(*problem.train)
        lower, upper = model.predict_interval(problem.x_test)
        covered.append(np.mean((lower <= problem.y_test) & (problem.y_test <= upper)))
        assert model.independent_labels_ == 20
    assert 0.83 < np.mean(covered) < 0.975


@pytest.mark.parametrize("name", QUICK)
def test_weights_decide_between_rows_that_disagree(name):
    problem, misleading = shifted(target=signal, labels=40, unlabelled=0), np.arange(220) % 2 == 0
    # The paper's K_P all but drowns the noise, which is what the weights scale.
    y, ratio = problem.y + 3 * misleading, 1e9 if name in ("dino_paper", "dino_limit") else 1e3
    low, high = (
        quick(name)
        .fit(problem.x, y, problem.domain, sample_weight=np.where(misleading, weight, 1))
        .predict(problem.x_test)
        for weight in (1 / ratio, ratio)
    )
    assert np.mean(high - low) > 1.5


@pytest.mark.parametrize("name", QUICK)
def test_outputs_may_be_missing_one_at_a_time(name, tmp_path):
    problem = shifted(labels=40, unlabelled=0)
    y = np.c_[problem.y, 1 - 2 * problem.y]
    y[::4, 0] = y[1::4, 1] = np.nan
    quick(name).fit(problem.x, y, problem.domain).save(tmp_path / "m")
    model, truth = load(tmp_path / "m"), np.c_[problem.y_test, 1 - 2 * problem.y_test]
    assert np.all(np.sqrt(np.mean((model.predict(problem.x_test) - truth) ** 2, axis=0)) < 0.9 * truth.std(axis=0))
    quantiles = model.predict_quantiles(problem.x_test, [0.1, 0.5, 0.9])
    assert quantiles.shape == (300, 2, 3)
    assert np.all(np.diff(quantiles) > 0)


@pytest.mark.parametrize("name", QUICK)
def test_a_loaded_model_takes_new_labels(fitted, name, tmp_path):
    problem, new = fitted[0], shifted(7)
    fitted[1][name].save(tmp_path / "m")
    model = load(tmp_path / "m").update(new.x_test[:40], new.y_test[:40] + 4)
    assert model.independent_labels_ == 60
    assert np.mean(model.predict(problem.x_test) - fitted[1][name].predict(problem.x_test)) > 0.4


@pytest.mark.parametrize("name", ["dino", "scr", "dino_train", "shift"])
def test_intervals_widen_far_from_the_data(fitted, name):
    problem, model = fitted[0], fitted[1][name]
    near, far = (np.diff(model.predict_interval(scale * problem.x_test), axis=0).mean() for scale in (1, 10))
    assert far > 1.1 * near


@pytest.mark.parametrize("name", QUICK)
def test_a_refit_equals_a_fresh_fit_and_leaves_global_state_alone(fitted, name):
    problem, model = fitted[0], fitted[1][name]
    before = pickle.dumps(np.random.get_state()), dict(jax.config.values), sklearn.get_config()  # noqa: NPY002
    used = quick(name).set_params(random_state=None).fit(problem.x, -problem.y, problem.domain)
    assert_array_equal(
        used.set_params(random_state=0).fit(*problem.train).predict(problem.x_test), model.predict(problem.x_test)
    )
    assert before == (pickle.dumps(np.random.get_state()), dict(jax.config.values), sklearn.get_config())  # noqa: NPY002


def test_saved_and_pickled_models_give_the_same_answers_in_a_new_quiet_process(fitted, tmp_path):
    problem, models = fitted
    for name, model in models.items():
        model.save(tmp_path / f"{name}.model")
    answers = {name: model.predict_interval(problem.x_test) for name, model in models.items()}
    (tmp_path / "all.pickle").write_bytes(pickle.dumps((problem.x_test, models, answers)))
    script = """
import pickle, sys, jax, numpy, scr_dino
opened = {path.stem: scr_dino.load(path) for path in __import__("pathlib").Path().glob("*.model")}
x, models, answers = pickle.load(open("all.pickle", "rb"))
for name, expected in answers.items():
    for model in (opened[name], models[name]):
        numpy.testing.assert_allclose(model.predict_interval(x), expected, rtol=1e-9, err_msg=name)
assert "tensorflow" not in sys.modules and not jax.config.jax_enable_x64
"""
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


@pytest.mark.parametrize("name", ["dino", "dino_train", "atgp", "tl_ntk", "scr", "shift"])
@pytest.mark.parametrize("case", ["no domains", "unlabelled target", "one-row domains", "target only"])
def test_every_arrangement_of_domains_fits(name, case):
    problem = shifted(target=lambda x: x[:, 1], source=lambda x: x[:, 1])
    y, domain = {
        "no domains": (problem.y, None),
        "unlabelled target": (np.where(problem.domain < 0, np.nan, problem.y), problem.domain),
        "one-row domains": (problem.y, np.r_[-1, 7, np.ones(218, int)]),
        "target only": (problem.y, np.full(220, -1)),
    }[case]
    model = quick(name).fit(problem.x, y, domain)
    assert np.isfinite(model.predict_interval(problem.x_test)).all()
    # TL-NTK's GP sees only the target's labels, here a single one.
    assert problem.error(model) < 0.5 or (name, case) == ("tl_ntk", "one-row domains")


@pytest.mark.parametrize("name", ["dino", "scr", "shift"])
def test_extreme_and_constant_labels(fitted, name):
    problem, usual = fitted[0], fitted[0].error(fitted[1][name])
    for offset, scale in ((1e12, 1), (0, 1e12), (0, 1e-12)):
        predicted = quick(name).fit(problem.x, offset + scale * problem.y, problem.domain).predict(problem.x_test)
        assert np.sqrt(np.mean(((predicted - offset) / scale - problem.y_test) ** 2)) == pytest.approx(usual, rel=0.1)
    for constant in (0, 7.3):
        assert_allclose(
            quick(name).fit(problem.x, 0 * problem.y + constant, problem.domain).predict_interval(problem.x_test),
            constant,
            atol=1e-9,
        )


@pytest.mark.parametrize("name", ["dino", "scr", "shift"])
def test_frames_with_text_dates_and_gaps_need_no_preparation(name):
    frame, new = sales(), sales(seed=1).query("region == 'south'").dropna()
    x, original = frame.drop(columns=["price", "region"]), frame.copy()
    model = quick(name, target_domain="south").fit(x, frame.price, frame.region)
    assert model.score(new, new.price) > 0.7
    assert_array_equal(model.predict(new[new.columns[::-1]]), model.predict(new))
    assert_array_equal(model.predict(pl.from_pandas(new)), model.predict(new))
    pd.testing.assert_frame_equal(frame, original)


def test_more_columns_than_rows_as_a_spectrum_beside_other_columns():
    rng = np.random.default_rng(0)
    amounts, peaks = (
        rng.random((90, 3)),
        np.exp(-((np.linspace(0, 1, 300) - np.array([[0.3], [0.4], [0.7]])) ** 2) / 0.03),
    )
    x = np.c_[rng.normal(size=90), amounts @ peaks + rng.normal(0, 0.1, (90, 1)), np.ones(90)]
    model = quick("dino").fit(x[:30], amounts[:30, 0] + x[:30, 0] / 5)
    spectrum = model.spectral_[0][0].features_.spectrum
    assert (spectrum.start, spectrum.stop) == (1, 301)
    assert model.score(x[30:], amounts[30:, 0] + x[30:, 0] / 5) > 0.95


@pytest.mark.parametrize(
    ("name", "grid"), [("dino", {"distribution_kernel": [True, False]}), ("scr", {"alpha": [0, 0.1]})]
)
def test_pipeline_and_grid_search(name, grid):
    problem, pipeline = shifted(), make_pipeline(StandardScaler(), quick(name))
    step = pipeline.steps[-1][0]
    search = GridSearchCV(
        pipeline,
        {f"{step}__{key}": values for key, values in grid.items()},
        cv=target_folds(problem.y, problem.domain, 2),
        error_score="raise",
    )
    search.fit(problem.x, problem.y, **{f"{step}__sample_domain": problem.domain})
    assert search.best_estimator_[-1].domains_.targets == [-1]
    assert problem.error(search) < 0.9 * problem.y_test.std()


@pytest.mark.parametrize("scorer", [False, True])
def test_with_metadata_routing_cross_validation_scores_target_rows_only(scorer):
    problem = shifted(labels=40)
    folds = [(np.flatnonzero(np.arange(240) % 2), np.flatnonzero(np.arange(240) % 2 == 0))]
    with sklearn.config_context(enable_metadata_routing=True):
        result = cross_validate(
            make_pipeline(StandardScaler(), quick("nngp")),
            problem.x,
            problem.y,
            cv=folds,
            params={"sample_domain": problem.domain},
            scoring=target_scorer(sklearn.metrics.r2_score, greater_is_better=True) if scorer else None,
            return_estimator=True,
        )
    target = np.arange(180, 220, 2)
    assert result["test_score"][0] == pytest.approx(
        sklearn.metrics.r2_score(problem.y[target], result["estimator"][0].predict(problem.x[target]))
    )


def test_skadas_splitters():
    # In a process of its own, because importing skada changes scikit-learn's global settings.
    script = """
from sklearn.model_selection import cross_val_score
from skada.model_selection import SourceTargetShuffleSplit
from scr_dino import ShiftRegressor
from tests.problems import shifted
x, y, domain = shifted(target=lambda x: 5 + x[:, 1], source=lambda x: x[:, 1], labels=40).train
model, folds = ShiftRegressor(candidates=["ridge_pooled"]), SourceTargetShuffleSplit(2, test_size=0.3, random_state=0)
assert cross_val_score(model, x, y, cv=folds, params={"sample_domain": domain}, error_score="raise").min() > 0.9
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_new_row_counts_reuse_compiled_code(fitted):
    compilations = []
    jax.monitoring.register_event_duration_secs_listener(lambda event, *_, **__: compilations.append(event))
    for name in ("dino", "scr"):
        problem = shifted(sources=171, labels=23)
        assert quick(name).fit(*problem.train).predict(problem.x_test[:277]).shape == (277,)
    assert not [event for event in compilations if "backend_compile" in event]


X, Y, DOMAIN = shifted().train


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X, Y[:-1]), r"y has shape \(219,\), but X has 220 rows"),
        ((X, Y, DOMAIN[:5]), r"sample_domain has shape \(5,\)"),
        ((np.where(X > 2, np.inf, X), Y), "contains infinity at row"),
        ((X, np.where(Y > 2, np.inf, Y)), "y contains infinity"),
        ((X, Y * np.nan), "no labelled row"),
        ((X, np.c_[Y, Y * np.nan]), "no labelled row that this method may train on, for at least one output"),
        ((X, Y, np.linspace(0.5, 2, 220)), "sample_weight"),
        ((pd.DataFrame(X)[::-1], pd.Series(Y)), "same index as X, but in another order"),
        ((X, Y, np.where(DOMAIN > 0, 1, np.nan)), "gap at row 180"),
        ((np.zeros((220, 2, 2, 2, 2)), Y), "expected a table"),
        ((np.full((220, 4, 4, 3), np.nan), Y), "Only tables may have gaps"),
        ((pd.DataFrame(X, columns=list("abca")), Y), "'a' appears more than once"),
        ((X, Y, DOMAIN, np.arange(220)), "boolean mask"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        dino.DINORegressor().fit(*arguments)


def test_unknown_domains_are_named(fitted):
    with pytest.raises(ValueError, match=r"Unknown target domain 'suoth'\. Did you mean 'south'"):
        SCRRegressor(target_domain="suoth").fit(X, Y, np.where(DOMAIN > 0, "north", "south"))
    with pytest.raises(ValueError, match="Unknown domain 3"):
        fitted[1]["dino"].predict(X[:1], sample_domain=[3])
    with pytest.raises(ValueError, match="coverage must lie between 0 and 1"):
        fitted[1]["dino"].predict_interval(X, 90)
