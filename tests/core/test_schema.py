"""Columns are typed once, by the same code for frames and files, and read in that way ever after."""

import datetime
import io

import numpy as np
import pandas as pd
import polars
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from shift_core.data.inputs import InputEncoder, check_inputs
from shift_core.data.schema import Schema, Source, Spelling


def source(separator=None, **columns):
    return Source(pd.DataFrame(columns), None, separator)


def typed(cells, **spelling):
    return Schema.fit([source(a=cells)], Spelling(**spelling))[1][0].frame.a.tolist()


def later(training, cells, **others):
    schema, _ = Schema.fit([source(a=training, **dict.fromkeys(others, training))])
    return schema.read(source(a=cells, **others)).frame.a.tolist()


def encoder(**columns):
    return InputEncoder.fit(pd.DataFrame(columns), "none")


def day(text):
    return pd.Timestamp(text)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["12.5 kg", "3kg", "0", "-1 Kg"], [12.5, 3, 0, -1]),
        (["1 year", "2 years", "10 years"], [1, 2, 10]),
        (["21,5 °C", "−3 °C"], [21.5, -3]),
        (["$1,200.50", "($5)", "-$3", "$-4", "7"], [1200.5, -5, -3, -4, 7]),
        (["12%", "7.5 %", "0"], [0.12, 0.075, 0]),
        (["1 234,5", "1.234.567", "1e3"], [1234.5, 1234567, 1000]),
        (["1,23,456.5", "1'000"], [123456.5, 1000]),
        (["１４０．５", "\u200b2\u00a0000.5"], [140.5, 2000.5]),
        (["12 m²", "13.5 m²"], [12, 13.5]),
        (["TRUE", "false", "#DIV/0!"], [1, 0, np.nan]),
        ([1.234, "0,5", "1.500"], [1.234, 0.5, 1500]),
        (["08:30", "23:05", "NA"], [30_600, 83_100, np.nan]),
        (["12:15 AM", "1:00:30 p.m."], [900, 46_830]),
        (["17.00.00", "00.30.00", "10.10.10"], [61_200, 1800, 36_610]),
        (["1 day, 2:00:00", "0 days 00:00:01.5", "-0:30:00", "1:02.25"], [93_600, 1.5, -1800, 62.25]),
        ([datetime.time(1, 2, 3), datetime.timedelta(hours=30)], [3723, 108_000]),
    ],
)
def test_numbers_and_times_as_people_write_them(cells, values):
    assert_allclose(typed(cells), values)


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["25/03/65", "14/02/80"], "1965-03-25"),
        (["25-Mar-35", "14-Feb-55", "1-Jan-80", "2-Jan-01"], "1935-03-25"),
        (["25/03/21", "14/02/99"], "2021-03-25"),
        (["3/25/2021 1:05 PM"], "2021-03-25 13:05"),
        (["Thursday, March 25th, 2021"], "2021-03-25"),
        (["2021-03-25T13:05:00.5+02:00"], "2021-03-25 13:05:00.5"),
        (["2021-03", "2021-04"], "2021-03-01"),
        (["2021Q2", "2021Q3"], "2021-04-01"),
    ],
)
def test_dates_as_people_write_them(cells, first):
    assert typed(cells)[0] == day(first)


@pytest.mark.parametrize(
    "cells",
    [
        ["1", "2", "3+"] * 3,
        ["1,2", "1,2,3", "2", "3"],
        ["2010-11", "2011-12", "2012-13"],
        ["1.0.2", "1.2.10", "2.0.0", "1.1.11"],
        ["12A", "13B", "14C", "15D", "16E", "17F"],
        ["2WD", "4WD"] * 3,
        ["10.0.0.1", "192.168.1.20"],
        ["18-24", "25-34"],
    ],
)
def test_codes_that_resemble_numbers_stay_text(cells):
    assert typed(cells) == cells


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1.5 kg", "2.5 kg", "900 g"], "numbers in kg, but row 2 has '900 g'"),
        (["$5", "$6", "€7"], "row 2 has '€7'"),
        (["5", "6", "7", "12k"], "without a unit, but row 3 has '12k'"),
        (["5%", "6%", "70"], "percentages, but row 2"),
        (["0.5", "0.7", "<0.1"], "row 2 has '<0.1'.*--missing"),
        (["ND"] * 40 + [f"0.{n}" for n in range(30)], "row 0 has 'ND'"),
        (["5", "6", "10³"], "row 2 has '10³'"),
        (["59:30", "1:02:10"], "hours or minutes"),
        (["2021-02-28", "2021-02-30", "2021-03-01"], "row 1 has '2021-02-30'"),
    ],
)
def test_a_cell_that_does_not_fit_is_named(cells, message):
    with pytest.raises(ValueError, match=message):
        typed(cells)


