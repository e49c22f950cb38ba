from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist, pdist
from scr_dino.comparison.shift import mmd_test

from scr_dino.cli import main
from scr_dino.comparison.scores import error_table, verdict
from scr_dino.comparison.trials import Trials
from tests.problems import shifted

RNG = np.random.default_rng(0)


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.sources, self.text = [], [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_command_writes_a_self_contained_report(tmp_path, monkeypatch, capsys):
    problem = shifted()
    frame = pd.DataFrame(problem.x, columns=["a", "b", "c", "<script>d</script>"]).assign(**{"<b>y": problem.y})
    frame.loc[problem.domain < 0, "<script>d</script>"] += 3
    monkeypatch.chdir(tmp_path)
    frame[problem.domain > 0].to_csv("old.csv", index=False)
    frame[problem.domain < 0].to_csv("new.csv", index=False)
    assert main(["compare", "old.csv", "new.csv", "--label=<b>y", "--report=r.html"]) == 0
    assert "The old data helped" in capsys.readouterr().out
    page = Page((tmp_path / "r.html").read_text())
    assert not {"script", "b", "link"} & set(page.tags)
    assert [source[:14] for source in page.sources] == ["data:image/png"] * 2
    assert "The old data helped" in page.text
    assert "differ by more than chance" in page.text
    assert page.text.split("Distance")[1].strip().startswith("<script>d</script>")


def trials(**errors):
    y = RNG.normal(size=(400, 1))
    return Trials(
        np.arange(400),
        np.zeros(400),
        y,
        {name.replace("_", " "): y + size * RNG.normal(size=y.shape) for name, size in errors.items()},
        {},
    )


@pytest.mark.parametrize(("blend", "opening"), [(0.5, "helped"), (1.0, "made no clear difference"), (2.0, "did harm")])
def test_harm_is_noticed(blend, opening):
    assert verdict(trials(blend=blend, target_only=1, source_only=3), "target labels", RNG).startswith(
        f"The old data {opening}"
    )


def test_without_target_labels_there_is_no_verdict_on_transfer():
    assert "needs 6 labels" in verdict(trials(blend=1, constant=2), "domains", RNG)


def test_the_error_range_matches_theory():
    row = error_table(trials(blend=2), RNG).loc["blend"]
    assert row.rmse_high - row.rmse_low == pytest.approx(2 * 1.96 * 2 / np.sqrt(800), rel=0.2)


def test_mmd_equals_its_definition_and_its_test_is_calibrated():
    x, second = RNG.normal(size=(50, 3)) + (np.arange(50) >= 30)[:, None], np.arange(50) >= 30
    width = np.median(pdist(x, "sqeuclidean"))
    within = sum(np.exp(-pdist(side, "sqeuclidean") / width).mean() for side in (x[:30], x[30:]))
    mmd, p_value = mmd_test(x, second, RNG)
    assert mmd**2 == pytest.approx(within - 2 * np.exp(-cdist(x[:30], x[30:], "sqeuclidean") / width).mean())
    assert p_value < 0.01
    assert np.mean([mmd_test(RNG.normal(size=(50, 3)), second, RNG)[1] for _ in range(60)]) == pytest.approx(
        0.5, abs=0.1
    )
