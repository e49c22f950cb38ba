import csv
import io
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from scr_dino import load
from scr_dino.cli import main
from tests.problems import sales

FIT = ["fit", "sales.csv", "--label=price", "--domain=region", "--target_domain=south"]
NEW = sales(12, seed=1).drop(columns=["price", "region"])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cli")
    sales().to_csv(folder / "sales.csv", index=False)
    NEW.to_csv(folder / "new.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        assert main([*FIT, "--model=m.model"]) == 0
    return folder


@pytest.fixture(autouse=True)
def in_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)


def test_help_loads_nothing_heavy():
    script = "import sys, contextlib\nfrom scr_dino.cli import main\n"
    script += "with contextlib.suppress(SystemExit): main(['--help'])\nassert not {'jax', 'pandas'} & set(sys.modules)"
    assert (
        "scr-dino predict"
        in subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True).stdout
    )


def test_predict_keeps_every_cell_as_typed_and_equals_python(folder):
    rows = NEW[NEW.columns[::-1]].assign(note=["007", " spaced ", "a;b", "NA"] * 3, prediction="mine")
    rows.loc[3, "kind"] = "unseen"
    typed = rows.rename(columns={"area": "Area"}).to_csv(
        index=False, sep=";", decimal=",", float_format="%.4f", date_format="%d.%m.%Y"
    )
    (folder / "typed.csv").write_bytes(typed.encode("cp1252"))
    assert main(["predict", "m.model", "typed.csv", "--output=out.csv"]) == 0
    written = list(csv.reader(io.StringIO((folder / "out.csv").read_text("cp1252")), delimiter=";"))
    assert [row[:-3] for row in written] == list(csv.reader(io.StringIO(typed), delimiter=";"))
    assert written[0][-3:] == ["prediction_2", "lower_2", "upper_2"]
    model = load("m.model")
    numbers = np.array([[cell.replace(",", ".") for cell in row[-3:]] for row in written[1:]], float)
    assert_allclose(numbers.T, [model.predict(rows), *model.predict_interval(rows)], rtol=1e-8)


def test_predict_follows_the_files_own_domain_column(capsys):
    pd.concat([NEW[1:2]] * 3).assign(region=["North", "south", None]).to_csv("regions.csv", index=False)
    assert main(["predict", "m.model", "regions.csv"]) == 0
    north, south, unnamed = pd.read_csv(io.StringIO(capsys.readouterr().out)).prediction
    assert south == unnamed == pytest.approx(north + 30, abs=12)


def test_users_text_stays_text_in_spreadsheets():
    NEW.assign(note=["=1+1", "{=SUM(A1)}", "-5", "@SUM(1)"] * 3).to_csv("formulas.csv", index=False)
    for name in ("out.xlsx", "out.tsv", "out.parquet"):
        assert main(["predict", "m.model", "formulas.csv", f"--output={name}"]) == 0
    cells = openpyxl.load_workbook("out.xlsx").active["E"][1:3]
    assert [(cell.value, cell.data_type) for cell in cells] == [("=1+1", "s"), ("{=SUM(A1)}", "s")]
    assert pd.read_csv("out.tsv", sep="\t").note[[0, 2, 3]].tolist() == ["'=1+1", "-5", "'@SUM(1)"]
    assert pd.read_parquet("out.parquet").note[0] == "=1+1"


def test_suggest_offers_only_unlabelled_target_rows(capsys):
    pool = sales(60, seed=2)
    pool.loc[::2, "price"] = np.nan
    pool.to_csv("pool.csv", index=False)
    assert main(["suggest", "m.model", "pool.csv", "--n=4"]) == 0
    picked = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert picked.priority.tolist() == [1, 2, 3, 4]
    assert (picked.region == "south").all()
    assert picked.price.isna().all()
    assert_allclose(pool.area[picked.line - 2], picked.area)


def test_predict_names_every_column_that_the_file_lacks(capsys):
    NEW.drop(columns=["area", "kind"]).to_csv("narrow.csv", index=False)
    assert main(["predict", "m.model", "narrow.csv"]) == 1
    assert "fitted on: 'area', 'kind'. Add or rename them, or fit again with --drop." in capsys.readouterr().err


def test_fit_lists_its_inputs_and_says_when_intervals_cannot_be_checked(capsys):
    assert main(["fit", "sales.csv", "--label=price", "--domain=region", "--method=ridge", "--model=r.model"]) == 0
    printed = capsys.readouterr()
    assert "input columns: 'area'" in printed.err
    assert "With no labels from a target" in printed.out


def test_several_labels(capsys):
    sales().eval("tax = price / 10").to_csv("two.csv", index=False)
    assert main(["fit", "two.csv", "--label=price,tax", "--method=ridge", "--drop=region", "--model=two.model"]) == 0
    capsys.readouterr()
    assert main(["predict", "two.model", "new.csv"]) == 0
    out = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert_allclose(out.tax_prediction, out.price_prediction / 10, rtol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit", "sales.csv", "--label=pirce", "--model=x"], "Did you mean 'price'"),
        (["fit", "sales.csv", "--label=kind", "--model=x"], "a label must be a number"),
        (["fit", "nowhere.csv", "--label=price", "--model=x"], "There is no file nowhere.csv"),
        (["fit", "m.model", "--label=price", "--model=x"], "is not text"),
        ([*FIT[:-1], "--target_domain=suoth", "--model=x"], "Did you mean 'south'"),
        (["fit", "sales.csv", "--label=price", "--target_domain=south", "--model=x"], "needs --domain"),
        ([*FIT, "--model=sales.csv"], "would be overwritten"),
        ([*FIT, "--model=missing/m.model"], "does not exist"),
        (["predict", "m.model", "new.csv", "--output=./new.csv"], "would be overwritten"),
        (["predict", "m.model", "new.csv", "--output=m.model"], "would be overwritten"),
        (["predict", "new.csv", "new.csv"], "not a model file"),
        (["predict", "m.model", "new.csv", "--coverage=90"], "between 0 and 1"),
        (["suggest", "m.model", "new.csv", "--n=99"], "the pool has 12"),
    ],
)
def test_mistakes_end_in_one_line_and_lose_nothing(folder, capsys, arguments, message):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert main(arguments) == 1
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert before == {path: path.read_bytes() for path in folder.iterdir()}
