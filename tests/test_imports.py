"""Each job imports only the libraries that it needs."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import dino
import scr_dino
from tests.problems import shifted

FOR_TRACING = {"flax", "optax", "neural_tangents.stax", "orbax", "matplotlib"}


def imported_by(script, folder):
    script += "\nimport sys\nprint(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script, folder], text=True).split())


def test_reading_a_table_needs_no_jax(tmp_path):
    (tmp_path / "rows.csv").write_text("a,b\n1,x\n2,y\n")
    script = "import sys, dino, scr_dino\nassert scr_dino.read_table(sys.argv[1] + '/rows.csv').shape == (2, 2)"
    assert "jax" not in imported_by(script, tmp_path)


def test_a_blend_needs_no_library_for_tracing_once_its_programs_are_kept(tmp_path):
    """The first process fills the cache itself, since tests in this one may have registered their own code."""
    problem = shifted()
    pd.DataFrame(problem.x).add_prefix("c").assign(y=problem.y, site=problem.domain).to_csv(tmp_path / "rows.csv")
    script = """
import sys, pandas, scr_dino
from scr_dino.cli import main
folder = sys.argv[1]
rows = pandas.read_csv(folder + "/rows.csv")
scr_dino.ShiftRegressor(random_state=0).fit(rows.filter(like="c"), rows.y, rows.site).save(folder + "/model")
assert not main(["predict", folder + "/model", folder + "/rows.csv", "--output", folder + "/predicted.csv"])
"""
    assert "flax" not in imported_by(script, tmp_path)
    first = pd.read_csv(tmp_path / "predicted.csv")
    (tmp_path / "predicted.csv").unlink()
    assert not FOR_TRACING & imported_by(script, tmp_path)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "predicted.csv"), first)


def test_loading_a_gp_imports_no_other_model(tmp_path):
    problem = shifted()
    model = dino.DINORegressor(random_state=0).fit(*problem.train)
    model.save(tmp_path / "model")
    np.save(tmp_path / "x.npy", problem.x_test)
    script = (
        "import sys, numpy, scr_dino\nscr_dino.load(sys.argv[1] + '/model').predict(numpy.load(sys.argv[1] + '/x.npy'))"
    )
    assert not {"flax", "optax", "lightgbm", "scr_jax"} & imported_by(script, tmp_path)


@pytest.mark.parametrize("package", [dino, scr_dino])
def test_lazy_packages_have_all_their_names(package):
    assert all(getattr(package, name) for name in package.__all__)
    with pytest.raises(AttributeError, match="no attribute 'nothing'"):
        package.nothing  # noqa: B018
