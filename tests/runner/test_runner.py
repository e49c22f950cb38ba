import json
import os
import subprocess
import sys
from dataclasses import replace

import jax
import numpy as np
import pytest
from absl import flags

from experiments import duration, records, run, runner, tables
from experiments.datasets import DATASETS
from experiments.datasets.tasks import Request
from experiments.entry import packaged_flag_files, resolve_flag_files
from experiments.methods import MethodSpec
from tests.runner.server import serving
from tests.runner.test_datasets import write_mpi3d_layout


def command(module, *arguments, cwd):
    return subprocess.run(
        [sys.executable, "-m", f"experiments.{module}", *arguments], cwd=cwd, capture_output=True, text=True
    )


@pytest.fixture
def experiment(tmp_path):
    methods = [MethodSpec.parse(label, {}) for label in ("constant", "ridge")]
    return runner.Experiment("diabetes", Request(target_labels=20), methods, [0, 1], [], tmp_path)


@pytest.mark.parametrize("name", sorted(path.name for path in packaged_flag_files().iterdir()))
def test_every_flag_file_is_valid(name):
    flags.FLAGS.unparse_flags()
    flags.FLAGS(resolve_flag_files(["run", "--flagfile", name]))
    experiment = run._experiment({})
    tables.check_metrics(flags.FLAGS.metrics)
    assert experiment.dataset in DATASETS
    assert [method.build() for method in experiment.methods]


def test_finished_seeds_are_kept_and_other_settings_stay_apart(experiment):
    path = experiment.output_dir / "diabetes.jsonl"
    first = runner.run(experiment)
    with path.open("a") as file:
        file.write('{"format": 1, "cut sho')
    before = path.read_text()
    more = runner.run(replace(experiment, seeds=[0, 1, 2]))
    other = runner.run(replace(experiment, request=Request(target_labels=30)))
    assert [record["seconds"] for record in more[:4]] == [record["seconds"] for record in first]
    assert path.read_text().startswith(before)
    assert len(records.read([path])) == 6 + 4
    assert tables.summarise(other, ["rmse"]).seeds.tolist() == ["2", "2"]
    assert tables.summarise(records.read([path]), ["rmse"]).seeds.tolist() == ["3", "3", "2", "2"]


def test_a_rerun_after_a_change_of_code_supersedes_only_the_same_settings():
    found = [
        {"dataset": "d", "method": "m", "settings": {"rows": rows}, "settings_id": name}
        for rows, name in ((1, "old"), (2, "other"), (1, "new"))
    ]
    assert [record["settings_id"] for record in records.newest(found)] == ["other", "new"]


def test_a_terms_name_sets_its_weight():
    model = MethodSpec.parse("ft+rml:paper:rml=0.25", {}).build()
    assert model._recipe(1).term_weights == {"rml": 0.25}
    with pytest.raises(ValueError, match="must map terms to weights"):
        MethodSpec.parse("ft+rml:paper:term_weights=0.25", {})


def test_tables_hold_the_mean_and_sd_beside_the_published_figure():
    found = [
        {
            "dataset": "airfoil",
            "task": "t",
            "method": "ft+l_std:paper",
            "settings_id": "s",
            "seed": n,
            "metrics": {"rmse": n},
        }
        for n in (1, 2, 3)
    ]
    table = tables.summarise(found, ["rmse"])
    assert table.iloc[0].tolist() == ["ft+l_std:paper", "3", "2.000 ± 1.0", "2.586"]
    assert r"ft+l\_std:paper & 3 & 2.000 $\pm$ 1.0 & 2.586" in tables.as_latex(table)


def test_two_runs_share_a_folder_and_the_report_reads_both(tmp_path):
    start = [sys.executable, "-m", "experiments.run", "--dataset=diabetes", "--target_labels=20"]
    runs = [
        subprocess.Popen([*start, f"--seeds={seeds}"], cwd=tmp_path, stdout=subprocess.DEVNULL)
        for seeds in ("0,1,2", "2,3")
    ]
    assert [process.wait() for process in runs] == [0, 0]
    record = json.loads((tmp_path / "results/diabetes.jsonl").read_text().splitlines()[0])
    assert record["versions"]["numpy"] == np.__version__
    assert record["settings"]["split"]["target_labels"] == 20
    table = command("report", "--format=latex", "--methods=ridge", cwd=tmp_path).stdout
    assert "ridge & 4 & " in table
    assert "constant" not in table


