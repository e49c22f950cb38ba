"""Files as people save them give the clean file's table, or a message that names the cause."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scr_dino import read_table
from shift_core.data.reading import body
from shift_core.data.reading.problems import Layout, read_problem
from shift_core.data.schema import Schema, Source, Spelling
from tests.problems import sales

FRAME = sales(40)
CLEAN = FRAME.to_csv(index=False)


def spelled(**options):
    return FRAME.to_csv(index=False, **options)


SPELLINGS = {
    "semicolons and decimal commas": spelled(sep=";", decimal=",").encode(),
    "quoted decimal commas": spelled(decimal=",").encode(),
    "thousands marks": spelled(float_format="{:,.2f}".format).encode(),
    "tabs in UTF-16": spelled(sep="\t").encode("utf-16"),
    "pipes": spelled(sep="|").encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Windows": spelled(lineterminator="\r\n").encode("cp1252"),
    "title": f"Sales, by region\n\n{CLEAN}".encode(),
    "padded title": f"Sales,,,,,\n,,,,,\n{CLEAN}".encode(),
    "separator hint": f"sep=;\n{spelled(sep=';')}".encode(),
    "empty rows": CLEAN.replace("\n", "\n\n,,,,,\n").encode(),
    "trailing separators": CLEAN.replace("\n", ",\n").encode(),
    "question marks": spelled(na_rep="?").encode(),
    "NA": spelled(na_rep="NA").encode(),
    "day first": spelled(date_format="%d/%m/%Y").encode(),
    "month first": spelled(date_format="%m/%d/%y").encode(),
    "dotted dates": spelled(date_format="%d.%m.%Y").encode(),
    "month names": spelled(date_format="%b %d, %Y").encode(),
}


def assert_is_the_frame(table):
    expected = FRAME.astype({"garden": float, "sold": "datetime64[s]"})
    pd.testing.assert_frame_equal(
        table.astype({"sold": "datetime64[s]"}), expected, check_dtype=False, check_column_type=False
    )


@pytest.mark.parametrize("name", SPELLINGS)
def test_text_files(tmp_path, name):
    (tmp_path / "a.csv").write_bytes(SPELLINGS[name])
    assert_is_the_frame(read_table(tmp_path / "a.csv"))


def test_parquet_and_excel(tmp_path):
    FRAME.to_parquet(tmp_path / "a.parquet")
    assert_is_the_frame(read_table(tmp_path / "a.parquet"))
    with pd.ExcelWriter(tmp_path / "a.xlsx") as workbook:
        pd.DataFrame(["Sales"]).to_excel(workbook, sheet_name="data", header=False, index=False)
        FRAME.to_excel(workbook, sheet_name="data", index=False, startrow=2, startcol=1)
        FRAME[:3].to_excel(workbook, sheet_name="notes")
    assert_is_the_frame(read_table(tmp_path / "a.xlsx", sheet="data"))
    with pytest.raises(ValueError, match="several sheets: 'data', 'notes'"):
        read_table(tmp_path / "a.xlsx")


def test_two_thousand_bands(tmp_path):
    spectra = pd.DataFrame(
        np.random.default_rng(0).random((5, 2000)).round(5), columns=[str(400 + n) for n in range(2000)]
    ).assign(fat=1.5)
    spectra.to_csv(tmp_path / "a.csv", sep=";", decimal=",", index=False)
    pd.testing.assert_frame_equal(read_table(tmp_path / "a.csv"), spectra, check_column_type=False)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n3,oops\n5,6\n7,8\n", "Column 'b' holds numbers, but line 3 has 'oops'"),
        ("a;b\n1,234;2\n5,678;3\n", "'1,234' could have a decimal or a thousands mark"),
        ("a;b\n1.5;2\n2,5;3\n3.5;4\n", "line 3 has '2,5'"),
        ("a,b\n01/02/2024,1\n03/04/2024,2\n", "day-first or month-first"),
        ("a,b\n13/02/2024,1\n14/02/2024,1\n02/15/2024,2\n", "line 4 has '02/15/2024'"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3: 3 cells, but the header has 2"),
        ("a,b,c\n1,2,3\n4,5,6\n7,8", "line 4: 2 cells"),
        ('a,b\n1,2\n"3,4\n5,6\n', "line 3.*quotes"),
        ("a,a\n1,2\n", "'a' appears more than once"),
        ("a,b\nx,1\ny,2\nTotal,3\n", "summary row"),
        ("a,b\n", "at least one row"),
        ("", "at least one row"),
    ],
)
def test_ambiguous_and_broken_files_name_the_cause(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        read_table(tmp_path / "a.csv")


def test_the_user_or_another_column_settles_an_ambiguity(tmp_path):
    (tmp_path / "a.csv").write_text("a;b\n1.234;01/02/2024\n")
    assert read_table(tmp_path / "a.csv", decimal=",", date_order="dmy").iloc[0].tolist() == [
        1234,
        pd.Timestamp("2024-02-01"),
    ]
    (tmp_path / "a.csv").write_text("a;b\n1.234;0,5\n")
    assert read_table(tmp_path / "a.csv").iloc[0].tolist() == [1234, 0.5]


@given(st.floats(-1e9, 1e9), st.sampled_from([(".", ","), (",", "."), (",", " "), (".", "'"), (".", "")]))
def test_any_number_survives_any_spelling(value, marks):
    text = f"{value:,.2f}".translate(str.maketrans({".": marks[0], ",": marks[1]}))
    _, (typed,) = Schema.fit([Source(pd.DataFrame({"a": [text]}))], Spelling(marks[0]))
    assert typed.frame.a[0] == round(value, 2)


def test_oversized_files_are_refused(tmp_path, monkeypatch):
    (tmp_path / "a.csv").write_text(CLEAN)
    monkeypatch.setattr(body, "MAX_CELLS", 100)
    with pytest.raises(ValueError, match="exceeds the limit"):
        read_table(tmp_path / "a.csv")


def test_labels_domains_and_ids_never_enter_the_inputs(tmp_path):
    FRAME.assign(SaleID=range(40), region=FRAME.region.where(FRAME.index % 2 == 0, FRAME.region.str.upper())).to_csv(
        tmp_path / "a.csv"
    )
    problem = read_problem([tmp_path / "a.csv"], Layout(["Price"], "region", "South", drop=["garden,kind"]))
    assert list(problem.x) == ["area", "sold"]
    assert problem.ignored_ids == ["Unnamed: 0", "SaleID"]
    assert ((problem.sample_domain == problem.target_domain) == (FRAME.region == "south")).all()


def test_a_file_per_domain_matches_columns_by_name_and_may_lack_labels(tmp_path):
    FRAME.to_csv(tmp_path / "old.csv", index=False)
    FRAME[FRAME.columns[::-1]].drop(columns="price").rename(columns=str.upper).to_csv(
        tmp_path / "new.csv", index=False, sep=";", decimal=","
    )
    problem = read_problem([tmp_path / "old.csv", tmp_path / "new.csv"], Layout(["price"]))
    assert problem.target_domain == "new"
    assert problem.y.price.isna().tolist() == [False] * 40 + [True] * 40
    pd.testing.assert_frame_equal(problem.x[:40], problem.x[40:].reset_index(drop=True))
    FRAME.rename(columns={"price": "prize"}).to_csv(tmp_path / "new.csv", index=False)
    with pytest.raises(ValueError, match="Did you mean 'prize'"):
        read_problem([tmp_path / "old.csv", tmp_path / "new.csv"], Layout(["price"]))


def test_codes_stay_categories_when_files_hold_different_ones(tmp_path):
    for name, code in (("old", 10), ("new", 20)):
        (tmp_path / f"{name}.csv").write_text(f"zip,y\n{code},1\n30,2\n")
    problem = read_problem([tmp_path / "old.csv", tmp_path / "new.csv"], Layout(["y"], categories=["zip"]))
    assert problem.x.zip.cat.categories.tolist() == ["10", "20", "30"]
