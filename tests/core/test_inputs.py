import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from shift_core.data.domains import TARGET, Domains
from shift_core.data.inputs import InputEncoder
from shift_core.training.padding import map_blocks


def encode(frame, new=None, scaling="none"):
    return InputEncoder.fit(frame, scaling).transform(frame if new is None else new)


def test_gaps_take_the_training_median_and_a_flag():
    frame = pd.DataFrame({"a": [1, None, 2, 9], "empty": [np.nan] * 4})
    assert_array_equal(encode(frame, pd.DataFrame({"a": [None, 5], "empty": np.nan})), [[2, 0, 1], [5, 0, 0]])


def test_columns_that_are_missing_together_share_a_flag():
    frame = pd.DataFrame({"a": [1, None, 2], "b": [4, None, 6], "c": [None, 1, 1]})
    assert_array_equal(encode(frame)[:, 3:], [[0, 1], [1, 0], [0, 0]])


def test_the_papers_scaling_fills_gaps_with_the_mean_and_sets_no_flag():
    assert_array_equal(encode(pd.DataFrame({"a": [0, None, 1, 8]}), scaling="minmax").T, [[0, 3 / 8, 1 / 8, 1]])


def test_text_ignores_case_spacing_ids_and_unseen_words():
    frame = pd.DataFrame({"kind": ["a", "A ", "b", "b", "b", None, None], "id": list("tuvwxyz")})
    assert_array_equal(
        encode(frame, pd.DataFrame({"kind": ["B", "new", "a", np.nan], "id": "t"})),
        [[1, 0, 0], [0, 0, 0], [0, 0, 1], [0, 1, 0]],
    )


def test_numbers_stored_as_text_are_numbers_and_a_stray_word_is_refused():
    assert_array_equal(encode(pd.DataFrame({"a": ["1.5", "?", " 2.5", "NA"]})), [[1.5, 0], [2, 1], [2.5, 0], [2, 1]])
    with pytest.raises(ValueError, match="Column 'a' holds numbers, but row 2 has 'oops'"):
        encode(pd.DataFrame({"a": [1, 2, "oops", 4]}))
    assert encode(pd.DataFrame({"a": pd.Categorical([1, 1, 7, 7])})).shape == (4, 2)


def test_dates_give_a_trend_and_the_cycles_that_they_cover():
    days = pd.Series(pd.date_range("2020-01-01", periods=30))
    features = encode(days.to_frame("day"))
    assert_allclose(np.diff(features[:, 0]), 1)
    assert features.shape == (30, 3)
    assert_allclose(features[7:, 1:], features[:-7, 1:], atol=1e-9)
    for spelled in (days.astype(str), days.dt.date, days.dt.tz_localize("Asia/Tokyo")):
        assert_array_equal(encode(spelled.to_frame("day")), features)


def test_one_wild_value_does_not_squash_its_column_and_constants_stay_silent():
    x = np.c_[np.r_[np.random.default_rng(0).normal(size=999), 1e9], np.full(1000, 0.1)]
    features = encode(x, x + np.array([0, 5]), "standard")
    assert features[:-1, 0].std() == pytest.approx(1, abs=0.05)
    assert not features[:, 1].any()


def test_a_missing_column_gets_the_nearest_name():
    with pytest.raises(ValueError, match=r"needs column 'area'.*Did you mean 'aera'"):
        encode(pd.DataFrame({"area": [1, 2]}), pd.DataFrame({"aera": [1]}))


def test_oversized_tables_are_refused_before_any_copy():
    with pytest.raises(ValueError, match="exceed the limit"):
        InputEncoder.fit(np.broadcast_to(0.0, (10**8, 100)), "standard")


def test_float_images_are_not_mistaken_for_uint8_ones():
    with pytest.raises(ValueError, match="fitted on uint8"):
        encode(np.zeros((2, 4, 4, 3), np.uint8), np.zeros((2, 4, 4, 3)))


@given(
    st.lists(st.one_of(st.none(), st.floats(-1e12, 1e12)), min_size=2, max_size=30), st.randoms(use_true_random=False)
)
def test_any_column_encodes_finitely_and_row_by_row(values, random):
    frame = pd.DataFrame({"a": pd.array(values, "Float64"), "b": [random.choice(["x", "y", None]) for _ in values]})
    features = encode(frame, scaling="standard")
    assert np.isfinite(features).all()
    assert_array_equal(encode(frame, frame.iloc[[1]], "standard"), features[[1]])


@given(st.integers(1, 700))
def test_blocks_equal_one_call(rows):
    x = np.arange(rows)
    assert_array_equal(map_blocks(lambda block: 2 * block, x, 256), 2 * x)


def test_domain_codes():
    assert Domains.fit([5, -1, 2, -2], None, 4).encode([2, -2, 5, -7], 4).tolist() == [1, TARGET, 0, TARGET]
    assert Domains.fit(["a", "b"], "a", 2).encode(None, 1).tolist() == [TARGET]
    assert Domains.fit(["a", "b"], None, 2).encode(["b", "new"], 2).tolist() == [1, TARGET]
    assert Domains.fit(None, None, 2).encode(None, 1).tolist() == [0]
