import numpy as np
import pandas as pd
import pytest

from shift_core.data.wavelengths import Grid, common_grid, common_grid_by_domain, resampled

FINE, COARSE = np.arange(900, 1300, 2.0), np.arange(951.5, 1400, 5.0)


def measured(wavelengths, name="x_{:g}", heights=(1.0, 2.0, 3.0)):
    values = np.outer(heights, np.exp(-(((np.asarray(wavelengths) - 1100) / 60) ** 2)))
    return pd.DataFrame(values, columns=[name.format(own) for own in wavelengths]).assign(site="a")


@pytest.mark.parametrize("name", ["{:g}", "x_{:g}", "X{:g}", "{:g} nm", "{:g} cm-1", "Abs({:g}nm)"])
def test_wavelengths_are_read_from_names_in_any_order(name):
    np.testing.assert_array_equal(Grid.find(measured(COARSE[::-1], name).columns).wavelengths, COARSE)


def test_frames_move_to_the_coarser_grid_within_the_common_range():
    expected = measured(COARSE[COARSE < 1299], "{:g} nm")
    for frame in common_grid([measured(FINE), measured(COARSE, "{:g} nm")]):
        pd.testing.assert_frame_equal(frame, expected, check_like=True, atol=1e-5)


def test_a_stacked_frame_gives_the_same_spectra_at_fit_and_at_prediction():
    order = [3, 0, 4, 1, 2, 5]
    stacked = pd.concat([measured(FINE), measured(COARSE)]).iloc[order]
    expected = pd.concat([measured(COARSE[COARSE < 1299])] * 2).iloc[order]
    fitted = common_grid_by_domain(stacked, np.repeat([0, -1], 3)[order])
    pd.testing.assert_frame_equal(fitted, expected, check_like=True, atol=1e-5)
    pd.testing.assert_frame_equal(resampled(stacked, list(fitted))[list(fitted)], fitted)


def test_a_gap_stays_a_gap_and_does_not_spread():
    frame, expected = measured(FINE), measured(COARSE[COARSE < 1299])
    frame.loc[0, "x_1102"] = expected.loc[0, "x_1101.5"] = np.nan
    pd.testing.assert_frame_equal(common_grid([frame, measured(COARSE)])[0], expected, check_like=True, atol=1e-3)


@pytest.mark.parametrize("wavelengths", [COARSE, np.r_[FINE[:80], FINE[100:]]])
def test_a_missing_range_is_refused_at_prediction(wavelengths):
    with pytest.raises(ValueError, match="needs bands from 900 to 1298"):
        resampled(measured(wavelengths), list(measured(FINE)))


@pytest.mark.parametrize("other", [measured(FINE + 390, "{:g} nm"), measured(COARSE, "{:g} cm-1")])
def test_spectra_with_no_common_range_are_refused(other):
    with pytest.raises(ValueError, match="share fewer than"):
        common_grid([measured(FINE, "{:g} nm"), other])


def test_numbered_features_are_never_interpolated():
    rough = pd.DataFrame(np.random.default_rng(0).normal(size=(5, 60)), columns=[f"q{i}" for i in range(100, 160)])
    counted = measured(FINE).set_axis([*(f"V{i + 1}" for i in range(len(FINE))), "site"], axis=1)
    for frame in (rough, counted):
        assert frame.columns[30] not in resampled(frame.drop(columns=frame.columns[30]), list(frame))
