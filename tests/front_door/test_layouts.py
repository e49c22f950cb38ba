"""Finding the table in a file, and giving every cell of it back."""

import csv
import datetime
import io
import os
import stat
import sys

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scr_dino import read_table
from scr_dino.writing import write_rows
from shift_core.data.files import replacing
from shift_core.data.reading.problems import Layout, read_problem
from shift_core.data.reading.sheets import read_sheet

BODY = "5,0.5,10\n6,1.5,20\n7,2.5,30\n8,3.5,45\n"
CLEAN = "a,b,y\n" + BODY
METADATA = "Source,Site,Lat,Lon,Zone,Version\nDemo,17,10.5,20.5,1,4.0\n"
LAYOUTS = {
    "many comments": "# a note, of sorts\n" * 4000 + CLEAN,
    "comments as wide as the table": "# made on,a,b\n# by,me,too\n" + CLEAN,
    "comments between rows": CLEAN.replace("7,", "# lamp changed\n7,"),
    "wider metadata": METADATA + CLEAN,
    "wider metadata, padded": METADATA + CLEAN.replace("\n", ",,,\n"),
    "long narrow metadata": "".join(f"key {n},{n}\n" for n in range(4)) + "\n" + CLEAN,
    "metadata that names the label": "y,milligrams\n\n" + CLEAN,
    "title as wide as the table": "Report,first quarter,draft\n\n" + CLEAN,
    "header as a comment": "# made up\n# " + CLEAN.replace(",", " "),
    "header as a comment, with commas": "# " + CLEAN,
    "aligned with spaces": "  " + CLEAN.replace(",", "    ").replace("\n", " \n  "),
    "units": "a,b,y\nkg,°C,mg/L\n" + BODY,
    "units in brackets": "a,b,y\n[-],(furlongs),\n" + BODY,
    "notes": CLEAN + "\nSource: the lab, 2024\n* estimated\n",
    "padded notes": CLEAN + ",,\nAll values were measured twice,,\n",
    "pasted from Markdown": f"```csv\n{CLEAN}```\n",
    "padded with zero bytes": CLEAN + "\0",
    "old Macintosh lines": CLEAN.replace("\n", "\r"),
    "some trailing separators": CLEAN.replace("20\n", "20,,\n"),
}


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(text, name="t.csv"):
    with open(name, "wb") as file:
        file.write(text if isinstance(text, bytes) else text.encode())
    return name


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        page = book.create_sheet(name)
        page.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in rows:
            page.append(row)
    book.save("t.xlsx")
    return "t.xlsx"


@pytest.mark.parametrize("name", LAYOUTS)
def test_the_table_is_found_with_or_without_knowing_a_column(name):
    expected = pd.read_csv(io.StringIO(CLEAN), dtype=str).to_dict("list")
    for known in ([], ["y"]):
        assert read_sheet(saved(LAYOUTS[name]), expected=known).cells.to_dict("list") == expected


def test_row_names_as_r_writes_them_and_blank_header_cells():
    table = read_table(saved('"a","y"\n"1",0.5,2\n"2",1.5,3\n"3",2.5,4\n'))
    assert table.to_dict("list") == {"Unnamed: 0": [1, 2, 3], "a": [0.5, 1.5, 2.5], "y": [2, 3, 4]}
    assert read_table(saved("a y\nu 0.5 2\nv 1.5 3\n")).y.tolist() == [2, 3]
    table = read_table(saved("a,,,y\n1,2,3,4\n5,6,7,8\n9,1,2,3\n"))
    assert (list(table), len(table)) == (["a", "Unnamed: 1", "Unnamed: 2", "y"], 3)