def test_declared_gaps_hold_in_training_and_later():
    schema, (first,) = Schema.fit([source(a=["1,5", "-1,0", "ND"], b=[-1, 2, 3])], Spelling(missing=["-1", "nd"]))
    assert first.frame.isna().to_numpy().T.tolist() == [[False, True, True], [True, False, False]]
    assert schema.read(source(a=["ND"], b=[-1.0])).frame.isna().all(axis=None)


def test_spelling_units_and_century_are_kept():
    assert later(["45.000", "1.250,5"], ["80.000"]) == [80_000]
    assert later(["0,5"], ["1,234"]) == [1.234]
    assert later(["03/25/2021"], ["01/02/2024"]) == [day("2024-01-02")]
    assert later(["25/03/1921", "25/03/1950"], ["01/02/24"]) == [day("1924-02-01")]
    assert later(["5 kg", "6.5 kg"], ["7", "8 kg"]) == [7, 8]


def test_a_table_spelled_otherwise_is_read_if_it_proves_that_and_else_refused():
    assert later(["0.5"], ["1,234", "0,25"]) == [1.234, 0.25]
    assert later(["0,5"], ["1.234"], b=["0.25"]) == [1.234]
    for training, cells in (
        (["0.5"], ["1,234"]),
        (["45.000", "0,5"], ["80.000", "0.5"]),
        (["03/25/2021"], ["01/02/2024", "25/03/2024"]),
    ):
        with pytest.raises(ValueError, match="not spelled like those in training"):
            later(training, cells)
    with pytest.raises(ValueError, match="numbers in kg, but row 0 has '7 lb'"):
        later(["5 kg", "6.5 kg"], ["7 lb"])


def test_all_training_tables_are_typed_together():
    old = source(";", a=["1.250,5", "2"], b=["x", "y"], c=["25/03/2021"] * 2)
    new = source(";", a=["80.000"], b=["7"], c=["01/02/2024"])
    schema, (_, second) = Schema.fit([old, new])
    assert [own.kind for own in schema] == ["number", "text", "date"]
    assert second.frame.iloc[0].tolist() == [80_000, "7", day("2024-02-01")]
    with pytest.raises(ValueError, match="decimal or a thousands mark"):
        Schema.fit([old, new._replace(separator=",")])


@pytest.mark.parametrize("choices", [["1,2", "2,3", "1"], ["1,2", "1,2,3", "2"]])
def test_multiple_choices_say_nothing_of_the_decimal_mark(choices):
    _, (table,) = Schema.fit([source(",", a=["1.234", "2.345", "3.456"], b=choices)])
    assert table.frame.a[0] == 1.234


def test_the_same_moment_in_another_time_zone_is_the_same():
    local = pd.Series(pd.date_range("2021-01-01 09:00", periods=4, freq="100D", tz="Europe/Berlin"))
    clock = local.dt.tz_localize(None).tolist()
    for spelled in (
        local,
        local.astype(str),
        local.dt.tz_convert("Asia/Tokyo"),
        local.dt.tz_convert("UTC").astype(str),
    ):
        assert later(local, spelled) == clock
    assert later(local.astype(str), local.astype(str)) == clock
    assert later(local[:1].astype(str), ["2021-01-01T08:00:00Z"]) == clock[:1]


def test_arrow_and_polars_columns_equal_numpys():
    table = pa.table(
        {
            "day": [datetime.date(2021, 1, n) for n in (1, 2, 4)],
            "cure": [datetime.timedelta(hours=n) for n in (1, 2, 30)],
            "start": [datetime.time(n) for n in (1, 2, 3)],
            "count": [1, None, 3],
            "kind": pa.array(["7", "7", "8"]).dictionary_encode(),
        }
    )
    expected = [[3600, 3600, 1, 18628, 0, 1], [7200, 7200, 2, 18629, 1, 1], [108_000, 10_800, 3, 18631, 0, 0]]
    for frame in (table, table.to_pandas(), table.to_pandas(types_mapper=pd.ArrowDtype), polars.from_arrow(table)):
        assert_array_equal(InputEncoder.fit(check_inputs(frame), "none").transform(check_inputs(frame)), expected)


def test_none_is_a_category_and_a_gap_has_many_spellings():
    fitted = encoder(a=["None", "None", "None", "", "", "Paved", "Paved"])
    assert fitted.table.categories[0].levels == ["none", "", "paved"]
    assert fitted.transform(pd.DataFrame({"a": ["none", None, "NA", "?"]})).argmax(axis=1).tolist() == [0, 1, 1, 1]
    assert encoder(a=["NA", "NA", "x", "x"]).table.categories[0].levels == ["", "x"]
    assert encoder(a=["NA", "NA", "", "", "EU"]).table.categories[0].levels == ["", "na"]


