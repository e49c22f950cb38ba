"""The notebooks' install cell, with a recorder in place of pip. `.ci/check-notebooks` runs it for real."""

import importlib.metadata
import importlib.util
import json
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

NOTEBOOKS = sorted(Path(__file__).parents[2].glob("notebooks/*.ipynb"))
CELLS = {"".join(json.loads(path.read_text(encoding="utf-8"))["cells"][1]["source"]) for path in NOTEBOOKS}
REQUIRED = ["jax>=0.10", "neural-tangents==0.6.5", 'pooch; extra == "experiments"', 'tensorflow; extra == "tfds"']


@pytest.mark.parametrize(("present", "extra"), [("", []), ("libtpu", ["jax[tpu]"]), ("nvidia-smi", ["jax[cuda12]"])])
def test_the_one_install_cell_picks_the_runtimes_jax(monkeypatch, present, extra):
    (cell,), commands = CELLS, []
    monkeypatch.setenv("SCR_DINO_SOURCE", "https://example.org/scr-dino")
    with monkeypatch.context() as patch:
        patch.delitem(sys.modules, "jax")
        patch.setattr(importlib.util, "find_spec", lambda name: name == present or None)
        patch.setattr(shutil, "which", lambda name: name == present)
        patch.setattr(importlib.metadata, "requires", lambda name: REQUIRED)
        patch.setattr(subprocess, "run", lambda words, **_: commands.append(words[5:]) or SimpleNamespace(returncode=0))
        exec(cell, {})
    assert commands == [
        ["--no-deps", "git+https://example.org/scr-dino"],
        ["jax>=0.10", "pooch", *extra, f"numpy=={importlib.metadata.version('numpy')}"],
        ["--no-deps", "neural-tangents==0.6.5"],
    ]