def test_rows_that_only_resemble_notes_or_summaries_are_kept():
    assert len(read_table(saved("name,a,y\nAnn Lee,1,2\nBo Ek,2,3\nCy Fox,,\n"))) == 3
    assert len(read_table(saved("state,y\nND,1\nMN,2\nSD,3\n"))) == 3
    assert read_table(saved("#,a,y\n#1,1,2\n#2,2,3\n"))["#"].tolist() == ["#1", "#2"]
    assert read_table(saved("a\n1,5\n2,25\n")).a.tolist() == [1.5, 2.25]


SPECTRA = "".join(f"{y},0.{y}1,0.{y}5,0.{y}2,0.{y}7,0.{y}3\n" for y in range(1, 6))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("s,a,y\nA,1,1\nB,2,2\nC,4,5\nTotal,7,8\nSource: lab,,\n", "line 5: 'Total' looks like a summary"),
        ("s,a,y\nA,1,1\nB,3,3\nC,5,5\nMean,3,3\nSD,2,2\n", "line 5: 'Mean' looks like a summary"),
        ("y,900,902,904,906,908\n,11111,11086,11062,11038,11013\n" + SPECTRA, "line 2 looks like a second header"),
        ("y,900,902,904,906,908\n0,1,2,3,4,5\n" + SPECTRA, "line 2 looks like a second header"),
        (CLEAN.replace("7,", "7\0,"), "line 4 has a NUL byte"),
        ("a,y\n1,2,5\n2,3,5\n3,4,5\n", "line 2: 3 cells"),
        ('a,y\n1,2\n3,"4\n', "line 3.*quotes"),
        ('a,y\n"two\nlines",2\nb,3\nc,oops\n', "line 5 has 'oops'"),
    ],
)
def test_what_is_no_sample_is_refused_by_line(text, message):
    with pytest.raises(ValueError, match=message):
        read_table(saved(text))


@pytest.mark.parametrize("text", ["Wavelength (nm),0,1\n900,5,6\n902,7,8\n", "name,A,B\nband,5,6\nfat,7,8\nash,1,2\n"])
def test_a_transposed_table_is_named(text, tmp_path):
    with pytest.raises(ValueError, match="looks transposed"):
        read_problem([tmp_path / saved(text)], Layout(["fat"]))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be"])
def test_a_short_file_in_any_encoding(encoding):
    name = saved("zone,y\n€ area,1\n¥ area,2\n$ area,3\n".encode(encoding))
    assert read_table(name).zone.tolist() == ["€ area", "¥ area", "$ area"]


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    assert read_table("-").y.tolist() == [10, 20, 30, 45]


def test_the_one_sheet_with_the_table_is_used():
    rows = [["a", "y"], [1, 2], [3, 4]]
    notes = [["column", "meaning"], ["a", "an input"], ["y", "the label"]]
    name = workbook(readme=notes, hidden=[["a", "y"], [9, 9]], data=rows)
    assert read_table(name).y.tolist() == [2, 4]
    name = workbook(other=[["b", "c"], [5, 6]], data=rows)
    assert read_sheet(name, expected=["y"]).cells.y.tolist() == [2, 4]


def test_a_workbooks_errors_and_durations_are_read_as_in_text():
    hours = [datetime.timedelta(hours=n) for n in (20, 23.5, 26)]
    rows = [["cure", "y"], *zip(hours, [1.5, "#DIV/0!", 3], strict=True)]
    expected = pd.DataFrame({"cure": [72_000.0, 84_600, 93_600], "y": [1.5, np.nan, 3]})
    pd.testing.assert_frame_equal(read_table(workbook(data=rows)), expected)
    pd.testing.assert_frame_equal(read_table(saved("cure,y\n20:00:00,1.5\n23:30:00,#DIV/0!\n26:00:00,3\n")), expected)


def test_a_formula_without_a_value_is_not_a_gap():
    with pytest.raises(ValueError, match="line 3: column 'y' has a formula"):
        read_table(workbook(data=[["a", "y"], [1, 2], [3, "=A3*2"]]))


