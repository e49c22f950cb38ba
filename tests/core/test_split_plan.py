"""Which rows depend on each other, and that no fold ever separates them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scr_dino import ShiftRegressor, target_folds
from shift_core.data.groups import dependent_groups
from shift_core.data.rows import Rows
from shift_core.data.time_order import window_times
from shift_core.validation.plan import SplitPlan


def plan_for(X, y, domain=None, groups=None, target=None):
    data = ShiftRegressor(target_domain=target)._prepare(X, y, domain, None, groups, None)
    return SplitPlan.make(data.rows, data.order, np.random.default_rng(0))


def table(rows, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 5))
    return x, x[:, 0] + rng.normal(size=rows)


def group_count(x, y):
    return len(set(dependent_groups(Rows.of(x, y[:, None], np.zeros(len(y), int)))))


@given(
    st.lists(st.tuples(st.integers(-1, 4), st.integers(0, 25), st.booleans()), min_size=2, max_size=80),
    st.sampled_from([None, "dates"]),
    st.integers(2, 9),
)
def test_no_fold_trains_on_a_tested_rows_group(cells, order, members):
    domain, group, is_labelled = map(np.array, zip(*cells, strict=True))
    is_labelled[0] = True
    rows = Rows.of(domain, np.where(is_labelled, 1.0, np.nan)[:, None], domain)._replace(group=group)
    rows = rows._replace(time=np.arange(len(group), dtype=float)) if order else rows
    plan = SplitPlan.make(rows, order, np.random.default_rng(0))
    for own in (plan, plan.refolded(members, np.random.default_rng(1))):
        assert sorted(row for fold in own.folds for row in fold.test) == sorted(set(plan.checked))
        for fold in own.folds:
            trained = rows.labelled & ~fold.hidden
            assert trained.any()
            assert rows.labelled[fold.test].all()
            assert not set(group[fold.test]) & set(group[trained])
            assert not (plan.settle(rows).settled & fold.hidden).any()
            if plan.scheme == "domains":
                assert not set(domain[fold.test]) & set(domain[trained])


def test_copies_and_replicates_are_found_and_ordinary_rows_are_left_alone():
    (x, y), rng, twice = table(200), np.random.default_rng(1), np.r_[0:200, 0:50]
    assert group_count(x, y) >= 198
    assert group_count(x[twice], y[twice]) == group_count(x, y)
    # The same sample with another reference value, scanned again, and scanned roughly with one reference value.
    assert group_count(x[twice], y[twice] + rng.normal(size=250)) <= 200
    assert group_count(x[twice] + 0.01 * rng.normal(size=(250, 5)), y[twice] + 0.02 * rng.normal(size=250)) <= 202
    assert group_count(x[twice] + 0.15 * rng.normal(size=(250, 5)), y[twice]) <= 205


def test_rows_that_are_equal_by_chance_stay_independent():
    rng = np.random.default_rng(0)
    x = rng.integers(3, size=(600, 3)).astype(float)
    assert group_count(x, np.round(x[:, 0] + rng.normal(size=600))) == 600


def test_a_target_row_hides_its_copy_in_the_source():
    x, y = table(100)
    plan = plan_for(np.r_[x, x[:10]], np.r_[y, y[:10]], np.repeat([1, -1], [100, 10]))
    assert all(fold.hidden[fold.test - 100].all() for fold in plan.folds)
    assert plan.describe() == "Held out 10 target labels in 5 folds: 10 independent labels."


@pytest.mark.parametrize("as_table", [False, True])
def test_shuffled_overlapping_windows_share_no_step_across_a_fold(as_table):
    rng = np.random.default_rng(0)
    series, starts = rng.normal(size=900), rng.permutation(np.arange(0, 870, 3))
    windows = series[starts[:, None] + np.arange(24)]
    plan = plan_for(windows if as_table else windows[..., None], series[starts + 24])
    for fold in plan.folds:
        assert np.abs(starts[fold.test][:, None] - starts[~fold.hidden]).min() >= 24
    assert plan.independent_labels == 37
    assert window_times(rng.normal(size=(300, 24))) is None
    assert window_times(rng.integers(2, size=(300, 24))) is None


def test_dated_rows_are_validated_forward_unless_the_target_is_of_the_same_time():
    (x, y), days = table(300), np.random.default_rng(0).permutation(300)
    frame = pd.DataFrame(x).assign(day=pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"))
    plan = plan_for(frame, y)
    assert plan.scheme == "later rows"
    assert all(days[fold.test].min() > days[~fold.hidden].max() for fold in plan.folds)
    assert plan_for(frame, y, np.arange(300) % 3).scheme == "domains"
    for in_target, scheme in ((days > 250, "later rows"), (days % 6 == 0, "rows")):
        assert plan_for(frame, np.where(in_target, np.nan, y), np.where(in_target, -1, 1)).scheme == scheme


def test_domains_are_ordered_if_they_are_years_or_dates_or_the_data_drift_along_them():
    (x, y), number = table(400), np.arange(400) % 8
    for domain in (2010 + number, np.array([f"2020-0{own + 1}-01" for own in number])):
        assert plan_for(x, y, domain).scheme == "later rows"
    assert plan_for(x, y + number, number).scheme == "later rows"
    draws = [(*table(400, seed), np.random.default_rng(seed).normal(size=8)) for seed in range(40)]
    assert np.mean([plan_for(x, y + level[number], number).scheme == "later rows" for x, y, level in draws]) <= 0.125


def test_target_folds_test_each_target_label_once_and_keep_groups_together():
    y, domain = np.r_[np.zeros(10), np.nan], np.repeat([0, -1], [5, 6])
    assert sorted(np.concatenate([test for _, test in target_folds(y, domain, 3)])) == [5, 6, 7, 8, 9]
    groups = np.arange(11) % 5
    assert all(not set(groups[train]) & set(groups[test]) for train, test in target_folds(y, domain, 3, groups=groups))