def test_codes_match_without_their_zeros_unless_those_tell_them_apart():
    new = pd.DataFrame({"a": [1, 2]})
    assert_array_equal(encoder(a=pd.Categorical(["01", "02"] * 2)).transform(new), np.eye(2))
    assert_array_equal(encoder(a=pd.Categorical(["01", "1"] * 2)).transform(new), [[0, 1], [0, 0]])


def test_a_column_that_was_empty_is_ignored():
    fitted = encoder(a=[1, 2], remark=np.nan)
    for new in ({"a": [1], "remark": ["late"]}, {"a": [1]}):
        assert_array_equal(fitted.transform(pd.DataFrame(new)), [[1, 0]])


def test_names_match_as_numbers_and_only_strings_are_feature_names():
    fitted = InputEncoder.fit(pd.DataFrame({1100: [1, 2], 1102.5: [3, 4]}), "none")
    assert_array_equal(fitted.transform(pd.DataFrame({"1102,50": [5], 1100.0: [6]})), [[6, 5]])
    assert fitted.feature_names is None
    assert encoder(a=[1, 2]).feature_names.tolist() == ["a"]


def test_codes_for_gaps_are_gaps_but_ordinary_values_are_not():
    values = np.linspace(2, 1400, 50)
    coded = encoder(a=np.r_[values, -200, -200], b=np.r_[values % 5, 99, 99])
    clean = encoder(a=np.r_[values, np.nan, np.nan], b=np.r_[values % 5, np.nan, np.nan])
    new = pd.DataFrame({"a": [-200, -9999, 999, 1e6], "b": [99, np.float32(-999.9), 3, 50]})
    assert_array_equal(coded.transform(new), clean.transform(new.mask(new.index.to_series() < 2)))
    assert "with -200 as a gap" in coded.table.describe()[0]
    ordinary = pd.DataFrame({"a": np.r_[values - 190, -200], "b": np.r_[values / 15, 99]})
    assert not InputEncoder.fit(ordinary, "none").unknown(ordinary).any()


def test_rounding_is_no_variation_but_timestamps_are():
    x = np.c_[[0.3, 0.1 + 0.2] * 3, [0.3, float(np.float32(0.3))] * 3, 1.7e9 + np.arange(6) % 2]
    assert (InputEncoder.fit(x, "standard").gain > 0).tolist() == [False, False, True]


def test_unknown_cells_times_and_trends():
    visits = pd.date_range("2021-01-01", periods=4)
    fitted = encoder(
        born=visits - pd.Timedelta(days=9000), a=range(4), kind=list("xxyy"), visit=visits, id=list("pqrs")
    )
    new = pd.DataFrame({"born": visits[0], "a": [None, 1], "kind": ["z", None], "visit": [visits[1], None], "id": "t"})
    gaps, unseen = fitted.table.unknown(new)
    assert np.argwhere(gaps).tolist() == [[0, 1], [1, 2], [1, 3]]
    assert np.argwhere(unseen).tolist() == [[0, 2]]
    assert_array_equal(fitted.unknown(new), gaps | unseen)
    assert_array_equal(fitted.times(new), [18629, np.nan])
    assert fitted.table.origin[fitted.trends].tolist() == [0, 3]
    assert encoder(a=[1, 2]).times(new[["a"]]) is None


def test_a_spectrum_on_another_grid_is_resampled():
    def spectra(grid):
        return pd.DataFrame(np.sin(np.add.outer(np.arange(3), grid / 40)), columns=grid).assign(kind="a")

    coarse = spectra(np.arange(900, 1000, 4))
    fitted = InputEncoder.fit(coarse, "none")
    fine = pd.read_csv(io.StringIO(spectra(np.arange(895, 1005, 2)).to_csv(index=False)), dtype=str)
    assert_allclose(fitted.transform(fine), fitted.transform(coarse), atol=1e-5)


CELLS = ["80.000", "1,234", "0.5", "0,5", "12", "1.234,5", "1,234.5", "", "01/02/2024", "25/03/2024", "03/25/24"]


@settings(max_examples=60)
@given(
    st.sampled_from([["45.000", "0,5"], ["0,5"], ["0.5"], ["1,000.5"], [1.5], ["03/25/2021"], ["2021-03-25"]]),
    st.lists(st.sampled_from(CELLS), min_size=1, max_size=1),
    st.lists(st.lists(st.sampled_from(CELLS), max_size=2), min_size=2, max_size=4),
)
def test_a_cell_never_has_two_values_once_training_has_shown_its_spelling(training, cell, neighbours):
    schema, _ = Schema.fit([source(a=training)])
    values = []
    for others in ([], *neighbours):
        try:
            values.append(schema.read(source(a=cell + others)).frame.a[0])
        except ValueError:
            if not others:
                return
    assert pd.Series(values).nunique(dropna=False) == 1
