import numpy as np
import pandas as pd
import pytest

from scr_dino import ShiftRegressor, compare
from scr_dino.cli import main
from scr_dino.comparison.scores import verdict
from scr_dino.comparison.trials import Trials
from shift_core.data.rows import Rows
from shift_core.validation.plan import SplitPlan
from tests.problems import shifted

RNG = np.random.default_rng(0)
LINEAR = {"source": lambda x: x @ [1, 2, 3, 4], "target": lambda x: x @ [1, 2, 3, 4]}


def test_the_command_writes_its_verdict_into_a_report(tmp_path, monkeypatch, capsys):
    problem = shifted()
    frame = pd.DataFrame(problem.x, columns=list("abcd")).assign(y=problem.y)
    monkeypatch.chdir(tmp_path)
    frame[problem.domain > 0].to_csv("old.csv", index=False)
    frame[problem.domain < 0].to_csv("new.csv", index=False)
    assert main(["compare", "old.csv", "new.csv", "--label=y", "--report=r.html"]) == 0
    assert "The old data helped" in capsys.readouterr().out
    assert "The old data helped" in (tmp_path / "r.html").read_text()


def trials(**errors):
    y = RNG.normal(size=400)
    plan = SplitPlan.make(Rows.of(y, y[:, None], np.full(400, -1)), None, RNG)
    return Trials(
        plan, y, {name.replace("_", " "): y + size * RNG.normal(size=400) for name, size in errors.items()}, {}
    )


@pytest.mark.parametrize(
    ("blend", "constant", "opening"),
    [
        (0.5, 2, "helped"),
        (1, 2, "made no clear difference"),
        (2, 2, "did harm"),
        (0.5, 0.5, "made no clear difference"),
    ],
)
def test_help_and_harm_are_noticed(blend, constant, opening):
    found = verdict(trials(blend=blend, target_only=1, source_only=3, constant=constant))
    assert found.startswith(f"The old data {opening}")


def test_without_target_labels_there_is_no_verdict_on_transfer():
    assert "needs 6 labels" in verdict(trials(blend=1, constant=2))


def test_old_data_does_not_help_on_noise_even_if_it_holds_the_target_rows():
    rows, domain, helped = np.r_[0:180, 160:180], np.repeat([1, -1], [180, 20]), []
    for seed in range(20):
        x, y = np.split(np.random.default_rng(seed).normal(size=(180, 5))[rows], [4], axis=1)
        helped.append("data helped" in compare(x, y, domain, candidates=["forest_residual"]).attrs["verdict"])
    assert np.mean(helped) <= 0.05


def test_the_table_agrees_with_fit_and_reports_each_output_on_its_own():
    problem = shifted(labels=40, unlabelled=0, **LINEAR)
    y = pd.DataFrame({"moisture": problem.y, "starch": 1000 * RNG.normal(size=220)})
    table = compare(problem.x, y, problem.domain, candidates=["ridge_pooled"])
    model = ShiftRegressor(candidates=["ridge_pooled"], random_state=0).fit(problem.x, y, problem.domain)
    assert table.rmse.xs("blend", level="method").tolist() == pytest.approx(model.held_out_rmse_)
    first, second = table.attrs["verdict"].splitlines()
    assert first.startswith("moisture: ")
    assert second.startswith("starch: The old data made no clear difference")
    assert table.attrs["held_out"] == "Held out 40 target labels in 5 folds: 40 independent labels."