def test_the_reduced_mpi3d_run_goes_from_a_cut_download_to_its_table(tmp_path, monkeypatch):
    write_mpi3d_layout(tmp_path)
    small = ["--source_rows=200", "--test_rows=50", "--paper=steps=2", "--paper=weights=None", "--paper=batch_size=4"]
    small += ['--paper=model_options={"side": 16}', "--methods=constant,scr:paper"]
    with serving(tmp_path / "mpi3d") as server:
        server.faults = ["cut"]
        for name, value in {
            "HF_ENDPOINT": server.url,
            "no_proxy": "127.0.0.1",
            "SCR_DINO_CACHE": tmp_path / "cache",
        }.items():
            monkeypatch.setenv(name, str(value))
        result = command("run", "--flagfile=mpi3d_reduced.flags", *small, "--tsne", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert "To download: 1.84MB, for mpi3d_realistic.npz (615kB)" in result.stderr
    assert ["Range" in headers for headers in server.seen] == [False, True, False, False]
    assert all(f"summed_mse {target}" in result.stdout for target in ("realistic", "real", "toy"))
    assert "0.05481" in result.stdout
    assert (tmp_path / "results/mpi3d-toy-tsne.png").stat().st_size > 5000


@pytest.mark.parametrize(
    ("name", "backend", "warns"), [("mpi3d", "cpu", True), ("mpi3d", "gpu", False), ("mpi3d_reduced", "cpu", False)]
)
def test_a_run_of_days_is_announced(name, backend, warns, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: backend)
    flags.FLAGS.unparse_flags()
    flags.FLAGS(resolve_flag_files(["run", f"--flagfile={name}.flags"]))
    experiment = run._experiment({})
    warning = duration.cpu_warning("mpi3d", experiment.methods, 3 * len(experiment.seeds))
    assert ("days. With --flagfile=mpi3d_reduced.flags" in warning) if warns else warning is None


def test_a_missing_extra_gets_one_line(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['vega_datasets'] = None")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path), *sys.path]))
    result = command("run", "--dataset=temperatures", cwd=tmp_path)
    assert result.stderr.splitlines() == [
        'error: vega_datasets is missing. It comes with the experiments extra: pip install ".[experiments]"'
    ]


def test_a_sweep_runs_each_value_and_plots(tmp_path):
    result = command(
        "run",
        "--dataset=diabetes",
        "--methods=scr:paper:epochs=2",
        "--seeds=0",
        "--sweep=beta=0.01,1",
        cwd=tmp_path,
    )
    found = records.read([tmp_path / "results/diabetes.jsonl"])
    assert [record["settings"]["arguments"]["settings"]["beta"] for record in found] == [0.01, 1], result.stderr
    assert found[0]["metrics"] != found[1]["metrics"]
    assert (tmp_path / "results/diabetes-beta.png").exists()


def test_mistakes_get_one_line(tmp_path):
    result = command("run", "--flagfile=airfol.flags", cwd=tmp_path)
    assert (result.returncode, result.stderr) == (
        1,
        "error: Unknown flag file 'airfol.flags'. Did you mean 'airfoil.flags'?\n",
    )
    for label, nearest in (
        ("dino_int", "dino_init"),
        ("scr:papr", "paper"),
        ("nngp:trainon=source", "train_on"),
        ("scr:alpa=1", "alpha"),
    ):
        with pytest.raises(ValueError, match=f"Did you mean '{nearest}'"):
            MethodSpec.parse(label, {})


def test_the_paper_recipe_reaches_the_published_airfoil_error(data_dir, tmp_path):
    flags.FLAGS.unparse_flags()
    flags.FLAGS(
        resolve_flag_files(["run", "--flagfile=airfoil.flags", f"--data_dir={data_dir}", f"--output_dir={tmp_path}"])
    )

    def mean_error(method, seeds):
        flags.FLAGS.methods, flags.FLAGS.seeds = [method], seeds
        return np.mean([record["metrics"]["rmse"] for record in runner.run(run._experiment({}))])

    # Two means of three runs, with an s.d. of 0.16 a run, differ by under 0.26 in 95% of cases.
    bound = tables.published("airfoil")["rmse"]["scr"] + 0.26
    scr, erm = (mean_error(method, ["0", "1", "2"]) for method in ("scr:paper", "erm:paper"))
    assert scr < bound < erm
    # ERM in its place would tie, whichever side of the bound it fell on.
    assert scr < 0.95 * erm
    assert mean_error("scr:default", ["0"]) < 1.6