def written(name, output, tmp_path):
    sheet = read_sheet(name)
    write_rows(sheet, pd.DataFrame({"prediction": 0.5}, sheet.cells.index), tmp_path / output, ".")
    return output


def read_back(name):
    with open(name, newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def test_awkward_cells_come_back_whole_and_formulas_stay_text(tmp_path):
    kept = ["a\rb", "a\nb", 'say "so"', "-5", "-1,234.5", "+3 kg", "-5%", "-", "-1e-3", " 007 "]
    formulas = ["+1+1", "-A1", "=A1", "@SUM(1)", "\t=1+1", "-2+3", "-1+cmd|x"]
    text = pd.DataFrame({"a": 1, "note": kept + formulas}).to_csv(index=False, quoting=csv.QUOTE_ALL)
    rows = read_back(written(saved(text), "o.csv", tmp_path))
    assert [row[1] for row in rows[1:]] == kept + ["'" + formula for formula in formulas]


def test_a_long_cell_is_kept_or_refused_but_never_cut(tmp_path):
    long, limit = "x" * 200_000, csv.field_size_limit()
    name = saved(f"a,note\n1,{long}\n2,b\n")
    assert read_table(written(name, "o.csv", tmp_path)).note[0] == long
    assert csv.field_size_limit() == limit
    with pytest.raises(ValueError, match="'note', line 2, has more than"):
        written(name, "o.xlsx", tmp_path)
    assert not os.path.exists("o.xlsx")


def test_long_ids_and_an_unnamed_index_survive_parquet(tmp_path):
    long = 2**60 + 1
    pyarrow.parquet.write_table(pa.table({"id": [long, None], "note": ["<r>&</r>", "b"]}), "t.parquet")
    assert pyarrow.parquet.read_table(written("t.parquet", "o.parquet", tmp_path))["id"].to_pylist() == [long, None]
    assert read_back(written("t.parquet", "o.csv", tmp_path))[1][0] == str(long)
    assert read_table("t.parquet").id[0] == read_table("o.csv").id[0] == long
    page = openpyxl.load_workbook(written("t.parquet", "o.xlsx", tmp_path)).active
    assert [cell.value for cell in page[2]] == [str(long), "<r>&</r>", 0.5]
    pd.DataFrame({"a": [1, 2]}, ["S-17", "S-4"]).to_parquet("t.parquet")
    assert [row[0] for row in read_back(written("t.parquet", "o.csv", tmp_path))[1:]] == ["S-17", "S-4"]


def test_standard_output_is_utf8_whatever_the_locale(monkeypatch):
    stream = io.TextIOWrapper(io.BytesIO(), "cp1252", newline="\r\n")
    monkeypatch.setattr(sys, "stdout", stream)
    sheet = read_sheet(saved("a,city\n1,Łódź\n"))
    write_rows(sheet, pd.DataFrame({"prediction": 0.5}, sheet.cells.index), None, ".")
    stream.flush()
    assert stream.buffer.getvalue() == "a,city,prediction\n1,Łódź,0.5\n".encode()


@pytest.mark.skipif(os.name != "posix", reason="file modes")
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o664, 0o400])
def test_no_copy_is_more_open_than_the_file_that_it_replaces(mode):
    os.chmod(saved("old"), mode)
    with replacing("t.csv") as temporary:
        temporary.write_text("new")
        assert stat.S_IMODE(temporary.stat().st_mode) & 0o077 == 0
    assert stat.S_IMODE(os.stat("t.csv").st_mode) == mode


PIECES = [*',;\t |\n\n\n"#.-%($', "\r\n", "1", "23", "456", "a", "y", "kg", "NA", "Total", "12:30", "1/2/24", "é"]


@settings(max_examples=150)
@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
def test_any_text_is_read_or_refused_naming_the_file(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(text.encode())
    try:
        assert len(read_table(path))
    except ValueError as error:
        assert str(error).startswith(str(path))
        assert type(error.__cause__) in (ValueError, type(None), csv.Error)
