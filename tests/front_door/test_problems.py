"""From several files to the arguments of `fit`: one schema, and the right role for each column."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from scr_dino import ShiftRegressor, load
from scr_dino.cli import main
from shift_core.data.reading.problems import Layout, read_problem
from shift_core.data.schema import Spelling
from tests.problems import sales

FRAME = sales(60).drop(columns="region").assign(start=pd.to_timedelta(np.arange(60) * 1234, "s"))
FRAME.loc[::7, "kind"] = None


@pytest.fixture
def problem(tmp_path):
    def read(*tables, **layout):
        paths = [tmp_path / f"{name}.csv" for name in ("old", "new")[: len(tables)]]
        for path, table in zip(paths, tables, strict=True):
            pd.DataFrame(table).to_csv(path, index=False)
        return read_problem(paths, Layout(["y"], **layout))

    return read


def rows(ids, name="sample_id", y=None):
    return {name: ids, "a": np.arange(len(ids)), "y": np.arange(len(ids)) ** 2 if y is None else y}


@pytest.mark.parametrize("name", ["subject", "subject#", "Patient ID", "sample_id"])
def test_a_column_of_subjects_gives_groups_and_is_no_input(problem, name):
    found = problem(rows(["P1", "p1", "P2", "P2", "P3", None, None], name))
    assert (list(found.x), found.group_column) == (["a"], name)
    assert pd.factorize(found.groups)[0].tolist() == [0, 0, 1, 1, 2, 3, 4]


def test_other_repeated_names_stay_inputs(problem):
    for table in (rows(["maths", "art", "music"] * 3, "subject"), rows([1, 2, 3] * 3, "store_id")):
        found = problem(table)
        assert (found.x.shape[1], found.groups) == (2, None)
    assert list(problem(rows([1, 2, 3] * 3), categories=["sample_id"]).x) == ["sample_id", "a"]


def test_samples_are_linked_across_files_unless_each_file_counts_its_own(problem):
    old, other_labels = rows([1, 2, 3, 4, 5]), [9, 0, 16, 1]
    assert problem(old, rows([2, 5], y=[np.nan] * 2)).groups.tolist() == list("1234525")
    assert problem(old, rows([1, 2, 3, 4])).groups.tolist() == list("123451234")
    apart = problem(old, rows([1, 2, 3, 4], y=other_labels))
    assert (apart.groups, apart.ignored_ids) == (None, ["sample_id"])
    assert "give --group=sample_id" in apart.notes[0]
    assert problem(old, rows([1, 2, 3, 4], y=other_labels), group="sample_id").groups.tolist() == list("123451234")


def test_weights_are_no_input_and_a_bad_one_is_named(problem):
    table = {"a": [1, 2, 3], "w": [2, 0.5, None], "y": [1, 2, None]}
    found = problem(table, weight="w")
    assert (list(found.x), found.weights.tolist()) == (["a"], [2, 0.5, 1])
    with pytest.raises(ValueError, match=r"old.csv, line 3: the weight 'w'"):
        problem(table | {"w": [2, -1, 1]}, weight="w")


def test_declared_gaps_cover_labels_and_extra_columns_are_reported(problem):
    found = problem(
        {"a": [1, "ND", 3], "y": [-1, 2, 3]}, {"a": [4], "y": [5], "b": [6]}, spelling=Spelling(missing=["-1", "ND"])
    )
    assert_allclose(np.c_[found.x, found.y].T, [[1, np.nan, 3, 4], [np.nan, 2, 3, 5]])
    assert "not used, since" in found.notes[0]


def test_files_with_different_wavelengths_share_a_grid(problem):
    def spectra(grid):
        return pd.DataFrame(np.sin(np.add.outer(np.arange(3), grid / 40)), columns=grid).assign(y=1)

    found = problem(spectra(np.arange(900, 1100, 2)), spectra(np.arange(951, 1150, 5)))
    assert list(found.x) == [str(own) for own in range(951, 1100, 5)]
    assert_allclose(found.x[:3], found.x[3:], atol=1e-5)


def save(table, path, decimal, thousands, dates, gap, separator):
    if path.suffix == ".parquet":
        table.to_parquet(path)
    elif path.suffix == ".xlsx":
        table.assign(start=table.start.map(lambda own: (pd.Timestamp(0) + own).time())).to_excel(path, index=False)
    else:
        marks = str.maketrans({".": decimal, ",": {".": ",", ",": "."}[decimal] * thousands})
        clock = (pd.Timestamp(0) + table.start).dt.strftime("%I:%M:%S %p" if thousands else "%H:%M:%S")
        options = {"sep": separator, "date_format": dates, "na_rep": gap, "index": False}
        table.assign(start=clock).to_csv(path, float_format=lambda own: f"{own:,.2f}".translate(marks), **options)


@pytest.fixture(scope="module")
def reference():
    return ShiftRegressor(candidates=["ridge_pooled"], random_state=0).fit(FRAME.drop(columns="price"), FRAME.price)


SPELLINGS = st.tuples(
    st.sampled_from(".,"),
    st.booleans(),
    st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%y", "%B %d, %Y"]),
    st.sampled_from(["", "NA", "#N/A", "?"]),
    st.sampled_from(",;\t|"),
)


@settings(max_examples=12)
@given(st.sampled_from(["t.csv", "t.csv", "t.xlsx", "t.parquet"]), SPELLINGS, st.integers(0, 59))
def test_any_format_and_spelling_gives_the_frames_model_row_by_row(tmp_path_factory, reference, name, spelling, row):
    folder = tmp_path_factory.mktemp("spelled")
    path, model, output = (str(folder / own) for own in (name, "m.model", "o.parquet"))
    save(FRAME, folder / name, *spelling)
    assert main(["fit", path, "--label=price", "--method=ridge", f"--model={model}"]) == 0
    table = load(model).encoder_.table
    assert [own.kind for own in table.schema] == [own.kind for own in reference.encoder_.table.schema]
    for part in (FRAME, FRAME.iloc[[row]]):
        save(part, folder / name, *spelling)
        assert main(["predict", model, path, f"--output={output}"]) == 0
        assert_allclose(pd.read_parquet(output).prediction, reference.predict(FRAME)[part.index], rtol=1e-6)
