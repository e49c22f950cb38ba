import csv
import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from scr_dino import ShiftRegressor, load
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
    assert [row[:-4] for row in written] == list(csv.reader(io.StringIO(typed), delimiter=";"))
    assert written[0][-4:] == ["prediction_2", "lower_2", "upper_2", "reason_2"]
    assert "kind" in written[4][-1]
    model = load("m.model")
    numbers = np.array([[cell.replace(",", ".") for cell in row[-4:-1]] for row in written[1:]], float)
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


def test_fit_says_how_it_read_and_validated_and_where_bad_labels_are(capsys):
    rows = sales().assign(subject=np.arange(200) // 2 + 100, w=1 + np.arange(200) % 2)
    rows.loc[5, "price"] = 99_000.5
    rows.assign(area=rows.area.map("{:.2f} m2".format, na_action="ignore")).to_csv("dirty.csv", index=False)
    assert main(["fit", "dirty.csv", *FIT[2:], "--weight=w", "--candidates=ridge_pooled", "--model=d.model"]) == 0
    printed, model = capsys.readouterr(), load("d.model")
    for said in ("Using 'subject' as 100 groups", "numbers in m2: 'area'", "dirty.csv, line 7: price 99000.5 is far"):
        assert said in printed.err
    assert "warning" not in printed.err
    assert model.validation_note_ in printed.out
    same = ShiftRegressor(candidates=["ridge_pooled"], target_domain="south", random_state=0)
    with pytest.warns(UserWarning, match="set aside"):
        same.fit(rows[list(NEW)], rows.price, rows.region, groups=rows.subject, sample_weight=rows.w)
    assert_allclose(model.predict_interval(NEW), same.predict_interval(NEW))


def test_predict_counts_unusual_rows_and_keeps_the_files_own_reason(capsys):
    NEW.assign(area=[1e6, *NEW.area[1:]], reason="mine").to_csv("odd.csv", index=False)
    assert main(["predict", "m.model", "odd.csv"]) == 0
    printed = capsys.readouterr()
    out = pd.read_csv(io.StringIO(printed.out))
    assert list(out)[-5:] == ["reason", "prediction", "lower", "upper", "reason_2"]
    assert "area" in out.reason_2[0]
    assert f"{out.reason_2.count()} of 12 rows are unlike those in training" in printed.err


def test_update_equals_python_and_learns_the_name_of_a_new_domain(capsys):
    assert main([*FIT[:-1], "--method=ridge", "--model=before.model"]) == 0
    rows = sales(20, seed=3).assign(region="west").eval("price = price + 100")
    rows.to_csv("west.csv", index=False)
    assert main(["update", "before.model", "west.csv", "--model=after.model"]) == 0
    assert "Held out 20 target labels" in capsys.readouterr().out
    assert main(["predict", "after.model", "west.csv"]) == 0
    expected = load("before.model").update(rows[list(NEW)], rows.price).predict(rows)
    assert_allclose(pd.read_csv(io.StringIO(capsys.readouterr().out)).prediction, expected)
    assert abs(np.mean(expected - rows.price)) < 10


def test_compare_takes_candidates(capsys):
    assert main(["compare", *FIT[1:], "--candidates=ridge_pooled", "--time_budget=60"]) == 0
    printed = capsys.readouterr().out
    assert "ridge_pooled" in printed
    assert "dino" not in printed


def test_running_out_of_memory_is_named(monkeypatch, capsys):
    monkeypatch.setattr(Path, "read_bytes", lambda path: bytes(2**62))
    assert main([*FIT, "--model=x"]) == 1
    assert "out of memory" in capsys.readouterr().err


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
        ([*FIT, "--candidates=rigde_pooled", "--model=x"], "Did you mean 'ridge_pooled'"),
        (["update", "m.model", "new.csv", "--model=x"], "no labels in 'price'"),
        (["update", "m.model", "sales.csv", "--model=x"], "is a source domain"),
        (["update", "m.model", "sales.csv", "--model=m.model"], "would be overwritten"),
        (["suggest", "m.model", "new.csv", "--n=99"], "the pool has 12"),
    ],
)
def test_mistakes_end_in_one_line_and_lose_nothing(folder, capsys, arguments, message):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert main(arguments) == 1
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert before == {path: path.read_bytes() for path in folder.iterdir()}
