"""`scr-dino evaluate` and `explain`, and the pages that they and `compare` write."""

import base64
import hashlib
import json
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

from scr_dino import ShiftRegressor, compare, load
from scr_dino.cli import main
from scr_dino.report import write_evaluation, write_explanation
from tests.batches import RIDGE, linear, spectra

COLUMN, LABEL = "<script>a</script>", "<b>y"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.sources, self.text = [], [], ""
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += f" {data}"

    def is_inert(self):
        return not {"script", "b", "link"} & set(self.tags) and all(own.startswith("data:") for own in self.sources)


pytestmark = pytest.mark.filterwarnings("ignore:Labels were set aside")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """A model with one mistyped label, and a batch that reads 3 high, has drifted in `c`, and has one wild row."""
    folder, (x, y, _, x_test, y_test) = tmp_path_factory.mktemp("report"), linear()
    train, batch = x.assign(y=y.mask(y.index == 310, 5000.0)), x_test.assign(c=x_test.c + 1, y=y_test + 5)
    batch.loc[7, "e"] = 77.0
    for name, table in {"old": train[:300], "new": train[300:], "batch": batch, "bare": x_test}.items():
        table.rename(columns={"a": COLUMN, "y": LABEL}).to_csv(folder / f"{name}.csv", index=False)
    training = [str(folder / "old.csv"), str(folder / "new.csv"), f"--label={LABEL}"]
    assert main(["fit", *training, "--method=ridge", f"--model={folder / 'm.model'}"]) == 0
    return folder


@pytest.fixture
def folder(files, monkeypatch):
    monkeypatch.chdir(files)
    return files


def test_evaluate_prints_and_writes_the_same_findings(folder, capsys):
    assert main(["evaluate", "m.model", "batch.csv", "--report=r.html"]) == 0
    printed, page, batch = capsys.readouterr().out, Page(folder / "r.html"), pd.read_csv("batch.csv")
    rmse = np.sqrt(np.mean((load("m.model").predict(batch) - batch[LABEL]) ** 2))
    for text in (printed, page.text):
        assert f"{rmse:.4g}" in text
        assert re.search(r"Recalibrate: predictions are \S+ too low.*drifted in 'c'", text)
    assert page.is_inert()
    assert hashlib.sha256((folder / "m.model").read_bytes()).hexdigest()[:16] in page.text
    assert f"rest most on '{COLUMN}'" in page.text
    assert "9 'e' is 77" in page.text
    assert "5000" in page.text.split("Suspect labels")[1]


def test_evaluate_without_labels_says_so(folder, capsys):
    assert main(["evaluate", "m.model", "bare.csv", "--report=r.html"]) == 0
    assert re.search("no labels.*no drift", capsys.readouterr().out, re.DOTALL)
    assert "This batch has no labels" in Page(folder / "r.html").text


def test_explain_ranks_the_columns(folder, capsys):
    assert main(["explain", "m.model", "bare.csv", "--report=r.html"]) == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()[2:4]] == [COLUMN, "c"]
    assert Page(folder / "r.html").is_inert()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("evaluate m.model batch.csv --report=batch.csv", "also an input"),
        ("evaluate m.model batch.csv --group=sample", "Unknown column 'sample'"),
        ("evaluate m.model batch.csv --coverage=90", "between 0 and 1"),
        ("explain m.model batch.csv --label=z", "Unknown output 'z'"),
    ],
)
def test_mistakes_are_named(folder, capsys, arguments, words):
    assert main(arguments.split()) == 1
    assert words in capsys.readouterr().err


def test_compare_reports_each_output(tmp_path):
    x, y, domain = linear().train
    x = x.assign(d=x.d + 3 * (domain < 0)).rename(columns={"d": COLUMN}).set_axis([f"s{row}" for row in x.index])
    y = pd.DataFrame({LABEL: y.mask(y.index == 5, 5000.0), "z": y / 100}).set_axis(x.index)
    with pytest.warns(UserWarning, match="set aside"):
        table = compare(x, y, domain, report=tmp_path / "r.html", **RIDGE)
    page = Page(tmp_path / "r.html")
    assert page.is_inert()
    assert " ".join(table.attrs["verdict"].split()) in page.text
    for output in y:
        assert f"{table.rmse[output, 'blend']:.4g}" in page.text.split("Each method")[0]
    assert page.text.split("Distance")[1].strip().startswith(COLUMN)
    assert f"s5 {LABEL} 5000" in page.text


def test_without_a_target_the_largest_domain_is_set_against_the_others(tmp_path):
    x, y, _ = linear().train
    site = np.repeat(["p", "q", "r"], [200, 80, 80])
    compare(x.assign(e=x.e + 2 * (site == "p")), y, site, report=tmp_path / "r.html", **RIDGE)
    assert "the largest domain and the others differ by more than chance" in Page(tmp_path / "r.html").text


def test_spectra_are_drawn_and_not_listed(tmp_path):
    x, heights = spectra(120)
    model = ShiftRegressor(**RIDGE).fit(x[:80], heights[:80, :2], np.repeat([1, -1], [60, 20]))
    write_evaluation(tmp_path / "e.html", model, x[80:], heights[80:, :2])
    write_explanation(tmp_path / "x.html", model, x[80:])
    for name, charts in (("e.html", 4), ("x.html", 2)):
        page = Page(tmp_path / name)
        assert [base64.b64decode(source.split(",")[1])[1:4] for source in page.sources] == [b"PNG"] * charts
        assert "Distance" not in page.text


def test_a_browser_shows_the_page_whole_on_a_narrow_screen(folder, tmp_path):
    browser = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if browser is None:
        pytest.skip("needs Chromium or Chrome on PATH")
    assert main(["evaluate", "m.model", "batch.csv", f"--report={tmp_path / 'r.html'}"]) == 0
    probe = """<script>onload = () => { document.body.textContent = JSON.stringify({
        overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
        images: [...document.images].map(image => image.naturalWidth > 0 && image.width > 200),
        headings: [...document.querySelectorAll("h2")].map(heading => heading.innerText),
        signature: document.querySelector("footer").offsetHeight > 0,
    }) }</script>"""
    with (tmp_path / "r.html").open("a") as page:
        page.write(probe)
    flags = (
        "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
        "--disable-component-update --disable-sync --window-size=500,900 --dump-dom"
    )
    as_root = ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [
        browser,
        *flags.split(),
        *as_root,
        f"--user-data-dir={tmp_path / 'profile'}",
        (tmp_path / "r.html").as_uri(),
    ]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=180, check=True).stdout
    assert json.loads(re.search("<body>(.*)</body>", shown)[1]) == {
        "overflow": 0,
        "images": [True],
        "headings": ["Accuracy", "Drift", "What the predictions rest on", "Suspect labels", "Unusual rows"],
        "signature": True,
    }
